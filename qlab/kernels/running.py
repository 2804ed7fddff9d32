"""`dot`, `matmul` and `trace`: three ways to run the same kernel."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from qlab.errors import QlabError, look_up
from qlab.floats import Floats
from qlab.formats import QuantizedTensor
from qlab.kernels import results
from qlab.kernels.declaring import FORMATS, Kernel
from qlab.kernels.host import portable_products
from qlab.kernels.portable import scalar
from qlab.kernels.with_neon import i8mm, neon, neon_dotprod
from qlab.kernels.with_sve import sve, sve256
from qlab.simd import KernelError, Machine, Row, Scalar, Trace, arithmetic, loops
from qlab.simd.loops import Array
from qlab.simd.tracing import BLOCK_BYTES, finished_steps

KernelChoice = str | Callable[..., Any]

MOST_TRACED_WEIGHTS = 32_768  # in a row
MOST_TRACED_STEPS = 100_000
# A batch is large enough to hide Python's cost for each intrinsic, and small enough for the CPU's cache.
BATCH_BITS = 1 << 24  # in one register, over all its tiles
BATCH_ACTIVATIONS = 128
BATCH_BYTES = 32 << 20  # of each operand
HOST_BLOCKS = 1 << 22  # in one compiled call, which cannot be interrupted

# glibc hands freed registers back to the system, and pays a page fault for each 4 KB when the next is made.
# Once it has seen a block this large freed, it keeps them instead, which makes a batch up to 3x as fast.
np.empty(24 << 20, np.uint8)


def find_kernel(kernel: KernelChoice) -> Kernel:
    """The kernel that a name or a function stands for."""
    if isinstance(kernel, Kernel):
        return kernel
    return Kernel(kernel) if callable(kernel) else look_up("kernel", kernel, KERNELS)


_BUILT_IN: list[KernelChoice] = [scalar, neon, neon_dotprod, i8mm, sve256, sve]
KERNELS: dict[str, Kernel] = {each.name: each for each in map(find_kernel, _BUILT_IN)}


def dot(
    w: QuantizedTensor,
    a: QuantizedTensor,
    kernel: KernelChoice = "scalar",
    *,
    vl: int | None = None,
    fused: bool | None = None,
    check: bool = True,
) -> Floats:
    """Row r of w times row r of a, or every row of w times a's one row. The shape is w.shape[:-1].

    w is Q4_0 or Q8_0, and a is Q8_0. `kernel` is a name in KERNELS, or a function f(n, x, y).
    `vl` is SVE's vector length in bits, 256 if left out. `fused` says whether multiply-adds round once:
    left out, scalar code does and `vmla` does not. `check=False` lets a kernel go wrong as C would.
    """
    job = _Job(w, a, kernel, Machine(vl, fused, check))
    if len(job.y) == 1:
        return _shaped(job.all_pairs(), w.shape[:-1])
    if w.shape != a.shape:
        raise QlabError(
            f"dot pairs row r of w with row r of a, or every row with one row, but w has shape {w.shape} "
            f"and a has {a.shape}. For every row with every row, use matmul."
        )
    return _shaped(job.row_by_row(), w.shape[:-1])


def matmul(
    w: QuantizedTensor,
    a: QuantizedTensor,
    kernel: KernelChoice = "scalar",
    *,
    vl: int | None = None,
    fused: bool | None = None,
    check: bool = True,
) -> Floats:
    """w @ a.T, of shape w.shape[:-1] + a.shape[:-1]. The options are those of `dot`."""
    return _shaped(_Job(w, a, kernel, Machine(vl, fused, check)).all_pairs(), w.shape[:-1] + a.shape[:-1])


def trace(
    w: QuantizedTensor,
    a: QuantizedTensor,
    kernel: KernelChoice = "scalar",
    *,
    vl: int | None = None,
    fused: bool | None = None,
    check: bool = True,
) -> Trace:
    """Every step of a vector kernel on one row of each operand, or on one tile. The options are `dot`'s."""
    job = _Job(w, a, kernel, Machine(vl, fused, check))
    job.check_traceable()
    machine, first = job.machine, np.zeros(1, int)
    machine.steps = []
    x, y = job.weight_rows(first), job.activation_rows(first)

    def record(outputs: list[Scalar], result: Floats | None) -> Trace:
        steps = finished_steps(machine, outputs)
        return Trace(job.kernel.name, machine.vl, machine.fused, x, y, steps, tuple(outputs), result)

    try:
        outputs = results.run(job.kernel, machine, x, y, MOST_TRACED_STEPS)
    except KernelError as error:
        error.trace = record([], None)
        raise
    tile = np.array([results.values(output) for output in outputs]).reshape(job.kernel.rows)
    return record(outputs, _shaped(tile[: len(job.x), : len(job.y)], w.shape[:-1] + a.shape[:-1]))


def _shaped(values: Floats, shape: tuple[int, ...]) -> Floats:
    return np.ascontiguousarray(values).reshape(shape)[()]


