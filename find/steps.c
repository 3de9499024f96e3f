#include "find/steps.h"

#include "find/candidates/refusal.h"
#include "find/lock.h"
#include "find/records/scope.h"
#include "find/records/store.h"
#include "find/timing/search.h"

/* ---- List ---- */

static struct candidates no_candidates(const struct finder *finder, const struct query *query) {
    return (struct candidates){query, &finder->filter, finder->warned, .context = *finder->context};
}

static convoy_status list(struct candidates *candidates, const struct policy *policy) {
    const bool for_tuning = policy->search.effort == EFFORT_TUNED;
    const convoy_status status = candidates_list(candidates, policy->miss_flags, for_tuning);
    /* The caller may have freed the original filter, so its id is worth even a slow build. */
    const bool stranded = status == CONVOY_OK && !candidates->all && candidates->query->packed_id;
    return stranded ? candidates_list(candidates, policy->hit_flags, for_tuning) : status;
}

/* ---- Look up ---- */

static struct lookup read_records(const struct finder *finder, struct candidates *candidates,
                                  const struct policy *policy) {
    struct lookup lookup = {&finder->db,
                            candidates,
                            {&candidates->query->problem, device_key_of(finder->context)},
                            .effort = policy->search.effort};
    if (policy->cleans) find_db_remove(lookup.db, &lookup.key);
    if (policy->reads_records) lookup.records = find_db_read(lookup.db, &lookup.key);
    return lookup;
}

/* A winner that holds is copied to the user db, so that it is timed only once. One that does not leaves a
 * miss, in which the system dbs have no say. */
static convoy_status verify_hit(const struct finder *finder, struct lookup *lookup, const struct record *hit,
                                struct times *times) {
    enum verdict verdict = VERDICT_UNKNOWN;
    struct claim turn;
    claim_take(&turn, finder, NULL);
    const convoy_status status = search_verify(lookup->candidates, times_best(times), &verdict);
    claim_drop(&turn);
    if (verdict == VERDICT_HOLDS) store_verified(lookup, hit, times_best(times));
    if (verdict == VERDICT_FAILS) {
        lookup_distrust_system(lookup);
        times_free(times);
    }
    return status;
}

/* Leaves no times after a miss. Where system dbs are verified, the user's record is the outcome of that, and
 * so comes first. */
static convoy_status look_up(const struct finder *finder, struct lookup *lookup, const struct policy *policy,
                             struct times *times) {
    const struct record *hit = lookup_hit(lookup, policy->hit_flags, policy->verifies, times);
    if (hit && policy->verifies && hit->origin == CONVOY_ORIGIN_SYSTEM_DB)
        return verify_hit(finder, lookup, hit, times);
    if (!hit && policy->borrows) lookup_neighbour(lookup, times);
    return CONVOY_OK;
}

/* ---- Time, check and store ---- */

static convoy_status search(const struct finder *finder, const struct lookup *lookup,
                            const struct policy *policy, struct times *times) {
    struct candidates *candidates = lookup->candidates;
    bool is_complete = false;
    lookup_earlier_times(lookup, times);
    struct claim turn; /* two searches at once would spoil each other's times */
    claim_take(&turn, finder, NULL);
    const convoy_status status = search_run(candidates, &policy->search, times, &is_complete);
    claim_drop(&turn);
    if (is_complete && times_load_best(times, candidates)) store_search(lookup, times);
    return status;
}

/* ---- All of them ---- */

/* The fastest that loads, or else the best estimate that does. */
static convoy_status load_winner(struct candidates *candidates, const struct times *times) {
    if (times_load_best(times, candidates)) return CONVOY_OK;
    for (struct candidate *each = first_listed(candidates->all); each; each = first_listed(each->next))
        if (candidates_load(candidates, each)) return CONVOY_OK;
    const convoy_status status = refusal_fail(candidates);
    return candidates->lacked_memory ? CONVOY_OUT_OF_MEMORY : status;
}

convoy_status steps_choose(const struct finder *finder, const struct query *query,
                           const struct policy *policy, struct choice **choice) {
    /* With nothing to run, packed filters must still be those of the same layer with images in it. */
    struct query planned = *query;
    const bool idle = is_idle(&query->problem);
    if (idle) planned.problem.batch = 1;
    struct candidates candidates = no_candidates(finder, &planned);
    struct times times = {0};

    convoy_status status = list(&candidates, policy);
    struct lookup lookup = read_records(finder, &candidates, policy);
    if (status == CONVOY_OK) status = look_up(finder, &lookup, policy, &times);
    if (status == CONVOY_OK && times.count == 0 && policy->times)
        status = search(finder, &lookup, policy, &times);
    if (status == CONVOY_OK) status = load_winner(&candidates, &times);
    if (status == CONVOY_OK && !idle) refusal_warn_of_workspace(&candidates, &times);
    if (status == CONVOY_OK) status = choice_create(&candidates, &times, idle, choice);

    records_free(&lookup.records);
    times_free(&times);
    candidates_free(&candidates);
    return status;
}

convoy_status steps_adopt(const struct finder *finder, const struct query *query,
                          const struct ranked_candidate *winner, struct choice **choice) {
    struct candidates candidates = no_candidates(finder, query);
    convoy_status status = candidates_list(&candidates, policy_of(query, &finder->settings).hit_flags, true);
    struct candidate_time adopted = {candidates_named(&candidates, winner->solver, winner->configuration),
                                     winner->seconds, .origin = winner->origin};
    if (status == CONVOY_OK && adopted.candidate && candidates_load(&candidates, adopted.candidate))
        status = choice_create(&candidates, &(struct times){&adopted, 1}, false, choice);
    else if (status == CONVOY_OK && candidates.lacked_memory)
        status = CONVOY_OUT_OF_MEMORY;
    else if (status == CONVOY_OK)
        status =
            FAIL(CONVOY_UNSUPPORTED, "%s (%s) cannot be built here", winner->solver, winner->configuration);
    candidates_free(&candidates);
    return status;
}

bool steps_would_hit(const struct finder *finder, const struct query *query, const struct policy *policy) {
    struct candidates candidates = no_candidates(finder, query);
    struct times times = {0};
    struct lookup lookup = read_records(finder, &candidates, policy);
    const bool hits = list(&candidates, policy) == CONVOY_OK &&
                      lookup_hit(&lookup, policy->hit_flags, policy->verifies, &times);
    records_free(&lookup.records);
    times_free(&times);
    candidates_free(&candidates);
    return hits;
}
