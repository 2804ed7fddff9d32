"""A format: a block layout, and the stages that fill it, to call one at a time or all at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qlab.floats import Floats, f32
from qlab.formats import packing, scales, stages
from qlab.formats.records import Blocks, Bytes, Codes, Fit, Scales, Spec


@dataclass(frozen=True, eq=False, repr=False)
class Format:
    name: str
    type_id: int  # the number of this type in a GGUF file
    dtype: np.dtype[np.void]  # one block, with ggml's field names
    spec: Spec
    stages: stages.Stages
    code_bits: Sequence[packing.Piece]  # where each weight's code stands
    count_bits: Sequence[packing.Piece] = ()  # where each sub-block's counts stand
    substitute: str | None = None  # what llama.cpp uses when a row is no multiple of the block

    def __repr__(self) -> str:
        return f"{self.name}: {self.block_size} weights in {self.block_bytes} bytes"

    @property
    def sub_blocks(self) -> int:
        return self.spec.sub_blocks

    @property
    def sub_block_size(self) -> int:
        return self.spec.sub_block_size

    @property
    def zero_code(self) -> int:
        return self.spec.zero_code

    @property
    def top_code(self) -> int:
        return self.spec.top_code

    @property
    def block_size(self) -> int:
        return self.sub_blocks * self.sub_block_size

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

    def split(self, weights: Floats) -> Floats:
        """Stage 1: cut the weights into sub-blocks, one per column."""
        return stages.split(self._rows(weights), self.spec)

    def fit(self, x: Floats) -> Fit:
        """Stage 2: find each sub-block's scale, and its offset if the format has one."""
        return self.stages.fit(x, self.spec)

    def store_scales(self, fit: Fit) -> Scales:
        """Stage 3: round the fitted scales to what a block can hold."""
        return self.stages.store_scales(fit, self.spec)

    def pick_codes(self, x: Floats, fit: Fit, scales: Scales) -> Codes:
        """Stage 4: give each weight its code."""
        return self.stages.pick_codes(x, fit, scales, self.spec)

    def pack(self, scales: Scales, codes: Codes) -> Blocks:
        """Stage 5: lay the scales and codes out in bytes."""
        blocks = np.empty(len(scales.d), self.dtype)
        packing.pack(scales, codes, self._layout, self._bytes(blocks))
        return blocks

    def encode(self, weights: Floats, blocks: Blocks) -> bool:
        """All five stages, into `blocks`. Returns whether no NaN went in and nothing overflowed."""
        return stages.encoder(self.stages)(self._rows(weights), self.spec, self._layout, self._bytes(blocks))

    def unpack(self, blocks: Blocks) -> tuple[Scales, Codes]:
        """The reverse of `pack`."""
        return packing.unpack(self._bytes(blocks), self._layout, self.spec)

    def steps(self, stored: Scales) -> tuple[Floats, Floats]:
        """Each sub-block's step and offset, as a reader of the blocks works them out."""
        return scales.steps(stored, self.spec)

    def decode(self, blocks: Blocks) -> Floats:
        """The weights that the blocks stand for, one block per row."""
        weights = np.empty((blocks.size, self.block_size), f32)
        stages.decode(self._bytes(blocks), self.spec, self._layout, weights)
        return weights

    @cached_property
    def _layout(self) -> packing.BitMap:
        return packing.bit_map(self.dtype, self.code_bits, self.count_bits, self.spec)

    # Compiled code is specialized for plain, writable arrays. Any other kind is copied.

    def _rows(self, weights: Floats) -> Floats:
        return np.require(np.asarray(weights), f32, ["C", "A", "W"]).reshape(-1, self.block_size)

    def _bytes(self, blocks: Blocks) -> Bytes:
        raw = np.ascontiguousarray(blocks).reshape(-1).view(np.uint8)
        return np.require(raw, None, ["W"]).reshape(-1, self.block_bytes)
