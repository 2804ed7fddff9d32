"""`dot`, `matmul` and `trace`: three ways to run the same kernel."""

from collections.abc import Callable
from typing import Any

import numpy as np

from qlab.errors import QlabError, look_up
from qlab.floats import Floats
from qlab.formats import QuantizedTensor
from qlab.kernels import results
from qlab.kernels.batches import Job
from qlab.kernels.declaring import Kernel
from qlab.kernels.portable import scalar
from qlab.kernels.with_neon import i8mm, neon, neon_dotprod
from qlab.kernels.with_sve import sve, sve256
from qlab.simd import KernelError, Machine, Scalar, Trace
from qlab.simd.steps import finished_steps

KernelChoice = str | Callable[..., Any]

MOST_TRACED_WEIGHTS = 32_768  # in a row
MOST_TRACED_STEPS = 100_000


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
    job = Job(w, a, find_kernel(kernel), Machine(vl, fused, check))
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
    return _shaped(
        Job(w, a, find_kernel(kernel), Machine(vl, fused, check)).all_pairs(), w.shape[:-1] + a.shape[:-1]
    )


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
    job = Job(w, a, find_kernel(kernel), Machine(vl, fused, check))
    _check_traceable(job)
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


def _check_traceable(job: Job) -> None:
    if job.kernel.function is scalar:
        others = ", ".join(name for name in KERNELS if name != "scalar")
        raise QlabError(f"The scalar kernel has no lanes to trace. Choose from: {others}.")
    for name, raw, most in zip("wa", (job.x, job.y), job.kernel.rows, strict=True):
        if not 1 <= len(raw) <= most:
            rows, pick = ("one row", "0") if most == 1 else (f"1 to {most} rows", f":{most}")
            raise QlabError(
                f"A trace of {job.kernel.name} follows {rows} of {name}, but {name} has {len(raw)}. "
                f"Pick from it, as in {name}[{pick}], or use dot or matmul."
            )
    if job.length > MOST_TRACED_WEIGHTS:
        raise QlabError(f"A trace takes rows of up to {MOST_TRACED_WEIGHTS:,} weights; got {job.length:,}.")
