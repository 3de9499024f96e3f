#include "find/search.h"

#include <math.h>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "find/lock.h"
#include "find/race.h"

/* How widely a search looks. The first two are multiples of the best estimate. */
struct breadth {
    double tree_reach;          /* for a tree of solvers in its best configuration */
    double configuration_reach; /* for its other configurations */
    size_t most;                /* candidates */
    struct patience patience;
};

static const struct breadth reduced = {1.4, 1.4, 4, {5e-3, 50e-3}};
static const struct breadth normal = {INFINITY, 2.0, SIZE_MAX, {100e-3, INFINITY}};

static bool leads_its_tree(const struct candidates *candidates, size_t index) {
    for (size_t i = 0; i < index; i++)
        if (strcmp(candidates->items[i].text.solver, candidates->items[index].text.solver) == 0) return false;
    return true;
}

/* Trees get their places before second configurations do, since estimates err most between solvers. Returns
 * how many contend. */
static size_t pick_contenders(struct candidates *candidates, const struct breadth *breadth) {
    const double best = plan_seconds(candidates->items[0].plan);
    size_t picked = 0;
    for (int leaders = 1; leaders >= 0; leaders--)
        for (size_t i = 0; i < candidates->count; i++) {
            struct candidate *candidate = &candidates->items[i];
            if (leads_its_tree(candidates, i) != leaders) continue;
            const double reach = leaders ? breadth->tree_reach : breadth->configuration_reach;
            const bool out_of_reach = plan_seconds(candidate->plan) > reach * best;
            const bool shunned = i > 0 && is_last_resort(candidate);
            candidate->contends = picked < breadth->most && !out_of_reach && !shunned;
            picked += candidate->contends;
        }
    return picked;
}

/* Counts the contenders that can run, and loads no more of them than it takes to find `enough`. One that is
 * slow to build is taken on trust. */
static size_t count_runnable(struct candidates *candidates, size_t enough) {
    size_t count = 0;
    for (size_t i = 0; i < candidates->count; i++)
        count += candidates->items[i].contends && is_slow_to_build(&candidates->items[i]);
    for (size_t i = 0; i < candidates->count && count < enough;) {
        const bool in_doubt = candidates->items[i].contends && !is_slow_to_build(&candidates->items[i]);
        if (in_doubt && !candidates_load(candidates, i)) continue;
        count += in_doubt;
        i++;
    }
    return count;
}

/* Holds a reduced search to fewer candidates than a normal one would time, but to at least one. The normal
 * one has a list of its own, since it also considers those that are slow to build. */
static convoy_status stay_below_normal(struct candidates *candidates, struct breadth *breadth) {
    const size_t wanted = pick_contenders(candidates, breadth);
    breadth->most = 1;
    if (wanted == 1) return CONVOY_OK;
    struct candidates all;
    convoy_status status = candidates_open(&all, candidates->finder, candidates->query);
    if (status == CONVOY_OK) status = candidates_list(&all, candidates->query->flags);
    if (status == CONVOY_OK && all.count > 0) {
        pick_contenders(&all, &normal);
        breadth->most = (size_t)clamp64((int64_t)count_runnable(&all, wanted + 1) - 1, 1, (int64_t)wanted);
    }
    candidates_close(&all);
    return status;
}

static bool awaits_timing(const struct candidate *candidate) {
    return candidate->contends && !is_measured(candidate);
}

/* Stops at the first that fails, since the contenders must then be picked again. */
static bool load_contenders(struct candidates *candidates) {
    for (size_t i = 0; i < candidates->count; i++)
        if (candidates->items[i].contends && !candidates_load(candidates, i)) return false;
    return true;
}

/* The entrants are the candidates that await timing, in order. */
static void take_results(struct candidates *candidates, const struct entrant *entrants, size_t count) {
    for (size_t i = candidates->count; i-- > 0;) {
        struct candidate *candidate = &candidates->items[i];
        if (!awaits_timing(candidate)) continue;
        const struct entrant *entrant = &entrants[--count];
        if (entrant->failure[0]) {
            candidates_drop(candidates, i, /*is_fault=*/true, entrant->failure);
            continue;
        }
        log_message(&candidates->context.log, CONVOY_LOG_DEBUG,
                    "%s (%s) takes %.4g ms; the estimate was %.4g ms", candidate->text.solver,
                    candidate->text.configuration, 1e3 * entrant->seconds, 1e3 * candidate->seconds);
        candidate->seconds = entrant->seconds;
        candidate->origin = CONVOY_ORIGIN_SEARCHED;
    }
}

/* Says in the error text which candidate was running when the device was lost, if any was. */
static void name_culprit(const struct candidates *candidates, const struct entrant *entrants, size_t count) {
    for (const struct entrant *entrant = entrants; entrant < entrants + count; entrant++)
        for (size_t i = 0; entrant->failure[0] && i < candidates->count; i++)
            if (candidates->items[i].plan == entrant->plan)
                error_set("the device was lost in a trial of %s (%s): %s", candidates->items[i].text.solver,
                          candidates->items[i].text.configuration, entrant->failure);
}

/* Adds the number that it timed to `timed`. */
static convoy_status race_contenders(struct candidates *candidates, struct patience patience, size_t *timed) {
    struct entrant *entrants = memory_allocate(candidates->count, sizeof *entrants);
    if (!entrants) return CONVOY_OUT_OF_MEMORY;
    size_t count = 0;
    for (size_t i = 0; i < candidates->count; i++)
        if (awaits_timing(&candidates->items[i])) entrants[count++].plan = candidates->items[i].plan;
    const convoy_status status =
        count > 0 ? race_run(entrants, count, &candidates->context, candidates->query->stream, patience)
                  : CONVOY_OK;
    if (status == CONVOY_OK) {
        take_results(candidates, entrants, count);
        *timed += count;
    } else {
        name_culprit(candidates, entrants, count);
    }
    memory_free(entrants);
    return status;
}

static convoy_status run_heats(struct candidates *candidates, const struct breadth *breadth, size_t *timed) {
    /* A last resort that is left only because the others failed serves untimed, so that no record hides them.
     */
    const bool had_rivals = !is_last_resort(&candidates->items[0]);
    while (candidates->count > 0 && !(had_rivals && is_last_resort(&candidates->items[0]))) {
        pick_contenders(candidates, breadth);
        if (!load_contenders(candidates)) continue;
        const size_t count = candidates->count;
        const convoy_status status = race_contenders(candidates, breadth->patience, timed);
        if (status != CONVOY_OK || candidates->count == count) return status;
    }
    return CONVOY_OK;
}

convoy_status search_run(struct candidates *candidates, enum effort effort, bool *complete) {
    *complete = false;
    if (candidates->count == 0 || is_slow_last_resort(&candidates->items[0])) return CONVOY_OK;
    struct breadth breadth = effort == EFFORT_REDUCED ? reduced : normal;
    convoy_status status = effort == EFFORT_REDUCED ? stay_below_normal(candidates, &breadth) : CONVOY_OK;

    struct claim turn; /* two searches at once would spoil each other's times */
    claim_take(&turn, candidates->finder, NULL);
    size_t timed = 0;
    if (status == CONVOY_OK) status = run_heats(candidates, &breadth, &timed);
    claim_drop(&turn);

    candidates->context.counters->searches += timed > 0;
    candidates->context.counters->timed += timed;
    *complete = status == CONVOY_OK;
    if (status != CONVOY_OUT_OF_MEMORY) return status;
    log_message(&candidates->context.log, CONVOY_LOG_INFO, "estimating instead of timing: %s", error_text());
    return CONVOY_OK;
}
