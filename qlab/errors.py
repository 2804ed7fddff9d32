"""The one exception that qlab raises for bad input, and the checks that every part shares."""

from collections.abc import Mapping
from numbers import Integral
from typing import TypeVar

T = TypeVar("T")


class QlabError(ValueError):
    """Bad input. The message names the cause and, where there is one, the position."""


def brief(value: object) -> str:
    """A value as a message quotes it: on one short line, and an array by its type and shape."""
    if shape := getattr(value, "shape", ()):
        return f"<{type(value).__name__} of shape {shape}>"
    text = " ".join(repr(value).splitlines())
    return text if len(text) <= 60 else f"{text[:59]}…"


def look_up(kind: str, name: object, known: Mapping[str, T]) -> T:
    """The entry called `name`, in any letter case, or an error that lists the known names."""
    for key, entry in known.items():
        if isinstance(name, str) and key.casefold() == name.strip().casefold():
            return entry
    raise QlabError(f"Unknown {kind} {brief(name)}. Choose from: {', '.join(known)}.")


def whole_number(name: str, value: object, least: int = 1) -> int:
    """`value` as an int, or an error that names the argument."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise QlabError(f"{name} must be a whole number, {least} or more; got {brief(value)}.")
    return int(value)
