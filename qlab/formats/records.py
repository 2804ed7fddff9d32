"""What the stages hand to one another."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qlab.floats import Floats

Blocks = NDArray[np.void]
Bytes = NDArray[np.uint8]
Codes = NDArray[np.int8]


class Spec(NamedTuple):
    """The numbers that set a format apart from others with the same stages."""

    sub_blocks: int
    sub_block_size: int
    top_code: int
    zero_code: int = 0  # the code that stands for zero
    zero_count: int = 0  # the same for the counts of a K format
    top_count: int = 63  # the largest count, where there are offsets
    first_nudge: float = 0.0  # the offset search spreads a sub-block over top_code + this many codes,
    trials: int = 0  # then over 0.1 more, this many times
    sub_block_floor: float = 1e-15  # the guards of Q3_K and Q6_K
    super_block_floor: float = 1e-15


class Fit(NamedTuple):
    """Each sub-block's own best line, in float32: weight = scale * (code - zero_code) + offset."""

    scale: Floats
    offset: Floats
    codes: Codes  # provisional: where a K format's search ended. Empty in the other formats


class Scales(NamedTuple):
    """What the blocks store beside their codes. One block per column."""

    d: Floats  # already rounded to float16
    m: Floats  # likewise: m or dmin, and -0 in a format that has neither
    counts: Codes  # K formats: each sub-block's step in units of d, then its offset in units of dmin
    blank: NDArray[np.bool_]  # the blocks that a guard turns into zero bytes
