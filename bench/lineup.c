#include "bench/lineup.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/folder.h"
#include "base/memory.h"
#include "bench/machine.h"
#include "cli/terminal.h"
#include "context/context.h"

static convoy_status create_cache_dir(struct lineup *lineup) {
    const char *parent = getenv("TMPDIR");
    if (!parent || !*parent) parent = "/tmp";
    char *path = memory_format("%s/convoy-bench-XXXXXX", parent);
    if (!path) return CONVOY_OUT_OF_MEMORY;
    if (mkdtemp(path)) {
        lineup->cache_dir = path;
        return CONVOY_OK;
    }
    error_set("could not create a folder in %s: %s", parent, strerror(errno));
    memory_free(path);
    return CONVOY_INVALID;
}

static convoy_status add_series(const struct options *options, int threads, const struct cpu *cpu,
                                struct lineup *lineup, struct results *results) {
    const convoy_context_options settings = {.size = sizeof settings,
                                             .device = "cpu",
                                             .cache_dir = lineup->cache_dir,
                                             .user_db = options->db,
                                             .log = terminal_log,
                                             .threads = threads,
                                             .find_mode = options->find_mode};
    results->series[results->series_count++] =
        (struct series){threads, machine_peak(cpu, threads), options->sweep ? machine_bandwidth(threads) : 0};
    struct contestant **contestants = lineup->match.contestants[lineup->match.series_count++];
    const convoy_status status = contestant_open_convoy(&settings, &contestants[SUBJECT]);
    if (status != CONVOY_OK) return status;
    return options->batch_factor > 1 ? contestant_open_convoy(&settings, &contestants[RIVAL])
                                     : contestant_open_onednn(threads, &contestants[RIVAL]);
}

static void name_sides(const struct match *match, struct results *results) {
    for (enum side side = 0; side < SIDES; side++) {
        const struct contestant *contestant = match->contestants[0][side];
        char *name = results->names[side];
        if (side == SUBJECT && match->batch_factor > 1)
            (void)snprintf(name, sizeof *results->names, "%s x%" PRId64, contestant->name,
                           match->batch_factor);
        else
            (void)snprintf(name, sizeof *results->names, "%s", contestant->name);
        (void)snprintf(results->versions[side], sizeof *results->versions, "%s", contestant->version);
    }
}

convoy_status lineup_open(const struct options *options, struct lineup *lineup, struct results *results) {
    lineup->match = (struct match){.batch_factor = options->batch_factor,
                                   .time_packing = options->time_packing,
                                   .duration = options->duration};
    *results = (struct results){.pass = options->pass,
                                .dtype = options->dtype,
                                .layout = options->layout,
                                .batch_factor = options->batch_factor,
                                .time_packing = options->time_packing,
                                .sweep = options->sweep,
                                .each_line = options->each_line};
    struct context defaults;
    convoy_status status = context_open(
        &(convoy_context_options){.size = sizeof(convoy_context_options), .device = "cpu"}, &defaults);
    if (status != CONVOY_OK) return status;
    (void)snprintf(results->cpu, sizeof results->cpu, "%s, %s", defaults.cpu.model,
                   defaults.cpu.kernels->name);

    status = machine_check_openmp();
    if (status == CONVOY_OK) status = create_cache_dir(lineup);
    for (int i = 0; i < options->series_count && status == CONVOY_OK; i++) {
        const int threads = options->threads[i] ? options->threads[i] : defaults.threads;
        if (i == 0 || threads != results->series[0].threads)
            status = add_series(options, threads, &defaults.cpu, lineup, results);
        if (i == 0 && status == CONVOY_OK) name_sides(&lineup->match, results);
    }
    context_close(&defaults);
    return status;
}

void lineup_close(struct lineup *lineup) {
    for (int series = 0; series < lineup->match.series_count; series++)
        for (enum side side = 0; side < SIDES; side++) {
            struct contestant *contestant = lineup->match.contestants[series][side];
            if (contestant) contestant->close(contestant);
        }
    if (lineup->cache_dir) folder_remove(lineup->cache_dir);
    memory_free(lineup->cache_dir);
}
