// What the SVE kernels share: a block in one register, and the loop over pairs of blocks.
#pragma once
#include <arm_sve.h>

#include "blocks.h"

INLINE svint32_t whole_q8_0(svbool_t pg, const block_q8_0 *x, const block_q8_0 *y) {
    return svdot_s32(svdup_n_s32(0), svld1_s8(pg, x->qs), svld1_s8(pg, y->qs));
}

INLINE svint32_t whole_q4_0(svbool_t pg, const block_q4_0 *x, const block_q8_0 *y) {
    svbool_t first_16 = svptrue_pat_b8(SV_VL16), the_rest = svnot_b_z(pg, first_16);
    svuint8_t codes = svlsr_n_u8_m(the_rest, svand_n_u8_m(first_16, svld1rq_u8(pg, x->qs), 0x0F), 4);
    return svdot_s32(svdup_n_s32(0), svsub_n_s8_x(pg, svreinterpret_s8_u8(codes), 8), svld1_s8(pg, y->qs));
}

#define TWO_BLOCKS_A_PASS(name, format, predicate, lane_sums)                                       \
    KERNEL(name##_##format, block_##format) {                                                       \
        svbool_t pg = predicate;                                                                    \
        svfloat32_t even = svdup_n_f32(0), odd = svdup_n_f32(0);                                    \
        for (int i = 0; i < n - 1; i += 2) {                                                        \
            svint32_t first = lane_sums##_##format(pg, x + i, y + i);                               \
            svint32_t second = lane_sums##_##format(pg, x + i + 1, y + i + 1);                      \
            even = svmla_n_f32_x(pg, even, svcvt_f32_s32_x(pg, first), SCALE(x[i], y[i]));          \
            odd = svmla_n_f32_x(pg, odd, svcvt_f32_s32_x(pg, second), SCALE(x[i + 1], y[i + 1]));   \
        }                                                                                           \
        float total = svaddv_f32(pg, svadd_f32_x(pg, even, odd));                                   \
        *out = n % 2 ? portable_##format(total, 0, 1, x + n - 1, y + n - 1) : total;                \
    }
