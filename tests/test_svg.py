import base64
import io
import re
from xml.etree import ElementTree

import matplotlib.image
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.colors import to_rgb

import qlab
from qlab.floats import nearest_int
from qlab.formats import FORMATS, Format
from qlab.views.block import five_characters
from qlab.views.charts import Chart, colour
from qlab.views.palette import PALETTE
from qlab.views.svg import Canvas, number
from qlab.views.tensor import axis_limit, draw_tensor
from tests.pictures import texts


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (-np.float32("nan"), "NaN"),
        (np.inf, "Inf"),
        (-np.inf, "-Inf"),
        (-0.0, "-0"),
        (np.int8(-128), "-128"),
        (np.float32(0.1), "0.1"),
        (1e-5, "1e-5"),
        (1.23456e-25, "1.235e-25"),
        (65504.0, "65504"),
        (3e38, "3e38"),
    ],
)
def test_numbers_are_short_and_plain(value, text):
    assert number(value) == text


@given(st.floats(width=32, allow_nan=False))
def test_nine_digits_read_back_exactly(value):
    assert np.float32(float(number(value, 9))) == np.float32(value)


@given(st.floats(-999, 999))
def test_a_narrow_cell_is_never_overfilled(value):
    assert len(five_characters(value)) <= 5
    assert float(five_characters(value)) == pytest.approx(value, abs=6e-4, rel=6e-3)


@given(st.text() | st.just('"><script>alert(1)</script>\x00\n\ud800'))
def test_any_text_stays_text(words):
    canvas = Canvas()
    canvas.text(0, 10, words)
    canvas.pickable(words, 0, 0, 9, 9)
    drawing = canvas.drawing(words)
    assert len(ElementTree.fromstring(drawing.live_svg)) == 2 == drawing.live_svg.count("\n") - 1
    source, alt = re.fullmatch(
        r'<img src="[^,]+,([^"]+)" alt="([^"<]*)">', drawing.bundle()["text/html"]
    ).groups()
    assert base64.b64decode(source).decode() == drawing.svg
    assert bool(alt) == bool(words)
    assert not words.isprintable() or texts(drawing) == [words]


def contrast(*colours):
    """As the Web Content Accessibility Guidelines define it."""
    rgb = np.array([to_rgb(each) for each in colours])
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    dark, light = sorted(linear @ [0.2126, 0.7152, 0.0722])
    return (light + 0.05) / (dark + 0.05)


@pytest.mark.parametrize("role", list(PALETTE)[:-2])
def test_every_role_can_be_read_in_both_themes(role):
    for shade, paper in zip(PALETTE[role], PALETTE["paper"], strict=True):
        assert contrast(shade, paper) >= 4.5
        assert contrast(colour(role), paper) >= 3


def test_a_chart_has_no_background_and_leaves_matplotlib_alone():
    before = dict(matplotlib.rcParams)
    with Chart("a line") as chart:
        chart.axes.plot([0, 1])
    assert matplotlib.image.imread(io.BytesIO(chart.png))[0, 0, 3] == 0
    assert chart.bundle()["text/plain"] == "a line"
    assert dict(matplotlib.rcParams) == before


def test_source_is_shown_for_every_kind_of_function():
    code = qlab.show_source(nearest_int, Format.block_size, FORMATS["Q4_0"].fit).code
    assert re.findall(r"^def (\w+)", code, re.MULTILINE) == ["nearest_int", "block_size", "fit"]
    with pytest.raises(qlab.QlabError, match="no Python source"):
        qlab.show_source(len)


@given(st.floats(width=32))
def test_the_axis_holds_the_value(value):
    limit = axis_limit(np.float32([value]))
    assert abs(value) < limit <= 2.2 * abs(value) if np.isfinite(value) and value else limit == 1


@pytest.mark.parametrize("name", FORMATS)
def test_a_tensor_shows_its_first_block(name, rng):
    tensor = qlab.quantize(rng.normal(size=(2, 3, 512)), name)
    shown = "".join(text for text in texts(draw_tensor(tensor)) if re.fullmatch("([0-9a-f]{2}){2,}", text))
    assert shown == tensor.tobytes()[: FORMATS[name].block_bytes].hex()


@pytest.mark.parametrize("shape", [(0,), (0, 4), (10**6, 10**6)])
def test_a_tensor_of_any_size_is_summarised(shape):
    blocks = np.broadcast_to(qlab.quantize(np.ones(32), "Q8_0").blocks.reshape(()), shape)
    assert f"{34 * blocks.size:,} bytes" in draw_tensor(qlab.QuantizedTensor("Q8_0", blocks)).summary


def test_a_tensor_of_nan_says_so():
    assert any("32 are NaN" in text for text in texts(draw_tensor(qlab.from_bytes(b"\xff" * 34, "Q8_0", 32))))
