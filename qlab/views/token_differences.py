"""Pairs of perplexity runs on one scale, and one pair token by token."""

import math
from collections.abc import Sequence

import numpy as np

from qlab.models.scoring import SCORED, Comparison
from qlab.models.stored import printable
from qlab.views.palette import Role
from qlab.views.svg import LINE, WIDTH, Canvas, Drawing, number

PAGE = 4 * SCORED  # tokens in the picture at a time
LEFT, PLOT = 56, 170
LABEL = 30  # characters
SCALE_LEFT, DECADE, DECADES = 545, 54, range(-2, 3)  # the scale of mean differences, from 0.01 to 100


def draw_differences(
    pairs: Sequence[tuple[str, Comparison]], chosen: int, token: int, limit: float
) -> Drawing:
    """The bars' axis runs from -limit to limit. Pairs and tokens can both be picked."""
    canvas = Canvas()
    y = _draw_pairs(canvas, pairs, chosen)
    label, pair = pairs[chosen]
    y = canvas.paragraph(0, y + 14, f"{printable(label, LABEL)}: the change in each token's loss", bold=True)
    y = _draw_tokens(canvas, y + 14, pair, token, limit)
    story = _draw_token(canvas, y + 8, pair, token)
    lines = [
        f"{printable(name, LABEL)}: perplexity {' '.join(_figures(each))}; a token's loss moves by "
        f"{number(each.typical, 2)}."
        for name, each in pairs
    ]
    return canvas.drawing("\n".join([*lines, f"On show: {printable(label, LABEL)}. {story}"]))


def _figures(pair: Comparison) -> tuple[str, str]:
    values = " → ".join(
        f"{value:.2f}" if value < 1000 else number(value, 3)
        for value in (pair.before.value, pair.after.value)
    )
    if abs(pair.change) < 0.5:
        return values, f"{pair.change:+.2%} ± {pair.error:.2%}"
    return values, f"× {number(pair.change + 1, 3)}"


def _draw_pairs(canvas: Canvas, pairs: Sequence[tuple[str, Comparison]], chosen: int) -> float:
    top = 2 * LINE
    bottom = top + len(pairs) * (LINE + 4)
    canvas.text(SCALE_LEFT, 14, "mean move of a token's loss", "muted")
    for x, heading in ((382, "perplexity"), (SCALE_LEFT - 26, "change")):
        canvas.text(x, top - 7, heading, "muted", anchor="end")
    for k, power in enumerate(DECADES):
        canvas.text(SCALE_LEFT + k * DECADE, top - 7, 10.0**power, "muted", anchor="middle", mono=True)
        canvas.line(SCALE_LEFT + k * DECADE, top, SCALE_LEFT + k * DECADE, bottom)
    for row, (label, pair) in enumerate(pairs):
        y = top + row * (LINE + 4)
        canvas.text(6, y + 17, printable(label, LABEL)[:LABEL], mono=True)
        for x, figure in zip((382, SCALE_LEFT - 26), _figures(pair), strict=True):
            canvas.text(x, y + 17, figure, anchor="end", mono=True)
        role: Role = "decoded" if math.isfinite(pair.typical) else "fault"
        decades = math.log10(max(pair.typical, 10.0 ** DECADES[0])) - DECADES[0] if role == "decoded" else 0
        length = DECADE * min(decades, len(DECADES) - 0.9)
        canvas.rect(SCALE_LEFT, y + 5, length, LINE - 6, role, "soft")
        canvas.text(SCALE_LEFT + length + 5, y + 17, number(pair.typical, 2), role, mono=True)
        canvas.pickable(f"pair {row}", 0, y, WIDTH, LINE + 4)
    canvas.rect(0, top + chosen * (LINE + 4), WIDTH, LINE + 4, "highlight", "ring")
    return bottom


def _draw_tokens(canvas: Canvas, top: float, pair: Comparison, token: int, limit: float) -> float:
    first = token // PAGE * PAGE
    moves = pair.differences[first : first + PAGE]
    pitch, middle = (WIDTH - LEFT) / len(moves), top + PLOT / 2
    for y, level in ((top, f"+{limit:g}"), (middle, "0"), (top + PLOT, f"-{limit:g}")):
        canvas.line(LEFT, y, WIDTH, y)
        canvas.text(LEFT - 8, y + 4, level, "muted", anchor="end", mono=True)
    canvas.text(LEFT - 8, top + PLOT / 4 + 4, "worse", "muted", anchor="end")
    canvas.text(LEFT - 8, middle + PLOT / 4 + 4, "better", "muted", anchor="end")
    for start in range(0, len(moves), SCORED):
        canvas.line(LEFT + start * pitch, top, LEFT + start * pitch, top + PLOT + LINE)
        canvas.text(LEFT + start * pitch + 5, top + PLOT + 17, f"chunk {(first + start) // SCORED}", "muted")
    heights = (np.nan_to_num(moves, nan=limit).clip(-limit, limit) * (-PLOT / 2 / limit)).tolist()
    lost, cut = np.isnan(moves), np.abs(moves) > limit
    kinds: dict[Role, np.ndarray] = {"decoded": ~lost & ~cut, "warning": cut, "fault": lost}
    for role, marked in kinds.items():
        places = np.flatnonzero(marked).tolist()
        canvas.boxes(((LEFT + i * pitch, middle, pitch * 0.75, heights[i]) for i in places), role)
    for i in range(len(moves)):
        canvas.pickable(f"token {first + i}", LEFT + i * pitch, top, pitch, PLOT)
    canvas.rect(
        LEFT + (token - first) * pitch - 2, top - 3, pitch * 0.75 + 4, PLOT + 6, "highlight", "outline"
    )
    if lost.any():
        canvas.text(WIDTH, top - 14, f"NaN: {lost.sum()}", "fault", anchor="end")
    if cut.any():
        canvas.text(
            WIDTH - 80 * bool(lost.any()), top - 14, f"off the axis: {cut.sum()}", "warning", anchor="end"
        )
    return top + PLOT + LINE


def _draw_token(canvas: Canvas, y: float, pair: Comparison, token: int) -> str:
    pieces = pair.before.pieces
    context = "".join(pieces[token // SCORED * SCORED : token])[-70:].replace("\n", "↵")
    piece = printable(pieces[token].replace("\n", "↵"), 24)
    canvas.text(0, y + 14, f"…{printable(context)[-70:]}[{piece[:24]}]", mono=True)
    before, after = (float(score.losses[token]) for score in (pair.before, pair.after))
    story = (
        f"Token {token}, “{piece}”: loss {number(before)} → {number(after)}, "
        f"probability {number(math.exp(-before), 3)} → {number(math.exp(-after), 3)}."
    )
    canvas.paragraph(0, y + LINE + 2, story)
    return story
