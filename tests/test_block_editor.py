import re

import gguf
import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

import qlab
from qlab.formats import FORMATS
from qlab.views.svg import number
from qlab.widgets import BlockEditor
from qlab.widgets.block_editor import PRESETS
from tests.pictures import texts

RAMP = np.linspace(-1, 1, 256, dtype=np.float32)


@pytest.mark.parametrize("name", FORMATS)
def test_a_picked_weight_leads_to_its_bits_and_to_what_gguf_decodes(name, rng):
    values = rng.normal(size=256)
    editor, tensor = BlockEditor(values, name), qlab.quantize(values, name)
    decoded = gguf.dequantize(tensor.blocks.view(np.uint8), gguf.GGMLQuantizationType[name])
    for index in (0, 19, 77, 200, 255):
        editor.pick(f"weight {index}")
        assert float(editor.drawing.summary.rpartition("= ")[2]) == float(number(decoded[index]))
        block, code, shift = tensor.blocks[index // FORMATS[name].block_size], 0, 0
        (caption,) = [text for text in texts(editor.drawing) if "hexadecimal" in text]
        for where, field, byte in re.findall(
            r"(low nibble|high nibble|bits? \d|is in)\S* (?:of )?(\w+)\[(\d+)", caption
        ):
            width = {"low": 4, "high": 4, "bit": 1, "bits": 2, "is": 8}[where.split()[0]]
            start = int(where[-1]) if where.startswith("bit") else 4 * where.startswith("high")
            code |= (int(block[field][int(byte)]) >> start) % 2**width << shift
            shift += width
        assert code == int(re.search(r"has code (-?\d+)", editor.drawing.summary)[1]) % 256


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("compact", [False, True])
def test_every_preset_draws(name, compact):
    editor = BlockEditor(None, name, compact=compact)
    for preset in PRESETS:
        editor.preset.value = preset
        assert (editor.error, editor.preset.value) == (None, preset)
        assert ("not finite" in " ".join(texts(editor.drawing))) == (preset == "NaN")
    editor.zero()
    assert editor.preset.index == 0


@given(arrays(np.float32, 32))
def test_any_floats_draw(values):
    editor = BlockEditor(values, "Q4_1")
    for act in (
        lambda: editor.on_drag("weight 3", 1),
        lambda: editor.on_nudge("weight 4", -10),
        editor.repaint,
    ):
        act()
        assert editor.error is None
        assert not re.search(r'="[^"]*(nan|inf)', editor.drawing.live_svg)
    editor.close()


def test_overflow_shows_the_refusal():
    editor = BlockEditor(RAMP * 1e6, "Q4_0")
    assert "overflows Q4_0" in editor.drawing.summary


def test_dragging_holds_the_axis_still():
    editor = BlockEditor(np.r_[4, np.ones(31)], "Q8_0")
    for level, value in [(0.1, 0.5), (-1, -5), (1, 5), (0, 0)]:
        editor.on_drag("weight 0", level)
        assert editor.values[0] == value
    editor.on_nudge("weight 1", 10)
    assert editor.values[1] == 2


def test_zero_scale_and_reset():
    editor = BlockEditor(RAMP)
    editor.pick("sub-block 2")
    editor.scope.value = "this sub-block"
    editor.scale(2)
    assert_array_equal(editor.values, np.r_[RAMP[:32], 2 * RAMP[32:48], RAMP[48:]])
    editor.zero()
    assert np.flatnonzero(editor.values == 0).tolist() == list(range(32, 48))
    editor.paste("7 " * 16)
    assert np.flatnonzero(editor.values == 7).tolist() == list(range(32, 48))
    editor.reset()
    editor.scope.value = "all"
    editor.scale(1e-25)
    assert_array_equal(editor.values, RAMP * np.float32(1e-25))


def test_bad_text_leaves_the_block_alone():
    editor = BlockEditor(RAMP)
    editor.paste("1 2 3")
    assert editor.error == "Expected 256 numbers, and found 3."
    editor.typed.value = "0,5"
    assert "one number or two" in editor.error
    assert_array_equal(editor.values, RAMP)
    editor.position.value = 255
    editor.typed.value = "-inf"
    assert (editor.error, editor.values[255]) == (None, -np.inf)


def test_values_are_copied_and_observed():
    mine, seen = RAMP.copy(), []
    editor = BlockEditor(mine)
    editor.observe(lambda change: seen.append(change.new[0]), "values")
    mine[0] = 9
    assert editor.values[0] == -1
    editor.values = mine.reshape(16, 16).tolist()
    editor.zero()
    assert (seen, mine[0]) == ([9, 0], 9)
    with pytest.raises(ValueError, match="read-only"):
        editor.values[0] = 1


def test_switching_formats_loses_no_value():
    editor = BlockEditor(RAMP[:32], "q4_0", formats=True)
    for name in FORMATS:
        editor.chooser.value = name
        assert (editor.format, editor.error) == (name, None)
        assert_array_equal(editor.values[:32], RAMP[:32])
    editor.pick("weight 200")
    editor.reset()
    assert (editor.chooser.value, len(editor.values), editor.index, editor.error) == ("Q4_0", 32, 31, None)
    editor.load(RAMP, "Q5_K")
    editor.zero()
    editor.reset()
    assert editor.format == "Q5_K"
    assert_array_equal(editor.values, RAMP)


@pytest.mark.parametrize(
    ("values", "cause"),
    [(np.broadcast_to(1.0, (10**6, 10**6)), "Pass a slice"), (range(10**10), "Pass a slice"), ([], "got 0"),
     (np.ones(32), "takes 256 values"), (["a"] * 256, "real numbers")],
)  # fmt: skip
def test_bad_values_are_refused(values, cause):
    with pytest.raises(qlab.QlabError, match=cause):
        BlockEditor(values)
    editor = BlockEditor(RAMP)
    with pytest.raises(qlab.QlabError, match=cause):
        editor.values = values
    assert_array_equal(editor.values, RAMP)
