"""Results, hints, solutions and progress as cards: HTML in the theme's own text colour, and plain text."""

import html
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from qlab.errors import QlabError
from qlab.exercises.comparing import conform, is_packed, numbers, same, wrong_places
from qlab.exercises.judging import Result
from qlab.exercises.kinds import Exercise
from qlab.views import svg
from qlab.views.palette import PALETTE, Role

LABEL = 52  # pixels left of a row of values
LISTED = 32  # numbers of an input that are written out


@dataclass(frozen=True)
class Card:
    """The same content twice: for a notebook, and for a terminal."""

    text: str
    html: str

    def __repr__(self) -> str:
        return self.text

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return {"text/plain": self.text, "text/html": self.html}


def _card(title: str, role: Role, *parts: Card) -> Card:
    style = f"border-left:5px solid {PALETTE[role][1]};padding:4px 12px;overflow-x:auto"
    body = "".join(part.html for part in parts)
    return Card(
        "\n".join([title, *(part.text for part in parts)]),
        f'<div style="{style}"><b>{html.escape(title)}</b>{body}</div>',
    )


def _prose(text: str) -> Card:
    marked = re.sub(r"`([^`\n]+)`", r"<code>\1</code>", html.escape(text))
    return Card(text, f'<div style="margin:6px 0;max-width:56em;white-space:pre-wrap">{marked}</div>')


def _code(text: str) -> Card:
    return Card(text, f'<pre style="margin:6px 0;word-break:normal">{html.escape(text)}</pre>')


def _drawn(picture: Any) -> Card:
    bundle = picture._repr_mimebundle_()
    bundle = bundle[0] if isinstance(bundle, tuple) else bundle
    return Card(bundle["text/plain"], f"<div>{bundle['text/html']}</div>")


def result_card(result: Result) -> Card:
    parts = [_prose(result.message)]
    if result.case:
        inputs = zip(result.labels, result.case, strict=True)
        parts.append(_code("\n".join(f"{label} = {_written(item)}" for label, item in inputs)))
    if result.got is not None:
        summary, *table = _comparison(result.got, result.expected, result.tolerance)
        parts += [summary] if result.picture is not None else [summary, *table]
    if result.picture is not None:
        parts.append(_drawn(result.picture))
    if result.printed:
        parts += [_prose("Your code printed:"), _code(result.printed.rstrip())]
    if result.passed:
        return _card(f"Solved: {result.name}", "sound", *parts)
    parts.append(_prose(f'Stuck? Try `qlab.hint("{result.name}")`, or `qlab.solution("{result.name}")`.'))
    if result.status == "failed":
        return _card(f"Not right yet: {result.name}", "fault", *parts)
    return _card(f"Not solved yet: {result.name}", "muted", *parts)


def _number(value: Any, packed: bool = False) -> str:
    """The fewest digits that tell a number from its neighbours."""
    if packed and value in range(256):
        return f"0x{int(value):02X}"
    if isinstance(value, np.floating):
        plain = value == 0 or 1e-4 <= abs(float(value)) < 1e9
        wide = np.float32(value) if value.itemsize < 4 else value
        return (np.format_float_positional if plain else np.format_float_scientific)(wide, trim="-")
    return str(value)


def _written(item: Any) -> str:
    """An input in a line or two, with runs of one value counted."""
    if hasattr(item, "dequantize"):
        return f"{item.format} tensor of shape {item.shape}, which decodes to {_listed(item.dequantize())}"
    if is_packed(item):
        return f"{numbers(item).size} bytes {_listed(numbers(item), packed=True)}"
    if isinstance(item, np.ndarray):
        return f"{item.dtype} array of shape {item.shape}: {_listed(item)}"
    return _number(item) if isinstance(item, np.generic) else f"{item!r:.300}"


def _listed(array: Any, packed: bool = False) -> str:
    words = np.array([_number(value, packed) for value in array.flat])
    items: list[str] = []
    for run in np.split(words, np.flatnonzero(words[1:] != words[:-1]) + 1):
        items += [f"{run[0]} ({len(run)} times)"] if len(run) > 3 else list(run)
    return f"[{', '.join(items[:LISTED])}{', …' if len(items) > LISTED else ''}]"


