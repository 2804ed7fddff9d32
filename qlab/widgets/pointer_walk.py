"""Lesson 05's widget: step through a super-block loop, on a tensor whose super-blocks you can zero."""

from typing import Any

import numpy as np
from ipywidgets import Dropdown

from qlab.data import real_weights
from qlab.errors import QlabError, look_up, whole_number
from qlab.formats.catalogue import Q6_K
from qlab.formats.checks import as_real_array, as_weights, check_row_length
from qlab.guards import QK_K, REVISIONS, Replay, replay
from qlab.guards.pointers import WRITE
from qlab.guards.revisions import Loop
from qlab.views.pointer_walk import draw_walk, moments
from qlab.views.svg import Drawing
from qlab.widgets.block_editor import BlockEditor
from qlab.widgets.panel import Panel, Stepper

MOST_SUPER_BLOCKS = 1024


class PointerWalk(Panel):
    """Walk a revision's loop, or your own, over `values`. Threads take `chunk` super-blocks a call.

    `.values` is the tensor as edited, `.run` its replay, and `.editor` holds the picked super-block.
    """

    arrows_pick = False

    def __init__(self, values: object = None, loop: str | Loop = "current", chunk: int = 64) -> None:
        array = as_real_array(real_weights()[:4] if values is None else values)
        check_row_length(array.shape[-1], Q6_K)
        if not 0 < array.size <= MOST_SUPER_BLOCKS * QK_K:
            raise QlabError(
                f"The stepper takes 1 to {MOST_SUPER_BLOCKS:,} super-blocks; got {array.size // QK_K:,}. "
                "Pass some rows, or give the whole tensor to qlab.replay."
            )
        self.values = np.array(as_weights(array), order="C")
        self._blocks = self.values.reshape(-1, QK_K)
        self._before_zeroing = self._blocks.copy()
        self._index = int(self._blocks.any(axis=1).argmin())  # the first of zeros, if there is one
        self._replayed: tuple[object, Replay] | None = None

        loops: dict[str, Any] = {name: name for name in REVISIONS}
        first = loop if callable(loop) else look_up("revision", loop, loops)
        loops = {"your loop": loop} | loops if callable(loop) else loops
        self.loop = Dropdown(
            options=loops.items(), value=first, description="Loop", layout={"width": "160px"}
        )
        self._chunks = {"one": None, "many": whole_number("chunk", chunk)}
        self.threads = Dropdown(options=list(self._chunks), description="Threads", layout={"width": "140px"})
        self.stepper = Stepper()
        self.editor = BlockEditor(
            self._blocks[self._index], "Q6_K", compact=True, label="The picked super-block"
        )
        super().__init__([self.loop, self.threads, self.stepper], below=[self.editor])

    @property
    def run(self) -> Replay:
        chunk = self._chunks[self.threads.value]
        key = self.loop.value, chunk, self.values.tobytes()
        if self._replayed is None or self._replayed[0] != key:
            self._replayed = key, replay(self.values, self.loop.value, chunk=chunk)
        return self._replayed[1]

    def on_pick(self, key: str) -> None:
        action, _, number = key.rpartition(" ")
        self._index = block = int(number)
        if action == "go to":
            events = moments(self.run)
            self.stepper.value = int(np.argmax((events.action == WRITE) & (events.where == block)))
        self.editor.load(self._blocks[block])
        if action == "zero or restore":
            self.editor.values = np.zeros(QK_K) if self._blocks[block].any() else self._restored(block)

    def _restored(self, block: int) -> Any:
        """What a super-block held before it was zeroed. One that never held anything gets real weights."""
        earlier, real = self._before_zeroing[block], real_weights().reshape(-1, QK_K)
        return earlier if earlier.any() else real[block % len(real)]

    def draw(self) -> Drawing:
        self._blocks[self._index] = self.editor.values
        if self.editor.values.any():
            self._before_zeroing[self._index] = self.editor.values
        run, at_end = self.run, self.stepper.value == self.stepper.count - 1
        self.stepper.count = len(moments(run))
        if at_end:
            self.stepper.value = self.stepper.count - 1
        return draw_walk(run, self.values, self.stepper.value, self._index)
