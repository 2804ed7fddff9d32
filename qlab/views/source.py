"""Show the real source of a function in a notebook."""

import inspect
import textwrap
from dataclasses import dataclass
from typing import Any

from pygments import highlight  # type: ignore[import-untyped]
from pygments.formatters import HtmlFormatter  # type: ignore[import-untyped]
from pygments.lexers import PythonLexer  # type: ignore[import-untyped]

from qlab.errors import QlabError


@dataclass(frozen=True)
class Source:
    """Python code. Jupyter's own style sheet colours Pygments' classes, in either theme."""

    code: str

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        # At this size the package's longest lines fit a 1280-pixel window.
        formatter = HtmlFormatter(prestyles="margin: 0; padding: 8px 0; font-size: 12.4px")
        return {"text/plain": self.code, "text/html": highlight(self.code, PythonLexer(), formatter)}


def show_source(*functions: Any) -> Source:
    """The source of functions, methods, properties or classes, compiled ones too. End a cell with it."""
    return Source("\n\n".join(_source(function) for function in functions))


def _source(function: Any) -> str:
    try:
        return textwrap.dedent(inspect.getsource(getattr(function, "fget", function)))
    except (TypeError, OSError):
        name = getattr(function, "__name__", type(function).__name__)
        raise QlabError(f"There is no Python source to show for {name}. Pass a function itself.") from None
