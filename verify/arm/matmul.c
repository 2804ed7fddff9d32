// matmul N X_ROWS Y_ROWS X_STRIDE Y_STRIDE: multiplies the rows on standard input with one kernel.
// Writes X_ROWS * Y_ROWS floats, then the CPU seconds that they took as one more.
// Built with -DFUNCTION=<kernel> and its tile, -DX_TILE=<weight rows> -DY_TILE=<activation rows>.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "blocks.h"

KERNEL(FUNCTION, void);

static char *read_bytes(size_t count) {
    char *bytes = malloc(count + 1);
    if (!bytes || fread(bytes, 1, count, stdin) != count) exit(1);
    return bytes;
}

int main(int argc, char **argv) {
    if (argc != 6) return 2;
    size_t n = atol(argv[1]), x_rows = atol(argv[2]), y_rows = atol(argv[3]);
    size_t x_stride = atol(argv[4]), y_stride = atol(argv[5]);
    const char *x = read_bytes(x_rows * x_stride), *y = read_bytes(y_rows * y_stride);
    float *out = calloc(x_rows * y_rows + 1, sizeof(float)), tile[X_TILE * Y_TILE];

    clock_t start = clock();
    for (size_t r = 0; r < x_rows; r += X_TILE)
        for (size_t c = 0; c < y_rows; c += Y_TILE) {
            // A row short of a tile is repeated.
            FUNCTION(n, x + r * x_stride, (const block_q8_0 *)(y + c * y_stride),
                     r + 1 < x_rows ? x_stride : 0, c + 1 < y_rows ? y_stride : 0, tile);
            for (size_t i = 0; i < X_TILE && r + i < x_rows; i++)
                for (size_t j = 0; j < Y_TILE && c + j < y_rows; j++)
                    out[(r + i) * y_rows + c + j] = tile[i * Y_TILE + j];
        }
    out[x_rows * y_rows] = (float)(clock() - start) / CLOCKS_PER_SEC;
    fwrite(out, sizeof(float), x_rows * y_rows + 1, stdout);
    return 0;
}
