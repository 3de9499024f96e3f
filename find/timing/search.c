#include "find/timing/search.h"

#include <math.h>

#include "base/clock.h"
#include "base/memory.h"
#include "find/timing/duel.h"
#include "find/timing/slice.h"
#include "solvers/gpu/engine/builds.h"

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

/* Tuning ends with a final on the whole problem, for the few that come this close in the first race. */
#define FINAL_REACH 1.4
enum { MAX_FINALISTS = 12, FINAL_RUNS = 500 };

/* A caller that waits for a plan cannot wait long for a quiet machine. */
#define PLANNING_PATIENCE_SECONDS 10.0

/* How much slower than its record a verified candidate may be. */
#define VERIFY_TOLERANCE 1.15

struct search {
    struct candidates *candidates;
    const struct search_rules *rules;
    struct times *times;
    struct timing_conditions *conditions;
    struct race race; /* the next one, with room for all */
    double spent; /* in seconds. A reduced search does not count loading, which its winner needs anyway. */
    size_t timed;
};

/* ---- Who races ---- */

static bool leads_its_tree(const struct candidate *first, const struct candidate *candidate) {
    while (strcmp(first->text.solver, candidate->text.solver) != 0) first = first_listed(first->next);
    return first == candidate;
}

static bool is_in_reach(const struct breadth *breadth, const struct candidate *first,
                        const struct candidate *candidate) {
    const double other = is_built_per_shape(candidate) ? breadth->build_reach : breadth->configuration_reach;
    const double reach = leads_its_tree(first, candidate) ? breadth->tree_reach : other;
    return candidate == first ||
           (candidate->estimate <= reach * first->estimate && !is_last_resort(candidate));
}

/* Whether the search needs a time for it. Trees get their places before second configurations do, since
 * estimates err most between solvers. */
static bool contends(const struct search *search, const struct candidate *candidate) {
    const struct breadth *breadth = &breadths[search->rules->effort];
    const struct candidate *first = first_listed(search->candidates->all);
    if (!candidate->is_listed || !is_in_reach(breadth, first, candidate)) return false;
    if (breadth->most >= search->candidates->count) return true;
    const bool leads = leads_its_tree(first, candidate);
    size_t ahead = 0;
    bool is_earlier = true;
    for (const struct candidate *other = first; other; other = first_listed(other->next)) {
        is_earlier &= other != candidate;
        if (is_in_reach(breadth, first, other))
            ahead += leads_its_tree(first, other) == leads ? is_earlier : !leads;
    }
    return ahead < breadth->most;
}

static bool is_baseline(const struct times *times, const struct candidate_time *time) {
    for (const struct candidate_time *faster = times->items; faster < time; faster++)
        if (faster->epoch == time->epoch && !is_rejected(faster->candidate)) return false;
    return true;
}

static void enter(struct race *race, struct candidate *candidate, bool is_optional) {
    for (size_t i = 0; i < race->count; i++)
        if (race->entrants[i].candidate == candidate) return;
    race->entrants[race->count++] = (struct entrant){candidate, candidate->plan, INFINITY, is_optional};
}

static const struct solver *leaf_of(const struct candidate *candidate) {
    return candidate->recipe.steps[candidate->recipe.count - 1].solver;
}

/* On the CPU, the estimates of one solver's arithmetic err alike, and so rank it nearly as a timing would. */
static bool is_optional(const struct search *search, const struct candidate *candidate) {
    const struct candidate *first = first_listed(search->candidates->all);
    return search->rules->effort == EFFORT_REDUCED && !search->candidates->context.gpu.session &&
           candidate != first && leaf_of(candidate) == leaf_of(first);
}

/* The contenders that have no time, and the baselines of those that have. Tuning leaves those that are built
 * for one shape to its final, since they cannot run on a slice. */
static void enter_missing(struct search *search, bool is_final) {
    for (struct candidate *each = search->candidates->all; each; each = each->next) {
        if (is_rejected(each)) continue;
        const struct candidate_time *time = times_find(search->times, each);
        const bool waits = !is_final && search->rules->effort == EFFORT_TUNED && is_built_per_shape(each);
        if (time ? is_baseline(search->times, time) : !waits && contends(search, each))
            enter(&search->race, each, !time && is_optional(search, each));
    }
}

static bool is_for_tuning_only(const struct candidate *candidate) {
    for (int i = 0; i < candidate->recipe.count; i++)
        if (candidate->recipe.steps[i].configuration->tuning_only) return true;
    return false;
}

