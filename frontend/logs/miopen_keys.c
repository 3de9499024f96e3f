/* A key tells of a search, and not of a call. It goes from the tensor that the pass reads to the other, which
 * in both backward passes is from y to x. In two dimensions:
 *
 *   find-db   C-H-W-YxX-K-OH-OW-N-PADS-STRIDES-DILATIONS-BIAS-LAYOUT[-LAYOUT-LAYOUT]-TYPES-PASS[_gGROUPS]
 *   perf-db   RANK C H W D Y X Z K N PADS STRIDES DILATIONS BIAS GROUPS LAYOUT TYPES PASS, with x between all
 */
#include "frontend/logs/miopen_keys.h"

#include <ctype.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "frontend/logs/call.h"
#include "frontend/logs/scan.h"

enum { MOST_NUMBERS = 22, LEAST_NUMBERS = 6, LEAST_PERF_DB_NUMBERS = 15 };

static const struct name layouts[] = {{"NCHW", CONVOY_CHANNELS_FIRST},
                                      {"NCDHW", CONVOY_CHANNELS_FIRST},
                                      {"NHWC", CONVOY_CHANNELS_LAST},
                                      {"NDHWC", CONVOY_CHANNELS_LAST},
                                      {NULL, 0}};
static const struct name types[] = {{"FP32", CONVOY_F32},
                                    {"FP16", CONVOY_F16},
                                    {"BF16", CONVOY_BF16},
                                    {"FP64", CONVOY_F64},
                                    {"INT8", CONVOY_I8},
                                    {"INT32", CONVOY_I32},
                                    {NULL, 0}};
static const struct name passes[] = {
    {"F", CONVOY_FORWARD}, {"B", CONVOY_BACKWARD_DATA}, {"W", CONVOY_BACKWARD_FILTER}, {NULL, 0}};

struct numbers {
    int64_t of[MOST_NUMBERS];
    int count; /* which may be more */
    bool has_dashes, has_x;
    int dashes_after_x;
};

/* Each is followed by a separator. */
static struct numbers scan_sizes(struct driver_word *word) {
    struct numbers numbers = {0};
    for (int64_t value = 0; scan_number(word, &value); numbers.count++) {
        if (numbers.count < MOST_NUMBERS) numbers.of[numbers.count] = value;
        const bool is_dash = scan_text(word, "-");
        numbers.has_dashes |= is_dash;
        numbers.dashes_after_x += is_dash && numbers.has_x;
        numbers.has_x |= !is_dash && scan_text(word, "x");
    }
    return numbers;
}

/* One for all tensors, or one for each. */
static bool scan_each(struct driver_word *word, const struct name *table, int values[TENSORS]) {
    int count = 0;
    while (count < TENSORS && scan_name(word, table, &values[count])) {
        count++;
        (void)(scan_text(word, "-") || scan_text(word, "x"));
    }
    if (count == 1) values[TENSOR_W] = values[TENSOR_Y] = values[TENSOR_X];
    return count == 1 || count == TENSORS;
}

static convoy_status read_tail(struct driver_word word, struct call *call) {
    int layout[TENSORS], type[TENSORS], pass = 0;
    word = scan_piece(&word, '=');
    const bool is_read = scan_each(&word, layouts, layout) && scan_each(&word, types, type) &&
                         scan_name(&word, passes, &pass) &&
                         (!scan_text(&word, "_g") || scan_number(&word, &call->groups));
    if (!is_read || (word.length > 0 && (isalnum((unsigned char)*word.text) || *word.text == '_')))
        return FAIL(
            CONVOY_UNSUPPORTED,
            "MIOpen's key is cut short, or has a layout, type or cast that is not supported, at \"%.*s\"",
            WORD_SHOWN(word));
    call->passes = 1U << pass;
    for (int t = 0; t < TENSORS; t++) {
        const int place = pass == CONVOY_FORWARD ? t : TENSORS - 1 - t;
        call->tensors[t] =
            (struct call_tensor){(enum convoy_dtype)type[place], .layout = (enum convoy_layout)layout[place]};
    }
    return CONVOY_OK;
}

static bool read_find_db_sizes(const struct numbers *numbers, struct call *call) {
    const int rank = call->rank = (numbers->count - 4) / 6;
    if (rank < 2 || rank > AXES || numbers->count != 4 + 6 * rank) return false;
    const int64_t *channels = numbers->of, *in = channels + 1, *taps = in + rank, *out_channels = taps + rank;
    const int64_t *out = out_channels + 1, *batch = out + rank, *pads = batch + 1, *strides = pads + rank;
    const int64_t *dilations = strides + rank, *bias = dilations + rank;
    call->in_channels = *channels;
    call->out_channels = *out_channels;
    call->batch = *batch;
    call->bias_type = *bias ? CONVOY_F32 : 0;
    for (int a = 0; a < rank; a++)
        call->axes[a] =
            (struct call_axis){in[a], taps[a], strides[a], dilations[a], pads[a], out[a], .pad_end = pads[a]};
    return true;
}

