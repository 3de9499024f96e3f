#include "find/heat.h"

#include <math.h>

#include "base/memory.h"

/* A slice stays in nearer caches than the whole, so a smaller win on it says little. */
#define LEAST_WIN_ON_A_SLICE 1.08

struct heat {
    struct candidates *candidates;
    struct entrant *entrants;
    struct entrant **entered; /* by the index of the candidate; null for one that does not race */
    size_t count;
};

static void enter(struct heat *heat, const struct slice *slice, size_t index) {
    heat->entered[index] = &heat->entrants[heat->count++];
    heat->entered[index]->plan = slice->plans ? slice->plans[index] : heat->candidates->items[index].plan;
}

static bool has_finished(const struct entrant *entrant) {
    return entrant && !entrant->failure[0] && isfinite(entrant->seconds);
}

/* The estimates know what a slice leaves out, and what it does not, such as packing the filter. */
static double whole_seconds(const struct candidate *candidate, const struct entrant *entrant) {
    return entrant->seconds * (plan_seconds(candidate->plan) / plan_seconds(entrant->plan));
}

/* A time from another day, another load or another slice means little beside a fresh one. */
static void follow_yardstick(const struct heat *heat) {
    struct candidates *candidates = heat->candidates;
    double best = INFINITY, scale = 1;
    for (size_t i = 0; i < candidates->count; i++) {
        const struct candidate *candidate = &candidates->items[i];
        if (!has_finished(heat->entered[i]) || !is_measured(candidate) || candidate->seconds >= best)
            continue;
        best = candidate->seconds;
        scale = whole_seconds(candidate, heat->entered[i]) / best;
    }
    for (size_t i = 0; i < candidates->count; i++)
        if (is_measured(&candidates->items[i])) candidates->items[i].seconds *= scale;
}

static void take_time(const struct heat *heat, struct candidate *candidate, const struct entrant *entrant,
                      bool is_decisive) {
    const double seconds = whole_seconds(candidate, entrant), estimate = plan_seconds(candidate->plan);
    log_message(&heat->candidates->context.log, CONVOY_LOG_DEBUG,
                "%s (%s) takes %.4g ms%s%s; the estimate was %.4g ms", candidate->text.solver,
                candidate->text.configuration, 1e3 * seconds,
                entrant->plan == candidate->plan ? "" : ", going by a slice",
                entrant->is_in_doubt ? ", which is in doubt" : "", 1e3 * estimate);
    if (is_decisive && entrant->is_in_doubt) {
        candidate->seconds = estimate;
        candidate->origin = CONVOY_ORIGIN_ESTIMATED;
        return;
    }
    candidate->seconds = seconds;
    if (!is_measured(candidate)) candidate->origin = CONVOY_ORIGIN_SEARCHED;
}

static void doubt_narrow_wins(const struct heat *heat, size_t favourite) {
    const struct candidate *items = heat->candidates->items;
    if (!has_finished(heat->entrants) || heat->entrants->plan == items[favourite].plan) return;
    const double to_beat = whole_seconds(&items[favourite], heat->entrants);
    double best = to_beat;
    for (size_t i = 0; i < heat->candidates->count; i++)
        if (has_finished(heat->entered[i])) best = fmin(best, whole_seconds(&items[i], heat->entered[i]));
    const bool is_narrow = best * LEAST_WIN_ON_A_SLICE > to_beat;
    for (size_t i = 0; i < heat->candidates->count; i++)
        if (has_finished(heat->entered[i]) && whole_seconds(&items[i], heat->entered[i]) < to_beat)
            heat->entered[i]->is_in_doubt |= is_narrow;
}

static void take_results(const struct heat *heat, size_t favourite, bool is_decisive, size_t *timed) {
    doubt_narrow_wins(heat, favourite);
    follow_yardstick(heat);
    for (size_t i = heat->candidates->count; i-- > 0;) {
        const struct entrant *entrant = heat->entered[i];
        struct candidate *candidate = &heat->candidates->items[i];
        if (!entrant || (!entrant->failure[0] && !has_finished(entrant))) continue;
        *timed += !is_measured(candidate);
        if (entrant->failure[0])
            candidates_drop(heat->candidates, i, /*is_fault=*/true, entrant->failure);
        else
            take_time(heat, candidate, entrant, is_decisive);
    }
}

/* Says in the error text which candidate was running when the device was lost, if any was. */
static void name_culprit(const struct heat *heat) {
    for (size_t i = 0; i < heat->candidates->count; i++) {
        const struct recipe_text *text = &heat->candidates->items[i].text;
        if (heat->entered[i] && heat->entered[i]->failure[0])
            error_set("the device was lost in a trial of %s (%s): %s", text->solver, text->configuration,
                      heat->entered[i]->failure);
    }
}

static convoy_status race_on(struct candidates *candidates, const struct slice *slice, size_t favourite,
                             const struct heat_rules *rules, size_t *timed) {
    struct heat heat = {candidates, memory_allocate(candidates->count, sizeof(struct entrant)),
                        memory_allocate(candidates->count, sizeof(struct entrant *)), 0};
    convoy_status status = CONVOY_OUT_OF_MEMORY;
    if (heat.entrants && heat.entered) {
        enter(&heat, slice, favourite);
        for (size_t i = 0; i < candidates->count; i++)
            if (candidates->items[i].races && i != favourite) enter(&heat, slice, i);
        status = race_run(heat.entrants, heat.count, &candidates->context, candidates->query->stream,
                          rules->patience);
        if (status == CONVOY_OK)
            take_results(&heat, favourite, rules->is_decisive, timed);
        else
            name_culprit(&heat);
    }
    memory_free(heat.entrants);
    memory_free((void *)heat.entered);
    return status;
}

convoy_status heat_run(struct candidates *candidates, size_t favourite, const struct heat_rules *rules,
                       size_t *timed) {
    struct slice slice;
    convoy_status status = slice_open(&slice, candidates, rules->slice);
    const bool fits = rules->patience.sure_rounds > 0 || slice.least_seconds <= rules->patience.limit_seconds;
    if (status == CONVOY_OK && fits) status = race_on(candidates, &slice, favourite, rules, timed);
    slice_close(&slice);
    return status;
}
