"""Lesson 11's widget: from an audit's findings to their blocks."""

from typing import Any

import numpy as np
from ipywidgets import Dropdown, FloatProgress, Text

from qlab.formats import FORMATS
from qlab.models.auditing import audit
from qlab.models.findings import Finding, Report
from qlab.views.report import draw_findings, draw_overview
from qlab.views.svg import Drawing, notice
from qlab.widgets.block_editor import BlockEditor
from qlab.widgets.panel import Panel, Stepper

ALL = "all"


class AuditBrowser(Panel):
    """Pick a finding, and its block opens in a block editor.

    `source` is a report, or anything that `qlab.audit` takes. `.report`, `.finding` and `.editor` are what
    is on show. Edits change only the editor's copy of the block.
    """

    def __init__(self, source: Any = None) -> None:
        self.report: Report | None = None
        self.path = Text(
            description="Path", placeholder="a GGUF, safetensors, .npy or .npz file, or a folder",
            continuous_update=False, layout={"flex": "1 1 400px"},
        )  # fmt: skip
        self.bar = FloatProgress(max=1, layout={"width": "120px", "visibility": "hidden"})
        self.kind = Dropdown(options=[ALL], description="Kind", layout={"width": "230px"})
        self.stepper = Stepper(description="Finding")
        self.stepper.slider.readout = False  # it counts from 0, and the list from 1
        self.stepper.layout.flex = "1 1 400px"
        self.editor = BlockEditor(formats=True)
        self._opened: Finding | None = None
        self._overview = notice("Type the path of a model, and press Enter.", "muted")
        report = source if source is None or isinstance(source, Report) else audit(source)
        again = self.button("Audit", self._audit_path, "Audit the file at this path, or audit it again")
        super().__init__([self.path, again, self.bar], [self.kind, self.stepper], below=[self.editor])
        self.when(self.path, self._audit_path)
        self.when(self.kind, lambda: setattr(self.stepper, "value", 0))
        if report is not None:
            self.show(report)

    @property
    def findings(self) -> list[Finding]:
        """Those of the chosen kind."""
        return self.report.by_kind.get(self.kind.value, self.report.findings) if self.report else []

    @property
    def finding(self) -> Finding | None:
        return self.findings[self.stepper.value] if self.findings else None

    def show(self, report: Report) -> None:
        """Browse another report."""
        with self.updating():
            self.report, self._opened, self._overview = report, None, draw_overview(report)
            self.kind.options = [ALL, *report.by_kind]
            self.kind.value, self.stepper.value = ALL, 0

    def _audit_path(self) -> None:
        self.bar.value, self.bar.layout.visibility = 0, "visible"
        try:  # a path copied from a file manager comes in quotes
            path = self.path.value.strip().strip("\"'")
            self.show(
                audit(path, progress=lambda done, total: setattr(self.bar, "value", round(done / total, 2)))
            )
        finally:
            self.bar.layout.visibility = "hidden"

    def on_pick(self, key: str) -> None:
        self.stepper.value = int(key.removeprefix("finding ")) - 1

    def draw(self) -> Drawing:
        self.stepper.count = len(self.findings)
        self.editor.layout.display = None if self.findings else "none"
        if self.report is None or self.finding is None:
            return self._overview
        if self.finding is not self._opened:
            self._opened = self.finding
            self._open(self.report, self.finding)
        return draw_findings(self._overview, self.findings, self.stepper.value)

    def _open(self, report: Report, finding: Finding) -> None:
        """Load the block in its own format if it has one, or else in one that it hurts."""
        weights = report.weights(finding.tensor, finding.row, finding.block)
        favourite = "Q4_0" if finding.kind == "outlier" else "Q6_K"
        hurt = sorted(finding.hurts, key=lambda name: name != favourite)
        choices = report.tensors[finding.tensor].type, *hurt, "Q6_K", "Q4_0"
        format = next(
            name for name in choices if name in FORMATS and FORMATS[name].block_size <= finding.block_size
        )
        with self.editor.updating():
            self.editor.load(np.pad(weights, (0, finding.block_size - len(weights))), format)
            self.editor.position.value = (finding.column or 0) % finding.block_size

    def still(self) -> Drawing:
        return super().still() if self.findings else self.drawing
