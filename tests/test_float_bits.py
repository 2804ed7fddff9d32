import re

import numpy as np
import pytest

from qlab.floats import bits
from qlab.widgets import FloatBits
from qlab.widgets.float_bits import TYPES


@pytest.mark.parametrize("kind", TYPES)
def test_every_flip_of_every_preset_is_explained_rightly(kind):
    panel = FloatBits(dtype=kind)
    for preset in panel.preset.options[1:]:
        panel.preset.value = preset
        for bit in range(8 * panel.value.itemsize):
            before = int(bits(panel.value))
            panel.pick(f"bit {bit}")
            assert (panel.error, int(bits(panel.value))) == (None, before ^ 1 << bit)
            formula = re.search(r"[+−]\(.*?× 2\^-?\d+", panel.drawing.summary)
            with np.errstate(invalid="ignore"):
                value = float(panel.value)
            if formula:
                assert eval(formula[0].replace("−", "-").replace("×", "*").replace("^", "**")) == value
            else:
                assert ("this is NaN" if np.isnan(value) else "this is infinity") in panel.drawing.summary
                assert not np.isfinite(value)


def test_typing_stepping_and_changing_type():
    panel = FloatBits()
    panel.typed.value = "70000"
    panel.kind.value = "float16"
    assert panel.value == np.inf
    down, up, reset = panel.children[0].children[-3:]
    down.click()
    assert panel.value == 65504
    panel.typed.value = "half"
    assert "Cannot read" in panel.error
    assert panel.value == 65504
    reset.click()
    up.click()
    assert panel.value == np.float32(1 + 2**-23)
