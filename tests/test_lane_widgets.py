"""The lane stepper, NEON beside SVE, and the pictures of a trace."""

import xml.etree.ElementTree as ET

import numpy as np
import pytest

import qlab
from qlab.exercises import EXERCISES
from qlab.kernels.reading import side_by_side, telling_steps
from qlab.simd import neon, sve
from qlab.views.lanes import draw_trace
from qlab.views.svg import WIDTH
from qlab.widgets import LaneStepper, NeonBesideSve

RNG = np.random.default_rng(7)
W, A = RNG.normal(size=(2, 96)).astype(np.float32)


def texts(drawing):
    return [node.text or "" for node in ET.fromstring(drawing.svg).iter() if node.tag.endswith("text")]


def targets(drawing):
    return [node.get("data-pick") for node in ET.fromstring(drawing.live_svg).iter() if node.get("data-pick")]


def visit_every_step(panel):
    for place in range(panel.stepper.count):
        panel.stepper.value = place
        keys = targets(panel.drawing)
        for key in keys[:1] + keys[-1:]:
            panel.pick(key)
            assert panel.error is None
        starts = [float(node.get("x", 0)) for node in ET.fromstring(panel.drawing.svg).iter()]
        assert max(starts) <= WIDTH


@pytest.mark.parametrize("format", ["Q4_0", "Q8_0"])
@pytest.mark.parametrize(
    ("kernel", "vl"),
    [("neon", None), ("i8mm", None), ("sve", 128), ("sve", 384), ("sve", 512), ("sve256", 2048)],
)
def test_every_step_draws(kernel, vl, format):
    panel = LaneStepper(kernel, W[:32] if kernel == "i8mm" else W, format=format, vl=vl, check=False)
    panel.bookkeeping.value = True
    assert panel.stepper.count == len(panel.trace)
    visit_every_step(panel)


@pytest.mark.parametrize(
    ("kernel", "step", "key", "fed"),
    [
        ("neon_dotprod", "vcvtq_f32_s32", "result lane 1", "weights 4–7, 20–23 of block 0"),
        ("neon", "vcvtq_f32_s32", "result lane 0", "weights 0–1, 8–9, 16–17, 24–25 of block 0"),
        ("sve256", "svdot_s32", "result lane 7", "weights 28–31 of block 0"),
        ("sve256", "svlsr_n_u8_m", "u lane 19", "weights 3, 19 of block 0"),
        ("sve256", "svlsr_n_u8_m", "result lane 19", "Fed by weight 19 of block 0"),
        (
            "i8mm",
            "vmmlaq_s32",
            "result lane 2",
            "weights 0–7 of block 0 in row 1; activations 0–7 of block 0 in row 0",
        ),
    ],
)
def test_picking_a_lane_names_what_fed_it(kernel, step, key, fed):
    panel = LaneStepper(kernel, step=step)
    assert key in targets(panel.drawing)
    panel.pick(key)
    assert fed in panel.drawing.summary


def test_an_edit_changes_the_lanes_at_the_current_step():
    panel = LaneStepper("neon_dotprod", W, A, step="vdotq_s32")
    for editor, values in (panel.weights, A), (panel.activations, W[::-1]):
        editor.values = values
        levels = qlab.quantize(panel.weights.values, "Q4_0").codes().astype(int) - 8
        products = levels[:16] * qlab.quantize(panel.activations.values, "Q8_0").codes()[:16]
        assert panel.step.name == "vdotq_s32"
        assert {str(total) for total in products.reshape(4, 4).sum(axis=1)} <= set(texts(panel.drawing))


def test_bookkeeping_is_skipped_until_asked_for():
    panel = LaneStepper("neon_dotprod", step="vdotq_s32")
    short, step = panel.stepper.count, panel.step
    assert not [
        each for each in telling_steps(panel.trace) if "dup" in each.name or "reinterpret" in each.name
    ]
    for shown in True, False:
        panel.bookkeeping.value = shown
        assert (panel.step, panel.stepper.count > short) == (step, shown)
    panel.go_to("vdupq_n_u8")
    assert panel.step.name == "vdupq_n_u8"


def test_one_editor_shows_at_a_time():
    panel = LaneStepper()
    panel._operands.switch.value = "activations"
    assert (panel.weights.layout.display, panel.activations.layout.display) == ("none", None)


def test_a_quantized_operand_keeps_its_bytes():
    w = qlab.from_bytes((b"\x00\x3c" + b"\x99" * 16) * 2, "Q4_0", (64,))  # quantize never writes these
    assert LaneStepper("neon", w).trace.x[0].data.tobytes() == w.tobytes()


