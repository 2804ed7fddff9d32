"""The block editor, which serves every lesson that has a block."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import traitlets
from ipywidgets import BoundedIntText, Dropdown, Text, Textarea

from qlab.data import real_weights
from qlab.errors import QlabError
from qlab.floats import Floats, f32, silently
from qlab.formats import FORMATS, QK_K, QuantizedTensor, get_format, quantize
from qlab.formats.checks import as_weights
from qlab.views.block import EditedBlock, draw_block
from qlab.views.palette import Role
from qlab.views.svg import Drawing
from qlab.views.tensor import axis_limit
from qlab.widgets.panel import Panel
from qlab.widgets.typed_numbers import read_numbers

YOUR_OWN = "–"
# Each gives 256 values, of which an editor takes as many as it holds.
PRESETS: dict[str, Callable[[], Floats]] = {
    "zeros": lambda: np.zeros(QK_K, f32),
    "tiny": lambda: real_weights()[0, :QK_K] * f32(1e-25),
    "small": lambda: real_weights()[0, :QK_K] * f32(1e-4),
    "outlier": lambda: real_weights("outlier")[3, 661 : 661 + QK_K],
    "NaN": lambda: np.where(np.arange(QK_K) == 5, f32(np.nan), real_weights()[0, :QK_K]),
    "ramp": lambda: np.resize(np.arange(-16, 16, dtype=f32) / 16, QK_K),
    "real: attention": lambda: real_weights()[0, :QK_K],
    "real: embedding": lambda: real_weights("embedding")[0, :QK_K],
    "real: position": lambda: real_weights("position")[1, :QK_K],
    "real: SmolLM2": lambda: real_weights("smollm2")[0, :QK_K],
}


class BlockEditor(Panel):
    """Edit whole blocks, up to 256 values in all, and see what a format makes of them.

    `.values` (a read-only float32 array) and `.format` can be read, set and observed, and `.index` is
    the picked value's position. Given as a row of another panel, an edit repaints that panel.

    values   left out, one block of real weights
    compact  bars only, without the codes and bytes
    formats  True, or some names, for a menu of formats
    role     "activations" for the other operand of a dot product; `label` is the picture's title
    """

    values = traitlets.Any()
    format = traitlets.Any()

    def __init__(
        self, values: object = None, format: str = "Q6_K", *, compact: bool = False,
        formats: bool | Sequence[str] = False, role: Role = "weights", label: str = "",
    ) -> None:  # fmt: skip
        self.format = format
        self.values = real_weights()[0, : get_format(format).block_size] if values is None else values
        self._start = self.values, self.format
        self._compact, self._role, self._label = compact, role, label or role.capitalize()
        self._axis: tuple[int, float] | None = None  # the part on show, and its limit
        self._keep_axis, self._shown = False, ""

        names = list(FORMATS) if formats is True else [get_format(name).name for name in formats or ()]
        self.preset = Dropdown(options=[YOUR_OWN, *PRESETS], description="Preset", layout={"width": "190px"})
        self.chooser: Any = self._format_menu(names) if names else None
        self.position = BoundedIntText(max=QK_K - 1, description="Index", layout={"width": "115px"})
        self.typed = Text(description="Value", continuous_update=False, layout={"width": "175px"})
        self.scope = Dropdown(options=["all"], description="Change", layout={"width": "190px"})
        self.factor = Text("0.1", description="by", continuous_update=False, layout={"width": "90px"})
        self.pasted = Textarea(
            description="Paste", rows=1, continuous_update=False, layout={"flex": "1 1 160px"}
        )
        menus = [self.preset, self.chooser] if self.chooser else [self.preset]
        zero, scale = self.button("Zero", self.zero), self.button("Scale", self._scale_as_typed)
        super().__init__(
            [*menus, self.position, self.typed, self.button("Reset", self.reset)],
            [self.scope, zero, scale, self.factor, self.pasted, self.button("Load", self._load_pasted)],
        )
        self.when(self.preset, self._load_preset)
        self.when(self.typed, self._set_as_typed)
        if self.chooser:
            self.when(self.chooser, lambda: setattr(self, "format", self.chooser.value or self.format))
        self.observe(self._on_edit, ["values", "format"])

    def _format_menu(self, names: list[str]) -> Any:
        options = list(dict.fromkeys([*names, self.format]))
        return Dropdown(options=options, value=self.format, description="Format", layout={"width": "135px"})

    @traitlets.validate("format")
    def _known_format(self, proposal: Any) -> str:
        format = get_format(proposal.value)
        if self.values is not None and len(self.values) % format.block_size:
            self.values = np.resize(self.values, QK_K)  # repeated, to fill a super-block
        return format.name

    @traitlets.validate("values")
    def _whole_blocks(self, proposal: Any) -> Floats:
        return _as_blocks(proposal.value, self.format)

    def _on_edit(self, change: Any) -> None:
        with self.updating():
            if not self._keep_axis:
                self._axis = None
            if change.name == "values" and not np.array_equal(self._preset(), self.values, equal_nan=True):
                self.preset.value = YOUR_OWN
            if self.chooser and change.name == "format":
                self.chooser.value = self.format if self.format in self.chooser.options else None

    @property
    def index(self) -> int:
        return min(int(self.position.value), len(self.values) - 1)

    def load(self, values: object, format: str | None = None) -> None:
        """Start again from other values, and perhaps another format. Reset then returns to these."""
        format = get_format(format or self.format).name
        self._start = _as_blocks(values, format), format
        self.reset()

    def reset(self) -> None:
        """Go back to the first values and format."""
        with self.updating():
            self.format = self._start[1]
            self.values = self._start[0]

    def zero(self) -> None:
        """Zero all the values, or the picked part, as the Change menu says."""
        self._replace(self._scope(), 0)

    @silently
    def scale(self, factor: float) -> None:
        """Multiply all the values, or the picked part."""
        self._replace(self._scope(), self.values[self._scope()] * f32(factor))

    def paste(self, text: str) -> None:
        """Do what the Load button does with this text."""
        with self.updating():
            self._replace(self._scope(), read_numbers(text, len(self.values[self._scope()])))

    def on_pick(self, key: str) -> None:
        kind, number = key.split()
        self.position.value = int(number) * (get_format(self.format).sub_block_size if "block" in kind else 1)

    def on_drag(self, key: str, level: float) -> None:
        self.on_pick(key)
        self._slide(round(level, 2) * self._block().limit)

    def on_nudge(self, key: str, steps: int) -> None:
        self.on_pick(key)
        value = float(self.values[self.index])
        self._slide((value if np.isfinite(value) else 0) + steps * self._block().limit / 50)

    def _slide(self, value: float) -> None:
        """Set the picked value, on an axis that holds still unless the value leaves it."""
        self._keep_axis = abs(value) <= self._block().limit
        try:
            self._replace(self.index, value)
        finally:
            self._keep_axis = False

    @silently
    def _replace(self, where: int | slice, new: float | Floats) -> None:
        values = self.values.copy()
        values[where] = new
        self.values = values

    def _scope(self) -> slice:
        return slice(None) if self.scope.index == 0 else self._block().span

    def _preset(self) -> Floats:
        return PRESETS[self.preset.value]()[: len(self.values)] if self.preset.index else self.values

    def _load_preset(self) -> None:
        if self.preset.index:
            self.values = self._preset()

    def _load_pasted(self) -> None:
        self.paste(self.pasted.value)

    def _scale_as_typed(self) -> None:
        self.scale(read_numbers(self.factor.value, 1)[0])

    def _set_as_typed(self) -> None:
        if self.typed.value != self._shown:
            self._replace(self.index, read_numbers(self.typed.value, 1)[0])

    def _block(self) -> EditedBlock:
        format = get_format(self.format)
        part = self.index // format.sub_block_size
        if self._axis is None or self._axis[0] != part:
            values = self.values.reshape(-1, format.sub_block_size)[part]
            self._axis = part, axis_limit(values, otherwise=axis_limit(self.values))
        return EditedBlock(self.values, format, self.index, self._axis[1], self._label, self._role)

    def draw(self) -> Drawing:
        block = self._block()
        self.position.max = len(self.values) - 1
        if (scopes := ("all", f"this {block.part_name}")) != self.scope.options:
            self.scope.options = scopes
        self._shown = self.typed.value = str(self.values[self.index])
        try:
            tensor: QuantizedTensor | str = quantize(self.values, self.format)
        except QlabError as refusal:
            tensor = str(refusal)
        return draw_block(block, tensor, self._compact)


def _as_blocks(values: object, format: str) -> Floats:
    """A read-only copy of up to 256 values that fill whole blocks."""
    size, count = get_format(format).block_size, _count(values)
    if count <= QK_K:
        weights = as_weights(values).flatten()
        weights.flags.writeable = False
        if (count := weights.size) % size == 0 and 0 < count <= QK_K:
            return weights
    counts = f"{size} values" if size == QK_K else f"a multiple of {size} values, up to {QK_K},"
    advice = f" Pass a slice, such as .ravel()[:{size}]." * (count > size)
    raise QlabError(f"The editor takes {counts} in {format}; got {count:,}.{advice}")


def _count(values: Any) -> int:
    """How many numbers there seem to be, without reading them all."""
    if isinstance(values, list | tuple | range) and values:
        return len(values) * _count(values[0])
    return math.prod(getattr(values, "shape", ()))