/* Its axes come as height, width and depth. */
static bool read_perf_db_sizes(const struct numbers *numbers, struct call *call) {
    enum {
        RANK,
        CHANNELS,
        SIZE,
        TAPS = SIZE + AXES,
        OUT_CHANNELS = TAPS + AXES,
        BATCH,
        PAD,
        STRIDE = PAD + AXES,
        DILATION = STRIDE + AXES,
        BIAS = DILATION + AXES,
        GROUPS,
        NUMBERS
    };
    const int64_t *of = numbers->of;
    if (numbers->count != NUMBERS || of[RANK] < 2 || of[RANK] > AXES) return false;
    call->rank = (int)of[RANK];
    call->in_channels = of[CHANNELS];
    call->out_channels = of[OUT_CHANNELS];
    call->batch = of[BATCH];
    call->groups = of[GROUPS];
    call->bias_type = of[BIAS] ? CONVOY_F32 : 0;
    for (int a = 0; a < call->rank; a++) {
        const int64_t *own = of + (call->rank == AXES ? (a + 2) % AXES : a);
        call->axes[a] = (struct call_axis){own[SIZE],     own[TAPS], own[STRIDE],
                                           own[DILATION], own[PAD],  .pad_end = own[PAD]};
    }
    return true;
}

/* A perf-db's key has only y's size, which several sizes of x may give. Networks mostly divide by the stride.
 */
static int64_t likely_input(const struct call_axis *axis, int64_t out) {
    const int64_t span = saturating_add(saturating_multiply(max64(out - 1, 0), axis->stride),
                                        saturating_multiply(max64(axis->taps - 1, 0), axis->dilation));
    const int64_t least = span - saturating_multiply(2, axis->pad) + (span < INT64_MAX);
    return least > 0 ? clamp64(saturating_multiply(out, axis->stride), least,
                               saturating_add(least, max64(axis->stride - 1, 0)))
                     : least;
}

static void turn_around(struct call *call) {
    const int64_t channels = call->in_channels;
    call->in_channels = call->out_channels;
    call->out_channels = channels;
    for (struct call_axis *axis = call->axes; axis < call->axes + call->rank; axis++) {
        const int64_t out = axis->in;
        axis->in = axis->out > 0 ? axis->out : likely_input(axis, out);
        axis->out = out;
    }
}

static convoy_status read_key(struct source *source, const struct numbers *numbers, struct driver_word tail) {
    struct call call = {.groups = 1};
    if (!(numbers->has_dashes ? read_find_db_sizes : read_perf_db_sizes)(numbers, &call))
        return FAIL(CONVOY_INVALID, "MIOpen's key has %d numbers, but must have %s", numbers->count,
                    numbers->has_dashes ? "16, or 22 in three dimensions"
                                        : "21, of which the first is 2 or 3");
    const convoy_status status = read_tail(tail, &call);
    if (status != CONVOY_OK) return status;
    if (call.passes != 1 << CONVOY_FORWARD) turn_around(&call);
    if (call.bias_type && call.tensors[TENSOR_W].type != CONVOY_I8)
        call.bias_type = call.tensors[TENSOR_W].type;
    return call_add(source, &call);
}

/* A key that is cut short before its layout still has sizes between dashes after the filter's. MIOpen's log
 * also names problems with a few numbers between x's, beside their keys. */
static bool is_key(const struct numbers *numbers, struct driver_word tail) {
    if (numbers->count < (numbers->has_dashes ? LEAST_NUMBERS : LEAST_PERF_DB_NUMBERS)) return false;
    if (scan_text(&tail, "NC") || scan_text(&tail, "NH") || scan_text(&tail, "ND") ||
        scan_text(&tail, "CHWN"))
        return true;
    return tail.length == 0 && numbers->dashes_after_x >= 4;
}

/* A word may have a file's name or a label before the key. */
static void read_word(struct source *source, struct driver_word word) {
    while (word.length > 0) {
        const struct numbers numbers = scan_sizes(&word);
        if (is_key(&numbers, word)) {
            if (read_key(source, &numbers, word) != CONVOY_OK) source_refuse(source);
            return;
        }
        if (numbers.count == 0) word = word_tail(word, 1);
    }
}

void miopen_keys_read(struct source *source, const char *line) {
    const char *x = strpbrk(line, "xX");
    while (x && !isdigit((unsigned char)x[1])) x = strpbrk(x + 1, "xX");
    for (struct driver_word word; x && (word = word_next(&line)).text;) read_word(source, word);
}
