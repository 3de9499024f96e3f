#include "cli/options.h"

#include <string.h>

#include "base/text/quantity.h"
#include "context/team.h"
#include "find/candidates/filter.h"
#include "frontend/terminal.h"
#include "problem/driver/typos.h"

/* ---- The options ---- */

static const struct name layouts[] = {{"nchw", CONVOY_CHANNELS_FIRST},
                                      {"nhwc", CONVOY_CHANNELS_LAST},
                                      {"ncdhw", CONVOY_CHANNELS_FIRST},
                                      {"ndhwc", CONVOY_CHANNELS_LAST},
                                      {NULL, 0}};

static const struct name passes[] = {{"forward", 1 << CONVOY_FORWARD},
                                     {"backward-data", 1 << CONVOY_BACKWARD_DATA},
                                     {"backward-filter", 1 << CONVOY_BACKWARD_FILTER},
                                     {"all", ALL_PASSES},
                                     {NULL, 0}};

static convoy_status read_layout(const struct option_row *row, const char *text, void *field) {
    struct driver_overrides *overrides = field;
    overrides->has_layout = true;
    return option_name(row, text, &overrides->layout);
}

static convoy_status read_batch(const struct option_row *row, const char *text, void *field) {
    struct driver_overrides *overrides = field;
    overrides->has_batch = true;
    return option_integer(row, text, &overrides->batch);
}

static convoy_status read_threads(const struct option_row *row, const char *text, void *field) {
    int64_t threads = 0;
    const convoy_status status = option_integer(row, text, &threads);
    *(int32_t *)field = (int32_t)threads;
    return status;
}

static convoy_status read_workspace_limit(const struct option_row *row, const char *text, void *field) {
    convoy_plan_options *plan = field;
    plan->has_workspace_limit = true;
    return size_parse(row->name, text, &plan->workspace_limit);
}

/* A slip in a name is caught here, once, and not by every problem. */
static convoy_status read_solver(const struct option_row *row, const char *text, void *field) {
    *(const char **)field = text;
    return pin_check(row->name, text);
}

static convoy_status read_on(const struct option_row *row, const char *text, void *field) {
    (void)row, (void)text;
    *(int32_t *)field = CONVOY_ON;
    return CONVOY_OK;
}

static convoy_status read_budget(const struct option_row *row, const char *text, void *field) {
    double *seconds = field;
    const convoy_status status = duration_parse(row->name, text, seconds);
    if (status != CONVOY_OK || *seconds > 0) return status;
    return FAIL(CONVOY_INVALID, "%s must be more than 0; leave it out to tune everything", row->name);
}

#define AT(field) offsetof(struct options, field)

const struct option_row option_table[] = {
    {.help = "Options that override the lines"},
    {"--layout", "LAYOUT", "nchw or nhwc (or ncdhw, ndhwc), for all three tensors", read_layout,
     AT(overrides), .names = layouts, .groups = OPTIONS_INPUT},
    {"--dtype", "TYPE", "f32, f16, bf16, f64, i8 or u8, for every tensor", option_name, AT(overrides.dtype),
     .names = dtype_names, .groups = OPTIONS_INPUT},
    {"--batch", "N", "the batch size", read_batch, AT(overrides), .most = INT64_C(1) << 48,
     .groups = OPTIONS_INPUT},
    {"--pass", "PASS", "forward, backward-data, backward-filter or all", option_name, AT(overrides.passes),
     .names = passes, .groups = OPTIONS_INPUT},
    {"--constant-filter", NULL, "pack each filter beforehand, as for inference", option_switch,
     AT(overrides.constant_filter), .groups = OPTIONS_INPUT},

    {.help = "Options for ONNX files"},
    {"--shape", "NAME=SHAPE", "of a tensor that is not fixed, such as x=1x3x224x224", option_shape,
     AT(shapes), .groups = OPTIONS_INPUT},

    {.help = "Options for the device"},
    {"--device", "DEVICE", "auto, cpu, cuda:N or hip:N", option_text, AT(context.device),
     .groups = OPTIONS_DEVICE},
    {"--threads", "N", "the number of CPU threads", read_threads, AT(context.threads), .least = 1,
     .most = MAX_THREADS, .groups = OPTIONS_DEVICE},

    {.help = "Options for planning"},
    {"--find-mode", "MODE", "normal, fast, hybrid, fast_hybrid, ..., or 1 to 7", option_find_mode,
     AT(context.find_mode), .groups = OPTIONS_PLANNING},
    {"--workspace-limit", "SIZE", "such as 0, 64MiB or 1GiB (default 256MiB)", read_workspace_limit, AT(plan),
     .groups = OPTIONS_PLANNING | OPTIONS_TUNING},
    {"--solver", "NAME", "use this solver, or fail", read_solver, AT(plan.solver),
     .groups = OPTIONS_PLANNING | OPTIONS_TUNING},
    {"--deterministic", NULL, "the same bits on every run, with nothing timed", read_on,
     AT(context.deterministic), .groups = OPTIONS_PLANNING},

    {.help = "Options for tuning"},
    {"--budget", "TIME", "such as 90s, 10m or 2h (default: until all is tuned)", read_budget, AT(budget),
     .groups = OPTIONS_TUNING},
    {"--report", "FILE", "write an HTML page with charts", option_text, AT(report), .groups = OPTIONS_TUNING},
    {"--mpi", NULL, "share the work among the ranks that mpirun started", option_switch, AT(mpi),
     .groups = OPTIONS_TUNING},

    {.help = "Options for the find-db"},
    {"--db", "FILE", "the find-db to work on (default: the user db)", option_text, AT(db),
     .groups = OPTIONS_DB | OPTIONS_TUNING},
    {"--dry-run", NULL, "have prune count, and delete nothing", option_switch, AT(dry_run),
     .groups = OPTIONS_DB},

    {.help = "Options for output"},
    {"--json", NULL, "print JSON", option_switch, .offset = AT(json)},
    {"--help", NULL, "print this help", option_switch, .offset = AT(help)},
    {0},
};

