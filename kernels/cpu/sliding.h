/* What the depthwise kernels share. A tile pairs a strip of neighbouring outputs with a few taps of one
 * filter line. Both stay in registers while the inputs slide past, so each input is loaded once for all its
 * terms.
 *
 * Around so few multiply-adds every test counts. A plain row, one with no more than the usual padding,
 * therefore gets instances of its own for the usual filters, and a general instance takes any other. */
#ifndef CONVOY_KERNELS_CPU_SLIDING_H
#define CONVOY_KERNELS_CPU_SLIDING_H

#include "base/arithmetic.h"
#include "base/element.h"
#include "kernels/cpu/readahead.h"
#include "kernels/cpu/storage.h"

/* A strip's sums, a turn of taps and one input fill 16 registers: all of them for a long strip, and all but
 * one for a short one. With 32, a long strip is two short ones. */
enum { MAX_TAPS = 7, SHORT_STRIP = 7, LONG_STRIP = REGISTERS == 32 ? 2 * SHORT_STRIP : 16 - MAX_TAPS - 1 };

/* The shape of a tile, in literals. */
struct window {
    int outputs, stride, taps;
    bool is_plain;          /* all outputs exist, and all columns but perhaps taps / 2 at each end */
    bool is_gradient;       /* the sums are the taps', not the outputs' */
    enum convoy_dtype type; /* of x; u8 stands for bytes of either sign */
};

/* Narrow types have fewer instances. A long filter does as well on a copy in f32. */
ALWAYS_INLINE int most_taps(enum convoy_dtype type) { return type == CONVOY_F32 ? MAX_TAPS : 3; }

ALWAYS_INLINE vector load_input(const struct depthwise_row *row, const void *x, ptrdiff_t at, int lanes,
                                enum convoy_dtype type) {
    if (type != CONVOY_U8) return stored_load(type, x, at, lanes);
    /* The last bits of the float 2^23 count in ones, so a byte that is put there needs no conversion. */
    const int32_t sign = row->type == CONVOY_I8 ? 0x80 : 0;
    return (vector)(bytes_load((const char *)x + at, false, lanes) ^ (0x4B000000 | sign)) -
           (float)((1 << 23) + sign + row->x_zero);
}

/* Where a tile lies. */
struct strip {
    int64_t output, outputs, tap, channel;
    uint64_t present; /* bit j is set if its column j exists and is needed */
    int lanes;
};

ALWAYS_INLINE bool row_is_plain(const struct depthwise_row *row, int outputs) {
    const int64_t end = row->first + (row->outputs - 1) * row->stride + row->taps;
    return row->outputs >= outputs && row->first >= -(row->taps / 2) && end <= row->width + row->taps / 2;
}

ALWAYS_INLINE uint64_t columns_present(const struct depthwise_row *row, struct strip strip,
                                       struct window window) {
    const int64_t first = row->first + strip.output * window.stride + strip.tap;
    const int64_t needed = (strip.outputs - 1) * window.stride + window.taps;
    const int64_t begin = first < 0 ? -first : 0;
    const int64_t end = row->width - first < needed ? row->width - first : needed;
    return begin < end ? (UINT64_C(1) << end) - (UINT64_C(1) << begin) : 0;
}

/* A readahead counts one multiply-add for each output of each channel, whatever the taps. */
ALWAYS_INLINE void strip_cursor_open(struct cursor *cursor, const struct depthwise_row *row, int outputs) {
    cursor_open(cursor, row->readahead, outputs * LANES, 64 * LINE_BYTES);
}

/* The offset in the packed filter of the tile's first tap, in line 0. */
ALWAYS_INLINE ptrdiff_t strip_panel(const struct depthwise_row *row, struct strip strip) {
    return (ptrdiff_t)((uint64_t)strip.channel / LANES) * row->panel_stride + strip.tap * LANES;
}

