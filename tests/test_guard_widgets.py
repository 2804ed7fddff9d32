"""The widgets of lessons 04 to 06, driven from Python."""

from itertools import product
from xml.etree import ElementTree

import numpy as np
import pytest

import qlab
from qlab.guards import QK_K, REVISIONS, encode, fit_sub_blocks
from qlab.views.replay import draw_replay
from qlab.widgets import GuardMap, NanPath, PointerWalk
from qlab.widgets.block_editor import PRESETS


def words(panel):
    assert panel.error is None
    return [node.text for node in ElementTree.fromstring(panel.drawing.svg).findall(".//{*}text")]


def with_zeros(rows=4, at=5):
    weights = qlab.data.real_weights()[:rows]
    weights.reshape(-1, QK_K)[at] = 0
    return weights


def test_the_nan_arises_one_step_after_the_inf():
    path = NanPath(np.zeros(256), "unguarded")
    assert "aborts here" in path.drawing.summary
    seen = []
    for step in range(path.stepper.count):
        path.stepper.value = step
        seen.append((words(path).count("-Inf"), words(path).count("NaN")))
    path.stepper.value = 2
    assert "NaN" not in path.drawing.summary
    path.stepper.value = step
    assert seen == [(0, 0), (0, 0), (0, 0), (1, 0), (1, 16), (1, 16)]
    path.build.value = "release"
    path.stepper.forward.click()
    assert "d = -0, and 209 of the 210 bytes are zero" in path.drawing.summary


def test_an_edit_changes_the_path_at_the_current_step():
    path = NanPath(np.zeros(256), "unguarded")
    path.stepper.value = 4
    path.editor.typed.value = "0.5"
    assert path.stepper.value == 4
    assert "0 of the 16 products" in path.drawing.summary


def test_no_bug_shows_unless_asked_for():
    assert "NaN" not in words(NanPath())
    assert "0 of 11 live" in PointerWalk(with_zeros()).drawing.summary


def test_every_preset_revision_build_and_step_draws():
    path = NanPath()
    for path.editor.preset.value, path.revision.value in product(
        ["zeros", "tiny", "NaN", "outlier"], REVISIONS
    ):
        aborts = qlab.replay(PRESETS[path.editor.preset.value](), path.revision.value).assertion is not None
        for path.build.value in "release", "debug":
            for step in range(path.stepper.count):
                path.stepper.value = step
                assert words(path)
        assert ("abort" in words(path)) == aborts


def test_zeroing_and_threads_change_what_is_lost():
    weights = with_zeros()
    walk = PointerWalk(weights, "zero_guard", chunk=4)
    assert words(walk).count("lost") == 6
    assert walk.threads.index == 0  # a menu whose value is None shows a blank
    walk.threads.label = "many"
    assert words(walk).count("lost") == 2
    walk.pick("zero or restore 0")
    assert np.flatnonzero(walk.run.lost).tolist() == [1, 2, 3, 6, 7]
    walk.pick("zero or restore 0")
    assert np.array_equal(walk.values, weights)
    walk.pick("super-block 5")
    walk.editor.typed.value = "1"
    assert "lost" not in words(walk)
    assert np.array_equal(weights, with_zeros())


def test_the_stepper_shows_the_learners_own_lines():
    def mine(x, y, nb):
        for i in range(nb):
            y[i] = encode(fit_sub_blocks(x))
            x += QK_K // 2

    walk = PointerWalk(with_zeros(), mine)
    walk.stepper.value = 2
    assert "        x += QK_K // 2" in words(walk)
    assert "x moves to weight 128, inside super-block 0" in walk.drawing.summary
    for step in range(walk.stepper.count):
        walk.stepper.value = step
        assert words(walk)
    walk.loop.label = "pointer_fix"
    assert "0 of 11" in walk.drawing.summary


def test_a_live_super_block_that_takes_the_guard_is_not_passed_over():
    weights = with_zeros()
    assert "guard" not in PointerWalk(weights).drawing.summary
    weights[0, :QK_K] *= 1e-20
    assert "The guard reads 1 and writes zeros" in PointerWalk(weights).drawing.summary


@pytest.mark.parametrize(
    ("tiny", "count", "reason"),
    [(1e-25, 256, "was 0"), (1e-35, 16, "1e-30 guard"), (1e-20, 16, "is 1e-20"), (1e-25, 1, "is 0.5")],
)
def test_each_near_miss_of_the_guards_gets_its_own_reason(tiny, count, reason):
    result = qlab.check("past_the_guard", np.r_[np.full(count, tiny), np.full(QK_K - count, 0.5)])
    assert reason in result.message
    assert "max_scale" in result.picture.svg


def test_a_loop_that_fails_or_does_nothing_gets_a_message():
    assert (
        "outside the 3072 weights"
        in PointerWalk(with_zeros(), lambda x, y, nb: fit_sub_blocks(x + 3000)).error
    )
    assert "neither reads nor writes" in PointerWalk(with_zeros(), lambda x, y, nb: None).drawing.summary


def test_a_long_tensor_has_a_map_and_a_huge_one_is_refused():
    walk = PointerWalk(with_zeros(48, 20), "tiny_guard")
    walk.pick("go to 100")
    assert walk.drawing.summary.startswith("y[100] gets 210 zero bytes")
    with pytest.raises(qlab.QlabError, match="1 to 1,024 super-blocks"):
        PointerWalk(np.broadcast_to(np.float32(1), (10**6, 4096)))


def test_a_large_replay_draws_only_where_the_harm_begins():
    weights = np.ones((4096, 256), np.float32)
    weights[3000] = 0
    drawing = draw_replay(qlab.replay(weights, "zero_guard"))
    assert "1,095 of 4,095" in drawing.summary
    assert ">2944<" in drawing.svg
    assert len(drawing.svg) < 50_000


def test_the_maps_two_modes_and_its_cursor():
    guard_map = GuardMap(magnitude=1e-25)
    assert "pointer_fix silently zero" in guard_map.drawing.summary
    guard_map.mode.value = False
    assert "pointer_fix aborts; current silently zero" in guard_map.drawing.summary
    guard_map.mode.value = True
    guard_map.pick("1e-4")
    assert "Q5_K error" in guard_map.drawing.summary
    assert "Q6_K silently zero" in guard_map.drawing.summary
    guard_map.magnitude.value = 1e12
    assert guard_map.drawing.summary.count(" Inf") == 15
    guard_map.magnitude.value = 1e-45
    assert "unguarded aborts" in guard_map.drawing.summary


def test_the_map_follows_the_editor():
    guard_map = GuardMap(magnitude=1)
    before = guard_map.drawing.summary
    guard_map.editor.preset.value = "outlier"
    assert guard_map.drawing.summary != before
    for guard_map.editor.preset.value in "zeros", "NaN":
        assert "needs finite weights" in guard_map.drawing.summary
