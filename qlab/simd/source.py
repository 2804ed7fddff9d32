"""Where in a kernel's own text something happened, for traces and for error messages."""

import inspect
import linecache
import sys
from types import CodeType, FrameType
from typing import TYPE_CHECKING, NamedTuple

from qlab.errors import QlabError

if TYPE_CHECKING:
    from qlab.simd.tracing import Trace

_COMPREHENSIONS = ("<listcomp>", "<genexpr>", "<dictcomp>", "<setcomp>")


class Source(NamedTuple):
    """One line of a function, in a file or in a notebook cell."""

    code: CodeType
    line: int  # counted from the top of the file or cell

    @property
    def function(self) -> str:
        return self.code.co_name

    @property
    def text(self) -> str:
        return linecache.getline(self.code.co_filename, self.line).strip()

    @property
    def listing(self) -> dict[int, str]:
        """The whole function, by line number. Empty if Python kept no source, as after `exec`."""
        first = self.code.co_firstlineno
        rest = linecache.getlines(self.code.co_filename)[first - 1 :]
        return {number: text.rstrip() for number, text in enumerate(inspect.getblock(rest), first)}

    def __str__(self) -> str:
        place = f"line {self.line}" + ("" if self.function == "<module>" else f" of {self.function}")
        return f"{place}: {self.text}" if self.text else place


def calls(depth: int = 32) -> tuple[Source, ...]:
    """The lines now running: the innermost outside this package first, the kernel's own last."""
    found: list[Source] = []
    line = 0
    frame: FrameType | None = sys._getframe(1)
    while frame and len(found) < depth:
        if frame.f_globals.get("__package__") != __package__:
            line = line or frame.f_lineno
            if frame.f_code.co_name not in _COMPREHENSIONS:
                found.append(Source(frame.f_code, line))
                line = 0
        elif found:
            break
        frame = frame.f_back
    return tuple(found)


class KernelError(QlabError):
    """A mistake in a kernel. From `qlab.trace`, `.trace` holds the steps that came before it."""

    def __init__(self, reason: str, where: tuple[Source, ...] = ()) -> None:
        lines = [f"  {'called from' if depth else 'at'} {source}" for depth, source in enumerate(where)]
        super().__init__("\n".join([reason, *lines]))
        self.reason = reason
        self.calls = where
        self.trace: Trace | None = None
