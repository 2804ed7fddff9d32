"""How the K formats round weights to codes. One sub-block per column."""

import numpy as np
from numpy.typing import NDArray

from qlab.compiler import compiled
from qlab.floats import Floats, f32, nearest_int
from qlab.formats.records import Codes, Fit, Scales, Spec
from qlab.formats.scales import steps


@compiled
def nearest_level(value: np.float32, lowest: int, highest: int) -> np.float32:
    """The nearest of the levels that a format has."""
    return f32(min(max(nearest_int(value), np.int32(lowest)), np.int32(highest)))


@compiled
def trial_codes(x: Floats, iscale: Floats, offset: Floats, spec: Spec) -> Codes:
    """The codes of one trial in a search."""
    codes, zero = np.empty(x.shape, np.int8), spec.zero_code
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            level = nearest_level(iscale[j] * (x[i, j] - offset[j]), -zero, spec.top_code - zero)
            codes[i, j] = np.int32(level + f32(zero))
    return codes


@compiled
def guard_sub_blocks(guarded: NDArray[np.bool_], fit: Fit) -> Fit:
    """A sub-block that takes its guard has scale 0 and code 0 throughout."""
    for j in range(len(guarded)):
        if guarded[j]:
            fit.scale[j] = 0
            for i in range(len(fit.codes)):
                fit.codes[i, j] = 0
    return fit


@compiled
def second_pass(x: Floats, fit: Fit, scales: Scales, spec: Spec) -> Codes:
    """The final codes, chosen for the step that was really stored. A step of 0 keeps the provisional ones."""
    step, offset = steps(scales, spec)
    codes, provisional, zero = np.empty(x.shape, np.int8), fit.codes, spec.zero_code
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            level = nearest_level((x[i, j] - offset[j]) / step[j], -zero, spec.top_code - zero)
            old, new = provisional[i, j], np.int8(np.int32(level + f32(zero)))
            codes[i, j] = old if step[j] == f32(0) else new
    return codes
