"""The record of a kernel's run."""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qlab.errors import QlabError
from qlab.simd.provenance import Feed, Provenance
from qlab.simd.registers import Register
from qlab.simd.rows import Row
from qlab.simd.steps import Step


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """Every step of one kernel on one tile: one row of each operand, unless the kernel takes more."""

    kernel: str
    vl: int
    fused: bool | None
    x: Sequence[Row]  # the weight rows that the kernel saw
    y: Sequence[Row]
    steps: tuple[Step, ...]
    outputs: tuple[Register, ...]  # the scalars that it returned; none if a mistake stopped it
    result: Any  # what `matmul` gives; None if a mistake stopped the kernel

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
        return self._provenance.feed(register.origin, lane)

    @functools.cached_property
    def _provenance(self) -> Provenance:
        return Provenance(self.x, self.y)

    def __repr__(self) -> str:
        length = f" at {self.vl} bits" if any(step.intrinsic.family == "sve" for step in self.steps) else ""
        blocks = f"{self.blocks} {self.format} block{'s' * (self.blocks != 1)}"
        return f"<Trace of {self.kernel}{length} on {blocks}: {len(self)} steps>"

    def _repr_mimebundle_(self, **_: object) -> Any:
        from qlab.views.lanes import draw_trace

        return draw_trace(self).bundle()
