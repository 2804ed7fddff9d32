"""The two operands of a dot product, each in a block editor. One editor is on show at a time."""

from typing import Any

import numpy as np
from ipywidgets import ToggleButtons

from qlab.data import real_weights
from qlab.errors import QlabError
from qlab.formats import QK_K, QuantizedTensor, quantize
from qlab.formats.checks import as_real_array
from qlab.kernels import Kernel
from qlab.views.palette import Role
from qlab.widgets.block_editor import BlockEditor


class Operand:
    """Floats, or a quantized tensor, whose very bytes are used until it is edited."""

    def __init__(self, given: object, format: str, formats: tuple[str, ...], role: Role) -> None:
        self._given = given if isinstance(given, QuantizedTensor) else None
        values = self._given.dequantize() if self._given is not None else as_real_array(given)
        if values.size > QK_K:
            raise QlabError(
                f"Up to {QK_K} {role} can be edited; got {values.size:,}. "
                "To step through longer rows, use LaneStepper(qlab.trace(w, a, kernel))."
            )
        format = format if self._given is None else self._given.format
        menu = formats if len(formats) > 1 else False
        self.editor = BlockEditor(values, format, compact=True, formats=menu, role=role)
        self._shape, self._start = values.shape, self.state

    @property
    def state(self) -> tuple[bytes, str]:
        return self.editor.values.tobytes(), self.editor.format

    def tensor(self) -> QuantizedTensor:
        if self._given is not None and self.state == self._start:
            return self._given
        return quantize(self.editor.values.reshape(*self._shape[:-1], -1), self.editor.format)


class Operands:
    """Left out, the weights are real ones, and the activations are real token embeddings."""

    def __init__(self, w: object, a: object, format: str | None, kernel: Kernel) -> None:
        given = [each for each in (w, a) if each is not None]
        shapes = [
            each.shape if isinstance(each, QuantizedTensor) else as_real_array(each).shape for each in given
        ]
        length = shapes[0][-1] if shapes and shapes[0] else 64 if max(kernel.rows) <= 4 else 32
        w = _real("attention", kernel.rows[0], length) if w is None else w
        a = _real("embedding", kernel.rows[1], length) if a is None else a
        self.weights = Operand(w, format or kernel.formats[0], kernel.formats, "weights")
        self.activations = Operand(a, "Q8_0", ("Q8_0",), "activations")
        self.editors = [self.weights.editor, self.activations.editor]
        options = [("Edit weights", "weights"), ("Edit activations", "activations")]
        self.switch: Any = ToggleButtons(options=options, style={"button_width": "auto"})
        self.switch.observe(self._show_one, "value")
        self._show_one()

    def _show_one(self, _change: object = None) -> None:
        for place, editor in enumerate(self.editors):
            editor.layout.display = None if place == self.switch.index else "none"

    @property
    def state(self) -> object:
        """Differs after any edit."""
        return self.weights.state, self.activations.state

    def tensors(self) -> tuple[QuantizedTensor, QuantizedTensor]:
        return self.weights.tensor(), self.activations.tensor()


def _real(name: str, rows: int, length: int) -> object:
    values = np.resize(real_weights(name), (rows, max(length, 768)))[:, :length]
    return values[0] if rows == 1 else values
