"""The NEON kernels: without SDOT, with it, and with SMMLA."""

from typing import Any

from qlab.kernels.declaring import kernel
from qlab.kernels.portable import odd_block
from qlab.simd import Block, Row, Rows, Scalar, Vector
from qlab.simd.neon import (
    float32x4_t,
    vaddq_s32,
    vaddvq_f32,
    vandq_u8,
    vcvtq_f32_s32,
    vdotq_s32,
    vdupq_n_f32,
    vdupq_n_s8,
    vdupq_n_s32,
    vdupq_n_u8,
    vget_low_s8,
    vgetq_lane_f32,
    vld1q_s8,
    vld1q_u8,
    vmlaq_f32,
    vmlaq_n_f32,
    vmmlaq_s32,
    vmull_high_s8,
    vmull_s8,
    vpaddlq_s16,
    vreinterpretq_s8_s64,
    vreinterpretq_s8_u8,
    vreinterpretq_s64_s8,
    vshrq_n_u8,
    vsubq_s8,
    vzip1q_s64,
    vzip2q_s64,
)


def load_halves(block: Block) -> tuple[Vector, Vector]:
    """Elements 0-15 and 16-31 of a block, as signed bytes."""
    if block.format == "Q8_0":
        return vld1q_s8(block.qs), vld1q_s8(block.qs + 16)
    packed = vld1q_u8(block.qs)
    low = vreinterpretq_s8_u8(vandq_u8(packed, vdupq_n_u8(0x0F)))
    high = vreinterpretq_s8_u8(vshrq_n_u8(packed, 4))
    eight = vdupq_n_s8(8)
    return vsubq_s8(low, eight), vsubq_s8(high, eight)


def multiply_and_add(w: Vector, a: Vector) -> Any:
    """Sixteen products summed into four lanes, on a CPU that has no SDOT."""
    first = vmull_s8(vget_low_s8(w), vget_low_s8(a))
    second = vmull_high_s8(w, a)
    return vaddq_s32(vpaddlq_s16(first), vpaddlq_s16(second))


def neon(n: int, x: Row, y: Row) -> Scalar:
    acc = [vdupq_n_f32(0.0), vdupq_n_f32(0.0)]  # for the even blocks and the odd ones
    for i in range(n - n % 2):
        w_low, w_high = load_halves(x[i])
        a_low, a_high = load_halves(y[i])
        sums = vaddq_s32(multiply_and_add(w_low, a_low), multiply_and_add(w_high, a_high))
        acc[i % 2] = vmlaq_n_f32(acc[i % 2], vcvtq_f32_s32(sums), x[i].d * y[i].d)
    return odd_block(vaddvq_f32(acc[0]) + vaddvq_f32(acc[1]), n, x, y)


def neon_dotprod(n: int, x: Row, y: Row) -> Scalar:
    acc = [vdupq_n_f32(0.0), vdupq_n_f32(0.0)]  # for the even blocks and the odd ones
    for i in range(n - n % 2):
        w_low, w_high = load_halves(x[i])
        a_low, a_high = load_halves(y[i])
        sums = vdotq_s32(vdupq_n_s32(0), w_low, a_low)
        sums = vdotq_s32(sums, w_high, a_high)
        acc[i % 2] = vmlaq_n_f32(acc[i % 2], vcvtq_f32_s32(sums), x[i].d * y[i].d)
    return odd_block(vaddvq_f32(acc[0]) + vaddvq_f32(acc[1]), n, x, y)


def side_by_side(first: Block, second: Block) -> list[Vector]:
    """Four registers, each with eight elements of one block and then the same eight of the other."""
    registers = []
    for u, v in zip(load_halves(first), load_halves(second), strict=True):
        u, v = vreinterpretq_s64_s8(u), vreinterpretq_s64_s8(v)
        registers.append(vreinterpretq_s8_s64(vzip1q_s64(u, v)))
        registers.append(vreinterpretq_s8_s64(vzip2q_s64(u, v)))
    return registers


@kernel(rows=(2, 2))
def i8mm(n: int, x: Rows, y: Rows) -> list[Scalar]:
    (x0, x1), (y0, y1) = x, y
    acc = vdupq_n_f32(0.0)  # x0·y0, x0·y1, x1·y0, x1·y1
    for i in range(n):
        w = side_by_side(x0[i], x1[i])
        a = side_by_side(y0[i], y1[i])
        sums = vdupq_n_s32(0)
        for k in range(4):
            sums = vmmlaq_s32(sums, w[k], a[k])
        scales = float32x4_t(x0[i].d * y0[i].d, x0[i].d * y1[i].d, x1[i].d * y0[i].d, x1[i].d * y1[i].d)
        acc = vmlaq_f32(acc, vcvtq_f32_s32(sums), scales)
    return [vgetq_lane_f32(acc, lane) for lane in range(4)]
