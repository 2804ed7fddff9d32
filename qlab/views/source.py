"""Show the real source of a function in a notebook."""

import inspect
import textwrap
from dataclasses import dataclass
from typing import Any

from qlab.errors import QlabError


@dataclass(frozen=True)
class Source:
    """Python code. Jupyter highlights it as it does Markdown's, in either theme."""

    code: str

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return {"text/plain": self.code, "text/markdown": f"````python\n{self.code}````"}


def show_source(*functions: Any) -> Source:
    """The source of functions, methods, properties or classes, compiled ones too. End a cell with it."""
    return Source("\n\n".join(_source(function) for function in functions))


def _source(function: Any) -> str:
    try:
        return textwrap.dedent(inspect.getsource(getattr(function, "fget", function)))
    except (TypeError, OSError):
        name = getattr(function, "__name__", type(function).__name__)
        raise QlabError(f"There is no Python source to show for {name}. Pass a function itself.") from None