def _row_bytes(name: str, tensor: object, formats: tuple[str, ...], taker: str) -> Array:
    if not isinstance(tensor, QuantizedTensor):
        raise QlabError(
            f"{name} must be quantized, but is a {type(tensor).__name__}. "
            f'Use qlab.quantize({name}, "{formats[0]}").'
        )
    if tensor.format not in formats:
        raise QlabError(f"{taker} takes {name} in {' or '.join(formats)}, but {name} is {tensor.format}.")
    blocks = np.ascontiguousarray(tensor.blocks)
    raw = blocks.reshape(math.prod(blocks.shape[:-1]), blocks.shape[-1]).view(np.uint8)
    raw.flags.writeable = False  # one array type, so one compilation
    return raw


class _Job:
    """Checked operands, as a row of bytes for each row, and the kernel to run on them."""

    def __init__(
        self, w: QuantizedTensor, a: QuantizedTensor, kernel: KernelChoice, machine: Machine
    ) -> None:
        self.kernel, self.machine = find_kernel(kernel), machine
        self.x = _row_bytes("w", w, self.kernel.formats, f"The kernel {self.kernel.name}")
        self.y = _row_bytes("a", a, FORMATS[1:], "Every kernel")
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

    def check_traceable(self) -> None:
        if self.kernel.function is scalar:
            others = ", ".join(name for name in KERNELS if name != "scalar")
            raise QlabError(f"The scalar kernel has no lanes to trace. Choose from: {others}.")
        for name, raw, most in zip("wa", (self.x, self.y), self.kernel.rows, strict=True):
            if not 1 <= len(raw) <= most:
                rows, pick = ("one row", "0") if most == 1 else (f"1 to {most} rows", f":{most}")
                raise QlabError(
                    f"A trace of {self.kernel.name} follows {rows} of {name}, but {name} has {len(raw)}. "
                    f"Pick from it, as in {name}[{pick}], or use dot or matmul."
                )
        if self.length > MOST_TRACED_WEIGHTS:
            raise QlabError(
                f"A trace takes rows of up to {MOST_TRACED_WEIGHTS:,} weights; got {self.length:,}."
            )

    def weight_rows(self, tiles: Array) -> list[Row]:
        return _tile_rows("x", self.x, self.format, self.kernel.rows[0], tiles, (1, len(tiles)))

    def activation_rows(self, tiles: Array, paired: bool = False) -> list[Row]:
        batch = (1, len(tiles)) if paired else (len(tiles), 1)
        return _tile_rows("y", self.y, "Q8_0", self.kernel.rows[1], tiles, batch)

    def on_host(self, paired: bool) -> Floats | None:
        """The scalar kernel's results. None if one is NaN: only the emulator gives Arm's NaNs."""
        blocks, halves = self.length // 32, arithmetic.every_float16()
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
        for ys in _batches(y_tiles, BATCH_ACTIVATIONS, q * self.y.shape[1]):
            y = self.activation_rows(ys)
            for xs in _batches(x_tiles, self.batch_tiles // len(ys), p * self.x.shape[1]):
                batch = out[xs[0] : xs[-1] + 1, :, ys[0] : ys[-1] + 1]
                for k, output in enumerate(results.run(self.kernel, self.machine, self.weight_rows(xs), y)):
                    batch[:, k // q, :, k % q] = results.values(output).T
        return out.reshape(x_tiles * p, y_tiles * q)[: len(self.x), : len(self.y)]

    def row_by_row(self) -> Floats:
        """Each pair of rows takes the place in a tile that it has in `all_pairs`."""
        if self.kernel.function is scalar and (found := self.on_host(paired=True)) is not None:
            return found
        p, q = self.kernel.rows
        out = np.empty(len(self.x), np.float32)
        for rows in _batches(len(out), self.batch_tiles, max(p, q) * self.y.shape[1]):
            x, y = self.weight_rows(rows // p), self.activation_rows(rows // q, paired=True)
            for k, output in enumerate(results.run(self.kernel, self.machine, x, y)):
                place = rows % p * q + rows % q == k
                np.copyto(out[rows[0] : rows[-1] + 1], results.values(output)[0], where=place)
        return out


def _batches(count: int, most: int, bytes_each: int) -> list[Array]:
    """The numbers below `count`, in runs of about equal length."""
    most = max(1, min(most, BATCH_BYTES // max(bytes_each, 1)))
    return np.array_split(np.arange(count), -(-count // most)) if count else []


def _tile_rows(
    name: str, raw: Array, format: str, count: int, tiles: Array, batch: tuple[int, int]
) -> list[Row]:
    """The `count` rows of these tiles. Where the operand runs out, its last row is repeated."""
    rows, words = [], raw.view(np.uint16 if raw.shape[1] % 4 else np.uint32)
    for k in range(count):
        data = np.empty((raw.shape[1], len(tiles)), np.uint8)
        loops.transpose(words, np.minimum(tiles * count + k, len(raw) - 1), data)
        rows.append(Row(data.reshape(len(data), *batch), name if count == 1 else f"{name}[{k}]", format))
    return rows
