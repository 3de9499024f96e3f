#include "cli/tune/schedule.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/memory.h"

/* A survey costs about this many runs of its problem, and until a run has set the pace, tuning this many
 * times its least. */
#define SURVEY_RUNS 4.0
#define FIRST_PACE 2.0

bool answer_is_guess(const struct ranked_candidate *answer) {
    return answer->origin == CONVOY_ORIGIN_ESTIMATED || answer->origin == CONVOY_ORIGIN_NEIGHBOUR;
}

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

/* Every rank must come to the same order, so the place breaks a tie. */
static int by_falling_weight(const void *left, const void *right) {
    const struct item *a = *(struct item *const *)left, *b = *(struct item *const *)right;
    if (weight_of(a) != weight_of(b)) return weight_of(a) < weight_of(b) ? 1 : -1;
    return (a > b) - (a < b);
}

convoy_status schedule_deal(struct schedule *schedule, const int32_t *ranks, int count) {
    struct item **waiting = memory_allocate(schedule->count, sizeof(struct item *));
    if (!waiting) return CONVOY_OUT_OF_MEMORY;
    size_t listed = 0;
    for (struct item *item = schedule->items; item < schedule->items + schedule->count; item++) {
        item->rank = 0;
        if (item_is_unreached(item)) waiting[listed++] = item;
    }
    qsort(waiting, listed, sizeof(struct item *), by_falling_weight);
    for (size_t i = 0; i < listed; i++) waiting[i]->rank = ranks[i % (size_t)count];
    memory_free(waiting);
    return CONVOY_OK;
}

bool schedule_next(const struct schedule *schedule, double seconds_left, struct task *task) {
    double weight = 0;
    const struct item *item = heaviest(schedule, STAGE_ESTIMATED, seconds_left, &weight);
    if (!item) item = heaviest(schedule, STAGE_SURVEYED, seconds_left, &weight);
    if (!item) return false;
    const double part = weight > 0 ? weight_of(item) / weight : 1;
    *task = (struct task){item->stage == STAGE_ESTIMATED ? TASK_SURVEY : TASK_TUNE,
                          (size_t)(item - schedule->items), item->query,
                          .seconds = fmax(least_seconds(item), part * seconds_left)};
    return true;
}

static enum stage stage_after(const struct task *task) {
    if (task->tuning.was_tuned) return STAGE_WAS_TUNED;
    if (task->kind == TASK_TUNE) return answer_is_guess(&task->tuning.after) ? STAGE_UNTIMED : STAGE_TUNED;
    return task->kind == TASK_ESTIMATE && answer_is_guess(&task->tuning.after) ? STAGE_ESTIMATED
                                                                               : STAGE_SURVEYED;
}

void schedule_finish(struct schedule *schedule, const struct task *task) {
    struct item *item = &schedule->items[task->item];
    item->query = task->query;
    item->seconds += task->seconds_taken;
    if (task->has_failed) {
        item->stage = STAGE_FAILED;
        item->before = item->after = (struct ranked_candidate){0};
        memcpy(item->error, task->error, sizeof item->error);
        return;
    }
    item->stage = stage_after(task);
    item->before = task->tuning.before;
    item->after = task->tuning.after;
    if (item->stage != STAGE_TUNED) return;
    schedule->tuning_spent += task->seconds_taken;
    schedule->tuning_least += tuning_least_seconds(item->before.seconds);
}

double schedule_seconds_needed(const struct schedule *schedule) {
    const double pace =
        schedule->tuning_least > 0 ? schedule->tuning_spent / schedule->tuning_least : FIRST_PACE;
    double seconds = 0;
    for (const struct item *item = schedule->items; item < schedule->items + schedule->count; item++) {
        if (item->rank != schedule->rank) continue;
        if (item->stage == STAGE_ESTIMATED) seconds += least_seconds(item);
        if (item_is_unreached(item)) seconds += pace * tuning_least_seconds(item->after.seconds);
    }
    return seconds;
}

struct totals schedule_totals(const struct schedule *schedule) {
    struct totals totals = {0};
    for (const struct item *item = schedule->items; item < schedule->items + schedule->count; item++) {
        totals.in_stage[item->stage]++;
        totals.unreached += item_is_unreached(item);
        if (!item_has_time(item)) continue;
        totals.calls = saturating_add(totals.calls, item->count);
        totals.before += (double)item->count * item->before.seconds;
        totals.after += weight_of(item);
        if (item_is_unreached(item)) totals.unreached_seconds += weight_of(item);
        totals.has_estimates |= item_is_guess(item);
    }
    return totals;
}
