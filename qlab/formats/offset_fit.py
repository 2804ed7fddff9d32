"""The fit of weight = scale * code + offset, for Q2_K, Q4_K and Q5_K. One sub-block per column."""

import numpy as np

from qlab.compiler import compiled
from qlab.floats import Floats, f32
from qlab.formats.codes import nearest_level
from qlab.formats.columns import either


@compiled
def column_sums(terms: Floats) -> Floats:
    """Sums in index order. NumPy may add in pairs, which gives other bits."""
    sums = np.zeros(terms.shape[1], f32)
    for i in range(terms.shape[0]):
        for j in range(terms.shape[1]):
            sums[j] += terms[i, j]
    return sums


@compiled
def trial(
    x: Floats, importance: Floats, iscale: Floats, offset: Floats, top: int, levels: Floats
) -> tuple[Floats, Floats, Floats]:
    """Round each sub-block into `levels`, and take the sums that a line fit needs."""
    count = x.shape[1]
    sum_l, sum_ll, sum_xl = np.zeros(count, f32), np.zeros(count, f32), np.zeros(count, f32)
    for i in range(x.shape[0]):
        for j in range(count):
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
    scales, offsets = np.empty(len(sum_1), f32), np.empty(len(sum_1), f32)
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
    x: Floats, importance: Floats, levels: Floats, scale: Floats, offset: Floats, squared: bool
) -> Floats:
    """How far each sub-block's line is from its weights."""
    errors = np.zeros(x.shape[1], f32)
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            miss = scale[j] * levels[i, j] + offset[j] - x[i, j]
            errors[j] += importance[i, j] * (miss * miss if squared else abs(miss))
    return errors


@compiled
def offset_search(
    x: Floats, importance: Floats, sum_x: Floats, low: Floats, high: Floats, spans: Floats, squared: bool
) -> tuple[Floats, Floats, Floats, Floats]:
    """ggml's make_qkx2_quants. Spread each sub-block over each span of codes, and keep the best line.

    Returns its scale and offset, and the multiplier and offset that gave its codes.
    """
    count, top = x.shape[1], int(spans[0])
    sum_1, levels, iscale = column_sums(importance), np.empty(x.shape, f32), np.empty(count, f32)
    scale, offset, best_error = np.empty(count, f32), low.copy(), np.empty(count, f32)
    code_iscale, code_offset = np.empty(count, f32), np.empty(count, f32)
    for k in range(len(spans)):
        for j in range(count):
            iscale[j] = spans[k] / (high[j] - offset[j])  # the offset may have moved in an earlier trial
        sum_l, sum_ll, sum_xl = trial(x, importance, iscale, offset, top, levels)
        if k == 0:  # start from the plain line through the extremes
            new_scale, new_offset = np.reciprocal(iscale), low
        else:
            new_scale, new_offset = best_line(sum_1, sum_x, sum_l, sum_ll, sum_xl)
        new_error = error(x, importance, levels, new_scale, new_offset, squared)
        for j in range(count):
            better = (k == 0) | (new_error[j] < best_error[j])
            code_iscale[j] = either(better, iscale[j], code_iscale[j])
            code_offset[j] = either(better, offset[j], code_offset[j])
            scale[j] = either(better, new_scale[j], scale[j])
            offset[j] = either(better, new_offset[j], offset[j])
            best_error[j] = either(better, new_error[j], best_error[j])
    return scale, offset, code_iscale, code_offset