def test_unspecified_lanes_and_overruns_are_named():
    def loose(n, x, y):
        pg = sve.svwhilelt_b8(0, 4)
        return sve.svaddv_s8(pg, sve.svadd_n_s8_x(pg, sve.svld1_s8(pg, y[0].qs), 1))

    panel = LaneStepper(loose, step="svadd_n_s8_x")
    panel.pick("result lane 4")
    assert texts(panel.drawing).count("?") == 28
    assert "unspecified" in panel.drawing.summary

    panel = LaneStepper("sve256", vl=2048, check=False, step="svld1_s8")
    panel.pick("bytes from 64")
    assert texts(panel.drawing).count("past") == 62  # the row has 68 bytes, and the load starts at byte 2
    assert "lanes 64–127 shown" in texts(panel.drawing)


def test_errors_show_in_the_panel_and_clear_again():
    panel = LaneStepper("sve256")
    panel.length.value = 512
    assert "assumes a vector length of 256" in panel.error
    panel.length.value = 256
    panel.weights.preset.value = "NaN"
    assert "NaN" in panel.error
    panel.weights.reset()
    assert panel.error is None


def test_a_kernel_that_stops_is_shown_as_far_as_it_got():
    def mistyped(n, x, y):
        packed = neon.vld1q_u8(x[0].qs)  # <b>
        return neon.vsubq_s8(packed, packed)

    panel = LaneStepper(mistyped)
    assert "vsubq_s8" in panel.error
    assert "packed = neon.vld1q_u8(x[0].qs)  # <b>" in map(str.strip, texts(panel.drawing))


@pytest.mark.parametrize(
    ("arguments", "options", "words"),
    [
        (["scalar"], {}, "no lanes"),
        (["avx"], {}, "neon_dotprod"),
        (["neon", np.ones(4096)], {}, "qlab.trace"),
        (["neon", np.ones(64), np.ones(32)], {}, "do not match"),
        (["neon", "text"], {}, "number"),
        (["neon"], {"step": "svdot_s32"}, "vld1q_u8"),
        (["neon"], {"step": 999}, "no step 999"),
        (["neon"], {"format": "Q5_0"}, "Q4_0 or Q8_0"),
        (["sve"], {"vl": 100}, "multiple of 128"),
        ([lambda n, x, y: 0.0], {}, "no intrinsic"),
    ],
)
def test_bad_input_is_refused(arguments, options, words):
    for widget in LaneStepper, NeonBesideSve:
        with pytest.raises(qlab.QlabError, match=words):
            widget(*arguments, **options)


def test_a_long_trace_is_summarised_and_can_be_stepped():
    w, a = RNG.normal(size=(2, 4096))
    trace = qlab.trace(qlab.quantize(w, "Q4_0"), qlab.quantize(a, "Q8_0"), "neon_dotprod")
    assert draw_trace(trace).height < 600
    assert "128 Q4_0 blocks" in trace._repr_mimebundle_()["text/plain"]
    assert "weights 0–31 of blocks 0–127" in LaneStepper(trace, step=-1).drawing.summary


def test_a_trace_says_where_it_falls_back_or_overruns():
    w, a = qlab.quantize(W, "Q4_0"), qlab.quantize(A, "Q8_0")
    assert "portable loop" in draw_trace(qlab.trace(w, a, "sve", vl=384)).summary
    overrun = qlab.trace(
        qlab.quantize(W[:64], "Q4_0"), qlab.quantize(A[:64], "Q8_0"), "sve256", vl=512, check=False
    )
    assert "32 bytes past the end" in draw_trace(overrun).summary


def test_two_kernels_keep_their_order_and_meet_at_the_dot_product():
    traces = NeonBesideSve("sve256").traces
    pairs = side_by_side(*traces)
    for side, trace in enumerate(traces):
        assert [pair[side] for pair in pairs if pair[side]] == telling_steps(trace)
    assert [one.name for one, other in pairs if other and other.name == "svdot_s32"] == ["vdotq_s32"] * 2


@pytest.mark.parametrize("kernel", ["sve256", "sve", EXERCISES["sve_kernel"].solution])
def test_the_verdict_at_every_length(kernel):
    panel = NeonBesideSve(kernel)
    for vl in qlab.simd.VECTOR_LENGTHS:
        panel.length.value = vl
        assert panel.error is None
        assert ("is wrong" in panel.drawing.summary) == (kernel == "sve256" and vl != 256)
    visit_every_step(panel)


def test_the_fault_is_found_and_the_step_survives_a_change_of_length():
    panel = NeonBesideSve("sve256", vl=512)
    panel.go_to_fault()
    assert "SVE at svdot_s32: Lane 8 " in panel.drawing.summary
    panel.length.value = 128
    assert "never gets weights 16–31 of blocks 0–1" in panel.drawing.summary
    panel.kernel.value = "sve"
    assert [step.name for step in panel.steps] == ["vdotq_s32", "svdot_s32"]
    panel.kernel.value = "sve256"
    panel.weights.zero()
    assert "is wrong" not in panel.drawing.summary
