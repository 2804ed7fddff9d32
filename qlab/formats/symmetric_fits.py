"""Fits of weight = scale * level, with levels from -half to half - 1. One sub-block per column.

Each weight counts in proportion to its square. For given levels the best scale is then
sum_xl / sum_ll, and the larger the merit sum_xl^2 / sum_ll, the smaller the error.
"""

import numpy as np

from qlab.compiler import compiled
from qlab.floats import Floats, f32
from qlab.formats.codes import nearest_level
from qlab.formats.columns import either

# Q6_K maps a sub-block's peak to -32, then tries -31.1, -31.2, ... -32.9.
PEAK_LEVELS = -(f32(32) + f32(0.1) * np.array([0, *range(-9, 0), *range(1, 10)], f32))


@compiled
def trial(x: Floats, iscale: Floats, half: int) -> tuple[Floats, Floats]:
    """Round each sub-block with its own multiplier, and sum up how well the levels follow it."""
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
def grid_search(x: Floats, iscales: Floats, half: int) -> tuple[Floats, Floats]:
    """Q6_K's fit (ggml's make_qx_quants). Try each row of multipliers; return the best scale and multiplier."""
    count = x.shape[1]
    scale, merit, best_iscale = np.empty(count, f32), np.empty(count, f32), np.empty(count, f32)
    for k in range(len(iscales)):
        sum_xl, sum_ll = trial(x, iscales[k], half)
        for j in range(count):
            xl, ll = sum_xl[j], sum_ll[j]
            better = (k == 0) | (ll > f32(0)) & (xl * xl > merit[j] * ll)
            scale[j] = either(better, xl / ll, scale[j])
            merit[j] = either(better, xl / ll * xl, merit[j])
            best_iscale[j] = either(better, iscales[k, j], best_iscale[j])
    return scale, best_iscale


@compiled
def coordinate_descent(x: Floats, levels: Floats, sum_xl: Floats, sum_ll: Floats, half: int) -> None:
    """Q3_K's fit (ggml's make_q3_quants). Move one level at a time while that helps; all in place."""
    for _sweep in range(5):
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
