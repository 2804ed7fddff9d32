// The two block layouts, and the portable loop that also serves as the other kernels' tail.
#pragma once
#include <stddef.h>
#include <stdint.h>

typedef struct { __fp16 d; uint8_t qs[16]; } block_q4_0;
typedef struct { __fp16 d; int8_t qs[32]; } block_q8_0;

#define INLINE static inline __attribute__((always_inline))

// Every kernel has this signature. A tile kernel finds its second rows `x_stride` and `y_stride` bytes on,
// and stores x0.y0, x0.y1, x1.y0, x1.y1.
#define KERNEL(name, block) \
    void name(int n, const block *x, const block_q8_0 *y, size_t x_stride, size_t y_stride, float *out)

#define SCALE(x, y) ((float)(x).d * (float)(y).d)

INLINE float portable_q4_0(float total, int start, int n, const block_q4_0 *x, const block_q8_0 *y) {
    for (int i = start; i < n; i++) {
        int sum = 0;
        for (int j = 0; j < 16; j++)
            sum += ((x[i].qs[j] & 15) - 8) * y[i].qs[j] + ((x[i].qs[j] >> 4) - 8) * y[i].qs[j + 16];
        total += sum * (float)x[i].d * (float)y[i].d;
    }
    return total;
}

INLINE float portable_q8_0(float total, int start, int n, const block_q8_0 *x, const block_q8_0 *y) {
    for (int i = start; i < n; i++) {
        int sum = 0;
        for (int j = 0; j < 32; j++) sum += x[i].qs[j] * y[i].qs[j];
        total += sum * SCALE(x[i], y[i]);
    }
    return total;
}
