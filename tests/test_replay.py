import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qlab
from qlab.guards import QK_K, REVISIONS, ZERO_BLOCK, encode, fit_sub_blocks
from qlab.guards.outcomes import Outcome, sweep

HISTORY = np.load(Path(__file__).parent / "vectors" / "q6k_history.npz")
CASES = sorted({key.split("/")[0] for key in HISTORY})
RAMP = np.linspace(-1, 1, 256, dtype=np.float32)


def blocks(pattern):
    """'.' is a zero super-block and 'x' a live one, each unlike the others."""
    return np.concatenate([RAMP * (n + 1) * (mark == "x") for n, mark in enumerate(pattern)])


@pytest.mark.parametrize("revision", REVISIONS)
def test_bytes_and_assertion_equal_the_c_code(revision):
    for case in CASES:
        run = qlab.replay(HISTORY[f"{case}/x"], revision)
        assert run.tensor.tobytes() == HISTORY[f"{case}/{revision}"].tobytes(), case
        assert (run.assertion is not None) == HISTORY[f"{case}/{revision}_assert"], case
        assert run.steps.aborts.any() == HISTORY[f"{case}/{revision}_assert"], case


def test_the_nan_is_minus_inf_times_zero():
    assertion = qlab.replay(blocks("xx.x."), "unguarded").assertion
    assert (assertion.super_block, assertion.sub_block, assertion.stage) == (2, 0, "scaling the scales")
    assert assertion.expression.endswith("-inf * 0")
    assert np.isnan(assertion.value)


def test_the_assertion_names_the_first_stage_and_sub_block_that_fail():
    x = RAMP.copy()
    x[[70, 200]] = np.nan
    assert qlab.replay(x, "current").assertion[:3] == (0, 4, "fitting")
    x = RAMP.copy()
    x[48:64] *= 1e-25
    assert qlab.replay(x, "pointer_fix").assertion[:3] == (0, 3, "scaling the scales")
    x = RAMP.copy()
    x[0] = 1e9
    assert qlab.replay(x, "current").assertion[:3] == (0, 1, "picking codes")


def test_the_pointer_really_stalls():
    steps = qlab.replay(blocks("x.xx"), "zero_guard").steps
    assert steps.output.tolist() == [0, 1, 2, 3]
    assert steps.input.tolist() == [0, 256, 256, 256]
    assert steps.guarded.tolist() == [False, True, True, True]
    assert steps.moved.tolist() == [True, False, False, False]


@pytest.mark.parametrize(
    ("columns", "zeroed", "lost_by_threads", "lost_by_one"),
    [(4096, np.s_[4, 1536:1792], 57, 4025), (4096, np.s_[5], 32, 4000), (6656, np.s_[:, 5120:], 4240, 5100)],
)
def test_damage_by_thread_count_equals_the_c_code(rng, columns, zeroed, lost_by_threads, lost_by_one):
    x = rng.standard_normal((256, columns), np.float32)
    x[zeroed] = 0
    for chunk, lost in (64, lost_by_threads), (None, lost_by_one):
        run = qlab.replay(x, "tiny_guard", chunk=chunk)
        wiped = ~run.tensor.dequantize().reshape(-1, QK_K).any(axis=1)
        assert run.lost.sum() == lost
        assert np.array_equal(run.lost, wiped & run.live)
    assert not qlab.replay(x, "pointer_fix").lost.any()


@given(st.text("x.", min_size=1, max_size=12), st.integers(1, 14), st.floats(-44, 8))
def test_current_is_todays_quantizer_in_any_chunks(pattern, chunk, exponent):
    x = blocks(pattern) * np.float32(10**exponent)
    assert (
        qlab.replay(x, "current", chunk=chunk).tensor.tobytes()
        == qlab.quantize(x, "Q6_K", check=False).tobytes()
    )


def test_a_learners_loop_may_repair_it_in_other_ways():
    def by_index(x, y, nb):
        for i in range(nb):
            here = x + i * QK_K
            y[i] = encode(fit_sub_blocks(here)) if here[:QK_K].any() else ZERO_BLOCK

    x = blocks(".xx.x")
    run = qlab.replay(x, by_index, chunk=2)
    assert run.tensor.tobytes() == qlab.quantize(x, "Q6_K").tobytes()
    assert run.steps.guarded.tolist() == [True, False, False, True, False]
    assert not run.lost.any()


def test_a_pointer_may_stop_between_super_blocks():
    def creeping(x, y, nb):
        for i in range(nb):
            y[i] = encode(fit_sub_blocks(x))
            x += 1

    x = blocks("xx")
    run = qlab.replay(x, creeping)
    assert run.tensor.tobytes() == qlab.quantize(np.r_[x[:256], x[1:257]], "Q6_K").tobytes()
    assert run.lost.tolist() == [False, True]