struct phrase options_reword(const char *error) {
    const size_t start = strlen("options."), end = strcspn(error, " ");
    if (strncmp(error, "options.", start) != 0) return phrase_of("%s", error);
    struct phrase option = phrase_of("--%.*s", (int)(end - start), error + start);
    for (char *c = option.text; *c; c++)
        if (*c == '_') *c = '-';
    return option_named(option_table, option.text) ? phrase_of("%s%s", option.text, error + end)
                                                   : phrase_of("%s", error);
}

/* ---- The operands ---- */

/* The command may come as one argument, in quotes. A misspelt type starts one too, so that its reader names
 * the slip, if a driver's flag shows that it is no file. `next` is null after the last argument. */
static bool starts_driver_command(const char *argument, const char *next) {
    const struct driver_word first = word_next(&argument);
    struct driver_word second = word_next(&argument);
    if (driver_is_program(first) || (driver_is_convolution(first) && (!second.text || *second.text == '-')))
        return true;
    if (!second.text && next && !option_named(option_table, next)) second = word_next(&next);
    return first.text && typos_resembles_type(first) && flag_word_split(second).flag;
}

/* The driver's reader would call one of the program's own options unknown. It has a --dtype too. */
static convoy_status check_driver_command(struct options *options) {
    char **words = options->operands.words;
    for (int i = 0; i < options->operands.count; i++) options->help |= strcmp(words[i], "--help") == 0;
    for (int i = 0; i < options->operands.count && !options->help; i++) {
        const struct option_row *row = option_named(option_table, words[i]);
        if (row && strncmp(words[i], "--", 2) == 0 && strcmp(row->name, "--dtype") != 0)
            return FAIL(CONVOY_INVALID, "%s must come before the driver command", row->name);
    }
    return CONVOY_OK;
}

convoy_status options_parse(int count, char **arguments, unsigned groups, struct options *options) {
    *options = (struct options){.context = {.size = sizeof options->context, .log = terminal_log},
                                .plan = {.size = sizeof options->plan}};
    const bool reads_lines = groups & OPTIONS_INPUT;
    const struct syntax plain = {option_table, .groups = groups};
    const struct syntax with_lines = {
        option_table, groups, "; a driver command starts with a word such as conv", starts_driver_command};
    struct operand_list *operands = &options->operands;
    const convoy_status status =
        arguments_read(reads_lines ? &with_lines : &plain, count, arguments, options, operands);
    if (status != CONVOY_OK || options->help) return status;

    if (operands->count > 0 && !reads_lines && !(groups & OPTIONS_DB))
        return FAIL(CONVOY_INVALID, "this command takes only options, and \"%.100s\" is none",
                    operands->words[0]);
    if (operands->count == 0 && reads_lines)
        return FAIL(
            CONVOY_INVALID,
            "give a file of driver lines, an .onnx file, - for standard input, or one driver command");
    if (operands->rest == 0) return CONVOY_OK;
    if (operands->rest < operands->count)
        return FAIL(CONVOY_INVALID, "give files or a driver command, not both");
    return check_driver_command(options);
}
