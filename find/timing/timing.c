#include "find/timing/timing.h"

#include <math.h>

/* A slice stays in nearer caches than the whole, so a smaller win on it says little. */
#define LEAST_WIN_ON_A_SLICE 1.08

/* All are scaled as the favourite's estimate is, which knows what does not grow with the slice. */
static void scale_to_whole(struct race *race) {
    const struct entrant favourite = race->entrants[0];
    if (favourite.plan == favourite.candidate->plan) return;
    double best = INFINITY;
    for (struct entrant *entrant = race->entrants; entrant < race->entrants + race->count; entrant++) {
        best = fmin(best, entrant->seconds);
        entrant->seconds *= favourite.candidate->estimate / plan_seconds(favourite.plan);
    }
    race->is_in_doubt |= best < favourite.seconds && best * LEAST_WIN_ON_A_SLICE > favourite.seconds;
}

/* A time from another day, another load or another slice means little beside a fresh one. */
static double baseline_scale(const struct race *race, const struct times *earlier, size_t epoch) {
    for (const struct candidate_time *old = earlier->items; old < earlier->items + earlier->count; old++)
        for (const struct entrant *entrant = race->entrants; entrant < race->entrants + race->count;
             entrant++)
            if (old->epoch == epoch && entrant->candidate == old->candidate && isfinite(entrant->seconds))
                return entrant->seconds / old->seconds;
    return 1;
}

static struct times merge(const struct race *race, const struct times *earlier) {
    struct times merged = {0};
    for (size_t i = 0; i < race->count; i++) {
        struct candidate *candidate = race->entrants[i].candidate;
        const double seconds = race->entrants[i].seconds;
        if (isinf(seconds)) continue;
        log_message(&race->candidates->context.log, CONVOY_LOG_DEBUG,
                    "%s (%s) takes %.4g ms%s%s; the estimate was %.4g ms", candidate->text.solver,
                    candidate->text.configuration, 1e3 * seconds,
                    race->entrants[i].plan == candidate->plan ? "" : ", going by a slice",
                    race->is_in_doubt && seconds < race->entrants->seconds ? ", which is in doubt" : "",
                    1e3 * candidate->estimate);
        const struct candidate_time *old = times_find(earlier, candidate);
        times_add(&merged, race->candidates,
                  (struct candidate_time){candidate, seconds,
                                          .origin = old ? old->origin : CONVOY_ORIGIN_SEARCHED});
    }
    for (size_t i = 0; i < earlier->count; i++) {
        const struct candidate_time *old = &earlier->items[i];
        const double seconds = old->seconds * baseline_scale(race, earlier, old->epoch);
        times_add(&merged, race->candidates,
                  (struct candidate_time){old->candidate, seconds, .origin = old->origin});
    }
    return merged;
}

/* If the favourite's loss is in doubt, so is the win of a candidate that sat out with an earlier time. */
static void forget_wins(struct times *times, double over_seconds) {
    size_t kept = 0;
    for (size_t i = 0; i < times->count; i++)
        if (times->items[i].seconds >= over_seconds) times->items[kept++] = times->items[i];
    times->count = kept;
}

static void take_times(struct race *race, bool is_decisive, struct times *times, size_t *timed) {
    for (const struct entrant *entrant = race->entrants; entrant < race->entrants + race->count; entrant++)
        *timed += (isfinite(entrant->seconds) || is_rejected(entrant->candidate)) &&
                  !times_find(times, entrant->candidate);
    scale_to_whole(race);
    struct times merged = merge(race, times);
    if (is_decisive && race->is_in_doubt) forget_wins(&merged, race->entrants->seconds);
    times_free(times);
    *times = merged;
}

convoy_status timing_run(struct race *race, const struct timing_rules *rules, struct times *times,
                         size_t *timed) {
    const double least_seconds = slice_open(race, rules->slice);
    const bool fits = rules->stop.sure_rounds > 0 || least_seconds <= rules->stop.limit_seconds;
    const convoy_status status = fits ? race_run(race, rules->stop) : CONVOY_OK;
    if (fits && status == CONVOY_OK) take_times(race, rules->is_decisive, times, timed);
    slice_close(race);
    return status;
}
