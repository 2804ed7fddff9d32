// Runs single intrinsics. Each request on standard input names a case and gives its operands; the result
// goes to standard output. Operands arrive at run time, so the compiler cannot fold anything.
// cases.h is written by verify/arm/harness.py: one function for each intrinsic, and the table CASES.
#include <arm_neon.h>
#include <arm_sve.h>
#include <stdio.h>
#include <string.h>

#include "blocks.h"

enum { SLOT = 256 };  // bytes in the longest register

typedef union { uint8_t bytes[SLOT]; int64_t number; } slot;
typedef struct { int8_t codes[32]; } int8x32_t;

// A predicate travels as one byte for each bit.
#define GET(type, from) (*(const type *)(from).bytes)
#define GET_PREDICATE(from) svcmpne_n_u8(svptrue_b8(), svld1_u8(svptrue_b8(), (from).bytes), 0)
#define PUT(type, value) (*(type *)out->bytes = (value))
#define PUT_PREDICATE(value) PUT(svuint8_t, svdup_n_u8_z(value, 1))

INLINE int8x32_t unpack_codes(const uint8_t *p) {
    int8x32_t block;
    for (int j = 0; j < 32; j++) block.codes[j] = (p[j % 16] >> j / 16 * 4 & 15) - 8;
    return block;
}

INLINE int32_t sum_products(int8x32_t u, int8x32_t v) {
    int32_t sum = 0;
    for (int j = 0; j < 32; j++) sum += u.codes[j] * v.codes[j];
    return sum;
}

#include "cases.h"

int main(void) {
    static _Alignas(16) slot request[5], result;
    while (fread(request, sizeof request, 1, stdin)) {
        memset(&result, 0, sizeof result);
        CASES[request[0].number](request + 1, &result);
        fwrite(&result, sizeof result, 1, stdout);
    }
    return 0;
}
