"""The pipe model: a kernel goes as fast as its busiest pipes allow."""

import itertools
import math
from collections import Counter
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from qlab.cost.cores import CORES, JOBS, Core, Instruction, Pipes
from qlab.cost.counting import count_instructions
from qlab.errors import QlabError, look_up
from qlab.formats import get_format, quantize
from qlab.kernels import KERNELS, Kernel, KernelChoice, find_kernel, trace
from qlab.kernels.suspects import allowed_error, exact_product
from qlab.simd import Trace
from qlab.simd.scalars import PORTABLE

MOST_PAIRS_ON_LONG_ROWS = 16  # a larger tile would pass the limit on a trace's steps
_FEATURE_NAMES = {"sve": "SVE", "i8mm": "i8mm (SMMLA)", "dotprod": "dotprod (SDOT)"}


@dataclass(frozen=True, eq=False)
class Cost:
    """One kernel on one core, for one block pair: a weight block times an activation block."""

    kernel: str
    format: str
    core: Core
    instructions: dict[Instruction, float]
    cycles: float
    bottleneck: Pipes  # the pipes that are busy in every cycle
    right: bool  # did the traced rows come out right? A wrong kernel has a cost too

    @property
    def jobs(self) -> dict[str, float]:
        """The instructions, totalled by job: load, unpack, multiply, scale and move."""
        totals = dict.fromkeys(JOBS.values(), 0.0)
        for instruction, count in self.instructions.items():
            totals[JOBS[instruction]] += count
        return totals

    @property
    def loads(self) -> dict[str, dict[str, float]]:
        """The cycles that each pipe spends on each job, with the work spread as evenly as it can be."""
        demand: dict[tuple[Pipes, str], float] = {}
        for instruction, count in self.instructions.items():
            for pipes in self.core.micro_ops[instruction]:
                key = pipes, JOBS[instruction]
                demand[key] = demand.get(key, 0) + count
        loads = {pipe: dict.fromkeys(self.jobs, 0.0) for pipe in self.core.pipes}
        for (_, job), shares in _spread(demand).items():
            for pipe, share in shares.items():
                loads[pipe][job] += share
        return loads

    def _repr_mimebundle_(self, **_: object) -> Any:
        from qlab.views.pipes import draw_pipes

        return draw_pipes(self).bundle()


def cycles(kernel: KernelChoice, format: str, core: str = "neoverse-v1") -> float:
    """Modelled cycles per block pair, at the core's vector length. `kernel_cost` has the reasons."""
    return kernel_cost(kernel, format, core).cycles


def kernel_cost(kernel: KernelChoice, format: str, core: str = "neoverse-v1") -> Cost:
    """Trace a kernel, count its instructions, and find the pipes that hold it back."""
    kernel, on = find_kernel(kernel), look_up("core", core, CORES)
    if kernel is KERNELS["scalar"]:
        raise QlabError("The scalar kernel has no lanes to trace, so it has no modelled cost.")
    format = get_format(format).name
    counts, blocks, right = _loop(kernel, format, on)
    pairs = blocks * math.prod(kernel.rows)
    if not counts:
        raise QlabError(f"The result of {kernel.name} does not depend on its rows: there is nothing to cost.")
    bound, bottleneck = busiest(Counter(op for each in counts.elements() for op in on.micro_ops[each]))
    instructions = {each: counts[each] / pairs for each in JOBS if each in counts}
    return Cost(kernel.name, format, on, instructions, float(bound / pairs), bottleneck, right)


def busiest(demand: Counter[Pipes]) -> tuple[Fraction, Pipes]:
    """For each group of pipes, share out the micro-ops that can go nowhere else. The worst group decides."""
    choices = (itertools.combinations(demand, size + 1) for size in range(len(demand)))
    groups = {frozenset().union(*choice) for choice in itertools.chain(*choices)}
    load = {
        group: Fraction(sum(count for pipes, count in demand.items() if pipes <= group), len(group))
        for group in groups
    }
    worst = max(load.values())
    return worst, frozenset().union(*(group for group in groups if load[group] == worst))


def _loop(kernel: Kernel, format: str, core: Core) -> tuple[Counter[Instruction], int, bool]:
    """The loop's instructions, the blocks that they cover, and whether the results were right.

    A long row less a short one leaves the loop alone, if the two ran the same loop. A kernel that is
    unrolled too far for 8 blocks gets 48. Failing that, the whole of the long row counts.
    """
    for blocks in (8, 48):
        last_try = blocks == 48 or math.prod(kernel.rows) > MOST_PAIRS_ON_LONG_ROWS
        try:
            short, short_right = _run(kernel, format, core, blocks)
            long, right = _run(kernel, format, core, 2 * blocks)
        except QlabError:
            if last_try:
                raise
            continue
        if short_right == right and long.total() >= 1.9 * short.total():
            return long - short, blocks, right
        if last_try:
            break
    return long, 2 * blocks, right


def _run(kernel: Kernel, format: str, core: Core, blocks: int) -> tuple[Counter[Instruction], bool]:
    """The instructions for rows of this many blocks, and whether the results were right."""
    rng = np.random.default_rng(0)
    w = quantize(rng.normal(size=(kernel.rows[0], 32 * blocks)), format)
    a = quantize(rng.normal(size=(kernel.rows[1], 32 * blocks)), "Q8_0")
    run = trace(w, a, kernel, vl=kernel.vl or core.vl)
    _check_runs_on(run, core)
    counts = count_instructions(run)
    if Instruction("scalar", PORTABLE) in counts:
        raise QlabError(
            f"{kernel.name} uses the portable loop on a row of {blocks} blocks. "
            "That loop has no lanes to trace, so it has no modelled cost."
        )
    return counts, bool(np.all(np.abs(run.result - exact_product(w, a)) <= allowed_error(w, a)))


def _check_runs_on(run: Trace, core: Core) -> None:
    for intrinsic in dict.fromkeys(step.intrinsic for step in run):
        if missing := sorted(intrinsic.needs - core.features):
            names = " or ".join(_FEATURE_NAMES[feature] for feature in missing)
            raise QlabError(f"{core.name} has no {names}, which {run.kernel} needs for {intrinsic.name}.")
    if run.vl != core.vl and any(step.intrinsic.family == "sve" for step in run):
        raise QlabError(
            f"{run.kernel} assumes a vector length of {run.vl} bits, but that of {core.name} is {core.vl}."
        )


def _spread(demand: dict[tuple[Pipes, str], float]) -> dict[tuple[Pipes, str], dict[str, float]]:
    """Pour each kind of micro-op, like water, into the emptiest of its pipes. Repeat until it settles."""
    shares = {key: dict.fromkeys(sorted(key[0]), 0.0) for key in demand}
    total = {pipe: 0.0 for key in demand for pipe in key[0]}
    for key in sorted(demand, key=lambda key: len(key[0])) * 30:
        others = {pipe: total[pipe] - share for pipe, share in shares[key].items()}
        sums = itertools.accumulate(sorted(others.values()))
        level = min((demand[key] + below) / (k + 1) for k, below in enumerate(sums))
        shares[key] = {pipe: max(level - other, 0) for pipe, other in others.items()}
        total |= {pipe: other + shares[key][pipe] for pipe, other in others.items()}
    return shares
