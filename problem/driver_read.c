#include "problem/driver_read.h"

#include <stdio.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/decimal.h"
#include "base/error.h"
#include "problem/driver_layer.h"
#include "problem/driver_marks.h"

/* PyTorch's and ONNX's. */
#define DEFAULT_LEAKY_SLOPE 0.01

/* ---- Flags and their values ---- */

/* A word taken as a flag. */
struct flag_word {
    struct driver_word spelling; /* as typed, without the value */
    struct driver_word value;    /* empty unless it is attached, as in --flag=value or -n8 */
    const struct driver_flag *flag;
};

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static bool looks_like_flag(struct driver_word word) {
    return word.length >= 2 && word.text[0] == '-' && !is_digit(word.text[1]);
}

/* Either number of dashes goes with either kind of name, since editors turn two into one long dash. */
static struct flag_word split_flag(struct driver_word word) {
    if (!looks_like_flag(word)) return (struct flag_word){.spelling = word};
    const int dashes = word.text[1] == '-' ? 2 : 1;
    int end = dashes;
    while (end < word.length && word.text[end] != '=' &&
           !(end == 2 && dashes == 1 && is_digit(word.text[end])))
        end++;
    const int value = end < word.length && word.text[end] == '=' ? end + 1 : end;
    return (struct flag_word){
        {word.text, end, false},
        word_tail(word, value),
        driver_flag_named((struct driver_word){word.text + dashes, end - dashes, false})};
}

/* A shell's separator, pipe or redirection. */
static bool is_shell_operator(struct driver_word word) {
    const int first = word.length > 1 && is_digit(word.text[0]) && word.text[1] == '>';
    return word.length > 0 && strchr(";&|<>", word.text[first]);
}

/* Gives a null word, and takes nothing, if what comes next cannot be a value. */
static struct driver_word take_value(const char **cursor) {
    const char *after = *cursor;
    const struct driver_word value = word_next_value(&after);
    if (word_is(value, ";") || split_flag(value).flag) return (struct driver_word){0};
    *cursor = after;
    return value;
}

static convoy_status read_name(const struct flag_word *given, int64_t *value) {
    char source[64];
    char text[64];
    (void)snprintf(source, sizeof source, "%.*s", WORD_SHOWN(given->spelling));
    (void)snprintf(text, sizeof text, "%.*s", WORD_SHOWN(given->value));
    int named = 0;
    const convoy_status status = name_parse(given->flag->names, source, text, &named);
    *value = named;
    return status;
}

static convoy_status read_strides(const struct flag_word *given, int64_t *strides, int64_t *count) {
    struct driver_word rest = given->value;
    for (*count = 1; *count <= 2 + AXES; ++*count) {
        const char *comma = memchr(rest.text, ',', (size_t)rest.length);
        const struct driver_word number = {rest.text, comma ? (int)(comma - rest.text) : rest.length, false};
        if (!word_to_integer(number, &strides[*count - 1])) break;
        if (!comma) return CONVOY_OK;
        rest = word_tail(rest, number.length + 1);
    }
    return FAIL(CONVOY_INVALID, "%.*s is \"%.*s\", but must be 3 to 5 whole numbers split by commas",
                WORD_SHOWN(given->spelling), WORD_SHOWN(given->value));
}

static convoy_status read_slope(const struct flag_word *given, double *slope) {
    char text[64];
    const int length = snprintf(text, sizeof text, "%.*s", WORD_SHOWN(given->value));
    if (length == given->value.length && decimal_read(text, slope)) return CONVOY_OK;
    return FAIL(CONVOY_INVALID, "%.*s is \"%s\", but must be a finite number such as 0.1",
                WORD_SHOWN(given->spelling), text);
}

static convoy_status check_refused(const struct flag_word *given) {
    int64_t value = 0;
    if (word_to_integer(given->value, &value) && value == given->flag->fallback) return CONVOY_OK;
    return FAIL(CONVOY_UNSUPPORTED, "-%c (--%s) asks for %s, which are not supported", given->flag->letter,
                given->flag->name, given->flag->feature);
}

