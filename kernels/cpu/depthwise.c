/* Depthwise convolution and its filter gradient, with vectors across channels. */
#include "kernels/cpu/epilogue.h"
#include "kernels/cpu/instances.h"
#include "kernels/cpu/sliding.h"

ALWAYS_INLINE void run_strip(const struct depthwise_row *row, struct strip strip, struct window window) {
    vector outputs[LONG_STRIP];
    const ptrdiff_t first = strip.output * row->y_step + strip.channel;
    ptrdiff_t at = first;
    UNROLL for (int o = 0; o < window.outputs; o++) {
        const bool is_read = window.is_gradient && (window.is_plain || o < strip.outputs);
        outputs[o] = is_read ? vector_load_some(row->factors + at, strip.lanes) : vector_zero();
        if (window.is_gradient) at = opaque(at + row->y_step);
    }
    add_filter(row, strip, outputs, window);
    if (window.is_gradient) return;
    epilogue_begin(&row->epilogue, strip.channel, strip.lanes, outputs, window.outputs);
    if (__builtin_expect(row->epilogue.addend != NULL, 0)) {
        UNROLL for (int o = 0; o < window.outputs;
                    o++, at = opaque(at + row->y_step)) if (window.is_plain || o < strip.outputs)
            outputs[o] += vector_load_some(row->epilogue.addend + at, strip.lanes);
        at = first;
    }
    epilogue_end(&row->epilogue, outputs, window.outputs);
    UNROLL for (int o = 0; o < window.outputs;
                o++, at = opaque(at + row->y_step)) if (window.is_plain || o < strip.outputs)
        vector_store_some(row->out + at, outputs[o], strip.lanes);
}

/* The outputs from `begin` to `end`, in either the whole vectors of channels or the rest. */
ALWAYS_INLINE void run_strips(const struct depthwise_row *given, int64_t begin, int64_t end,
                              struct window window, bool whole) {
    const struct depthwise_row row = *given; /* a copy, which the compiler knows that no store changes */
    const int rest = (int)((uint64_t)row.channels % LANES);
    struct cursor cursor;
    strip_cursor_open(&cursor, &row, window.outputs);
    for (int64_t output = begin; output < end; output += window.outputs) {
        struct strip strip = {.output = output, .outputs = window.outputs, .lanes = whole ? LANES : rest};
        if (!window.is_plain && end - output < window.outputs) strip.outputs = end - output;
        if (window.is_plain) strip.present = columns_present(&row, strip, window);
        for (; whole && strip.channel <= row.channels - LANES; strip.channel += LANES) {
            cursor_burst(&cursor);
            run_strip(&row, strip, window);
        }
        strip.channel = row.channels - rest;
        if (!whole) run_strip(&row, strip, window);
    }
}

typedef void (*strips)(const struct depthwise_row *row, int64_t begin, int64_t end);

/* Outputs, stride, taps, and whether it is the gradient. */
/* clang-format off */
#define PLAIN(X) \
    X(LONG_STRIP, 1, 1, 0)  X(LONG_STRIP, 1, 2, 0)  X(LONG_STRIP, 1, 3, 0) \
    X(LONG_STRIP, 1, 5, 0)  X(LONG_STRIP, 1, 7, 0) \
    X(SHORT_STRIP, 1, 1, 0) X(SHORT_STRIP, 1, 2, 0) X(SHORT_STRIP, 1, 3, 0) \
    X(SHORT_STRIP, 1, 5, 0) X(SHORT_STRIP, 1, 7, 0) X(SHORT_STRIP, 2, 3, 0) X(SHORT_STRIP, 2, 5, 0) \
    X(SHORT_STRIP, 1, 3, 1) X(SHORT_STRIP, 1, 5, 1) X(SHORT_STRIP, 1, 7, 1) \
    X(SHORT_STRIP, 2, 3, 1) X(SHORT_STRIP, 2, 5, 1)
/* clang-format on */

#define DEFINE_PLAIN(outputs, stride, taps, gradient) \
    static void plain_##outputs##_##stride##_##taps##_##gradient(const struct depthwise_row *row, \
                                                                 int64_t begin, int64_t end) { \
        run_strips(row, begin, end, (struct window){outputs, stride, taps, true, gradient}, true); \
    }
PLAIN(DEFINE_PLAIN)

#define PLAIN_ENTRY(outputs, stride, taps, gradient) \
    [gradient][(stride)-1][taps][(outputs) == LONG_STRIP] = plain_##outputs##_##stride##_##taps##_##gradient,
static const strips plain[2][2][MAX_TAPS + 1][2] = {PLAIN(PLAIN_ENTRY)};

/* Stride, whether it is the gradient, and whether it takes the whole vectors. */
#define GENERAL(X) X(1, 0, 0) X(1, 0, 1) X(1, 1, 0) X(1, 1, 1) X(2, 0, 0) X(2, 0, 1) X(2, 1, 0) X(2, 1, 1)

#define DEFINE_GENERAL(stride, gradient, whole) \
    static void general_##stride##_##gradient##_##whole(const struct depthwise_row *row, int64_t begin, \
                                                        int64_t end) { \
        run_strips(row, begin, end, (struct window){SHORT_STRIP, stride, 0, false, gradient}, whole); \
    }
GENERAL(DEFINE_GENERAL)

#define GENERAL_ENTRY(stride, gradient, whole) \
    [gradient][(stride)-1][whole] = general_##stride##_##gradient##_##whole,
static const strips general[2][2][2] = {GENERAL(GENERAL_ENTRY)};

/* Long strips, then short ones, cover as much of a plain row as they can between them. */
ALWAYS_INLINE void run_row(const struct depthwise_row *row, bool gradient) {
    int64_t done = 0;
    const strips *instances = plain[gradient][row->stride - 1][row->taps <= MAX_TAPS ? row->taps : 0];
    if (instances[0] && row_is_plain(row, SHORT_STRIP)) {
        if (instances[1]) {
            int64_t count = row->outputs / LONG_STRIP;
            for (int64_t fewer = count; fewer >= 0 && fewer > count - SHORT_STRIP; fewer--)
                if ((row->outputs - fewer * LONG_STRIP) % SHORT_STRIP == 0) {
                    count = fewer;
                    break;
                }
            done = count * LONG_STRIP;
            if (done > 0) instances[1](row, 0, done);
        }
        const int64_t end = row->outputs - (row->outputs - done) % SHORT_STRIP;
        if (done < end) instances[0](row, done, end);
        done = end;
    }
    if (done < row->outputs) general[gradient][row->stride - 1][true](row, done, row->outputs);
    if (row->channels % LANES != 0) general[gradient][row->stride - 1][false](row, 0, row->outputs);
}

void KERNEL(depthwise)(const struct depthwise_row *row) {
    run_row(row, false);
    epilogue_activate(&row->epilogue, (struct finish){.values = row->out,
                                                      .rows = row->outputs,
                                                      .columns = row->channels,
                                                      .step = row->y_step});
}

void KERNEL(depthwise_gradient)(const struct depthwise_row *row) { run_row(row, true); }
