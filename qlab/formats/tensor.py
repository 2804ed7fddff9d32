"""Whole tensors: `quantize`, `from_bytes` and the `QuantizedTensor` that both return."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qlab.errors import QlabError, brief, whole_number
from qlab.floats import Floats
from qlab.formats.catalogue import get_format
from qlab.formats.checks import as_real_array, as_weights, check_row_length, refusal
from qlab.formats.records import Blocks, Codes

BATCH = 2**21  # weights converted and encoded in one call; an interrupt gets through between calls


@dataclass(frozen=True, eq=False, repr=False)
class QuantizedTensor:
    """Rows of blocks. `blocks` has ggml's field names, and the shape (..., blocks per row)."""

    format: str
    blocks: Blocks

    def __post_init__(self) -> None:
        format = get_format(self.format)
        if self.format != format.name or getattr(self.blocks, "dtype", None) != format.dtype:
            raise QlabError(f"These are not {self.format} blocks. Use qlab.quantize or qlab.from_bytes.")

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape in weights."""
        *rows, per_row = self.blocks.shape
        return (*rows, per_row * get_format(self.format).block_size)

    @property
    def nbytes(self) -> int:
        return self.blocks.nbytes

    def tobytes(self) -> bytes:
        """The blocks back to back, as a GGUF file holds them."""
        return self.blocks.tobytes()

    def dequantize(self) -> Floats:
        """The weights that the blocks stand for."""
        return get_format(self.format).decode(self.blocks).reshape(self.shape)

    def codes(self) -> Codes:
        """Each weight's stored integer, unpacked, in the shape of the weights."""
        format = get_format(self.format)
        codes = format.unpack(self.blocks)[1]
        return codes.reshape(format.sub_block_size, format.sub_blocks, -1).T.reshape(self.shape)

    def steps(self) -> tuple[Floats, Floats]:
        """Each sub-block's step and offset, row by row: weight = step * (code - zero_code) + offset."""
        format = get_format(self.format)
        shape = (*self.blocks.shape[:-1], self.blocks.shape[-1] * format.sub_blocks)
        by_column = format.steps(format.unpack(self.blocks)[0])
        step, offset = (each.reshape(format.sub_blocks, -1).T.reshape(shape) for each in by_column)
        return step, offset

    def __getitem__(self, rows: Any) -> "QuantizedTensor":
        """Some of the rows. Indices never reach into a row, whose blocks stay whole."""
        rows = rows if isinstance(rows, tuple) else (rows,)
        try:
            return QuantizedTensor(self.format, self.blocks[(*rows, slice(None))])
        except IndexError as error:
            raise IndexError(
                f"Only whole rows can be picked from a tensor of shape {self.shape}: {error}"
            ) from None

    def __eq__(self, other: object) -> bool:
        """The same format, shape and bytes."""
        if not isinstance(other, QuantizedTensor):
            return NotImplemented
        return (self.format, self.shape, self.tobytes()) == (other.format, other.shape, other.tobytes())

    def __hash__(self) -> int:
        return hash((self.format, self.shape))

    def __repr__(self) -> str:
        return f"QuantizedTensor({self.format}, shape {self.shape}, {self.nbytes} bytes)"

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        from qlab.views.tensor import draw_tensor

        return draw_tensor(self).bundle()


def quantize(x: object, format: str, *, check: bool = True) -> QuantizedTensor:
    """Quantize the rows of `x`, to the same bytes as ggml.

    NaN, Inf and blocks that overflow are refused. With `check=False` they give what the C code gives.
    """
    layout, array = get_format(format), as_real_array(x)
    check_row_length(array.shape[-1], layout)
    source = array.reshape(-1, layout.block_size)
    blocks = np.empty(len(source), layout.dtype)
    size = BATCH // layout.block_size
    for start in range(0, len(source), size):
        weights, batch = as_weights(source[start : start + size]), blocks[start : start + size]
        if not layout.encode(weights, batch) and check:
            raise refusal(array, start * layout.block_size, weights, batch, layout)
    return QuantizedTensor(
        layout.name, blocks.reshape(*array.shape[:-1], array.shape[-1] // layout.block_size)
    )


def from_bytes(
    raw: bytes | bytearray | memoryview | NDArray[Any], format: str, shape: int | Sequence[int]
) -> QuantizedTensor:
    """Read packed blocks. `shape` counts weights, not bytes; only the sizes are checked."""
    layout = get_format(format)
    sizes = [whole_number("Each size in shape", size, 0) for size in np.ravel(np.array(shape, object))]
    if not sizes:
        raise QlabError("shape needs at least the length of a row.")
    check_row_length(sizes[-1], layout)
    try:
        data = np.frombuffer(bytearray(memoryview(raw)), np.uint8)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise QlabError(f"raw must be bytes or an array of bytes; got {type(raw).__name__}.") from None
    sizes[-1] //= layout.block_size
    if len(data) != (needed := math.prod(sizes) * layout.block_bytes):
        raise QlabError(f"Shape {shape} takes {needed} bytes in {layout.name}; got {len(data)}.")
    try:
        return QuantizedTensor(layout.name, data.view(layout.dtype).reshape(sizes))
    except ValueError as error:
        raise QlabError(f"No array can have shape {brief(shape)}: {error}.") from None
