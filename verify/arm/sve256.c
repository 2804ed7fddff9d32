#include "scalable.h"

TWO_BLOCKS_A_PASS(sve256, q4_0, svptrue_b8(), whole)
TWO_BLOCKS_A_PASS(sve256, q8_0, svptrue_b8(), whole)
