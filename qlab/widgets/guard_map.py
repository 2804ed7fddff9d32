"""Lesson 06's widget: a super-block that you edit, tried at every magnitude in every quantizer."""

import numpy as np
from ipywidgets import Dropdown, FloatLogSlider
from numpy.typing import NDArray

from qlab.formats import FORMATS
from qlab.guards import REVISIONS
from qlab.guards.outcomes import Sweep, sweeps
from qlab.views.guard_map import HIGHEST, LOWEST, MAGNITUDES, draw_guard_map
from qlab.views.svg import Drawing, notice
from qlab.widgets.block_editor import BlockEditor
from qlab.widgets.panel import Panel


class GuardMap(Panel):
    """`.editor` holds 256 weights. All are scaled, or with `whole=False` only the first sub-block."""

    def __init__(self, values: object = None, magnitude: float = 1e-25, *, whole: bool = True) -> None:
        self.editor = BlockEditor(values, "Q6_K", compact=True)
        modes = [("the whole super-block", True), ("the first sub-block", False)]
        self.mode = Dropdown(options=modes, value=whole, description="Apply to", layout={"width": "240px"})
        self.magnitude = FloatLogSlider(
            magnitude, min=LOWEST, max=HIGHEST, step=0.02, description="Magnitude",
            readout_format=".2e", layout={"flex": "1 1 300px"},
        )  # fmt: skip
        self._mapped: tuple[object, dict[str, Sweep]] | None = None
        super().__init__([self.mode, self.magnitude], below=[self.editor])

    def on_pick(self, key: str) -> None:
        self.magnitude.value = float(key)

    def _sweeps(self, magnitudes: NDArray[np.float64]) -> dict[str, Sweep]:
        names = [*REVISIONS, *(name for name in FORMATS if name != "Q6_K")]
        found = sweeps(names, self.editor.values, magnitudes, self.mode.value)
        return found | {"Q6_K": found["current"]}

    def draw(self) -> Drawing:
        values, whole, what = self.editor.values, self.mode.value, self.mode.label
        if not np.isfinite(values).all() or not values[: None if whole else 16].any():
            return notice(f"The map needs finite weights, and one that is not zero in {what}.", "warning")
        # The map is redone only after an edit. The cursor's magnitude comes last in either sweep.
        key = values.tobytes(), whole
        if self._mapped is None or self._mapped[0] != key:
            here = self._sweeps(np.append(MAGNITUDES, self.magnitude.value))
            self._mapped = key, here
        else:
            here = self._sweeps(np.array([self.magnitude.value]))
        return draw_guard_map(self._mapped[1], here, self.magnitude.value, what)
