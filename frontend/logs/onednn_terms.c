#include "frontend/logs/onednn_terms.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/text/decimal.h"
#include "frontend/logs/scan.h"

/* ---- Types and layouts ---- */

const struct name onednn_type_names[] = {{"f32", CONVOY_F32}, {"f16", CONVOY_F16}, {"bf16", CONVOY_BF16},
                                         {"f64", CONVOY_F64}, {"s8", CONVOY_I8},   {"u8", CONVOY_U8},
                                         {"s32", CONVOY_I32}, {"undef", 0},        {NULL, 0}};

convoy_status onednn_read_type(struct driver_word word, enum convoy_dtype *type) {
    const struct name *found = word_look_up(word, onednn_type_names);
    if (!found)
        return FAIL(CONVOY_UNSUPPORTED,
                    "the type \"%.*s\" is not supported; f32, f16, bf16, f64, s8, u8 and s32 are",
                    WORD_SHOWN(word));
    *type = (enum convoy_dtype)found->value;
    return CONVOY_OK;
}

enum convoy_layout onednn_layout(struct driver_word tag) {
    static const char *const channels_last[] = {"axb", "acb", "acdb", "acdeb", "nwc", "nhwc", "ndhwc"};
    for (size_t i = 0; i < COUNT_OF(channels_last); i++)
        if (word_is(tag, channels_last[i])) return CONVOY_CHANNELS_LAST;
    return CONVOY_CHANNELS_FIRST;
}

/* ---- Post-ops ---- */

/* 0 if it is left out. */
static double take_parameter(struct driver_word *parameters) {
    const struct driver_word word = scan_piece(parameters, ':');
    char text[64] = "";
    if (word.text) (void)snprintf(text, sizeof text, "%.*s", WORD_SHOWN(word));
    double value = 0;
    return decimal_read(text, &value) ? value : 0;
}

static void read_activation(struct driver_word name, struct driver_word parameters,
                            struct epilogue *epilogue) {
    static const struct name plain[] = {{"gelu_erf", CONVOY_GELU},        {"gelu_tanh", CONVOY_GELU_TANH},
                                        {"gelu", CONVOY_GELU_TANH},       {"swish", CONVOY_SILU},
                                        {"hardswish", CONVOY_HARD_SWISH}, {NULL, 0}};
    (void)scan_text(&name, "eltwise_");
    const double alpha = take_parameter(&parameters), beta = take_parameter(&parameters);
    const struct name *found = word_look_up(name, plain);
    if (found) epilogue->activation = (enum convoy_activation)found->value;
    if (word_is(name, "relu") && alpha != 1) {
        epilogue->activation = alpha == 0 ? CONVOY_RELU : CONVOY_LEAKY_RELU;
        epilogue->leaky_slope = alpha;
    }
    if (word_starts_with(name, "clip") ? alpha == 0 && beta == 6
                                       : word_is(name, "bounded_relu") && alpha == 6)
        epilogue->activation = CONVOY_RELU6;
}

/* The second parameter of a binary post-op is a mask of the axes along which its operand varies. */
static bool is_residual(struct driver_word name, struct driver_word parameters) {
    enum { BATCH_AND_CHANNELS = 3 };
    if (word_is(name, "sum")) return true;
    (void)scan_text(&name, "binary_");
    (void)scan_piece(&parameters, ':');
    int64_t mask = 0;
    return word_is(name, "add") && (scan_number(&parameters, &mask) ? mask > BATCH_AND_CHANNELS
                                                                    : scan_text(&parameters, "per_tensor"));
}

convoy_status onednn_read_post_ops(struct driver_word list, char separator, struct epilogue *epilogue) {
    for (bool fits = true; list.text;) {
        struct driver_word parameters = scan_piece(&list, separator);
        const struct driver_word name = scan_piece(&parameters, ':');
        if (word_is(name, "dw") || word_starts_with(name, "dw_k"))
            return FAIL(CONVOY_UNSUPPORTED, "a depthwise convolution as a post-op is not supported");
        if (fits && !epilogue->has_residual && is_residual(name, parameters)) {
            epilogue->has_residual = true;
        } else if (fits) {
            read_activation(name, parameters, epilogue);
            fits = false;
        }
    }
    return CONVOY_OK;
}

/* ---- Descriptors ---- */

/* Each of the first has an entry for each axis. */
enum {
    INPUT,
    OUTPUT = INPUT + AXES,
    TAPS = OUTPUT + AXES,
    STRIDE = TAPS + AXES,
    PAD = STRIDE + AXES,
    GAPS = PAD + AXES,
    GROUPS = GAPS + AXES,
    BATCH,
    IN_CHANNELS,
    OUT_CHANNELS,
    ENTRIES
};

#define EACH_AXIS(letter, entry) \
    {letter "d", (entry) + DEPTH}, {letter "h", (entry) + HEIGHT}, { letter "w", (entry) + WIDTH }

