"""Cutting a product into batches of rows, each of which is one call of the kernel."""

import functools
import math

import numpy as np

from qlab.errors import QlabError
from qlab.floats import Floats, every_float16
from qlab.formats import QuantizedTensor
from qlab.formats.transposing import transpose
from qlab.kernels import results
from qlab.kernels.declaring import Kernel
from qlab.kernels.host import portable_products
from qlab.kernels.portable import scalar
from qlab.simd import Machine, Row
from qlab.simd.loops import Array
from qlab.simd.rows import BLOCK_BYTES

# A batch is large enough to hide Python's cost for each intrinsic, and small enough for the CPU's cache.
BATCH_BITS = 1 << 24  # in one register, over all its tiles
BATCH_OUTER = 128  # tiles of the operand that has fewer
BATCH_BYTES = 32 << 20  # of each operand
HOST_BLOCKS = 1 << 22  # in one compiled call, which cannot be interrupted


def _row_bytes(name: str, tensor: object, formats: tuple[str, ...], taker: str) -> Array:
    if not isinstance(tensor, QuantizedTensor):
        raise QlabError(
            f"{name} must be quantized, but its type is {type(tensor).__name__}. "
            f'Use qlab.quantize({name}, "{formats[0]}").'
        )
    if tensor.format not in formats:
        raise QlabError(f"{taker} takes {name} in {' or '.join(formats)}, but {name} is {tensor.format}.")
    blocks = np.ascontiguousarray(tensor.blocks)
    raw = blocks.reshape(math.prod(blocks.shape[:-1]), blocks.shape[-1]).view(np.uint8)
    raw.flags.writeable = False  # one array type, so one compilation
    return raw


class Job:
    """Checked operands, as a row of bytes for each row, and the kernel to run on them."""

    def __init__(self, w: QuantizedTensor, a: QuantizedTensor, kernel: Kernel, machine: Machine) -> None:
        self.kernel, self.machine = kernel, machine
        self.x = _row_bytes("w", w, self.kernel.formats, f"The kernel {self.kernel.name}")
        self.y = _row_bytes("a", a, ("Q8_0",), "Every kernel")
        self.batch_tiles = BATCH_BITS // max(machine.vl, 256)
        self.format, self.length = w.format, w.shape[-1]
        if self.length != a.shape[-1]:
            raise QlabError(
                f"The rows do not match: w has {self.length} weights in a row and a has {a.shape[-1]}."
            )
        if machine.check and self.kernel.vl not in (None, machine.vl):
            raise QlabError(
                f"{self.kernel.name} assumes a vector length of {self.kernel.vl} bits, and is wrong at "
                f'{machine.vl}. Use kernel="sve", or pass check=False to see what it does.'
            )

    def weight_rows(self, tiles: Array, outer: bool = False) -> list[Row]:
        return _tile_rows("x", self.x, self.format, self.kernel.rows[0], tiles, outer)

    def activation_rows(self, tiles: Array, outer: bool = False) -> list[Row]:
        return _tile_rows("y", self.y, "Q8_0", self.kernel.rows[1], tiles, outer)

    def on_host(self, paired: bool) -> Floats | None:
        """The scalar kernel's results. None if one is NaN: only the emulator gives Arm's NaNs."""
        blocks, halves = self.length // 32, every_float16()
        x = self.x.reshape(len(self.x), blocks, BLOCK_BYTES[self.format])
        y = self.y.reshape(len(self.y), blocks, BLOCK_BYTES["Q8_0"])
        out = np.zeros((len(x), 1 if paired else len(y)), np.float32)
        step = max(1, HOST_BLOCKS // max(1, blocks * out.shape[1]))
        for rows in (slice(start, start + step) for start in range(0, len(x), step)):
            portable_products(
                x[rows], y[rows] if paired else y, halves, self.machine.fused is not False, out[rows]
            )
            if np.isnan(out[rows]).any():
                return None
        return out

    def all_pairs(self) -> Floats:
        if self.kernel.function is scalar and (found := self.on_host(paired=False)) is not None:
            return found
        p, q = self.kernel.rows
        x_tiles, y_tiles = -(-len(self.x) // p), -(-len(self.y) // q)
        out = np.empty((x_tiles, p, y_tiles, q), np.float32)
        # The compiled loops are quickest along the last axis, so the operand with more rows goes there.
        swapped = y_tiles > x_tiles
        few = max(1, min(x_tiles, y_tiles, BATCH_OUTER))
        x_most, y_most = (few, self.batch_tiles // few) if swapped else (self.batch_tiles // few, few)
        for ys in _batches(y_tiles, y_most, q * self.y.shape[1]):
            y = self.activation_rows(ys, outer=not swapped)
            for xs in _batches(x_tiles, x_most, p * self.x.shape[1]):
                outputs = results.run(self.kernel, self.machine, self.weight_rows(xs, outer=swapped), y)
                batch = out[xs[0] : xs[-1] + 1, :, ys[0] : ys[-1] + 1]
                for k, values in enumerate(map(results.values, outputs)):
                    batch[:, k // q, :, k % q] = values if swapped else values.T
        return out.reshape(x_tiles * p, y_tiles * q)[: len(self.x), : len(self.y)]

    def row_by_row(self) -> Floats:
        """Each pair of rows takes the place in a tile that it has in `all_pairs`."""
        if self.kernel.function is scalar and (found := self.on_host(paired=True)) is not None:
            return found
        p, q = self.kernel.rows
        out = np.empty(len(self.x), np.float32)
        for rows in _batches(len(out), self.batch_tiles, max(p, q) * self.y.shape[1]):
            x, y = self.weight_rows(rows // p), self.activation_rows(rows // q)
            for k, output in enumerate(results.run(self.kernel, self.machine, x, y)):
                place = rows % p * q + rows % q == k
                np.copyto(out[rows[0] : rows[-1] + 1], results.values(output)[0], where=place)
        return out


@functools.cache
def _keep_freed_memory() -> None:
    """glibc hands freed registers back to the system, and pays a page fault for each 4 KB of the next.

    Once it has seen a block this large freed, it keeps them instead, which makes a batch up to 3x as fast.
    """
    np.empty(24 << 20, np.uint8)


def _batches(count: int, most: int, bytes_each: int) -> list[Array]:
    """The numbers below `count`, in runs of about equal length."""
    _keep_freed_memory()
    most = max(1, min(most, BATCH_BYTES // max(bytes_each, 1)))
    return np.array_split(np.arange(count), -(-count // most)) if count else []


def _tile_rows(name: str, raw: Array, format: str, count: int, tiles: Array, outer: bool) -> list[Row]:
    """The `count` rows of these tiles. Where the operand runs out, its last row is repeated."""
    rows, size = [], raw.shape[1]
    batch = (len(tiles), 1) if outer else (1, len(tiles))
    for k in range(count):
        picked = raw[np.minimum(tiles * count + k, len(raw) - 1)]
        data = np.empty((size, 1, len(tiles)), np.uint8)
        transpose(picked.reshape(len(tiles), 1, size), data)
        rows.append(Row(data.reshape(size, *batch), name if count == 1 else f"{name}[{k}]", format))
    return rows
