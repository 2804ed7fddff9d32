"""What a kernel says about itself: its tile, its formats and the vector length that it assumes."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from qlab.errors import QlabError, look_up, whole_number
from qlab.simd import Machine

FORMATS = ("Q4_0", "Q8_0")
MOST_TILE_ROWS = 16


class Kernel:
    """A function `f(n, x, y)` and its declarations. Calling it calls the function."""

    def __init__(
        self,
        function: Callable[..., Any],
        rows: tuple[int, int] = (1, 1),
        formats: str | Sequence[str] = FORMATS,
        vl: int | None = None,
    ) -> None:
        self.name: str = getattr(function, "__name__", "the kernel")
        try:
            inspect.signature(function).bind("n", "x", "y")
        except (TypeError, ValueError):
            raise QlabError(
                f"A kernel is a function of three arguments, f(n, x, y); {self.name} is not."
            ) from None
        if not isinstance(rows, tuple | list) or len(rows) != 2:
            raise QlabError(f"rows is (weight rows, activation rows), such as (1, 2); got {rows!r:.60}.")
        functools.update_wrapper(self, function, updated=())
        self.function = function
        self.rows = whole_number("Weight rows", rows[0]), whole_number("Activation rows", rows[1])
        if max(self.rows) > MOST_TILE_ROWS:
            raise QlabError(f"A tile has at most {MOST_TILE_ROWS} rows of each operand; got {self.rows}.")
        names = formats if formats and isinstance(formats, list | tuple | set) else [formats]
        self.formats = tuple(
            look_up("kernel format", name, {each: each for each in FORMATS}) for name in names
        )
        self.vl = None if vl is None else Machine(vl).vl

    def __call__(self, n: int, x: Any, y: Any) -> Any:
        if not hasattr(x, "format") or hasattr(x, "blocks"):
            raise QlabError(f"qlab calls a kernel for you: qlab.dot(w, a, kernel={self.name}).")
        return self.function(n, x, y)

    def __repr__(self) -> str:
        return f"<kernel {self.name}: {self.rows[0]}x{self.rows[1]} rows of {' or '.join(self.formats)}>"


def kernel(
    rows: tuple[int, int] = (1, 1), *, formats: str | Sequence[str] = FORMATS, vl: int | None = None
) -> Callable[[Callable[..., Any]], Kernel]:
    """Declare a kernel, as in `@kernel(rows=(1, 2), formats="Q4_0")`. A plain function needs no declaration.

    rows     how many weight rows and activation rows it takes. Where that is more than one, x or y is a
             tuple of rows, and the kernel returns x0·y0, x0·y1, ..., x1·y0, ... in that order.
    formats  the weight formats that it takes.
    vl       the one vector length at which it is right, if it assumes one.
    """
    if callable(rows):  # a bare @kernel
        return Kernel(rows)  # type: ignore[return-value, arg-type]
    return functools.partial(Kernel, rows=rows, formats=formats, vl=vl)
