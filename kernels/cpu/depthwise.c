/* Depthwise convolution and its filter gradient, with vectors across channels. */
#include "kernels/cpu/epilogue.h"
#include "kernels/cpu/instances.h"
#include "kernels/cpu/rounding.h"
#include "kernels/cpu/sliding.h"

ALWAYS_INLINE bool has_output(struct strip strip, struct window window, int output) {
    return window.is_plain || output < strip.outputs;
}

/* For the activations whose code is too long to repeat, where they cannot wait until the row is stored. */
ALWAYS_INLINE void activate_strip(const struct epilogue *epilogue, vector *outputs, int count) {
    float values[LONG_STRIP * LANES];
    UNROLL for (int o = 0; o < count; o++) vector_store(values + o * LANES, outputs[o]);
    epilogue_activate(epilogue, (struct finish){.values = values, .rows = 1, .columns = count * LANES});
    UNROLL for (int o = 0; o < count; o++) outputs[o] = vector_load(values + o * LANES);
}

ALWAYS_INLINE void store_floats(const struct depthwise_row *row, struct strip strip, vector *outputs,
                                struct window window) {
    const ptrdiff_t first = strip.output * row->y_step + strip.channel;
    ptrdiff_t at = first;
    epilogue_begin(&row->epilogue, strip.channel, strip.lanes, outputs, window.outputs);
    if (__builtin_expect(row->residual != NULL, 0)) {
        UNROLL for (int o = 0; o < window.outputs; o++, at = opaque(at + row->y_step)) {
            if (has_output(strip, window, o))
                outputs[o] += stored_load(window.type, row->residual, at, strip.lanes);
        }
        at = first;
    }
    epilogue_end(&row->epilogue, outputs, window.outputs);
    if (window.type != CONVOY_F32 && __builtin_expect(row->epilogue.activation > CONVOY_RELU6, 0))
        activate_strip(&row->epilogue, outputs, window.outputs);
    if (window.type == CONVOY_BF16 && processor_has_bf16()) { /* one instruction in place of a dozen */
        UNROLL for (int o = 0; o < window.outputs; o++, at = opaque(at + row->y_step)) {
            if (has_output(strip, window, o))
                halves_store_some((uint16_t *)row->out + at, vector_to_normal_bf16(outputs[o]), strip.lanes);
        }
        return;
    }
    UNROLL for (int o = 0; o < window.outputs; o++, at = opaque(at + row->y_step)) {
        if (has_output(strip, window, o)) stored_store(window.type, row->out, at, outputs[o], strip.lanes);
    }
}

ALWAYS_INLINE void store_integers(const struct depthwise_row *row, struct strip strip, const vector *outputs,
                                  struct window window, struct bounds bounds) {
    ptrdiff_t at = strip.output * row->y_step + strip.channel;
    if (!row->requantize) {
        UNROLL for (int o = 0; o < window.outputs; o++, at = opaque(at + row->y_step)) {
            if (has_output(strip, window, o))
                vector_store_some((float *)row->out + at, (vector)vector_round(outputs[o]), strip.lanes);
        }
        return;
    }
    const struct rounding rounding = rounding_at(row->requantize, strip.channel, strip.lanes);
    const int32_t zero = row->requantize->zero;
    UNROLL for (int o = 0; o < window.outputs; o++, at = opaque(at + row->y_step)) {
        if (!has_output(strip, window, o)) continue;
        const vector value = scaled(&rounding, (words)vector_round(outputs[o]) + rounding.integer_bias);
        bytes_store((char *)row->out + at, vector_round(bounded(value, bounds)) + zero, strip.lanes);
    }
}

ALWAYS_INLINE void run_strip(const struct depthwise_row *row, struct strip strip, struct window window,
                             struct bounds bounds) {
    vector outputs[LONG_STRIP];
    ptrdiff_t at = strip.output * row->y_step + strip.channel;
    UNROLL for (int o = 0; o < window.outputs; o++) {
        const bool is_read = window.is_gradient && has_output(strip, window, o);
        outputs[o] = is_read ? stored_load(window.type, row->factors, at, strip.lanes) : vector_zero();
        if (window.is_gradient) at = opaque(at + row->y_step);
    }
    add_filter(row, strip, outputs, window);
    if (window.type == CONVOY_U8)
        store_integers(row, strip, outputs, window, bounds);
    else if (!window.is_gradient)
        store_floats(row, strip, outputs, window);
}

/* The outputs from `begin` to `end`, in either the whole vectors of channels or the rest. */
ALWAYS_INLINE void run_strips(const struct depthwise_row *given, int64_t begin, int64_t end,
                              struct window window, bool whole) {
    const struct depthwise_row row = *given; /* a copy, which the compiler knows that no store changes */
    const int rest = (int)((uint64_t)row.channels % LANES);
    const struct bounds bounds =
        window.type == CONVOY_U8 && row.requantize ? bounds_of(row.requantize) : (struct bounds){0};
    struct cursor cursor;
    strip_cursor_open(&cursor, &row, window.outputs);
    for (int64_t output = begin; output < end; output += window.outputs) {
        struct strip strip = {.output = output, .outputs = window.outputs, .lanes = whole ? LANES : rest};
        if (!window.is_plain && end - output < window.outputs) strip.outputs = end - output;
        if (window.is_plain) strip.present = columns_present(&row, strip, window);
        for (; whole && strip.channel <= row.channels - LANES; strip.channel += LANES) {
            cursor_burst(&cursor);
            run_strip(&row, strip, window, bounds);
        }
        strip.channel = row.channels - rest;
        if (!whole) run_strip(&row, strip, window, bounds);
    }
}

