#include "bench/modes/sizes.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/memory.h"
#include "find/verify/random.h"
#include "find/verify/trial.h"
#include "frontend/terminal.h"
#include "frontend/text.h"

enum { WORKSPACE_BYTES = 256 << 20, LARGEST = 2 };

struct totals {
    double planning_seconds, running_seconds;
};

static convoy_problem resized(convoy_problem layer, const double factors[3]) {
    for (int a = 0; a < layer.spatial_rank && a < 3; a++)
        layer.in_size[a] = (int64_t)ceil((double)layer.in_size[a] * factors[a]);
    return layer;
}

/* The trial is that of the largest image. */
static convoy_status run_layer(convoy_context *context, const convoy_problem *layer, int64_t calls,
                               const struct trial *trial, void *workspace, struct totals *totals) {
    convoy_args args = trial_args(trial, layer);
    args.workspace = workspace;
    args.workspace_size = WORKSPACE_BYTES;
    convoy_status status = CONVOY_OK;
    for (int64_t call = 0; call < calls && status == CONVOY_OK; call++) {
        convoy_plan *plan = NULL;
        const double start = clock_seconds();
        status = convoy_plan_create(context, layer, NULL, &plan);
        const double planned = clock_seconds();
        if (status == CONVOY_OK) status = convoy_plan_run(plan, &args);
        totals->planning_seconds += planned - start;
        totals->running_seconds += clock_seconds() - planned;
        convoy_plan_destroy(plan);
    }
    return status;
}

static convoy_status run_images(convoy_context *context, const struct workload *workload, int images,
                                const struct trial *trials, struct totals *totals) {
    void *workspace = memory_allocate_buffer(WORKSPACE_BYTES);
    convoy_status status = workspace ? CONVOY_OK : CONVOY_OUT_OF_MEMORY;
    uint64_t random = 0;
    for (int image = 0; image < images && status == CONVOY_OK; image++) {
        double factors[3];
        for (int a = 0; a < 3; a++)
            factors[a] = 0.5 + (LARGEST - 0.5) * (double)(splitmix_next(&random) >> 11) * 0x1p-53;
        for (size_t i = 0; i < workload->count && status == CONVOY_OK; i++) {
            const convoy_problem layer = resized(workload->entries[i].layer, factors);
            status = run_layer(context, &layer, workload->entries[i].count, &trials[i], workspace, totals);
        }
    }
    memory_free(workspace);
    return status;
}

static void print_totals(const convoy_context *context, int images, struct totals totals) {
    convoy_counters counters = {.size = sizeof counters};
    (void)convoy_context_counters(context, &counters);
    terminal_print(stdout, STYLE_PLAIN,
                   "%d sizes: %s of planning (%" PRIu64 " searches, %" PRIu64
                   " answers from the find-db) and %s of running, together %.3f times the running alone\n",
                   images, phrase_seconds(totals.planning_seconds).text, counters.searches, counters.db_hits,
                   phrase_seconds(totals.running_seconds).text,
                   1 + totals.planning_seconds / totals.running_seconds);
}

convoy_status sizes_run(const struct workload *workload, const convoy_context_options *options, int images) {
    struct trial *trials = memory_allocate(workload->count, sizeof *trials);
    if (!trials) return CONVOY_OUT_OF_MEMORY;
    convoy_context *context = NULL;
    convoy_status status = convoy_context_create(options, &context);
    for (size_t i = 0; i < workload->count && status == CONVOY_OK; i++) {
        const convoy_problem layer =
            resized(workload->entries[i].layer, (double[]){LARGEST, LARGEST, LARGEST});
        struct problem problem;
        status = problem_from_public(&layer, &problem);
        if (status == CONVOY_OK) status = trial_create(&problem, &trials[i]);
    }
    struct totals totals = {0, 0};
    if (status == CONVOY_OK) status = run_images(context, workload, images, trials, &totals);
    if (status == CONVOY_OK) print_totals(context, images, totals);
    convoy_context_destroy(context);
    for (size_t i = 0; i < workload->count; i++) trial_destroy(&trials[i]);
    memory_free(trials);
    return status;
}