/* Slides the inputs of one line past. */
ALWAYS_INLINE void slide(const struct depthwise_row *row, const struct tap *line, struct strip strip,
                         vector *outputs, vector *taps, struct window window) {
    const int columns = (window.outputs - 1) * window.stride + window.taps;
    const uint64_t present = (uint64_t)opaque((ptrdiff_t)strip.present);
    const void *x = element_at(window.type, row->x, strip.channel);
    ptrdiff_t at = line->x + (row->first + strip.output * window.stride + strip.tap) * row->x_step;
    UNROLL for (int j = 0; j < columns; j++, at = opaque(at + row->x_step)) {
        const bool is_sure = window.is_plain && j >= window.taps / 2 && j < columns - window.taps / 2;
        if (!is_sure && __builtin_expect(!(present >> j & 1), 0)) continue;
        const vector input = load_input(row, x, at, strip.lanes, window.type);
        UNROLL for (int t = 0; t < window.taps; t++) {
            const int o = (j - t) / window.stride;
            if (j < t || (j - t) % window.stride != 0 || o >= window.outputs) continue;
            /* A zero in place of a missing output would still bring in an input that is not finite. */
            if (window.is_gradient && !window.is_plain && o >= strip.outputs) continue;
            if (window.is_gradient)
                taps[t] = vector_accumulate(taps[t], input, outputs[o]);
            else
                outputs[o] = vector_accumulate(outputs[o], input, taps[t]);
        }
    }
}

/* Adds the terms of the tile's taps in every line: to `outputs` or, for a gradient, to the filter. A line's
 * sums for the filter start from zero, so that the next line need not wait for them. */
ALWAYS_INLINE void add_lines(const struct depthwise_row *row, struct strip strip, vector *outputs,
                             struct window window) {
    const ptrdiff_t panel = strip_panel(row, strip);
    for (const struct tap *line = row->lines; line < row->lines + row->line_count; line++) {
        const ptrdiff_t at = panel + line->w * LANES;
        vector taps[MAX_TAPS];
        UNROLL for (int t = 0; t < window.taps; t++) taps[t] =
            window.is_gradient ? vector_zero() : vector_load((const float *)row->factors + at + t * LANES);
        slide(row, line, strip, outputs, taps, window);
        if (!window.is_gradient) continue;
        float *to = (float *)row->out + at;
        UNROLL for (int t = 0; t < window.taps; t++)
            vector_store(to + t * LANES, vector_load(to + t * LANES) + taps[t]);
    }
}

ALWAYS_INLINE void add_some_taps(const struct depthwise_row *row, struct strip strip, vector *outputs,
                                 struct window window, int taps) {
    if (taps > most_taps(window.type)) return;
    window.taps = taps;
    strip.present = columns_present(row, strip, window);
    add_lines(row, strip, outputs, window);
}

/* Adds the terms of the whole filter. A window that is not plain takes it in turns, whatever its length. */
ALWAYS_INLINE void add_filter(const struct depthwise_row *row, struct strip strip, vector *outputs,
                              struct window window) {
    if (window.is_plain) add_lines(row, strip, outputs, window);
    for (; !window.is_plain && strip.tap < row->taps; strip.tap += most_taps(window.type)) {
        vector sums[LONG_STRIP]; /* each turn has its own, since one sum over a whole large filter loses
                                    accuracy */
        UNROLL for (int o = 0; o < window.outputs; o++) sums[o] =
            window.is_gradient ? outputs[o] : vector_zero();
        switch (min64(row->taps - strip.tap, most_taps(window.type))) {
        case 1: add_some_taps(row, strip, sums, window, 1); break;
        case 2: add_some_taps(row, strip, sums, window, 2); break;
        case 3: add_some_taps(row, strip, sums, window, 3); break;
        case 4: add_some_taps(row, strip, sums, window, 4); break;
        case 5: add_some_taps(row, strip, sums, window, 5); break;
        case 6: add_some_taps(row, strip, sums, window, 6); break;
        default: add_some_taps(row, strip, sums, window, MAX_TAPS); break;
        }
        if (window.is_gradient) continue;
        UNROLL for (int o = 0; o < window.outputs; o++) outputs[o] += sums[o];
    }
}

#endif
