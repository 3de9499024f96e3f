#include "find/search.h"

#include <math.h>

#include "base/arithmetic.h"
#include "base/clock.h"
#include "find/heat.h"
#include "find/lock.h"

/* How widely a search looks. The first three are multiples of the best estimate. */
struct breadth {
    double tree_reach;          /* for a tree of solvers in its best configuration */
    double configuration_reach; /* for its other configurations */
    double build_reach;         /* for those, if each needs a build */
    size_t most;                /* candidates */
};

static const struct breadth breadths[] = {[EFFORT_REDUCED] = {1.4, 1.25, 1.25, 3},
                                          [EFFORT_NORMAL] = {INFINITY, 2.0, 2.0, SIZE_MAX},
                                          [EFFORT_TUNED] = {INFINITY, INFINITY, 2.0, SIZE_MAX}};

/* Tuning ends with a final on the whole problem, for the few that come this close in the first heat. */
#define FINAL_REACH 1.4
enum { MAX_FINALISTS = 12 };

/* How much slower than its record a verified candidate may be. */
#define VERIFY_TOLERANCE 1.15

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
            const double other =
                is_built_per_shape(candidate) ? breadth->build_reach : breadth->configuration_reach;
            const double reach = leaders ? breadth->tree_reach : other;
            const bool out_of_reach = plan_seconds(candidate->plan) > reach * best;
            const bool shunned = i > 0 && is_last_resort(candidate);
            candidate->contends = picked < breadth->most && !out_of_reach && !shunned;
            picked += candidate->contends;
        }
    return picked;
}

static bool needs_compiler(const struct candidate *candidate) {
    return is_slow_to_build(candidate) || candidate->plan->kernels;
}

/* Counts the contenders that can run, and loads no more of them than it takes to find `enough`. One that
 * would have to be compiled is taken on trust. */
static size_t count_runnable(struct candidates *candidates, size_t enough) {
    size_t count = 0;
    for (size_t i = 0; i < candidates->count; i++)
        count += candidates->items[i].contends && needs_compiler(&candidates->items[i]);
    for (size_t i = 0; i < candidates->count && count < enough;) {
        const bool in_doubt = candidates->items[i].contends && !needs_compiler(&candidates->items[i]);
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
        pick_contenders(&all, &breadths[EFFORT_NORMAL]);
        breadth->most = (size_t)clamp64((int64_t)count_runnable(&all, wanted + 1) - 1, 1, (int64_t)wanted);
    }
    candidates_close(&all);
    return status;
}

struct search {
    struct candidates *candidates;
    const struct policy *policy;
    struct breadth breadth;
    double spent; /* in seconds. A reduced search does not count loading, which its winner needs anyway. */
    size_t timed;
};

/* Marks those that race in a heat, and returns the index of the favourite, or the count if there is no race.
 */
typedef size_t (*heat_picker)(struct search *search);

/* The measured candidate with the best time, of those that do not race yet; or else the count. */
static size_t best_waiting(const struct candidates *candidates) {
    size_t best = candidates->count;
    for (size_t i = 0; i < candidates->count; i++) {
        const struct candidate *candidate = &candidates->items[i];
        if (!is_measured(candidate) || candidate->races || is_last_resort(candidate)) continue;
        if (best == candidates->count || candidate->seconds < candidates->items[best].seconds) best = i;
    }
    return best;
}

/* Whether it has the best time of those that were taken beside its own. */
static bool is_yardstick(const struct candidates *candidates, const struct candidate *candidate) {
    for (const struct candidate *other = candidates->items; other < candidates->items + candidates->count;
         other++) {
        if (!is_measured(other) || is_last_resort(other) || other->occasion != candidate->occasion) continue;
        if (other->seconds < candidate->seconds ||
            (other->seconds == candidate->seconds && other < candidate))
            return false;
    }
    return is_measured(candidate) && !is_last_resort(candidate);
}

/* The contenders that have no time, and the yardsticks of those that have. A lone yardstick has nothing to
 * decide. Tuning leaves those that are built for one shape to its final, since they cannot run on a slice. */
static size_t pick_unmeasured(struct search *search) {
    struct candidates *candidates = search->candidates;
    pick_contenders(candidates, &search->breadth);
    size_t first = candidates->count, racers = 0;
    for (size_t i = candidates->count; i-- > 0;) {
        struct candidate *candidate = &candidates->items[i];
        const bool needs_time = candidate->contends && !is_measured(candidate) &&
                                !(candidates->for_tuning && is_built_per_shape(candidate));
        candidate->races = needs_time || is_yardstick(candidates, candidate);
        racers += candidate->races;
        if (candidate->races) first = i;
    }
    return racers == 1 && is_measured(&candidates->items[first]) ? candidates->count : first;
}

static size_t pick_finalists(struct search *search) {
    struct candidates *candidates = search->candidates;
    struct candidate *items = candidates->items;
    pick_contenders(candidates, &search->breadth);
    for (size_t i = 0; i < candidates->count; i++)
        items[i].races = items[i].contends && !is_measured(&items[i]);
    const size_t leader = best_waiting(candidates);
    for (int i = 0; i < MAX_FINALISTS; i++) {
        const size_t next = best_waiting(candidates);
        if (next == candidates->count || items[next].seconds > FINAL_REACH * items[leader].seconds) break;
        items[next].races = true;
    }
    const struct recipe *incumbent = search->policy->incumbent;
    size_t favourite = incumbent ? candidates_index(candidates, incumbent) : leader;
    if (favourite == candidates->count) favourite = leader == candidates->count ? 0 : leader;
    items[favourite].races = true;
    return favourite;
}

