"""One super-block's way through Q6_K, from left to right, with a row for each sub-block."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from qlab.guards import Replay
from qlab.guards.assertions import Workings
from qlab.views.palette import Role
from qlab.views.svg import Canvas, Drawing, Value, number

STEPS = PEAKS, FIT, MAX_SCALE, ISCALE, PRODUCTS, COUNTS, STORE = range(7)
ABORTS_AT = {"fitting": FIT, "scaling the scales": COUNTS, "picking codes": STORE}
TOP, ROW, CELL = 112, 19, 82
MIDDLE = TOP + 8 * ROW
HUB = 424  # the left edge of the two values that all sub-blocks share


class Column(NamedTuple):
    step: int
    x: int
    title: str
    role: Role
    values: Sequence[Value]


def last_step(run: Replay, debug: bool) -> int:
    """A debug build gets no further than its first failed assertion."""
    return ABORTS_AT[run.assertion.stage] if debug and run.assertion else STORE


def draw_nan_path(run: Replay, work: Workings, step: int, debug: bool) -> Drawing:
    """All that is known after `step`."""
    canvas = Canvas()
    abort = last_step(run, debug) if debug and run.assertion else None
    skipped = (ISCALE, PRODUCTS, COUNTS) if run.steps.guarded[0] else ()
    for j in range(16):
        canvas.text(18, TOP + j * ROW + 14, j, "muted", anchor="end", mono=True)
    for column in _columns(run, work, abort):
        known = column.step <= step and column.step not in skipped
        _draw_column(canvas, column, known, column.step == step)
    _draw_hub(canvas, work, step, bool(skipped))

    title, story = _story(run, work, step, step in skipped)
    if step == abort:
        title, story = "The debug build aborts here", repr(run.assertion).replace("\n  ", " ")
    y = canvas.paragraph(0, 4, title, "fault" if step == abort else "ink", bold=True)
    canvas.paragraph(0, y, story)
    return canvas.drawing(f"{title}. {story}")


def _columns(run: Replay, work: Workings, abort: int | None) -> list[Column]:
    def unless(where: Sequence[bool], word: str, values: Sequence[Value]) -> list[Value]:
        return [word if there else value for there, value in zip(where, values, strict=True)]

    def failing(step: int, values: Sequence[Value]) -> Sequence[Value]:
        """From the sub-block that aborts onwards, nothing is computed."""
        if step != abort or not run.assertion:
            return values
        j = run.assertion.sub_block
        return [*values[:j], "abort", *[""] * (15 - j)]

    guarded = work.guarded_sub_blocks.tolist()
    sum_xl, sum_ll = (unless(guarded, "skipped", sums.tolist()) for sums in work.winning_sums())
    decoded = run.tensor.dequantize().reshape(16, 16)[range(16), abs(work.x).argmax(axis=0)]
    return [
        Column(PEAKS, 26, "peak", "weights", work.peaks.tolist()),
        Column(FIT, 120, "sum_xl", "scales", failing(FIT, sum_xl)),
        Column(FIT, 204, "sum_ll", "scales", failing(FIT, sum_ll)),
        Column(FIT, 298, "scale", "scales", failing(FIT, work.fit.scale.tolist())),
        Column(PRODUCTS, 558, "iscale × scale", "scales", work.products.ravel().tolist()),
        Column(COUNTS, 648, "count", "scales", failing(COUNTS, work.scales.counts.ravel().tolist())),
        Column(STORE, 738, "decoded", "decoded", failing(STORE, decoded.tolist())),
    ]


def _role(value: Value, otherwise: Role) -> Role:
    if isinstance(value, str):
        return "fault" if value == "abort" else "muted"
    return "fault" if math.isnan(value) else "warning" if math.isinf(value) else otherwise


def _draw_column(canvas: Canvas, column: Column, known: bool, current: bool) -> None:
    role: Role = "ink" if known else "muted"
    canvas.text(column.x + CELL / 2, TOP - 8, column.title, role, anchor="middle", bold=current)
    if known:
        roles = [_role(value, column.role) for value in column.values]
        canvas.cells(column.x, TOP, column.values, roles, width=CELL, height=ROW, per_row=1, digits=3)
    else:
        canvas.rect(column.x + 1, TOP + 1, CELL - 2, 16 * ROW - 2, "grid", "outline")
    if current:
        canvas.rect(column.x, TOP - 1, CELL, 16 * ROW + 2, "highlight", "ring")


def _draw_hub(canvas: Canvas, work: Workings, step: int, guarded: bool) -> None:
    """The 16 scales meet in max_scale, and its inverse goes out to all 16 again."""
    iscale: Value = "guard" if guarded else work.iscale[0]
    boxes = (MAX_SCALE, "max_scale", work.max_scale[0], MIDDLE - 58), (ISCALE, "iscale", iscale, MIDDLE + 32)
    for own, title, value, y in boxes:
        canvas.text(
            HUB + 45, y - 7, title, "ink" if own <= step else "muted", anchor="middle", bold=own == step
        )
        if own <= step:
            canvas.cells(
                HUB, y, [value], _role(value, "scales"), width=90, height=28, marked=[0] * (own == step)
            )
        else:
            canvas.rect(HUB + 1, y + 1, 88, 26, "grid", "outline")
    if step >= ISCALE and not guarded:
        canvas.text(HUB + 45, MIDDLE - 4, "↓ −128 ÷ that", "muted", anchor="middle")
    for middle in range(TOP + ROW // 2, TOP + 16 * ROW, ROW):
        if step >= MAX_SCALE:
            canvas.line(298 + CELL, middle, HUB, MIDDLE - 44)
        if step >= PRODUCTS and not guarded:
            canvas.line(HUB + 90, MIDDLE + 46, 558, middle, _role(iscale, "grid"))


def _story(run: Replay, work: Workings, step: int, skipped: bool) -> tuple[str, str]:
    max_scale, iscale = number(work.max_scale[0]), number(work.iscale[0])
    if skipped:
        return (
            "Skipped",
            "The super-block guard has written 210 zero bytes, so nothing is divided by max_scale.",
        )
    if step == PEAKS:
        return "Read the weights", "A sub-block's peak is its weight of largest magnitude, with its sign."
    if step == FIT:
        story = "Each scale is sum_xl ÷ sum_ll, from the best of 19 trials."
        if guarded := work.guarded_sub_blocks.sum():
            story += f" {guarded} of 16 skip the trials, by a guard on their peak, and get a scale of 0."
        if faulty := [j for j, scale in enumerate(work.fit.scale.tolist()) if math.isnan(scale)]:
            sums = " ÷ ".join(number(each[faulty[0]]) for each in work.winning_sums())
            story += f" In sub-block {faulty[0]}, that is {sums} = NaN."
        return "Fit the sub-blocks", story
    if step == MAX_SCALE:
        after = "The super-block guard is taken." if run.steps.guarded[0] else "No guard stops it here."
        remark = ", because a NaN scale never wins" * any(map(math.isnan, work.fit.scale.tolist()))
        return "Find the largest scale", f"max_scale = {max_scale}{remark}. {after}"
    if step == ISCALE:
        remark = " Dividing by zero is no error in float arithmetic." * bool(work.max_scale[0] == 0)
        return "Divide", f"iscale = −128 ÷ {max_scale} = {iscale}.{remark}"
    if step == PRODUCTS:
        products = work.products.ravel().tolist()
        faulty = [j for j, product in enumerate(products) if math.isnan(product)]
        j = faulty[0] if faulty else 0
        example = f"Sub-block {j}: {iscale} × {number(work.fit.scale[j])} = {number(products[j])}."
        return (
            "Multiply",
            f"{example} {len(faulty)} of the 16 products {'is' if len(faulty) == 1 else 'are'} NaN.",
        )
    if step == COUNTS:
        if work.scaling.fails.any():
            return "Round", "Nothing checks the argument of nearest_int. A NaN comes out as 0, and is gone."
        return "Round", "Every product is in range, and nearest_int turns it into a count."
    d, raw = number(float(run.tensor.blocks["d"].item())), run.tensor.tobytes()
    zeros = int((run.tensor.dequantize() == 0).sum())
    return "Store", (
        f"d = {d}, and {raw.count(0)} of the 210 bytes are zero. {zeros} of the 256 weights decode to zero. "
        "The last column shows what each peak decodes to."
    )
