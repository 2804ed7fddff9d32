"""What becomes of the same weights at every magnitude, in each format and each revision of Q6_K."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qlab.errors import look_up
from qlab.floats import Floats, f32, silently
from qlab.formats import FORMATS, QK_K, Format, QuantizedTensor, quantize
from qlab.formats.checks import overflowed
from qlab.formats.columns import extremes
from qlab.guards.replaying import replay
from qlab.guards.revisions import REVISIONS


class Outcome(IntEnum):
    """Where several apply, the later one counts."""

    SOUND = 0
    ZERO = 1  # silently: what comes back is no nearer to the weights than zeros are
    UNDEFINED = 2  # C turns Inf or NaN into an integer, so the codes depend on the CPU
    STALLS = 3  # the guard leaves the input pointer behind
    ABORTS = 4  # in a debug build
    INFINITE = 5  # a stored scale or offset is Inf


class Sweep(NamedTuple):
    """One quantizer, with an entry for each magnitude."""

    outcomes: NDArray[np.int_]
    errors: NDArray[np.float64]  # of the scaled weights, as a share of their size (RMS)


def scaled(weights: Floats, magnitudes: NDArray[np.float64], count: int) -> Floats:
    """A copy of a super-block for each magnitude, with its first `count` weights scaled to that peak."""
    rows = np.tile(weights, (len(magnitudes), 1))
    part = weights[:count].astype(np.float64)
    rows[:, :count] = np.outer(magnitudes, part / (np.abs(part).max() or 1))
    return rows


def sweep(name: str, weights: Floats, magnitudes: NDArray[np.float64], whole: bool = True) -> Sweep:
    """Try a format or a revision on a super-block, scaled as a whole or in its first sub-block only."""
    name = look_up("format or revision", name, {known: known for known in [*FORMATS, *REVISIONS]})
    return sweeps([name], weights, magnitudes, whole)[name]


@silently
def sweeps(
    names: list[str], weights: Floats, magnitudes: NDArray[np.float64], whole: bool
) -> dict[str, Sweep]:
    """`sweep` for several quantizers, which share the scaled weights."""
    found, inputs = {}, {}
    for name in names:
        format = FORMATS.get(name) or REVISIONS[name].format
        count = QK_K if whole else format.sub_block_size
        if count not in inputs:
            rows = scaled(weights, magnitudes, count)
            wanted = rows[:, :count].astype(np.float64)
            inputs[count] = rows, wanted, _squares(wanted)
        rows, wanted, size = inputs[count]
        tensor, faults = _quantize(name, rows)
        missed = _squares(tensor.dequantize()[:, :count] - wanted)
        errors = np.sqrt(np.where(missed == 0, 0, missed / size))
        faults[Outcome.ZERO] = errors >= 1
        faults[Outcome.INFINITE] = np.asarray(overflowed(tensor.blocks, format).any(axis=1))
        found[name] = Sweep(np.max([outcome * where for outcome, where in faults.items()], axis=0), errors)
    return found


def _squares(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each row's sum of squares. In float64, the squares of the tiniest float32 do not underflow."""
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


def _quantize(name: str, rows: Floats) -> tuple[QuantizedTensor, dict[Outcome, NDArray[np.bool_]]]:
    if name in REVISIONS or name == "Q6_K":
        run = replay(rows, name if name in REVISIONS else "current", chunk=1)
        return run.tensor, {Outcome.STALLS: ~run.steps.moved, Outcome.ABORTS: run.steps.aborts}
    format = FORMATS[name]
    fault = Outcome.UNDEFINED if format.sub_blocks == 1 else Outcome.ABORTS
    return quantize(rows, name, check=False), {fault: _multiplier_overflows(format, rows)}


def _multiplier_overflows(format: Format, rows: Floats) -> NDArray[np.bool_]:
    """For each row: a divisor is not zero, so it passes its guard, but the quotient is Inf."""

    def overflows(numerator: float, divisors: Floats) -> NDArray[np.bool_]:
        found = (divisors != 0) & np.isinf(f32(numerator) / divisors)
        return np.asarray(found.reshape(-1, len(rows), QK_K // format.block_size).any(axis=(0, 2)))

    x = format.split(rows)
    fit = format.fit(x)
    if format.sub_blocks == 1:
        return overflows(1, fit.scale)
    if "dmin" not in format.half_fields:  # Q3_K's guard at 1e-15 keeps such divisors away
        return np.zeros(len(rows), bool)
    low, high = extremes(x)
    spec = format.spec
    found = overflows(spec.top_code + spec.first_nudge + 0.1 * (spec.trials - 1), high - np.minimum(low, 0))
    for values in (fit.scale, -fit.offset):
        found |= overflows(spec.top_count, values.reshape(format.sub_blocks, -1).max(axis=0, initial=0))
    return found
