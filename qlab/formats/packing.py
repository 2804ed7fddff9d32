"""Bit maps: which bits of which value go where in a block. One map serves packing and unpacking."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qlab.compiler import compiled
from qlab.floats import Floats, f32, from_half_bits, to_half_bits
from qlab.formats.records import Bytes, Codes, Scales, Spec
from qlab.formats.transposing import transpose

Moves = NDArray[np.int64]  # each row: width, the value's row and bit, the block's byte and bit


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
    for value in range(count):
        strip, position = divmod(value, run)
        group, layer = divmod(strip, 8 // width)
        pieces.append(Piece(value, shift, width, field, start + group * run + position, layer * width))
    return pieces


class BitMap(NamedTuple):
    """A block's layout, in the form that compiled code reads."""

    codes: Moves
    counts: Moves
    halves: NDArray[np.int64]  # the first byte of d, and of m or dmin if there is one


def bit_map(block: np.dtype[np.void], codes: Sequence[Piece], counts: Sequence[Piece], spec: Spec) -> BitMap:
    starts = {name: field[1] for name, field in (block.fields or {}).items()}

    def moves(pieces: Sequence[Piece], rows: Sequence[int]) -> Moves:
        table = [(p.width, rows[p.value], p.shift, starts[p.field] + p.byte, p.bit) for p in pieces]
        return np.array(table, np.int64).reshape(-1, 5)

    # The codes come as every sub-block's first code, then every second, and so on.
    code_rows = [i * spec.sub_blocks + j for j in range(spec.sub_blocks) for i in range(spec.sub_block_size)]
    halves = np.array([start for name, start in starts.items() if block[name] == np.float16], np.int64)
    return BitMap(moves(codes, code_rows), moves(counts, range(32)), halves)


@compiled
def move_bits(source: Bytes, target: Bytes, moves: Moves, backwards: bool) -> None:
    """Copy bit fields from values to block bytes, or back. Each column is one block."""
    here, there = (3, 1) if backwards else (1, 3)
    for m in range(len(moves)):
        from_row, from_bit = moves[m, here], np.uint8(moves[m, here + 1] & 7)
        to_row, to_bit = moves[m, there], np.uint8(moves[m, there + 1] & 7)
        mask = np.uint8((1 << moves[m, 0]) - 1)
        for block in range(source.shape[1]):
            # NumPy's functions keep bytes as bytes; the operators would widen them to 64 bits.
            field = np.bitwise_and(np.right_shift(source[from_row, block], from_bit), mask)
            target[to_row, block] |= np.left_shift(field, to_bit)


@compiled
def pack(scales: Scales, codes: Codes, layout: BitMap, blocks: Bytes) -> None:
    """Lay the scales and codes out in `blocks`, which has a row of bytes for each block."""
    count, size = blocks.shape
    columns = np.zeros((size, count), np.uint8)
    move_bits(codes.view(np.uint8).reshape(-1, count), columns, layout.codes, False)
    move_bits(scales.counts.view(np.uint8), columns, layout.counts, False)
    for field in range(len(layout.halves)):
        values, byte = scales.m if field else scales.d, layout.halves[field]
        for block in range(count):
            half = to_half_bits(values[block])
            columns[byte, block], columns[byte + 1, block] = half & 0xFF, half >> 8
    transpose(columns.reshape(size, 1, count), blocks.reshape(count, 1, size))
    for block in range(count):
        if scales.blank[block]:
            blocks[block] = 0


@compiled
def unpack(blocks: Bytes, layout: BitMap, spec: Spec) -> tuple[Scales, Codes]:
    """The reverse of `pack`."""
    count, size = blocks.shape
    columns = np.empty((size, count), np.uint8)
    transpose(blocks.reshape(count, 1, size), columns.reshape(size, 1, count))
    codes = np.zeros((spec.sub_block_size * spec.sub_blocks, count), np.uint8)
    move_bits(columns, codes, layout.codes, True)
    counts = np.zeros((spec.sub_blocks * len(layout.halves) if len(layout.counts) else 0, count), np.uint8)
    move_bits(columns, counts, layout.counts, True)
    halves: Floats = np.full((2, count), f32(-0.0))
    for field in range(len(layout.halves)):
        byte = layout.halves[field]
        for block in range(count):
            halves[field, block] = from_half_bits(
                np.uint16(columns[byte, block] | columns[byte + 1, block] << 8)
            )
    scales = Scales(halves[0], halves[1], counts.view(np.int8), np.zeros(count, np.bool_))
    return scales, codes.view(np.int8).reshape(spec.sub_block_size, spec.sub_blocks * count)