/* The answer that there is, or else the one that the estimates would give a short search. May be null. */
static struct candidate *incumbent_of(const struct search *search) {
    const struct search_rules *rules = search->rules;
    struct candidate *incumbent =
        rules->incumbent_solver
            ? candidates_named(search->candidates, rules->incumbent_solver, rules->incumbent_configuration)
            : NULL;
    if (incumbent && !is_rejected(incumbent)) return incumbent;
    incumbent = first_listed(search->candidates->all);
    while (incumbent && (is_slow_to_build(incumbent) || is_for_tuning_only(incumbent)))
        incumbent = first_listed(incumbent->next);
    return incumbent && !is_last_resort(incumbent) ? incumbent : NULL;
}

static void enter_finalists(struct search *search) {
    const struct times *times = search->times;
    const struct candidate_time *leader = times_best(times);
    struct candidate *incumbent = incumbent_of(search);
    if (incumbent) enter(&search->race, incumbent, false);
    for (size_t i = 0, finalists = 0; leader && i < times->count && finalists < MAX_FINALISTS; i++) {
        const struct candidate_time *time = &times->items[i];
        if (is_rejected(time->candidate) || time->seconds > FINAL_REACH * leader->seconds) continue;
        enter(&search->race, time->candidate, false);
        finalists++;
    }
}

/* ---- What a race does to the times ---- */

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
                    race->is_on_slice ? ", going by a slice" : "",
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

/* The times are of one epoch afterwards. The best entrant of each earlier epoch is its baseline: the times
 * that are not taken again are scaled as the baseline's is. In a search's last race a win that is in doubt
 * does not count, and leaves the candidate its estimate. */
static void take_times(struct search *search, bool is_last) {
    const struct race *race = &search->race;
    for (const struct entrant *entrant = race->entrants; entrant < race->entrants + race->count; entrant++)
        search->timed += (isfinite(entrant->seconds) || is_rejected(entrant->candidate)) &&
                         !times_find(search->times, entrant->candidate);
    struct times merged = merge(race, search->times);
    if (is_last && race->is_in_doubt) forget_wins(&merged, race->entrants->seconds);
    times_free(search->times);
    *search->times = merged;
}

/* ---- The races ---- */

#define WHOLE_PROBLEM ((struct slice_rules){.share = 1, .budget_seconds = INFINITY})

/* A slice aims at a part of the time that is left, since the machine may be far slower than the estimates. */
static struct timing_rules rules_of(const struct search *search, bool is_final) {
    const double left = search->rules->budget_seconds - search->spent;
    const double estimate = search->race.entrants->candidate->estimate;
    if (search->rules->effort == EFFORT_REDUCED)
        return (struct timing_rules){
            {.share = 0.25, .budget_seconds = left / 4, .most_runs = 3},
            {.limit_seconds = left, .ample_seconds = fmin(estimate, 2e-3), .trusts_favourite = true}};
    if (search->rules->effort == EFFORT_NORMAL)
        return (struct timing_rules){WHOLE_PROBLEM,
                                     {.sure_rounds = 1, .limit_seconds = INFINITY, .ample_seconds = 0.1}};
    if (!is_final)
        return (struct timing_rules){{.share = 0.5, .budget_seconds = left / 2},
                                     {.sure_rounds = 2, .limit_seconds = left / 2}};
    return (struct timing_rules){WHOLE_PROBLEM,
                                 {.sure_rounds = 3,
                                  .limit_seconds = left / 2,
                                  .ample_seconds = fmin(left / 2, fmin(FINAL_RUNS * estimate, 3)),
                                  .ranks_paired = true,
                                  .is_cold = true}};
}

/* Their kernels are compiled side by side. Stops at the first that fails. */
static bool load_entrants(const struct race *race) {
    const struct context *context = &race->candidates->context;
    const double start = clock_seconds();
    struct builds builds = {.count = 0};
    for (size_t i = 0; i < race->count; i++) builds_add(&builds, race->entrants[i].plan);
    builds_load(&builds, context);
    context->counters->loading_nanoseconds += (uint_fast64_t)(1e9 * (clock_seconds() - start));
    for (size_t i = 0; i < race->count; i++)
        if (!candidates_load(race->candidates, race->entrants[i].candidate)) return false;
    return true;
}

static bool has_rejected(const struct race *race) {
    for (size_t i = 0; i < race->count; i++)
        if (is_rejected(race->entrants[i].candidate)) return true;
    return false;
}

static double seconds_lost(const struct search *search) {
    return search->conditions ? 1e-6 * (double)search->conditions->lost_microseconds : 0;
}

/* Runs a race, and again with others in the place of any that fail. A last resort that is left only because
 * the others failed serves untimed, so that no record hides them. */
