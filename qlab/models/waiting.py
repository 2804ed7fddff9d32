"""Progress bars that leave nothing behind, in a terminal or in a notebook."""

import contextlib
import io
import sys
from collections.abc import Iterator
from typing import Any

from tqdm import tqdm


class _NotebookLine(io.StringIO):
    """A file that shows only the last thing written, in an output that starts and ends empty."""

    encoding = "utf-8"  # lets tqdm draw a smooth bar
    _output: Any = None

    def write(self, text: str) -> int:
        from IPython.display import display

        if text.strip():
            self._output = self._output or display({}, raw=True, display_id=True)  # type: ignore[no-untyped-call]
            self._output.update({"text/plain": text.strip()}, raw=True)
        return len(text)

    def wipe(self) -> None:
        if self._output:
            self._output.update({}, raw=True)


@contextlib.contextmanager
def status_line() -> Iterator[Any]:
    """A file for news of long work: standard error, or in a notebook one line that is wiped afterwards."""
    ipython = sys.modules.get("IPython")
    if not hasattr(ipython and ipython.get_ipython(), "kernel"):
        yield sys.stderr
        return
    line = _NotebookLine()
    try:
        yield line
    finally:
        line.wipe()


@contextlib.contextmanager
def progress_bar(label: str, total: int) -> Iterator["tqdm[Any]"]:
    """A bar that appears once the work has taken half a second. A log file gets none."""
    layout = "{desc} {percentage:3.0f}% |{bar:30}| {remaining} left"
    with status_line() as line:
        hidden = line is sys.stderr and not line.isatty()
        options: dict[str, Any] = {"leave": False, "delay": 0.5, "smoothing": 0, "miniters": 1}
        with tqdm(desc=label, total=total, file=line, bar_format=layout, disable=hidden, **options) as bar:
            yield bar
