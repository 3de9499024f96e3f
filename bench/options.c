#include "bench/options.h"

#include <stdio.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/text/decimal.h"
#include "context/team.h"
#include "find/mode.h"

enum { MAX_BATCH = 1 << 30, MAX_SECONDS = 3600 };

static const struct name passes[] = {{"forward", CONVOY_FORWARD},
                                     {"backward-data", CONVOY_BACKWARD_DATA},
                                     {"backward-filter", CONVOY_BACKWARD_FILTER},
                                     {"all", ANY_PASS},
                                     {NULL, 0}};

static const struct name dtypes[] = {{"f32", CONVOY_F32},
                                     {"f16", CONVOY_F16},
                                     {"bf16", CONVOY_BF16},
                                     {"f64", CONVOY_F64},
                                     {"i8", CONVOY_I8},
                                     {"u8", CONVOY_U8},
                                     {NULL, 0}};
static const struct name layouts[] = {
    {"nchw", CONVOY_CHANNELS_FIRST}, {"nhwc", CONVOY_CHANNELS_LAST}, {NULL, 0}};

static convoy_status read_seconds(const struct option_row *row, const char *text, void *field) {
    double *seconds = field;
    if (decimal_read(text, seconds) && *seconds >= 0 && *seconds <= MAX_SECONDS) return CONVOY_OK;
    return FAIL(CONVOY_INVALID, "%s is \"%.100s\", but must be a number from 0 to %d", row->name, text,
                MAX_SECONDS);
}

static convoy_status read_threads(const struct option_row *row, const char *text, void *field) {
    struct options *options = field;
    const char *rest = text;
    char item[32];
    options->series_count = 0;
    while (options->series_count < MAX_SERIES && name_list_next(&rest, item, sizeof item)) {
        int64_t threads = 0;
        if (strcmp(item, "all") != 0 && option_integer(row, item, &threads) != CONVOY_OK)
            return FAIL(CONVOY_INVALID, "%s, or all", error_text());
        options->threads[options->series_count++] = (int)threads;
    }
    if (options->series_count > 0 && !*rest) return CONVOY_OK;
    return FAIL(CONVOY_INVALID, "%s is \"%.100s\", but must be one or two counts, such as 1,all", row->name,
                text);
}

#define AT(field) .offset = offsetof(struct options, field)

static const struct option_row table[] = {
    {"--help", NULL, "this help", option_switch, AT(help)},

    {.help = "What to run"},
    {"--device", "DEVICE", "cpu (the default), beside oneDNN; cuda:N, beside cuDNN; or hip:N, alone",
     option_text, AT(device)},
    {"--threads", "LIST", "one or two counts, each a number or all (default 1,all)", read_threads, .least = 1,
     .most = MAX_THREADS},
    {"--pass", "PASS", "forward (the default), backward-data, backward-filter or all", option_name, AT(pass),
     .names = passes},
    {"--dtype", "TYPE",
     "f32 (the default), f16, bf16, f64, i8 (by i8 into i32) or u8 (by i8, scaled into u8)", option_name,
     AT(dtype), .names = dtypes},
    {"--tf32", NULL, "on a GPU, both sides may round f32 inputs to TF32", option_switch, AT(allow_tf32)},
    {"--layout", "LAYOUT", "nhwc (the default) or nchw, for every tensor", option_name, AT(layout),
     .names = layouts},
    {"--time-packing", NULL, "filters change at every step, so both sides pack them in every run",
     option_switch, AT(time_packing)},
    {"--batch", "N", "in place of each line's batch", option_integer, AT(batch), 1, MAX_BATCH},
    {"--layers", "TEXT", "only the layers whose description holds TEXT, such as \" 3x3\"", option_text,
     AT(layers)},
    {"--sweep", NULL, "each line's own type, layout and passes at a batch that is quick; lists the worst",
     option_switch, AT(sweep)},
    {"--against-batch", "N", "in place of the rival: Convoy at N times the batch, beside itself",
     option_integer, AT(batch_factor), 2, MAX_BATCH},
    {"--against-library", "FILE", "in place of the rival: the libconvoy.so of another build", option_text,
     AT(library)},

    {.help = "How Convoy plans"},
    {"--find-mode", "MODE", "by name or number; fast_hybrid is the default", option_find_mode, AT(find_mode)},
    {"--db", "FILE", "this user find-db, in place of an empty one", option_text, AT(db)},
    {"--kernels", "FOLDER", "the compiled kernels of this cache folder, in place of none", option_text,
     AT(cache_dir)},

    {.help = "How long each layer is timed, on each number of threads"},
    {"--rounds", "N", "at least this many rounds (default 5)", option_integer, AT(duration.rounds), 1,
     MAX_ROUNDS},
    {"--seconds", "S", "and at least this long (default 0.1)", read_seconds, AT(duration.seconds)},
    {0},
};

void options_print_help(void) {
    (void)puts(
        "usage: convoy-bench [OPTION...] [WORKLOAD...]\n\n"
        "Times Convoy beside oneDNN or cuDNN. A workload is a file of driver lines, - for standard input,\n"
        "or the name of one in workloads/, such as resnet50. The default is all of those.\n\n"
        "Exit status: 0 done, 1 a line was invalid or a layer failed, 2 wrong usage.\n");
    arguments_print_help(table, 0);
    (void)putchar('\n'); /* bench/report/ goes on with its own */
}

convoy_status options_parse(int argc, char **argv, struct options *options) {
    *options = (struct options){.threads = {1, 0},
                                .series_count = 2,
                                .device = "cpu",
                                .pass = CONVOY_FORWARD,
                                .dtype = CONVOY_F32,
                                .layout = CONVOY_CHANNELS_LAST,
                                .batch_factor = 1,
                                .duration = {.rounds = 5, .seconds = 0.1}};
    return arguments_read(&(struct syntax){.table = table}, argc, argv, options, &options->workloads);
}

void options_describe(const struct options *options, cJSON *object) {
    json_text(object, "pass", name_of(passes, options->pass));
    json_text(object, "dtype", name_of(dtypes, options->dtype));
    json_text(object, "layout", name_of(layouts, options->layout));
    json_boolean(object, "tf32", options->allow_tf32);
    json_boolean(object, "time_packing", options->time_packing);
    json_boolean(object, "sweep", options->sweep);
    json_integer(object, "batch_factor", options->batch_factor);

    enum convoy_find_mode mode = DEFAULT_FIND_MODE;
    (void)mode_choose(options->find_mode, &mode); /* with a bad one, no context opens */
    const char *const changes[][2] = {
        {"find_mode", mode == DEFAULT_FIND_MODE ? NULL : name_of(find_mode_names, (int)mode)},
        {"user_db", setting_choose(options->db, "--db", VARIABLE_USER_DB).text},
        {"system_db", variable_value(VARIABLE_SYSTEM_DB)},
        {"solvers", variable_value(VARIABLE_SOLVERS)}};
    cJSON *settings = json_object(object, "settings");
    for (size_t i = 0; i < COUNT_OF(changes); i++)
        if (changes[i][1]) json_text(settings, changes[i][0], changes[i][1]);
}
