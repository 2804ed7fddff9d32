"""Lesson 03's widget: Q6_K's scale search, trial by trial, on a super-block that you edit."""

import numpy as np

from qlab.errors import QlabError
from qlab.floats import Floats, silently
from qlab.formats import quantize
from qlab.formats.catalogue import Q6_K
from qlab.formats.codes import trial_codes
from qlab.formats.columns import peak
from qlab.formats.k_symmetric import PEAK_LEVELS, grid_search, trial
from qlab.formats.scales import no_offset
from qlab.views.scale_search import Trials, TwoLevels, draw_search
from qlab.views.svg import Drawing, notice
from qlab.widgets.block_editor import BlockEditor
from qlab.widgets.panel import Panel, Stepper


class ScaleSearch(Panel):
    """`.editor` holds the 256 weights, and its picked sub-block is the one searched."""

    def __init__(self, values: object = None) -> None:
        self.editor = BlockEditor(values, "Q6_K", compact=True)
        self.stepper = Stepper(len(PEAK_LEVELS), description="Trial")
        super().__init__(self.editor, self.stepper)
        self.watch(self.editor.position)

    def on_pick(self, key: str) -> None:
        if key.startswith("trial"):
            self.stepper.value = int(key.split()[1])
        else:
            self.editor.pick(key)

    def draw(self) -> Drawing:
        try:
            block = quantize(self.editor.values, "Q6_K").blocks[0]
        except QlabError:
            return notice("There is nothing to search until qlab.quantize accepts the block.", "muted")
        x, j = Q6_K.split(self.editor.values), self.editor.index // Q6_K.sub_block_size
        levels = TwoLevels(Q6_K.fit(x).scale, block["scales"], float(block["d"]), j, search(x[:, [j]]))
        return draw_search(levels, self.stepper.value)


@silently
def search(sub_block: Floats) -> Trials | None:
    """Run the quantizer's own trials on one column, side by side, and keep what each one finds."""
    sub_block = np.ascontiguousarray(sub_block)
    if abs(peak(sub_block)[0]) < np.float32(Q6_K.spec.sub_block_floor):
        return None
    iscales: Floats = np.divide(PEAK_LEVELS, peak(sub_block))
    copies = sub_block.repeat(len(iscales), axis=1)
    codes = trial_codes(copies, iscales, no_offset(len(iscales)), Q6_K.spec)
    levels = codes.T - np.int8(Q6_K.zero_code)
    scales = np.divide(*trial(copies, iscales, Q6_K.zero_code))
    x = sub_block[:, 0].astype(np.float64)
    errors = np.linalg.norm(x * (scales[:, None] * levels - x), axis=1) / np.linalg.norm(x * x)
    _, best_iscale = grid_search(sub_block, peak(sub_block), Q6_K.zero_code)
    return Trials((copies * iscales).T, levels, scales, errors, int(np.argmax(iscales == best_iscale)))
