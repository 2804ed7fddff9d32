"""Log-log line plots on a canvas, for widgets, where matplotlib would repaint too slowly."""

import math
from collections.abc import Iterable, Mapping

from qlab.views.palette import Role
from qlab.views.svg import Canvas

Ticks = Mapping[float, str]  # in rising order; the first and the last are the ends of the axis


class Plot:
    """Draws its frame at once. The box is (left, top, width, height); the words go outside it."""

    def __init__(
        self, canvas: Canvas, box: tuple[float, float, float, float], title: str, x_label: str,
        x_ticks: Ticks, y_ticks: Ticks,
    ) -> None:  # fmt: skip
        self.canvas, self._x_ticks, self._y_ticks = canvas, list(x_ticks), list(y_ticks)
        self.left, self.top, self.width, self.height = box
        self.right, self.bottom = self.left + self.width, self.top + self.height
        canvas.text(self.left, self.top - 12, title, bold=True)
        canvas.text(self.left + self.width / 2, self.bottom + 38, x_label, "muted", anchor="middle")
        canvas.boxes(((self.left, self.y(value), self.width, 1) for value in y_ticks), "grid")
        for value, label in y_ticks.items():
            canvas.text(self.left - 8, self.y(value) + 5, label, "muted", anchor="end")
        for value, label in x_ticks.items():
            canvas.text(self.x(value), self.bottom + 20, label, "muted", anchor="middle")

    def x(self, value: float) -> float:
        return self.left + self.width * _share(value, self._x_ticks)

    def y(self, value: float) -> float:
        return self.bottom - self.height * _share(value, self._y_ticks)

    def curve(self, xs: Iterable[float], ys: Iterable[float], role: Role, *, dashed: bool = False) -> None:
        points = [(self.x(x), self.y(y)) for x, y in zip(xs, ys, strict=True)]
        self.canvas.polyline(points, role, dashed=dashed, bold=True)

    def dots(self, xs: Iterable[float], ys: Iterable[float], role: Role) -> None:
        for x, y in zip(xs, ys, strict=True):
            self.canvas.dot(self.x(x), self.y(y), role, 4.5)


def _share(value: float, ticks: list[float]) -> float:
    """How far along its axis a value lies. One that is off the axis stays at the edge."""
    return min(max(math.log(value / ticks[0]) / math.log(ticks[-1] / ticks[0]), 0), 1)
