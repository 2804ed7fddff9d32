"""An audit's report, as text for a terminal and as a picture, and one page of it for the audit browser."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from qlab.formats import FORMATS
from qlab.models.findings import KINDS, Finding, Report, Severity
from qlab.models.stored import printable
from qlab.views.palette import Role
from qlab.views.svg import CHAR, LINE, WIDTH, Canvas, Drawing

EXAMPLES = 4  # findings listed for each kind
PAGE = 8  # findings listed in the browser
ROLES: dict[Severity, Role] = {"fault": "fault", "warning": "warning", "note": "ink"}


class Paragraph(NamedTuple):
    text: str
    role: Role = "ink"
    depth: int = 0  # 0 is a heading, 1 is prose under it, and 2 is a finding


def describe_report(report: Report, examples: int | None = EXAMPLES) -> str:
    """Plain text. With examples=None it lists every finding, each on one line."""
    lines = []
    for text, _, depth in _paragraphs(report, examples):
        indent = "  " * depth
        if depth == 1:
            lines += textwrap.wrap(text, 100, initial_indent=indent, subsequent_indent=indent)
        else:
            lines.append(indent + text if depth else "\n" + text)
    return "\n".join(lines).strip()


def draw_report(report: Report) -> Drawing:
    canvas = Canvas()
    _paint(canvas, 0, _paragraphs(report, EXAMPLES))
    return canvas.drawing(describe_report(report))


def draw_overview(report: Report) -> Drawing:
    """The verdict, and what was searched."""
    canvas, paragraphs = Canvas(), list(_overview(report))
    _paint(canvas, 0, paragraphs)
    return canvas.drawing(paragraphs[0].text)


def draw_findings(overview: Drawing, findings: Sequence[Finding], picked: int) -> Drawing:
    """The page of `findings` that holds the picked one, and what that one means."""
    canvas = Canvas()
    y = canvas.place(overview, 0) + 8
    first = picked // PAGE * PAGE
    page = findings[first : first + PAGE]
    width = int(WIDTH / CHAR) - 8
    starts = [(str(first + i + 1), f.kind, printable(f.tensor, 40)[:40]) for i, f in enumerate(page)]
    room = width - sum(max(map(len, column)) for column in zip(("#", "kind", "tensor"), *starts, strict=True))
    rows = [(*start, printable(f.place, room)) for start, f in zip(starts, page, strict=True)]
    roles = [ROLES[finding.severity] for finding in page]
    canvas.table(4, y, ["#", "kind", "tensor", "where"], rows, roles=roles, align="><<<", gap=16)
    for index in range(len(page)):
        canvas.pickable(f"finding {first + index + 1}", 0, y + 23 + index * LINE, WIDTH, LINE)
    canvas.rect(0, y + 23 + (picked - first) * LINE, WIDTH, LINE, "highlight", "ring")
    finding = findings[picked]
    heading = f"{picked + 1} of {len(findings):,}: {finding.kind} ({finding.severity})"
    about = [Paragraph(heading, ROLES[finding.severity]), *_explained([finding], [_line(finding)])]
    _paint(canvas, y + 36 + min(PAGE, len(findings)) * LINE, about)
    return canvas.drawing(f"{overview.summary}\n{heading}, {_line(finding)}")


def _paint(canvas: Canvas, top: float, paragraphs: Iterable[Paragraph]) -> float:
    y = top
    for text, role, depth in paragraphs:
        y += 12 * (depth == 0 and y > top)
        y = canvas.paragraph(14 * depth, y, text, role, bold=depth == 0, mono=depth == 2)
    return y


def _paragraphs(report: Report, examples: int | None) -> Iterator[Paragraph]:
    yield from _overview(report)
    for kind, findings in report.by_kind.items():
        severity, tensors = KINDS[kind].severity, _count(len({f.tensor for f in findings}), "tensor")
        extent = (
            tensors
            if kind == "row_length"
            else f"{_count(sum(f.count for f in findings), 'block')} in {tensors}"
        )
        yield Paragraph(f"{kind} ({severity}): {extent}", ROLES[severity])
        # Tensors with one row length all have the same thing to say.
        alike = kind == "row_length" and examples is not None
        shown = list({f.detail: f for f in findings[::-1]}.values())[::-1] if alike else findings
        lines = [_line(finding) for finding in shown[:examples]]
        if len(lines) < len(findings):
            lines.append(f"and {_count(len(findings) - len(lines), 'more finding')}")
        yield from _explained(findings, lines)


def _overview(report: Report) -> Iterator[Paragraph]:
    tensors = report.tensors.values()
    severities = Counter(finding.severity for finding in report.findings)
    counts = ", ".join(_count(severities[severity], severity) for severity in ROLES)
    role: Role = "fault" if report.faulty else "sound"
    yield Paragraph(
        f"{printable(report.name, 80)}: {'FAULTY' if report.faulty else 'clean'} ({counts})", role
    )
    types = ", ".join(printable(name) for name in dict.fromkeys(tensor.type for tensor in tensors))
    size = f"{_count(len(tensors), 'tensor')}, {_count(sum(t.size for t in tensors), 'weight')} ({types})."
    if transposed := sum(tensor.transposed for tensor in tensors):
        size += f" GPT-2's layout: {transposed} transposed first, as conversion does."
    yield Paragraph(size, "muted", 1)
    reasons, zeros = Counter(t.set_apart for t in tensors if t.set_apart), Counter[str | None]()
    for tensor in tensors:
        zeros[tensor.set_apart] += tensor.zero_blocks
    groups = [
        f"{reason} ({count:,}{', with ' + _count(zeros[reason], 'zero block') if zeros[reason] else ''})"
        for reason, count in reasons.most_common()
    ]
    if groups:
        yield Paragraph(f"Never quantized, so set apart: {', '.join(groups)}.", "muted", 1)


def _explained(findings: Sequence[Finding], lines: Iterable[str]) -> Iterator[Paragraph]:
    kind = KINDS[findings[0].kind]
    hurt = {name for finding in findings for name in finding.hurts}
    names = [name for name in FORMATS if name in hurt] + sorted(hurt - FORMATS.keys())
    hurts = "every format" if hurt == FORMATS.keys() else ", ".join(names) or "no format"
    hurts += ", in those blocks only" * (findings[0].kind == "outlier")
    yield Paragraph(kind.what, "ink", 1)
    yield from (Paragraph(line, "weights", 2) for line in lines)
    yield Paragraph(f"Hurts: {hurts}.", "ink", 1)
    yield Paragraph(f"What to do: {kind.advice}", "ink", 1)
    yield Paragraph(f"Explained in lesson {kind.lesson}.", "muted", 1)


def _line(finding: Finding) -> str:
    parts = "" if finding.kind == "row_length" else finding.place, finding.detail
    return f"{printable(finding.tensor, 120)}: {'; '.join(filter(None, parts))}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
