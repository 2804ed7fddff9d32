"""Every control of lesson 09's three widgets, driven from Python."""

import functools
import itertools

import pytest

import qlab
from qlab.cost import CORES
from qlab.cost.experiment import SIZES, Timing, measure
from qlab.widgets import CacheExperiment, Pipes, Throughput, cache_experiment
from tests.pictures import texts
from tests.simd_learner_kernels import two_rows


def test_the_pipes_follow_every_control():
    pipes, refused = Pipes(two_rows), set()
    assert "two_rows, Q4_0, neoverse-v1: 2.62 cycles" in pipes.drawing.summary
    for (_, kernel), format, core in itertools.product(pipes.kernel.options, pipes.format.options, CORES):
        pipes.kernel.value, pipes.format.value, pipes.core.value = kernel, format, core
        assert pipes.error is None
        if "Bottleneck" in pipes.drawing.summary:
            assert pipes.drawing.summary.startswith(f"{kernel.name}, {format}, {core}: ")
        else:
            refused.add(f"{kernel.name} {core[-2:]}")
    assert refused == {"i8mm n1", "sve n1", "sve256 n1", "sve256 v2"}


def test_only_the_bottleneck_is_marked():
    pipes = Pipes("sve256", "q8_0")
    assert pipes.drawing.summary.endswith("Bottleneck: vector 0, vector 1.")
    assert texts(pipes.drawing).count("3.00 bottleneck") == 2


def test_a_learners_mistake_shows_in_the_panel():
    assert "past the end" in Pipes(lambda n, x, y: x[n].d).error


def gain(panel):
    """Of the last kernel over the first."""
    return float([text for text in texts(panel.drawing) if text.endswith("×")][-1][:-1])


def test_the_gain_fades_with_threads_and_returns_with_bandwidth():
    panel = Throughput("Q8_0", threads=2)
    few = gain(panel)
    panel.threads.value = 64
    many = gain(panel)
    panel.bandwidth.value = 1000
    assert 1 < many < gain(panel) < few < 1.5
    panel.refit()
    assert gain(panel) == many
    panel.model.value = "roofline"
    assert (panel.bandwidth.value, gain(panel)) == (150, 1)
    assert "sve256 21.4" in panel.drawing.summary  # 150 GB/s over 7.02 GB


def test_the_throughput_draws_at_every_extreme():
    panel = Throughput()
    controls = panel.model, panel.format, panel.core, panel.threads, panel.bandwidth
    for values in itertools.product(panel.model.options, panel.format.options, CORES, (1, 64), (25, 1000)):
        for control, value in zip(controls, values, strict=True):
            control.value = value
        assert panel.error is None
        assert panel.drawing.svg.count("<circle") == 15  # ten published figures, and five ratios
        assert ("borrow" in " ".join(texts(panel.drawing))) == (panel.core.value != "neoverse-v1")


@pytest.mark.parametrize("options", [{"threads": 0}, {"threads": 65}, {"format": "Q6_K"}, {"core": "m1"}])
def test_bad_settings_are_refused(options):
    with pytest.raises(qlab.QlabError):
        Throughput(**options)


def test_the_experiment_waits_for_its_button_and_shows_progress(monkeypatch):
    monkeypatch.setattr(cache_experiment, "measure", functools.partial(measure, sizes=SIZES[:1] * len(SIZES)))
    panel, seen = CacheExperiment(), []
    assert panel.drawing.summary == "Nothing measured yet: press Measure."
    panel._picture.observe(lambda change: seen.append(change.new["summary"]), "state")
    panel.start.click()
    assert [summary.split(" done")[0] for summary in seen[:-1]] == [
        f"Measuring: {k} of 21" for k in range(21)
    ]
    assert seen[-1].startswith("Measured on this machine, on 1 thread. float32: ")
    assert not panel.start.disabled


def test_a_stopped_experiment_says_so_and_can_run_again(monkeypatch):
    def short_of_memory(threads):
        yield Timing("float32", SIZES[0], 40.0)
        raise MemoryError("no room")

    monkeypatch.setattr(cache_experiment, "measure", short_of_memory)
    panel = CacheExperiment()
    panel.start.click()
    assert "no room" in panel.error
    assert "50" in texts(panel.drawing)  # the axis has grown to hold a slow machine
    assert not panel.start.disabled
