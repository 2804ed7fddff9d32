"""Sub-blocks as columns: x[i, j] is weight i of sub-block j.

Every hot loop in this package runs along j innermost. The compiler then works on many sub-blocks at
once, while each sub-block's sums keep ggml's order, and so its exact bits.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from qlab.compiler import compiled
from qlab.floats import Floats, f32


@compiled
def transpose(source: NDArray[Any], target: NDArray[Any]) -> None:
    """target[:] = source.T for three axes, several times faster than NumPy on shapes like ours."""
    for a in range(source.shape[0]):
        for b in range(source.shape[1]):
            for c in range(source.shape[2]):
                target[c, b, a] = source[a, b, c]


@compiled
def peak(x: Floats) -> Floats:
    """Each column's value of largest magnitude, with its sign. The first wins a tie; NaN never wins."""
    peaks = np.zeros(x.shape[1], f32)
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            value, best = x[i, j], peaks[j]
            peaks[j] = value if abs(value) > abs(best) else best
    return peaks


@compiled
def extremes(x: Floats) -> tuple[Floats, Floats]:
    """Each column's lowest and highest value. The first wins a tie, which decides between +0 and -0."""
    lows, highs = np.empty(x.shape[1], f32), np.empty(x.shape[1], f32)
    for j in range(x.shape[1]):
        lows[j] = highs[j] = x[0, j]
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            value, low, high = x[i, j], lows[j], highs[j]
            lows[j] = value if value < low else low
            highs[j] = value if value > high else high
    return lows, highs
