"""A quantizer in five stages: split, fit, store the scales, pick codes, pack.

Between `split` and `pack`, weights and codes stand one sub-block per column: (16, 16) for a Q6_K
super-block, (32, 1) for a Q4_0 block. With several blocks, all their first sub-blocks come first.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qlab.floats import Floats, f32
from qlab.formats.codes import Codes, decode
from qlab.formats.packing import BitMap, Piece
from qlab.formats.transposing import transpose

Blocks = NDArray[np.void]
Halves = NDArray[np.float16]

# C divides by zero and overflows without a word, and the guards depend on what comes out.
silently = np.errstate(all="ignore")


class Fit(NamedTuple):
    """Each sub-block's own best line, in float32: weight = scale * (code - zero_code) + offset."""

    scale: Floats
    offset: Floats
    codes: Codes | None = None  # provisional: the codes with which a K format's search ended


class Scales(NamedTuple):
    """What the blocks store beside their codes."""

    halves: dict[str, Halves]  # d, and m or dmin: one of each per block
    counts: Codes | None = None  # K formats: each sub-block's step in units of d, then its offset in dmin
    blank: NDArray[np.bool_] | None = None  # the blocks that a guard turns into zero bytes


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Format(ABC):
    """A block layout, and the stages that fill it."""

    name: str
    type_id: int  # the number of this type in a GGUF file
    block_size: int
    sub_block_size: int
    dtype: np.dtype[np.void]  # one block, with ggml's field names
    top_code: int
    zero_code: int = 0
    code_bits: Sequence[Piece]  # where each weight's code stands
    count_bits: Sequence[Piece] = ()  # where each sub-block's counts stand
    substitute: str = "F16"  # what llama.cpp uses when a row is no multiple of the block

    def __repr__(self) -> str:
        return f"{self.name}: {self.block_size} weights in {self.block_bytes} bytes"

    @property
    def sub_blocks(self) -> int:
        return self.block_size // self.sub_block_size

    @property
    def block_bytes(self) -> int:
        return self.dtype.itemsize

    @property
    def bits_per_weight(self) -> float:
        return 8 * self.block_bytes / self.block_size

    @cached_property
    def half_fields(self) -> list[str]:
        """The names of the float16 fields."""
        return [name for name in self.dtype.names or () if self.dtype[name] == np.float16]

    def encode(self, weights: Floats) -> Blocks:
        """All five stages, with no checks."""
        x = self.split(weights)
        fit = self.fit(x)
        scales = self.store_scales(fit)
        codes = self.pick_codes(x, fit, scales)
        return self.pack(scales, codes)

    def split(self, weights: Floats) -> Floats:
        """Cut the weights into sub-blocks, one per column."""
        rows = np.require(weights, f32, "CAW").reshape(-1, self.sub_blocks, self.sub_block_size)
        x = np.empty(rows.shape[::-1], f32)
        transpose(rows, x)
        return x.reshape(self.sub_block_size, -1)

    @abstractmethod
    def fit(self, x: Floats) -> Fit:
        """Find each sub-block's scale, and its offset if the format has one."""

    @abstractmethod
    def store_scales(self, fit: Fit) -> Scales:
        """Round the fitted scales to what a block can hold."""

    @abstractmethod
    def pick_codes(self, x: Floats, fit: Fit, scales: Scales) -> Codes:
        """Give each weight its code."""

    @abstractmethod
    def steps(self, scales: Scales) -> tuple[Floats, Floats]:
        """Each sub-block's step and offset, as a reader of the blocks works them out."""

    def pack(self, scales: Scales, codes: Codes) -> Blocks:
        """Lay the scales and codes out in bytes."""
        count = len(scales.halves["d"])
        block_bytes = np.zeros((self.block_bytes, count), np.uint8)
        self._code_map.pack(codes, block_bytes)
        if scales.counts is not None:
            self._count_map.pack(scales.counts, block_bytes)
        blocks = np.empty(count, self.dtype)
        transpose(block_bytes.reshape(self.block_bytes, 1, -1), blocks.view(np.uint8).reshape(count, 1, -1))
        for name, halves in scales.halves.items():
            blocks[name] = halves
        if scales.blank is not None:
            blocks[scales.blank] = 0
        return blocks

    def unpack(self, blocks: Blocks) -> tuple[Scales, Codes]:
        """The reverse of `pack`."""
        blocks = np.require(blocks, requirements="CW").reshape(-1)
        block_bytes = np.empty((self.block_bytes, len(blocks)), np.uint8)
        transpose(
            blocks.view(np.uint8).reshape(len(blocks), 1, -1), block_bytes.reshape(self.block_bytes, 1, -1)
        )
        halves = {name: blocks[name] for name in self.half_fields}
        counts = self._count_map.unpack(block_bytes) if self.sub_blocks > 1 else None
        return Scales(halves, counts), self._code_map.unpack(block_bytes).reshape(self.sub_block_size, -1)

    def decode(self, blocks: Blocks, out: Floats) -> None:
        """Write the weights that the blocks stand for into `out`."""
        scales, codes = self.unpack(blocks)
        x = decode(codes, *self.steps(scales), self.zero_code)
        transpose(
            x.reshape(self.sub_block_size, self.sub_blocks, -1), out.reshape(-1, self.sub_blocks, len(x))
        )

    @cached_property
    def _code_map(self) -> BitMap:
        rows = np.arange(self.block_size).reshape(self.sub_block_size, self.sub_blocks).T.ravel()
        return BitMap(self.code_bits, self.dtype, rows)

    @cached_property
    def _count_map(self) -> BitMap:
        return BitMap(self.count_bits, self.dtype, np.arange(self.sub_blocks * len(self.half_fields)))


def no_offset(scale: Floats) -> Floats:
    """Adding -0 changes nothing, not even the sign of a zero."""
    return np.full(scale.size, -0.0, f32)
