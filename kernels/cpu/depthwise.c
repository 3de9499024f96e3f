/* Depthwise convolution, with vectors across channels. */
#include "kernels/cpu/epilogue.h"
#include "kernels/cpu/instances.h"
#include "kernels/cpu/sliding.h"

/* Adds `taps` taps, from `tap` on, of every line. */
ALWAYS_INLINE void add_taps(const struct depthwise_row *row, struct strip strip, int64_t tap, vector *sums,
                            int outputs, int stride, int taps) {
    const int64_t first = row->first + strip.output * stride + tap;
    const uint64_t present = columns_present(row, first, (strip.outputs - 1) * stride + taps);
    const float *panel = row->factors + (uint64_t)strip.channel / LANES * row->panel_stride + tap * LANES;
    for (const struct tap *line = row->lines; line < row->lines + row->line_count; line++) {
        vector weights[MAX_TAPS];
        UNROLL for (int t = 0; t < taps; t++) weights[t] = vector_load(panel + (line->w + t) * LANES);
        slide(row->x + strip.channel, line->x + first * row->x_step, row->x_step, present, strip.lanes, sums,
              weights, (struct window){outputs, stride, taps, false});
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
    float *y = row->out + strip.channel;
    const ptrdiff_t step = row->y_step;
    ptrdiff_t at = strip.output * step;
    UNROLL for (int o = 0; o < outputs; o++, at = opaque(at + step)) if (o < strip.outputs)
        vector_store_some(y + at, sums[o], strip.lanes);
}

/* Either the whole vectors of channels, or the rest. */
ALWAYS_INLINE void convolve_row(const struct depthwise_row *given, int outputs, int stride, bool whole) {
    const struct depthwise_row row = *given; /* a copy, which the compiler knows that no store changes */
    const int rest = (int)((uint64_t)row.channels % LANES);
    struct cursor cursor;
    strip_cursor_open(&cursor, &row, outputs);
    for (int64_t output = 0; output < row.outputs; output += outputs) {
        const int64_t count = row.outputs - output < outputs ? row.outputs - output : outputs;
        if (!whole)
            convolve_strip(&row, (struct strip){output, count, row.channels - rest, rest}, outputs, stride);
        for (int64_t channel = 0; whole && channel <= row.channels - LANES; channel += LANES) {
            cursor_burst(&cursor);
            convolve_strip(&row, (struct strip){output, count, channel, LANES}, outputs, stride);
        }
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
