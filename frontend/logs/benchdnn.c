#include "frontend/logs/benchdnn.h"

#include <ctype.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "frontend/logs/onednn_terms.h"
#include "frontend/logs/scan.h"

enum { MOST_EXPANSION = 250000 };

bool benchdnn_may_expand(struct benchdnn *benchdnn, struct source *source, int64_t count) {
    if (benchdnn->expansion > MOST_EXPANSION) return count == 0;
    benchdnn->expansion = saturating_add(benchdnn->expansion, count);
    if (benchdnn->expansion <= MOST_EXPANSION) return true;
    error_set("benchdnn's lists and --batch expand to more than the limit of %d problems and lines; the rest "
              "of them is left out",
              MOST_EXPANSION);
    source_refuse(source);
    return false;
}

/* ---- From one item of each list to a call ---- */

static convoy_status read_direction(struct driver_word item, struct call *call) {
    enum { WITH_BIAS = 1 << PASSES };
    static const struct name directions[] = {{"", 1 << CONVOY_FORWARD | WITH_BIAS},
                                             {"FWD_B", 1 << CONVOY_FORWARD | WITH_BIAS},
                                             {"FWD_D", 1 << CONVOY_FORWARD},
                                             {"FWD_I", 1 << CONVOY_FORWARD},
                                             {"BWD_D", 1 << CONVOY_BACKWARD_DATA},
                                             {"BWD_W", 1 << CONVOY_BACKWARD_FILTER},
                                             {"BWD_WB", 1 << CONVOY_BACKWARD_FILTER | WITH_BIAS},
                                             {NULL, 0}};
    const struct name *found = word_look_up(item, directions);
    if (!found)
        return FAIL(CONVOY_INVALID,
                    "--dir is \"%.*s\", but must be FWD_B, FWD_D, FWD_I, BWD_D, BWD_W or BWD_WB",
                    WORD_SHOWN(item));
    call->passes = found->value & ALL_PASSES;
    if (found->value & WITH_BIAS)
        call->bias_type = call->tensors[TENSOR_W].type == CONVOY_F64 ? CONVOY_F64 : CONVOY_F32;
    return CONVOY_OK;
}

/* "bf16", "u8:s8:f32", or "u8s8f32" under --cfg. */
static convoy_status read_types(struct driver_word item, struct call *call) {
    int types[TENSORS] = {CONVOY_F32}, count = 0;
    struct driver_word rest = item;
    while (count < TENSORS && scan_name(&rest, onednn_type_names, &types[count]) && types[count]) {
        count++;
        (void)scan_text(&rest, ":");
    }
    if (rest.length > 0 || count == 2 || !types[TENSOR_X])
        return FAIL(CONVOY_UNSUPPORTED,
                    "--dt is \"%.*s\", but must be one or three of f32, f16, bf16, f64, s8, u8 and s32",
                    WORD_SHOWN(item));
    for (int t = 0; t < TENSORS; t++)
        call->tensors[t].type = (enum convoy_dtype)types[count == TENSORS ? t : 0];
    return CONVOY_OK;
}

static convoy_status read_batch(struct driver_word item, struct call *call) {
    int64_t batch = 0;
    if (item.length > 0 && !word_to_integer(item, &batch))
        return FAIL(CONVOY_INVALID, "--mb is \"%.*s\", but must be a whole number", WORD_SHOWN(item));
    if (batch != 0) call->batch = batch;
    return CONVOY_OK;
}

static convoy_status add_combination(struct source *source, const struct driver_word items[BENCHDNN_LISTS],
                                     struct call call) {
    const struct driver_word w_tag = items[LIST_W_TAG];
    call.tensors[TENSOR_X].layout = onednn_layout(items[LIST_X_TAG]);
    call.tensors[TENSOR_W].layout =
        onednn_layout(w_tag.length > 0 && !word_is(w_tag, "any") ? w_tag : items[LIST_X_TAG]);
    call.tensors[TENSOR_Y].layout = onednn_layout(items[LIST_Y_TAG]);
    call.epilogue.has_scale = items[LIST_SCALES].length > 0;
    convoy_status status = read_types(items[LIST_TYPES], &call);
    if (status == CONVOY_OK && items[LIST_BIAS_TYPE].length > 0)
        status = onednn_read_type(items[LIST_BIAS_TYPE], &call.bias_type);
    if (status == CONVOY_OK) status = read_direction(items[LIST_DIRECTION], &call);
    if (status == CONVOY_OK) status = read_batch(items[LIST_BATCH], &call);
    if (status == CONVOY_OK) status = onednn_read_post_ops(items[LIST_POST_OPS], '+', &call.epilogue);
    return status == CONVOY_OK ? call_add(source, &call) : status;
}

