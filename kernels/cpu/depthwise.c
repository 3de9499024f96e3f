/* Depthwise convolution, with vectors across channels. A tile is a strip of neighbouring outputs: a few taps
 * of one filter line stay in registers while the inputs slide past, so each input is loaded once for all of
 * them. */
#include "kernels/cpu/epilogue.h"
#include "kernels/cpu/instances.h"

enum { MAX_TAPS = 7, SHORT_STRIP = 7, LONG_STRIP = REGISTERS == 32 ? 14 : 8 };

/* Where a strip lies, for one vector of channels. */
struct strip {
    int64_t output, outputs, channel;
    int lanes;
};

/* Bit j is set if column first + j exists and is among the `needed`. */
ALWAYS_INLINE uint64_t columns_present(const struct depthwise_row *row, int64_t first, int64_t needed) {
    const int64_t begin = first < 0 ? -first : 0;
    const int64_t end = row->width - first < needed ? row->width - first : needed;
    return begin < end ? (UINT64_C(1) << end) - (UINT64_C(1) << begin) : 0;
}

/* Adds `taps` taps, from `tap` on, of every line. */
ALWAYS_INLINE void add_taps(const struct depthwise_row *row, struct strip strip, int64_t tap, vector *sums,
                            int outputs, int stride, int taps) {
    const int64_t first = row->first + strip.output * stride + tap;
    uint64_t present = columns_present(row, first, (strip.outputs - 1) * stride + taps);
    const float *x = row->x + strip.channel;
    const float *panel = row->w + (uint64_t)strip.channel / LANES * row->panel_stride + tap * LANES;
    const ptrdiff_t step = row->x_step;
    for (const struct tap *line = row->lines; line < row->lines + row->line_count; line++) {
        vector weights[MAX_TAPS];
        UNROLL for (int t = 0; t < taps; t++) weights[t] = vector_load(panel + (line->w + t) * LANES);
        ptrdiff_t at = line->x + first * step;
        present = (uint64_t)opaque((ptrdiff_t)present);
        UNROLL for (int j = 0; j < (outputs - 1) * stride + taps; j++, at = opaque(at + step)) {
            if (__builtin_expect(!(present >> j & 1), 0)) continue;
            const vector input = vector_load_some(x + at, strip.lanes);
            UNROLL for (int t = 0; t < taps; t++) {
                const int o = (j - t) / stride;
                if (j >= t && (j - t) % stride == 0 && o < outputs)
                    sums[o] = vector_accumulate(sums[o], input, weights[t]);
            }
        }
    }
}

ALWAYS_INLINE void convolve_strip(const struct depthwise_row *row, struct strip strip, int outputs,
                                  int stride) {
    vector sums[LONG_STRIP];
    UNROLL for (int o = 0; o < outputs; o++) sums[o] = vector_zero();
    for (int64_t tap = 0; tap < row->taps; tap += MAX_TAPS) switch (row->taps - tap) {
        case 1: add_taps(row, strip, tap, sums, outputs, stride, 1); break;
        case 2: add_taps(row, strip, tap, sums, outputs, stride, 2); break;
        case 3: add_taps(row, strip, tap, sums, outputs, stride, 3); break;
        case 4: add_taps(row, strip, tap, sums, outputs, stride, 4); break;
        case 5: add_taps(row, strip, tap, sums, outputs, stride, 5); break;
        case 6: add_taps(row, strip, tap, sums, outputs, stride, 6); break;
        default: add_taps(row, strip, tap, sums, outputs, stride, MAX_TAPS); break;
        }
    epilogue_apply(row->epilogue, strip.channel, strip.lanes, sums, outputs);
    float *y = row->y + strip.channel;
    const ptrdiff_t step = row->y_step;
    ptrdiff_t at = strip.output * step;
    UNROLL for (int o = 0; o < outputs; o++, at = opaque(at + step)) if (o < strip.outputs)
        vector_store_some(y + at, sums[o], strip.lanes);
}

/* Either the whole vectors of channels, or the rest. */
ALWAYS_INLINE void convolve_row(const struct depthwise_row *given, int outputs, int stride, bool whole) {
    const struct depthwise_row row = *given; /* a copy, which the compiler knows that no store changes */
    const int rest = (int)((uint64_t)row.channels % LANES);
    for (int64_t output = 0; output < row.outputs; output += outputs) {
        const int64_t count = row.outputs - output < outputs ? row.outputs - output : outputs;
        if (!whole)
            convolve_strip(&row, (struct strip){output, count, row.channels - rest, rest}, outputs, stride);
        for (int64_t channel = 0; whole && channel <= row.channels - LANES; channel += LANES)
            convolve_strip(&row, (struct strip){output, count, channel, LANES}, outputs, stride);
    }
}

static void whole_short(const struct depthwise_row *row) { convolve_row(row, SHORT_STRIP, 1, true); }
static void whole_long(const struct depthwise_row *row) { convolve_row(row, LONG_STRIP, 1, true); }
static void whole_strided(const struct depthwise_row *row) { convolve_row(row, SHORT_STRIP, 2, true); }
static void rest_dense(const struct depthwise_row *row) { convolve_row(row, SHORT_STRIP, 1, false); }
static void rest_strided(const struct depthwise_row *row) { convolve_row(row, SHORT_STRIP, 2, false); }

/* Starting a strip costs about as much as an output. */
ALWAYS_INLINE int64_t strips_cost(int64_t total, int outputs) {
    return (total + outputs - 1) / outputs * (outputs + 1);
}

void KERNEL(depthwise)(const struct depthwise_row *row) {
    if (row->stride == 2)
        whole_strided(row);
    else if (strips_cost(row->outputs, LONG_STRIP) <= strips_cost(row->outputs, SHORT_STRIP))
        whole_long(row);
    else
        whole_short(row);
    if (row->channels % LANES != 0) (row->stride == 2 ? rest_strided : rest_dense)(row);
}
