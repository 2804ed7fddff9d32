"""The published figures, the models fitted to them, and the live experiment's loops."""

import tracemalloc

import numpy as np
import pytest

import qlab
from qlab.cost import fit, no_overlap, published, roofline, token_work
from qlab.cost.experiment import FORMATS, SIZES, as_bytes, measure
from qlab.cost.host_loops import multiply
from qlab.cost.throughput import MEASURED
from qlab.floats import every_float16


def test_the_figures_give_the_ratios_that_the_pull_request_prints():
    printed = {"Q4_0": [1.28, 1.27, 1.24, 1.20, 1.12], "Q8_0": [1.46, 1.47, 1.42, 1.18, 1.05]}
    for format, ratios in printed.items():
        found = np.divide(published.DECODING[format, "SVE"], published.DECODING[format, "NEON"])
        assert found.round(2).tolist() == ratios
    assert published.BLOCKS_PER_TOKEN == 206_471_168


def test_the_model_is_within_seven_per_cent_and_beats_a_roofline():
    ours, plain = fit(no_overlap), fit(roofline)
    assert np.abs(ours.errors).mean() < np.abs(ours.left_out_errors).mean() <= 0.07
    assert np.abs(plain.errors).mean() > 0.1
    assert (np.abs(ours.errors) > 0.1).reshape(2, 10).sum(axis=1).tolist() == [0, 3]  # as the lesson says


def test_the_search_agrees_with_linear_least_squares_on_a_power_law():
    found = fit(lambda work, scale=1.0, power=1.0: scale / work.compute**power)
    x, y = np.log(found.work.compute), np.log(MEASURED)
    slope, intercept = np.polyfit(x, y, 1)
    assert found.parameters == pytest.approx({"scale": np.exp(intercept), "power": -slope}, rel=1e-5)
    left_out = [np.polyval(np.polyfit(np.delete(x, k), np.delete(y, k), 1), x[k]) for k in range(20)]
    assert found.left_out_errors == pytest.approx(np.exp(left_out - y) - 1, abs=1e-5)


def test_the_rooflines_fit_is_the_best_of_every_place_for_its_corner():
    found = fit(roofline)
    slowdown, bandwidth = np.geomspace(0.5, 4, 300)[:, None, None], np.geomspace(50, 600, 300)[:, None]
    squares = (np.log(roofline(found.work, slowdown, bandwidth) / MEASURED) ** 2).sum(axis=-1)
    assert (np.log1p(found.errors) ** 2).sum() <= squares.min()


@pytest.mark.parametrize("start", [(0.5, 500.0, 20.0), (3.0, 100.0, 300.0)])
def test_the_fit_does_not_depend_on_where_it_starts(start):
    def moved(work, slowdown=start[0], bandwidth=start[1], per_core=start[2]):
        return no_overlap(work, slowdown, bandwidth, per_core)

    assert fit(moved).parameters == pytest.approx(fit(no_overlap).parameters, rel=1e-5)


@pytest.mark.parametrize(
    "model",
    ["roofline", lambda work: 1, lambda work, k: k, lambda work, k=1: -k * work.compute, lambda _, k=1: k],
)
def test_what_is_not_a_model_is_refused(model):
    with pytest.raises(qlab.QlabError, match="A model"):
        fit(model)


def test_the_exercises_roofline_is_the_packages():
    solution = qlab.exercises.EXERCISES["roofline"].solution
    for threads in (1, 64):
        assert solution(3, 34, threads, 200) == pytest.approx(
            roofline(token_work(3, "Q8_0", threads), 1, 200)
        )


@pytest.mark.parametrize("format", FORMATS)
def test_the_timed_loops_really_multiply(format, rng):
    w, a = rng.normal(size=(5, 192)).astype(np.float32), rng.normal(size=(1, 192)).astype(np.float32)
    y, out = as_bytes(a, "float32" if format == "float32" else "Q8_0")[0], np.empty(5, np.float32)
    multiply(as_bytes(w, format), y, every_float16(), 2, out)
    expected = (
        w @ a[0] if format == "float32" else qlab.dot(qlab.quantize(w, format), qlab.quantize(a, "Q8_0"))
    )
    assert out == pytest.approx(expected, abs=1e-4)
    with pytest.raises(ValueError, match="rows must match"):
        multiply(as_bytes(w, format), y[:4], every_float16(), 1, out)


def test_the_experiment_holds_one_matrix_at_a_time():
    size = SIZES[5]
    next(measure(1, SIZES[:1]))  # compiles
    tracemalloc.start()
    timings = list(measure(3, [size, size]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [timing.format for timing in timings[::2]] == list(FORMATS)
    assert size < peak < 1.5 * size
