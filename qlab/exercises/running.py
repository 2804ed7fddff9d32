"""Run a learner's code so that nothing it does can hang the kernel, flood the page or spoil a check."""

import contextlib
import copy
import dis
import io
import linecache
import sys
import sysconfig
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np
import psutil  # type: ignore[import-untyped]

# For one call on one small case, which plain Python manages in milliseconds.
CPU_SECONDS = 1.5
MEMORY_BYTES = 150 * 2**20
PRINTED_CHARACTERS = 600

_PACKAGE = str(Path(__file__).parent.parent / "_")[:-1]
_LESSONS = str(Path(__file__).parent / "lesson_")
_LIBRARIES = (_PACKAGE, *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")))
_LOADING = ("_compile_for_args", "_find_and_load")  # numba's and importlib's ways in
_STEPS = ("line", "opcode")
_SPIN = bytes([dis.opmap["JUMP_BACKWARD"], 1])  # `while True: pass` in Python 3.11, which starts no new line
_ONE_AT_A_TIME = threading.RLock()  # sys.stdout and the warning filters belong to the whole process


class EndlessLoop(BaseException):
    """Not an Exception, so that a learner's `except Exception` lets it through."""

    on_swallowed: Callable[[], None] | None = None

    def __del__(self) -> None:
        if self.on_swallowed:
            self.on_swallowed()


@dataclass(frozen=True)
class Outcome:
    """What one call did."""

    value: Any = None
    error: type[BaseException] | None = None
    reason: str = ""  # the error's text
    where: str = ""  # the learner's line that led to it
    printed: str = ""
    seconds: float = 0.0


def attempt(function: Callable[..., Any], *arguments: Any) -> Outcome:
    """Call `function` on copies of the arguments, and report instead of raising."""
    arguments = tuple(item if callable(item) else copy.deepcopy(item) for item in arguments)
    page = _ShortPage()
    with (
        _ONE_AT_A_TIME,
        contextlib.redirect_stdout(page),
        contextlib.redirect_stderr(page),
        warnings.catch_warnings(action="ignore"),
        np.errstate(all="ignore"),
    ):
        watch = _Watch()
        try:
            with watch:
                value = function(*arguments)
        except (EndlessLoop, MemoryError):
            return Outcome(error=EndlessLoop, printed=page.getvalue())
        except (Exception, SystemExit) as error:
            return Outcome(None, type(error), str(error)[:600], _blame(error), page.getvalue(), watch.spent)
    # A function may hand back the same buffer every time.
    return Outcome(
        value.copy() if isinstance(value, np.ndarray) else value, None, "", "", page.getvalue(), watch.spent
    )


def _file(frame: FrameType) -> str:
    return str(frame.f_globals.get("__file__"))


def _blame(error: BaseException) -> str:
    """The learner's innermost line. It is counted from the `def`, as a cell has no lasting name."""
    for frame, number in reversed(list(traceback.walk_tb(error.__traceback__))):
        code = frame.f_code
        if not _file(frame).startswith(_LIBRARIES):
            line = linecache.getline(code.co_filename, number).strip()
            if code.co_name.startswith("<"):  # a lambda or a comprehension
                return f"this line: `{line}`" if line else ""
            place = f"line {number - code.co_firstlineno + 1} of `{code.co_name}`"
            return f"{place}: `{line}`" if line else place
    return ""


class _ShortPage(io.StringIO):
    """Keeps the start of what is printed."""

    def write(self, text: str) -> int:
        room = PRINTED_CHARACTERS - self.tell()
        if room > 0:
            super().write(text if len(text) < room else text[:room] + "…")
        return len(text)


class _Watch:
    """Follows the learner's lines, and stops them when they have had their CPU time or memory.

    Waiting for a busy machine costs no CPU time. Time spent compiling or importing is excused.
    """

    def __enter__(self) -> None:
        self.spent, self.active = 0.0, True
        self.clock, self.next_look = time.thread_time(), time.perf_counter() + 0.002
        self.memory: int | None = None  # at the start, or None if there is something to excuse
        self.previous = sys.gettrace()
        sys.settrace(self._on_call)

    def __exit__(self, *_: object) -> None:
        self.active = False
        sys.settrace(self.previous)

    def _on_call(self, frame: FrameType, _event: str, _argument: object) -> Any:
        if not self.active:
            return None
        if frame.f_code.co_name in _LOADING:
            self.active = False
            return self._on_loading
        file = _file(frame)
        if file.startswith(_LIBRARIES) and not file.startswith(_LESSONS):
            return None
        frame.f_trace_opcodes = _SPIN in frame.f_code.co_code
        return self._on_line

    def _on_loading(self, _frame: FrameType, event: str, _argument: object) -> Any:
        if event == "return":
            self.active, self.memory, self.next_look = True, None, 0.0
        return self._on_loading

    def _on_line(self, frame: FrameType, event: str, _argument: object) -> Any:
        if time.perf_counter() >= self.next_look and event in _STEPS and self.active and self._exhausted():
            raise self._stop(frame)
        return self._on_line

    def _exhausted(self) -> bool:
        now, memory = time.thread_time(), psutil.Process().memory_info().rss
        self.spent += now - self.clock if self.memory else 0.002
        self.clock, self.memory = now, self.memory or memory
        if self.spent > CPU_SECONDS or memory - self.memory > MEMORY_BYTES:
            return True
        self.next_look = time.perf_counter() + 0.002
        return False

    def _stop(self, frame: FrameType) -> EndlessLoop:
        def watch_again() -> None:
            # Raising turns tracing off. If a bare `except:` swallowed the stop, stop the next line too.
            if self.active:
                for caller, _ in traceback.walk_stack(frame):
                    caller.f_trace = self._on_call(caller, "call", None)
                sys.settrace(self._on_call)

        stop = EndlessLoop()
        stop.on_swallowed = watch_again
        return stop
