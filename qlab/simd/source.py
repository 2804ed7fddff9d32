"""Where in a kernel's own text something happened, for traces and for error messages."""

import functools
import inspect
import linecache
import sys
from types import CodeType, FrameType
from typing import TYPE_CHECKING, NamedTuple

from qlab.errors import QlabError

if TYPE_CHECKING:
    from qlab.simd.tracing import Trace

_GO_BETWEENS = ("numpy.", "qlab.kernels.declaring")
_COMPREHENSIONS = ("<listcomp>", "<genexpr>", "<dictcomp>", "<setcomp>")


@functools.lru_cache(64)
def _first_block(*lines: str) -> list[str]:
    return [line.rstrip() for line in inspect.getblock(list(lines))] if lines else []


class Source(NamedTuple):
    """One line of a function, in a file or in a notebook cell."""

    file: str
    function: str
    first_line: int  # of the function
    line: int  # counted from the top of the file or cell

    @classmethod
    def at(cls, code: CodeType, line: int) -> "Source":
        return cls(code.co_filename, code.co_name, code.co_firstlineno, line)

    @property
    def text(self) -> str:
        return linecache.getline(self.file, self.line).strip()

    @property
    def listing(self) -> dict[int, str]:
        """The whole function, by line number. Empty if Python kept no source, as after `exec`."""
        lines = linecache.getlines(self.file)[self.first_line - 1 :]
        return dict(enumerate(_first_block(*lines), self.first_line))

    def __str__(self) -> str:
        place = f"line {self.line}" + ("" if self.function == "<module>" else f" of {self.function}")
        return f"{place}: {self.text}" if self.text else place


def calls(depth: int = 32) -> tuple[Source, ...]:
    """The lines now running: the innermost outside this package first, the kernel's own last."""
    found: list[Source] = []
    line = 0
    frame: FrameType | None = sys._getframe(1)
    while frame and len(found) < depth:
        module = frame.f_globals.get("__name__", "")
        if module.startswith("qlab.simd."):
            if found:
                break
        elif not module.startswith(_GO_BETWEENS):
            line = line or frame.f_lineno
            if frame.f_code.co_name not in _COMPREHENSIONS:
                found.append(Source.at(frame.f_code, line))
                line = 0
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
