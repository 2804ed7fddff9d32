"""The record of a kernel's run: its steps, and what fed each lane."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from qlab.errors import QlabError
from qlab.simd import flows
from qlab.simd.loops import Array
from qlab.simd.machine import Machine
from qlab.simd.memory import Memory, Pointer
from qlab.simd.registers import Predicate, Register
from qlab.simd.source import Source

if TYPE_CHECKING:
    from qlab.simd.intrinsic import Intrinsic
    from qlab.simd.rows import Row

BLOCK_BYTES = {"Q4_0": 18, "Q8_0": 34}
SCALE_BYTES = 2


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
        return np.asarray(self._loaded_marks(np.stack([beyond, beyond], axis=1)).any(axis=1))

    def _loaded_marks(self, touched: Array) -> Array:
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


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """Every step of one kernel on one tile: one row of each operand, unless the kernel takes more."""

    kernel: str
    vl: int
    fused: bool | None
    x: Sequence["Row"]  # the weight rows that the kernel saw
    y: Sequence["Row"]
    steps: tuple[Step, ...]
    outputs: tuple[Register, ...]  # the scalars that it returned; none if a mistake stopped it
    result: Any  # what `matmul` gives; None if a mistake stopped the kernel
    _marks: dict[Step, Array] = field(default_factory=dict)

    @property
    def format(self) -> str:
        return self.x[0].format

    @property
    def blocks(self) -> int:
        """In one row."""
        return len(self.x[0])

    @property
    def tile(self) -> tuple[int, int]:
        """How many weight rows and activation rows."""
        return len(self.x), len(self.y)

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(step.note for step in self.steps if step.note))

    @property
    def bytes_past_end(self) -> int:
        """How far beyond the end of a row any load reached."""
        loads = (step for step in self.steps if step.pointer and step.bytes_past_end)
        return max(
            (int(step.addresses[-1]) + 1 - len(step.operands[-1].memory.data) for step in loads), default=0
        )

    def counts(self) -> Counter[str]:
        """How often each intrinsic ran."""
        return Counter(step.name for step in self.steps)

    def __len__(self) -> int:
        return len(self.steps)

    def __iter__(self) -> Iterator[Step]:
        return iter(self.steps)

    def __getitem__(self, index: Any) -> Any:
        return self.steps[index]

    def feed(self, value: int | Step | Register, lane: int = 0) -> Feed:
        """The weights, activations and scales behind one lane of a register, or of a step's result."""
        if isinstance(value, int | np.integer):
            if not -len(self) <= value < len(self):
                raise QlabError(f"There is no step {value}: this trace has {len(self)}.")
            value = self.steps[value]
        register = value.result if isinstance(value, Step) else value
        if not isinstance(register, Register) or register.origin is None or not register.runtime:
            return Feed((), (), (), (), False)
        if not 0 <= lane < len(register.data):
            raise QlabError(f"There is no lane {lane}: this {register.type.name} has {len(register.data)}.")
        return self._decode(int(np.bitwise_or.reduce(self._follow(register.origin)[lane])))

    # A mark is a set, as the bits of an int. Bit 0 is "past the end". After it, the rows take turns:
    # a bit for the first nibble of each, then for the second, and so on.

    def _follow(self, target: Step) -> Array:
        """Carry marks from the loads to `target`, through only the steps that it depends on."""
        last_use, pending = {target: len(self)}, [target]
        while pending:
            step = pending.pop()
            for origin in step.inputs if step not in self._marks else ():
                if origin is not None and origin.runtime:
                    if origin not in last_use:
                        pending.append(origin)
                    last_use[origin] = max(step.index, last_use.get(origin, 0))
        marks = self._marks if self.blocks <= 16 else {}  # a long row's marks are too large to keep
        for step in sorted(last_use.keys() - marks.keys(), key=lambda step: step.index):
            marks[step] = self._step_marks(step, marks)
            for origin in step.inputs if marks is not self._marks else ():
                if origin is not None and last_use.get(origin) == step.index:
                    marks.pop(origin, None)
        return marks[target]

    def _step_marks(self, step: Step, marks: dict[Step, Array]) -> Array:
        def marks_of(operand: Register) -> Array:
            if operand.origin is not None and operand.runtime:
                return marks[operand.origin]
            return np.zeros((len(operand.data), 2 * operand.data.itemsize), object)

        if step.pointer is None:
            return step.intrinsic.spread(step.operands, marks_of, step.result)
        rows: list[Memory] = [*self.x, *self.y]
        memory, turn = step.pointer.memory, rows.index(step.pointer.memory)
        touched = [
            2 << (nibble * len(rows) + turn) if address < len(memory.data) else 1
            for address in step.addresses.tolist()
            for nibble in (2 * address, 2 * address + 1)
        ]
        return step._loaded_marks(np.array(touched, object).reshape(-1, 2))

    def _decode(self, mark: int) -> Feed:
        rows = [*self.x, *self.y]
        found: list[set[Element]] = [set(), set(), set(), set()]
        for bit in (bit for bit, digit in enumerate(reversed(f"{mark >> 1:b}")) if digit == "1"):
            nibble, turn = divmod(bit, len(rows))
            block, byte = divmod(nibble // 2, BLOCK_BYTES[rows[turn].format])
            is_y, is_scale = turn >= len(self.x), byte < SCALE_BYTES
            index = byte - SCALE_BYTES + (16 * (nibble % 2) if rows[turn].format == "Q4_0" else 0)
            found[2 * is_scale + is_y].add(
                Element(turn - is_y * len(self.x), block, None if is_scale else index)
            )
        weights, activations, weight_scales, activation_scales = (tuple(sorted(each)) for each in found)
        return Feed(weights, activations, weight_scales, activation_scales, bool(mark & 1))

    def __repr__(self) -> str:
        length = f" at {self.vl} bits" if any(step.intrinsic.family == "sve" for step in self.steps) else ""
        blocks = f"{self.blocks} {self.format} block{'s' * (self.blocks != 1)}"
        return f"<Trace of {self.kernel}{length} on {blocks}: {len(self)} steps>"

    def _repr_mimebundle_(self, **_: object) -> Any:
        from qlab.views.lanes import draw_trace

        return draw_trace(self).bundle()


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
