"""The emulated CPU's settings, and its record of what has run."""

import math
from collections.abc import Callable
from contextvars import ContextVar, Token
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from qlab.errors import QlabError
from qlab.simd.source import KernelError, calls

if TYPE_CHECKING:
    from qlab.simd.steps import Step

VECTOR_LENGTHS = range(128, 2049, 128)


class Machine:
    """`with Machine(vl=512):` sets the vector length for intrinsics that are called by hand."""

    def __init__(self, vl: int | None = None, fused: bool | None = None, check: bool = True) -> None:
        vl = 256 if vl is None else vl
        if not isinstance(vl, Integral) or vl not in VECTOR_LENGTHS:
            raise QlabError(f"vl is in bits: a multiple of 128, from 128 to 2048; got {vl!r:.60}.")
        if not isinstance(fused, bool | np.bool_ | None):
            raise QlabError(f"fused must be True, False or None (GCC's choice); got {fused!r:.60}.")
        if not isinstance(check, bool | np.bool_):
            raise QlabError(f"check must be True or False; got {check!r:.60}.")
        self.vl: int = int(vl)
        self.check: bool = bool(check)
        self.fused: bool | None = None if fused is None else bool(fused)
        self.steps: list[Step] | None = None  # a list while tracing
        self.notes: dict[int, str] = {}  # by the step that each comes before
        self.in_kernel: bool = False
        self.step_count: int = 0
        self.most_steps: float = math.inf
        self._tokens: list[Token[Machine]] = []

    def __enter__(self) -> Self:
        self._tokens.append(_CURRENT.set(self))
        return self

    def __exit__(self, *_: object) -> None:
        _CURRENT.reset(self._tokens.pop())

    def run(self, kernel: Callable[..., Any], *arguments: object, most_steps: int) -> Any:
        self.in_kernel, self.step_count, self.most_steps = True, 0, most_steps
        with self:
            return kernel(*arguments)


_CURRENT = ContextVar("machine", default=Machine())  # noqa: B039 (it has no settings to change)
current = _CURRENT.get


def mistake(reason: str) -> KernelError:
    """An error that points to the line of the kernel, or of the cell, that is now running."""
    return KernelError(reason, calls() if current().in_kernel else calls(depth=1))


def note(text: str) -> None:
    """Leave a remark in the trace, on the next step."""
    machine = current()
    if machine.steps is not None:
        position = len(machine.steps)
        machine.notes[position] = f"{machine.notes.get(position, '')} {text}".strip()
