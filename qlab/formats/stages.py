"""A quantizer in five stages: split, fit, store the scales, pick codes, pack.

Between `split` and `pack`, weights and codes stand one sub-block per column: (16, 16) for a Q6_K
super-block, (32, 1) for a Q4_0 block. With several blocks, all their first sub-blocks come first.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from qlab.compiler import compiled
from qlab.floats import Floats, f32
from qlab.formats.columns import all_below
from qlab.formats.packing import BitMap, pack, unpack
from qlab.formats.records import Bytes, Codes, Fit, Scales, Spec
from qlab.formats.scales import steps
from qlab.formats.transposing import transpose

# From here a K format's sums overflow. Further up, C zeroes the sub-block and stores a finite scale.
LARGEST_WEIGHT = 1e12


class Stages(NamedTuple):
    """The three stages in which formats differ."""

    fit: Callable[[Floats, Spec], Fit]
    store_scales: Callable[[Fit, Spec], Scales]
    pick_codes: Callable[[Floats, Fit, Scales, Spec], Codes]


@compiled
def tile_size(spec: Spec) -> int:
    """Blocks that go through the stages together: enough to fill the vectors, few enough to stay cached."""
    return 544 if spec.sub_blocks == 1 else 96  # a power of two would put every row on the same cache lines


@compiled
def split(weights: Floats, spec: Spec) -> Floats:
    """From one block per row to one sub-block per column."""
    x = np.empty((spec.sub_block_size, spec.sub_blocks, len(weights)), f32)
    transpose(weights.reshape(x.shape[::-1]), x)
    return x.reshape(spec.sub_block_size, -1)


@functools.cache
def encoder(stages: Stages) -> Callable[[Floats, Spec, BitMap, Bytes], bool]:
    """These stages, compiled into one loop."""
    fit_sub_blocks, store_scales, pick_codes = stages

    @compiled
    def encode(weights: Floats, spec: Spec, layout: BitMap, blocks: Bytes) -> bool:
        """Fill `blocks`. Returns whether they can be trusted: no NaN went in, and nothing overflowed."""
        sound, tile = True, tile_size(spec)
        for start in range(0, len(weights), tile):
            rows = weights[start : start + tile]
            # The first to read a tile waits for memory. A K format's split jumps about, so it goes second.
            if spec.sub_blocks > 1:
                sound &= all_below(rows.ravel(), LARGEST_WEIGHT)
            x = split(rows, spec)
            if spec.sub_blocks == 1:
                sound &= all_below(x.ravel(), LARGEST_WEIGHT)
            fit = fit_sub_blocks(x, spec)
            scales = store_scales(fit, spec)
            codes = pick_codes(x, fit, scales, spec)
            pack(scales, codes, layout, blocks[start : start + tile])
            sound &= all_below(scales.d, np.inf) and all_below(scales.m, np.inf)
        return sound

    return encode


@compiled
def decode(blocks: Bytes, spec: Spec, layout: BitMap, weights: Floats) -> None:
    """Fill `weights` with what the blocks stand for. One rule serves every format."""
    tile = tile_size(spec)
    for start in range(0, len(blocks), tile):
        scales, codes = unpack(blocks[start : start + tile], layout, spec)
        step, offset = steps(scales, spec)
        x = np.empty((len(codes), len(step)), f32)
        for i in range(len(codes)):
            for j in range(len(step)):
                x[i, j] = step[j] * (f32(codes[i, j]) - f32(spec.zero_code)) + offset[j]
        shape = spec.sub_block_size, spec.sub_blocks, len(scales.d)
        transpose(x.reshape(shape), weights[start : start + tile].reshape(shape[::-1]))
