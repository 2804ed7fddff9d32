"""Scales as a block holds them, and the steps that a reader works out from those."""

import numpy as np

from qlab.compiler import compiled
from qlab.floats import Floats, f32, round_to_half
from qlab.formats.records import Codes, Scales, Spec


@compiled
def no_offset(count: int) -> Floats:
    """Adding -0 changes nothing, not even the sign of a zero."""
    return np.full(count, f32(-0.0))


@compiled
def stored(d: Floats, m: Floats, counts: Codes) -> Scales:
    """Round d and m to float16."""
    half_d, half_m = np.empty_like(d), np.empty_like(m)
    for block in range(len(d)):
        half_d[block] = round_to_half(d[block])
        half_m[block] = round_to_half(m[block])
    return Scales(half_d, half_m, counts, np.zeros(len(d), np.bool_))


@compiled
def steps(scales: Scales, spec: Spec) -> tuple[Floats, Floats]:
    """Each sub-block's step and offset: weight = step * (code - zero_code) + offset."""
    d, m, counts, _ = scales
    if spec.sub_blocks == 1:
        return d, m
    step, offset = np.empty((spec.sub_blocks, len(d)), f32), np.full((spec.sub_blocks, len(d)), f32(-0.0))
    for j in range(spec.sub_blocks):
        for block in range(len(d)):
            step[j, block] = d[block] * (f32(counts[j, block]) - f32(spec.zero_count))
    for j in range(len(counts) - spec.sub_blocks):
        for block in range(len(d)):
            offset[j, block] = -(m[block] * f32(counts[spec.sub_blocks + j, block]))
    return step.ravel(), offset.ravel()
