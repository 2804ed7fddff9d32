"""A super-block loop at one moment: its source, where its two pointers stand, and what it has written."""

import inspect
import textwrap
from typing import Any

import numpy as np

from qlab.floats import Floats
from qlab.formats import QuantizedTensor
from qlab.guards import QK_K, Replay
from qlab.guards.pointers import ENCODE, MOVE, READ, WRITE
from qlab.views.palette import Role
from qlab.views.replay import draw_map
from qlab.views.svg import WIDTH, Canvas, Drawing

WINDOW = 12  # super-blocks on show
LEFT = 60
PITCH = (WIDTH - LEFT) / WINDOW
BOX, GAP = 40, 44  # the height of a super-block, and the room between input and output
CODE_LINE, CODE_LINES, CODE_WIDTH = 17, 12, 58


def moments(run: Replay) -> Any:
    """The events that a reader steps through."""
    return run.events[run.events.action != ENCODE]


def draw_walk(run: Replay, weights: Floats, moment: int = -1, picked: int | None = None) -> Drawing:
    """The walk just after one of its `moments`. With `picked`, super-blocks can be picked and zeroed."""
    canvas, events = Canvas(), moments(run)
    so_far = events[: moment % len(events) + 1] if len(events) else events
    written = run.steps[: np.count_nonzero(so_far.action == WRITE)]
    places = so_far.where[so_far.action != WRITE]
    x = int(places[-1]) if len(places) else 0
    # Until a turn of the loop has written its block, i is that of the next write.
    turn = len(written) - int(len(so_far) > 0 and so_far.action[-1] != READ)
    i = int(run.steps.output[min(max(turn, 0), len(run.steps) - 1)]) if len(run.steps) else 0

    y = _draw_source(canvas, run, int(so_far.line[-1]) if len(so_far) else 0)
    story, role = _story(run, so_far, written, x)
    below = canvas.paragraph(490, 2, story, role)
    verdict, role = _verdict(run)
    below = canvas.paragraph(490, max(below + 8, y - 44), verdict, role, bold=True)

    first = max(0, min(i - WINDOW // 2, len(run.live) - WINDOW))
    y = _draw_memory(canvas, max(y, below, 130) + 34, run, weights, written, first, x, i, picked)
    if len(run.live) > WINDOW:
        draw_map(canvas, y + 8, run, pick="" if picked is None else "go to")
    return canvas.drawing(f"{story} {verdict}")


def _verdict(run: Replay) -> tuple[str, Role]:
    verdict = f"In all: {run.lost.sum()} of {run.live.sum()} live super-blocks lost."
    zeroed = (run.live & ~run.lost)[run.steps.output[run.steps.guarded]].sum()
    verdict += f" The guard reads {zeroed} and writes zeros instead." * bool(zeroed)
    verdict += " A debug build aborts." * bool(run.assertion)
    return verdict, "fault" if run.lost.any() or run.assertion else "warning" if zeroed else "sound"


def _draw_source(canvas: Canvas, run: Replay, line: int) -> float:
    try:
        lines, start = inspect.getsourcelines(run.loop)
    except (OSError, TypeError):
        return canvas.paragraph(0, 0, f"Python has kept no source for {run.name}.", "muted", width=470)
    lines = textwrap.dedent("".join(lines)).splitlines()
    skip = max(0, min(line - start - CODE_LINES // 2, len(lines) - CODE_LINES))
    lines = lines[skip : skip + CODE_LINES]
    canvas.rect(0, 0, 474, CODE_LINE * len(lines) + 8, "grid", "outline")
    for row, text in enumerate(lines):
        if current := start + skip + row == line:
            canvas.rect(1, 4 + row * CODE_LINE, 472, CODE_LINE, "highlight", "tint")
        text = text if len(text) <= CODE_WIDTH else text[: CODE_WIDTH - 1] + "…"
        canvas.text(8, 17 + row * CODE_LINE, text, mono=True, bold=current)
    return CODE_LINE * len(lines) + 8


def _place(position: int) -> str:
    block, inside = divmod(position, QK_K)
    return f"weight {position}, {'inside' if inside else 'the start of'} super-block {block}"


def _story(run: Replay, so_far: Any, written: Any, x: int) -> tuple[str, Role]:
    if not len(so_far):
        return "The loop neither reads nor writes.", "fault"
    if so_far.action[-1] == MOVE:
        return f"x moves to {'the end of the weights' if x == len(run.live) * QK_K else _place(x)}.", "ink"
    if so_far.action[-1] == READ:
        again = len(written) and written.input[-1] == x
        story = f"x {'still ' if again else ''}points at {_place(x)}, so the loop reads that"
        return (f"{story} again.", "fault") if again else (f"{story}.", "ink")
    step = written[-1]
    story = f"y[{step.output}] gets " + ("210 zero bytes." if step.guarded else "the encoded weights.")
    if run.lost[step.output]:
        return f"{story} The weights of super-block {step.output} are lost.", "fault"
    return story, "ink"


def _draw_memory(
    canvas: Canvas, y: float, run: Replay, weights: Floats, written: Any,
    first: int, x: int, i: int, picked: int | None,
) -> float:  # fmt: skip
    """The input above and the output below, with a line from each output to the weights it was made from."""
    shown = range(first, min(first + WINDOW, len(run.live)))
    inputs = weights.reshape(-1, QK_K)[first : shown.stop]
    outputs = QuantizedTensor("Q6_K", run.tensor.blocks.reshape(-1, 1)[first : shown.stop]).dequantize()
    sources = dict(zip(written.output.tolist(), written.input.tolist(), strict=True))
    y += 22 * (picked is not None)
    lower = y + BOX + GAP

    def left_of(block: float) -> float:
        return LEFT + min(max(block - first, 0), len(shown)) * PITCH

    canvas.text(LEFT - 8, y + 24, "input", "weights", anchor="end")
    canvas.text(LEFT - 8, lower + 24, "output", "decoded", anchor="end")
    for block, before, after in zip(shown, inputs, outputs, strict=True):
        left, lost = left_of(block), bool(run.lost[block])
        _draw_super_block(canvas, left, y, before, "weights")
        if block in sources:
            _draw_super_block(canvas, left, lower, after, "fault" if lost else "decoded")
            origin = left_of(sources[block] / QK_K + 0.5)
            canvas.line(origin, y + BOX, left + PITCH / 2, lower, "fault" if lost else "muted")
        else:
            canvas.rect(left + 2, lower, PITCH - 4, BOX, "grid", "outline")
        label = f"▲ i={block}" if block == i else block
        canvas.text(
            left + PITCH / 2, lower + BOX + 16, label, "ink" if block == i else "muted", anchor="middle"
        )
        if block % run.chunk == 0 and run.chunk < len(run.live):
            canvas.line(left, y - 2, left, lower + BOX + 38, "ink", dashed=True)
            canvas.text(left + 4, lower + BOX + 36, f"call {block // run.chunk}", "muted")
        if picked is not None:
            word = "zero it" if run.live[block] else "restore"
            canvas.rect(left + 3, y - 48, PITCH - 6, 20, "muted", "outline")
            canvas.text(left + PITCH / 2, y - 33, word, "muted", anchor="middle")
            canvas.pickable(f"zero or restore {block}", left + 3, y - 48, PITCH - 6, 20)
            canvas.pickable(f"super-block {block}", left, y, PITCH, BOX)
            if block == picked:
                canvas.rect(left + 2, y, PITCH - 4, BOX, "highlight", "ring")
    tip = min(left_of(x / QK_K) + 2, WIDTH - 6)
    canvas.text(tip, y - 3, "▼", anchor="middle", size=16)
    canvas.text(tip - 10, y - 7, "x", anchor="end", mono=True, bold=True, size=15)
    canvas.bottom = lower + BOX + 40
    return canvas.bottom


def _draw_super_block(canvas: Canvas, left: float, y: float, values: Floats, role: Role) -> None:
    """A thumbnail of every 16th value, so that super-blocks can be told apart."""
    sample = np.nan_to_num(values[::16], posinf=0, neginf=0)
    if not values.any():
        lost = role == "fault"
        canvas.cells(
            left + 1,
            y - 1,
            ["lost" if lost else "zeros"],
            "fault" if lost else "muted",
            width=PITCH - 2,
            height=BOX + 2,
        )
        return
    canvas.rect(left + 2, y, PITCH - 4, BOX, role, "tint")
    rises = (sample / (np.abs(sample).max() or 1) * (3 - BOX / 2)).tolist()
    canvas.boxes(((left + 6 + 3.3 * n, y + BOX / 2, 2.2, rise) for n, rise in enumerate(rises)), role)
