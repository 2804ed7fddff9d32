// What the NEON kernels share: a block as two registers, and the loop over pairs of blocks.
#pragma once
#include <arm_neon.h>

#include "blocks.h"

typedef struct { int8x16_t low, high; } halves;

INLINE halves halves_q8_0(const block_q8_0 *block) {
    return (halves){vld1q_s8(block->qs), vld1q_s8(block->qs + 16)};
}

INLINE halves halves_q4_0(const block_q4_0 *block) {
    uint8x16_t packed = vld1q_u8(block->qs);
    int8x16_t low = vreinterpretq_s8_u8(vandq_u8(packed, vdupq_n_u8(0x0F)));
    int8x16_t high = vreinterpretq_s8_u8(vshrq_n_u8(packed, 4));
    return (halves){vsubq_s8(low, vdupq_n_s8(8)), vsubq_s8(high, vdupq_n_s8(8))};
}

// The including file defines lane_sums(halves w, halves a).
#define TWO_BLOCKS_A_PASS(name, format)                                                      \
    KERNEL(name##_##format, block_##format) {                                                \
        float32x4_t even = vdupq_n_f32(0), odd = vdupq_n_f32(0);                             \
        for (int i = 0; i < n - 1; i += 2) {                                                 \
            int32x4_t first = lane_sums(halves_##format(x + i), halves_q8_0(y + i));         \
            int32x4_t second = lane_sums(halves_##format(x + i + 1), halves_q8_0(y + i + 1)); \
            even = vmlaq_n_f32(even, vcvtq_f32_s32(first), SCALE(x[i], y[i]));               \
            odd = vmlaq_n_f32(odd, vcvtq_f32_s32(second), SCALE(x[i + 1], y[i + 1]));        \
        }                                                                                    \
        float total = vaddvq_f32(even) + vaddvq_f32(odd);                                    \
        *out = n % 2 ? portable_##format(total, 0, 1, x + n - 1, y + n - 1) : total;         \
    }
