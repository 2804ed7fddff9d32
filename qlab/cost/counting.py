"""From a trace to the instructions that a compiler would make of it."""

from collections import Counter
from collections.abc import Hashable
from typing import Any

from qlab.cost.cores import Instruction
from qlab.simd import Pointer, Predicate, Scalar, Step, Trace

_TAKES_A_SCALAR = {"DUP", "CPY", "FADDA"}  # all other SVE instructions need it in every lane first


def count_instructions(trace: Trace) -> Counter[Instruction]:
    """Each step's own instructions, and the broadcasts and copies that it needs."""
    first = _first_occurrences(trace)
    steps = _needed(trace, first)

    def register(value: Any) -> Step | None:
        """The step that wrote this value's register, looking through relabellings. None for a constant."""
        step = first.get(getattr(value, "origin", None))
        return step if step is None or step.intrinsic.instructions else register(step.operands[0])

    last_use: dict[Step | None, Step | None] = {
        register(value): step for step in steps for value in step.operands
    }
    last_use |= {register(value): None for value in trace.outputs}
    counts: Counter[Instruction] = Counter()
    broadcast = set()
    for step in steps:
        family, names = step.intrinsic.family, step.intrinsic.instructions
        counts.update(Instruction(family, name) for name in names)
        if family == "sve" and not _TAKES_A_SCALAR.intersection(names):
            broadcast |= {register(value) for value in step.operands if isinstance(value, Scalar)}
        if step.intrinsic.overwrites is not None:
            lost = register(step.operands[step.intrinsic.overwrites])
            if lost is None or last_use[lost] is not step:
                counts[Instruction(family, "MOVPRFX" if family == "sve" else "MOV")] += 1
    return counts + Counter({Instruction("sve", "DUP"): len(broadcast - {None})})


def _first_occurrences(trace: Trace) -> dict[Step | None, Step]:
    """For each step that depends on a load, the first step that computed the same thing."""
    first: dict[Step | None, Step] = {}
    seen: dict[Hashable, Step] = {}

    def identity(value: Any) -> Hashable:
        if isinstance(value, Pointer):
            return value.memory, value.address
        if isinstance(value, Predicate):
            return value.bits.tobytes()
        return value if isinstance(value, int) else first.get(value.origin) or value.data.tobytes()

    for step in trace:
        if step.runtime:
            first[step] = seen.setdefault((step.intrinsic, *map(identity, step.operands)), step)
    return first


def _needed(trace: Trace, first: dict[Step | None, Step]) -> list[Step]:
    """The steps that the results depend on, in order, without repeats or constants."""
    needed = {first.get(output.origin) for output in trace.outputs}
    for step in reversed(trace.steps):
        if step in needed:
            needed.update(map(first.get, step.inputs))
    return [step for step in trace if step in needed]
