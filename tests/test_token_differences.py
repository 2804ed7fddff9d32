from xml.etree import ElementTree

import numpy as np
import pytest

import qlab
from qlab.models.scoring import Score
from qlab.widgets import TokenDifferences
from qlab.widgets.token_differences import LIMITS


def score(chunks=1, changes=None):
    losses = np.full(63 * chunks, 2.0)
    for token, loss in (changes or {}).items():
        losses[token] = loss
    return Score(losses, np.zeros((chunks, 128), int), tuple(f" <w{i}>\n" for i in range(losses.size)))


def test_every_control_at_its_extremes():
    panel = TokenDifferences(
        {
            "one token": (score(), score(1, {7: 2.63})),
            "long <b>" * 20: (score(3001), score(3001, {100_000: 1})),
            "broken": (score(), score(1, {3: np.nan, 4: np.inf, 5: 1e30})),
            "equal": (score(), score()),
        }
    )
    assert "7.39 → 7.46 +1.01% ± 1.01%; a token's loss moves by 0.01." in panel.drawing.summary
    assert "Token 7, “ <w7>↵”: loss 2 → 2.63, probability 0.135 → 0.0721." in panel.drawing.summary
    assert "off the axis: 1" in panel.drawing.svg
    panel.axis.value = 3
    assert "off the axis" not in panel.drawing.svg
    for pair in range(4):
        panel.pick(f"pair {pair}")
        for limit in LIMITS:
            for token in (0, 10**9):
                panel.axis.value, panel.stepper.value = limit, token
                assert panel.error is None
                assert len(panel.drawing.live_svg) < 50_000
        assert f"Token {panel.comparison.differences.size - 1}," in panel.drawing.summary
        ElementTree.fromstring(panel.drawing.svg)
        assert ("NaN: 1" in panel.drawing.svg) == (pair == 2)
    panel.pair.value = 1
    panel.children[0].children[2].click()
    assert panel.stepper.value == 100_000
    panel.pick("token 99999")
    assert "Token 99999," in panel.drawing.summary


@pytest.mark.parametrize(
    ("pairs", "words"),
    [
        ({}, "1 to 24 pairs"),
        ([score(), score()], "1 to 24 pairs"),
        ({"a": score()}, "must be a pair"),
        ({"a": (1.0, 2.0)}, "two results of qlab.perplexity"),
        ({"a": (score(), score(2))}, "same text"),
    ],
)
def test_what_cannot_be_compared_is_refused(pairs, words):
    with pytest.raises(qlab.QlabError, match=words):
        TokenDifferences(pairs)
