"""`audit`: is this model safe to quantize, or was it damaged when it was quantized?"""

import functools
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from qlab.errors import QlabError
from qlab.formats import FORMATS, QuantizedTensor
from qlab.formats.checks import as_real_array, real_bits_per_weight, stored_type
from qlab.models.conventions import never_quantized, stored_transposed
from qlab.models.files import WeightFile, load
from qlab.models.findings import KINDS, AuditedTensor, Finding, Report
from qlab.models.marking import FORMAT_BITS, Marks
from qlab.models.runs import merge_runs, might_be_stalled, stalled
from qlab.models.stored import HeldTensor, StoredTensor

MOST_RUNS = 32  # of one kind in one tensor; one more finding counts the rest
MOST_FINDINGS = 10_000  # past this, each kind has one finding for each tensor
_NOT_WEIGHTS = "not floating-point"


def audit(source: Any, *, progress: Callable[[int, int], object] | None = None) -> Report:
    """Search weights for what breaks a quantizer, and quantized ones for signs that one broke.

    `source` is a path that `load` takes, an array, a `QuantizedTensor`, or a dict of the last two.
    `progress` is called now and then with the weights done so far and their total.
    """
    name, tensors = _tensors_of(load(source) if isinstance(source, str | os.PathLike) else source)
    searched = [tensor for tensor in tensors if tensor.set_apart != _NOT_WEIGHTS and tensor.size]
    if not searched:
        raise QlabError(f"There are no floating-point or quantized weights to audit in {name!r}.")
    done, total = 0, sum(tensor.size for tensor in searched)

    def advance(weights: int) -> None:
        nonlocal done
        done += weights
        if progress:
            progress(done, total)

    findings: list[Finding] = []
    outliers: dict[Finding, float] = {}
    for tensor in searched:
        marks = Marks(tensor, advance)
        tensor.zero_blocks = int(np.count_nonzero(marks.found.get("zero", 0)))
        findings += _runs(marks, MOST_RUNS if len(findings) < MOST_FINDINGS else 0)
        if marks.outliers:
            outliers[_outlier(marks)] = float(np.abs(marks.largest_outlier[1]).max())
        if not tensor.set_apart and len(marks.formats) < len(FORMATS):
            findings.append(_row_length(marks))
    findings += sorted(outliers, key=outliers.__getitem__, reverse=True)
    order = list(KINDS)
    findings.sort(key=lambda finding: order.index(finding.kind))
    return Report(name, {tensor.name: tensor for tensor in tensors}, findings)


def _tensors_of(source: Any) -> tuple[str, list[AuditedTensor]]:
    sources: list[StoredTensor] | list[HeldTensor]
    if isinstance(source, WeightFile):
        kind, sources = source.kind, list(source.tensors.values())
        files = {tensor.path for tensor in sources}
        name = (files.pop() if len(files) == 1 else source.path).absolute().name
    else:
        name, arrays = ("tensors", source) if isinstance(source, Mapping) else ("array", {"array": source})
        kind, sources = "", [_held(str(key), values) for key, values in arrays.items()]
    transposed = stored_transposed({t.name: t.shape for t in sources if t.block_size == 1})
    tensors = []
    for tensor in sources:
        flip = tensor.name in transposed and kind != ".gguf"
        shape = tensor.shape[::-1] if flip else tensor.shape
        tensors.append(AuditedTensor(tensor, tensor.name, tensor.type, shape, flip, _set_apart(tensor, kind)))
    return name, tensors


def _held(name: str, values: Any) -> HeldTensor:
    if isinstance(values, QuantizedTensor):
        return HeldTensor.of(name, values)
    try:
        rows = np.reshape(values, 1) if getattr(values, "ndim", 1) == 0 else values
        return HeldTensor.of(name, as_real_array(rows))
    except QlabError as error:
        raise QlabError(f"Cannot audit {name!r:.80}. {error}") from None


