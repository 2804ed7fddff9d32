#include "halves.h"

#define ZIP(which, u, v) vreinterpretq_s8_s64(which(vreinterpretq_s64_s8(u), vreinterpretq_s64_s8(v)))

// Sixteen more elements of each of the four dot products.
INLINE int32x4_t add_half(int32x4_t sums, int8x16_t w0, int8x16_t w1, int8x16_t a0, int8x16_t a1) {
    sums = vmmlaq_s32(sums, ZIP(vzip1q_s64, w0, w1), ZIP(vzip1q_s64, a0, a1));
    return vmmlaq_s32(sums, ZIP(vzip2q_s64, w0, w1), ZIP(vzip2q_s64, a0, a1));
}

#define I8MM(format)                                                                          \
    KERNEL(i8mm_##format, block_##format) {                                                   \
        const block_##format *x1 = (const void *)((const char *)x + x_stride);                \
        const block_q8_0 *y1 = (const void *)((const char *)y + y_stride);                    \
        float32x4_t acc = vdupq_n_f32(0);                                                     \
        for (int i = 0; i < n; i++) {                                                         \
            halves w0 = halves_##format(x + i), w1 = halves_##format(x1 + i);                 \
            halves a0 = halves_q8_0(y + i), a1 = halves_q8_0(y1 + i);                         \
            int32x4_t sums = add_half(vdupq_n_s32(0), w0.low, w1.low, a0.low, a1.low);        \
            sums = add_half(sums, w0.high, w1.high, a0.high, a1.high);                        \
            float32x4_t scales = {SCALE(x[i], y[i]), SCALE(x[i], y1[i]), SCALE(x1[i], y[i]),  \
                                  SCALE(x1[i], y1[i])};                                       \
            acc = vmlaq_f32(acc, vcvtq_f32_s32(sums), scales);                                \
        }                                                                                     \
        vst1q_f32(out, acc);                                                                  \
    }

I8MM(q4_0)
I8MM(q8_0)
