#include "bench/options.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/environment.h"
#include "base/error.h"
#include "base/names.h"
#include "context/team.h"
#include "find/mode.h"

const char options_help[] =
    "usage: convoy-bench [OPTION...] [WORKLOAD...]\n"
    "\n"
    "Times Convoy beside oneDNN or cuDNN. A workload is a file of driver lines, - for standard input,\n"
    "or the name of one in workloads/, such as resnet50. The default is all of those.\n"
    "\n"
    "What to run:\n"
    "  --device DEVICE     cpu (the default), beside oneDNN; cuda:N, beside cuDNN; or hip:N, alone\n"
    "  --threads LIST      one or two counts, each a number or all (default 1,all)\n"
    "  --pass PASS         forward (the default), backward-data, backward-filter or all\n"
    "  --dtype TYPE        f32 (the default), f16, bf16 or f64 for every tensor; i8 for i8 by i8 into\n"
    "                      i32; u8 for u8 by i8, scaled into u8\n"
    "  --tf32              on a GPU, both sides may round f32 inputs to TF32\n"
    "  --layout LAYOUT     nhwc (the default) or nchw, for every tensor\n"
    "  --time-packing      filters change at every step, so both sides pack them in every run\n"
    "  --batch N           in place of each line's batch\n"
    "  --layers TEXT       only the layers whose description holds TEXT, such as \" 3x3\"\n"
    "  --sweep             each line's own type, layout and passes at a batch that is quick; lists the "
    "worst\n"
    "  --against-batch N   in place of the rival: Convoy at N times the batch, beside itself\n"
    "  --against-library FILE\n"
    "                      in place of the rival: the libconvoy.so of another build\n"
    "\n"
    "How Convoy plans:\n"
    "  --find-mode MODE    by name or number; fast_hybrid is the default\n"
    "  --db FILE           this user find-db, in place of an empty one\n"
    "  --kernels FOLDER    the compiled kernels of this cache folder, in place of none\n"
    "\n"
    "How long each layer is timed, on each number of threads:\n"
    "  --rounds N          at least this many rounds (default 5)\n"
    "  --seconds S         and at least this long (default 0.1)\n"
    "\n"
    "What to print:\n"
    "  --each-line         a workload's speed is the geometric mean over its lines, not a ratio of sums\n"
    "  --summary           no table of layers\n"
    "  --json              JSON in place of tables\n"
    "  --chart FILE        also draw the speeds, in SVG\n"
    "\n"
    "Exit status: 0 done, 1 a line was invalid or a layer failed, 2 wrong usage.\n";

enum { MAX_BATCH = 1 << 30, MAX_SECONDS = 3600 };

enum key {
    KEY_HELP = 'h',
    KEY_THREADS = 256,
    KEY_DEVICE,
    KEY_PASS,
    KEY_DTYPE,
    KEY_TF32,
    KEY_LAYOUT,
    KEY_TIME_PACKING,
    KEY_BATCH,
    KEY_LAYERS,
    KEY_AGAINST_BATCH,
    KEY_AGAINST_LIBRARY,
    KEY_FIND_MODE,
    KEY_DB,
    KEY_KERNELS,
    KEY_ROUNDS,
    KEY_SECONDS,
    KEY_EACH_LINE,
    KEY_SWEEP,
    KEY_SUMMARY,
    KEY_JSON,
    KEY_CHART,
};

static const struct option keys[] = {
    {"help", no_argument, NULL, KEY_HELP},
    {"threads", required_argument, NULL, KEY_THREADS},
    {"device", required_argument, NULL, KEY_DEVICE},
    {"pass", required_argument, NULL, KEY_PASS},
    {"dtype", required_argument, NULL, KEY_DTYPE},
    {"tf32", no_argument, NULL, KEY_TF32},
    {"layout", required_argument, NULL, KEY_LAYOUT},
    {"time-packing", no_argument, NULL, KEY_TIME_PACKING},
    {"batch", required_argument, NULL, KEY_BATCH},
    {"layers", required_argument, NULL, KEY_LAYERS},
    {"against-batch", required_argument, NULL, KEY_AGAINST_BATCH},
    {"against-library", required_argument, NULL, KEY_AGAINST_LIBRARY},
    {"find-mode", required_argument, NULL, KEY_FIND_MODE},
    {"db", required_argument, NULL, KEY_DB},
    {"kernels", required_argument, NULL, KEY_KERNELS},
    {"rounds", required_argument, NULL, KEY_ROUNDS},
    {"seconds", required_argument, NULL, KEY_SECONDS},
    {"each-line", no_argument, NULL, KEY_EACH_LINE},
    {"sweep", no_argument, NULL, KEY_SWEEP},
    {"summary", no_argument, NULL, KEY_SUMMARY},
    {"json", no_argument, NULL, KEY_JSON},
    {"chart", required_argument, NULL, KEY_CHART},
    {0},
};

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