/* ---- Descriptors ---- */

static int64_t count_combinations(const struct benchdnn *benchdnn) {
    int64_t product = 1;
    for (int list = 0; list < BENCHDNN_LISTS; list++) {
        int64_t items = 1;
        for (const char *text = benchdnn->lists[list]; *text; text++) items += *text == ',';
        product = saturating_multiply(product, items);
    }
    return product;
}

/* A descriptor gets one error, however many of its combinations fail. */
static void add_combinations(const struct benchdnn *benchdnn, struct source *source,
                             const struct call *call) {
    struct driver_word items[BENCHDNN_LISTS], rests[BENCHDNN_LISTS] = {0};
    bool has_failed = false;
    for (int turning = BENCHDNN_LISTS - 1; turning < BENCHDNN_LISTS && source->status == CONVOY_OK;) {
        for (int list = 0; list <= turning; list++) {
            if (!rests[list].text) rests[list] = word_of(benchdnn->lists[list]);
            items[list] = scan_piece(&rests[list], ',');
        }
        if (add_combination(source, items, *call) != CONVOY_OK && !has_failed) {
            source_refuse(source);
            has_failed = true;
        }
        for (turning = 0; turning < BENCHDNN_LISTS && !rests[turning].text;) turning++;
    }
}

/* oneDNN's files of shapes end a name with *3 for a layer that a network has three times. */
static int64_t count_in_name(struct driver_word name) {
    struct driver_word star = word_find(scan_piece(&name, ','), "*");
    int64_t count = 0;
    return scan_text(&star, "*") && scan_number(&star, &count) ? clamp64(count, 1, INT32_MAX) : 1;
}

static void read_descriptor(struct benchdnn *benchdnn, struct source *source, struct driver_word word) {
    struct call call = {.transposed = benchdnn->driver == BENCHDNN_DECONV};
    if (benchdnn->driver == BENCHDNN_OTHER) {
        if (onednn_read_descriptor(&word, false, &call) != CONVOY_OK) {
            source->workload->skipped++;
            return;
        }
        error_set("a convolution follows the options of another of benchdnn's drivers; put --conv before it");
        source_refuse(source);
        return;
    }
    const convoy_status status =
        benchdnn->unsupported
            ? FAIL(CONVOY_UNSUPPORTED, "benchdnn's %s is not supported", benchdnn->unsupported)
            : onednn_read_descriptor(&word, false, &call);
    call.count = count_in_name(word);
    if (status != CONVOY_OK)
        source_refuse(source);
    else if (benchdnn_may_expand(benchdnn, source, count_combinations(benchdnn) - 1))
        add_combinations(benchdnn, source, &call);
}

/* ---- Options ---- */

static const struct name lists[] = {{"--dir=", LIST_DIRECTION},
                                    {"--dt=", LIST_TYPES},
                                    {"--cfg=", LIST_TYPES},
                                    {"--bia-dt=", LIST_BIAS_TYPE},
                                    {"--stag=", LIST_X_TAG},
                                    {"--wtag=", LIST_W_TAG},
                                    {"--dtag=", LIST_Y_TAG},
                                    {"--mb=", LIST_BATCH},
                                    {"--attr-scales=", LIST_SCALES},
                                    {"--attr-oscale=", LIST_SCALES},
                                    {"--attr-post-ops=", LIST_POST_OPS},
                                    {NULL, 0}};

#define OTHER(driver) \
    { "--" driver, BENCHDNN_OTHER }

static const struct name drivers[] = {{"--conv", BENCHDNN_CONV},
                                      {"--deconv", BENCHDNN_DECONV},
                                      OTHER("binary"),
                                      OTHER("bnorm"),
                                      OTHER("brgemm"),
                                      OTHER("concat"),
                                      OTHER("eltwise"),
                                      OTHER("gnorm"),
                                      OTHER("ip"),
                                      OTHER("lnorm"),
                                      OTHER("lrn"),
                                      OTHER("matmul"),
                                      OTHER("pool"),
                                      OTHER("prelu"),
                                      OTHER("reduction"),
                                      OTHER("reorder"),
                                      OTHER("resampling"),
                                      OTHER("rnn"),
                                      OTHER("softmax"),
                                      {NULL, 0}};

static void reset(struct benchdnn *benchdnn) {
    for (int list = 0; list < BENCHDNN_LISTS; list++) *benchdnn->lists[list] = '\0';
    benchdnn->unsupported = NULL;
}

