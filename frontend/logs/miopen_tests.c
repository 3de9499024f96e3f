#include "frontend/logs/miopen_tests.h"

#include <inttypes.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "frontend/logs/call.h"
#include "frontend/logs/scan.h"

/* Those before MODE take numbers, and those before FLAGS a name. */
enum {
    INPUT,
    WEIGHTS,
    GEOMETRY,
    OUTPUT_PADDING,
    GROUPS,
    BATCH,
    IN_CHANNELS,
    OUT_CHANNELS,
    IN_SIZE,
    FILTER_SIZE,
    VECTORS,
    MODE,
    PAD_MODE,
    X_LAYOUT,
    W_LAYOUT,
    Y_LAYOUT,
    Y_TYPE,
    FLAGS
};

static const struct name flags[] = {{"--input", INPUT},
                                    {"--weights", WEIGHTS},
                                    {"--pads_strides_dilations", GEOMETRY},
                                    {"--trans_output_pads", OUTPUT_PADDING},
                                    {"--group-count", GROUPS},
                                    {"--batch_size", BATCH},
                                    {"--input_channels", IN_CHANNELS},
                                    {"--output_channels", OUT_CHANNELS},
                                    {"--spatial_dim_elements", IN_SIZE},
                                    {"--filter_dims", FILTER_SIZE},
                                    {"--tensor_vect", VECTORS},
                                    {"--cmode", MODE},
                                    {"--pmode", PAD_MODE},
                                    {"--in_layout", X_LAYOUT},
                                    {"--fil_layout", W_LAYOUT},
                                    {"--out_layout", Y_LAYOUT},
                                    {"--output_type", Y_TYPE},
                                    {NULL, 0}};

static const struct name types[] = {{"--float", CONVOY_F32},
                                    {"--half", CONVOY_F16},
                                    {"--bfloat16", CONVOY_BF16},
                                    {"--bf16", CONVOY_BF16},
                                    {"--int8", CONVOY_I8},
                                    {"--double", CONVOY_F64},
                                    {NULL, 0}};
static const struct name disabled_passes[] = {{"--disable-forward", CONVOY_FORWARD},
                                              {"--disable-backward-data", CONVOY_BACKWARD_DATA},
                                              {"--disable-backward-weights", CONVOY_BACKWARD_FILTER},
                                              {NULL, 0}};

static const struct name modes[] = {
    {"conv", false}, {"convolution", false}, {"trans", true}, {"transpose", true}, {NULL, 0}};
static const struct name pad_modes[] = {
    {"default", PAD_DEFAULT}, {"same", PAD_SAME}, {"valid", PAD_VALID}, {NULL, 0}};
static const struct name layouts[] = {{"NCHW", CONVOY_CHANNELS_FIRST},
                                      {"NCDHW", CONVOY_CHANNELS_FIRST},
                                      {"NHWC", CONVOY_CHANNELS_LAST},
                                      {"NDHWC", CONVOY_CHANNELS_LAST},
                                      {NULL, 0}};
static const struct name y_types[] = {
    {"int32", CONVOY_I32}, {"int8", CONVOY_I8}, {"float", CONVOY_F32}, {NULL, 0}};
static const struct name *const names_of[FLAGS] = {
    [MODE] = modes,       [PAD_MODE] = pad_modes, [X_LAYOUT] = layouts,
    [W_LAYOUT] = layouts, [Y_LAYOUT] = layouts,   [Y_TYPE] = y_types};

struct command {
    struct values {
        int64_t of[3 * AXES];
        int count; /* which may be more */
    } values[FLAGS];
    enum convoy_dtype type;
    unsigned passes;
};

static convoy_status read_values(const struct name *flag, const char **cursor, struct values *values) {
    const struct name *names = names_of[flag->value];
    *values = (struct values){0};
    if (names) {
        const struct driver_word word = word_next(cursor);
        const struct name *found = word_look_up(word, names);
        if (found) *values = (struct values){{found->value}, 1};
        return found ? CONVOY_OK
                     : FAIL(CONVOY_UNSUPPORTED, "%s \"%.*s\" is not supported", flag->name, WORD_SHOWN(word));
    }
    int64_t number = 0;
    for (const char *after = *cursor; word_to_integer(word_next(&after), &number); *cursor = after)
        if (values->count++ < (int)COUNT_OF(values->of)) values->of[values->count - 1] = number;
    return values->count > 0 ? CONVOY_OK
                             : FAIL(CONVOY_INVALID, "%s must be followed by whole numbers", flag->name);
}

/* The other flags say how the test runs. */
static convoy_status read_flags(const char **cursor, struct command *command) {
    convoy_status status = CONVOY_OK;
    for (struct driver_word word; (word = word_next(cursor)).text && !word_is_shell_operator(word);) {
        const struct name *found = NULL;
        if ((found = word_look_up(word, types))) command->type = (enum convoy_dtype)found->value;
        if ((found = word_look_up(word, disabled_passes))) command->passes &= ~(1U << found->value);
        if ((found = word_look_up(word, flags)) && status == CONVOY_OK)
            status = read_values(found, cursor, &command->values[found->value]);
    }
    return status;
}

/* A tensor's shape may come in parts, under flags of their own. */
static void join(struct values *shape, int64_t first, int64_t second, const struct values *sizes) {
    if (shape->count > 0 || sizes->count == 0 || sizes->count > AXES) return;
    *shape = (struct values){{first, second}, 2 + sizes->count};
    memcpy(shape->of + 2, sizes->of, AXES * sizeof *sizes->of);
}