static convoy_status read_value(const struct flag_word *given, struct driver_values *values) {
    const struct driver_flag *flag = given->flag;
    if (!given->value.text) return FAIL(CONVOY_INVALID, "%.*s has no value", WORD_SHOWN(given->spelling));
    if (flag->kind == FLAG_IGNORED) return CONVOY_OK;
    if (flag->kind == FLAG_REFUSED) return check_refused(given);

    const ptrdiff_t field = flag - driver_flags;
    values->given[field] = true;
    if (flag->kind == FLAG_NAME) return read_name(given, &values->of[field]);
    if (flag->kind == FLAG_SLOPE) return read_slope(given, &values->leaky_slope);
    if (flag->kind == FLAG_STRIDES) {
        const ptrdiff_t tensor = field - FIELD_STRIDES;
        values->of[FIELD_LAYOUT + tensor] = CONVOY_STRIDED;
        return read_strides(given, values->strides[tensor], &values->of[field]);
    }
    if (word_to_integer(given->value, &values->of[field])) return CONVOY_OK;
    return FAIL(CONVOY_INVALID, "%.*s is \"%.*s\", but must be a whole number", WORD_SHOWN(given->spelling),
                WORD_SHOWN(given->value));
}

static convoy_status read_flags(const struct driver_reader *reader, const char **cursor,
                                struct driver_values *values) {
    for (;;) {
        const char *after = *cursor;
        const struct driver_word word = word_next(&after);
        if (!word.text || is_shell_operator(word)) return CONVOY_OK;
        if (!looks_like_flag(word)) {
            if (word.follows_break) return CONVOY_OK; /* the last line of a command had a backslash too */
            return FAIL(CONVOY_INVALID, "\"%.*s\" stands where a flag should", WORD_SHOWN(word));
        }
        *cursor = after;
        struct flag_word given = split_flag(word);
        if (given.value.length == 0) given.value = take_value(cursor);
        if (given.flag) {
            const convoy_status status = read_value(&given, values);
            if (status != CONVOY_OK) return status;
        } else if (reader->unknown_flag) {
            reader->unknown_flag(reader->data, given.spelling);
        }
    }
}

/* ---- Finding a command among other output ---- */

/* A command's first word, and what the text before it says. */
struct opening {
    struct driver_word operation;
    bool from_logger, is_search;
};

static const struct name *operation_named(struct driver_word word) {
    for (const struct name *operation = driver_operation_names; operation->name; operation++)
        if (word_is(word, operation->name)) return operation;
    return NULL;
}

bool driver_is_convolution(struct driver_word word) {
    static const char *const families[] = {"convfp", "convbfp", "convint"};
    int64_t bits = 0;
    for (size_t i = 0; i < COUNT_OF(families); i++)
        if (word_starts_with(word, families[i]))
            return word_to_integer(word_tail(word, (int)strlen(families[i])), &bits);
    return word_is(word, "conv");
}

bool driver_is_program(struct driver_word word) {
    return word_ends_with(word, "MIOpenDriver") || word_ends_with(word, "MIOpenDriver.exe") ||
           word_ends_with(word, "MIOpenDriver:");
}

/* Prose and other programs' commands hold these words too, so it is the neighbours that decide. */
static bool opens_command(struct driver_word before, struct driver_word word, const char *cursor) {
    const bool after_driver = driver_is_program(before);
    if (!after_driver && !driver_is_convolution(word)) return false;
    const struct driver_word next = word_next(&cursor);
    if (after_driver) return driver_is_convolution(word) || (!looks_like_flag(word) && looks_like_flag(next));
    if (!before.text) return !next.text || looks_like_flag(next);
    return !looks_like_flag(before) && split_flag(next).flag;
}

/* The operation is null if there is no command. */
static struct opening find_opening(const char **cursor) {
    struct opening opening = {.operation = word_next(cursor)};
    struct driver_word before = {0};
    while (opening.operation.text && !opens_command(before, opening.operation, *cursor)) {
        before = opening.operation;
        if (word_starts_with(before, "[LogCmd")) {
            opening.from_logger = true;
            opening.is_search = word_starts_with(before, "[LogCmdFind");
        }
        opening.operation = word_next(cursor);
    }
    return opening;
}

/* A dash of prose has blanks on both sides, or on neither. */
static bool flag_follows(const char *text) {
    text += strspn(text, "\"'`*_");
    const size_t blanks = strspn(text, " \t\n");
    const size_t dashes = strspn(text + blanks, "-");
    return blanks > 0 && dashes > 0 && (unsigned char)text[blanks + dashes] > ' ';
}

/* One word in quotes is a value, as in -m "conv". If a flag follows the marks, they hold only a command's
 * head. */
static bool is_whole_command(const char *inside, const char *after) {
    const char *rest = inside;
    (void)word_next(&rest);
    return word_next(&rest).text && find_opening(&inside).operation.text && !flag_follows(after);
}

