/* An operand of wgmma in shared memory, as TMA leaves it: lines of 128 bytes, swizzled in blocks of eight.
 *
 * A line has the terms of one row or column. In a *transposed* operand it has one term of a *panel* of
 * neighbouring rows or columns. A panel is square, and the next follows it. */
#ifndef CONVOY_KERNELS_GPU_DESCRIPTOR_H
#define CONVOY_KERNELS_GPU_DESCRIPTOR_H

#include "kernels/gpu/arguments.h"
#include "kernels/gpu/device.h"

enum { SLICES = 4 /* the instructions that go through a line's terms, or a panel's */ };

/* From a start that is aligned to 1,024 bytes. */
DEVICE int line_offset(int line, int byte) { return line * LINE_BYTES + (byte ^ (line & 7) << 4); }

/* `start` is an address as the instruction takes it. Only elements of two bytes can be transposed. */
DEVICE unsigned long long descriptor_of(unsigned start, bool is_transposed, int slice) {
    const unsigned panel_bytes = LINE_BYTES / 2 * LINE_BYTES, swizzle_of_128 = 1U << 30;
    const unsigned leading = is_transposed ? panel_bytes / CHUNK_BYTES : 1;
    const unsigned low = ((start & 0x3FFFF) / CHUNK_BYTES | leading << 16) +
                         slice * (is_transposed ? panel_bytes : LINE_BYTES) / SLICES / CHUNK_BYTES;
    return (unsigned long long)(8 * LINE_BYTES / CHUNK_BYTES | swizzle_of_128) << 32 | low;
}

#endif