static const struct name entry_names[] = {EACH_AXIS("i", INPUT),
                                          EACH_AXIS("o", OUTPUT),
                                          EACH_AXIS("k", TAPS),
                                          EACH_AXIS("s", STRIDE),
                                          EACH_AXIS("p", PAD),
                                          EACH_AXIS("d", GAPS),
                                          {"g", GROUPS},
                                          {"mb", BATCH},
                                          {"ic", IN_CHANNELS},
                                          {"oc", OUT_CHANNELS},
                                          {NULL, 0}};

/* Far more than call_add takes, and far too little to overflow. */
#define LARGEST_ENTRY INT64_C(2147483648)

struct entries {
    int64_t of[ENTRIES];
    bool given[ENTRIES];
};

/* Returns how many it has read. */
static int scan_entries(struct driver_word *word, struct entries *entries) {
    for (int count = 0;; count++) {
        struct driver_word rest = *word;
        int entry = 0;
        if (!scan_name(&rest, entry_names, &entry) || !scan_number(&rest, &entries->of[entry])) return count;
        entries->of[entry] = min64(entries->of[entry], LARGEST_ENTRY);
        entries->given[entry] = true;
        (void)scan_text(&rest, "_");
        *word = rest;
    }
}

/* Entries after a slip count too. A file may be named after a layer. */
bool onednn_is_descriptor(struct driver_word word) {
    struct entries entries = {0};
    const int leading = scan_entries(&word, &entries);
    if (leading == 0 || word_starts_with(word, ".")) return false;
    int count = leading;
    while (word.length > 0 && (isalnum((unsigned char)*word.text) || *word.text == '_') &&
           *word.text != 'n') {
        word = word_tail(word, 1);
        count += scan_entries(&word, &entries);
    }
    const bool has_channels = entries.given[IN_CHANNELS] || entries.given[OUT_CHANNELS];
    return (leading >= 3 && has_channels) || (count >= 4 && (has_channels || entries.given[BATCH]));
}

static convoy_status require(const struct entries *entries, int entry) {
    if (entries->given[entry]) return CONVOY_OK;
    return FAIL(CONVOY_INVALID, "the descriptor lacks %s", name_of(entry_names, entry));
}

/* benchdnn prints a padding of 0 and a stride of 1 for an axis that is not there. */
static bool has_axis(const struct entries *entries, int a) {
    const int64_t *of = entries->of + a;
    return of[INPUT] || of[OUTPUT] || of[TAPS] || of[GAPS] || of[PAD] || of[STRIDE] > 1;
}

static convoy_status read_axis(const struct entries *entries, int a, bool is_whole, bool transposed,
                               struct call_axis *axis) {
    for (int entry = INPUT; entry < GROUPS; entry += AXES)
        if ((is_whole || entry == INPUT || entry == TAPS) && require(entries, entry + a) != CONVOY_OK)
            return CONVOY_INVALID;
    const int64_t *of = entries->of + a;
    *axis = (struct call_axis){of[INPUT],    of[TAPS], entries->given[STRIDE + a] ? of[STRIDE] : 1,
                               of[GAPS] + 1, of[PAD],  .out = of[OUTPUT]};
    if (axis->out > 0 && !entries->given[PAD + a]) {
        const int64_t small = transposed ? axis->in : axis->out, large = transposed ? axis->out : axis->in;
        const int64_t reach =
            saturating_add(max64(small - 1, 0) * axis->stride, max64(axis->taps - 1, 0) * axis->dilation + 1);
        axis->pad = (reach - large) / 2;
    }
    axis->pad_end = axis->pad;
    return CONVOY_OK;
}

/* The depth alone stands for a cube, and the height alone for a square. */
static convoy_status read_axes(const struct entries *entries, bool is_whole, struct call *call) {
    int first = DEPTH;
    while (first < WIDTH && !has_axis(entries, first)) first++;
    const bool is_alone =
        !is_whole && !has_axis(entries, WIDTH) && (first == HEIGHT || !has_axis(entries, HEIGHT));
    call->rank = AXES - first;
    convoy_status status = CONVOY_OK;
    for (int a = first; a < AXES && status == CONVOY_OK; a++)
        status = read_axis(entries, is_alone ? first : a, is_whole, call->transposed, &call->axes[a - first]);
    return status;
}

convoy_status onednn_read_descriptor(struct driver_word *word, bool is_whole, struct call *call) {
    struct entries entries = {.of = {[GROUPS] = 1, [BATCH] = 2}};
    (void)scan_entries(word, &entries);
    if (word->length > 0 && !word_starts_with(*word, "n") && !word_starts_with(*word, ","))
        return FAIL(CONVOY_INVALID, "the descriptor cannot be read from \"%.*s\" on", WORD_SHOWN(*word));
    if (require(&entries, IN_CHANNELS) != CONVOY_OK || require(&entries, OUT_CHANNELS) != CONVOY_OK)
        return CONVOY_INVALID;
    call->lacks_pad_end = true;
    call->batch = entries.of[BATCH];
    call->groups = entries.of[GROUPS];
    call->in_channels = entries.of[IN_CHANNELS];
    call->out_channels = entries.of[OUT_CHANNELS];
    return read_axes(&entries, is_whole, call);
}