void driver_line_prepare(char *line) {
    driver_line_clean(line);
    driver_marks_replace(line, is_whole_command);
}

/* The tail of a command that was wrapped. To skip it would leave the head to pass for the whole. */
static convoy_status check_not_wrapped(const char *cursor) {
    const struct flag_word first = split_flag(word_next(&cursor));
    int64_t value = 0;
    if (!first.flag || first.flag->kind != FLAG_NUMBER || !word_to_integer(word_next(&cursor), &value))
        return CONVOY_OK;
    return FAIL(CONVOY_INVALID,
                "%.*s belongs to no command; if it continues the line above, end that one with \\",
                WORD_SHOWN(first.spelling));
}

/* ---- Commands ---- */

static void apply_overrides(const struct driver_overrides *overrides, struct driver_values *values) {
    if (overrides->has_batch) values->of[FIELD_BATCH] = overrides->batch;
    if (overrides->dtype) values->of[FIELD_DTYPE] = overrides->dtype;
    for (int t = 0; t < TYPED_TENSORS && overrides->dtype; t++) values->given[FIELD_TENSOR_DTYPE + t] = false;
    if (overrides->passes) values->of[FIELD_PASSES] = overrides->passes;
    if (overrides->constant_filter) values->of[FIELD_CONSTANT_FILTER] = true;
    for (enum tensor tensor = 0; tensor < TENSORS && overrides->has_layout; tensor++)
        values->of[FIELD_LAYOUT + tensor] = overrides->layout;
}

static convoy_status list_problems(const struct driver_values *values, struct driver_command *command) {
    convoy_status status = CONVOY_OK;
    /* A value with no pass in it is 0, which means all, or one that driver_layer refuses. */
    const int64_t passes = values->of[FIELD_PASSES] & ALL_PASSES ? values->of[FIELD_PASSES] : ALL_PASSES;
    command->count = 0;
    command->calls = values->of[FIELD_CALLS];
    for (int pass = 0; pass < PASSES && status == CONVOY_OK; pass++) {
        if (!(passes & 1 << pass)) continue;
        struct driver_problem *listed = &command->problems[command->count++];
        listed->constant_filter = values->of[FIELD_CONSTANT_FILTER] && pass != CONVOY_BACKWARD_FILTER;
        listed->allow_tf32 = values->of[FIELD_MATH_TYPE] == MATH_ALLOW_TF32;
        struct problem problem;
        status = driver_layer(values, (enum convoy_pass)pass, &listed->layer);
        if (status == CONVOY_OK) status = problem_from_public(&listed->layer, &problem);
    }
    return status;
}

static convoy_status read_convolution(const struct driver_reader *reader, const struct opening *opening,
                                      const char **cursor, struct driver_command *command) {
    const struct name *operation = operation_named(opening->operation);
    if (!operation)
        return FAIL(CONVOY_UNSUPPORTED, "%.*s is not supported; conv, convfp16, convbfp16 and convint8 are",
                    WORD_SHOWN(opening->operation));
    struct driver_values values = {.leaky_slope = DEFAULT_LEAKY_SLOPE, .from_logger = opening->from_logger};
    for (int field = 0; field < FIELDS; field++) values.of[field] = driver_flags[field].fallback;
    values.of[FIELD_DTYPE] = operation->value;
    values.of[FIELD_CALLS] = !opening->is_search;

    const convoy_status status = read_flags(reader, cursor, &values);
    if (status != CONVOY_OK) return status;
    apply_overrides(&reader->overrides, &values);
    return list_problems(&values, command);
}

static void skip_command(const char **cursor) {
    struct driver_word word = word_next(cursor);
    while (word.text && !is_shell_operator(word)) word = word_next(cursor);
}

enum driver_result driver_read(const struct driver_reader *reader, const char **cursor,
                               struct driver_command *command) {
    const char *start = *cursor;
    const struct opening opening = find_opening(cursor);
    if (!opening.operation.text) return check_not_wrapped(start) == CONVOY_OK ? DRIVER_END : DRIVER_REFUSED;

    enum driver_result result = DRIVER_OTHER_OPERATOR;
    if (word_starts_with(opening.operation, "conv"))
        result = read_convolution(reader, &opening, cursor, command) == CONVOY_OK ? DRIVER_CONVOLUTION
                                                                                  : DRIVER_REFUSED;
    if (result != DRIVER_CONVOLUTION) skip_command(cursor);
    return result;
}
