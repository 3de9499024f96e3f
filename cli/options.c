#include "cli/options.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/arithmetic.h"
#include "base/duration.h"
#include "base/size.h"
#include "cli/terminal.h"
#include "context/team.h"
#include "find/candidates/filter.h"
#include "find/mode.h"
#include "problem/driver_typos.h"

/* ---- Values ---- */

/* An option as it was given. */
struct argument {
    const char *name, *value;
};

static convoy_status parse_integer(struct argument given, int64_t least, int64_t most, int64_t *value) {
    const struct driver_word word = {given.value, (int)strlen(given.value), false};
    if (word_to_integer(word, value) && *value >= least && *value <= most) return CONVOY_OK;
    return FAIL(CONVOY_INVALID, "%s is \"%.100s\", but must be a whole number from %" PRId64 " to %" PRId64,
                given.name, given.value, least, most);
}

/* ---- The options ---- */

static convoy_status read_layout(struct argument given, struct options *options) {
    static const struct name layouts[] = {{"nchw", CONVOY_CHANNELS_FIRST},
                                          {"nhwc", CONVOY_CHANNELS_LAST},
                                          {"ncdhw", CONVOY_CHANNELS_FIRST},
                                          {"ndhwc", CONVOY_CHANNELS_LAST},
                                          {NULL, 0}};
    int layout = 0;
    const convoy_status status = name_parse(layouts, given.name, given.value, &layout);
    options->overrides.has_layout = true;
    options->overrides.layout = (enum convoy_layout)layout;
    return status;
}

static convoy_status read_dtype(struct argument given, struct options *options) {
    int dtype = 0;
    const convoy_status status = name_parse(dtype_names, given.name, given.value, &dtype);
    options->overrides.dtype = (enum convoy_dtype)dtype;
    return status;
}

static convoy_status read_batch(struct argument given, struct options *options) {
    options->overrides.has_batch = true;
    return parse_integer(given, 0, INT64_C(1) << 48, &options->overrides.batch);
}

static convoy_status read_pass(struct argument given, struct options *options) {
    int pass = 0;
    const bool is_all = strcasecmp(given.value, "all") == 0;
    if (!is_all && name_parse(pass_names, given.name, given.value, &pass) != CONVOY_OK)
        return FAIL(CONVOY_INVALID, "%s, all", error_text());
    options->overrides.passes = is_all ? ALL_PASSES : 1U << pass;
    return CONVOY_OK;
}

static convoy_status read_constant_filter(struct argument given, struct options *options) {
    (void)given;
    options->overrides.constant_filter = true;
    return CONVOY_OK;
}

static convoy_status read_device(struct argument given, struct options *options) {
    options->context.device = given.value;
    return CONVOY_OK;
}

static convoy_status read_threads(struct argument given, struct options *options) {
    int64_t threads = 0;
    const convoy_status status = parse_integer(given, 1, MAX_THREADS, &threads);
    options->context.threads = (int32_t)threads;
    return status;
}

static convoy_status read_find_mode(struct argument given, struct options *options) {
    return mode_parse(given.name, given.value, &options->context.find_mode);
}

static convoy_status read_workspace_limit(struct argument given, struct options *options) {
    options->plan.has_workspace_limit = true;
    return size_parse(given.name, given.value, &options->plan.workspace_limit);
}

/* A slip in a name is caught here, once, and not by every problem. */
static convoy_status read_solver(struct argument given, struct options *options) {
    options->plan.solver = given.value;
    return pin_check(given.name, given.value);
}

static convoy_status read_deterministic(struct argument given, struct options *options) {
    (void)given;
    options->context.deterministic = CONVOY_ON;
    return CONVOY_OK;
}

static convoy_status read_db(struct argument given, struct options *options) {
    options->db = given.value;
    return CONVOY_OK;
}

static convoy_status read_dry_run(struct argument given, struct options *options) {
    (void)given;
    options->dry_run = true;
    return CONVOY_OK;
}

static convoy_status read_budget(struct argument given, struct options *options) {
    const convoy_status status = duration_parse(given.name, given.value, &options->budget);
    if (status != CONVOY_OK || options->budget > 0) return status;
    return FAIL(CONVOY_INVALID, "%s must be more than 0; leave it out to tune everything", given.name);
}

static convoy_status read_report(struct argument given, struct options *options) {
    options->report = given.value;
    return CONVOY_OK;
}

static convoy_status read_mpi(struct argument given, struct options *options) {
    (void)given;
    options->mpi = true;
    return CONVOY_OK;
}

