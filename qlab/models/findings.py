"""What an audit can find, and the records that it returns."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

from qlab.errors import QlabError, whole_number
from qlab.floats import Floats
from qlab.models.stored import HeldTensor, StoredTensor, decode

Severity = Literal["fault", "warning", "note"]


class Kind(NamedTuple):
    severity: Severity  # only a fault makes a report faulty
    what: str
    advice: str
    lesson: str


KINDS = {
    "nonfinite": Kind(
        "fault",
        "Weights that are NaN or Inf as float32. In a quantized tensor, a stored scale is NaN or Inf.",
        "Check the download's checksum, then convert again from the original, avoiding float16.",
        "04_the_nan_bug",
    ),
    "scale_overflow": Kind(
        "fault",
        "Weights so large that their block's scale or offset does not fit a float16.",
        "Suspect damage: trained weights are rarely this large. If they are real, avoid those formats.",
        "06_guards",
    ),
    "zero_run": Kind(
        "fault",
        "Zero super-blocks run across rows to the end of each quantizer call, as Q6_K's stalled pointer left "
        "them in September 2023. A file alone cannot prove that the source had weights there.",
        "Compare with the unquantized model, or quantize it again with a current llama.cpp.",
        "05_the_missing_pointer",
    ),
    "tiny": Kind(
        "warning",
        "Sub-blocks whose weights are all below 1e-15, but not all zero. Every format loses them.",
        "Usual for untrained tokens and dead experts. If quantizing aborts on them, set them to zero.",
        "06_guards",
    ),
    "scale_underflow": Kind(
        "warning",
        "Weights so small that their block's float16 scale rounds to zero, which loses them.",
        "Harmless if those weights are unused. If not, keep that tensor out of those formats.",
        "06_guards",
    ),
    "zero": Kind(
        "warning",
        "Blocks of zeros, as padding leaves. Every format stores them exactly.",
        "Nothing, if you expect zeros there. They broke Q6_K only in llama.cpp up to 6 September 2023.",
        "04_the_nan_bug",
    ),
    "row_length": Kind(
        "note",
        "Rows that do not hold whole blocks. llama.cpp substitutes a larger type, or fails with --pure.",
        "Expect a larger file than the format's name suggests, or choose a format whose block fits.",
        "03_super_blocks",
    ),
    "outlier": Kind(
        "note",
        "A weight over 16 times as large as at least 24 others in its block. Healthy models have these.",
        "Nothing, unless quality suffers. Then give that tensor a format with more bits.",
        "02_blocks",
    ),
}


@dataclass(frozen=True)
class Finding:
    """Like blocks in one tensor: from (row, block), over `rows` rows and `blocks` blocks of each.

    Rows are those that llama.cpp sees, counted through all the leading axes. Where `count` is not
    rows * blocks, the blocks lie scattered, and (row, block) is the first, or the largest outlier.
    """

    kind: str
    tensor: str
    row: int
    block: int
    block_size: int  # 256 or 32 weights
    rows: int = 1
    blocks: int = 1
    count: int = 1
    hurts: tuple[str, ...] = ()  # the formats that fail on at least one of the blocks
    column: int | None = None  # of the first NaN or Inf, or of the outlier
    detail: str = ""

    @property
    def severity(self) -> Severity:
        return KINDS[self.kind].severity

    @property
    def place(self) -> str:
        """Where it is, in words."""
        if self.kind == "row_length":
            return "every row"
        unit = "super-block" if self.block_size == 256 else "block"
        start = f"{_span('row', self.row, self.rows)}, {_span(unit, self.block, self.blocks)}"
        start += "" if self.column is None else f" (column {self.column})"
        return start if self.count == self.rows * self.blocks else f"{start} and {self.count - 1:,} more"


def _span(word: str, first: int, count: int) -> str:
    return f"{word} {first}" if count == 1 else f"{word}s {first}-{first + count - 1}"


@dataclass
class AuditedTensor:
    """One tensor of a report, the way round that llama.cpp has it."""

    source: StoredTensor | HeldTensor = field(repr=False, compare=False)
    name: str
    type: str
    shape: tuple[int, ...]
    transposed: bool = False
    set_apart: str | None = None  # why it is never quantized; it is then searched only for NaN and Inf
    zero_blocks: int = 0

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def row_length(self) -> int:
        return self.shape[-1] if self.shape else 1

    @property
    def block_size(self) -> int:
        """The unit of its findings: a quantized tensor's own block, or the largest that fits a row."""
        own = self.source.block_size
        return 256 if own == 256 or (own == 1 and self.row_length % 256 == 0) else 32

    def in_row_order(self) -> StoredTensor | HeldTensor:
        source = self.source
        if isinstance(source, StoredTensor):
            if not (self.transposed or source.fortran_order):
                return source
            source = source.mapped()
        return replace(source, items=source.items.T) if self.transposed else source


@dataclass(frozen=True, repr=False)
class Report:
    """An audit's result. It prints as text, and draws itself in a notebook."""

    name: str
    tensors: dict[str, AuditedTensor]
    findings: list[Finding]  # in the order of KINDS, so faults come first

    @property
    def faulty(self) -> bool:
        return any(finding.severity == "fault" for finding in self.findings)

    @cached_property
    def by_kind(self) -> dict[str, list[Finding]]:
        groups: dict[str, list[Finding]] = {}
        for finding in self.findings:
            groups.setdefault(finding.kind, []).append(finding)
        return groups

    def weights(self, tensor: str, row: int, block: int) -> Floats:
        """One block's weights, read again from the source. An uneven row's last block is short."""
        if tensor not in self.tensors:
            raise QlabError(f"There is no tensor called {tensor!r:.80} in this report.")
        audited = self.tensors[tensor]
        length, size, source = audited.row_length, audited.block_size, audited.in_row_order()
        row, block = whole_number("row", row, 0), whole_number("block", block, 0)
        start = row * length + block * size
        if start >= audited.size or block * size >= length:
            raise QlabError(f"A tensor of shape {audited.shape} has no block {block} in row {row}.")
        count, item = min(size, length - block * size), source.block_size
        skipped = start % item  # where the file's blocks are longer than ours
        items = next(source.pieces(start - skipped, start - skipped + max(count, item)))
        return decode(items, source.type)[skipped : skipped + count].copy()

    def as_dict(self) -> dict[str, Any]:
        """Plain data, as `qlab audit --json` prints it."""
        return {
            "name": self.name,
            "faulty": self.faulty,
            "findings": [{**vars(finding), "severity": finding.severity} for finding in self.findings],
            "kinds": {kind: KINDS[kind]._asdict() for kind in self.by_kind},
            "tensors": [
                {key: value for key, value in vars(tensor).items() if key != "source"}
                | {"block_size": tensor.block_size}
                for tensor in self.tensors.values()
            ],
        }

    def __repr__(self) -> str:
        from qlab.views.report import describe_report

        return describe_report(self)

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        from qlab.views.report import draw_report

        return draw_report(self).bundle()
