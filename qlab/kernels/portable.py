"""The portable loop: the `scalar` kernel, and the tail of the others."""

from qlab.simd import Row, Scalar, block_sum, note
from qlab.simd.operands import literal

ZERO = literal(0.0)


def portable_loop(total: Scalar, start: int, n: int, x: Row, y: Row) -> Scalar:
    """Add blocks `start` to n - 1 to the total, one at a time and without lanes."""
    for i in range(start, n):
        if x.format == "Q4_0":
            total += block_sum(x[i], y[i]) * x[i].d * y[i].d
        else:
            total += block_sum(x[i], y[i]) * (x[i].d * y[i].d)
    return total


def odd_block(total: Scalar, n: int, x: Row, y: Row) -> Scalar:
    """Finish a kernel that takes two blocks a pass."""
    if n % 2:
        note("The last block has no partner, so the portable loop takes it.")
    return portable_loop(total, n - n % 2, n, x, y)


def scalar(n: int, x: Row, y: Row) -> Scalar:
    return portable_loop(ZERO, 0, n, x, y)