static convoy_status read_json(struct argument given, struct options *options) {
    (void)given;
    options->json = true;
    return CONVOY_OK;
}

static convoy_status read_help(struct argument given, struct options *options) {
    (void)given;
    options->help = true;
    return CONVOY_OK;
}

static const struct option {
    const char *name;
    const char *value; /* what the help calls it; null for a switch */
    unsigned groups;   /* that have it; 0 for every command */
    convoy_status (*read)(struct argument given, struct options *options);
    const char *help;
} option_table[] = {
    {"--layout", "LAYOUT", OPTIONS_INPUT, read_layout,
     "nchw or nhwc (or ncdhw, ndhwc), for all three tensors"},
    {"--dtype", "TYPE", OPTIONS_INPUT, read_dtype, "f32, f16, bf16, f64, i8 or u8, for every tensor"},
    {"--batch", "N", OPTIONS_INPUT, read_batch, "the batch size"},
    {"--pass", "PASS", OPTIONS_INPUT, read_pass, "forward, backward-data, backward-filter or all"},
    {"--constant-filter", NULL, OPTIONS_INPUT, read_constant_filter,
     "pack each filter beforehand, as for inference"},
    {"--device", "DEVICE", OPTIONS_DEVICE, read_device, "auto, cpu, cuda:N or hip:N"},
    {"--threads", "N", OPTIONS_DEVICE, read_threads, "the number of CPU threads"},
    {"--budget", "TIME", OPTIONS_TUNING, read_budget, "such as 90s, 10m or 2h (default: until all is tuned)"},
    {"--report", "FILE", OPTIONS_TUNING, read_report, "write an HTML page with charts"},
    {"--mpi", NULL, OPTIONS_TUNING, read_mpi, "share the work among the ranks that mpirun started"},
    {"--find-mode", "MODE", OPTIONS_PLANNING, read_find_mode,
     "normal, fast, hybrid, fast_hybrid, ..., or 1 to 7"},
    {"--workspace-limit", "SIZE", OPTIONS_PLANNING | OPTIONS_TUNING, read_workspace_limit,
     "such as 0, 64MiB or 1GiB (default 256MiB)"},
    {"--solver", "NAME", OPTIONS_PLANNING | OPTIONS_TUNING, read_solver, "use this solver, or fail"},
    {"--deterministic", NULL, OPTIONS_PLANNING, read_deterministic,
     "the same bits on every run, with nothing timed"},
    {"--db", "FILE", OPTIONS_DB | OPTIONS_TUNING, read_db, "the find-db to work on (default: the user db)"},
    {"--dry-run", NULL, OPTIONS_DB, read_dry_run, "have prune count, and delete nothing"},
    {"--json", NULL, 0, read_json, "print JSON"},
    {"--help", NULL, 0, read_help, "print this help"},
};

void options_print_help(unsigned groups) {
    static const struct {
        unsigned group;
        const char *title;
    } sections[] = {{OPTIONS_INPUT, "Options that override the lines"},
                    {OPTIONS_DEVICE, "Options for the device"},
                    {OPTIONS_PLANNING, "Options for planning"},
                    {OPTIONS_DB, "Options for the find-db"},
                    {OPTIONS_TUNING, "Options for tuning"},
                    {0, "Options for output"}};
    enum { NAME_AND_VALUE_WIDTH = 22 };
    for (size_t s = 0; s < COUNT_OF(sections); s++) {
        if (sections[s].group & ~groups) continue;
        terminal_print(stdout, STYLE_PLAIN, "\n");
        terminal_print(stdout, STYLE_BOLD, "%s:\n", sections[s].title);
        for (const struct option *option = option_table; option < option_table + COUNT_OF(option_table);
             option++)
            if (option->groups == sections[s].group || (option->groups & sections[s].group))
                terminal_print(stdout, STYLE_PLAIN, "  %s %-*s %s\n", option->name,
                               NAME_AND_VALUE_WIDTH - (int)strlen(option->name),
                               option->value ? option->value : "", option->help);
    }
}

/* ---- The arguments ---- */

/* By the text before any equals sign. */
static const struct option *option_named(const char *text) {
    if (strcmp(text, "-h") == 0) text = "--help";
    const struct driver_word name = {text, (int)strcspn(text, "="), false};
    for (size_t i = 0; i < COUNT_OF(option_table); i++)
        if (word_is(name, option_table[i].name)) return &option_table[i];
    return NULL;
}