static convoy_status run_race(struct search *search, bool is_final, bool had_rivals) {
    struct race *race = &search->race;
    const bool tunes = search->rules->effort == EFFORT_TUNED;
    convoy_status status = CONVOY_OK;
    do {
        const struct candidate *first = first_listed(search->candidates->all);
        if (!first || (had_rivals && is_last_resort(first))) break;
        *race = (struct race){search->candidates, .entrants = race->entrants};
        if (is_final) enter_finalists(search);
        enter_missing(search, is_final);
        const bool is_lone_baseline =
            race->count == 1 && times_find(search->times, race->entrants->candidate);
        if (race->count == 0 || (is_lone_baseline && !is_final)) break;

        double start = clock_seconds();
        const bool is_loaded = load_entrants(race);
        if (tunes) search->spent += clock_seconds() - start;
        if (!is_loaded) continue;
        start = clock_seconds();
        struct timing_rules rules = rules_of(search, is_final);
        rules.stop.conditions = search->conditions;
        const double lost = seconds_lost(search);
        status = slice_race(race, rules);
        if (status == CONVOY_OK) take_times(search, is_final || !tunes);
        search->spent += clock_seconds() - start - (seconds_lost(search) - lost);
    } while (status == CONVOY_OK && has_rejected(race));
    return status;
}

static convoy_status run_final(struct search *search, bool had_rivals) {
    const convoy_status status = run_race(search, true, had_rivals);
    struct candidate *incumbent = incumbent_of(search);
    if (status != CONVOY_OK || !incumbent) return status;
    struct gain unused;
    return duel_settle(search->candidates, incumbent, search->conditions,
                       search->rules->budget_seconds - search->spent, search->times,
                       search->rules->gain ? search->rules->gain : &unused);
}

/* Without memory or quiet for a trial, the times that there are must do. */
static convoy_status forgive(const struct candidates *candidates, convoy_status status) {
    if (status != CONVOY_OUT_OF_MEMORY && status != CONVOY_UNSUPPORTED) return status;
    log_message(&candidates->context.log, CONVOY_LOG_INFO, "not timing: %s", error_text());
    return CONVOY_OK;
}

convoy_status search_run(struct candidates *candidates, const struct search_rules *rules, struct times *times,
                         bool *is_complete) {
    *is_complete = false;
    const struct candidate *first = first_listed(candidates->all);
    if (!first || is_slow_last_resort(first)) return CONVOY_OK;
    struct entrant *entrants = memory_allocate(candidates->count, sizeof *entrants);
    struct timing_conditions assumed = {INFINITY, .patience_seconds = PLANNING_PATIENCE_SECONDS};
    struct timing_conditions *conditions =
        rules->conditions || rules->effort != EFFORT_TUNED ? rules->conditions : &assumed;
    struct search search = {candidates, rules, times, conditions, .race = {candidates, .entrants = entrants}};
    convoy_status status = entrants ? run_race(&search, false, !is_last_resort(first)) : CONVOY_OUT_OF_MEMORY;
    if (status == CONVOY_OK && rules->effort == EFFORT_TUNED)
        status = run_final(&search, !is_last_resort(first));
    memory_free(entrants);

    candidates->context.counters->searches += search.timed > 0;
    candidates->context.counters->timed += search.timed;
    first = first_listed(candidates->all);
    *is_complete =
        status == CONVOY_OK && first && (rules->effort != EFFORT_REDUCED || times_find(times, first));
    return forgive(candidates, status);
}

convoy_status search_verify(struct candidates *candidates, const struct candidate_time *stored,
                            enum verdict *verdict) {
    struct candidate *candidate = stored->candidate;
    struct entrant entrant = {candidate, .plan = candidate->plan};
    const convoy_status status = race_run(&(struct race){candidates, &entrant, .count = 1},
                                          (struct stop_rules){.sure_rounds = 4, .limit_seconds = INFINITY});
    *verdict = VERDICT_UNKNOWN;
    if (status != CONVOY_OK) return forgive(candidates, status);

    candidates->context.counters->timed++;
    *verdict = entrant.seconds <= VERIFY_TOLERANCE * stored->seconds ? VERDICT_HOLDS : VERDICT_FAILS;
    if (!is_rejected(candidate))
        log_message(&candidates->context.log, CONVOY_LOG_INFO,
                    "%s (%s) takes %.4g ms, and its record says %.4g ms", candidate->text.solver,
                    candidate->text.configuration, 1e3 * entrant.seconds, 1e3 * stored->seconds);
    return CONVOY_OK;
}