def _set_apart(tensor: StoredTensor | HeldTensor, kind: str) -> str | None:
    """Why a tensor will not be quantized. Outside model files, a lone row or a row of integers may be."""
    if tensor.block_size > 1:
        return None
    in_model_file = kind in (".gguf", ".safetensors")
    floats = tensor.type.lower().startswith(("f", "bf"))
    if not floats and isinstance(tensor, StoredTensor) and (in_model_file or tensor.dtype is None):
        return _NOT_WEIGHTS
    if tensor.type.startswith("F8"):
        return "8-bit floats"
    shape = tensor.shape if in_model_file or not tensor.shape else None
    return never_quantized(tensor.name, shape, gguf_name=kind == ".gguf")


def _runs(marks: Marks, most: int) -> Iterator[Finding]:
    tensor, found = marks.tensor, dict(marks.found)
    blank = found.pop("blank", None)
    if blank is not None and stalled(blank.view(np.bool_), marks.per_row):
        found["zero_run"], found["zero"] = blank, found["zero"] & ~blank
    for label, values in found.items():
        if tensor.set_apart and label != "nonfinite":
            continue
        kind, grid = label.removeprefix("part "), values.reshape(-1, marks.per_row)
        for run in merge_runs(grid, most):
            where = run.row, run.block, marks.size, run.rows, run.blocks, run.count
            column, detail = None, ""
            if label == "nonfinite":
                column = run.block * marks.size + int(grid[run.row, run.block]) - 1
            elif label == "part zero":
                detail = "only some of the blocks of 32 in it"
            elif label == "zero" and blank is not None and might_be_stalled(run, *grid.shape):
                detail = "the stalled pointer could leave these bytes too, so compare with the source"
            yield Finding(kind, tensor.name, *where, _hurts(kind, marks, run.marks), column, detail)


def _hurts(kind: str, marks: Marks, bits: int) -> tuple[str, ...]:
    if kind == "zero":
        return ()
    if marks.tensor.source.block_size > 1:
        return (marks.tensor.type,)
    if kind == "nonfinite":
        return tuple(FORMATS)
    return tuple(f.name for f in marks.formats if kind == "tiny" or bits & FORMAT_BITS[f.name])


def _outlier(marks: Marks) -> Finding:
    """One finding for a tensor, at its largest outlier."""
    start, weights = marks.largest_outlier
    sizes = np.abs(weights).astype(np.float64)
    median = np.median(sizes[sizes > 0])
    ratio = sizes.max() / median
    # It hurts where the typical weight beside it is under half a step. An offset spends no codes on a sign.
    hurts = tuple(f.name for f in marks.formats if ratio > 2 * (f.top_code - max(f.zero_code - 1, 0)))
    row, column = divmod(start + int(sizes.argmax()), marks.tensor.row_length)
    detail = f"{weights[sizes.argmax()]:.4g}, median {median:.2g}"
    where = row, column // marks.size, marks.size
    return Finding("outlier", marks.tensor.name, *where, 1, 1, marks.outliers, hurts, column, detail)


def _row_length(marks: Marks) -> Finding:
    rows = marks.tensor.size // marks.tensor.row_length
    where = 0, 0, marks.size, rows, marks.per_row, rows * marks.per_row
    hurts, detail = _substitutes(marks.tensor.row_length)
    return Finding("row_length", marks.tensor.name, *where, hurts, None, detail)


@functools.lru_cache
def _substitutes(length: int) -> tuple[tuple[str, ...], str]:
    """The formats that do not fit rows of this length, and what llama.cpp does about them."""
    hurts = tuple(name for name in FORMATS if stored_type(name, length) != name)
    swaps = ", ".join(
        f"{name} becomes {stored_type(name, length)} ({real_bits_per_weight(name, length):g} bits)"
        for name in hurts
    )
    if length % 32:
        swaps = "a K format becomes F16 (16 bits), and llama-quantize refuses the other formats"
    return hurts, f"rows of {length}, so {swaps}"
