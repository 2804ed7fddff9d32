"""Bit maps: which bits of which value go where in a block. One map serves packing and unpacking."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qlab.compiler import compiled

Bytes = NDArray[np.uint8]


class Piece(NamedTuple):
    """`width` bits of value number `value`, from bit `shift` up, stand at `bit` of `byte` in `field`."""

    value: int
    shift: int
    width: int
    field: str
    byte: int
    bit: int


def strips(field: str, count: int, *, run: int, width: int, shift: int = 0, start: int = 0) -> list[Piece]:
    """ggml's usual pattern: `run` values fill the lowest bits of `run` bytes, the next `run` the bits above.

    Q4_0 has run=16 and width=4, so byte 0 holds values 0 and 16, byte 1 values 1 and 17, and so on.
    """
    pieces = []
    for index in range(count):
        strip, position = divmod(index, run)
        group, layer = divmod(strip, 8 // width)
        pieces.append(Piece(index, shift, width, field, start + group * run + position, layer * width))
    return pieces


@compiled
def move_bits(source: Bytes, target: Bytes, moves: NDArray[np.int64]) -> None:
    """Copy bit fields between rows. Each column is one block."""
    for m in range(len(moves)):
        from_row, to_row = source[moves[m, 0]], target[moves[m, 2]]
        # A shift either way, as one multiplication: vector units do that fastest.
        factor = np.uint16(256 << moves[m, 3] >> moves[m, 1])
        mask = np.uint8(((1 << moves[m, 4]) - 1) << moves[m, 3])
        for block in range(len(from_row)):
            to_row[block] |= np.uint8(np.uint16(from_row[block] * factor) >> 8) & mask


class BitMap:
    """The place of some small integers (codes, or sub-block scales) in a block's bytes."""

    def __init__(self, pieces: Sequence[Piece], block: np.dtype[np.void], rows: NDArray[np.intp]) -> None:
        """`rows[index]` is the row that holds value `index` in the arrays given to pack and unpack."""
        self._count = len(rows)
        starts = {name: field[1] for name, field in (block.fields or {}).items()}
        moves = [(rows[p.value], p.shift, starts[p.field] + p.byte, p.bit, p.width) for p in pieces]
        self._packing = np.array(moves, np.int64).reshape(-1, 5)
        self._unpacking = np.ascontiguousarray(self._packing[:, [2, 3, 0, 1, 4]])

    def pack(self, values: NDArray[np.int8], block_bytes: Bytes) -> None:
        move_bits(values.view(np.uint8).reshape(self._count, -1), block_bytes, self._packing)

    def unpack(self, block_bytes: Bytes) -> NDArray[np.int8]:
        values = np.zeros((self._count, block_bytes.shape[1]), np.uint8)
        move_bits(block_bytes, values, self._unpacking)
        return values.view(np.int8)
