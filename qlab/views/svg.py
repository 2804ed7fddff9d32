"""Pictures: paint on a `Canvas`, and end with `canvas.drawing(summary)`.

Units are pixels from the top left, and a text's y is its baseline. Keep x within 0..WIDTH; the
height takes care of itself. Methods that lay out several lines return the y just below them.
"""

import base64
import math
import textwrap
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Literal, SupportsFloat

import numpy as np

from qlab.views.palette import CSS, Role

WIDTH = 820  # fits a 1280-pixel JupyterLab window with its file browser open
MARGIN = 6  # added on every side
LINE = 20  # from one line of text to the next
CHAR = 7.83  # the width of one character of mono text
PROSE_CHAR = 6.9  # a safe average for other text

Anchor = Literal["start", "middle", "end"]
Style = Literal["solid", "soft", "tint", "outline", "ring"]
Value = str | SupportsFloat


def number(value: Value, digits: int = 4) -> str:
    """Short, and the same on every host: 12, 0.1235, 1e-5, -0, -Inf, NaN. Text passes through."""
    if isinstance(value, str | int | np.integer):
        return str(value)
    value = float(value)
    if math.isnan(value):
        return "NaN"
    if value.is_integer() and abs(value) < 10 ** (digits + 2):
        return f"{value:.0f}"
    return f"{value:.{digits}g}".replace("e-0", "e-").replace("e+0", "e").replace("e+", "e").replace("i", "I")


@dataclass(frozen=True)
class Drawing:
    """One picture, and its key numbers in words. It shows itself when it ends a cell."""

    shapes: str = field(repr=False)  # SVG elements, one a line
    height: int
    summary: str
    targets: str = field(default="", repr=False)  # what can be picked, in a live panel

    @property
    def svg(self) -> str:
        """The still picture: a whole SVG file, with its own styles and background."""
        box = f'x="{-MARGIN}" y="{-MARGIN}" width="100%" height="100%"'
        style = f"<style>:root{{color-scheme:light dark}}{CSS}</style>"
        return self._framed(f'{style}<rect class="paper" {box}/>\n{self.shapes}')

    @property
    def live_svg(self) -> str:
        """The picture for a panel, which has the styles already."""
        return self._framed(f"{self.shapes}\n{self.targets}")

    def _framed(self, content: str) -> str:
        width, height = WIDTH + 2 * MARGIN, self.height + 2 * MARGIN
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" class="qlab" width="{width}" height="{height}" '
            f'viewBox="{-MARGIN} {-MARGIN} {width} {height}">\n{content}\n</svg>'
        )

    def bundle(self) -> dict[str, str]:
        """For Jupyter. An <img> shows even in a notebook that is not trusted, where bare SVG does not."""
        source = base64.b64encode(self.svg.encode(errors="replace")).decode()
        image = f'<img src="data:image/svg+xml;base64,{source}" alt="{escape(self.summary)}">'
        return {"text/plain": self.summary, "text/html": image}

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return self.bundle()


