import numpy as np

import qlab
from qlab.formats.catalogue import Q6_K
from qlab.widgets import ScaleSearch
from qlab.widgets.block_editor import PRESETS
from qlab.widgets.scale_search import search


def test_the_winner_is_the_quantizers_and_has_the_least_error():
    x = Q6_K.split(qlab.data.real_weights()[0])
    fit = Q6_K.fit(x)
    for j in range(x.shape[1]):
        trials = search(x[:, [j]])
        assert trials.scales[trials.winner] == fit.scale[j]
        assert trials.levels[trials.winner].tolist() == (fit.codes[:, j] - 32).tolist()
        assert trials.errors[trials.winner] <= 1.01 * trials.errors.min()


def test_every_preset_draws_at_both_ends():
    panel = ScaleSearch()
    for preset in PRESETS:
        panel.editor.preset.value = preset
        for key in ("trial 18", "sub-block 15", "trial 0", "sub-block 0"):
            panel.pick(key)
            assert panel.error is None
        assert ("no search" in panel.drawing.summary) == (preset in ("zeros", "tiny"))
        assert ("lost" in panel.drawing.summary) == (preset == "small")


def test_any_magnitude_draws():
    panel = ScaleSearch()
    for power in range(-45, 39):
        panel.editor.values = np.linspace(-1, 1, 256) * 10.0**power
        assert panel.error is None
        assert "nan" not in panel.drawing.svg.lower()


def test_the_editor_feeds_the_search_at_the_current_trial():
    panel = ScaleSearch()
    panel.stepper.value = 5
    panel.editor.pick("sub-block 3")
    before = panel.drawing.summary
    assert before.startswith("Sub-block 3. Trial 5 ")
    panel.editor.typed.value = "2"
    assert panel.drawing.summary.startswith("Sub-block 3. Trial 5 ")
    assert "× -128 =" in panel.drawing.summary
    assert "× -128 =" not in before
