"""The portable loop: the `scalar` kernel, and the tail of the others."""

from typing import Any

from qlab.kernels.declaring import Kernel
from qlab.simd import Row, block_sum, note


def portable_loop(total: Any, start: int, n: int, x: Row, y: Row) -> Any:
    """Add blocks `start` to n - 1 to the total, one at a time and without lanes."""
    for i in range(start, n):
        if x.format == "Q4_0":
            total += block_sum(x[i], y[i]) * x[i].d * y[i].d
        else:
            total += block_sum(x[i], y[i]) * (x[i].d * y[i].d)
    return total


def odd_block(total: Any, n: int, x: Row, y: Row) -> Any:
    """Finish a kernel that takes two blocks a pass."""
    if n % 2:
        note("The last block has no partner, so the portable loop takes it.")
    return portable_loop(total, n - n % 2, n, x, y)


@Kernel
def scalar(n: int, x: Row, y: Row) -> Any:
    return portable_loop(0.0, 0, n, x, y)
