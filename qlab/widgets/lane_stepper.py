"""Step through a kernel, instruction by instruction and lane by lane."""

import bisect
from typing import Any

from ipywidgets import Checkbox, Dropdown

from qlab.errors import QlabError, look_up
from qlab.kernels import KernelChoice, find_kernel
from qlab.kernels.reading import ingredients, telling_steps
from qlab.simd import VECTOR_LENGTHS, Machine, Step, Trace
from qlab.views.lanes import draw_step, outcome_of
from qlab.views.registers import Focus, height_of, step_lanes
from qlab.views.svg import Drawing
from qlab.widgets.operands import Operands, trace_so_far
from qlab.widgets.panel import Panel, Stepper


class Walk:
    """A trace, with what every repaint needs to know about it."""

    def __init__(self, trace: Trace, mistake: str | None = None) -> None:
        if not trace.steps:
            raise QlabError(
                f"{trace.kernel} ran no intrinsic on these rows, so there is nothing to step through."
            )
        self.trace, self.mistake = trace, mistake
        self.mixes, self.telling = ingredients(trace), telling_steps(trace)

    def room(self) -> float:
        """Enough for the registers of any kind of step, so that nothing below them jumps."""
        kinds = {step.name: step for step in self.telling}
        return max(height_of(step_lanes(step, self.mixes)) for step in kinds.values())

    def find(self, step: int | str) -> Step:
        """A step by its place in the trace, or the first that calls an intrinsic of this name."""
        if isinstance(step, str):
            return look_up("step", step, {each.name: each for each in reversed(self.trace.steps)})
        if step not in range(-len(self.trace), len(self.trace)):
            raise QlabError(f"There is no step {step!r:.40}: this trace has {len(self.trace)}.")
        return self.trace.steps[int(step)]

    def focus(self, step: Step, key: str) -> Focus:
        """What a picked key, such as "u lane 3" or "bytes from 64", stands for."""
        name, _, place = key.split()
        sizes = {each.name: each.size for each in step_lanes(step, self.mixes)}
        return Focus(name, int(place) * sizes[name]) if name in sizes else Focus(byte=int(place))


def length_menu(vl: int | None) -> Any:
    options = [(f"{bits} bits", bits) for bits in VECTOR_LENGTHS]
    return Dropdown(
        options=options, value=Machine(vl).vl, description="Vector length", layout={"width": "200px"}
    )


class LaneStepper(Panel):
    """Step through a kernel, given by name or as a function, or through a ready Trace.

    w, a    floats or quantized tensors, up to 256 values each; a tile kernel takes its rows as a matrix.
            Left out, they are two blocks of real values. `.weights` and `.activations` are their editors.
    format  of the weights; `vl`, `fused` and `check` are as for `qlab.trace`
    step    where to start: an intrinsic's name, or a place in the trace

    `.trace` and `.step` are what is on show.
    """

    def __init__(
        self, kernel: KernelChoice | Trace = "neon_dotprod", w: object = None, a: object = None, *,
        format: str | None = None, vl: int | None = None, fused: bool | None = None, check: bool = True,
        step: int | str | None = None,
    ) -> None:  # fmt: skip
        self.stepper, self.length = Stepper(), length_menu(vl)
        self.bookkeeping = Checkbox(description="Show bookkeeping", indent=False, layout={"width": "150px"})
        self._focus, self._options = Focus(), {"fused": fused, "check": check}
        self._operands: Operands | None = None
        self._state: object = None
        self._rooms: dict[object, float] = {}
        if isinstance(kernel, Trace):
            if any(each is not None for each in (w, a, format, vl, fused)):
                raise QlabError("A trace has its rows and settings already. Pass a kernel to choose others.")
            self._walk, below = Walk(kernel), []
        else:
            self._kernel = find_kernel(kernel)
            self._operands = Operands(w, a, format, self._kernel)
            self.weights, self.activations = self._operands.editors
            self._run()
            scalable = any(each.intrinsic.family == "sve" for each in self.trace)
            below = [[self._operands.switch, *[self.length] * scalable], self.weights, self.activations]
        self._seek(self._walk.telling[0] if step is None else self._walk.find(step))
        self.stepper.layout.flex = "1 1 400px"
        super().__init__([self.stepper, self.bookkeeping], below=below)
        self.when(self.bookkeeping, lambda: self._place(self.step))

    @property
    def trace(self) -> Trace:
        return self._walk.trace

    def go_to(self, step: int | str) -> None:
        """Show a place in the trace, or the first call of an intrinsic."""
        found = self._walk.find(step)
        with self.updating():
            self._seek(found)

    def _stops(self) -> Any:
        return self.trace.steps if self.bookkeeping.value else self._walk.telling

    def _seek(self, step: Step) -> None:
        self.step = step
        self.bookkeeping.value |= step not in self._walk.telling
        self._place(step)

    def _place(self, step: Step) -> None:
        self.stepper.count = len(self._stops())
        self.stepper.value = bisect.bisect_left(self._stops(), step.index, key=lambda stop: stop.index)

    def _run(self) -> None:
        """Trace again, if an operand or the vector length has changed."""
        if self._operands and (state := (self._operands.state, self.length.value)) != self._state:
            operands = *self._operands.tensors(), self._kernel
            self._walk = Walk(*trace_so_far(*operands, vl=self.length.value, **self._options))
            self._state = state

    def on_pick(self, key: str) -> None:
        self._focus = self._walk.focus(self.step, key)

    def draw(self) -> Drawing:
        self._run()
        walk, stops = self._walk, self._stops()
        self.stepper.count = len(stops)
        self.step = stops[self.stepper.value]
        self.error = self.error or walk.mistake
        if (shape := (self.trace.vl, self.trace.format)) not in self._rooms:
            self._rooms[shape] = walk.room()
        heading = (
            outcome_of(self.trace)
            if self.step is stops[-1]
            else f"{len(stops) - 1 - self.stepper.value} steps to go"
        )
        return draw_step(
            self.trace, self.step, self._focus, walk.mixes, heading=heading, room=self._rooms[shape]
        )
