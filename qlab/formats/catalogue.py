"""The ten formats: their fields, and the place of every bit."""

from collections.abc import Iterator

import numpy as np

from qlab.errors import look_up
from qlab.formats.k_formats import Q2K, Q3K, Q6K, WithOffsets
from qlab.formats.packing import Piece, strips
from qlab.formats.simple_formats import SignedBytes, Symmetric, WithMinimum
from qlab.formats.stages import Format

QK = 32  # weights in a block
QK_K = 256  # weights in a super-block


def struct(fields: str) -> np.dtype[np.void]:
    """A block's fields in order: `name` is a float16, `name:16` is 16 bytes, `name:-16` is 16 signed bytes."""
    parts = [field.partition(":") for field in fields.split()]
    return np.dtype(
        [
            (name, "i1" if "-" in size else "u1", abs(int(size))) if size else (name, "<f2")
            for name, _, size in parts
        ]
    )


def six_bit_counts() -> Iterator[Piece]:
    """Q4_K's and Q5_K's 8 steps (s) and 8 offsets (o) in 12 bytes. Bit 7 is on the left; j is 0 to 3.

    byte j      | top of s[j+4] |          s[j]             |
    byte j + 4  | top of o[j+4] |          o[j]             |
    byte j + 8  |   rest of o[j+4]    |   rest of s[j+4]    |
    """
    for kind in range(2):
        for j in range(4):
            index, byte = 8 * kind + j, 4 * kind + j
            yield Piece(index, 0, 6, "scales", byte, 0)
            yield Piece(index + 4, 0, 4, "scales", j + 8, 4 * kind)
            yield Piece(index + 4, 4, 2, "scales", byte, 6)


# qs[j] = | code j+16 | code j |, and bit j of qh is the fifth bit of code j.
NIBBLES = strips("qs", QK, run=16, width=4)
FIVE_BITS = NIBBLES + strips("qh", QK, run=1, width=1, shift=4)
# qs[j] = | code j+96 | code j+64 | code j+32 | code j |, and again for the second 128 codes.
K_TWO_BITS = strips("qs", QK_K, run=32, width=2)
# qs[j] = | code j+32 | code j |, and again for each 64 codes.
K_NIBBLES = strips("qs", QK_K, run=32, width=4)

# fmt: off
Q4_0 = Symmetric(
    name="Q4_0", type_id=2, block_size=QK, sub_block_size=QK, top_code=15, zero_code=8,
    dtype=struct("d qs:16"), code_bits=NIBBLES,
)
Q4_1 = WithMinimum(
    name="Q4_1", type_id=3, block_size=QK, sub_block_size=QK, top_code=15,
    dtype=struct("d m qs:16"), code_bits=NIBBLES,
)
Q5_0 = Symmetric(
    name="Q5_0", type_id=6, block_size=QK, sub_block_size=QK, top_code=31, zero_code=16,
    dtype=struct("d qh:4 qs:16"), code_bits=FIVE_BITS,
)
Q5_1 = WithMinimum(
    name="Q5_1", type_id=7, block_size=QK, sub_block_size=QK, top_code=31,
    dtype=struct("d m qh:4 qs:16"), code_bits=FIVE_BITS,
)
Q8_0 = SignedBytes(
    name="Q8_0", type_id=8, block_size=QK, sub_block_size=QK, top_code=127,
    dtype=struct("d qs:-32"), code_bits=strips("qs", QK, run=1, width=8),
)
Q2_K = Q2K(
    name="Q2_K", type_id=10, block_size=QK_K, sub_block_size=16, top_code=3, substitute="Q4_0",
    first_nudge=-0.5, trials=16, top_count=15, squared_error=False,
    dtype=struct("scales:16 qs:64 d dmin"), code_bits=K_TWO_BITS,
    count_bits=strips("scales", 32, run=16, width=4),  # scales[j] = | offset j | step j |
)
Q3_K = Q3K(
    name="Q3_K", type_id=11, block_size=QK_K, sub_block_size=16, top_code=7, zero_code=4, substitute="Q4_0",
    zero_count=32, dtype=struct("hmask:32 qs:64 scales:12 d"),
    # Bit b of hmask[j] is the third bit of code j + 32b.
    code_bits=K_TWO_BITS + strips("hmask", QK_K, run=32, width=1, shift=2),
    # Eight bytes of low nibbles, then four bytes of top bit pairs.
    count_bits=strips("scales", 16, run=8, width=4) + strips("scales", 16, run=4, width=2, shift=4, start=8),
)
Q4_K = WithOffsets(
    name="Q4_K", type_id=12, block_size=QK_K, sub_block_size=32, top_code=15, substitute="Q5_0",
    first_nudge=-1, trials=21,
    dtype=struct("d dmin scales:12 qs:128"), code_bits=K_NIBBLES, count_bits=list(six_bit_counts()),
)
Q5_K = WithOffsets(
    name="Q5_K", type_id=13, block_size=QK_K, sub_block_size=32, top_code=31, substitute="Q5_1",
    first_nudge=-0.5, trials=16,
    dtype=struct("d dmin scales:12 qh:32 qs:128"), count_bits=list(six_bit_counts()),
    # Bit b of qh[j] is the fifth bit of code j + 32b.
    code_bits=K_NIBBLES + strips("qh", QK_K, run=32, width=1, shift=4),
)
Q6_K = Q6K(
    name="Q6_K", type_id=14, block_size=QK_K, sub_block_size=16, top_code=63, zero_code=32, substitute="Q8_0",
    dtype=struct("ql:128 qh:64 scales:-16 d"), count_bits=strips("scales", 16, run=1, width=8),
    # ql[j] = | code j+64 | code j | and qh[j] = | j+96 | j+64 | j+32 | j |, and again for the second 128 codes.
    code_bits=strips("ql", QK_K, run=64, width=4) + strips("qh", QK_K, run=32, width=2, shift=4),
)
# fmt: on

FORMATS: dict[str, Format] = {f.name: f for f in (Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q2_K, Q3_K, Q4_K, Q5_K, Q6_K)}


def get_format(name: str) -> Format:
    """The format called `name`, in any letter case."""
    return look_up("format", name, FORMATS)
