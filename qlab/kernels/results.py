"""Running a kernel on one batch of tiles, and checking what it returns."""

import dis
import inspect
from numbers import Real
from typing import Any

import numpy as np

from qlab.kernels.declaring import Kernel
from qlab.simd import KernelError, Machine, Row, Rows, Scalar, Source, Vector
from qlab.simd.loops import Array
from qlab.simd.operands import describe, literal

MOST_STEPS_PER_BLOCK = 2000  # for each pair of rows; only a loop that never ends needs more


def run(
    kernel: Kernel, machine: Machine, x: list[Row], y: list[Row], most_steps: int = 2**63
) -> list[Scalar]:
    """The kernel's results, x0·y0, x0·y1, ..., each for the whole batch."""
    n = len(x[0])
    most_steps = min(most_steps, MOST_STEPS_PER_BLOCK * (n + 1) * len(x) * len(y))
    operands = (rows[0] if len(rows) == 1 else Rows(rows) for rows in (x, y))
    results = _flatten(machine.run(kernel.function, n, *operands, most_steps=most_steps))
    outputs = [_checked(kernel, machine, result) for result in results]
    if len(outputs) != len(x) * len(y):
        raise _refusal(
            kernel,
            f"returned {len(outputs)} result{'s' * (len(outputs) != 1)}, but a {len(x)}x{len(y)} tile has "
            f"{len(x) * len(y)}. A kernel declares its tile with @kernel(rows=(weights, activations)).",
        )
    return outputs


def values(output: Scalar) -> Array:
    """A result as float32, by activation row and weight row. An unspecified one is NaN."""
    if output.open_lanes is not None:
        return np.full((1, 1), np.nan, np.float32)
    return np.asarray(output.data[0], np.float32)


def _flatten(returned: object) -> list[Any]:
    if isinstance(returned, list | tuple):
        return [result for part in returned for result in _flatten(part)]
    return [returned]


def _checked(kernel: Kernel, machine: Machine, result: object) -> Scalar:
    if isinstance(result, Scalar):
        if result.open_lanes is not None and machine.check:
            raise _refusal(kernel, f"returned a result that {result.open_lanes}")
        return result
    if isinstance(result, Real):
        return literal(result)
    if isinstance(result, Vector):
        across = f"{'vaddvq' if result.type.lanes else 'svaddv'}_f32"
        advice = f"It is a whole register: add up its lanes, as {across} does."
    else:
        advice = "Is a `return` missing?" if result is None else "A tile's results come in a list or a tuple."
    raise _refusal(kernel, f"returned {describe(result)}, not one number for a pair of rows. {advice}")


def _refusal(kernel: Kernel, reason: str) -> KernelError:
    """An error that points to the kernel's `return`, or to its first line if it has several."""
    code = getattr(inspect.unwrap(kernel.function), "__code__", None)
    if code is None:
        return KernelError(f"{kernel.name} {reason}")
    returns = {
        step.positions.lineno
        for step in dis.get_instructions(code)
        if step.opname.startswith("RETURN") and step.positions
    }
    line = returns.pop() if len(returns) == 1 else None
    return KernelError(f"{kernel.name} {reason}", (Source.at(code, line or code.co_firstlineno),))
