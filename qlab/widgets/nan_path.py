"""Lesson 04's widget: a super-block that you edit, followed through Q6_K value by value."""

import numpy as np
from ipywidgets import Dropdown

from qlab.errors import look_up
from qlab.guards import QK_K, REVISIONS, replay
from qlab.guards.assertions import Workings
from qlab.views.nan_path import STEPS, draw_nan_path, last_step
from qlab.views.svg import Drawing
from qlab.widgets.block_editor import BlockEditor
from qlab.widgets.panel import Panel, Stepper


class NanPath(Panel):
    """`.editor` holds the 256 weights, all zero if none are given. It opens on the last step."""

    def __init__(self, values: object = None, revision: str = "current") -> None:
        name = look_up("revision", revision, {name: name for name in REVISIONS})
        self.editor = BlockEditor(np.zeros(QK_K) if values is None else values, "Q6_K", compact=True)
        self.revision = Dropdown(
            options=REVISIONS.keys(), value=name, description="Revision", layout={"width": "180px"}
        )
        self.build = Dropdown(options=["debug", "release"], description="Build", layout={"width": "135px"})
        self.stepper = Stepper(len(STEPS), value=STEPS[-1])
        super().__init__(self.editor, [self.revision, self.build, self.stepper])

    def draw(self) -> Drawing:
        revision = REVISIONS[self.revision.value]
        run = replay(self.editor.values, self.revision.value)
        work = Workings(self.editor.values, revision.format, revision.two_sided)
        debug = self.build.value == "debug"
        self.stepper.count = last_step(run, debug) + 1
        return draw_nan_path(run, work, self.stepper.value, debug)