#define WHOLE_PROBLEM ((struct slice_rules){.share = 1, .budget_seconds = INFINITY})

/* A slice aims at a part of the time that is left, since the machine may be far slower than the estimates. */
static struct heat_rules rules_of(const struct search *search, bool is_final) {
    const double left = search->policy->budget_seconds - search->spent;
    if (search->policy->effort == EFFORT_REDUCED)
        return (struct heat_rules){{.share = 1.0 / 3, .budget_seconds = left / 4},
                                   {.limit_seconds = left, .ample_seconds = 2e-3, .trusts_favourite = true},
                                   .is_decisive = true};
    if (search->policy->effort == EFFORT_NORMAL)
        return (struct heat_rules){WHOLE_PROBLEM,
                                   {.sure_rounds = 1, .limit_seconds = INFINITY, .ample_seconds = 0.1},
                                   .is_decisive = true};
    if (!is_final)
        return (struct heat_rules){{.share = 0.5, .budget_seconds = left / 2},
                                   {.sure_rounds = 2, .limit_seconds = left / 2},
                                   .is_decisive = false};
    return (struct heat_rules){
        WHOLE_PROBLEM,
        {.sure_rounds = 3, .limit_seconds = left, .ample_seconds = fmin(left, 5), .has_photo_finish = true},
        .is_decisive = true};
}

/* Runs a heat, and again with others in the place of any that fail. A last resort that is left only because
 * the others failed serves untimed, so that no record hides them. */
static convoy_status run_heat(struct search *search, heat_picker pick, bool had_rivals) {
    struct candidates *candidates = search->candidates;
    while (candidates->count > 0 && !(had_rivals && is_last_resort(&candidates->items[0]))) {
        const size_t favourite = pick(search), count = candidates->count;
        if (favourite == count) break;
        double start = clock_seconds();
        const bool loaded = candidates_load_racers(candidates);
        if (candidates->for_tuning) search->spent += clock_seconds() - start;
        if (!loaded) continue;

        const struct heat_rules rules = rules_of(search, pick == pick_finalists);
        start = clock_seconds();
        const convoy_status status = heat_run(candidates, favourite, &rules, &search->timed);
        search->spent += clock_seconds() - start;
        if (status != CONVOY_OK || candidates->count == count) return status;
    }
    return CONVOY_OK;
}

/* Without memory for a trial, the times that there are must do. */
static convoy_status forgive_lack_of_memory(const struct candidates *candidates, convoy_status status) {
    if (status != CONVOY_OUT_OF_MEMORY) return status;
    log_message(&candidates->context.log, CONVOY_LOG_INFO, "not timing: %s", error_text());
    return CONVOY_OK;
}

convoy_status search_run(struct candidates *candidates, const struct policy *policy, bool *complete) {
    *complete = false;
    if (candidates->count == 0 || is_slow_last_resort(&candidates->items[0])) return CONVOY_OK;
    const bool is_reduced = policy->effort == EFFORT_REDUCED, had_rivals = !is_last_resort(candidates->items);
    struct search search = {candidates, policy, .breadth = breadths[policy->effort]};
    convoy_status status = is_reduced ? stay_below_normal(candidates, &search.breadth) : CONVOY_OK;

    struct claim turn; /* two searches at once would spoil each other's times */
    claim_take(&turn, candidates->finder, NULL);
    if (status == CONVOY_OK) status = run_heat(&search, pick_unmeasured, had_rivals);
    if (status == CONVOY_OK && candidates->for_tuning) status = run_heat(&search, pick_finalists, had_rivals);
    claim_drop(&turn);

    candidates->context.counters->searches += search.timed > 0;
    candidates->context.counters->timed += search.timed;
    *complete =
        status == CONVOY_OK && candidates->count > 0 && (!is_reduced || is_measured(candidates->items));
    return forgive_lack_of_memory(candidates, status);
}

convoy_status search_verify(struct candidates *candidates, enum verdict *verdict) {
    const struct candidate *candidate = candidates->items;
    struct entrant entrant = {.plan = candidate->plan};
    struct claim turn;
    claim_take(&turn, candidates->finder, NULL);
    const convoy_status status = race_run(&entrant, 1, &candidates->context, candidates->query->stream,
                                          (struct patience){.sure_rounds = 4, .limit_seconds = INFINITY});
    claim_drop(&turn);
    *verdict = VERDICT_UNKNOWN;
    if (status != CONVOY_OK) return forgive_lack_of_memory(candidates, status);

    candidates->context.counters->timed++;
    if (entrant.failure[0]) {
        *verdict = VERDICT_WRONG;
        candidates_drop(candidates, 0, /*is_fault=*/true, entrant.failure);
        return CONVOY_OK;
    }
    *verdict = entrant.seconds <= VERIFY_TOLERANCE * candidate->seconds ? VERDICT_HOLDS : VERDICT_SLOW;
    log_message(&candidates->context.log, CONVOY_LOG_INFO,
                "%s (%s) takes %.4g ms, and its record says %.4g ms", candidate->text.solver,
                candidate->text.configuration, 1e3 * entrant.seconds, 1e3 * candidate->seconds);
    return CONVOY_OK;
}
