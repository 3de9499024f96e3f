/* convoy-bench-modes: what each find mode costs from empty caches, and how fast its plans are. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "bench/modes/modes.h"
#include "bench/task.h"
#include "find/mode.h"
#include "frontend/arguments.h"
#include "frontend/output_file.h"
#include "frontend/table.h"
#include "frontend/text.h"

struct settings {
    const char *modes, *best_db, *given_db;
    bool channels_first, shows_losses, help;
    struct operand_list files;
};

#define AT(field) .offset = offsetof(struct settings, field)

static const struct option_row options_table[] = {
    {"--modes", "LIST", "the default is fast,fast_hybrid,normal,tuning", option_text, AT(modes)},
    {"--best", "FILE", "keep the results of tuning in this find-db", option_text, AT(best_db)},
    {"--db", "FILE", "also time the winners of this find-db", option_text, AT(given_db)},
    {"--nchw", NULL, "channels-first tensors, in place of channels-last", option_switch, AT(channels_first)},
    {"--losses", NULL, "name the layers on which a mode loses time", option_switch, AT(shows_losses)},
    {"--help", NULL, "this help", option_switch, AT(help)},
    {0},
};

static convoy_context_options *add_method(struct comparison *comparison, const char *name, int32_t mode) {
    struct method *method = &comparison->methods[comparison->count++];
    *method = (struct method){
        name,
        .options = {.size = sizeof method->options, .device = "cpu", .log = terminal_log, .find_mode = mode}};
    return &method->options;
}

/* Tuning has no budget. */
static convoy_status list_methods(const struct settings *settings, struct comparison *comparison) {
    if (output_db_check(settings->best_db) != CONVOY_OK || output_db_check(settings->given_db) != CONVOY_OK)
        return CONVOY_INVALID;
    char name[32];
    for (const char *list = settings->modes; name_list_next(&list, name, sizeof name);) {
        int32_t mode = 0;
        if (comparison->count == MAX_METHODS - 1) return FAIL(CONVOY_INVALID, "--modes names too many");
        if (strcmp(name, "tuning") == 0) {
            convoy_context_options *best = add_method(comparison, "tuning", CONVOY_FIND_HYBRID);
            best->find_enforce = CONVOY_ENFORCE_SEARCH;
            best->user_db = settings->best_db;
            continue;
        }
        const convoy_status status = mode_parse("--modes", name, &mode);
        if (status != CONVOY_OK) return status;
        add_method(comparison, name_of(find_mode_names, mode), mode);
    }
    if (settings->given_db)
        add_method(comparison, "the given db", CONVOY_FIND_FAST)->user_db = settings->given_db;
    return CONVOY_OK;
}

enum figure { STEPS, STEPS_WITHOUT_BUILDS, SECONDS_A_PROBLEM, SPEED, FIGURES };

static void add_row(struct table *table, const char *workload, const char *method, const double *figures) {
    table_cell(table, STYLE_PLAIN, "%s", workload);
    table_cell(table, STYLE_PLAIN, "%s", method);
    table_cell(table, STYLE_PLAIN, "%.2f", figures[STEPS]);
    table_cell(table, STYLE_PLAIN, "%.2f", figures[STEPS_WITHOUT_BUILDS]);
    table_cell(table, STYLE_PLAIN, "%s", phrase_seconds(figures[SECONDS_A_PROBLEM]).text);
    table_cell(table, STYLE_PLAIN, "%.1f%%", 100 * figures[SPEED]);
}

struct report {
    struct comparison comparison;
    struct table table;
    double means[MAX_METHODS][FIGURES];
    int workloads;
};

static void add_workload(struct report *report, const char *path, size_t problems) {
    const struct comparison *comparison = &report->comparison;
    const char *slash = strrchr(path, '/');
    for (int m = 0; m < comparison->count; m++) {
        const struct method *method = &comparison->methods[m];
        const double figures[FIGURES] = {[STEPS] = method->planning_seconds / method->step_seconds,
                                         [STEPS_WITHOUT_BUILDS] =
                                             (method->planning_seconds - method->loading_seconds) /
                                             method->step_seconds,
                                         [SECONDS_A_PROBLEM] = method->planning_seconds / (double)problems,
                                         [SPEED] = comparison->best_seconds / method->step_seconds};
        add_row(&report->table, m ? "" : slash ? slash + 1 : path, method->name, figures);
        for (int f = 0; f < FIGURES; f++) report->means[m][f] *= pow(figures[f], 1.0 / report->workloads);
    }
}

static convoy_status run_file(const struct settings *settings, const char *path, struct report *report) {
    struct workload workload;
    convoy_status status = task_read_workload(path, settings->channels_first, ALL_PASSES, 0, &workload);
    if (status == CONVOY_OK) status = modes_compare(&workload, &report->comparison);
    if (status == CONVOY_OK) add_workload(report, path, workload.count);
    workload_destroy(&workload);
    return status;
}

int main(int argc, char **argv) {
    static const struct column columns[] = {
        {"workload", ALIGN_LEFT},        {"mode", ALIGN_LEFT},       {"planning, in steps", ALIGN_RIGHT},
        {"without builds", ALIGN_RIGHT}, {"a problem", ALIGN_RIGHT}, {"speed", ALIGN_RIGHT}};
    struct settings settings = {.modes = "fast,fast_hybrid,normal,tuning"};
    if (arguments_read(&(struct syntax){.table = options_table}, argc, argv, &settings, &settings.files)) {
        terminal_error("%s (see --help)", error_text());
        return EXIT_USAGE;
    }
    if (settings.help || settings.files.count == 0) {
        (void)puts(
            "usage: convoy-bench-modes [OPTION...] FILE...\n\nPlans all three passes of each file's layers "
            "in each find mode, and times the choices side by side.\n");
        arguments_print_help(options_table, 0);
        return settings.help ? EXIT_DONE : EXIT_USAGE;
    }
    (void)unsetenv("CONVOY_USER_DB");
    (void)unsetenv("CONVOY_SYSTEM_DB");
    struct report report = {.comparison = {.shows_losses = settings.shows_losses},
                            .table = {columns, .column_count = COUNT_OF(columns)},
                            .workloads = settings.files.count};
    for (int m = 0; m < MAX_METHODS; m++)
        for (int f = 0; f < FIGURES; f++) report.means[m][f] = 1;
    convoy_status status = list_methods(&settings, &report.comparison);
    for (int i = 0; i < settings.files.count && status == CONVOY_OK; i++)
        status = run_file(&settings, settings.files.words[i], &report);
    if (status == CONVOY_OK) {
        for (int m = 0; m < report.comparison.count; m++)
            add_row(&report.table, m ? "" : "geometric mean", report.comparison.methods[m].name,
                    report.means[m]);
        status = table_print(&report.table);
    }
    if (status != CONVOY_OK) terminal_error("%s", error_text());
    return status != CONVOY_OK;
}