def test_what_a_loop_never_writes_is_lost():
    assert qlab.replay(blocks("x.x"), lambda x, y, nb: None).lost.tolist() == [True, False, True]


def endless(x, y, nb):
    while True:
        fit_sub_blocks(x)


@pytest.mark.parametrize(
    ("loop", "message"),
    [
        (endless, r"Line \d+ of endless: The loop was stopped"),
        (lambda x, y, nb: fit_sub_blocks(x + 300), "points at weight 300.*outside the 512"),
        (lambda x, y, nb: fit_sub_blocks(x + -1), "points at weight -1"),
        (lambda x, y, nb: x + 2**40, "far outside"),
        (lambda x, y, nb: x + 0.5, "whole number"),
        (lambda x, y, nb: y.__setitem__(nb, ZERO_BLOCK), r"not for y\[2\]"),
        (lambda x, y, nb: y.__setitem__(0, 0), "210 bytes"),
        (lambda x, y, nb: encode(x), "what fit_sub_blocks returned"),
        (lambda x, y, nb: fit_sub_blocks(x[:QK_K]), "the pointer x itself"),
        (lambda x: None, "three arguments"),
        ("fixed", "unguarded, zero_guard, tiny_guard, pointer_fix, current"),
    ],
)
def test_a_loops_mistakes_are_named(loop, message):
    with pytest.raises(qlab.QlabError, match=message):
        qlab.replay(blocks("xx"), loop)


def test_sizes_are_checked_but_values_never():
    for options in {"chunk": 0}, {"chunk": 1.5}:
        with pytest.raises(qlab.QlabError, match="chunk"):
            qlab.replay(RAMP, "current", **options)
    with pytest.raises(qlab.QlabError, match="up to 268,435,456"):
        qlab.replay(np.broadcast_to(RAMP, (2**21, 256)), "current")
    assert qlab.replay(np.full(256, 1e300), "unguarded").assertion
    assert qlab.replay([10**40] * 256, "unguarded").assertion
    assert qlab.replay(np.zeros((0, 256)), "current").tensor.shape == (0, 256)


@pytest.mark.parametrize("revision", REVISIONS)
def test_a_replay_survives_pickling(revision):
    run = qlab.replay(blocks("x.x"), revision)
    again = pickle.loads(pickle.dumps(run))
    assert (again.tensor, again.loop, repr(again)) == (run.tensor, run.loop, repr(run))


@pytest.mark.parametrize("index", [-1, slice(-1, None), slice(0, -1), slice(513), slice(600, None), 512])
def test_the_input_pointer_neither_wraps_round_nor_cuts_a_read_short(index):
    with pytest.raises(qlab.QlabError, match=r"indices start at 0|goes outside"):
        qlab.replay(blocks("xx"), lambda x, y, nb: x[index])


def test_the_input_stays_writable_and_unchanged():
    x = blocks("x.x")
    qlab.replay(x, "zero_guard")
    assert x.flags.writeable
    assert np.array_equal(x, blocks("x.x"))


MAGNITUDES = 10 ** np.arange(-44, 10, 0.02)


def span(name, outcome, whole=True):
    weights = np.random.default_rng(1).uniform(-1, 1, 256).astype(np.float32)
    found = MAGNITUDES[sweep(name, weights, MAGNITUDES, whole).outcomes == outcome]
    return (found.min(), found.max()) if len(found) else None


# The limits were measured on the C code, with other weights, so they agree only roughly.
@pytest.mark.parametrize(
    ("name", "outcome", "end", "limit"),
    [
        ("Q4_0", Outcome.UNDEFINED, 1, 2.4e-38),
        ("Q8_0", Outcome.UNDEFINED, 1, 3.7e-37),
        ("Q2_K", Outcome.ABORTS, 1, 7e-38),
        ("Q4_K", Outcome.ABORTS, 1, 1.4e-36),
        ("Q5_K", Outcome.ABORTS, 1, 3e-36),
        ("Q4_0", Outcome.INFINITE, 0, 5.2e5),
        ("Q6_K", Outcome.INFINITE, 0, 2.7e8),
        ("Q6_K", Outcome.ZERO, 1, 1.2e-4),
        ("unguarded", Outcome.ABORTS, 1, 8.9e-16),
        ("tiny_guard", Outcome.STALLS, 1, 8.9e-16),
    ],
)
def test_the_map_has_the_c_codes_limits(name, outcome, end, limit):
    assert span(name, outcome)[end] == pytest.approx(limit, rel=0.15, abs=0)


def test_only_a_tiny_sub_block_shows_that_1e_30_was_too_low():
    assert span("pointer_fix", Outcome.ABORTS) is None
    assert span("pointer_fix", Outcome.ABORTS, whole=False) == pytest.approx(
        (1e-30, 2.6e-23), rel=0.06, abs=0
    )
    assert span("current", Outcome.ABORTS, whole=False) is None
    assert span("Q3_K", Outcome.ABORTS) is None
