"""A kernel's trace: the whole of it at a glance, and one step in full."""

import textwrap
from collections.abc import Sequence

import numpy as np

from qlab.kernels.reading import counted, ingredients, name_feed, operand_lanes, telling_steps
from qlab.simd import Predicate, Register, Step, Trace
from qlab.views.feeds import draw_feed
from qlab.views.palette import Role
from qlab.views.registers import (
    GAP,
    LEFT,
    Focus,
    Lanes,
    draw_lanes,
    draw_registers,
    focused,
    result_lanes,
    step_lanes,
)
from qlab.views.svg import CHAR, LINE, PROSE_CHAR, WIDTH, Canvas, Drawing, number

FIRST_STEPS, LAST_STEPS = 12, 3  # of a long trace
CODE_LINE = 18
NO_SOURCE = "(Python kept no source for this line.)"


def title_of(trace: Trace) -> str:
    length = f" at {trace.vl} bits" * any(step.intrinsic.family == "sve" for step in trace.steps[:64])
    return f"{trace.kernel}{length}, {trace.blocks} {trace.format} block{'s' * (trace.blocks != 1)}"


def outcome_of(trace: Trace) -> str:
    if trace.result is None:
        return "stopped by a mistake"
    results = [number(value, 7) for value in np.ravel(trace.result).tolist()]
    return f"result {', '.join(results[:4])}" + ", …" * (len(results) > 4)


def clipped(text: str, characters: float) -> str:
    return text if len(text) <= characters else text[: int(characters) - 1] + "…"


def draw_title(canvas: Canvas, trace: Trace, right: str) -> float:
    canvas.text(0, 14, clipped(title_of(trace), (WIDTH - len(right) * PROSE_CHAR) / CHAR), bold=True)
    canvas.text(WIDTH, 14, right, "muted", anchor="end")
    return LINE + 4


def draw_trace(trace: Trace) -> Drawing:
    """What each step leaves in its register. Bookkeeping is left out, and so is a long trace's middle."""
    canvas, steps, mixes = Canvas(), telling_steps(trace), ingredients(trace)
    y = draw_title(canvas, trace, outcome_of(trace))
    hidden = len(steps) - FIRST_STEPS - LAST_STEPS
    for place, step in enumerate(steps):
        if hidden < 2 or not 0 <= place - FIRST_STEPS < hidden:
            lanes = result_lanes(step, mixes)
            canvas.text(LEFT - 6, y + 16, clipped(step.name, 16), anchor="end", mono=True)
            y = draw_lanes(canvas, y, lanes, lanes.shown(0, 32)) + GAP
        elif place == FIRST_STEPS:
            y = canvas.paragraph(LEFT, y, f"… {hidden:,} more steps …", "muted") + GAP
    warnings = [*trace.notes[:3]]
    if beyond := trace.bytes_past_end:
        warnings.append(f"It reads {beyond} bytes past the end of a row.")
    y = canvas.paragraph(0, y, "\n".join(warnings), "warning")
    cut = " Only the first 32 bytes of each register are shown." * any(
        getattr(step.result, "length", 0) > 256 for step in steps[:FIRST_STEPS]
    )
    advice = f"{len(trace):,} steps with the bookkeeping.{cut} qlab.widgets.LaneStepper(trace) has them all."
    canvas.paragraph(0, y, advice, "muted")
    return canvas.drawing(
        " ".join([f"{title_of(trace)}: {len(trace):,} steps, {outcome_of(trace)}.", *warnings])
    )


def draw_step(
    trace: Trace, step: Step, focus: Focus, mixes: Sequence[int] | None = None,
    *, heading: str = "", fault: str = "", wrong_lane: bool = False,
) -> Drawing:  # fmt: skip
    """The source line, the registers and what fed the picked lane."""
    canvas, registers = Canvas(), step_lanes(step, mixes or ingredients(trace))
    y = draw_title(canvas, trace, heading)
    y = canvas.paragraph(0, y, fault, "fault", bold=True) + GAP * bool(fault)
    y = _draw_intrinsic(canvas, _draw_source(canvas, y, step) + GAP, step)
    bottom = draw_registers(canvas, y, step, registers, focus, wrong=wrong_lane)
    story = tell_lane(trace, step, registers, focus)
    picked, lane = focused(registers, focus)
    if isinstance(picked.value, Register):
        feed = trace.feed(picked.value, lane)
        bottom = draw_feed(canvas, bottom + GAP, trace, feed, every_block=bool(fault) and not wrong_lane)
    canvas.paragraph(0, bottom, story)
    return canvas.drawing(" ".join(filter(None, [f"{title_of(trace)}: {step.name}.", fault, story])))


