#include "halves.h"

INLINE int32x4_t lane_sums(halves w, halves a) {
    return vdotq_s32(vdotq_s32(vdupq_n_s32(0), w.low, a.low), w.high, a.high);
}

TWO_BLOCKS_A_PASS(neon_dotprod, q4_0)
TWO_BLOCKS_A_PASS(neon_dotprod, q8_0)
