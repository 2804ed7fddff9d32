"""Still matplotlib charts in the course's colours, on no background, so that they suit both themes.

with Chart("Error falls as bits are added: 8.5% in Q4_0, 0.5% in Q8_0.") as chart:
    chart.axes.plot(bits, errors, color=colour("fault"))
chart
"""

import base64
import io
from contextlib import ExitStack
from typing import Any, Self

import matplotlib
import numpy as np
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure

from qlab.views.palette import PALETTE, Role
from qlab.views.svg import WIDTH

DPI = 72  # makes a point of text one pixel


def colour(role: Role) -> str:
    """A role's colour for a chart. A PNG cannot follow the theme, so this lies between the two."""
    light, dark = (np.array(to_rgb(shade)) for shade in PALETTE[role])
    return to_hex(tuple(0.53 * light + 0.47 * dark))


_STYLE: Any = {
    **dict.fromkeys(
        ["text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"], colour("ink")
    ),
    **dict.fromkeys(["axes.spines.top", "axes.spines.right", "legend.frameon"], False),
    "axes.prop_cycle": f"cycler(color={[colour(role) for role in list(PALETTE)[:8]]})",
    "axes.axisbelow": True,
    "axes.titlesize": 14,
    "font.size": 13,
    "grid.alpha": 0.25,
    "grid.color": colour("ink"),
    "lines.linewidth": 2,
}


class Chart:
    """Plot on `.axes` inside a `with` block; other options go to `Figure.subplots`.

    nbval ignores the image and compares the summary, so put the key numbers there.
    """

    def __init__(
        self, summary: str, rows: int = 1, columns: int = 1, height: int = 300, **options: Any
    ) -> None:
        self.summary = summary
        self._style = ExitStack()
        self._style.enter_context(matplotlib.rc_context(_STYLE))
        self.figure = Figure(figsize=(WIDTH / DPI, height / DPI), dpi=DPI, layout="constrained")
        self.axes: Any = self.figure.subplots(rows, columns, **options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._style, io.BytesIO() as file:
            self.figure.savefig(
                file, format="png", dpi=2 * DPI, transparent=True, metadata={"Software": None}
            )
            self.png = file.getvalue()

    def bundle(self) -> dict[str, str]:
        """For Jupyter."""
        return {"text/plain": self.summary, "image/png": base64.b64encode(self.png).decode()}

    def _repr_mimebundle_(self, **_: object) -> tuple[dict[str, str], dict[str, Any]]:
        return self.bundle(), {"image/png": {"width": WIDTH, "alt": self.summary}}
