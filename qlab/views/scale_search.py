"""Q6_K's two levels: the search for one sub-block's scale, and the sixteen scales as they are stored."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from qlab.floats import Floats
from qlab.formats.k_symmetric import PEAK_LEVELS
from qlab.views.block import five_characters
from qlab.views.palette import Role
from qlab.views.svg import WIDTH, Canvas, Drawing, number
from qlab.views.tensor import COLUMN, LEFT, Bars, axis_limit

PLOT = 70


@dataclass(frozen=True)
class Trials:
    """The search in one sub-block, with a row for each trial."""

    products: Floats  # each weight times the trial's multiplier
    levels: NDArray[np.int8]
    scales: Floats
    errors: NDArray[np.float64]  # relative, with each weight counting by its square
    winner: int


@dataclass(frozen=True)
class TwoLevels:
    """A super-block's scales, and the search in one sub-block unless its guard skipped that."""

    fitted: Floats
    counts: NDArray[np.int8]
    d: float
    sub_block: int
    trials: Trials | None


def draw_search(levels: TwoLevels, trial: int) -> Drawing:
    """Trials and sub-blocks can both be picked."""
    canvas = Canvas()
    y = canvas.paragraph(0, 6, f"First, find a scale for sub-block {levels.sub_block}", bold=True)
    if levels.trials:
        search = _draw_trials(canvas, y + 4, levels.trials, trial)
    else:
        search = "Every weight here is below 1e-15, so there is no search, and the scale is 0."
        canvas.paragraph(LEFT, y + 4, search, "warning")
    y = canvas.paragraph(0, 240, "Then quantize the sixteen scales", bold=True)
    return canvas.drawing(f"Sub-block {levels.sub_block}. {search} {_draw_scales(canvas, y + 4, levels)}")


def _draw_trials(canvas: Canvas, y: float, trials: Trials, trial: int) -> str:
    pitch, tallest = (WIDTH - LEFT) / len(PEAK_LEVELS), float(trials.errors.max()) or 1
    canvas.text(LEFT - 8, y + PLOT - 4, "error, %", "muted", anchor="end")
    for k, error in enumerate(trials.errors.tolist()):
        x, rise = LEFT + k * pitch, (PLOT - 18) * error / tallest
        role: Role = "sound" if k == trials.winner else "muted"
        canvas.rect(x + 7, y + PLOT - rise, pitch - 14, rise, role, "solid" if role == "sound" else "tint")
        canvas.text(
            x + pitch / 2, y + PLOT - rise - 4, f"{100 * error:.2f}", role, anchor="middle", mono=True
        )
        canvas.text(x + pitch / 2, y + PLOT + 16, f"{-PEAK_LEVELS[k]:.1f}", role, anchor="middle", mono=True)
        canvas.pickable(f"trial {k}", x, y, pitch, PLOT + 22)
    canvas.text(LEFT - 8, y + PLOT + 16, "peak at −", "muted", anchor="end")
    canvas.rect(LEFT + trial * pitch, y - 2, pitch, PLOT + 24, "highlight", "ring")

    verdict = "It wins." if trial == trials.winner else f"Trial {trials.winner} wins."
    story = (
        f"Trial {trial} stretches the peak to {PEAK_LEVELS[trial]:.1f} and rounds. The best scale for "
        f"those levels is {number(trials.scales[trial])}, with error {trials.errors[trial]:.2%}. {verdict}"
    )
    products = [five_characters(product) for product in trials.products[trial].tolist()]
    y = canvas.cells(LEFT, y + PLOT + 30, products, "weights", width=COLUMN, label="stretched")
    moved = np.flatnonzero(trials.levels[trial] != trials.levels[0]).tolist()
    y = canvas.cells(
        LEFT, y, trials.levels[trial].tolist(), "codes", width=COLUMN, label="level", marked=moved
    )
    canvas.paragraph(LEFT, y + 4, f"{story} A ring marks each level that differs from trial 0's.")
    return story


def _draw_scales(canvas: Canvas, y: float, levels: TwoLevels) -> str:
    j, counts = levels.sub_block, levels.counts.tolist()
    steps = levels.counts * np.float32(levels.d)
    bars = Bars(LEFT, y, WIDTH - LEFT, PLOT, axis_limit(levels.fitted))
    bars.draw(canvas, levels.fitted, "scales")
    bars.ticks(canvas, steps, "decoded")
    roles: list[Role] = [
        "fault" if fitted and not step else "scales"
        for fitted, step in zip(levels.fitted, steps, strict=True)
    ]
    below = canvas.cells(LEFT, y + PLOT + 2, counts, roles, width=COLUMN, label="count")
    canvas.rect(LEFT + j * COLUMN, y, COLUMN, below - y, "highlight", "ring")
    for other in range(len(counts)):
        canvas.pickable(f"sub-block {other}", LEFT + other * COLUMN, y, COLUMN, below - y)
    story = (
        f"Sub-block {j} asked for {number(levels.fitted[j])}, and gets the step "
        f"d × count = {number(levels.d)} × {counts[j]} = {number(steps[j])}."
    )
    if lost := roles.count("fault"):
        story += f" Sub-blocks lost to a step of 0: {lost}."
    canvas.paragraph(LEFT, below + 4, story)
    return story
