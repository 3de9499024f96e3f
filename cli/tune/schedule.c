#include "cli/tune/schedule.h"

#include <math.h>

#include "base/arithmetic.h"
#include "find/verify/trial.h"
#include "problem/view.h"

/* A survey costs about this many runs of its problem, and until a run has set the pace, tuning this many
 * times its least. */
#define SURVEY_RUNS 4.0
#define FIRST_PACE 2.0

static double weight_of(const struct item *item) { return (double)item->count * item->after.seconds; }

static double least_seconds(const struct item *item) {
    return item->stage == STAGE_ESTIMATED ? SURVEY_RUNS * item->after.seconds
                                          : tuning_least_seconds(item->after.seconds);
}

/* The heaviest of the items that wait in a stage and fit, or null, and the weight of them all. */
static struct item *heaviest(const struct schedule *schedule, enum stage stage, double seconds_left,
                             double *weight) {
    struct item *best = NULL;
    *weight = 0;
    for (struct item *item = schedule->items; item < schedule->items + schedule->count; item++) {
        if (item->rank != schedule->rank || item->stage != stage || least_seconds(item) > seconds_left)
            continue;
        *weight += weight_of(item);
        if (!best || weight_of(item) > weight_of(best)) best = item;
    }
    return best;
}

void schedule_deal(struct schedule *schedule, const int32_t *ranks, int count) {
    enum { UNDEALT = -1 };
    struct item *const end = schedule->items + schedule->count;
    for (struct item *item = schedule->items; item < end; item++)
        item->rank = item_is_unreached(item) ? UNDEALT : 0;
    for (int turn = 0;; turn++) {
        struct item *best = NULL;
        for (struct item *item = schedule->items; item < end; item++)
            if (item->rank == UNDEALT && (!best || weight_of(item) > weight_of(best))) best = item;
        if (!best) return;
        best->rank = ranks[turn % count];
    }
}

bool schedule_next(const struct schedule *schedule, double seconds_left, struct task *task) {
    double weight = 0;
    struct item *item = heaviest(schedule, STAGE_ESTIMATED, seconds_left, &weight);
    if (!item) item = heaviest(schedule, STAGE_SURVEYED, seconds_left, &weight);
    if (!item) return false;
    const double part = weight > 0 ? weight_of(item) / weight : 1;
    *task = (struct task){item, fmax(least_seconds(item), part * seconds_left)};
    return true;
}

/* How many times its least tuning has taken so far. */
static double pace_of(const struct schedule *schedule) {
    double spent = 0, least = 0;
    for (const struct item *item = schedule->items; item < schedule->items + schedule->count; item++) {
        if (item->stage != STAGE_TUNED) continue;
        spent += item->seconds;
        least += tuning_least_seconds(item->before.seconds);
    }
    return least > 0 ? spent / least : FIRST_PACE;
}

double schedule_seconds_needed(const struct schedule *schedule) {
    const double pace = pace_of(schedule);
    double seconds = 0;
    for (const struct item *item = schedule->items; item < schedule->items + schedule->count; item++) {
        if (item->rank != schedule->rank) continue;
        if (item->stage == STAGE_ESTIMATED) seconds += least_seconds(item);
        if (item_is_unreached(item)) seconds += pace * tuning_least_seconds(item->after.seconds);
    }
    return seconds;
}

/* A log may hold many steps, and the rarest layer is taken to run once in each. */
double schedule_model_bytes(const struct schedule *schedule) {
    double filters = 0, largest = 0, steps = INFINITY;
    for (const struct item *item = schedule->items; item < schedule->items + schedule->count; item++) {
        if (!item_has_time(item)) continue;
        const struct problem *problem = &item->query.problem;
        const struct view w = view_of(problem, TENSOR_W);
        filters +=
            (double)item->count * (double)view_elements(&w) * (double)dtype_size(problem->types[TENSOR_W]);
        largest = fmax(largest, trial_bytes(problem));
        steps = fmin(steps, (double)item->count);
    }
    return filters / steps + 2 * largest;
}

struct totals schedule_totals(const struct schedule *schedule) {
    struct totals totals = {0};
    double error = 0;
    for (const struct item *item = schedule->items; item < schedule->items + schedule->count; item++) {
        totals.in_stage[item->stage]++;
        totals.unreached += item_is_unreached(item);
        if (!item_has_time(item)) continue;
        totals.calls = saturating_add(totals.calls, item->count);
        totals.before += (double)item->count * item->before.seconds;
        totals.after += weight_of(item);
        error = hypot(error, (double)item->count * item->before.seconds * item->error_part);
        if (item_is_unreached(item)) totals.unreached_seconds += weight_of(item);
        totals.has_estimates |= item_is_guess(item);
    }
    totals.uncertainty = totals.after > 0 ? 2 * error / totals.after : 0;
    return totals;
}
