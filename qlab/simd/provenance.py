"""Which weights and activations fed a lane.

Marks (see qlab.simd.flows) are carried from the loads to the lane. Each is a set, held as the bits of an int.
Bit 0 is "past the end". After it the rows take turns: the first nibble of each, then the second, and so on.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qlab.simd.loops import Array
from qlab.simd.registers import Register
from qlab.simd.rows import BLOCK_BYTES, SCALE_BYTES, Row
from qlab.simd.steps import Step

MOST_BLOCKS_REMEMBERED = 16  # a longer row's marks are too large to keep between questions


class Element(NamedTuple):
    """A place in the operands. `index` is j within the block, or None for the block's scale."""

    row: int
    block: int
    index: int | None  # type: ignore[assignment]


class Feed(NamedTuple):
    """What reached a lane, in order of row, block and index."""

    weights: tuple[Element, ...]
    activations: tuple[Element, ...]
    weight_scales: tuple[Element, ...]
    activation_scales: tuple[Element, ...]
    past_end: bool  # did a byte from beyond a row reach it?


class Provenance:
    def __init__(self, x: Sequence[Row], y: Sequence[Row]) -> None:
        self.rows, self.weight_rows = [*x, *y], len(x)
        self.marks: dict[Step, Array] = {}

    def feed(self, step: Step, lane: int) -> Feed:
        return self._decode(int(np.bitwise_or.reduce(self._follow(step)[lane])))

    def _follow(self, target: Step) -> Array:
        """The marks of a step, by way of only the steps that it depends on."""
        last_use, pending = {target: -1}, [target]
        while pending:
            step = pending.pop()
            for origin in step.inputs if step not in self.marks else ():
                if origin is not None and origin.runtime:
                    if origin not in last_use:
                        pending.append(origin)
                    last_use[origin] = max(step.index, last_use.get(origin, 0))
        for step in sorted(last_use.keys() - self.marks.keys(), key=lambda step: step.index):
            self.marks[step] = self._loaded(step) if step.pointer else self._computed(step)
            for origin in step.inputs if len(self.rows[0]) > MOST_BLOCKS_REMEMBERED else ():
                if origin is not None and last_use.get(origin) == step.index:
                    self.marks.pop(origin, None)
        return self.marks[target]

    def _computed(self, step: Step) -> Array:
        def marks_of(operand: Register) -> Array:
            if operand.origin is not None and operand.runtime:
                return self.marks[operand.origin]
            return np.zeros((len(operand.data), 2 * operand.data.itemsize), object)

        return step.intrinsic.spread(step.operands, marks_of, step.result)

    def _loaded(self, step: Step) -> Array:
        row = step.operands[-1].memory
        turn = self.rows.index(row)
        touched = [
            2 << (nibble * len(self.rows) + turn) if address < len(row.data) else 1
            for address in step.addresses.tolist()
            for nibble in (2 * address, 2 * address + 1)
        ]
        return step.loaded_marks(np.array(touched, object).reshape(-1, 2))

    def _decode(self, mark: int) -> Feed:
        found: list[set[Element]] = [set(), set(), set(), set()]
        for bit in (bit for bit, digit in enumerate(reversed(f"{mark >> 1:b}")) if digit == "1"):
            nibble, turn = divmod(bit, len(self.rows))
            format = self.rows[turn].format
            block, byte = divmod(nibble // 2, BLOCK_BYTES[format])
            is_y, is_scale = turn >= self.weight_rows, byte < SCALE_BYTES
            index = None if is_scale else byte - SCALE_BYTES + (16 * (nibble % 2) if format == "Q4_0" else 0)
            found[2 * is_scale + is_y].add(Element(turn - is_y * self.weight_rows, block, index))
        weights, activations, weight_scales, activation_scales = (tuple(sorted(each)) for each in found)
        return Feed(weights, activations, weight_scales, activation_scales, bool(mark & 1))
