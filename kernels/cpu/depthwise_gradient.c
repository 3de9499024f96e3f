/* The filter gradient of a depthwise convolution, with vectors across channels. */
#include "kernels/cpu/instances.h"
#include "kernels/cpu/sliding.h"

/* Adds the strip's terms to `taps` taps, from `tap` on, of every line. Each line's sums start from zero, so
 * that the next line need not wait for them. */
ALWAYS_INLINE void add_taps(const struct depthwise_row *row, struct strip strip, int64_t tap, vector *dy,
                            int stride, int taps) {
    const int64_t first = row->first + strip.output * stride + tap;
    const uint64_t present = columns_present(row, first, (strip.outputs - 1) * stride + taps);
    float *panel = row->out + (uint64_t)strip.channel / LANES * row->panel_stride + tap * LANES;
    for (const struct tap *line = row->lines; line < row->lines + row->line_count; line++) {
        vector sums[MAX_TAPS];
        UNROLL for (int t = 0; t < taps; t++) sums[t] = vector_zero();
        slide(row->x + strip.channel, line->x + first * row->x_step, row->x_step, present, strip.lanes, dy,
              sums, (struct window){SHORT_STRIP, stride, taps, true});
        float *to = panel + line->w * LANES;
        UNROLL for (int t = 0; t < taps; t++)
            vector_store(to + t * LANES, vector_load(to + t * LANES) + sums[t]);
    }
}

ALWAYS_INLINE void add_strip(const struct depthwise_row *row, struct strip strip, int stride) {
    vector dy[SHORT_STRIP];
    ptrdiff_t at = strip.output * row->y_step + strip.channel;
    UNROLL for (int o = 0; o < SHORT_STRIP; o++, at = opaque(at + row->y_step)) dy[o] =
        o < strip.outputs ? vector_load_some(row->factors + at, strip.lanes) : vector_zero();
    for (int64_t tap = 0; tap < row->taps; tap += MAX_TAPS) switch (row->taps - tap) {
        case 1: add_taps(row, strip, tap, dy, stride, 1); break;
        case 2: add_taps(row, strip, tap, dy, stride, 2); break;
        case 3: add_taps(row, strip, tap, dy, stride, 3); break;
        case 4: add_taps(row, strip, tap, dy, stride, 4); break;
        case 5: add_taps(row, strip, tap, dy, stride, 5); break;
        case 6: add_taps(row, strip, tap, dy, stride, 6); break;
        default: add_taps(row, strip, tap, dy, stride, MAX_TAPS); break;
        }
}

/* Either the whole vectors of channels, or the rest. */
ALWAYS_INLINE void add_row(const struct depthwise_row *given, int stride, bool whole) {
    const struct depthwise_row row = *given; /* a copy, which the compiler knows that no store changes */
    const int rest = (int)((uint64_t)row.channels % LANES);
    struct cursor cursor;
    strip_cursor_open(&cursor, &row, SHORT_STRIP);
    for (int64_t output = 0; output < row.outputs; output += SHORT_STRIP) {
        const int64_t count = row.outputs - output < SHORT_STRIP ? row.outputs - output : SHORT_STRIP;
        if (!whole) add_strip(&row, (struct strip){output, count, row.channels - rest, rest}, stride);
        for (int64_t channel = 0; whole && channel <= row.channels - LANES; channel += LANES) {
            cursor_burst(&cursor);
            add_strip(&row, (struct strip){output, count, channel, LANES}, stride);
        }
    }
}

static void whole_dense(const struct depthwise_row *row) { add_row(row, 1, true); }
static void whole_strided(const struct depthwise_row *row) { add_row(row, 2, true); }
static void rest_dense(const struct depthwise_row *row) { add_row(row, 1, false); }
static void rest_strided(const struct depthwise_row *row) { add_row(row, 2, false); }

void KERNEL(depthwise_gradient)(const struct depthwise_row *row) {
    (row->stride == 2 ? whole_strided : whole_dense)(row);
    if (row->channels % LANES != 0) (row->stride == 2 ? rest_strided : rest_dense)(row);
}
