"""Read an answer as people type it, and find where it differs from the right one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from qlab.errors import QlabError


def is_packed(value: Any) -> bool:
    """Whether a value stands for its bytes: bytes themselves, a quantized tensor, or its blocks."""
    records = isinstance(value, np.ndarray | np.void) and value.dtype.names is not None
    return records or isinstance(value, bytes | bytearray | memoryview) or hasattr(value, "dequantize")


def numbers(value: Any) -> NDArray[Any]:
    """`value` as an array of real numbers, or an error that says what it is instead."""
    if is_packed(value):
        return np.frombuffer(value.tobytes() if hasattr(value, "tobytes") else bytes(value), np.uint8)
    try:
        array = np.asarray(value)
        if array.dtype.kind == "U":
            array = np.reshape([_parse(text) for text in array.flat], array.shape)
        if array.dtype.kind in "biuf":
            return array
        if array.dtype.name == "bfloat16" or all(isinstance(item, int | float) for item in array.flat):
            return array.astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        pass
    raise QlabError(f"Expected numbers, but got {_describe(value)}.")


def _parse(text: str) -> float:
    text = text.replace("−", "-")
    return int(text, 0) if "x" in text.lower() or "b" in text.lower() else float(text)


def _describe(value: Any) -> str:
    if value is None or isinstance(value, str):
        return f"{value!r:.60}"
    if isinstance(value, list | tuple):
        return f"a {type(value).__name__} of {len(value)} that does not form an array of numbers"
    return f"a value of type `{type(value).__name__}`"


def _count(array: NDArray[Any], unit: str) -> str:
    if array.ndim > 1:
        return f"an array of shape {array.shape}"
    return f"one {unit}" if array.size == 1 else f"{array.size} {unit}s"


def conform(got: Any, like: Any, any_shape: bool = False) -> Any:
    """`got` in the form of `like` (text, a set, a tuple or an array), or an error that says why not."""
    if isinstance(like, str):
        if not isinstance(got, str):
            raise QlabError(f"Expected text in quotes, but got {_describe(got)}.")
        return got
    if isinstance(like, set | frozenset):
        items = got if isinstance(got, set | frozenset | list | tuple | range | np.ndarray) else [got]
        return {item if isinstance(item, str) else conform(item, 0).item() for item in items}
    if isinstance(like, tuple):
        if not (isinstance(got, tuple | list) or np.ndim(got)) or len(got) != len(like):
            size = f"{len(got)}" if isinstance(got, tuple | list) else _describe(got)
            raise QlabError(f"Expected a tuple of {len(like)} items, but got {size}.")
        return tuple(conform(item, model, any_shape) for item, model in zip(got, like, strict=True))
    array, model = numbers(got), numbers(like)
    if is_packed(like):
        array = array.ravel().view(np.uint8) if array.itemsize == 1 else array.ravel()
    if array.size == model.size == 1:
        return array.reshape(model.shape)
    if array.shape != model.shape and not any_shape:
        unit = "byte" if is_packed(like) else "number"
        raise QlabError(f"Expected {_count(model, unit)}, but got {_count(array, unit)}.")
    return array


def wrong_places(got: NDArray[Any], right: NDArray[Any], relative: float, absolute: Any) -> NDArray[np.bool_]:
    """Where two arrays differ by more than is allowed. Any NaN equals any other, and -0 equals 0."""
    with np.errstate(all="ignore"):
        wide = got.astype(np.float64), right.astype(np.float64)
        return np.asarray(~np.isclose(*wide, rtol=relative, atol=absolute, equal_nan=True))


def same(got: Any, right: Any, relative: float = 0.0, absolute: Any = 0.0) -> bool:
    """Whether `got` says what `right` says."""
    try:
        got, model = conform(got, right), conform(right, right)
    except QlabError:
        return False
    if isinstance(model, tuple):
        return all(same(*pair, relative, absolute) for pair in zip(got, model, strict=True))
    if isinstance(model, np.ndarray):
        return not wrong_places(got, model, relative, absolute).any()
    if isinstance(model, set):
        return set(map(_spelling, got)) == set(map(_spelling, model))
    return _spelling(got) == _spelling(model)


def _spelling(item: object) -> str:
    """Letter case, spaces and the kind of minus sign do not count."""
    text = str(float(item) + 0.0 if isinstance(item, int | float) else item)
    return "".join(text.casefold().replace("−", "-").split()).removesuffix(".0")
