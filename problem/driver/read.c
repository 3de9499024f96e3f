#include "problem/driver/read.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/text/decimal.h"
#include "problem/driver/marks.h"
#include "problem/driver/typos.h"

/* ---- Flags and their values ---- */

/* Gives a null word, and takes nothing, if what comes next cannot be a value, as <placeholder> can. */
static struct driver_word take_value(const char **cursor) {
    const char *after = *cursor;
    const struct driver_word value = word_next_value(&after);
    const bool is_operator = word_is_shell_operator(value) && (value.length <= 2 || value.text[0] != '<');
    if (is_operator || word_starts_with(value, "--") || flag_word_split(value).flag)
        return (struct driver_word){0};
    *cursor = after;
    return value;
}

static const char *case_hint(const struct flag_word *given) {
    return given->spelling.length == 2 ? " (the case of a one-letter flag matters)" : "";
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

/* A script may leave the value to a variable, and prose or a table may go on right after it. */
static convoy_status check_setting(const struct flag_word *given) {
    struct driver_word number = {given->value.text, 0, false};
    while (number.length < given->value.length && !strchr(",.", number.text[number.length])) number.length++;
    int64_t value = 0;
    if (word_starts_with(number, "$") ||
        (word_to_integer(number, &value) && value >= 0 && value <= given->flag->most))
        return CONVOY_OK;
    return FAIL(CONVOY_INVALID, "%.*s is \"%.*s\", but means --%s and must be from 0 to %" PRId64 "%s",
                WORD_SHOWN(given->spelling), WORD_SHOWN(given->value), given->flag->name, given->flag->most,
                case_hint(given));
}

static convoy_status check_path(const struct flag_word *given) {
    int64_t value = 0;
    if (!word_to_integer(given->value, &value)) return CONVOY_OK;
    return FAIL(CONVOY_INVALID, "%.*s is the number %.*s, but means --%s and must be a path%s",
                WORD_SHOWN(given->spelling), WORD_SHOWN(given->value), given->flag->name, case_hint(given));
}

static convoy_status read_value(const struct flag_word *given, struct driver_values *values) {
    const struct driver_flag *flag = given->flag;
    if (!flag)
        return FAIL(CONVOY_INVALID, "%.*s is an unknown flag%s", WORD_SHOWN(given->spelling),
                    case_hint(given));
    if (flag->kind == FLAG_HELP) {
        values->asks_for_help = true;
        if (!given->value.text) return CONVOY_OK;
        return FAIL(CONVOY_INVALID, "%.*s means --help and takes no value%s", WORD_SHOWN(given->spelling),
                    case_hint(given));
    }
    if (!given->value.text) return FAIL(CONVOY_INVALID, "%.*s has no value", WORD_SHOWN(given->spelling));
    if (flag->kind == FLAG_IGNORED) return CONVOY_OK;
    if (flag->kind == FLAG_SETTING) return check_setting(given);
    if (flag->kind == FLAG_PATH) return check_path(given);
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

static convoy_status read_flags(const char **cursor, struct driver_values *values, struct typing *typing) {
    for (;;) {
        const char *after = *cursor;
        const struct driver_word word = word_next(&after);
        if (!word.text || word_is_shell_operator(word)) return CONVOY_OK;
        if (!word_looks_like_flag(word)) {
            if (word.follows_break) return CONVOY_OK; /* the last line of a command had a backslash too */
            return FAIL(CONVOY_INVALID, "\"%.*s\" stands where a flag should", WORD_SHOWN(word));
        }
        *cursor = after;
        struct flag_word given = flag_word_split(word);
        if (given.value.length == 0) given.value = take_value(cursor);
        const convoy_status status = read_value(&given, values);
        if (status != CONVOY_OK) return status;
        typing_note(typing, &given);
    }
}

/* ---- Finding a command among other output ---- */

/* A command's first word, and what the text before it says. */
struct opening {
    struct driver_word operation;
    bool from_logger, is_search;
};

/* Prose and other programs' commands hold these words too, so it is the neighbours that decide. */
static bool opens_command(struct driver_word before, struct driver_word word, const char *cursor) {
    const bool after_driver = driver_is_program(before);
    if (!after_driver && !driver_is_convolution(word)) return false;
    const struct driver_word next = word_next(&cursor);
    if (after_driver)
        return driver_is_convolution(word) || (!word_looks_like_flag(word) && word_looks_like_flag(next));
    if (!before.text) return !next.text || word_looks_like_flag(next);
    return !word_looks_like_flag(before) && flag_word_split(next).flag;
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

convoy_status driver_command_of(const struct driver_overrides *overrides, struct driver_values *values,
                                struct driver_command *command) {
    apply_overrides(overrides, values);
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

static enum driver_result read_convolution(const struct driver_overrides *overrides,
                                           const struct opening *opening, const char **cursor,
                                           struct driver_command *command) {
    const struct name *operation = word_look_up(opening->operation, driver_operation_names);
    if (!operation)
        return FAIL(DRIVER_REFUSED, "%.*s is not supported; conv, convfp16, convbfp16 and convint8 are",
                    WORD_SHOWN(opening->operation));
    struct driver_values values = driver_default_values();
    values.from_logger = opening->from_logger;
    values.of[FIELD_DTYPE] = operation->value;
    values.of[FIELD_CALLS] = !opening->is_search;

    struct typing typing = {0};
    if (read_flags(cursor, &values, &typing) != CONVOY_OK) return DRIVER_REFUSED;
    if (values.asks_for_help) return DRIVER_OTHER_OPERATOR;
    if (driver_command_of(overrides, &values, command) != CONVOY_OK ||
        typing_check(&typing, &values) != CONVOY_OK)
        return DRIVER_REFUSED;
    command->fields = typing.fields;
    return DRIVER_CONVOLUTION;
}

static void skip_command(const char **cursor) {
    struct driver_word word = word_next(cursor);
    while (word.text && !word_is_shell_operator(word)) word = word_next(cursor);
}

/* Looks at the text up to `end`, where the next command starts. DRIVER_END if that is mere noise. */
static enum driver_result find_slip(const char *cursor, const char *end, struct driver_command *command) {
    if (!memchr(cursor, '-', (size_t)(end - cursor))) return DRIVER_END;
    if (typos_check_not_wrapped(cursor, end, &command->fields) != CONVOY_OK) return DRIVER_WRAPPED;
    return typos_check_passed_over(cursor, end) == CONVOY_OK ? DRIVER_END : DRIVER_REFUSED;
}

/* To take the slips before a command one by one would search the text for it as many times. */
static void move_to_last_operator(const char **cursor, const char *end) {
    const char *rest = *cursor;
    for (struct driver_word word; (word = word_next(&rest)).text && word.text < end;)
        if (word_is_shell_operator(word)) *cursor = word.text;
}

static enum driver_result read_next(const struct driver_overrides *overrides, const char **cursor,
                                    struct driver_command *command) {
    const char *after = *cursor;
    const struct opening opening = find_opening(&after);
    const char *end = opening.operation.text ? opening.operation.text : after;
    const enum driver_result slip = find_slip(*cursor, end, command);
    if (slip != DRIVER_END) {
        move_to_last_operator(cursor, end);
        return slip;
    }
    *cursor = after;
    if (!opening.operation.text) return DRIVER_END;
    if (word_starts_with(opening.operation, "conv"))
        return read_convolution(overrides, &opening, cursor, command);
    return typos_check_operator(opening.operation, *cursor) == CONVOY_OK ? DRIVER_OTHER_OPERATOR
                                                                         : DRIVER_REFUSED;
}

enum driver_result driver_read(const struct driver_overrides *overrides, const char **cursor,
                               struct driver_command *command) {
    const enum driver_result result = read_next(overrides, cursor, command);
    if (result != DRIVER_CONVOLUTION) skip_command(cursor);
    return result;
}
