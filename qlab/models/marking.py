"""One pass over a tensor, a piece at a time, that marks each block with what is in it.

A quick look at each block's largest weight clears nearly all of them. Those that come near a float16
limit go through the real quantizers, so a finding names exactly the formats that fail.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qlab.floats import Floats, f32, silently
from qlab.formats import FORMATS, Format, quantize
from qlab.formats.checks import overflowed
from qlab.formats.stages import LARGEST_WEIGHT
from qlab.models.findings import AuditedTensor
from qlab.models.loops import count_below, row_peaks
from qlab.models.stored import decode

TINY = f32(1e-15)  # today's guard
LOST = f32(2**-25)  # below this even the weights themselves round to zero in float16
# No scale rounds to zero above these peaks, by block size. Q8_0's does below 3.8e-6 and Q6_K's below 1.3e-4.
SMALL = {32: f32(4e-6), 256: f32(2.5e-4)}
LARGE = f32(65504)  # and nothing overflows below this one
# An outlier is DWARFS times as large as DWARFED others in its block, which Q4_0 then rounds to zero.
DWARFS, DWARFED = f32(16), 24

FORMAT_BITS = {name: 1 << index for index, name in enumerate(FORMATS)}


class Marks:
    """`.found[label][i]` is not zero where block i of the flattened tensor has that label.

    For a scale's underflow and overflow it holds FORMAT_BITS, and for NaN and Inf the first one's place + 1.
    """

    def __init__(self, tensor: AuditedTensor, advance: Callable[[int], object]) -> None:
        self.tensor, self.size = tensor, tensor.block_size
        self.per_row = -(-tensor.row_length // self.size)
        self.formats = [f for f in FORMATS.values() if tensor.row_length % f.block_size == 0]
        self.found: dict[str, NDArray[Any]] = {}
        self.outliers = 0  # blocks that have one
        self.largest_outlier = 0, np.zeros(32, f32)  # where its 32 weights start, and those weights
        self._start = 0  # the first weight of the piece in hand
        source = tensor.in_row_order()
        for items in source.pieces():
            weights = np.require(decode(items, source.type), requirements=["C", "A"]).view()
            weights.flags.writeable = False  # so that each loop is compiled for one kind of array
            if self.formats:
                self._mark(weights, items)
            else:
                self._mark_uneven(weights)
            self._start += weights.size
            advance(weights.size)

    def _put(self, label: str, values: Any, where: Any = None) -> None:
        """Add marks for the piece in hand. A label takes no memory until it is needed."""
        if values.any():
            if label not in self.found:
                blocks = self.tensor.size // self.tensor.row_length * self.per_row
                # With blocks of 32, a byte holds any mark.
                wide = self.size == 256 and values.dtype != np.bool_
                self.found[label] = np.zeros(blocks, np.uint16 if wide else np.uint8)
            first = self._start // self.size
            marks = self.found[label]
            marks[slice(first, first + len(values)) if where is None else where] |= values.astype(marks.dtype)

    def _by_block(self, values: NDArray[Any], span: int) -> NDArray[Any]:
        """One row for each block, from one value for each `span` weights."""
        return values.reshape(-1, self.size // span)

    @silently
    def _mark(self, weights: Floats, items: NDArray[Any]) -> None:
        halves = row_peaks(weights.view(np.int32).reshape(-1, 16))
        peaks = np.maximum(halves[::2], halves[1::2])
        to_be_quantized = self.tensor.source.block_size == 1 and not self.tensor.set_apart
        if to_be_quantized:
            self._count_outliers(weights.reshape(-1, 32), peaks)
        if (halves if to_be_quantized else peaks).min() > SMALL[256] and peaks.max() < LARGE:
            return
        tops = row_peaks(self._by_block(peaks, 32).view(np.int32))
        bad = np.flatnonzero(~np.isfinite(tops))
        first = np.isfinite(self._by_block(weights, 1)[bad]).argmin(axis=1)
        self._put("nonfinite", first + 1, bad + self._start // self.size)
        if not to_be_quantized:
            self._mark_stored_zeros(tops == 0, items)
            return
        self._put("zero", tops == 0)
        self._put("part zero", self._by_block(peaks == 0, 32).any(axis=1) & (tops != 0))
        self._put("tiny", self._by_block((halves > 0) & (halves < TINY), 16).any(axis=1))
        if (((peaks >= TINY) & (peaks < SMALL[256])) | (peaks >= LARGE)).any():
            for format in self.formats:
                self._try(format, weights, tops if format.block_size == self.size else peaks)

    def _try(self, format: Format, weights: Floats, peaks: Floats) -> None:
        """Quantize the blocks that are small or large enough to be in doubt, and see what happens."""
        underflow, overflow = (peaks >= TINY) & (peaks < LOST), np.isfinite(peaks) & (peaks >= LARGEST_WEIGHT)
        blocks = weights.reshape(-1, format.block_size)
        if (small := (peaks >= LOST) & (peaks < SMALL[format.block_size])).any():
            stored = quantize(blocks[small], format.name, check=False)
            # A zero scale does no harm to equal weights, which an offset can hold by itself.
            errors = row_peaks((stored.dequantize() - blocks[small]).view(np.int32))
            underflow[small] = (stored.blocks["d"][:, 0] == 0) & (errors > peaks[small] / 4)
        if (large := (peaks >= LARGE) & (peaks < LARGEST_WEIGHT)).any():
            stored = quantize(blocks[large], format.name, check=False)
            overflow[large] = overflowed(stored.blocks[:, 0], format)
        for label, hurt in ("scale_overflow", overflow), ("scale_underflow", underflow):
            if hurt.any():
                found = self._by_block(hurt, format.block_size).any(axis=1)
                self._put(label, found * FORMAT_BITS[format.name])

    def _mark_stored_zeros(self, zero: NDArray[np.bool_], items: NDArray[Any]) -> None:
        """A block that decodes to zeros, yet whose codes differ, had weights until its scale underflowed."""
        if (format := FORMATS.get(self.tensor.type)) and zero.any():
            raw = items.view(np.uint8).reshape(len(zero), -1)
            codes = items.view(format.dtype)["ql" if format.name == "Q6_K" else "qs"]
            lost = zero & (codes != codes[:, :1]).any(axis=1)
            self._put("scale_underflow", lost * FORMAT_BITS[format.name])
            if format.name == "Q6_K":
                self._put("blank", ~raw.any(axis=1))  # what its guard writes
            zero = zero & ~lost
        self._put("zero", zero)

    def _mark_uneven(self, weights: Floats) -> None:
        """Rows that no format fits are never quantized, so only NaN and Inf matter."""
        rows, columns = np.divmod(np.flatnonzero(~np.isfinite(weights)) + self._start, self.tensor.row_length)
        blocks, first = np.unique(rows * self.per_row + columns // self.size, return_index=True)
        fresh = self.found["nonfinite"][blocks] == 0 if "nonfinite" in self.found else slice(None)
        self._put("nonfinite", columns[first][fresh] % self.size + 1, blocks[fresh])

    def _count_outliers(self, blocks: Floats, peaks: Floats) -> None:
        dwarfed = count_below(blocks.view(np.int32), (peaks / DWARFS).view(np.int32))
        found = np.flatnonzero(dwarfed >= DWARFED)
        found = found[np.isfinite(peaks[found])]
        if found.size:
            self.outliers += len(np.unique(found * 32 // self.size))
            best = found[peaks[found].argmax()]
            if peaks[best] > np.abs(self.largest_outlier[1]).max():
                self.largest_outlier = self._start + 32 * int(best), blocks[best].copy()
