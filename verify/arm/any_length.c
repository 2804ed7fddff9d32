// An svwhilelt loop, which is right at every vector length.
#include <arm_sve.h>

#include "blocks.h"

KERNEL(any_length_q8_0, block_q8_0) {
    svbool_t everything = svptrue_b32();
    svfloat32_t acc = svdup_n_f32(0);
    for (int i = 0; i < n; i++) {
        svint32_t sums = svdup_n_s32(0);
        for (int j = 0; j < 32; j += svcntb()) {
            svbool_t pg = svwhilelt_b8(j, 32);
            sums = svdot_s32(sums, svld1_s8(pg, x[i].qs + j), svld1_s8(pg, y[i].qs + j));
        }
        acc = svmla_n_f32_x(everything, acc, svcvt_f32_s32_x(everything, sums), SCALE(x[i], y[i]));
    }
    *out = svaddv_f32(everything, acc);
}
