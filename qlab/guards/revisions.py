"""The five revisions of llama.cpp's Q6_K quantizer. They share every stage, and differ in their guards."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from qlab.formats import QK_K, Format
from qlab.formats.catalogue import Q6_K
from qlab.guards.pointers import ZERO_BLOCK, InputPointer, OutputPointer, encode, fit_sub_blocks

Loop = Callable[[InputPointer, OutputPointer, int], object]


def loop_without_guard(x: InputPointer, y: OutputPointer, nb: int) -> None:
    for i in range(nb):
        y[i] = encode(fit_sub_blocks(x))
        x += QK_K


def loop_that_stalls(x: InputPointer, y: OutputPointer, nb: int) -> None:
    for i in range(nb):
        fit = fit_sub_blocks(x)
        if fit.max_scale == 0:
            y[i] = ZERO_BLOCK
            continue
        y[i] = encode(fit)
        x += QK_K


def repaired_loop(floor: float) -> Loop:
    def loop(x: InputPointer, y: OutputPointer, nb: int) -> None:
        for i in range(nb):
            fit = fit_sub_blocks(x)
            if abs(fit.max_scale) < floor:
                y[i] = ZERO_BLOCK
                x += QK_K
                continue
            y[i] = encode(fit)
            x += QK_K

    return loop


class Revision(NamedTuple):
    format: Format  # the stages, with this revision's sub-block guard
    loop: Loop  # with its super-block guard
    two_sided: bool = False  # whether nearest_int's assertion has a lower limit too


def with_sub_block_floor(floor: float) -> Format:
    return replace(Q6_K, spec=Q6_K.spec._replace(sub_block_floor=floor, super_block_floor=0.0))


EXACTLY_ZERO = float(np.finfo(np.float32).smallest_subnormal)  # only zero is below this
TODAY = float(np.float32(Q6_K.spec.super_block_floor))  # the sub-block guard has the same floor

REVISIONS = {
    "unguarded": Revision(with_sub_block_floor(EXACTLY_ZERO), loop_without_guard),  # before PR #3010
    "zero_guard": Revision(with_sub_block_floor(EXACTLY_ZERO), loop_that_stalls),  # its first commit
    "tiny_guard": Revision(with_sub_block_floor(1e-30), loop_that_stalls),  # as merged
    "pointer_fix": Revision(with_sub_block_floor(1e-30), repaired_loop(EXACTLY_ZERO)),  # September 2023
    "current": Revision(with_sub_block_floor(TODAY), repaired_loop(TODAY), two_sided=True),  # since 2024
}
