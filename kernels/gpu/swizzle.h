/* The layout of a matrix in shared memory. */
#ifndef CONVOY_KERNELS_GPU_SWIZZLE_H
#define CONVOY_KERNELS_GPU_SWIZZLE_H

#include "kernels/gpu/device.h"

/* The chunks of each 128 bytes are permuted by the row, so that no two meet in a bank among: one chunk of
 * eight rows, two of four, four of two, or four of rows that lie eight apart. The pattern repeats every 16
 * rows. */
DEVICE int swizzled(int row, int byte, int row_bytes) {
    const int twist = row_bytes == 32   ? row >> 2 & 1
                      : row_bytes == 64 ? row >> 1 & 3
                                        : (row & 1) << 2 | (row & 2) | (row >> 2 & 1);
    return (row * row_bytes + byte) ^ (twist ^ (row & 8) >> 1) << 4;
}

/* The address of the sum of two places whose rows, and whose bytes, share no bit. */
DEVICE int swizzled_sum(int address, int more) { return (address ^ (more & 0x70)) + (more & ~0x70); }

#endif
