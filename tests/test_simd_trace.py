"""The trace: its steps, their source lines, and what fed each lane."""

import copy
import pickle

import numpy as np
import pytest

import qlab
from qlab import QlabError
from qlab.kernels import KERNELS
from qlab.simd import Element, KernelError, neon, note
from tests.simd_operands import random_rows

FORMATS = ["Q4_0", "Q8_0"]
# For each kernel: the step that holds a block's lane sums, and the lane to which product j goes.
LANE_RULES = {
    "neon": ("vcvtq_f32_s32", lambda j: j % 8 // 2),
    "neon_dotprod": ("vcvtq_f32_s32", lambda j: j % 16 // 4),
    "sve256": ("svcvt_f32_s32_x", lambda j: j // 4),
}


def traced(kernel, format="Q4_0", blocks=2, rows=1, **options):
    rng = np.random.default_rng(0)
    w, a = random_rows(rng, format, rows, blocks), random_rows(rng, "Q8_0", rows, blocks)
    return qlab.trace(w, a, kernel, **options)


def named(trace, name):
    return [step for step in trace if step.name == name]


@pytest.mark.parametrize(
    ("kernel", "sums"),
    [
        ("neon", [138, 2, -134, -270]),
        ("neon_dotprod", [342, 70, -202, -474]),
        ("sve256", [-60, -60, 68, 324, 402, 130, -270, -798]),
    ],
)
def test_lane_sums_worked_out_by_hand(kernel, sums):
    one = np.float16(1).tobytes()
    w = qlab.from_bytes((one + bytes(j | 15 - j << 4 for j in range(16))) * 2, "Q4_0", 64)
    a = qlab.from_bytes((one + bytes(range(1, 33))) * 2, "Q8_0", 64)
    trace = qlab.trace(w, a, kernel)
    assert [step.result.tolist() for step in named(trace, LANE_RULES[kernel][0])] == [sums, sums]
    assert trace.result == -528


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("kernel", LANE_RULES)
def test_each_lane_reports_the_elements_that_fed_it(kernel, format):
    name, lane_of = LANE_RULES[kernel]
    trace = traced(kernel, format)
    for block, step in enumerate(named(trace, name)):
        for lane in range(len(step.result)):
            expected = tuple(Element(0, block, j) for j in range(32) if lane_of(j) == lane)
            assert trace.feed(step, lane) == (expected, expected, (), (), False)


def test_nibbles_are_followed_one_by_one():
    trace = traced("neon_dotprod")
    fed = [trace.feed(named(trace, name)[0], 3).weights for name in ("vld1q_u8", "vandq_u8", "vshrq_n_u8")]
    assert [[element.index for element in each] for each in fed] == [[3, 19], [3], [19]]


def test_a_tiles_lane_is_fed_by_its_own_two_rows():
    trace = traced("i8mm", blocks=1, rows=2)
    for lane, output in enumerate(trace.outputs):
        feed = trace.feed(output)
        assert feed.weights == tuple(Element(lane // 2, 0, j) for j in range(32))
        assert feed.activations == tuple(Element(lane % 2, 0, j) for j in range(32))
        assert feed.weight_scales == (Element(lane // 2, 0, None),)


@pytest.mark.parametrize("blocks", [3, 19])
@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("vl", [128, 256, 384, 512])
def test_a_result_is_fed_by_the_whole_of_both_rows(vl, format, blocks):
    trace = traced("sve", format, blocks, vl=vl)
    codes = tuple(Element(0, block, j) for block in range(blocks) for j in range(32))
    scales = tuple(Element(0, block, None) for block in range(blocks))
    assert trace.feed(trace.outputs[0]) == (codes, codes, scales, scales, False)


def test_sve256_at_128_bits_misses_half_of_each_block():
    trace = traced("sve256", vl=128, check=False)
    assert {element.index for element in trace.feed(-1).weights} == set(range(16))


@pytest.mark.parametrize(("vl", "overrun"), [(256, 0), (512, 32), (1024, 96), (2048, 224)])
def test_bytes_past_the_row_are_marked(vl, overrun):
    trace = traced("sve256", vl=vl, check=False)
    last_load = named(trace, "svld1_s8")[-1]
    assert trace.bytes_past_end == last_load.bytes_past_end == overrun
    assert last_load.past_end.tolist() == [False] * 32 + [True] * overrun
    assert not last_load.result.lanes[32:].any()
    assert trace.feed(-1).past_end == bool(overrun)


def test_the_next_blocks_scale_shows_as_junk_in_a_lane():
    trace = traced("sve256", vl=512, check=False)
    assert trace.feed(named(trace, "svld1_s8")[0], 32).activation_scales == (Element(0, 1, None),)


def test_steps_know_their_predicate_and_unspecified_lanes():
    trace = traced("sve", vl=512)
    assert named(trace, "svlsr_n_u8_m")[0].active.tolist() == [False] * 16 + [True] * 16 + [False] * 32
    assert named(trace, "svsub_n_s8_x")[0].result.unspecified.tolist() == [False] * 32 + [True] * 32
    assert not named(trace, "svdot_s32")[0].result.unspecified.any()  # they met the zeros of a load


def test_source_lines_lead_through_helpers_to_the_kernel():
    step = named(traced("neon"), "vandq_u8")[0]
    assert [source.function for source in step.calls] == ["load_halves", "neon"]
    assert "vandq_u8(" in step.source.text
    assert step.calls[1].text == "w_low, w_high = load_halves(x[i])"
    assert step.source.listing[step.source.line].strip() == step.source.text
    assert next(iter(step.source.listing.values())).startswith("def load_halves")


def test_dataflow_tells_constants_from_loaded_values():
    trace = traced("neon_dotprod")
    first, second = named(trace, "vdotq_s32")[:2]
    assert second.inputs[0] is first
    assert [operand.runtime for operand in first.operands] == [False, True, True]
    assert (first.intrinsic.needs, first.intrinsic.overwrites) == ({"dotprod"}, 0)
    assert trace.counts()["load_scale"] == 4


@pytest.mark.parametrize(
    ("fused", "vector", "tail"),
    [
        (None, ("FMUL", "FADD"), ["fmul", "load_scale", "fmadd"]),
        (True, ("FMLA",), ["fmul", "load_scale", "fmadd"]),
        (False, ("FMUL", "FADD"), ["load_scale", "fmul", "fadd"]),
    ],
)
def test_the_trace_shows_what_was_fused(fused, vector, tail):
    trace = traced("neon", blocks=3, fused=fused)
    assert named(trace, "vmlaq_n_f32")[0].intrinsic.instructions == vector
    assert [step.name for step in trace[-3:]] == tail
    assert [step.index for step in trace] == list(range(len(trace)))


def test_notes_say_where_the_portable_loop_takes_over():
    assert "falls back to the portable loop" in traced("sve", vl=1024).notes[0]
    assert traced("sve").notes == ()
    [step] = [step for step in traced("sve", blocks=3) if step.note]
    assert (step.name, step.pointer.address) == ("unpack_codes", 2 * 18 + 2)


def test_a_mistake_keeps_the_steps_before_it():
    def overruns(n, x, y):
        note("About to load.")
        neon.vld1q_s8(y[n - 1].qs + 16)
        neon.vld1q_s8(y[n - 1].qs + 17)

    with pytest.raises(KernelError) as caught:
        traced(overruns)
    assert [(step.name, step.note) for step in caught.value.trace] == [("vld1q_s8", "About to load.")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kernel": "scalar"}, "no lanes to trace. Choose from: neon,"),
        ({"kernel": KERNELS["scalar"].function}, "no lanes to trace"),
        ({"kernel": "neon", "rows": 2}, r"one row of w, but w has 2\. .* w\[0\]"),
        ({"kernel": "i8mm", "rows": 3}, "1 to 2 rows of w, but w has 3"),
        ({"kernel": "neon", "blocks": 1025}, "up to 32,768 weights; got 32,800"),
    ],
)
def test_what_cannot_be_traced_is_refused(arguments, message):
    with pytest.raises(QlabError, match=message):
        traced(**arguments)


def test_feed_refuses_a_step_or_lane_that_is_not_there():
    trace = traced("neon")
    with pytest.raises(QlabError, match="no step 999"):
        trace.feed(999)
    with pytest.raises(QlabError, match="no lane 16"):
        trace.feed(named(trace, "vld1q_u8")[0], 16)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda trace: pickle.loads(pickle.dumps(trace))])
@pytest.mark.parametrize("kernel", ["neon", "i8mm", "sve"])
def test_a_copy_of_a_trace_reads_like_the_original(kernel, duplicate):
    trace = traced(kernel, blocks=129)
    feed = trace.feed(trace[-1])
    again = duplicate(trace)
    assert [(s.intrinsic, s.calls, repr(s)) for s in again] == [
        (s.intrinsic, s.calls, repr(s)) for s in trace
    ]
    assert again.feed(again[-1]) == feed
    assert again.outputs[0].type is trace.outputs[0].type
