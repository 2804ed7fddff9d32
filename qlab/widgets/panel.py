"""`Panel`, the base of every widget: rows of controls over a live picture.

class Powers(Panel):
    def __init__(self) -> None:
        self.base = IntSlider(2, min=0, max=9, description="Base")
        self.stepper = Stepper(8)
        super().__init__([self.base, self.button("Reset", self.reset)], self.stepper)

    def reset(self) -> None:
        self.base.value = 2

    def draw(self) -> Drawing:
        return notice(str(self.base.value**self.stepper.value), "ink")
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import anywidget
import ipywidgets
import traitlets

from qlab.errors import QlabError
from qlab.views.palette import CSS
from qlab.views.svg import Canvas, Drawing, notice
from qlab.widgets import lifetime

HERE = Path(__file__).parent
WATCHED = ["value", "values", "format"]  # a change to one of these, on any control, repaints


class Picture(anywidget.AnyWidget):
    """The browser's end of a panel: see picture.js."""

    _esm = traitlets.Unicode((HERE / "picture.js").read_text()).tag(sync=True)
    _css = traitlets.Unicode(CSS + (HERE / "picture.css").read_text()).tag(sync=True)
    state = traitlets.Dict({"svg": "", "summary": "", "error": ""}).tag(sync=True)
    arrows_pick = traitlets.Bool(True).tag(sync=True)


class Panel(ipywidgets.VBox):  # type: ignore[misc]
    """Make your controls and state, call `super().__init__` last, and supply `draw`.

    Each row is a control, a list of controls or another panel; `below` are rows under the picture.
    Any change to a control repaints. `.drawing` is the picture now, and `.error` the message on
    show, or None.
    """

    arrows_pick = True  # False: arrow keys only move a cursor, and Enter or Space picks
    picked: str | None = None  # the key last picked
    error: str | None = None
    drawing: Drawing
    _busy = False

    def __init__(self, *rows: Any, below: Sequence[Any] = ()) -> None:
        self._picture = Picture(arrows_pick=self.arrows_pick)
        self._picture.on_msg(self._on_message)
        self._handlers: dict[Any, Callable[[], object]] = {}
        children = [*map(_row, rows), self._picture, *map(_row, below)]
        super().__init__(children, _dom_classes=["qlab-panel", f"qlab-{type(self).__name__}"])
        self._watched: list[Any] = []
        self.watch(*(control for child in children for control in _controls(child)))
        lifetime.adopt(self)
        self.repaint()

    def draw(self) -> Drawing:
        """The picture for the present state. It may adjust controls, such as a stepper's count."""
        raise NotImplementedError

    def on_pick(self, key: str) -> None:
        """A `Canvas.pickable` area was picked. A repaint follows this hook and the next two."""
        self.picked = key

    def on_drag(self, key: str, level: float) -> None:
        """A draggable area was dragged to `level`, from -1 at its bottom to 1 at its top."""

    def on_nudge(self, key: str, steps: int) -> None:
        """Up or Down was pressed on a draggable area: 1 or -1, or ten times that with Shift."""

    def pick(self, key: str) -> None:
        """Do what a click on the area called `key` does."""
        with self.updating():
            self.on_pick(key)

    def button(self, label: str, action: Callable[[], object], tooltip: str = "") -> Any:
        """A button that runs `action` and repaints. It may be made before `super().__init__`."""
        button = ipywidgets.Button(description=label, tooltip=tooltip or label)
        button.on_click(self.updating()(lambda _: action()))
        return button

    def watch(self, *controls: Any) -> None:
        """Repaint on changes to more controls, such as one inside an inner panel."""
        self._watched += controls
        for control in controls:
            control.observe(self._on_control, WATCHED)

    def when(self, control: Any, handler: Callable[[], object]) -> None:
        """Run `handler` when `control` changes, before the repaint. Call it after `super().__init__`."""
        self._handlers[control] = handler

    @contextmanager
    def updating(self) -> Iterator[None]:
        """Make several changes with one repaint. An exception becomes a message in the panel."""
        if self._busy:
            yield
            return
        self._busy, self.error = True, None
        try:
            yield
        except Exception as problem:
            self.error = _message(problem)
        finally:
            self._paint()

    def repaint(self) -> None:
        """Draw again, after a change that no control made."""
        with self.updating():
            pass

    def _paint(self) -> None:
        try:
            self.drawing = self.draw()
            svg = self.drawing.live_svg
        except Exception as problem:
            self.error = self.error or _message(problem)
            self.drawing, svg = notice(self.error), ""
        finally:
            self._busy = False
        self._picture.state = {"svg": svg, "summary": self.drawing.summary, "error": self.error or ""}

    def _on_control(self, change: Any) -> None:
        with self.updating():
            if change.owner in self._handlers:
                self._handlers[change.owner]()

    def _on_message(self, _picture: Any, message: dict[str, Any], _buffers: Any) -> None:
        with self.updating():
            if message["event"] == "pick":
                self.on_pick(message["key"])
            elif message["event"] == "nudge":
                self.on_nudge(message["key"], message["steps"])
            else:
                self.on_drag(message["key"], message["level"])
        if message["event"] == "drag":
            self._picture.send("ready for the next")

    def still(self) -> Drawing:
        """What a reader without a kernel sees: this picture and those of the panels inside."""
        canvas = Canvas()
        summaries: list[str] = []
        for part in (part for child in self.children for part in _controls(child)):
            if part is self._picture or isinstance(part, Panel):
                drawing = self.drawing if part is self._picture else part.still()
                canvas.place(drawing, canvas.bottom + 12 * bool(summaries))
                summaries.append(drawing.summary)
        return canvas.drawing("\n".join(summaries))

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        return {**super()._repr_mimebundle_(**options), **self.still().bundle()}

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def close(self) -> None:
        """Close the panel and all its controls. A panel inside that another cell made stays open."""
        for control in self.__dict__.pop("_watched", []):
            control.unobserve(self._on_control, WATCHED)
        if self.comm is not None:
            lifetime.close_parts(self)
        super().close()


