"""Reading a trace: what each register holds, which steps teach, and what fed a lane, in words."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from qlab.simd import Element, Feed, Predicate, Register, Row, Scalar, Step, Trace
from qlab.simd.loops import Array
from qlab.simd.rows import BLOCK_BYTES

WEIGHTS, ACTIVATIONS, SCALES = 1, 2, 4  # the bits of an ingredient


def ingredients(trace: Trace) -> list[int]:
    """For each step, which of WEIGHTS, ACTIVATIONS and SCALES went into its result."""
    found: list[int] = []
    known: dict[Step | None, int] = {}
    for step in trace:
        mix = 0
        if step.pointer and step.runtime:
            codes = WEIGHTS if step.pointer.memory in trace.x else ACTIVATIONS
            mix = SCALES if step.name == "load_scale" else codes
        for origin in step.inputs:
            mix |= known.get(origin, 0)
        known[step] = mix
        found.append(mix)
    return found


def telling_steps(trace: Trace) -> list[Step]:
    """All but the bookkeeping: constants, changes of type, loads of scales and repeated predicates."""
    steps, seen = [], set()
    for step in trace:
        if isinstance(step.result, Predicate):
            made = step.source, step.result.bits.tobytes()
            telling = made not in seen and ("while" in step.name or not step.result.bits.all())
            seen.add(made)
        else:
            telling = step.runtime and bool(step.intrinsic.instructions) and step.name != "load_scale"
        if telling or step.note or step is trace[-1]:
            steps.append(step)
    return steps


def operand_lanes(step: Step, lane: int) -> list[list[int]]:
    """For each operand, its lanes that reach this lane of the result."""
    if step.pointer or not isinstance(step.result, Register):
        return [[] for _ in step.operands]
    first_bit = {id(operand): 256 * place for place, operand in enumerate(step.operands)}

    def marks_of(operand: Register) -> Array:
        marks = np.array([1 << first_bit[id(operand)] + k for k in range(len(operand.data))], object)
        return marks[:, None].repeat(2 * operand.data.itemsize, axis=1)

    mark = int(np.bitwise_or.reduce(step.intrinsic.spread(step.operands, marks_of, step.result)[lane]))
    return [
        [k for k in range(len(getattr(operand, "data", ()))) if mark >> first_bit[id(operand)] + k & 1]
        for operand in step.operands
    ]


def runs(numbers: Iterable[int]) -> list[range]:
    """Rising numbers, as runs of consecutive ones."""
    groups = itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    return [range(run[0][1], run[-1][1] + 1) for run in (list(group) for _, group in groups)]


def counted(noun: str, numbers: Iterable[int | None]) -> str:
    """As in "weights 0–3, 16–19"."""
    unique = sorted({number for number in numbers if number is not None})
    parts = [f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs(unique)]
    listed = ", ".join(parts if len(parts) <= 8 else [*parts[:3], "…", parts[-1]])
    return f"{noun}{'s' * (len(unique) > 1)} {listed}"


def name_elements(noun: str, elements: Sequence[Element], rows: int = 1) -> str:
    """As in "weights 0–3 of blocks 0, 2". The row is named if a tile has several."""
    blocks: dict[tuple[int, str], list[int]] = {}
    for (row, block), group in itertools.groupby(elements, lambda element: element[:2]):
        indices = [element.index for element in group]
        what = f"the {noun}s' scale" if indices == [None] else counted(noun, indices)
        blocks.setdefault((row, what), []).append(block)
    return " and ".join(
        f"{what} of {counted('block', numbers)}" + f" in row {row}" * (rows > 1)
        for (row, what), numbers in blocks.items()
    )


def name_feed(trace: Trace, feed: Feed) -> str:
    """All that fed a lane, or "" if nothing in the rows did."""
    scaled = [element.block for element in feed.weight_scales + feed.activation_scales]
    both = feed.weight_scales and feed.activation_scales
    whose = "both scales" if both else f"the {'weight' if feed.weight_scales else 'activation'}s' scale"
    weights = name_elements("weight", feed.weights, trace.tile[0])
    activations = name_elements("activation", feed.activations, trace.tile[1])
    if weights and activations == weights.replace("weight", "activation"):
        activations = f"the same activation{'s' * (len(feed.activations) > 1)}"
    parts = [
        weights,
        activations,
        f"{whose} of {counted('block', scaled)}" * bool(scaled),
        "bytes past the end of the row" * feed.past_end,
    ]
    return "; ".join(filter(None, parts))


def side_by_side(first: Trace, second: Trace) -> list[tuple[Step | None, Step | None]]:
    """The telling steps of two kernels, paired so that both are at the same stage of the same block."""
    stages = _stages(first), _stages(second)
    return [
        pair
        for stage in sorted({*stages[0], *stages[1]})
        for pair in itertools.zip_longest(stages[0].get(stage, []), stages[1].get(stage, []))
    ]


def _stages(trace: Trace) -> dict[tuple[int, int], list[Step]]:
    """By the last block loaded, then: set-up, weights, activations, products, scaling, the final sum."""
    stages: dict[tuple[int, int], list[Step]] = {}
    mixes, reached = ingredients(trace), (0, 0)
    for step in telling_steps(trace):
        block, stage = reached[0], min(mixes[step.index], SCALES)
        if step.pointer and isinstance(row := step.pointer.memory, Row):
            block = step.pointer.address // BLOCK_BYTES[row.format]
        elif mixes[step.index] > SCALES and isinstance(step.result, Scalar):
            stage += 1
        reached = max(reached, (block, stage))
        stages.setdefault(reached, []).append(step)
    return stages
