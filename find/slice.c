#include "find/slice.h"

#include <math.h>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "find/check.h"
#include "problem/view.h"

/* How far a candidate's estimated time for a product may move before the slice is unlike the whole, as when
 * threads run short of work or the filter's share of the traffic grows. */
#define LIKENESS 1.15

/* A shorter run saves little beside the fixed costs of a race, and is noisier. */
#define SHORTEST_SECONDS 200e-6

/* Of allocating and filling the trial's tensors. A GPU fills its own. */
#define TRIAL_BYTES_PER_SECOND 1.5e9
#define GPU_TRIAL_BYTES_PER_SECOND 100e9

enum { BUDGETED_ROUNDS = 3 };

/* An axis is halved only if it is at least this long, so that borders and partial tiles stay the exception.
 */
static const int64_t shortest_to_halve[AXES] = {[DEPTH] = 4, [HEIGHT] = 24, [WIDTH] = 256};

static bool halve_image(struct problem *problem) {
    for (int a = 0; a < AXES; a++) {
        struct axis *axis = &problem->axes[a];
        const int64_t cut = axis->out / 2;
        if (axis->out < shortest_to_halve[a] || axis->in <= cut * axis->stride) continue;
        axis->out -= cut;
        axis->in -= cut * axis->stride;
        return true;
    }
    return false;
}

/* A dense tensor stays dense, and any other keeps its strides. False if the problem is too small. */
static bool halve(struct problem *problem) {
    const enum convoy_layout x = problem_layout(problem, TENSOR_X), y = problem_layout(problem, TENSOR_Y);
    if (problem->batch > 1)
        problem->batch = ceil_div(problem->batch, 2);
    else if (!halve_image(problem))
        return false;
    if (x != CONVOY_STRIDED) problem_set_layout(problem, TENSOR_X, x);
    if (y != CONVOY_STRIDED) problem_set_layout(problem, TENSOR_Y, y);
    problem_normalize(problem);
    return true;
}

static double setup_seconds(const struct context *context, const struct problem *problem) {
    double bytes = 0;
    for (enum tensor tensor = 0; tensor < TENSORS; tensor++) {
        const struct view view = view_of(problem, tensor);
        bytes += (double)range_count(view_span(&view)) * (double)dtype_size(problem->types[tensor]);
    }
    return reference_seconds(problem) +
           bytes / (context->gpu.session ? GPU_TRIAL_BYTES_PER_SECOND : TRIAL_BYTES_PER_SECOND);
}

/* What the estimates say of a race on one problem. */
struct forecast {
    double setup, fastest, round; /* in seconds */
    bool is_alike;
};

static double race_seconds(const struct forecast *forecast) {
    return forecast->setup + BUDGETED_ROUNDS * forecast->round;
}

static struct forecast forecast_of(const struct slice *slice, const struct candidates *candidates,
                                   const struct problem *problem) {
    const double share = problem_products(problem) / problem_products(&candidates->query->problem);
    struct forecast forecast = {setup_seconds(&candidates->context, problem), INFINITY, 0, true};
    for (size_t i = 0; i < candidates->count; i++) {
        if (!candidates->items[i].races) continue;
        const double whole = plan_seconds(candidates->items[i].plan);
        const double seconds = slice->plans ? plan_seconds(slice->plans[i]) : whole;
        forecast.fastest = fmin(forecast.fastest, seconds);
        forecast.round += seconds;
        forecast.is_alike &= seconds <= LIKENESS * share * whole;
    }
    return forecast;
}

/* CONVOY_UNSUPPORTED if a candidate does not take the problem, or would need a build of its own for it. */
static convoy_status plan_slice(struct slice *slice, const struct candidates *candidates,
                                const struct problem *problem) {
    *slice = (struct slice){.plans = memory_allocate(candidates->count, sizeof(struct plan *))};
    if (!slice->plans) return CONVOY_OUT_OF_MEMORY;
    slice->count = candidates->count;
    convoy_status status = CONVOY_OK;
    for (size_t i = 0; i < candidates->count && status == CONVOY_OK; i++) {
        const struct candidate *candidate = &candidates->items[i];
        const char *reason = NULL;
        if (!candidate->races) continue;
        if (is_built_per_shape(candidate)) return CONVOY_UNSUPPORTED;
        status = recipe_plan(&candidate->recipe, &candidates->context, problem,
                             candidates->query->workspace_limit, &slice->plans[i], &reason);
    }
    return status;
}

static bool load_slice(const struct slice *slice, const struct candidates *candidates) {
    for (size_t i = 0; i < slice->count; i++)
        if (slice->plans[i] && plan_load(slice->plans[i], &candidates->context) != CONVOY_OK) return false;
    return true;
}

convoy_status slice_open(struct slice *slice, const struct candidates *candidates, struct slice_rules rules) {
    *slice = (struct slice){0};
    struct problem problem = candidates->query->problem;
    const struct forecast whole = forecast_of(slice, candidates, &problem);
    const double enough = fmax(rules.share * race_seconds(&whole), SHORTEST_SECONDS);
    struct forecast now = whole;
    for (;;) {
        const bool must = race_seconds(&now) > rules.budget_seconds;
        if ((!must && race_seconds(&now) <= enough) || !halve(&problem)) break;
        struct slice half;
        const convoy_status status = plan_slice(&half, candidates, &problem);
        const struct forecast next = status == CONVOY_OK ? forecast_of(&half, candidates, &problem) : now;
        const bool saves = race_seconds(&next) < 0.9 * race_seconds(&now);
        const bool is_better = saves && (must || (next.is_alike && next.fastest >= SHORTEST_SECONDS));
        slice_close(is_better ? slice : &half);
        if (status == CONVOY_OUT_OF_MEMORY) return status;
        if (!is_better) break;
        *slice = half;
        now = next;
    }
    if (!load_slice(slice, candidates)) {
        slice_close(slice);
        now = whole;
    }
    slice->least_seconds = now.setup + now.fastest;
    return CONVOY_OK;
}

void slice_close(struct slice *slice) {
    for (size_t i = 0; i < slice->count; i++) plan_destroy(slice->plans[i]);
    memory_free((void *)slice->plans);
    *slice = (struct slice){0};
}
