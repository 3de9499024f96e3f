#include "find/heat.h"

#include <math.h>

#include "base/memory.h"

/* A slice stays in nearer caches than the whole, so a smaller win on it says little. */
#define LEAST_WIN_ON_A_SLICE 1.08

struct heat {
    struct candidates *candidates;
    struct entrant *entrants;
    struct entrant **entered; /* by the index of the candidate; null for one that does not race */
    size_t count, favourite;
};

static void enter(struct heat *heat, const struct slice *slice, size_t index) {
    heat->entered[index] = &heat->entrants[heat->count++];
    heat->entered[index]->plan = slice->plans ? slice->plans[index] : heat->candidates->items[index].plan;
}

static bool has_finished(const struct entrant *entrant) {
    return entrant && !entrant->failure[0] && isfinite(entrant->seconds);
}

static double share_of(const struct candidate *candidate, const struct entrant *entrant) {
    return problem_products(&entrant->plan->problem) / problem_products(&candidate->plan->problem);
}

/* The estimated cost of a product in the whole problem, over that in the slice. */
static double drift_of(const struct candidate *candidate, const struct entrant *entrant) {
    return plan_seconds(candidate->plan) / plan_seconds(entrant->plan) * share_of(candidate, entrant);
}

/* The estimates know what does not grow with the slice, such as packing the filter. They know less of what
 * leaving the cache costs each candidate, so all are charged for that alike. */
static double whole_seconds(const struct heat *heat, size_t index) {
    const struct candidate *items = heat->candidates->items;
    const struct entrant *entrant = heat->entered[index];
    return entrant->seconds / share_of(&items[index], entrant) * fmin(drift_of(&items[index], entrant), 1) *
           fmax(drift_of(&items[heat->favourite], heat->entrants), 1);
}

/* A time from another day, another load or another slice means little beside a fresh one. */
static double yardstick_scale(const struct heat *heat, size_t occasion) {
    const struct candidates *candidates = heat->candidates;
    double best = INFINITY, scale = 1;
    for (size_t i = 0; i < candidates->count; i++) {
        const struct candidate *candidate = &candidates->items[i];
        if (!has_finished(heat->entered[i]) || !is_measured(candidate) || candidate->occasion != occasion ||
            candidate->seconds >= best)
            continue;
        best = candidate->seconds;
        scale = whole_seconds(heat, i) / best;
    }
    return scale;
}

/* Afterwards all times count as those of one occasion. */
static void follow_yardsticks(const struct heat *heat) {
    struct candidate *items = heat->candidates->items;
    for (size_t i = 0; i < heat->candidates->count; i++)
        if (is_measured(&items[i]) && !has_finished(heat->entered[i]))
            items[i].seconds *= yardstick_scale(heat, items[i].occasion);
    for (size_t i = 0; i < heat->candidates->count; i++) items[i].occasion = 0;
}

static void take_time(const struct heat *heat, size_t index) {
    struct candidate *candidate = &heat->candidates->items[index];
    const struct entrant *entrant = heat->entered[index];
    const double seconds = whole_seconds(heat, index), estimate = plan_seconds(candidate->plan);
    log_message(&heat->candidates->context.log, CONVOY_LOG_DEBUG,
                "%s (%s) takes %.4g ms%s%s; the estimate was %.4g ms", candidate->text.solver,
                candidate->text.configuration, 1e3 * seconds,
                entrant->plan == candidate->plan ? "" : ", going by a slice",
                entrant->is_in_doubt ? ", which is in doubt" : "", 1e3 * estimate);
    candidate->seconds = seconds;
    if (!is_measured(candidate)) candidate->origin = CONVOY_ORIGIN_SEARCHED;
}

static void doubt_narrow_wins(const struct heat *heat) {
    const struct candidate *items = heat->candidates->items;
    if (!has_finished(heat->entrants) || heat->entrants->plan == items[heat->favourite].plan) return;
    const double to_beat = whole_seconds(heat, heat->favourite);
    double best = to_beat;
    for (size_t i = 0; i < heat->candidates->count; i++)
        if (has_finished(heat->entered[i])) best = fmin(best, whole_seconds(heat, i));
    const bool is_narrow = best * LEAST_WIN_ON_A_SLICE > to_beat;
    for (size_t i = 0; i < heat->candidates->count; i++)
        if (has_finished(heat->entered[i]) && whole_seconds(heat, i) < to_beat)
            heat->entered[i]->is_in_doubt |= is_narrow;
}

/* If a win over the favourite is in doubt, so is that of a candidate that sat out with an earlier time. */
static void forget_doubtful_wins(const struct heat *heat) {
    struct candidate *items = heat->candidates->items;
    bool any_in_doubt = false;
    for (size_t i = 0; i < heat->count; i++) any_in_doubt |= heat->entrants[i].is_in_doubt;
    for (size_t i = 0; any_in_doubt && i < heat->candidates->count; i++) {
        const bool is_in_doubt = has_finished(heat->entered[i])
                                     ? heat->entered[i]->is_in_doubt
                                     : items[i].seconds < items[heat->favourite].seconds;
        if (!is_in_doubt) continue;
        items[i].seconds = plan_seconds(items[i].plan);
        items[i].origin = CONVOY_ORIGIN_ESTIMATED;
    }
}

static void take_results(const struct heat *heat, bool is_decisive, size_t *timed) {
    doubt_narrow_wins(heat);
    follow_yardsticks(heat);
    for (size_t i = 0; i < heat->candidates->count; i++) {
        const struct entrant *entrant = heat->entered[i];
        *timed += entrant && (entrant->failure[0] || has_finished(entrant)) &&
                  !is_measured(&heat->candidates->items[i]);
        if (has_finished(entrant)) take_time(heat, i);
    }
    if (is_decisive) forget_doubtful_wins(heat);
    for (size_t i = heat->candidates->count; i-- > 0;)
        if (heat->entered[i] && heat->entered[i]->failure[0])
            candidates_drop(heat->candidates, i, /*is_fault=*/true, heat->entered[i]->failure);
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
                        memory_allocate(candidates->count, sizeof(struct entrant *)), 0, favourite};
    convoy_status status = CONVOY_OUT_OF_MEMORY;
    if (heat.entrants && heat.entered) {
        enter(&heat, slice, favourite);
        for (size_t i = 0; i < candidates->count; i++)
            if (candidates->items[i].races && i != favourite) enter(&heat, slice, i);
        status = race_run(heat.entrants, heat.count, &candidates->context, candidates->query->stream,
                          rules->patience);
        if (status == CONVOY_OK)
            take_results(&heat, rules->is_decisive, timed);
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
