"""What a super-block loop works with: C's two pointers, and the stages as two calls.

`x` points at a weight, and stays there until the loop adds to it. `y[i]` is the i-th output block.
Both note all that happens to them, with the line of the loop that did it.
"""

import sys
from array import array
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from qlab.errors import QlabError
from qlab.floats import Floats
from qlab.formats import QK_K, Format
from qlab.formats.records import Bytes
from qlab.guards.assertions import Assertion, Rounding, Workings

ZERO_BLOCK = np.frombuffer(bytes(210), np.uint8)
UNWRITTEN = 0xAA  # what the output holds wherever a loop never writes
READ, ENCODE, WRITE, MOVE = range(4)
TILE = 128  # super-blocks worked out together, ahead of the loop


class Tile:
    """The stages, run on the super-blocks from one position on. Many at once cost little more than one."""

    def __init__(self, weights: Floats, start: int, format: Format, two_sided: bool) -> None:
        self.start, self.count = start, min(TILE, (len(weights) - start) // QK_K)
        self.work = Workings(weights[start : start + self.count * QK_K], format, two_sided)
        self.max_scales = self.work.max_scale.tolist()
        self.blocks = self.work.blocks.view(np.uint8).reshape(self.count, -1)
        self.failing: list[list[Rounding]] = [[] for _ in range(self.count)]
        for calls in (self.work.fitting, self.work.scaling, self.work.picking):
            for block in np.flatnonzero(calls.fails.any(axis=(0, 1))):
                self.failing[block].append(calls)


class Walk:
    """One replay's memory, and its record."""

    def __init__(self, weights: Floats, format: Format, two_sided: bool) -> None:
        self.weights, self.format, self.two_sided = weights, format, two_sided
        self.output = np.full((len(weights) // QK_K, format.block_bytes), UNWRITTEN, np.uint8)
        self.events = array("i")  # in fours: action, line, where, and whether it aborts
        self.assertion: Assertion | None = None
        self._most_events = 4 * (20 * len(self.output) + 1000)
        self._tile: Tile | None = None

    def note(self, action: int, where: int, aborts: bool = False) -> None:
        """Record what the loop, two calls up, has just done."""
        self.events.extend((action, sys._getframe(2).f_lineno, where, aborts))
        if len(self.events) > self._most_events:
            raise mistake("The loop was stopped: it goes round far more often than there are super-blocks.")

    def tile_at(self, position: int) -> tuple[Tile, int]:
        """The tile that has a super-block beginning at this weight, and which one that is."""
        block, misaligned = divmod(position - self._tile.start, QK_K) if self._tile else (0, 0)
        if self._tile is None or misaligned or not 0 <= block < self._tile.count:
            self._tile, block = Tile(self.weights, position, self.format, self.two_sided), 0
        return self._tile, block

    def aborts(self, tile: Tile, block: int, fitting: bool) -> bool:
        """Whether a debug build aborts in the fit of this super-block, or in the stages after the fit."""
        for calls in tile.failing[block]:
            if (calls is tile.work.fitting) == fitting:
                self.assertion = self.assertion or calls.first_failure(block, tile.start // QK_K + block)
                return True
        return False


def mistake(reason: str) -> QlabError:
    """An error that names the line of the loop."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__") == __name__:
        frame = frame.f_back
    return QlabError(f"Line {frame.f_lineno} of {frame.f_code.co_name}: {reason}")


class InputPointer:
    """C's `const float *x`: a position in the weights. `x + n` is the position n weights further on."""

    __slots__ = ("position", "walk")

    def __init__(self, walk: Walk, position: int) -> None:
        self.walk, self.position = walk, position

    def __add__(self, count: int) -> "InputPointer":
        if not isinstance(count, int | Integral):
            raise mistake(f"A pointer moves by a whole number of weights; got {count!r:.40}.")
        position = self.position + int(count)
        if abs(position) >= 2**31:
            raise mistake(f"x moves to weight {position}, far outside the {len(self.walk.weights)} weights.")
        self.walk.note(MOVE, position)
        return InputPointer(self.walk, position)

    def __getitem__(self, index: int | slice) -> Any:
        """The weights from here on: x[0] is the one pointed at, and x[:QK_K] a super-block."""
        start, stop = (index.start or 0, index.stop) if isinstance(index, slice) else (index, index + 1)
        stop = max(start, QK_K) if stop is None else stop
        if min(start, stop) < 0:
            raise mistake("A pointer has no end to count back from, so its indices start at 0.")
        self.require(max(start, stop))
        self.walk.note(READ, self.position)
        return self.walk.weights[self.position :][index]

    def require(self, count: int) -> None:
        """Refuse a read outside the weights. C would read whatever lies there."""
        if not 0 <= self.position <= len(self.walk.weights) - count:
            raise mistake(
                f"x points at weight {self.position}, so reading {count} from there "
                f"goes outside the {len(self.walk.weights)} weights."
            )

    def __repr__(self) -> str:
        return f"<pointer to weight {self.position}>"


class OutputPointer:
    """C's `block_q6_K *y`: room for the super-blocks of one call."""

    def __init__(self, walk: Walk, first: int, count: int) -> None:
        self.walk, self.first, self.count = walk, first, count

    def __setitem__(self, i: int, block: Bytes) -> None:
        if not isinstance(i, int | Integral) or not 0 <= i < self.count:
            raise mistake(f"This call has room for y[0] to y[{self.count - 1}], but not for y[{i}].")
        if not isinstance(block, np.ndarray) or block.shape != ZERO_BLOCK.shape:
            raise mistake("y[i] takes the 210 bytes of a super-block: ZERO_BLOCK, or encode(fit).")
        self.walk.output[self.first + i] = block
        self.walk.note(WRITE, self.first + i)


class Fitted(NamedTuple):
    """A super-block whose sub-blocks have their scales."""

    max_scale: float  # the one of largest magnitude
    walk: Walk
    tile: Tile
    block: int

    @property
    def scales(self) -> Floats:
        """All 16."""
        return self.tile.work.fit.scale.reshape(16, -1)[:, self.block].copy()

    def __repr__(self) -> str:
        return f"<fit with max_scale {self.max_scale:.4g}>"


def fit_sub_blocks(x: InputPointer) -> Fitted:
    """Read the 256 weights that x points at, and find the scale of each sub-block. x does not move."""
    if not isinstance(x, InputPointer):
        raise mistake("fit_sub_blocks takes the pointer x itself, not a slice. Move it with `x += n`.")
    x.require(QK_K)
    tile, block = x.walk.tile_at(x.position)
    x.walk.note(READ, x.position, x.walk.aborts(tile, block, fitting=True))
    return Fitted(tile.max_scales[block], x.walk, tile, block)


def encode(fit: Fitted) -> Bytes:
    """The other stages: scale the scales, pick the codes, and pack the 210 bytes."""
    if not isinstance(fit, Fitted):
        raise mistake("encode takes what fit_sub_blocks returned.")
    _, walk, tile, block = fit
    walk.note(ENCODE, tile.start + block * QK_K, walk.aborts(tile, block, fitting=False))
    return np.array(tile.blocks[block])