def _draw_source(canvas: Canvas, y: float, step: Step) -> float:
    """The running line among its neighbours, under the line that called it if it is in a helper."""
    source = step.source
    listing = source.listing or {source.line: NO_SOURCE}
    count = 4 - (len(step.calls) > 1)
    first = max(min(listing), min(source.line - count + 2, max(listing) - count + 1))
    texts = textwrap.dedent("\n".join(listing.get(first + k, "") for k in range(count))).split("\n")
    if len(step.calls) > 1:
        texts = [f"{step.calls[1].text}  ▸ {source.function}:", *(f"    {text}" for text in texts)]
    return draw_code(canvas, y, texts, running=source.line - first + 4 - count)


def draw_code(canvas: Canvas, y: float, lines: Sequence[str], running: int | None) -> float:
    """Lines of source, of which one may be running."""
    canvas.rect(0, y, WIDTH, len(lines) * CODE_LINE + 6, "grid", "tint")
    for place, text in enumerate(lines):
        top = y + 3 + place * CODE_LINE
        role: Role = "ink" if place == running else "muted"
        if place == running:
            canvas.rect(0, top, WIDTH, CODE_LINE, "grid", "soft")
            canvas.rect(0, top, 4, CODE_LINE, "highlight")
        canvas.text(12, top + 13.5, clipped(text, (WIDTH - 16) / CHAR), role, mono=True)
    return y + len(lines) * CODE_LINE + 6


def _draw_intrinsic(canvas: Canvas, y: float, step: Step) -> float:
    """Its name, and what it does."""
    left = max(LEFT, CHAR * len(step.name) + 12)
    canvas.text(0, y + 14, step.name, mono=True, bold=True)
    return canvas.paragraph(left, y, step.intrinsic.summary.replace("`", "")) + GAP


def tell_lane(
    trace: Trace, step: Step, registers: Sequence[Lanes], focus: Focus, working: bool = True
) -> str:
    """The picked lane's value and origin, in a sentence or two."""
    picked, lane = focused(registers, focus)
    if isinstance(picked.value, Predicate):
        active = [k for k, on in enumerate(picked.value.active(picked.size or 1)) if on]
        return f"This predicate switches on {counted('lane', active) if active else 'no lane'}. {step.note}"
    name = f"Lane {lane}" if len(picked.texts) > 1 else "The value"
    name += f" of {picked.name}" * (picked is not registers[-1])
    if (text := " ".join(picked.texts[lane].split())) in ("?", "past"):
        meaning = (
            "is unspecified: Arm allows any value" if text == "?" else "was read past the end of the row"
        )
        return f"{name} {meaning}. {step.note}"
    terms = _working(step, lane) if working and picked is registers[-1] else ""
    fed = name_feed(trace, trace.feed(picked.value, lane)) if isinstance(picked.value, Register) else ""
    origin = f"Fed by {fed}." if fed else "Nothing in the rows fed it."
    resting = picked is registers[-1] and step.runtime and picked.roles[lane] == "muted"
    terms += "inactive, and holds " * bool(resting)
    return f"{name} is {terms}{text}.\n{origin} {step.note}".strip()


def _working(step: Step, lane: int) -> str:
    """A dot product's lane, term by term."""
    if step.intrinsic.instructions not in (("SDOT",), ("SMMLA",)):
        return ""
    c, u, v = (
        [texts[k] for k in lanes]
        for operand, lanes in zip(step.operands[:3], operand_lanes(step, lane), strict=False)
        for texts in [["?" if value is None else str(value) for value in operand.tolist()]]
    )
    terms = [f"({p} × {q})" for p, q in zip(u, v, strict=False)]
    return " + ".join([*c, *terms]) + " = "
