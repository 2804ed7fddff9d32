// A 1x2 tile: each weight block is unpacked once for two activation rows.
#include "halves.h"

INLINE float32x4_t add_block(float32x4_t acc, halves w, float d, const block_q8_0 *y) {
    halves a = halves_q8_0(y);
    int32x4_t sums = vdotq_s32(vdotq_s32(vdupq_n_s32(0), w.low, a.low), w.high, a.high);
    return vfmaq_n_f32(acc, vcvtq_f32_s32(sums), d * (float)y->d);
}

#define TWO_ROWS(format)                                                   \
    KERNEL(two_rows_##format, block_##format) {                            \
        const block_q8_0 *y1 = (const void *)((const char *)y + y_stride); \
        float32x4_t first = vdupq_n_f32(0), second = vdupq_n_f32(0);       \
        for (int i = 0; i < n; i++) {                                      \
            halves w = halves_##format(x + i);                             \
            first = add_block(first, w, x[i].d, y + i);                    \
            second = add_block(second, w, x[i].d, y1 + i);                 \
        }                                                                  \
        out[0] = vaddvq_f32(first);                                        \
        out[1] = vaddvq_f32(second);                                       \
    }

TWO_ROWS(q4_0)
TWO_ROWS(q8_0)
