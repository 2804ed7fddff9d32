"""The loops that touch every weight of a file.

Two of them work on float32 bit patterns. Without their signs those sort as the magnitudes do, NaN on top.
"""

import numpy as np
from numpy.typing import NDArray

from qlab.compiler import compiled
from qlab.floats import Floats

Patterns = NDArray[np.int32]
NO_SIGN = 0x7FFFFFFF


@compiled
def look_up_each(patterns: NDArray[np.uint16], table: Floats) -> Floats:
    values = np.empty(len(patterns), np.float32)
    for i in range(len(patterns)):
        values[i] = table[patterns[i]]
    return values


@compiled
def row_peaks(rows: Patterns) -> Floats:
    """Each row's largest magnitude, or NaN if it holds one."""
    peaks = np.empty(len(rows), np.int32)
    for i in range(rows.shape[0]):
        peak = np.int32(0)
        for j in range(rows.shape[1]):
            peak = max(peak, np.int32(rows[i, j] & NO_SIGN))
        peaks[i] = peak
    return peaks.view(np.float32)


@compiled
def count_below(rows: Patterns, limits: Patterns) -> NDArray[np.int32]:
    """How many magnitudes in each row lie strictly between zero and that row's limit."""
    counts = np.empty(len(rows), np.int32)
    for i in range(rows.shape[0]):
        count, limit = np.int32(0), limits[i]
        for j in range(rows.shape[1]):
            size = np.int32(rows[i, j] & NO_SIGN)
            count = np.int32(count + np.int32((size > 0) & (size < limit)))
        counts[i] = count
    return counts
