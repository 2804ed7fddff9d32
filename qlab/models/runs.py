"""Patterns among a tensor's marked blocks: runs of like blocks, and the trail of a stalled pointer."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

CALL = 64  # super-blocks that llama.cpp gave each quantizer call in 2023, with two or more threads
_BAND = 2**20  # blocks looked at together


@dataclass
class Run:
    """A rectangle of marked blocks. With `count` above rows * blocks, it is the first of scattered ones."""

    row: int
    block: int
    rows: int
    blocks: int
    count: int
    marks: int  # all the blocks' marks, ORed together


def merge_runs(marks: NDArray[Any], most: int) -> list[Run]:
    """Join neighbours in a row, then the same columns of neighbouring rows. One run holds all past `most`."""
    runs: list[Run] = []
    above: dict[tuple[int, int], Run] = {}
    for top, bottom in _bands(marks):
        edges = np.flatnonzero(np.diff(marks[top] != 0, prepend=False, append=False)).reshape(-1, 2)
        here = {}
        for start, stop in edges[: most + 1].tolist():
            run = above.get((start, stop))
            if run is None and len(runs) == most:
                return [*runs, _rest(marks[top:], top, bottom - top, start)]
            if run is None:
                runs.append(run := Run(top, start, 0, stop - start, 0, 0))
            run.rows += bottom - top
            run.count = run.rows * run.blocks
            run.marks |= _union(marks[top:bottom, start:stop])
            here[start, stop] = run
        above = here
    return runs


def _bands(marks: NDArray[Any]) -> Iterator[tuple[int, int]]:
    """Ranges of rows that are marked in the same columns."""
    step = max(1, _BAND // marks.shape[1])
    for first in range(0, len(marks), step):
        marked = marks[first : first + step] != 0
        changes = first + 1 + np.flatnonzero((marked[1:] != marked[:-1]).any(axis=1))
        yield from zip([first, *changes.tolist()], [*changes.tolist(), first + len(marked)], strict=True)


def _rest(marks: NDArray[Any], row: int, band_rows: int, block: int) -> Run:
    parts = marks[:band_rows, block:], marks[band_rows:]
    count = sum(int(np.count_nonzero(part)) for part in parts)
    return Run(row, block, 1, 1, count, _union(parts[0]) | _union(parts[1]))


def _union(marks: NDArray[Any]) -> int:
    return int(np.bitwise_or.reduce(marks, axis=None))


def stalled(blank: NDArray[np.bool_], per_row: int) -> bool:
    """Whether these all-zero super-blocks, of the flattened tensor, look like the stalled pointer's work.

    After one zero super-block, the bug zeroes all the rest of that call, so no run of zeros ends inside a
    call. Padding can do that too, but it leaves whole rows, or runs that keep within a row. The bug's
    runs spill from part of one row into the next.
    """
    last = np.flatnonzero(blank[:-1] > blank[1:])
    if ((last + 1) % CALL).any():
        return False
    starts, stops = np.flatnonzero(np.diff(blank, prepend=False, append=False)).reshape(-1, 2).T
    row_ends = (starts // per_row + 1) * per_row
    spills = (stops > row_ends) & ((starts % per_row != 0) | (stops % per_row != 0))
    one_call = last.size == 0
    # Where a call ends with the row, the next row's zeros are not this run's doing.
    return bool((spills & (one_call | (row_ends % CALL != 0))).any())


def might_be_stalled(run: Run, rows: int, per_row: int) -> bool:
    """Whole rows of zeros that end where a call does: the bug and padding can both leave these."""
    end = run.row + run.rows
    return run.blocks == per_row and run.count > 1 and (end == rows or end * per_row % CALL == 0)
