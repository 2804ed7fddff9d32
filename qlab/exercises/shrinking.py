"""Simpler versions of a failing case: fewer blocks, then more zeros, then rounder numbers."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import qlab
from qlab.exercises.kinds import Case


def size(case: Case) -> int:
    """How many numbers a case holds."""
    return sum(int(np.prod(item.shape)) if hasattr(item, "shape") else _length(item) for item in case)


def _length(item: Any) -> int:
    return len(item) if isinstance(item, bytes | list | tuple) else 1


def simpler(case: Case, block: int | None) -> Iterator[Case]:
    """Candidates, boldest first. Each is strictly simpler, so shrinking comes to an end."""
    if block:
        yield from _shorter(case, block)
    for simplify in (_zeroed, _rounded):
        for index, item in enumerate(case):
            if isinstance(item, np.ndarray | np.floating | float) and np.asarray(item).dtype.kind in "iuf":
                for array in simplify(np.asarray(item)):
                    if not np.array_equal(array, item, equal_nan=True):
                        simple = array if isinstance(item, np.ndarray) else type(item)(array)
                        yield (*case[:index], simple, *case[index + 1 :])


def _spans(count: int) -> Iterator[slice]:
    """Halves, then quarters, and so on down to single places."""
    width = count
    while width > 1:
        width = (width + 1) // 2
        yield from (slice(start, start + width) for start in reversed(range(0, count, width)))


def _shorter(case: Case, block: int) -> Iterator[Case]:
    """Drop the same blocks from each of the longest arguments, along the last axis."""
    lengths = [(getattr(item, "shape", ()) or (0,))[-1] for item in case]
    longest = max(lengths, default=0)
    for span in _spans(longest // block):
        keep = np.delete(np.arange(longest), slice(span.start * block, span.stop * block))
        yield tuple(
            _take(item, keep) if length == longest else item
            for item, length in zip(case, lengths, strict=True)
        )


def _take(item: Any, keep: Any) -> Any:
    if isinstance(item, np.ndarray):
        return item.take(keep, axis=-1)
    weights = item.shape[-1] // item.blocks.shape[-1]
    blocks = item.blocks.take(keep[::weights] // weights, axis=-1)
    return qlab.from_bytes(blocks.tobytes(), item.format, (*item.shape[:-1], len(keep)))


def _zeroed(array: Any) -> Iterator[Any]:
    live = np.flatnonzero(array)
    for span in _spans(len(live)):
        candidate = array.copy()
        candidate.flat[live[span]] = 0
        yield candidate


def _rounded(array: Any) -> Iterator[Any]:
    if array.dtype.kind == "f":
        for digits in (1, 2, 3):
            with np.errstate(all="ignore"):
                candidate = np.array([float(f"{value:.{digits}g}") for value in array.flat], array.dtype)
            yield candidate.reshape(array.shape)
