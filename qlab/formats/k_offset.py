"""The stages of Q2_K, Q4_K and Q5_K: weight = d * count * code - dmin * count. One sub-block per column."""

import numpy as np

from qlab.compiler import compiled
from qlab.floats import Floats, f32, nearest_int
from qlab.formats.codes import guard_sub_blocks, nearest_level, trial_codes
from qlab.formats.columns import either, extremes
from qlab.formats.records import Bytes, Fit, Scales, Spec
from qlab.formats.scales import stored


@compiled
def weigh(x: Floats, two_bit: bool) -> tuple[Floats, Floats, Floats]:
    """How much each weight counts: its magnitude, plus (but in Q2_K) its sub-block's root mean square."""
    rms, sum_1, sum_x = np.zeros(x.shape[1], f32), np.zeros(x.shape[1], f32), np.zeros(x.shape[1], f32)
    if not two_bit:
        for i in range(x.shape[0]):
            for j in range(x.shape[1]):
                rms[j] += x[i, j] * x[i, j]
        rms = np.sqrt(rms / f32(len(x)))
    importance = np.empty_like(x)
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            importance[i, j] = rms[j] + abs(x[i, j])
            sum_1[j] += importance[i, j]
            sum_x[j] += importance[i, j] * x[i, j]
    return importance, sum_1, sum_x


@compiled
def trial(
    x: Floats, importance: Floats, iscale: Floats, offset: Floats, top: int, levels: Floats
) -> tuple[Floats, Floats, Floats]:
    """Round each sub-block into `levels`, and take the sums that a line fit needs."""
    sum_l, sum_ll, sum_xl = np.zeros_like(iscale), np.zeros_like(iscale), np.zeros_like(iscale)
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            weight = x[i, j]
            level = nearest_level(iscale[j] * (weight - offset[j]), 0, top)
            term = importance[i, j] * level
            levels[i, j] = level
            sum_l[j] += term
            sum_ll[j] += term * level
            sum_xl[j] += term * weight
    return sum_l, sum_ll, sum_xl


@compiled
def best_line(
    sum_1: Floats, sum_x: Floats, sum_l: Floats, sum_ll: Floats, sum_xl: Floats
) -> tuple[Floats, Floats]:
    """Weighted least squares, with the offset held at or below 0. The scale is NaN if no line fits."""
    scales, offsets = np.empty_like(sum_1), np.empty_like(sum_1)
    for j in range(len(sum_1)):
        determinant = sum_1[j] * sum_ll[j] - sum_l[j] * sum_l[j]
        scale = (sum_1[j] * sum_xl[j] - sum_x[j] * sum_l[j]) / determinant
        offset = (sum_ll[j] * sum_x[j] - sum_l[j] * sum_xl[j]) / determinant
        scale = either(offset > 0, sum_xl[j] / sum_ll[j], scale)
        scales[j] = either(determinant > 0, scale, f32(np.nan))
        offsets[j] = either(offset > 0, f32(0), offset)
    return scales, offsets


@compiled
def error(
    x: Floats, importance: Floats, levels: Floats, scale: Floats, offset: Floats, two_bit: bool
) -> Floats:
    """How far each sub-block's line is from its weights."""
    errors = np.zeros_like(scale)
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            miss = scale[j] * levels[i, j] + offset[j] - x[i, j]
            errors[j] += importance[i, j] * (abs(miss) if two_bit else miss * miss)
    return errors


@compiled
def fit_with_offset(x: Floats, spec: Spec) -> Fit:
    """ggml's make_qkx2_quants: spread each sub-block over more or fewer codes, and keep the best line."""
    top, two_bit = spec.top_code, spec.top_code == 3
    importance, sum_1, sum_x = weigh(x, two_bit)
    low, high = extremes(x)
    offset = np.minimum(low, f32(0))
    flat = high == offset  # the zero guard
    # Start from the plain line through the extremes.
    best_iscale, code_offset, levels = f32(top) / (high - offset), offset.copy(), np.empty_like(x)
    trial(x, importance, best_iscale, offset, top, levels)
    scale = f32(1) / best_iscale
    best_error = error(x, importance, levels, scale, offset, two_bit)
    for k in range(spec.trials):
        iscale = (f32(spec.first_nudge) + f32(0.1) * f32(k) + f32(top)) / (high - offset)
        sum_l, sum_ll, sum_xl = trial(x, importance, iscale, offset, top, levels)
        new_scale, new_offset = best_line(sum_1, sum_x, sum_l, sum_ll, sum_xl)
        new_error = error(x, importance, levels, new_scale, new_offset, two_bit)
        for j in range(len(scale)):
            better = new_error[j] < best_error[j]
            best_iscale[j] = either(better, iscale[j], best_iscale[j])
            code_offset[j] = either(better, offset[j], code_offset[j])
            scale[j] = either(better, new_scale[j], scale[j])
            offset[j] = either(better, new_offset[j], offset[j])  # the next trial starts from this one
            best_error[j] = either(better, new_error[j], best_error[j])
    return guard_sub_blocks(flat, Fit(scale, offset, trial_codes(x, best_iscale, code_offset, spec)))


@compiled
def count_in_units(values: Floats, top_count: int, counts: Bytes) -> Floats:
    """Choose each super-block's unit so that its largest value counts `top_count`, and fill in the counts."""
    values, largest = values.reshape(counts.shape), np.zeros(counts.shape[1], f32)
    for block in range(len(largest)):
        for j in range(len(counts)):
            largest[block] = either(values[j, block] > largest[block], values[j, block], largest[block])
        iscale = f32(top_count) / largest[block] if largest[block] > 0 else f32(0)
        for j in range(len(counts)):
            counts[j, block] = nearest_int(iscale * values[j, block])
    return largest / f32(top_count)


@compiled
def store_with_offsets(fit: Fit, spec: Spec) -> Scales:
    """The scales become counts of d, and the offsets counts of dmin: 4 bits each in Q2_K, otherwise 6."""
    top_count, n = spec.top_count, spec.sub_blocks
    counts = np.empty((2 * n, len(fit.scale) // n), np.uint8)
    d = count_in_units(fit.scale, top_count, counts[:n])
    dmin = count_in_units(-fit.offset, top_count, counts[n:])
    for j in range(n):
        for block in range(len(d)):
            step, offset = counts[j, block], counts[n + j, block]
            if top_count == 15:  # no clamp: a step that does not fit its nibble spills into the offset's
                step, offset = step & 15, (offset | step >> 4) & 15
            counts[j, block], counts[n + j, block] = min(step, top_count), min(offset, top_count)
    return stored(d, dmin, counts.view(np.int8))
