"""The one thing that is measured: this machine's time per weight, as a matrix outgrows its caches."""

import math
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from qlab.cost.host_loops import BLOCK_BYTES, multiply
from qlab.data import real_weights
from qlab.floats import Floats, every_float16
from qlab.formats import quantize
from qlab.simd.loops import Array

FORMATS = tuple(BLOCK_BYTES)
SIZES = tuple(32 * 1024 * 4**k for k in range(7))  # of the matrix, in bytes: 32 KiB to 128 MiB
ROW_LENGTH = 512
MOST_THREADS = 16  # the smallest float32 matrix has no more rows
WEIGHTS_PER_TRIAL = 1 << 26  # on each thread: some milliseconds of work
TRIALS = 5


class Timing(NamedTuple):
    format: str
    size: int  # bytes
    nanoseconds: float  # per weight, in the quickest trial

    @property
    def gigabytes_per_second(self) -> float:
        return BLOCK_BYTES[self.format] / 32 / self.nanoseconds


def as_bytes(rows: Floats, format: str) -> Array:
    """Rows in a format, as (row, block, byte)."""
    raw = rows.tobytes() if format == "float32" else quantize(rows, format).tobytes()
    return np.frombuffer(raw, np.uint8).reshape(len(rows), -1, BLOCK_BYTES[format]).copy()


def measure(threads: int = 1, sizes: Sequence[int] = SIZES) -> Iterator[Timing]:
    """Time each format at each size. One matrix exists at a time, and the threads share out its rows."""
    sample = real_weights().reshape(-1, ROW_LENGTH)
    with ThreadPoolExecutor(threads) as pool:
        for format in FORMATS:
            rows = as_bytes(sample, format)
            y = as_bytes(sample[:1], "float32" if format == "float32" else "Q8_0")[0]
            for size in sizes:
                repeated = np.arange(size // rows[0].nbytes) % len(rows)
                yield Timing(format, size, _nanoseconds(pool, np.array_split(rows[repeated], threads), y))


def _nanoseconds(pool: ThreadPoolExecutor, parts: list[Array], y: Array) -> float:
    weights, halves = ROW_LENGTH * sum(map(len, parts)), every_float16()
    passes = math.ceil(WEIGHTS_PER_TRIAL * len(parts) / weights)
    seconds = []
    for _ in range(TRIALS):
        start = time.perf_counter()
        list(pool.map(lambda x: multiply(x, y, halves, passes, np.empty(len(x), np.float32)), parts))
        seconds.append(time.perf_counter() - start)
    return 1e9 * min(seconds) / (passes * weights)
