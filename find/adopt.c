#include "find/adopt.h"

#include "find/candidates.h"
#include "find/lock.h"
#include "find/policy.h"

static bool is_named_by(const struct candidate *candidate, const struct standing *winner) {
    return strcmp(candidate->text.solver, winner->solver) == 0 &&
           strcmp(candidate->text.configuration, winner->configuration) == 0;
}

static convoy_status put_first(struct candidates *candidates, const struct standing *winner) {
    size_t index = 0;
    while (index < candidates->count && !is_named_by(&candidates->items[index], winner)) index++;
    if (index == candidates->count || !candidates_load(candidates, index)) {
        if (candidates->lacked_memory) return CONVOY_OUT_OF_MEMORY;
        return FAIL(CONVOY_UNSUPPORTED, "%s (%s) cannot be built here", winner->solver,
                    winner->configuration);
    }
    struct candidate first = candidates->items[index];
    first.seconds = winner->seconds;
    first.origin = winner->origin;
    memmove(candidates->items + 1, candidates->items, index * sizeof first);
    candidates->items[0] = first;
    return CONVOY_OK;
}

static void remember(const struct finder *finder, const struct query *query, struct choice *choice) {
    struct claim claim;
    claim_take(&claim, finder, query);
    struct choice *earlier = cache_get(finder->cache, query);
    if (!earlier) cache_put(finder->cache, query, choice);
    choice_release(earlier);
    claim_drop(&claim);
}

convoy_status finder_adopt(const struct finder *finder, const struct query *query,
                           const struct standing *winner, struct choice **choice) {
    if (is_idle(&query->problem)) return finder_choose(finder, query, choice); /* which is never searched */
    struct candidates candidates;
    convoy_status status = candidates_open(&candidates, finder, query);
    candidates.for_tuning = true;
    if (status == CONVOY_OK)
        status = candidates_list(&candidates, policy_of(query, &finder->settings).hit_flags);
    if (status == CONVOY_OK) status = put_first(&candidates, winner);
    if (status == CONVOY_OK) status = choice_create(&candidates, false, choice);
    if (status == CONVOY_OK) remember(finder, query, *choice);
    candidates_close(&candidates);
    return status;
}