struct phrase options_reword(const char *error) {
    struct phrase reworded = {""};
    const size_t start = strlen("options.");
    if (strncmp(error, "options.", start) == 0) {
        const size_t end = strcspn(error, " ");
        phrase_append(&reworded, "--%.*s", (int)(end - start), error + start);
        for (char *c = reworded.text; *c; c++)
            if (*c == '_') *c = '-';
        if (option_named(reworded.text))
            error += end;
        else
            reworded.text[0] = '\0';
    }
    phrase_append(&reworded, "%s", error);
    return reworded;
}

/* Reads the option at `*next` and moves past it and its value. */
static convoy_status parse_option(int count, char **arguments, int *next, unsigned groups,
                                  struct options *options) {
    const char *text = arguments[(*next)++];
    const struct option *option = option_named(text);
    if (!option)
        return FAIL(CONVOY_INVALID, "there is no option %.100s%s", text,
                    (groups & OPTIONS_INPUT) && text[1] != '-'
                        ? "; a driver command starts with a word such as conv"
                        : "");
    if (option->groups && !(option->groups & groups))
        return FAIL(CONVOY_INVALID, "this command does not take %s", option->name);

    const char *equals = strchr(text, '=');
    const char *value = equals ? equals + 1 : NULL;
    if (!option->value && value) return FAIL(CONVOY_INVALID, "%s takes no value", option->name);
    if (option->value && !value && *next < count && !option_named(arguments[*next]))
        value = arguments[(*next)++];
    if (option->value && !(value && *value))
        return FAIL(CONVOY_INVALID, "%s needs a value: %s", option->name, option->help);
    return option->read((struct argument){option->name, value}, options);
}

/* The command may come as one argument, in quotes. A misspelt type starts one too, so that its reader names
 * the slip, if a driver's flag shows that it is no file. `next` is null after the last argument. */
static bool starts_driver_command(const char *argument, const char *next) {
    const struct driver_word first = word_next(&argument);
    struct driver_word second = word_next(&argument);
    if (driver_is_program(first) || (driver_is_convolution(first) && (!second.text || *second.text == '-')))
        return true;
    if (!second.text && next && !option_named(next)) second = word_next(&next);
    return first.text && typos_resembles_type(first) && flag_word_split(second).flag;
}

/* The driver's reader would call one of the program's own options unknown. */
static convoy_status take_driver_command(int count, char **words, struct options *options) {
    for (int i = 0; i < count; i++) options->help |= strcmp(words[i], "--help") == 0;
    for (int i = 0; i < count && !options->help; i++) {
        const struct option *option = option_named(words[i]);
        if (option && strncmp(words[i], "--", 2) == 0 && option->read != read_dtype)
            return FAIL(CONVOY_INVALID, "%s must come before the driver command", option->name);
    }
    options->operands = words;
    options->operand_count = count;
    options->is_driver_command = true;
    return CONVOY_OK;
}

convoy_status options_parse(int count, char **arguments, unsigned groups, struct options *options) {
    *options = (struct options){.context = {.size = sizeof options->context, .log = terminal_log},
                                .plan = {.size = sizeof options->plan},
                                .operands = arguments};
    bool only_paths = false;
    for (int next = 0; next < count && !options->help;) {
        const char *text = arguments[next];
        if (!only_paths && strcmp(text, "--") == 0) {
            only_paths = true;
            next++;
        } else if (!only_paths && text[0] == '-' && text[1] != '\0') {
            const convoy_status status = parse_option(count, arguments, &next, groups, options);
            if (status != CONVOY_OK) return status;
        } else if (!(groups & (OPTIONS_INPUT | OPTIONS_DB))) {
            return FAIL(CONVOY_INVALID, "this command takes only options, and \"%.100s\" is none", text);
        } else if (!only_paths && (groups & OPTIONS_INPUT) &&
                   starts_driver_command(text, next + 1 < count ? arguments[next + 1] : NULL)) {
            if (options->operand_count > 0)
                return FAIL(CONVOY_INVALID, "give files or a driver command, not both");
            return take_driver_command(count - next, arguments + next, options);
        } else {
            arguments[options->operand_count++] = arguments[next++];
        }
    }
    if ((groups & OPTIONS_INPUT) && options->operand_count == 0 && !options->help)
        return FAIL(CONVOY_INVALID,
                    "give a file of driver lines, - for standard input, or one driver command");
    return CONVOY_OK;
}
