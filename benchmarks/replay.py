"""`replay` has no peer in C, so it stands beside `quantize`: the same arithmetic, with no record."""

from functools import partial

import numpy as np

import qlab
from benchmarks.timing import best_seconds, print_table


def measure(rows: int, columns: int) -> list[str]:
    x = np.random.default_rng(0).standard_normal((rows, columns), np.float32)
    x[rows // 2, -256:] = 0
    seconds = best_seconds(
        partial(qlab.quantize, x, "Q6_K"),
        partial(qlab.replay, x, "pointer_fix", chunk=64),
        lambda: qlab.replay(x, "zero_guard")._repr_mimebundle_(),
    )
    return [f"{rows} x {columns}", *(f"{1e3 * each:.2f}" for each in seconds)]


def main() -> None:
    print_table(
        "Replays, in milliseconds",
        ["Weights", "`quantize`", "`replay`", "A stalled replay, drawn"],
        (measure(*shape) for shape in [(1, 256), (48, 768), (500, 2304), (5000, 2304)]),
    )