static convoy_status parse_count(const char *option, const char *text, int64_t least, int64_t most,
                                 int64_t *count) {
    char *end = NULL;
    *count = strtoll(text, &end, 10);
    if (end != text && !*end && *count >= least && *count <= most) return CONVOY_OK;
    return FAIL(CONVOY_INVALID, "%s is \"%.100s\", but must be a whole number from %" PRId64 " to %" PRId64,
                option, text, least, most);
}

static convoy_status parse_rounds(const char *text, int *rounds) {
    int64_t count = 0;
    const convoy_status status = parse_count("--rounds", text, 1, MAX_ROUNDS, &count);
    if (status == CONVOY_OK) *rounds = (int)count;
    return status;
}

static convoy_status parse_seconds(const char *text, double *seconds) {
    char *end = NULL;
    *seconds = strtod(text, &end);
    if (end != text && !*end && *seconds >= 0 && *seconds <= MAX_SECONDS) return CONVOY_OK;
    return FAIL(CONVOY_INVALID, "--seconds is \"%.100s\", but must be a number from 0 to %d", text,
                MAX_SECONDS);
}

static convoy_status parse_threads(const char *text, struct options *options) {
    const char *rest = text;
    char item[32];
    options->series_count = 0;
    while (options->series_count < MAX_SERIES && name_list_next(&rest, item, sizeof item)) {
        int64_t threads = 0;
        if (strcmp(item, "all") != 0 && parse_count("--threads", item, 1, MAX_THREADS, &threads) != CONVOY_OK)
            return FAIL(CONVOY_INVALID, "%s, or all", error_text());
        options->threads[options->series_count++] = (int)threads;
    }
    if (options->series_count > 0 && !*rest) return CONVOY_OK;
    return FAIL(CONVOY_INVALID, "--threads is \"%.100s\", but must be one or two counts, such as 1,all",
                text);
}

static convoy_status apply(enum key key, const char *value, struct options *options) {
    switch (key) {
    case KEY_THREADS: return parse_threads(value, options);
    case KEY_PASS: return name_parse(passes, "--pass", value, &options->pass);
    case KEY_DTYPE: return name_parse(dtypes, "--dtype", value, &options->dtype);
    case KEY_LAYOUT: return name_parse(layouts, "--layout", value, &options->layout);
    case KEY_BATCH: return parse_count("--batch", value, 1, MAX_BATCH, &options->batch);
    case KEY_AGAINST_BATCH:
        return parse_count("--against-batch", value, 2, MAX_BATCH, &options->batch_factor);
    case KEY_FIND_MODE: return mode_parse("--find-mode", value, &options->find_mode);
    case KEY_ROUNDS: return parse_rounds(value, &options->duration.rounds);
    case KEY_SECONDS: return parse_seconds(value, &options->duration.seconds);
    case KEY_DEVICE: options->device = value; break;
    case KEY_AGAINST_LIBRARY: options->library = value; break;
    case KEY_LAYERS: options->layers = value; break;
    case KEY_DB: options->db = value; break;
    case KEY_KERNELS: options->cache_dir = value; break;
    case KEY_CHART: options->chart = value; break;
    case KEY_TF32: options->allow_tf32 = true; break;
    case KEY_TIME_PACKING: options->time_packing = true; break;
    case KEY_EACH_LINE: options->each_line = true; break;
    case KEY_SWEEP: options->sweep = options->each_line = true; break;
    case KEY_SUMMARY: options->summary = true; break;
    case KEY_JSON: options->json = true; break;
    case KEY_HELP: options->help = true; break;
    }
    return CONVOY_OK;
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
    optind = 0; /* starts getopt afresh */
    for (int key; (key = getopt_long(argc, argv, ":h", keys, NULL)) != -1;) {
        if (key == ':') return FAIL(CONVOY_INVALID, "%s needs a value", argv[optind - 1]);
        if (key == '?' && optopt > 0 && optopt < KEY_THREADS)
            return FAIL(CONVOY_INVALID, "-%c is not an option", optopt);
        if (key == '?') return FAIL(CONVOY_INVALID, "%.100s is not an option", argv[optind - 1]);
        const convoy_status status = apply((enum key)key, optarg, options);
        if (status != CONVOY_OK) return status;
    }
    options->workloads = argv + optind;
    options->workload_count = argc - optind;
    return CONVOY_OK;
}

convoy_status options_list_settings(const struct options *options, struct results *results) {
    enum convoy_find_mode mode = DEFAULT_FIND_MODE;
    const convoy_status status = mode_choose(options->find_mode, &mode);
    const struct changed_setting settings[MAX_SETTINGS] = {
        {"find_mode", mode == DEFAULT_FIND_MODE ? NULL : name_of(find_mode_names, (int)mode)},
        {"user_db", setting_choose(options->db, "--db", VARIABLE_USER_DB).text},
        {"system_db", variable_value(VARIABLE_SYSTEM_DB)},
        {"solvers", variable_value(VARIABLE_SOLVERS)}};
    results->setting_count = 0;
    for (int i = 0; i < MAX_SETTINGS; i++)
        if (settings[i].value) results->settings[results->setting_count++] = settings[i];
    return status;
}
