"""Lesson 01's widget: flip the bits of a float."""

import math
from typing import Any

import ml_dtypes
import numpy as np
from ipywidgets import Dropdown, Text

from qlab.errors import look_up
from qlab.floats import MAGIC, bits, silently
from qlab.formats import as_weights
from qlab.views.float_bits import draw_float
from qlab.views.svg import Drawing, number
from qlab.widgets.panel import Panel
from qlab.widgets.typed_numbers import read_numbers

TYPES: dict[str, Any] = {"float32": np.float32, "float16": np.float16, "bfloat16": ml_dtypes.bfloat16}
LIMITS = {"largest": "max", "smallest normal": "smallest_normal", "smallest": "smallest_subnormal"}
PRESETS = {"1": 1, "0.1": 0.1, "-0": -0.0, "Inf": math.inf, "NaN": math.nan, "1.5 × 2^23": MAGIC}


class FloatBits(Panel):
    """Click a bit to flip it, or type a value. `.value` is the float, as a NumPy scalar."""

    arrows_pick = False

    def __init__(self, value: float = 1.0, dtype: str = "float32") -> None:
        name = np.dtype(look_up("float type", dtype, TYPES)).name
        self._start = as_weights([value])[0], name
        self.kind = Dropdown(options=list(TYPES), value=name, description="Type", layout={"width": "140px"})
        self.preset = Dropdown(
            options=["–", *PRESETS, *LIMITS], description="Preset", layout={"width": "185px"}
        )
        self.typed = Text(description="Value", continuous_update=False, layout={"width": "185px"})
        self._round(self._start[0])
        down = self.button("Next down", lambda: self._step(-math.inf))
        up = self.button("Next up", lambda: self._step(math.inf))
        super().__init__([self.kind, self.preset, self.typed, down, up, self.button("Reset", self.reset)])
        self.when(self.kind, lambda: self._round(self.value))
        self.when(self.preset, self._load_preset)
        self.when(self.typed, self._set_as_typed)

    def reset(self) -> None:
        """Go back to the first value and type."""
        with self.updating():
            self.kind.value = self._start[1]
            self._round(self._start[0])

    def on_pick(self, key: str) -> None:
        pattern = bits(self.value)
        self._show((pattern ^ pattern.dtype.type(1 << int(key.split()[1]))).view(self.value.dtype))

    def _show(self, value: Any) -> None:
        self.value: Any = value
        self.preset.index = 0

    @silently
    def _round(self, value: Any) -> None:
        self._show(TYPES[self.kind.value](float(value)))

    @silently
    def _step(self, towards: float) -> None:
        self._show(np.nextafter(self.value, self.value.dtype.type(towards)))

    @silently
    def _load_preset(self) -> None:
        name, dtype = self.preset.value, TYPES[self.kind.value]
        if self.preset.index:
            limits = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
            self.value = dtype(getattr(limits, LIMITS[name]) if name in LIMITS else PRESETS[name])

    def _set_as_typed(self) -> None:
        if self.typed.value != self._shown:
            self._round(read_numbers(self.typed.value, 1)[0])

    @silently
    def draw(self) -> Drawing:
        self._shown: str = number(float(self.value), 9)
        self.typed.value = self._shown
        return draw_float(self.value)
