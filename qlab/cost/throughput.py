"""Models of decoding speed, and a way to fit them to the published figures.

A model is a function from `Work` to tokens per second. Its other arguments are the positive numbers to
fit, and their defaults are where the search starts.
"""

import functools
import inspect
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qlab.cost import published
from qlab.cost.cores import CORES
from qlab.cost.pipes import cycles
from qlab.errors import QlabError, look_up
from qlab.floats import silently
from qlab.simd.rows import BLOCK_BYTES

Numbers = NDArray[np.float64]
Model = Callable[..., Any]

MOST_PARAMETERS = 4
MEASURED = np.array([point.tokens_per_second for point in published.POINTS])


class Work(NamedTuple):
    """What one token of Llama-2-7B takes. Each field is a number or an array."""

    compute: Any  # seconds of arithmetic by the pipe model, once shared among the threads
    gigabytes: Any  # of weights
    threads: Any


def token_work(block_cycles: float, format: str, threads: Any, core: str = published.CORE) -> Work:
    """The work for a kernel that takes `block_cycles` per block pair."""
    billions = published.BLOCKS_PER_TOKEN / 1e9
    compute = block_cycles * billions / look_up("core", core, CORES).gigahertz / threads
    return Work(compute, look_up("format", format, BLOCK_BYTES) * billions, threads)


def roofline(work: Work, slowdown: Any = 1.0, bandwidth: Any = 200.0) -> Any:
    """Arithmetic and memory overlap perfectly, so only the slower one counts."""
    return 1 / np.maximum(slowdown * work.compute, work.gigabytes / bandwidth)


def no_overlap(work: Work, slowdown: Any = 1.0, bandwidth: Any = 200.0, per_core: Any = 50.0) -> Any:
    """The times add up: arithmetic, the memory that all cores share, and each core's own path to it."""
    memory = work.gigabytes / bandwidth + work.gigabytes / (work.threads * per_core)
    return 1 / (slowdown * work.compute + memory)


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted model. Errors are relative, above zero where it is too fast, one for each published point."""

    model: Model
    work: Work
    parameters: dict[str, float]

    @property
    def predicted(self) -> Numbers:
        return np.asarray(self.model(self.work, *self.parameters.values()))

    @property
    def errors(self) -> Numbers:
        return np.asarray(self.predicted / MEASURED - 1)

    @functools.cached_property
    def left_out_errors(self) -> Numbers:
        """The error at each point of a model that was fitted to the other 19."""
        others = ~np.eye(len(MEASURED), dtype=bool)
        refits = (_search(self.model, self.work, kept) for kept in others)
        return np.array([self.model(self.work, *each)[k] / MEASURED[k] - 1 for k, each in enumerate(refits)])

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={value:.3g}" for name, value in self.parameters.items())
        name = getattr(self.model, "__name__", "model")
        return f"<{name}({values}): mean error {np.abs(self.errors).mean():.1%}>"


@functools.cache
def decoding_cycles(kernel: str, format: str, core: str = published.CORE) -> float:
    """`cycles` of a built-in kernel, worked out once."""
    return cycles(kernel, format, core)


def fit(model: Model, baseline: str = "neon") -> Fit:
    """Fit to all 20 decoding figures, given that the "SVE" build ran sve256 and the "NEON" one `baseline`."""
    kernels = {"NEON": baseline, "SVE": "sve256"}
    rows = [
        token_work(decoding_cycles(kernels[build], format), format, threads)
        for format, build, threads, _ in published.POINTS
    ]
    work = Work(*np.array(rows).T)
    found = _search(model, work, np.ones(len(MEASURED), bool))
    return Fit(model, work, dict(zip(_starting_values(model), found.tolist(), strict=True)))


def _starting_values(model: Model) -> dict[str, float]:
    parameters = list(inspect.signature(model).parameters.values())[1:] if callable(model) else []
    positive = all(isinstance(each.default, int | float) and each.default > 0 for each in parameters)
    if not (positive and 1 <= len(parameters) <= MOST_PARAMETERS):
        raise QlabError(
            f"A model is a function of the work and of 1 to {MOST_PARAMETERS} parameters, each with a "
            "positive starting value, such as model(work, slowdown=1.0, bandwidth=200.0)."
        )
    return {each.name: each.default for each in parameters}


@silently
def _search(model: Model, work: Work, kept: NDArray[np.bool_]) -> Numbers:
    """Least squares on logarithms. Move to the best point of a small grid; once at its centre, shrink it.

    This needs no derivative, which a roofline lacks at its corner.
    """
    best, step = np.log(list(_starting_values(model).values())), 0.5
    grid = np.array(list(itertools.product((0, -1, 1, -2, 2), repeat=len(best))))
    for _ in range(1000):
        trials = best + step * grid
        rates = model(work, *np.exp(trials).T[..., None])
        if np.shape(rates) != (len(grid), len(MEASURED)) or not np.all((rates[0] > 0) & (rates[0] < np.inf)):
            raise QlabError(
                "A model must use its work and its parameters, and give tokens per second above 0."
            )
        chosen = np.nanargmin((np.log(rates / MEASURED)[:, kept] ** 2).sum(axis=1))
        best, step = trials[chosen], step / 2 if chosen == 0 else step
        if step < 1e-7:
            break
    return np.asarray(np.exp(best))
