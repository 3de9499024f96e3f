#include "cli/measure.h"

#include "base/clock.h"
#include "base/median.h"
#include "base/memory.h"
#include "find/trial.h"

enum { MOST_RUNS = 15 };

/* Runs are repeated until they have taken this long. */
#define ENOUGH_SECONDS 0.05

/* Beside a run this long, the cost of cold caches and sleeping threads is small. */
#define LONG_RUN_SECONDS 0.5

static convoy_status time_run(const convoy_plan *plan, const convoy_args *args, double *seconds) {
    const double start = clock_seconds();
    const convoy_status status = convoy_plan_run(plan, args);
    *seconds = clock_seconds() - start;
    return status;
}

static convoy_status time_warm_runs(const convoy_plan *plan, const convoy_args *args, double *seconds) {
    double samples[MOST_RUNS];
    size_t count = 0;
    for (double spent = 0; count < MOST_RUNS && spent < ENOUGH_SECONDS; spent += samples[count++]) {
        const convoy_status status = time_run(plan, args, &samples[count]);
        if (status != CONVOY_OK) return status;
    }
    *seconds = median(samples, count);
    return CONVOY_OK;
}

/* Gives `args` a workspace and, if the plan takes one, a packed filter in place of the plain one. */
static convoy_status prepare_buffers(const convoy_plan *plan, convoy_args *args, void **packed) {
    args->workspace_size = convoy_plan_workspace_size(plan);
    args->workspace = memory_allocate_buffer(args->workspace_size);
    if (!args->workspace) return CONVOY_OUT_OF_MEMORY;
    const size_t packed_size = convoy_plan_packed_filter_size(plan);
    if (packed_size == 0) return CONVOY_OK;
    *packed = memory_allocate_buffer(packed_size);
    if (!*packed) return CONVOY_OUT_OF_MEMORY;
    const void *w = args->w;
    args->w = NULL;
    args->packed_w = *packed;
    return convoy_plan_pack_filter(plan, w, *packed, NULL);
}

convoy_status measure_plan(const convoy_plan *plan, const convoy_problem *layer,
                           struct measurement *measurement) {
    struct problem problem;
    struct trial trial;
    convoy_status status = problem_from_public(layer, &problem);
    const double buffers =
        (double)convoy_plan_workspace_size(plan) + (double)convoy_plan_packed_filter_size(plan);
    if (status == CONVOY_OK) status = trial_check_room(&problem, buffers);
    if (status == CONVOY_OK) status = trial_create(&problem, &trial);
    if (status != CONVOY_OK) return status;

    convoy_args args = trial_args(&trial, layer);
    void *packed = NULL;
    status = prepare_buffers(plan, &args, &packed);
    if (status == CONVOY_OK) status = time_run(plan, &args, &measurement->seconds);
    if (status == CONVOY_OK) {
        /* A new trial's result is all NaN, so an element that was skipped, or added to, fails here. */
        measurement->check = check_result(&problem, &trial.operands);
        if (measurement->seconds < LONG_RUN_SECONDS)
            status = time_warm_runs(plan, &args, &measurement->seconds);
    }
    memory_free(packed);
    memory_free(args.workspace);
    trial_destroy(&trial);
    return status;
}