typedef void (*strips)(const struct depthwise_row *row, int64_t begin, int64_t end);

/* Outputs, stride, taps, whether it is the gradient, and the type. */
/* clang-format off */
#define PLAIN_FORWARD(X, type) \
    X(LONG_STRIP, 1, 3, 0, type) X(SHORT_STRIP, 1, 3, 0, type) X(SHORT_STRIP, 2, 3, 0, type)
#define PLAIN_FLOATING(X, type) PLAIN_FORWARD(X, type) \
    X(SHORT_STRIP, 1, 1, 0, type) X(SHORT_STRIP, 1, 2, 0, type) \
    X(LONG_STRIP, 1, 3, 1, type) X(SHORT_STRIP, 1, 3, 1, type) X(SHORT_STRIP, 2, 3, 1, type)
#define PLAIN(X) PLAIN_FLOATING(X, F32) PLAIN_FLOATING(X, F16) PLAIN_FLOATING(X, BF16) PLAIN_FORWARD(X, U8) \
    X(LONG_STRIP, 1, 1, 0, F32)  X(LONG_STRIP, 1, 2, 0, F32)  X(LONG_STRIP, 1, 5, 0, F32)  X(LONG_STRIP, 1, 7, 0, F32) \
    X(SHORT_STRIP, 1, 5, 0, F32) X(SHORT_STRIP, 1, 7, 0, F32) X(SHORT_STRIP, 2, 5, 0, F32) \
    X(SHORT_STRIP, 1, 5, 1, F32) X(SHORT_STRIP, 1, 7, 1, F32) X(SHORT_STRIP, 2, 5, 1, F32)
/* clang-format on */

#define DEFINE_PLAIN(outputs, stride, taps, gradient, type) \
    static void plain_##outputs##_##stride##_##taps##_##gradient##_##type(const struct depthwise_row *row, \
                                                                          int64_t begin, int64_t end) { \
        run_strips(row, begin, end, (struct window){outputs, stride, taps, true, gradient, CONVOY_##type}, \
                   true); \
    }
PLAIN(DEFINE_PLAIN)

#define PLAIN_ENTRY(outputs, stride, taps, gradient, type) \
    [CONVOY_##type][gradient][(stride)-1][taps][(outputs) == LONG_STRIP] = \
        plain_##outputs##_##stride##_##taps##_##gradient##_##type,
static const strips plain[CONVOY_U8 + 1][2][2][MAX_TAPS + 1][2] = {PLAIN(PLAIN_ENTRY)};

/* Stride, whether it takes the whole vectors, whether it is the gradient, and the type. */
#define GENERAL_PASS(X, ...) \
    X(1, 0, __VA_ARGS__) X(1, 1, __VA_ARGS__) X(2, 0, __VA_ARGS__) X(2, 1, __VA_ARGS__)
#define GENERAL_FLOATING(X, type) GENERAL_PASS(X, 0, type) GENERAL_PASS(X, 1, type)
#define GENERAL(X) \
    GENERAL_FLOATING(X, F32) GENERAL_FLOATING(X, F16) GENERAL_FLOATING(X, BF16) GENERAL_PASS(X, 0, U8)

#define DEFINE_GENERAL(stride, whole, gradient, type) \
    static void general_##stride##_##whole##_##gradient##_##type(const struct depthwise_row *row, \
                                                                 int64_t begin, int64_t end) { \
        run_strips(row, begin, end, (struct window){SHORT_STRIP, stride, 0, false, gradient, CONVOY_##type}, \
                   whole); \
    }
GENERAL(DEFINE_GENERAL)

#define GENERAL_ENTRY(stride, whole, gradient, type) \
    [CONVOY_##type][gradient][(stride)-1][whole] = general_##stride##_##whole##_##gradient##_##type,
static const strips general[CONVOY_U8 + 1][2][2][2] = {GENERAL(GENERAL_ENTRY)};

/* Long strips, then short ones, cover as much of a plain row as they can between them. */
ALWAYS_INLINE void run_row(const struct depthwise_row *row, bool gradient) {
    int64_t done = 0;
    const enum convoy_dtype type = dtype_is_integer(row->type) ? CONVOY_U8 : row->type;
    const strips *instances = plain[type][gradient][row->stride - 1][row->taps <= MAX_TAPS ? row->taps : 0];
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
    if (done < row->outputs) general[type][gradient][row->stride - 1][true](row, done, row->outputs);
    if (row->channels % LANES != 0) general[type][gradient][row->stride - 1][false](row, 0, row->outputs);
}

void KERNEL(depthwise)(const struct depthwise_row *row) {
    run_row(row, false);
    if (row->type != CONVOY_F32) return;
    epilogue_activate(&row->epilogue, (struct finish){.values = row->out,
                                                      .rows = row->outputs,
                                                      .columns = row->channels,
                                                      .step = row->y_step});
}

void KERNEL(depthwise_gradient)(const struct depthwise_row *row) { run_row(row, true); }
