/* What the depthwise kernels share. A tile pairs a strip of neighbouring outputs with a few taps of one
 * filter line. Both stay in registers while the inputs slide past, so each input is loaded once for all its
 * terms. */
#ifndef CONVOY_KERNELS_CPU_SLIDING_H
#define CONVOY_KERNELS_CPU_SLIDING_H

#include "kernels/cpu/readahead.h"

enum { MAX_TAPS = 7, SHORT_STRIP = 7, LONG_STRIP = REGISTERS == 32 ? 14 : 8 };

/* Where a strip lies, for one vector of channels. */
struct strip {
    int64_t output, outputs, channel;
    int lanes;
};

/* Depthwise rows count one multiply-add for each output of each channel, whatever their taps. */
ALWAYS_INLINE void strip_cursor_open(struct cursor *cursor, const struct depthwise_row *row, int outputs) {
    cursor_open(cursor, row->readahead, outputs * LANES, 64 * LINE_BYTES);
}

/* Bit j is set if column first + j exists and is among the `needed`. */
ALWAYS_INLINE uint64_t columns_present(const struct depthwise_row *row, int64_t first, int64_t needed) {
    const int64_t begin = first < 0 ? -first : 0;
    const int64_t end = row->width - first < needed ? row->width - first : needed;
    return begin < end ? (UINT64_C(1) << end) - (UINT64_C(1) << begin) : 0;
}

/* The shape of a tile, in literals. */
struct window {
    int outputs, stride, taps;
    bool is_gradient; /* the sums are the taps', not the outputs' */
};

/* Slides one line's inputs past, from `x[at]` on. */
ALWAYS_INLINE void slide(const float *x, ptrdiff_t at, ptrdiff_t step, uint64_t present, int lanes,
                         vector *outputs, vector *taps, struct window window) {
    const int columns = (window.outputs - 1) * window.stride + window.taps;
    present = (uint64_t)opaque((ptrdiff_t)present);
    UNROLL for (int j = 0; j < columns; j++, at = opaque(at + step)) {
        if (__builtin_expect(!(present >> j & 1), 0)) continue;
        const vector input = vector_load_some(x + at, lanes);
        UNROLL for (int t = 0; t < window.taps; t++) {
            const int o = (j - t) / window.stride;
            if (j < t || (j - t) % window.stride != 0 || o >= window.outputs) continue;
            if (window.is_gradient)
                taps[t] = vector_accumulate(taps[t], input, outputs[o]);
            else
                outputs[o] = vector_accumulate(outputs[o], input, taps[t]);
        }
    }
}

#endif
