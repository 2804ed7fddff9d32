"""The ten formats: their fields, and the place of every bit."""

from collections.abc import Iterator

import numpy as np

from qlab.errors import look_up
from qlab.formats.codes import second_pass
from qlab.formats.format import Format
from qlab.formats.k_offset import fit_with_offset, store_with_offsets
from qlab.formats.k_symmetric import fit_q3k, fit_q6k, store_q3k, store_q6k
from qlab.formats.packing import Piece, strips
from qlab.formats.records import Spec
from qlab.formats.simple_formats import (
    fit_magnitude,
    fit_peak,
    fit_range,
    pick_signed_bytes,
    pick_unsigned,
    store_halves,
)
from qlab.formats.stages import Stages

QK = 32  # weights in a block
QK_K = 256  # weights in a super-block


def struct(fields: str) -> np.dtype[np.void]:
    """A block's fields in order: `name` is a float16, `name:16` 16 bytes, `name:-16` 16 signed bytes."""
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

BY_PEAK = Stages(fit_peak, store_halves, pick_unsigned)
BY_RANGE = Stages(fit_range, store_halves, pick_unsigned)
WITH_OFFSETS = Stages(fit_with_offset, store_with_offsets, second_pass)

# fmt: off
Q4_0 = Format("Q4_0", 2, struct("d qs:16"), Spec(1, QK, top_code=15, zero_code=8), BY_PEAK, NIBBLES)
Q4_1 = Format("Q4_1", 3, struct("d m qs:16"), Spec(1, QK, top_code=15), BY_RANGE, NIBBLES)
Q5_0 = Format("Q5_0", 6, struct("d qh:4 qs:16"), Spec(1, QK, top_code=31, zero_code=16), BY_PEAK, FIVE_BITS)
Q5_1 = Format("Q5_1", 7, struct("d m qh:4 qs:16"), Spec(1, QK, top_code=31), BY_RANGE, FIVE_BITS)
Q8_0 = Format(
    "Q8_0", 8, struct("d qs:-32"), Spec(1, QK, top_code=127),
    Stages(fit_magnitude, store_halves, pick_signed_bytes), code_bits=strips("qs", QK, run=1, width=8),
)
Q2_K = Format(
    "Q2_K", 10, struct("scales:16 qs:64 d dmin"),
    Spec(16, 16, top_code=3, top_count=15, first_nudge=-0.5, trials=16),
    WITH_OFFSETS, code_bits=K_TWO_BITS, substitute="Q4_0",
    count_bits=strips("scales", 32, run=16, width=4),  # scales[j] = | offset j | step j |
)
Q3_K = Format(
    "Q3_K", 11, struct("hmask:32 qs:64 scales:12 d"), Spec(16, 16, top_code=7, zero_code=4, zero_count=32),
    Stages(fit_q3k, store_q3k, second_pass), substitute="Q4_0",
    # Bit b of hmask[j] is the third bit of code j + 32b.
    code_bits=K_TWO_BITS + strips("hmask", QK_K, run=32, width=1, shift=2),
    # Eight bytes of low nibbles, then four bytes of top bit pairs.
    count_bits=strips("scales", 16, run=8, width=4) + strips("scales", 16, run=4, width=2, shift=4, start=8),
)
Q4_K = Format(
    "Q4_K", 12, struct("d dmin scales:12 qs:128"), Spec(8, 32, top_code=15, first_nudge=-1.0, trials=21),
    WITH_OFFSETS, code_bits=K_NIBBLES, count_bits=list(six_bit_counts()), substitute="Q5_0",
)
Q5_K = Format(
    "Q5_K", 13, struct("d dmin scales:12 qh:32 qs:128"),
    Spec(8, 32, top_code=31, first_nudge=-0.5, trials=16),
    WITH_OFFSETS, count_bits=list(six_bit_counts()), substitute="Q5_1",
    # Bit b of qh[j] is the fifth bit of code j + 32b.
    code_bits=K_NIBBLES + strips("qh", QK_K, run=32, width=1, shift=4),
)
Q6_K = Format(
    "Q6_K", 14, struct("ql:128 qh:64 scales:-16 d"), Spec(16, 16, top_code=63, zero_code=32),
    Stages(fit_q6k, store_q6k, second_pass), substitute="Q8_0",
    count_bits=strips("scales", 16, run=1, width=8),
    # ql[j] = | code j+64 | code j | and qh[j] = | j+96 | j+64 | j+32 | j |; again for the second 128 codes.
    code_bits=strips("ql", QK_K, run=64, width=4) + strips("qh", QK_K, run=32, width=2, shift=4),
)
# fmt: on

FORMATS: dict[str, Format] = {f.name: f for f in (Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q2_K, Q3_K, Q4_K, Q5_K, Q6_K)}


def get_format(name: str) -> Format:
    """The format called `name`, in any letter case."""
    return look_up("format", name, FORMATS)
