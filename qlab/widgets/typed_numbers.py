"""Numbers as people type and paste them. What could mean two things is refused, never guessed."""

import re

import numpy as np

from qlab.errors import QlabError
from qlab.floats import Floats
from qlab.formats import as_weights

LONGEST_TEXT = 100_000

SIGNS = str.maketrans({"−": "-", "–": "-", "∞": "inf", "\ufeff": " ", "\u200b": " "})
# What surrounds numbers that were copied from code: x = np.array([...], dtype=float32), np.float32(0.5).
CODE = re.compile(
    r"""^\s*[a-z_]\w*\s*= | \bdtype=[\w.'"<]+ | \bshape=\([\d, ]{0,99}\) | \b(np|numpy|torch|math)\.
    | \b(array|tensor|float\d{0,2})(?=\() | (?<=[\d.])f\b | ```[a-z]*""",
    re.VERBOSE,
)
BETWEEN = re.compile(r"""[\s;\[\](){}"']+""")
DECIMAL_COMMA = r"(\d+|[1-9]\d{0,2}(\.\d{3})+),\d+([eE][+-]?\d+)?"
THOUSANDS_COMMA = r"[1-9]\d{0,2},\d{3}\.\d+"
AMBIGUOUS = {
    r"\.\.\.|…": "stands for numbers that were left out. Print them all with .tolist()",
    rf"(?<![\w.,+-])[+-]?({DECIMAL_COMMA}|{THOUSANDS_COMMA})(?![\w.]|,[\w.+-])": (
        "could be one number or two. Write decimals with a point, and a space after each comma"
    ),
    r"(?<!\w)\([\d.]+\)": "could be a negative number. Write it with a minus sign, or without the brackets",
}


def read_numbers(text: str, count: int) -> Floats:
    """Exactly `count` numbers, separated by commas, semicolons, spaces or new lines, in brackets or not."""
    if len(text) > LONGEST_TEXT:
        raise QlabError(f"That text has {len(text):,} characters, and the limit is {LONGEST_TEXT:,}.")
    text = text.translate(SIGNS)
    for pattern, doubt in AMBIGUOUS.items():
        if found := re.search(pattern, text):
            raise QlabError(f"{found[0]!r:.40} {doubt}.")
    words = BETWEEN.sub(" ", CODE.sub("", text)).replace(",", " ").split()
    numbers = [_read(word, position) for position, word in enumerate(words, 1)]
    if len(numbers) != count:
        raise QlabError(f"Expected {count} number{'s' * (count != 1)}, and found {len(numbers)}.")
    return as_weights(numbers)


def _read(word: str, position: int) -> float:
    try:
        value = float(word)
    except ValueError:
        raise QlabError(f"Cannot read {word!r:.40} (item {position}) as a number.") from None
    if np.isinf(as_weights([value])[0]) and "inf" not in word.lower():
        raise QlabError(f"{word:.40} (item {position}) is beyond float32, whose largest value is 3.4e38.")
    return value