/* In a batch file, a list that ends with a separator goes on after a line break. */
static void read_list(struct benchdnn *benchdnn, char *list, struct driver_word value, const char **cursor) {
    for (size_t length = 0;;) {
        for (int i = 0; i < value.length && length < BENCHDNN_LIST_CAPACITY; i++)
            if (value.text[i] != '"' && value.text[i] != '\'') list[length++] = value.text[i];
        if (length == BENCHDNN_LIST_CAPACITY) {
            benchdnn->unsupported = "list of over 1,023 bytes";
            *list = '\0';
            return;
        }
        list[length] = '\0';
        const char *after = *cursor;
        value = word_next(&after);
        if (!value.follows_break || word_starts_with(value, "--") || onednn_is_descriptor(value) ||
            (length > 0 && !strchr(",+", list[length - 1])))
            return;
        *cursor = after;
    }
}

/* Other programs have a --batch too, and give it a number. */
static bool scan_batch_file(struct driver_word *word) {
    struct driver_word name = *word;
    int64_t number = 0;
    if (!scan_text(&name, "--batch=") || name.length == 0 || word_to_integer(name, &number)) return false;
    *word = word_tail(name, 0);
    return true;
}

/* A driver's name starts a command, with all options at their defaults. The options that are not read here
 * say how benchdnn runs and checks. */
static void read_word(struct benchdnn *benchdnn, struct source *source, struct driver_word word,
                      const char **cursor) {
    const struct name *driver = word_look_up(word, drivers);
    int list = 0;
    if (driver) benchdnn->driver = driver->value;
    if (driver || word_is(word, "--reset"))
        reset(benchdnn);
    else if (scan_name(&word, lists, &list))
        read_list(benchdnn, benchdnn->lists[list], word, cursor);
    else if (scan_text(&word, "--strides="))
        benchdnn->unsupported = word.length > 2 ? "--strides" : NULL;
    else if (scan_text(&word, "--match="))
        benchdnn->unsupported = word.length > 0 ? "--match" : NULL;
    else if (benchdnn->driver != BENCHDNN_OTHER && scan_batch_file(&word))
        benchdnn->include(benchdnn->data, source, word);
    else if (onednn_is_descriptor(word))
        read_descriptor(benchdnn, source, word);
}

/* ---- Lines ---- */

/* benchdnn's reports have a command as one of their columns. */
static struct driver_word next_word(const char **cursor) {
    const struct driver_word word = word_next(cursor), column = word_find(word, ",--");
    return column.text && !word_starts_with(word, "--") ? word_tail(column, 1) : word;
}

static bool is_option(struct driver_word word) {
    int list = 0;
    return word_look_up(word, drivers) || word_is(word, "--reset") || scan_name(&word, lists, &list) ||
           scan_batch_file(&word) || scan_text(&word, "--strides=") || scan_text(&word, "--match=");
}

/* Where a descriptor has other columns in place of options, as in the rest of a wrapped verbose line. */
static bool is_row_with_descriptor(struct driver_word word) {
    if (!word_find(word, ",").text) return false;
    while (word.text) {
        const struct driver_word column = scan_piece(&word, ',');
        if (onednn_is_descriptor(column)) return true;
    }
    return false;
}

enum line_kind { OTHER_LINE, COMMAND_LINE, ROW_LINE };

/* A command has a descriptor, or else one of the options, after the program's name or after nothing but
 * options. */
static enum line_kind kind_of(const char *cursor) {
    bool may_have_options = true, has_options = false;
    for (struct driver_word word; (word = next_word(&cursor)).text;) {
        const bool is_long_option = word_starts_with(word, "--");
        has_options |= is_long_option;
        if (!has_options && is_row_with_descriptor(word)) return ROW_LINE;
        if (is_long_option ? may_have_options && is_option(word) : onednn_is_descriptor(word))
            return COMMAND_LINE;
        if (*word.text != '-')
            may_have_options = word_ends_with(word, "benchdnn") || word_ends_with(word, "benchdnn.exe");
    }
    return OTHER_LINE;
}

bool benchdnn_read(struct benchdnn *benchdnn, struct source *source, const char *line) {
    const bool may_be =
        strstr(line, "--") || strcasestr(line, "ic") || strcasestr(line, "oc") || strcasestr(line, "kh");
    const enum line_kind kind = may_be ? kind_of(line) : OTHER_LINE;
    if (kind == ROW_LINE) {
        error_set("a descriptor stands among columns that cannot be read; give benchdnn's options, or "
                  "oneDNN's whole line");
        source_refuse(source);
    }
    for (struct driver_word word;
         kind == COMMAND_LINE && source->status == CONVOY_OK && (word = next_word(&line)).text;)
        read_word(benchdnn, source, word, &line);
    return kind != OTHER_LINE;
}