class Canvas:
    """Collects shapes. Later ones cover earlier ones."""

    def __init__(self) -> None:
        self.bottom = 0.0  # the lowest y painted so far; raise it to reserve room
        self._shapes: list[str] = []
        self._targets: list[str] = []

    def drawing(self, summary: str) -> Drawing:
        """Finish. The summary is the alt text, and what nbval compares: give the key numbers."""
        return Drawing("\n".join(self._shapes), math.ceil(self.bottom), summary, "\n".join(self._targets))

    def add(self, element: str, bottom: float) -> None:
        """Any SVG element, on one line and already escaped. Give it a role as its class."""
        self._shapes.append(element)
        if bottom > self.bottom:
            self.bottom = bottom

    def place(self, drawing: Drawing, y: float, x: float = 0) -> float:
        """Put another drawing here, with what can be picked in it."""
        shift = f'<g transform="translate({x:.5g} {y:.5g})">'
        self.add(shift + drawing.shapes.replace("\n", "") + "</g>", y + drawing.height)
        if drawing.targets:
            self._targets.append(shift + drawing.targets.replace("\n", "") + "</g>")
        return y + drawing.height

    def text(
        self, x: float, y: float, value: Value, role: Role = "ink", *,
        anchor: Anchor = "start", mono: bool = False, bold: bool = False, size: int | None = None,
    ) -> None:  # fmt: skip
        """One line of text, or a number. It is 14 pixels high, or 13 in mono; never ask for less."""
        classes = role + " mono" * mono + " bold" * bold + f" {anchor}" * (anchor != "start")
        style = f' style="font-size:{size}px"' if size else ""
        words = _as_text(number(value))
        self.add(f'<text x="{x:.5g}" y="{y:.5g}" class="{classes}"{style}>{words}</text>', y + 5)

    def rect(
        self, x: float, y: float, width: float, height: float, role: Role, style: Style = "solid"
    ) -> None:
        """A rectangle. Write on a "tint"; mark what is picked with a "highlight" "ring"."""
        self.add(f'<rect {_box(x, y, width, height)} class="{role} {style}"/>', y + height)

    def line(
        self, x1: float, y1: float, x2: float, y2: float, role: Role = "grid", *,
        dashed: bool = False, bold: bool = False,
    ) -> None:  # fmt: skip
        """A straight line."""
        self.polyline([(x1, y1), (x2, y2)], role, dashed=dashed, bold=bold)

    def polyline(
        self, points: Sequence[tuple[float, float]], role: Role, *, dashed: bool = False, bold: bool = False
    ) -> None:
        """A line through several points."""
        path = " ".join(f"{x:.4g},{y:.5g}" for x, y in points)
        classes = f"{role} {'ring' if bold else 'outline'}" + " dashed" * dashed
        self.add(f'<polyline points="{path}" class="{classes}"/>', max((y for _, y in points), default=0))

    def dot(self, x: float, y: float, role: Role, radius: float = 4, style: Style = "solid") -> None:
        """A circle."""
        self.add(f'<circle cx="{x:.5g}" cy="{y:.5g}" r="{radius}" class="{role} {style}"/>', y + radius)

    def boxes(
        self, boxes: Iterable[tuple[float, float, float, float]], role: Role, style: Style = "solid"
    ) -> None:
        """Many rectangles (x, y, width, height) as one element, which is much quicker to repaint."""
        path, bottom = [], 0.0
        for x, y, width, height in boxes:
            path.append(f"M{x:.1f} {y:.1f}h{width:.4g}v{height:.1f}h{-width:.4g}z")
            bottom = max(bottom, y, y + height)
        self.add(f'<path d="{"".join(path)}" class="{role} {style}"/>', bottom)

    def pickable(
        self, key: str, x: float, y: float, width: float, height: float, *, drag: bool = False
    ) -> None:
        """Let mouse and keyboard pick this area: see `Panel.on_pick`. Screen readers say the key."""
        flag = " data-drag" * drag
        self._targets.append(f'<rect {_box(x, y, width, height)} data-pick="{_as_text(key)}"{flag}/>')

    def cells(
        self, x: float, y: float, values: Iterable[Value], role: Role | Sequence[Role], *,
        width: float = 44, height: float = 24, label: str = "", digits: int = 4,
        per_row: int | None = None, marked: Collection[int] = (), pick: str = "",
    ) -> float:  # fmt: skip
        """A row of boxed values from (x, y), with one role for all or one each.

        The label stands left of x. Cells in `marked` get a ring. With pick="lane", cell 3 can be
        picked as "lane 3". A cell holds (width - 4) / CHAR characters.
        """
        texts = [number(value, digits) for value in values]
        roles = [role] * len(texts) if isinstance(role, str) else role
        per_row = per_row or max(len(texts), 1)
        corners = [(x + i % per_row * width, y + i // per_row * height) for i in range(len(texts))]
        if label:
            self.text(x - 8, y + height / 2 + 4.5, label, "muted", anchor="end")
        for shade in dict.fromkeys(roles):
            alike = (corner for corner, own in zip(corners, roles, strict=True) if own == shade)
            self.boxes(((left + 1, top + 1, width - 2, height - 2) for left, top in alike), shade, "tint")
        for index, (left, top) in enumerate(corners):
            self.text(
                left + width / 2,
                top + height / 2 + 4.5,
                texts[index],
                roles[index],
                anchor="middle",
                mono=True,
            )
            if pick:
                self.pickable(f"{pick} {index}", left, top, width, height)
            if index in marked:
                self.rect(left + 1, top + 1, width - 2, height - 2, "highlight", "ring")
        return y + math.ceil(len(texts) / per_row) * height

    def table(
        self, x: float, y: float, header: Sequence[str], rows: Iterable[Sequence[Value]], *,
        roles: Sequence[Role] | None = None, align: str = "", gap: float = 22,
    ) -> float:  # fmt: skip
        """A table whose columns fit their text, with a role for each row if you like.

        `align` has "<" or ">" for each column; left out, all but the first are set right.
        """
        lines = [list(header), *([number(value) for value in row] for row in rows)]
        left = x
        for column, side in enumerate(align or "<" + ">" * (len(header) - 1)):
            width = CHAR * max(len(line[column]) for line in lines)
            for row, line in enumerate(lines):
                role: Role = "muted" if row == 0 else roles[row - 1] if roles else "ink"
                baseline = y + 14 + row * LINE + 4 * (row > 0)
                anchor: Anchor = "end" if side == ">" else "start"
                self.text(
                    left + width * (side == ">"), baseline, line[column], role, anchor=anchor, mono=True
                )
            left += width + gap
        self.line(x, y + LINE + 1, left - gap, y + LINE + 1)
        return y + len(lines) * LINE + 4

    def paragraph(
        self, x: float, y: float, text: str, role: Role = "ink", *,
        width: float | None = None, mono: bool = False, bold: bool = False,
    ) -> float:  # fmt: skip
        """Wrapped text whose top is at y. It runs to the right edge unless given a width."""
        columns = int((width or WIDTH - x) / (CHAR if mono or bold else PROSE_CHAR))
        for part in text.splitlines():
            for line in textwrap.wrap(part, columns, break_on_hyphens=False) or [""]:
                self.text(x, y + 14, line, role, mono=mono, bold=bold)
                y += LINE
        return y


def notice(message: str, role: Role = "fault") -> Drawing:
    """A drawing that is only a message."""
    canvas = Canvas()
    canvas.paragraph(0, 0, message, role)
    return canvas.drawing(message)


def _box(x: float, y: float, width: float, height: float) -> str:
    return f'x="{x:.5g}" y="{y:.5g}" width="{width:.4g}" height="{height:.4g}"'


def _as_text(text: str) -> str:
    """Markup stays text. Control characters, which XML forbids, are spelled out."""
    return escape(text if text.isprintable() else repr(text)[1:-1])
