"""One step of a trace."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from qlab.simd import flows
from qlab.simd.loops import Array
from qlab.simd.machine import Machine
from qlab.simd.memory import Memory, Pointer
from qlab.simd.registers import Predicate, Register
from qlab.simd.source import Source

if TYPE_CHECKING:
    from qlab.simd.intrinsic import Intrinsic


class Step:
    """One intrinsic, or one scalar operation, as it ran.

    operands  in the order of `intrinsic.parameters`: each a Vector, Scalar, Predicate, Pointer or int
    result    a Vector, Scalar or Predicate, or the int or bool of a count or a test
    calls     the lines that were running, innermost first; the last is in the kernel itself
    runtime   whether the result depends on anything loaded from a row

    A register's `.origin` is the step that made it.
    """

    __slots__ = ("calls", "index", "intrinsic", "note", "operands", "result", "runtime")

    def __init__(
        self, intrinsic: "Intrinsic", operands: tuple[Any, ...], result: Any, calls: tuple[Source, ...]
    ) -> None:
        self.intrinsic, self.operands, self.result, self.calls = intrinsic, operands, result, calls
        self.index, self.note, self.runtime = 0, "", False
        for operand in operands:
            if type(operand) is Pointer:
                self.runtime = type(operand.memory) is not Memory
            elif type(operand) is not int and operand.runtime:
                self.runtime = True
        if not isinstance(result, int):
            result.origin = self

    @property
    def name(self) -> str:
        return self.intrinsic.name

    @property
    def source(self) -> Source:
        return self.calls[0]

    @property
    def inputs(self) -> tuple["Step | None", ...]:
        """For each operand, the step that made it. None for a literal or a pointer."""
        return tuple(getattr(operand, "origin", None) for operand in self.operands)

    @property
    def predicate(self) -> Predicate | None:
        return None if self.intrinsic.governing is None else self.operands[self.intrinsic.governing]

    @property
    def active(self) -> Array | None:
        """The predicate as one bool for each lane that it governs."""
        return None if self.predicate is None else self.intrinsic.active(self.operands)

    @property
    def pointer(self) -> Pointer | None:
        """Where a load reads."""
        return self.operands[-1] if self.operands and type(self.operands[-1]) is Pointer else None

    @property
    def addresses(self) -> Array:
        """The bytes that a load touches, counted from the start of its row."""
        if self.pointer is None:
            return np.zeros(0, int)
        size, active = self.intrinsic.extent(self.operands, len(self.result.data))  # type: ignore[attr-defined]
        return self.pointer.address + (np.arange(size) if active is None else np.flatnonzero(active))

    @property
    def bytes_past_end(self) -> int:
        return 0 if self.pointer is None else int((self.addresses >= len(self.pointer.memory.data)).sum())

    @property
    def past_end(self) -> Array:
        """For each lane of the result: did this step load it from beyond the row?"""
        if self.pointer is None:
            return np.zeros(len(self.result.data) if isinstance(self.result, Register) else 0, bool)
        beyond = self.addresses >= len(self.pointer.memory.data)
        return np.asarray(self.loaded_marks(np.stack([beyond, beyond], axis=1)).any(axis=1))

    def loaded_marks(self, touched: Array) -> Array:
        """The marks of a load's result, from those of the two nibbles of each byte that it touched."""
        lanes, pointer = len(self.result.data), self.operands[-1]
        size, active = self.intrinsic.extent(self.operands, lanes)  # type: ignore[attr-defined]
        marks = np.zeros((size, 2), touched.dtype)
        marks[slice(None) if active is None else active] = touched
        marks = self.intrinsic.flow(lanes, flows.Marked(marks, pointer.memory.data))
        marks = np.tile(marks, (lanes // len(marks), 1))
        return np.broadcast_to(marks, (lanes, 2 * self.result.data.itemsize))

    def __repr__(self) -> str:
        return f"<step {self.index}: {self.name} -> {self.result!r}>"


def finished_steps(machine: Machine, outputs: Sequence[Register]) -> tuple[Step, ...]:
    """The machine's steps, numbered and with their notes, less the products that were fused into a sum."""
    steps = machine.steps or []
    for position, text in machine.notes.items():
        if steps:
            step = steps[min(position, len(steps) - 1)]
            step.note = f"{step.note} {text}".strip()
    if outputs:
        used = {id(operand) for step in steps for operand in step.operands} | set(map(id, outputs))
        steps = [step for step in steps if step.name != "fmul" or step.note or id(step.result) in used]
    for index, step in enumerate(steps):
        step.index = index
    return tuple(steps)
