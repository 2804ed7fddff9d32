#include "halves.h"

INLINE int32x4_t multiply_and_add(int8x16_t w, int8x16_t a) {
    int16x8_t first = vmull_s8(vget_low_s8(w), vget_low_s8(a));
    int16x8_t second = vmull_high_s8(w, a);
    return vaddq_s32(vpaddlq_s16(first), vpaddlq_s16(second));
}

INLINE int32x4_t lane_sums(halves w, halves a) {
    return vaddq_s32(multiply_and_add(w.low, a.low), multiply_and_add(w.high, a.high));
}

TWO_BLOCKS_A_PASS(neon, q4_0)
TWO_BLOCKS_A_PASS(neon, q8_0)
