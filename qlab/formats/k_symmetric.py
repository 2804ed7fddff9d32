"""The stages of Q6_K and Q3_K: weight = d * count * level, with no offset. One sub-block per column.

In a fit, each weight counts in proportion to its square. For given levels the best scale is then
sum_xl / sum_ll, and the larger the merit sum_xl^2 / sum_ll, the smaller the error.
"""

import numpy as np

from qlab.compiler import compiled
from qlab.floats import Floats, f32, nearest_int
from qlab.formats.codes import guard_sub_blocks, nearest_level, trial_codes
from qlab.formats.columns import either, peak, times
from qlab.formats.records import Fit, Scales, Spec
from qlab.formats.scales import no_offset, stored

# Q6_K maps a sub-block's peak to -32, then tries -31.1, -31.2, ... -32.9.
PEAK_LEVELS = -(f32(32) + f32(0.1) * np.array([0, *range(-9, 0), *range(1, 10)], f32))


@compiled
def trial(x: Floats, iscale: Floats, half: int) -> tuple[Floats, Floats]:
    """Round each sub-block to levels from -half to half - 1, and sum up how well they follow it."""
    sum_xl, sum_ll = np.zeros(x.shape[1], f32), np.zeros(x.shape[1], f32)
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            weight = x[i, j]
            level = nearest_level(iscale[j] * weight, -half, half - 1)
            importance = weight * weight
            sum_xl[j] += importance * weight * level
            sum_ll[j] += importance * level * level
    return sum_xl, sum_ll


@compiled
def grid_search(x: Floats, peaks: Floats, half: int) -> tuple[Floats, Floats]:
    """Try 19 multipliers on each sub-block. Returns the scale of most merit, and its multiplier."""
    scale, merit, best_iscale = np.zeros_like(peaks), np.zeros_like(peaks), np.zeros_like(peaks)
    for k in range(len(PEAK_LEVELS)):
        iscale = PEAK_LEVELS[k] / peaks
        sum_xl, sum_ll = trial(x, iscale, half)
        for j in range(len(peaks)):
            xl, ll = sum_xl[j], sum_ll[j]
            better = (k == 0) | ((ll > f32(0)) & (xl * xl > merit[j] * ll))
            scale[j] = either(better, xl / ll, scale[j])
            merit[j] = either(better, xl / ll * xl, merit[j])
            best_iscale[j] = either(better, iscale[j], best_iscale[j])
    return scale, best_iscale


@compiled
def fit_q6k(x: Floats, spec: Spec) -> Fit:
    """ggml's make_qx_quants: the search, behind the sub-block guard."""
    peaks, offset = peak(x), no_offset(x.shape[1])
    scale, iscale = grid_search(x, peaks, spec.zero_code)
    fit = Fit(scale, offset, trial_codes(x, iscale, offset, spec))
    return guard_sub_blocks(np.abs(peaks) < f32(spec.sub_block_floor), fit)


@compiled
def scale_the_scales(fit: Fit, lowest_count: int) -> tuple[Floats, Floats, Floats]:
    """Multiply each super-block's 16 scales by what takes the largest to `lowest_count`."""
    scales = fit.scale.reshape(16, -1)
    max_scale = peak(scales)
    iscale = f32(lowest_count) / max_scale
    return max_scale, iscale, times(iscale, scales)


@compiled
def store_q6k(fit: Fit, spec: Spec) -> Scales:
    """Q6_K's 16 scales become one float16 and 16 signed bytes."""
    max_scale, iscale, products = scale_the_scales(fit, -128)
    counts = np.empty(products.shape, np.int8)
    for j in range(16):
        for block in range(len(iscale)):
            counts[j, block] = min(127, int(nearest_int(products[j, block])))
    d, m, _, _ = stored(f32(1) / iscale, no_offset(len(iscale)), counts)
    return Scales(d, m, counts, np.abs(max_scale) < f32(spec.super_block_floor))


@compiled
def descend(x: Floats, levels: Floats, sum_xl: Floats, sum_ll: Floats, half: int) -> None:
    """One sweep: move each level in turn, wherever that raises the merit. Works in place."""
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            weight, level, xl, ll = x[i, j], levels[i, j], sum_xl[j], sum_ll[j]
            importance = weight * weight
            # Take this weight out, round it at the scale that the others want, and put it back.
            rest_xl = xl - importance * weight * level
            rest_ll = ll - importance * level * level
            new = nearest_level(weight * rest_ll / rest_xl, -half, half - 1)
            new_xl = rest_xl + importance * weight * new
            new_ll = rest_ll + importance * new * new
            possible = (rest_xl > f32(0)) & (new != level) & (new_ll > f32(0))
            better = possible & (new_xl * new_xl * ll > xl * xl * new_ll)
            levels[i, j] = either(better, new, level)
            sum_xl[j] = either(better, new_xl, xl)
            sum_ll[j] = either(better, new_ll, ll)


@compiled
def fit_q3k(x: Floats, spec: Spec) -> Fit:
    """ggml's make_q3_quants: one trial, then five sweeps of coordinate descent."""
    half, peaks = spec.zero_code, peak(x)
    iscale, offset = f32(-half) / peaks, no_offset(len(peaks))
    levels = times(iscale, x)
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            levels[i, j] = nearest_level(levels[i, j], -half, half - 1)
    sum_xl, sum_ll = trial(x, iscale, half)
    for _ in range(5):
        descend(x, levels, sum_xl, sum_ll, half)
    scale = np.empty_like(peaks)
    for j in range(len(peaks)):
        scale[j] = either(sum_ll[j] > 0, sum_xl[j] / sum_ll[j], f32(0))
    codes = trial_codes(levels, np.ones_like(peaks), offset, spec)
    return guard_sub_blocks(np.abs(peaks) < f32(spec.sub_block_floor), Fit(scale, offset, codes))


@compiled
def store_q3k(fit: Fit, spec: Spec) -> Scales:
    """Q3_K's 16 scales become one float16 and 16 six-bit counts."""
    max_scale, iscale, products = scale_the_scales(fit, -32)
    d, counts = np.zeros_like(iscale), np.zeros(products.shape, np.int8)
    for block in range(len(d)):
        if max_scale[block] != 0:  # the zero guard
            d[block] = f32(1) / iscale[block]
            for j in range(16):
                count = int(np.int8(nearest_int(products[j, block])))
                counts[j, block] = min(max(count, -32), 31) + spec.zero_count
    return stored(d, no_offset(len(d)), counts)
