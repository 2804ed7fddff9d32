"""What a kernel is given: rows of blocks, addressed as in C."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any, NoReturn

import numpy as np

from qlab.formats import get_format
from qlab.simd import scalars
from qlab.simd.loops import Array
from qlab.simd.machine import current, mistake
from qlab.simd.memory import Memory, Pointer
from qlab.simd.registers import Scalar

_CODE_TYPES = {"Q4_0": np.dtype(np.uint8), "Q8_0": np.dtype(np.int8)}
_SCALE_TYPE = np.dtype(np.float16)
SCALE_BYTES = _SCALE_TYPE.itemsize
BLOCK_BYTES = {name: get_format(name).block_bytes for name in _CODE_TYPES}


class Row(Memory):
    """`x[i]` is block i, and `x.format` is "Q4_0" or "Q8_0"."""

    def __init__(self, data: Array, name: str, format: str) -> None:
        super().__init__(data, name)
        self.format = format
        self.scales: dict[int, Scalar] = {}

    def __len__(self) -> int:
        return len(self.data) // BLOCK_BYTES[self.format]

    @property
    def size(self) -> str:
        return f"{super().size} (n is {len(self)})"

    def __iter__(self) -> Iterator["Block"]:
        return (Block(self, index) for index in range(len(self)))

    def __getitem__(self, index: int) -> "Block":
        if type(index) is not int and not isinstance(index, Integral):
            raise mistake(f"A block of {self.name} is picked by a whole Python number, not by {index!r:.60}.")
        return Block(self, int(index))

    @property
    def qs(self) -> NoReturn:
        raise mistake(
            f"{self.name} is a row of blocks. Pick one first: {self.name}[i].d or {self.name}[i].qs."
        )

    d = qs

    def __repr__(self) -> str:
        return f"<row {self.name} of {len(self)} {self.format} blocks>"


class Block:
    """`d` is the scale, widened to float32. `qs` points to the codes."""

    __slots__ = ("address", "format", "index", "row")

    def __init__(self, row: Row, index: int) -> None:
        self.row, self.index, self.format = row, index, row.format
        self.address = index * BLOCK_BYTES[row.format]

    @property
    def d(self) -> Scalar:
        scales = self.row.scales
        if self.index not in scales:  # a compiler would not load it twice
            if current().steps is None and len(scales) >= 8:
                scales.clear()
            scales[self.index] = scalars.load_scale(Pointer(self.row, self.address, _SCALE_TYPE))
        return scales[self.index]

    @property
    def qs(self) -> Pointer:
        return Pointer(self.row, self.address + SCALE_BYTES, _CODE_TYPES[self.format])

    def __getitem__(self, index: object) -> NoReturn:
        raise mistake(f"{self.row.name} is one row, so {self.row.name}[i] is a block: it has .d and .qs.")

    def __repr__(self) -> str:
        return f"<block {self.row.name}[{self.index}]>"


class Rows(tuple[Row, ...]):
    """The rows of a tile: `y0, y1 = y`."""

    __slots__ = ()

    @property
    def format(self) -> str:
        return next(iter(self)).format

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, int) and index >= len(self):
            raise mistake(
                f"This tile has {len(self)} rows, so no row {index}. Pick a row, then a block: y[0][i]."
            )
        return super().__getitem__(index)


def block_sum(x: Block, y: Block) -> Any:
    """The integer dot product of two blocks' codes, by the portable loop."""
    if not (isinstance(x, Block) and isinstance(y, Block)):
        raise mistake("block_sum takes two whole blocks, as in block_sum(x[i], y[i]).")
    return scalars.sum_products(scalars.CODES[x.format](x.qs), scalars.CODES[y.format](y.qs))
