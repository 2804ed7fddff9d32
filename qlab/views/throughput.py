"""Decoding speed against threads: the published figures, and models of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qlab.cost.published import DECODING, THREADS
from qlab.cost.throughput import Numbers
from qlab.views.palette import Role
from qlab.views.plot import Plot
from qlab.views.svg import Canvas, Drawing

ALL_THREADS = np.arange(1, 65)
ROLES: dict[str, Role] = {"neon": "ink", "neon_dotprod": "muted", "sve256": "decoded", "sve": "decoded"}
_DRAWN = np.array([1, 2, 3, 4, 6, 8, 10, 12, 14, 16, 19, 22, 25, 28, 32, 36, 40, 48, 56, 64])
_THREAD_TICKS = {2.0**k: str(2**k) for k in range(7)}
_RATE_TICKS = {rate: f"{rate:g}" for rate in (0.5, 1, 2, 5, 10, 20, 50, 100, 200)}
_GAIN_TICKS = {gain: f"{gain:.1f}×" for gain in (0.9, 1.0, 1.2, 1.4, 1.6, 1.8, 2.0)}


class Curve(NamedTuple):
    """One kernel, at each of ALL_THREADS."""

    kernel: str
    cycles: float
    rates: Numbers  # tokens per second
    arithmetic: Numbers  # seconds per token


def draw_throughput(curves: Sequence[Curve], format: str, threads: int, remark: str) -> Drawing:
    """Speed, gain over the first curve, and where one token's time goes at this count of threads."""
    canvas = Canvas()
    speed = Plot(canvas, (40, 30, 340, 230), "Tokens per second", "threads", _THREAD_TICKS, _RATE_TICKS)
    gain = Plot(canvas, (465, 30, 340, 230), "Gain over neon", "threads", _THREAD_TICKS, _GAIN_TICKS)
    for plot in (speed, gain):
        canvas.line(plot.x(threads), plot.top, plot.x(threads), plot.bottom, "highlight", dashed=True)
    for curve in curves:
        role, dashed = ROLES[curve.kernel], curve.kernel == "neon_dotprod"
        speed.curve(_DRAWN, curve.rates[_DRAWN - 1], role, dashed=dashed)
        gain.curve(_DRAWN, (curve.rates / curves[0].rates)[_DRAWN - 1], role, dashed=dashed)
    neon, sve = DECODING[format, "NEON"], DECODING[format, "SVE"]
    speed.dots(THREADS, neon, ROLES["neon"])
    speed.dots(THREADS, sve, ROLES["sve"])
    gain.dots(THREADS, np.divide(sve, neon), ROLES["sve"])
    canvas.paragraph(
        0, 304, f"Lines are modelled. Dots are the two published builds, on Neoverse V1. {remark}"
    )
    _breakdown(canvas, curves, threads, 356)
    rates = ", ".join(f"{curve.kernel} {curve.rates[threads - 1]:.1f}" for curve in curves)
    return canvas.drawing(f"Modelled tokens per second in {format}, threads = {threads}: {rates}.")


def _breakdown(canvas: Canvas, curves: Sequence[Curve], threads: int, top: float) -> None:
    left, width, k = 445, 370, threads - 1
    for x, title in (205, "cycles"), (280, "tokens/s"), (340, "gain"), (430, "ms a token"):
        canvas.text(x, top + 14, title, "muted", anchor="end")
    canvas.text(left, top + 14, "arithmetic", "codes")
    canvas.text(left + 80, top + 14, "waiting for memory", "weights")
    for row, curve in enumerate(curves):
        y, role, rate = top + 24 + 25 * row, ROLES[curve.kernel], curve.rates[k]
        canvas.line(0, y + 10, 28, y + 10, role, dashed=curve.kernel == "neon_dotprod", bold=True)
        canvas.text(36, y + 15, curve.kernel, role, mono=True)
        figures = (
            f"{curve.cycles:.2f}",
            f"{rate:.1f}",
            f"{rate / curves[0].rates[k]:.2f}×",
            f"{1e3 / rate:.0f}",
        )
        for x, figure in zip((205, 280, 340, 430), figures, strict=True):
            canvas.text(x, y + 15, figure, role, anchor="end", mono=True)
        whole, busy = width * curves[0].rates[k] / rate, min(curve.arithmetic[k] * rate, 1)
        parts: list[tuple[float, float, Role]] = [(0, busy, "codes"), (busy, 1 - busy, "weights")]
        for start, share, shade in parts:
            canvas.rect(left + whole * start, y, whole * share, 21, shade, "soft")
            if whole * share > 38:
                canvas.text(left + whole * (start + share / 2), y + 15, f"{share:.0%}", anchor="middle")
    canvas.bottom = top + 24 + 25 * 3
