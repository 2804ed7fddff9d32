"""The emulator's compiled loops.

Arrays are (lane, activation row, weight row), and an axis of size 1 is shared by all. The innermost loop
runs over rows, so the host's own SIMD works on many at once and each keeps its order of additions.
The two axes of rows are treated alike, and may change places.
"""

from typing import Any

import numpy as np
from numpy import float32, int16, int32, uint64
from numpy.typing import NDArray

from qlab.compiler import compiled
from qlab.errors import QlabError
from qlab.floats import fma

Array = NDArray[Any]


@compiled
def _shape(lanes: int, c: Array, u: Array, v: Array) -> tuple[int, int, int]:
    a, w = max(c.shape[1], u.shape[1], v.shape[1]), max(c.shape[2], u.shape[2], v.shape[2])
    for _, its_a, its_w in (c.shape, u.shape, v.shape):
        if 1 < its_a < a or 1 < its_w < w:
            raise QlabError("A register is left over from other rows. Keep a kernel's variables inside it.")
    return lanes, a, w


@compiled
def multiply_add(c: Array, u: Array, v: Array, fused: bool) -> tuple[Array, bool]:
    """c + u*v in float32, and whether any result is NaN."""
    out = np.empty(_shape(max(len(c), len(u), len(v)), c, u, v), float32)
    c_wide, u_wide, v_wide = c.shape[2] > 1, u.shape[2] > 1, v.shape[2] > 1
    any_nan = False
    for lane in range(len(out)):
        cl, ul, vl = min(lane, len(c) - 1), min(lane, len(u) - 1), min(lane, len(v) - 1)
        for a in range(out.shape[1]):
            ca, ua, va = min(a, c.shape[1] - 1), min(a, u.shape[1] - 1), min(a, v.shape[1] - 1)
            c0, u0, v0 = c[cl, ca, 0], u[ul, ua, 0], v[vl, va, 0]
            for w in range(out.shape[2]):
                cw = c[cl, ca, w] if c_wide else c0
                uw = u[ul, ua, w] if u_wide else u0
                vw = v[vl, va, w] if v_wide else v0
                result = fma(uw, vw, cw) if fused else cw + uw * vw
                out[lane, a, w] = result
                any_nan |= result != result
    return out, any_nan


@compiled
def dot_products(c: Array, u: Array, v: Array, u_starts: Array, v_starts: Array) -> Array:
    """Lane l is c[l] plus, for each k, the products of four bytes from u_starts[l, k] and v_starts[l, k]."""
    out = np.empty(_shape(len(c), c, u, v), int32)
    c_wide, u_wide, v_wide = c.shape[2] > 1, u.shape[2] > 1, v.shape[2] > 1
    for lane in range(len(out)):
        for a in range(out.shape[1]):
            ca, ua, va = min(a, c.shape[1] - 1), min(a, u.shape[1] - 1), min(a, v.shape[1] - 1)
            c0 = c[lane, ca, 0]
            for w in range(out.shape[2]):
                out[lane, a, w] = c[lane, ca, w] if c_wide else c0
            for k in range(u_starts.shape[1]):
                i, j = u_starts[lane, k], v_starts[lane, k]
                for w in range(out.shape[2]):
                    total = out[lane, a, w]
                    for byte in range(4):
                        total += int16(
                            u[i + byte, ua, w if u_wide else 0] * v[j + byte, va, w if v_wide else 0]
                        )
                    out[lane, a, w] = total
    return out


@compiled
def widening_multiply(u: Array, v: Array, dtype: np.dtype[Any]) -> Array:
    out = np.empty(_shape(len(u), u, u, v), dtype)
    u_wide, v_wide = u.shape[2] > 1, v.shape[2] > 1
    for lane in range(len(out)):
        for a in range(out.shape[1]):
            ua, va = min(a, u.shape[1] - 1), min(a, v.shape[1] - 1)
            u0, v0 = u[lane, ua, 0], v[lane, va, 0]
            for w in range(out.shape[2]):
                out[lane, a, w] = (u[lane, ua, w] if u_wide else u0) * (v[lane, va, w] if v_wide else v0)
    return out


@compiled
def add_pairs(u: Array, out: Array) -> None:
    """Add neighbouring lanes into the wider lanes of `out`. Both arrays are (lane, row pair)."""
    for lane in range(len(out)):
        for pair in range(out.shape[1]):
            out[lane, pair] = u[2 * lane, pair] + u[2 * lane + 1, pair]


@compiled
def look_up_halves(raw: Array, table: Array) -> Array:
    """The entries of `table` for 16-bit numbers that come as a lane of low bytes and one of high bytes."""
    out = np.empty((1, raw.shape[1], raw.shape[2]), float32)
    for a in range(raw.shape[1]):
        for w in range(raw.shape[2]):
            out[0, a, w] = table[np.uint16(raw[0, a, w] | raw[1, a, w] << 8)]
    return out


@compiled
def regroup(u: Array, out: Array) -> None:
    """Cut or join unsigned lanes into those of `out`, low bits first. Both arrays are (lane, row pair)."""
    for narrow in range(max(len(u), len(out))):
        if len(out) > len(u):
            wide, part = divmod(narrow, len(out) // len(u))
            for pair in range(out.shape[1]):
                out[narrow, pair] = u[wide, pair] >> uint64(8 * out.itemsize * part)
        else:
            wide, part = divmod(narrow, len(u) // len(out))
            for pair in range(out.shape[1]):
                out[wide, pair] |= uint64(u[narrow, pair]) << uint64(8 * u.itemsize * part)
