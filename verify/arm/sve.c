// Each branch is a function of its own, so that its loop can be analysed alone.
#include "scalable.h"

INLINE svint32_t two_dots(svbool_t pg, svint8_t low, svint8_t high, const block_q8_0 *y) {
    return svdot_s32(svdot_s32(svdup_n_s32(0), low, svld1_s8(pg, y->qs)), high, svld1_s8(pg, y->qs + 16));
}

INLINE svint32_t halved_q8_0(svbool_t pg, const block_q8_0 *x, const block_q8_0 *y) {
    return two_dots(pg, svld1_s8(pg, x->qs), svld1_s8(pg, x->qs + 16), y);
}

INLINE svint32_t halved_q4_0(svbool_t pg, const block_q4_0 *x, const block_q8_0 *y) {
    svuint8_t packed = svld1_u8(pg, x->qs);
    svint8_t low = svreinterpret_s8_u8(svand_n_u8_x(pg, packed, 0x0F));
    svint8_t high = svreinterpret_s8_u8(svlsr_n_u8_x(pg, packed, 4));
    return two_dots(pg, svsub_n_s8_x(pg, low, 8), svsub_n_s8_x(pg, high, 8), y);
}

TWO_BLOCKS_A_PASS(sve_at128, q4_0, svptrue_b8(), halved)
TWO_BLOCKS_A_PASS(sve_at128, q8_0, svptrue_b8(), halved)
TWO_BLOCKS_A_PASS(sve_at256, q4_0, svptrue_pat_b8(SV_VL32), whole)
TWO_BLOCKS_A_PASS(sve_at256, q8_0, svptrue_pat_b8(SV_VL32), whole)
TWO_BLOCKS_A_PASS(sve_at512, q4_0, svptrue_pat_b8(SV_VL32), whole)

KERNEL(sve_at512_q8_0, block_q8_0) {
    svbool_t pg = svptrue_b8(), lower = svptrue_pat_b8(SV_VL32), upper = svnot_b_z(pg, lower);
    svfloat32_t acc = svdup_n_f32(0);
    for (int i = 0; i < n - 1; i += 2) {
        svint8_t w = svadd_s8_x(pg, svld1_s8(lower, x[i].qs), svld1_s8(upper, x[i].qs + 2));
        svint8_t a = svadd_s8_x(pg, svld1_s8(lower, y[i].qs), svld1_s8(upper, y[i].qs + 2));
        svfloat32_t scales = svdup_n_f32_z(lower, SCALE(x[i], y[i]));
        scales = svdup_n_f32_m(scales, upper, SCALE(x[i + 1], y[i + 1]));
        acc = svmla_f32_m(pg, acc, svcvt_f32_s32_x(pg, svdot_s32(svdup_n_s32(0), w, a)), scales);
    }
    float total = svaddv_f32(pg, acc);
    *out = n % 2 ? portable_q8_0(total, 0, 1, x + n - 1, y + n - 1) : total;
}

#define SVE(format)                                                                 \
    KERNEL(sve_##format, block_##format) {                                          \
        switch (8 * svcntb()) {                                                     \
        case 128: sve_at128_##format(n, x, y, x_stride, y_stride, out); break;      \
        case 256: sve_at256_##format(n, x, y, x_stride, y_stride, out); break;      \
        case 512: sve_at512_##format(n, x, y, x_stride, y_stride, out); break;      \
        default: *out = portable_##format(0, 0, n, x, y);                           \
        }                                                                           \
    }

SVE(q4_0)
SVE(q8_0)
