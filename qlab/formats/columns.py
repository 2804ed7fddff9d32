"""Sub-blocks as columns: x[i, j] is weight i of sub-block j.

Every hot loop in this package runs along j innermost. The compiler then works on many sub-blocks at
once, while each sub-block's sums keep ggml's order, and so its exact bits.
"""

import numpy as np

from qlab.compiler import compiled
from qlab.floats import Floats, f32


@compiled
def either(condition: bool, new: np.float32, old: np.float32) -> np.float32:
    """`new if condition else old`, but -0 becomes +0. Without the sum, some CPUs get a slow masked store."""
    return (new if condition else old) + f32(0)


@compiled
def peak(x: Floats) -> Floats:
    """Each column's value of largest magnitude, with its sign. The first wins a tie; NaN never wins."""
    peaks = np.zeros(x.shape[1], f32)
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            peaks[j] = either(abs(x[i, j]) > abs(peaks[j]), x[i, j], peaks[j])
    return peaks


@compiled
def extremes(x: Floats) -> tuple[Floats, Floats]:
    """Each column's lowest and highest value. The first wins a tie, which decides between +0 and -0."""
    lows, highs = x[0].copy(), x[0].copy()
    new_lows, new_highs = np.empty_like(lows), np.empty_like(highs)
    for i in range(1, x.shape[0]):
        for j in range(x.shape[1]):
            value, low, high = x[i, j], lows[j], highs[j]
            new_lows[j] = value if value < low else low
            new_highs[j] = value if value > high else high
        lows, new_lows, highs, new_highs = new_lows, lows, new_highs, highs
    return lows, highs


@compiled
def times(factors: Floats, x: Floats) -> Floats:
    """Each column of x times its own factor."""
    products = np.empty_like(x)
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            products[i, j] = factors[j] * x[i, j]
    return products


@compiled
def all_below(values: Floats, limit: float) -> bool:
    """Whether every magnitude is below `limit`. NaN is not."""
    outside = np.int32(0)
    for i in range(len(values)):
        outside = np.int32(outside + (not abs(values[i]) < f32(limit)))
    return bool(outside == 0)