def _comparison(got: Any, right: Any, tolerance: tuple[float, Any], part: str = "") -> Iterator[Card]:
    """A sentence on the first difference, and then the values around it."""
    try:
        yours, model = conform(got, right), conform(right, right)
    except QlabError:
        yield _prose(f"The right result is {_written(right)}.")
        return
    if isinstance(model, tuple):
        index = next((i for i in range(len(model)) if not same(yours[i], right[i], *tolerance)), 0)
        yield from _comparison(yours[index], right[index], tolerance, f"Item {index} of the result. ")
    elif not isinstance(model, np.ndarray):
        yield _prose(f"{part}Yours is {got!r:.200}, the right one is {right!r}.")
    else:
        wrong, packed = wrong_places(yours, model, *tolerance).ravel(), is_packed(right)
        first = int(wrong.argmax())
        values = (
            f"is {_number(yours.flat[first], packed)}, the right one is {_number(model.flat[first], packed)}."
        )
        if model.size == 1:
            yield _prose(f"{part}Yours {values}")
            return
        place = f"byte {first}" if packed else f"at {[int(i) for i in np.unravel_index(first, model.shape)]}"
        yield _prose(f"{part}Wrong: {wrong.sum()} of {wrong.size}. The first is {place}: yours {values}")
        yield _side_by_side(yours.ravel(), model.ravel(), wrong, packed)


def _side_by_side(yours: Any, right: Any, wrong: Any, packed: bool) -> Card:
    """One line of values that holds the first wrong one, which has a ring."""
    first = int(wrong.argmax())
    for columns in (18, 16, 12, 8, 6, 4):
        shown = range(len(right))[first - first % columns :][:columns]
        words = [[_number(row[index], packed) for index in shown] for row in (yours, right)]
        width = max(42, 10 + svg.CHAR * max(map(len, words[0] + words[1])))
        if LABEL + columns * width <= svg.WIDTH:
            break
    canvas, marked = svg.Canvas(), [shown.index(first)]
    for column, index in enumerate(shown):
        x = LABEL + (column + 0.5) * width
        canvas.text(x, 14, index, "muted", anchor="middle", mono=True)
        if wrong[index]:
            canvas.text(x, 88, "first" if index == first else "×", "fault", anchor="middle")
    roles: list[Role] = ["fault" if wrong[index] else "ink" for index in shown]
    canvas.text(LABEL - 8, 14, "byte" if packed else "index", "muted", anchor="end")
    canvas.cells(LABEL, 20, words[0], roles, width=width, label="yours", marked=marked)
    canvas.cells(LABEL, 46, words[1], "ink", width=width, label="right", marked=marked)
    return _drawn(
        canvas.drawing(f"From {shown[0]}, yours: {' '.join(words[0])}; right: {' '.join(words[1])}")
    )


def hint_card(exercise: Exercise, asked: int) -> Card:
    hints = [_prose(f"{number}. {hint}") for number, hint in enumerate(exercise.hints[:asked], 1)]
    more = "Run this again for the next."
    last = f'That was the last hint. `qlab.solution("{exercise.name}")` shows a worked solution.'
    title = f"Hint {len(hints)} of {len(exercise.hints)}: {exercise.name}"
    return _card(title, "muted", *hints, _prose(more if asked < len(exercise.hints) else last))


def solution_card(exercise: Exercise, source: str) -> Card:
    return _card(f"A solution: {exercise.name}", "muted", _code(source), _prose(exercise.reasoning))


def _tally(solved: list[bool]) -> tuple[str, Role]:
    return f"{sum(solved)} of {len(solved)} solved", "sound" if all(solved) else "muted"


def lesson_card(solved: Mapping[Exercise, bool]) -> Card:
    lines = [
        f"{'✓' if done else '○'} `{exercise.name}` ({exercise.kind}, {exercise.minutes} minutes)"
        for exercise, done in solved.items()
    ]
    return _card(*_tally(list(solved.values())), _prose("\n".join(lines)))


def course_card(lessons: Mapping[str, Mapping[str, bool]]) -> Card:
    lines = [
        f"Lesson {number}:  "
        + "  ".join(f"{'✓' if done else '○'}\N{NBSP}`{name}`" for name, done in solved.items())
        for number, solved in lessons.items()
    ]
    return _card(*_tally([done for each in lessons.values() for done in each.values()]), *map(_prose, lines))
