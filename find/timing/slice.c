#include "find/timing/slice.h"

#include <math.h>

#include "base/arithmetic.h"
#include "find/verify/reference.h"
#include "find/verify/trial.h"
#include "problem/view.h"

/* How far a candidate's estimated time for a product may move before the slice is unlike the whole, as when
 * threads run short of work or the filter's share of the traffic grows. */
#define LIKENESS 1.3

/* A shorter run saves little beside the fixed costs of a race, and is noisier. */
#define SHORTEST_SECONDS 200e-6

/* A slice stays in nearer caches than the whole, so a smaller win on it says little. */
#define LEAST_WIN_ON_A_SLICE 1.08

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
    const double rate = context->gpu.session ? GPU_TRIAL_BYTES_PER_SECOND : TRIAL_BYTES_PER_SECOND;
    return reference_seconds(problem) + trial_bytes(problem) / rate;
}

/* What the estimates say of a race on one problem. */
struct forecast {
    double setup, fastest, round; /* in seconds */
    bool is_alike;                /* the problem is like the whole */
};

static double race_seconds(const struct forecast *forecast) {
    return forecast->setup + BUDGETED_ROUNDS * forecast->round;
}

/* The round is infinite if an entrant does not take the slice, or would need a build of its own for it. */
static struct forecast forecast_of(const struct race *race, const struct problem *problem) {
    const struct problem *whole = &race->candidates->query->problem;
    const double share = problem_products(problem) / problem_products(whole);
    struct forecast forecast = {setup_seconds(&race->candidates->context, problem), INFINITY, 0, true};
    for (size_t i = 0; i < race->count; i++) {
        const struct candidate *candidate = race->entrants[i].candidate;
        double seconds = candidate->estimate;
        if (problem != whole)
            seconds =
                is_built_per_shape(candidate) ? 0 : candidates_estimate(race->candidates, candidate, problem);
        forecast.fastest = fmin(forecast.fastest, seconds);
        forecast.round += seconds > 0 ? seconds : INFINITY;
        forecast.is_alike &= seconds <= LIKENESS * share * candidate->estimate;
    }
    return forecast;
}

static bool load_slice(const struct race *race, const struct problem *slice) {
    const struct candidates *candidates = race->candidates;
    for (struct entrant *entrant = race->entrants; entrant < race->entrants + race->count; entrant++) {
        const char *reason = NULL;
        if (recipe_plan(&entrant->candidate->recipe, &candidates->context, slice,
                        candidates->query->workspace_limit, &entrant->plan, &reason) != CONVOY_OK ||
            plan_load(entrant->plan, &candidates->context) != CONVOY_OK)
            return false;
    }
    return true;
}

static void restore_plans(const struct race *race) {
    for (struct entrant *entrant = race->entrants; entrant < race->entrants + race->count; entrant++) {
        if (entrant->plan != entrant->candidate->plan) plan_destroy(entrant->plan);
        entrant->plan = entrant->candidate->plan;
    }
}

static struct forecast find_slice(const struct race *race, struct slice_rules rules, struct problem *slice) {
    const struct problem *problem = &race->candidates->query->problem;
    struct forecast now = forecast_of(race, problem);
    const double enough = fmax(rules.share * race_seconds(&now), SHORTEST_SECONDS);
    *slice = *problem;
    for (struct problem half = *slice;; *slice = half) {
        const bool must = race_seconds(&now) > rules.budget_seconds;
        if ((!must && race_seconds(&now) <= enough) || !halve(&half)) break;
        const struct forecast next = forecast_of(race, &half);
        const bool saves = race_seconds(&next) < 0.9 * race_seconds(&now);
        if (!saves || !(must || (next.is_alike && next.fastest >= SHORTEST_SECONDS))) break;
        now = next;
    }
    return now;
}

static bool drop_last_optional(struct race *race) {
    size_t last = race->count;
    while (last > 0 && !race->entrants[last - 1].is_optional) last--;
    if (last == 0) return false;
    for (race->count--; last <= race->count; last++) race->entrants[last - 1] = race->entrants[last];
    return true;
}

/* Gives the entrants plans for a slice, or leaves them their own. Returns an estimate for setting up, and
 * running the fastest once. */
static double choose_slice(struct race *race, struct slice_rules rules) {
    const struct problem *problem = &race->candidates->query->problem;
    struct problem slice;
    struct forecast now = find_slice(race, rules, &slice);
    while (race_seconds(&now) > rules.most_runs * race->entrants->candidate->estimate &&
           drop_last_optional(race))
        now = find_slice(race, rules, &slice);
    if (!problem_equals(&slice, problem) && !load_slice(race, &slice)) {
        restore_plans(race);
        now = forecast_of(race, problem);
    }
    return now.setup + now.fastest;
}

static double growth_of(const struct entrant *entrant) {
    return entrant->candidate->estimate / plan_seconds(entrant->plan);
}

/* Each is scaled as its own estimate is, which knows what does not grow with the slice, such as transforming
 * a filter; but no less than the favourite, so that no estimate makes a winner of one that lost. A slice errs
 * nearly as much as an estimate does, so a rival must also make up half of what its estimate is behind. */
static void scale_to_whole(struct race *race) {
    const struct entrant *favourite = race->entrants, *leader = favourite;
    for (struct entrant *entrant = race->entrants; entrant < race->entrants + race->count; entrant++) {
        entrant->seconds *= fmax(growth_of(entrant), growth_of(favourite));
        if (entrant->seconds < leader->seconds) leader = entrant;
    }
    const double least_win =
        fmax(LEAST_WIN_ON_A_SLICE, sqrt(leader->candidate->estimate / favourite->candidate->estimate));
    race->is_in_doubt |= leader != favourite && leader->seconds * least_win > favourite->seconds;
}

convoy_status slice_race(struct race *race, struct timing_rules rules) {
    const double least_seconds = choose_slice(race, rules.slice);
    race->is_on_slice = race->entrants->plan != race->entrants->candidate->plan;
    const bool fits = rules.stop.sure_rounds > 0 || least_seconds <= rules.stop.limit_seconds;
    const convoy_status status = fits ? race_run(race, rules.stop) : CONVOY_OK;
    if (race->is_on_slice) scale_to_whole(race);
    restore_plans(race);
    return status;
}
