"""Weight magnitude against quantizer: a band for each outcome."""

import math
from collections.abc import Mapping
from itertools import groupby

import numpy as np

from qlab.guards import REVISIONS
from qlab.guards.outcomes import Outcome, Sweep
from qlab.views.palette import Role
from qlab.views.svg import WIDTH, Canvas, Drawing, Style, number

LOWEST, HIGHEST, STEP = -45, 12, 0.75  # powers of ten; a finer map would make dragging a bar lag
MAGNITUDES = np.append(0, 10.0 ** np.arange(LOWEST, HIGHEST + 0.1, STEP))
ZERO, LEFT, RIGHT = 96, 146, WIDTH - 124  # the column for exactly 0, and the ends of the axis
ROW = 20
LOOKS: dict[Outcome, tuple[str, Role, Style]] = {
    Outcome.SOUND: ("sound", "sound", "tint"),
    Outcome.ZERO: ("silently zero", "warning", "tint"),
    Outcome.UNDEFINED: ("undefined", "muted", "soft"),
    Outcome.STALLS: ("stalls", "fault", "tint"),
    Outcome.ABORTS: ("aborts", "fault", "soft"),
    Outcome.INFINITE: ("Inf", "fault", "tint"),
}


def _x(power: float) -> float:
    return LEFT + (RIGHT - LEFT) * (min(max(power, LOWEST), HIGHEST) - LOWEST) / (HIGHEST - LOWEST)


def draw_guard_map(
    sweeps: Mapping[str, Sweep], here: Mapping[str, Sweep], magnitude: float, what: str
) -> Drawing:
    """`sweeps` begin with MAGNITUDES, and those `here` end with the `magnitude` under the cursor."""
    canvas, y, verdicts = Canvas(), 30.0, []
    canvas.text(RIGHT + 10, 18, f"at {number(magnitude, 2)}", bold=True)
    for index, (name, sweep) in enumerate(sweeps.items()):
        if index in (0, len(REVISIONS)):
            y += 28 * bool(index)
            canvas.text(0, y - 10, "Today's formats" if index else "Q6_K's revisions", bold=True)
        canvas.text(ZERO - 6, y + 14, name, anchor="end", mono=True)
        first, *rest = map(Outcome, sweep.outcomes[: len(MAGNITUDES)].tolist())
        _draw_band(canvas, ZERO, LEFT - 4, y, first)
        power = LOWEST - STEP / 2
        for outcome, run in groupby(rest):
            start, power = power, power + len(list(run)) * STEP
            _draw_band(canvas, _x(start), _x(power), y, outcome)
        outcome, error = Outcome(here[name].outcomes[-1]), here[name].errors[-1]
        word, role, _ = LOOKS[outcome]
        verdicts.append(word if outcome else f"error {error:.1%}")
        canvas.text(RIGHT + 10, y + 14, verdicts[-1], role, mono=True)
        y += ROW

    canvas.text((ZERO + LEFT - 4) / 2, y + 18, "0", "muted", anchor="middle", mono=True)
    for power in range(LOWEST + 5, HIGHEST, 5):
        canvas.line(_x(power), y, _x(power), y + 5, "muted")
        canvas.text(_x(power), y + 18, f"1e{power}" if power else "1", "muted", anchor="middle", mono=True)
    canvas.text((LEFT + RIGHT) / 2, y + 38, f"The largest magnitude in {what}", "muted", anchor="middle")
    cursor = _x(math.log10(magnitude))
    canvas.line(cursor, 22, cursor, y + 2, "highlight", dashed=True)
    canvas.text(cursor, 22, "▼", anchor="middle")
    for power in range(LOWEST, HIGHEST + 1):
        canvas.pickable(f"1e{power}", _x(power - 0.5), 28, _x(power + 0.5) - _x(power - 0.5), y - 28)
    told = "; ".join(f"{name} {verdict}" for name, verdict in zip(sweeps, verdicts, strict=True))
    return canvas.drawing(f"With {what} at {number(magnitude, 2)}: {told}.")


def _draw_band(canvas: Canvas, left: float, right: float, y: float, outcome: Outcome) -> None:
    word, role, style = LOOKS[outcome]
    canvas.rect(left, y + 1, right - left, ROW - 3, role, style)
    if right - left > 6.3 * len(word) + 8:
        canvas.text(left + 4, y + 14, word, role if style == "tint" else "ink")