static convoy_status check_count(const struct command *command, int flag, int count) {
    if (command->values[flag].count == count) return CONVOY_OK;
    return FAIL(CONVOY_INVALID, "%s has %d numbers, but must have %d", name_of(flags, flag),
                command->values[flag].count, count);
}

static convoy_status read_sizes(struct command *command, struct call *call) {
    struct values *values = command->values;
    call->groups = max64(values[GROUPS].of[0], 1);
    join(&values[INPUT], values[BATCH].of[0], values[IN_CHANNELS].of[0], &values[IN_SIZE]);
    join(&values[WEIGHTS], values[OUT_CHANNELS].of[0], values[IN_CHANNELS].of[0] / call->groups,
         &values[FILTER_SIZE]);
    const int rank = call->rank = values[INPUT].count > 4 ? 3 : 2;
    if (check_count(command, INPUT, 2 + rank) != CONVOY_OK ||
        check_count(command, WEIGHTS, 2 + rank) != CONVOY_OK ||
        check_count(command, GEOMETRY, 3 * rank) != CONVOY_OK)
        return CONVOY_INVALID;
    const int64_t *x = values[INPUT].of, *w = values[WEIGHTS].of, *pads = values[GEOMETRY].of;
    const int64_t *strides = pads + rank, *dilations = strides + rank,
                  second = saturating_multiply(max64(w[1], 0), call->groups);
    call->batch = x[0];
    call->in_channels = x[1];
    call->out_channels = call->transposed ? second : w[0];
    for (int a = 0; a < rank; a++)
        call->axes[a] = (struct call_axis){x[2 + a],
                                           w[2 + a],
                                           strides[a],
                                           dilations[a],
                                           pads[a],
                                           .pad_end = pads[a],
                                           values[OUTPUT_PADDING].of[a]};
    if (x[1] == (call->transposed ? w[0] : second)) return CONVOY_OK;
    return FAIL(CONVOY_INVALID,
                "--input has %" PRId64 " channels, but --weights with a --group-count of %" PRId64
                " take %" PRId64,
                x[1], call->groups, call->transposed ? w[0] : second);
}

static convoy_status add_command(struct source *source, struct command *command) {
    const struct values *values = command->values;
    if (values[VECTORS].of[0])
        return FAIL(CONVOY_UNSUPPORTED, "--tensor_vect asks for vectorised tensors, which are not supported");
    struct call call = {command->passes, .count = 1, .transposed = values[MODE].of[0],
                        .pad_mode = (enum pad_mode)values[PAD_MODE].of[0]};
    for (int t = 0; t < TENSORS; t++)
        call.tensors[t] =
            (struct call_tensor){command->type, .layout = (enum convoy_layout)values[X_LAYOUT + t].of[0]};
    if (command->type == CONVOY_I8) {
        call.tensors[TENSOR_Y].type =
            values[Y_TYPE].count ? (enum convoy_dtype)values[Y_TYPE].of[0] : CONVOY_I32;
        call.passes &= 1U << CONVOY_FORWARD;
    }
    if (!call.passes) return FAIL(CONVOY_INVALID, "the command disables every pass");
    const convoy_status status = read_sizes(command, &call);
    return status == CONVOY_OK ? call_add(source, &call) : status;
}

/* Many projects have a test of that name, but not with numbers after these flags. */
static bool is_command(const char *cursor) {
    bool has_name = false;
    for (struct driver_word word; (word = word_next(&cursor)).text && !word_is_shell_operator(word);) {
        const struct name *flag = word_look_up(word, flags);
        const bool is_shape =
            flag && (flag->value == INPUT || flag->value == WEIGHTS || flag->value == FILTER_SIZE);
        if (flag && flag->value == GEOMETRY) return true;
        if (is_shape && has_name && word_to_integer(word_next(&(const char *){cursor}), &(int64_t){0}))
            return true;
        word = word_find(word, "test_");
        has_name |= word_find(word, "conv2d").text || word_find(word, "conv3d").text;
    }
    return false;
}

static bool is_wrapped_rest(const char *line) {
    const struct driver_word first = word_next(&line);
    return word_look_up(first, flags) || word_look_up(first, types) || word_look_up(first, disabled_passes);
}

static void skip_command(const char **cursor) {
    for (struct driver_word word = word_next(cursor); word.text && !word_is_shell_operator(word);)
        word = word_next(cursor);
}

bool miopen_tests_read(int64_t *last_line, struct source *source, const char *line) {
    bool has_command = false;
    if (*last_line > 0 && *last_line == source->line - 1 && is_wrapped_rest(line) && !is_command(line)) {
        error_set("these flags belong to no command; if they continue the line above, end that one with \\");
        source_refuse(source);
        return true;
    }
    if (!strstr(line, "test_") && !strstr(line, "--pads_strides_dilations")) return false;
    while (*line) {
        if (!is_command(line)) {
            skip_command(&line);
            continue;
        }
        has_command = true;
        *last_line = source->line;
        struct command command = {.type = CONVOY_F32, .passes = ALL_PASSES};
        if (read_flags(&line, &command) != CONVOY_OK || add_command(source, &command) != CONVOY_OK)
            source_refuse(source);
    }
    return has_command;
}
