"""Lesson 10's widget: where two perplexity runs differ, token by token."""

from collections.abc import Mapping

import numpy as np
from ipywidgets import Dropdown

from qlab.errors import QlabError
from qlab.models.scoring import Comparison, Score
from qlab.views.svg import Drawing
from qlab.views.token_differences import draw_differences
from qlab.widgets.panel import Panel, Stepper

MOST_PAIRS = 24
LIMITS = (0.03, 0.3, 3, 30)


class TokenDifferences(Panel):
    """`pairs` maps a label to two results of `qlab.perplexity` on the same text: (before, after)."""

    def __init__(self, pairs: Mapping[str, tuple[Score, Score]]) -> None:
        if not isinstance(pairs, Mapping) or not 1 <= len(pairs) <= MOST_PAIRS:
            raise QlabError(f'Give 1 to {MOST_PAIRS} pairs of scores, as in {{"label": (before, after)}}.')
        for label, pair in pairs.items():
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                raise QlabError(f"{label!r:.60} must be a pair of scores, (before, after).")
        self.pairs = [(str(label), Comparison(*pair)) for label, pair in pairs.items()]
        labels = [(label, index) for index, (label, _) in enumerate(self.pairs)]
        self.pair = Dropdown(options=labels, description="Pair", layout={"width": "340px"})
        axes = [(f"±{limit}", limit) for limit in LIMITS]
        self.axis = Dropdown(options=axes, value=0.3, description="Axis", layout={"width": "180px"})
        self.stepper = Stepper(description="Token")
        largest = self.button("Largest move", self._go_to_largest, "Go to the token whose loss moved most")
        super().__init__([self.pair, self.axis, largest], self.stepper)
        with self.updating():
            self._go_to_largest()

    @property
    def comparison(self) -> Comparison:
        return self.pairs[int(self.pair.value)][1]

    def _go_to_largest(self) -> None:
        self.stepper.value = int(np.abs(self.comparison.differences).argmax())

    def on_pick(self, key: str) -> None:
        kind, index = key.split()
        (self.pair if kind == "pair" else self.stepper).value = int(index)

    def draw(self) -> Drawing:
        self.stepper.count = self.comparison.differences.size
        return draw_differences(self.pairs, self.pair.value, self.stepper.value, self.axis.value)
