"""From weights to codes and back, once the scales are known. One sub-block per column."""

import numpy as np
from numpy.typing import NDArray

from qlab.compiler import compiled
from qlab.floats import Floats, f32, nearest_int, round_half_away, round_half_up

Codes = NDArray[np.int8]


@compiled
def nearest_level(value: np.float32, lowest: int, highest: int) -> np.float32:
    """The K formats' rounding, clamped to the levels that a format has."""
    return f32(min(max(nearest_int(value), np.int32(lowest)), np.int32(highest)))


@compiled
def nearest_ints(values: Floats) -> NDArray[np.int32]:
    """`nearest_int` of each value in a 2-D array."""
    rounded = np.empty(values.shape, np.int32)
    for i in range(values.shape[0]):
        for j in range(values.shape[1]):
            rounded[i, j] = nearest_int(values[i, j])
    return rounded


@compiled
def codes_half_away(x: Floats, iscale: Floats) -> Codes:
    """Q8_0's codes: multiply by the inverse scale and round."""
    codes = np.empty(x.shape, np.int8)
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            code = round_half_away(x[i, j] * iscale[j])
            codes[i, j] = np.int32(code if abs(code) < f32(128) else f32(0))  # NaN gets code 0
    return codes


@compiled
def codes_half_up(x: Floats, iscale: Floats, offset: Floats, zero: int, top: int) -> Codes:
    """The 4- and 5-bit codes, from 0 to `top`. Code `zero` stands for the offset."""
    codes = np.empty(x.shape, np.int8)
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            code = round_half_up((x[i, j] - offset[j]) * iscale[j], zero)
            code = code if code > f32(0) else f32(0)  # NaN gets code 0
            codes[i, j] = np.int32(code if code < f32(top) else f32(top))
    return codes


@compiled
def codes_nearest(x: Floats, iscale: Floats, offset: Floats, zero: int, top: int) -> Codes:
    """The codes of one trial in a K format's search."""
    codes = np.empty(x.shape, np.int8)
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            level = nearest_level(iscale[j] * (x[i, j] - offset[j]), -zero, top - zero)
            codes[i, j] = np.int32(level) + zero
    return codes


@compiled
def second_pass(x: Floats, provisional: Codes, step: Floats, offset: Floats, zero: int, top: int) -> Codes:
    """The K formats' final codes, chosen for the step that was really stored, unless that is zero."""
    codes = np.empty(x.shape, np.int8)
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            level = nearest_level((x[i, j] - offset[j]) / step[j], -zero, top - zero)
            old, new = provisional[i, j], np.int8(np.int32(level) + zero)
            codes[i, j] = old if step[j] == 0 else new
    return codes


@compiled
def decode(codes: Codes, step: Floats, offset: Floats, zero: int) -> Floats:
    """The weights that the codes stand for. One rule serves every format."""
    x = np.empty(codes.shape, f32)
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            x[i, j] = step[j] * (f32(codes[i, j]) - f32(zero)) + offset[j]
    return x
