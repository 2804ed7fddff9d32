"""The SVE kernels: PR #7433's, which assumes 256 bits, and today's, which asks."""

from typing import Any

from qlab.kernels.declaring import kernel
from qlab.kernels.portable import ZERO, odd_block, portable_loop
from qlab.simd import Block, Predicate, Row, Scalar, note
from qlab.simd.sve import (
    SV_VL16,
    SV_VL32,
    svadd_f32_x,
    svadd_s8_x,
    svaddv_f32,
    svand_n_u8_m,
    svand_n_u8_x,
    svcntb,
    svcvt_f32_s32_x,
    svdot_s32,
    svdup_n_f32,
    svdup_n_f32_m,
    svdup_n_f32_z,
    svdup_n_s32,
    svld1_s8,
    svld1_u8,
    svld1rq_u8,
    svlsr_n_u8_m,
    svlsr_n_u8_x,
    svmla_f32_m,
    svmla_n_f32_x,
    svnot_b_z,
    svptrue_b8,
    svptrue_pat_b8,
    svreinterpret_s8_u8,
    svsub_n_s8_x,
)


def load_weights(pg: Predicate, block: Block) -> Any:
    """A block's 32 elements in one register, as signed bytes."""
    if block.format == "Q8_0":
        return svld1_s8(pg, block.qs)
    first_16 = svptrue_pat_b8(SV_VL16)
    the_rest = svnot_b_z(pg, first_16)
    codes = svld1rq_u8(pg, block.qs)  # the 16 packed bytes, in both halves
    codes = svand_n_u8_m(first_16, codes, 0x0F)
    codes = svlsr_n_u8_m(the_rest, codes, 4)
    return svsub_n_s8_x(pg, svreinterpret_s8_u8(codes), 8)


def block_per_register(pg: Predicate, n: int, x: Row, y: Row) -> Scalar:
    """Right only if pg covers exactly 32 bytes."""
    acc = [svdup_n_f32(0.0), svdup_n_f32(0.0)]  # for the even blocks and the odd ones
    for i in range(n - n % 2):
        w = load_weights(pg, x[i])
        a = svld1_s8(pg, y[i].qs)
        sums = svdot_s32(svdup_n_s32(0), w, a)
        acc[i % 2] = svmla_n_f32_x(pg, acc[i % 2], svcvt_f32_s32_x(pg, sums), x[i].d * y[i].d)
    return odd_block(svaddv_f32(pg, svadd_f32_x(pg, acc[0], acc[1])), n, x, y)


@kernel(vl=256)
def sve256(n: int, x: Row, y: Row) -> Scalar:
    return block_per_register(svptrue_b8(), n, x, y)


def half_block_per_register(pg: Predicate, n: int, x: Row, y: Row) -> Scalar:
    """For 128 bits: two SDOTs a block, as in NEON."""
    acc = [svdup_n_f32(0.0), svdup_n_f32(0.0)]
    for i in range(n - n % 2):
        if x.format == "Q8_0":
            w_low, w_high = svld1_s8(pg, x[i].qs), svld1_s8(pg, x[i].qs + 16)
        else:
            packed = svld1_u8(pg, x[i].qs)
            w_low = svsub_n_s8_x(pg, svreinterpret_s8_u8(svand_n_u8_x(pg, packed, 0x0F)), 8)
            w_high = svsub_n_s8_x(pg, svreinterpret_s8_u8(svlsr_n_u8_x(pg, packed, 4)), 8)
        sums = svdot_s32(svdup_n_s32(0), w_low, svld1_s8(pg, y[i].qs))
        sums = svdot_s32(sums, w_high, svld1_s8(pg, y[i].qs + 16))
        acc[i % 2] = svmla_n_f32_x(pg, acc[i % 2], svcvt_f32_s32_x(pg, sums), x[i].d * y[i].d)
    return odd_block(svaddv_f32(pg, svadd_f32_x(pg, acc[0], acc[1])), n, x, y)


def two_blocks_per_register(pg: Predicate, n: int, x: Row, y: Row) -> Scalar:
    """For Q8_0 at 512 bits. Loading the upper half from 2 bytes further on skips the second scale."""
    lower = svptrue_pat_b8(SV_VL32)
    upper = svnot_b_z(pg, lower)
    acc = svdup_n_f32(0.0)
    for i in range(0, n - 1, 2):
        w = svadd_s8_x(pg, svld1_s8(lower, x[i].qs), svld1_s8(upper, x[i].qs + 2))
        a = svadd_s8_x(pg, svld1_s8(lower, y[i].qs), svld1_s8(upper, y[i].qs + 2))
        sums = svdot_s32(svdup_n_s32(0), w, a)
        scales = svdup_n_f32_z(lower, x[i].d * y[i].d)
        scales = svdup_n_f32_m(scales, upper, x[i + 1].d * y[i + 1].d)
        acc = svmla_f32_m(pg, acc, svcvt_f32_s32_x(pg, sums), scales)
    return odd_block(svaddv_f32(pg, acc), n, x, y)


def sve(n: int, x: Row, y: Row) -> Scalar:
    bits = 8 * svcntb()
    if bits == 128:
        return half_block_per_register(svptrue_b8(), n, x, y)
    if bits == 512 and x.format == "Q8_0":
        return two_blocks_per_register(svptrue_b8(), n, x, y)
    if bits in (256, 512):
        return block_per_register(svptrue_pat_b8(SV_VL32), n, x, y)
    note(f"sve has no branch for {bits} bits, so it falls back to the portable loop.")
    return portable_loop(ZERO, 0, n, x, y)
