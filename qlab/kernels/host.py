"""The portable loop, compiled for the host: how `dot` and `matmul` run the `scalar` kernel."""

import numpy as np
from numpy import float32, int8, int32

from qlab.compiler import compiled
from qlab.floats import Floats, fma
from qlab.simd.loops import Array


@compiled
def portable_products(x: Array, y: Array, halves: Floats, fused: bool, out: Floats) -> None:
    """Add x[r] · y[a] to out[r, a]; or x[r] · y[r], if out has one column for many rows of y.

    x and y are bytes, (row, block, byte). `halves` is every float16, widened.
    """
    packed, paired = x.shape[2] < y.shape[2], out.shape[1] < len(y)
    codes = np.empty(32, np.int16)
    for r in range(len(x)):
        for i in range(x.shape[1]):
            dx = halves[x[r, i, 0] | x[r, i, 1] << 8]
            for j in range(x.shape[2] - 2):
                if packed:
                    codes[j], codes[j + 16] = (x[r, i, 2 + j] & 15) - 8, (x[r, i, 2 + j] >> 4) - 8
                else:
                    codes[j] = int8(x[r, i, 2 + j])
            for column in range(out.shape[1]):
                a = r if paired else column
                dy = halves[y[a, i, 0] | y[a, i, 1] << 8]
                total = int32(0)
                for j in range(y.shape[2] - 2):
                    total = int32(total + codes[j] * int8(y[a, i, 2 + j]))
                u, v = (float32(total) * dx, dy) if packed else (float32(total), dx * dy)
                out[r, column] = fma(u, v, out[r, column]) if fused else out[r, column] + u * v
