"""Step through a kernel, instruction by instruction and lane by lane."""

import bisect
from typing import Any

from ipywidgets import Checkbox

from qlab.errors import QlabError
from qlab.kernels import KernelChoice, find_kernel
from qlab.simd import Step, Trace
from qlab.views.lanes import draw_step, outcome_of
from qlab.views.registers import Focus
from qlab.views.svg import Drawing
from qlab.widgets.operands import Operands
from qlab.widgets.panel import Panel, Stepper
from qlab.widgets.walk import Walk, length_menu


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
        if isinstance(kernel, Trace):
            if any(each is not None for each in (w, a, format, vl, fused)):
                raise QlabError("A trace has its rows and settings already. Pass a kernel to choose others.")
            self._walk, rows = Walk(kernel), []
        else:
            self._kernel = find_kernel(kernel)
            self._operands = Operands(w, a, format, self._kernel)
            self.weights, self.activations = self._operands.editors
            self._run()
            scalable = any(each.intrinsic.family == "sve" for each in self.trace)
            rows = [[self._operands.switch, *[self.length] * scalable], self.weights, self.activations]
        self._seek(self._walk.telling[0] if step is None else self._walk.find(step))
        self.stepper.layout.flex = "1 1 400px"
        super().__init__(*rows, [self.stepper, self.bookkeeping])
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
            w, a = self._operands.tensors()
            self._walk = Walk.through(self._kernel, w, a, vl=self.length.value, **self._options)
            self._state = state

    def still(self) -> Drawing:
        return self.drawing  # without the editors

    def on_pick(self, key: str) -> None:
        self._focus = self._walk.focus(self.step, key)

    def draw(self) -> Drawing:
        self._run()
        walk, stops = self._walk, self._stops()
        self.stepper.count = len(stops)
        self.step = stops[self.stepper.value]
        self.error = self.error or walk.mistake
        left = len(stops) - 1 - self.stepper.value
        heading = f"{left:,} step{'s' * (left > 1)} to go" if left else outcome_of(self.trace)
        return draw_step(self.trace, self.step, self._focus, walk.mixes, heading=heading)
