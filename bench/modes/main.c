/* convoy-bench-modes: what each find mode costs from empty caches, and how fast its plans are. */
#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/folder.h"
#include "base/memory.h"
#include "bench/machine.h"
#include "bench/modes/modes.h"
#include "bench/modes/sizes.h"
#include "find/mode.h"
#include "frontend/output_file.h"
#include "frontend/table.h"
#include "frontend/text.h"

static const char usage[] =
    "Usage: convoy-bench-modes [OPTION]... FILE...\n\n"
    "Plans all three passes of each file's layers in each find mode, and times the choices side by side.\n\n"
    "  --modes LIST   the default is fast,fast_hybrid,normal\n"
    "  --best FILE    keeps the tuning that finds the best in this find-db, for the next run\n"
    "  --db FILE      also times the winners of this find-db, such as one that convoy tune has filled\n"
    "  --nchw         channels-first tensors, in place of channels-last\n"
    "  --losses       names the layers on which a mode loses time\n"
    "  --sizes N      instead, runs the forward pass on N images of random sizes in the default mode\n";

struct settings {
    const char *modes, *best_db, *given_db;
    enum convoy_layout layout;
    bool shows_losses;
    int images;
};

static bool read_settings(int argc, char **argv, struct settings *settings) {
    static const struct option options[] = {{"modes", required_argument, NULL, 'm'},
                                            {"best", required_argument, NULL, 'b'},
                                            {"db", required_argument, NULL, 'd'},
                                            {"nchw", no_argument, NULL, 'c'},
                                            {"losses", no_argument, NULL, 'l'},
                                            {"sizes", required_argument, NULL, 's'},
                                            {NULL, 0, NULL, 0}};
    *settings = (struct settings){.modes = "fast,fast_hybrid,normal", .layout = CONVOY_CHANNELS_LAST};
    for (int key = 0; (key = getopt_long(argc, argv, "", options, NULL)) != -1;) switch (key) {
        case 'm': settings->modes = optarg; break;
        case 'b': settings->best_db = optarg; break;
        case 'd': settings->given_db = optarg; break;
        case 'c': settings->layout = CONVOY_CHANNELS_FIRST; break;
        case 'l': settings->shows_losses = true; break;
        case 's':
            settings->images = (int)clamp64(strtol(optarg, NULL, 10), 0, 1000000);
            if (settings->images == 0) return false;
            break;
        default: return false;
        }
    return optind < argc;
}

static const convoy_context_options on_cpu = {.size = sizeof on_cpu, .device = "cpu", .log = terminal_log};

static struct method *add_method(struct method *methods, int *count, const char *name, int32_t mode) {
    struct method *method = &methods[(*count)++];
    *method = (struct method){name, on_cpu};
    method->options.find_mode = mode;
    return method;
}

/* The last is tuning without a budget, which stands for the best. */
static convoy_status list_methods(const struct settings *settings, struct method *methods, int *count) {
    if (output_db_check(settings->best_db) != CONVOY_OK || output_db_check(settings->given_db) != CONVOY_OK)
        return CONVOY_INVALID;
    char name[32];
    for (const char *list = settings->modes; name_list_next(&list, name, sizeof name);) {
        int32_t mode = 0;
        if (*count == MAX_METHODS - 2) return FAIL(CONVOY_INVALID, "--modes names too many");
        const convoy_status status = mode_parse("--modes", name, &mode);
        if (status != CONVOY_OK) return status;
        add_method(methods, count, name_of(find_mode_names, mode), mode);
    }
    if (settings->given_db)
        add_method(methods, count, "the given db", CONVOY_FIND_FAST)->options.user_db = settings->given_db;
    struct method *best = add_method(methods, count, "tuning", CONVOY_FIND_HYBRID);
    best->options.find_enforce = CONVOY_ENFORCE_SEARCH;
    best->options.user_db = settings->best_db;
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
        const struct score *score = &comparison->scores[m];
        const double figures[FIGURES] = {
            [STEPS] = score->planning_seconds / score->step_seconds,
            [STEPS_WITHOUT_BUILDS] = (score->planning_seconds - score->loading_seconds) / score->step_seconds,
            [SECONDS_A_PROBLEM] = score->planning_seconds / (double)problems,
            [SPEED] = comparison->best_seconds / score->step_seconds};
        add_row(&report->table, m ? "" : slash ? slash + 1 : path, comparison->methods[m].name, figures);
        for (int f = 0; f < FIGURES; f++) report->means[m][f] *= pow(figures[f], 1.0 / report->workloads);
    }
}

static convoy_status run_file(const struct settings *settings, const char *path, struct report *report) {
    const bool varies = settings->images > 0;
    struct workload workload = {.overrides = {.has_layout = true,
                                              .layout = settings->layout,
                                              .passes = varies ? 1U << CONVOY_FORWARD : ALL_PASSES,
                                              .has_batch = varies,
                                              .batch = 1}};
    char *folder = NULL;
    convoy_status status = workload_read_file(&workload, path);
    if (status == CONVOY_OK && (workload.errors > 0 || workload.count == 0))
        status = FAIL(CONVOY_INVALID, "%s is not a workload", path);
    if (status == CONVOY_OK) status = machine_temporary_folder(&folder);
    convoy_context_options options = on_cpu;
    options.cache_dir = folder;
    if (status == CONVOY_OK)
        status = varies ? sizes_run(&workload, &options, settings->images)
                        : modes_compare(&workload, folder, &report->comparison);
    if (status == CONVOY_OK && !varies) add_workload(report, path, workload.count);
    if (folder) folder_remove(folder);
    memory_free(folder);
    workload_destroy(&workload);
    return status;
}

int main(int argc, char **argv) {
    static const struct column columns[] = {
        {"workload", ALIGN_LEFT},        {"mode", ALIGN_LEFT},       {"planning, in steps", ALIGN_RIGHT},
        {"without builds", ALIGN_RIGHT}, {"a problem", ALIGN_RIGHT}, {"speed", ALIGN_RIGHT}};
    struct settings settings;
    if (!read_settings(argc, argv, &settings)) {
        (void)fputs(usage, stderr);
        return 2;
    }
    (void)unsetenv("CONVOY_USER_DB");
    (void)unsetenv("CONVOY_SYSTEM_DB");
    struct method methods[MAX_METHODS];
    struct report report = {.comparison = {methods, .shows_losses = settings.shows_losses},
                            .table = {columns, .column_count = COUNT_OF(columns)},
                            .workloads = argc - optind};
    for (int m = 0; m < MAX_METHODS; m++)
        for (int f = 0; f < FIGURES; f++) report.means[m][f] = 1;
    convoy_status status = list_methods(&settings, methods, &report.comparison.count);
    for (int i = optind; i < argc && status == CONVOY_OK; i++) status = run_file(&settings, argv[i], &report);
    if (status == CONVOY_OK && settings.images == 0) {
        for (int m = 0; m < report.comparison.count; m++)
            add_row(&report.table, m ? "" : "geometric mean", methods[m].name, report.means[m]);
        status = table_print(&report.table);
    }
    if (status != CONVOY_OK) terminal_error("%s", error_text());
    return status != CONVOY_OK;
}
