#include "blocks.h"

KERNEL(scalar_q4_0, block_q4_0) { *out = portable_q4_0(0, 0, n, x, y); }
KERNEL(scalar_q8_0, block_q8_0) { *out = portable_q8_0(0, 0, n, x, y); }