class Stepper(ipywidgets.HBox):  # type: ignore[misc]
    """Back, a slider and Forward. `.value` runs from 0 to `.count` - 1."""

    value = traitlets.Int(0)

    def __init__(self, count: int = 1, value: int = 0, description: str = "Step") -> None:
        self.slider = ipywidgets.IntSlider(description=description, layout={"flex": "1 1 260px"})
        self.back = ipywidgets.Button(description="◀ Back", tooltip="One step back")
        self.forward = ipywidgets.Button(description="Forward ▶", tooltip="One step forward")
        super().__init__([self.back, self.slider, self.forward], _dom_classes=["qlab-row", "qlab-stepper"])
        self.back.on_click(lambda _: setattr(self, "value", self.value - 1))
        self.forward.on_click(lambda _: setattr(self, "value", self.value + 1))
        traitlets.link((self, "value"), (self.slider, "value"))
        self._shortened_from: tuple[int, int] | None = None
        self.count = count
        self.value = value

    @traitlets.validate("value")
    def _within_steps(self, proposal: Any) -> int:
        return max(0, min(int(proposal.value), self.count - 1))

    @property
    def count(self) -> int:
        """The number of steps. Setting it keeps the position, and returns to it when there is room again."""
        return int(self.slider.max) + 1

    @count.setter
    def count(self, count: int) -> None:
        wanted = self.value
        if self._shortened_from and self._shortened_from[1] == self.value:
            wanted = self._shortened_from[0]
        self.slider.max = max(count, 1) - 1
        self.value = wanted
        self._shortened_from = wanted, self.value


def _row(row: Any) -> Any:
    return (
        row if isinstance(row, ipywidgets.Widget) else ipywidgets.HBox(list(row), _dom_classes=["qlab-row"])
    )


def _controls(widget: Any) -> Iterator[Any]:
    """The controls in a row, however deep. A panel or a stepper counts as one."""
    if isinstance(widget, ipywidgets.Box) and not isinstance(widget, Panel | Stepper):
        for child in widget.children:
            yield from _controls(child)
    else:
        yield widget


def _message(problem: Exception) -> str:
    return str(problem) if isinstance(problem, QlabError) else f"{type(problem).__name__}: {problem}"
