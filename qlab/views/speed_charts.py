"""Lesson 09's still charts: the published figures, and how far each model misses them."""

from typing import Any

import numpy as np

from qlab.cost.published import DECODING, POINTS, THREADS
from qlab.cost.throughput import Fit
from qlab.views.charts import Chart, colour
from qlab.views.throughput import ROLES

FORMATS = ("Q4_0", "Q8_0")
COLOURS = {"NEON": colour(ROLES["neon"]), "SVE": colour(ROLES["sve"])}
MARKERS = {"NEON": "o", "SVE": "s"}


def _label(axes: Any, title: str, y_label: str) -> None:
    axes.set_xscale("log", base=2)
    axes.set_xticks(THREADS, map(str, THREADS))
    axes.set(title=title, xlabel="threads", ylabel=y_label, xlim=(1.6, 40))
    axes.grid(axis="y")


def published_chart() -> Chart:
    """Both decoding tables of the pull request, with the gain written at each count of threads."""
    gains = {name: np.divide(DECODING[name, "SVE"], DECODING[name, "NEON"]) for name in FORMATS}
    words = "; ".join(f"{name} {', '.join(f'{gain:.2f}' for gain in gains[name])}" for name in FORMATS)
    with Chart(
        f"Published gain of SVE over NEON at 2 to 32 threads: {words}.", columns=2, sharey=True
    ) as chart:
        for axes, name in zip(chart.axes, FORMATS, strict=True):
            for build in ("SVE", "NEON"):
                line = {"color": COLOURS[build], "marker": MARKERS[build]}
                axes.plot(THREADS, DECODING[name, build], label=f'"{build}" build', **line)
            for threads, rate, gain in zip(THREADS, DECODING[name, "SVE"], gains[name], strict=True):
                axes.text(threads / 1.04, rate + 2.6, f"{gain:.2f}×", ha="center", color=COLOURS["SVE"])
            _label(axes, f"{name}, published", "tokens per second")
            axes.set_ylim(0, 43)
        chart.axes[0].legend(loc="upper left")
    return chart


def errors_chart(*fits: Fit) -> Chart:
    """For each fitted model, its error at each published point."""
    worst = [int(np.abs(each.errors).argmax()) for each in fits]
    summary = " ".join(
        f"{each.model.__name__} misses most, by {each.errors[k]:+.0%}, at {POINTS[k].format} "
        f"{POINTS[k].build} on {POINTS[k].threads} threads."
        for each, k in zip(fits, worst, strict=True)
    )
    with Chart(summary, columns=len(fits), height=320, sharey=True, squeeze=False) as chart:
        for axes, each in zip(chart.axes[0], fits, strict=True):
            axes.axhspan(-10, 10, color=colour("muted"), alpha=0.15, linewidth=0)
            for (name, build), errors in zip(DECODING, each.errors.reshape(len(DECODING), -1), strict=True):
                line = {
                    "color": COLOURS[build],
                    "marker": MARKERS[build],
                    "ls": "-" if name == "Q4_0" else ":",
                }
                axes.plot(THREADS, 100 * errors, label=f'{name} "{build}"', **line)
            _label(axes, each.model.__name__, "model above published, %")
        chart.figure.legend(
            *axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, handlelength=3
        )
    return chart
