"""A replay at a glance: a cell for each super-block, marked sound, zero or lost."""

import numpy as np

from qlab.guards import Replay
from qlab.views.palette import Role
from qlab.views.svg import WIDTH, Canvas, Drawing, Style

PER_LINE = 64  # what llama.cpp gave to one call
MOST_LINES = 16
LEFT = 60
LOOKS: dict[str, tuple[Role, Style]] = {
    "quantized": ("sound", "soft"),
    "all zero": ("muted", "tint"),
    "lost": ("fault", "solid"),
}


def draw_replay(run: Replay) -> Drawing:
    canvas = Canvas()
    y = canvas.paragraph(0, 0, repr(run), "fault" if run.assertion or run.lost.any() else "ink", bold=True)
    y = draw_map(canvas, y + 6, run)
    if run.assertion:
        canvas.paragraph(0, y + 6, repr(run.assertion), "fault", mono=True)
    return canvas.drawing(repr(run) + f"\n{run.assertion!r}" * bool(run.assertion))


def draw_map(canvas: Canvas, y: float, run: Replay, pick: str = "") -> float:
    """The super-blocks in file order, 64 to a line. A long tensor shows the part where the harm begins."""
    count = len(run.live)
    if not count:
        return y
    first = 0
    if count > PER_LINE * MOST_LINES:
        first = int(run.lost.argmax()) or (run.assertion.super_block if run.assertion else 0)
        first -= first % PER_LINE
    shown = np.arange(first, min(count, first + PER_LINE * MOST_LINES))
    pitch = min(46, (WIDTH - LEFT) / min(count, PER_LINE))
    lefts, tops = LEFT + shown % PER_LINE * pitch, y + (shown - first) // PER_LINE * 22
    lost, live = run.lost[shown], run.live[shown]
    for (role, style), where in zip(LOOKS.values(), (live & ~lost, ~live, lost), strict=True):
        corners = zip(lefts[where].tolist(), tops[where].tolist(), strict=True)
        # A lost cell is lower too, for readers who cannot tell red from green.
        drop = 9 * (role == "fault")
        canvas.boxes(((x + 1, top + drop, pitch - 2, 18 - drop) for x, top in corners), role, style)
    for block, x, top in zip(shown.tolist(), lefts.tolist(), tops.tolist(), strict=True):
        if block % PER_LINE == 0:
            canvas.text(LEFT - 6, top + 14, block, "muted", anchor="end", mono=True)
        if block % run.chunk == 0 and run.chunk < count:
            canvas.line(x, top - 2, x, top + 20, "ink")
        if pick:
            canvas.pickable(f"{pick} {block}", x, top, pitch, 20)

    y, x = float(tops[-1]) + 28, LEFT
    for word, (role, style) in LOOKS.items():
        canvas.rect(x + 1, y + 3 + 6 * (role == "fault"), 10, 13 - 6 * (role == "fault"), role, style)
        canvas.text(x + 16, y + 14, word, "muted")
        x += 34 + 7 * len(word)
    notes = ["One cell is one super-block."]
    notes += ["A bar starts a call."] * (run.chunk < count)
    notes += [f"{len(shown):,} of {count:,} shown."] * (len(shown) < count)
    canvas.text(x + 10, y + 14, " ".join(notes), "muted")
    return y + 20
