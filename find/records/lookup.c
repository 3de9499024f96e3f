#include "find/records/lookup.h"

#include "find/records/neighbours.h"
#include "find/records/scope.h"

/* Null if the query or the flags rule the row out. A stored last resort must hide no other candidate. */
static convoy_status candidate_of(const struct row *row, struct candidates *candidates, struct flags flags,
                                  struct candidate **candidate) {
    const struct candidate *first = first_listed(candidates->all);
    struct recipe recipe;
    *candidate = NULL;
    if ((size_t)row->workspace > candidates->query->workspace_limit || !row_recipe(row, &recipe) ||
        ((recipe_traits(&recipe) & TRAIT_LAST_RESORT) && first && !is_last_resort(first)))
        return CONVOY_OK;
    return candidates_admit(candidates, &recipe, flags, candidate);
}

/* What a neighbour's time has to be multiplied by, or 0 if it is not to be borrowed. */
static double scale_from(const struct record *neighbour, const struct candidates *candidates,
                         const struct candidate *candidate) {
    if (candidate->traits & (TRAIT_BUILT_PER_SHAPE | TRAIT_SLOW_NARROW | TRAIT_LAST_RESORT)) return 0;
    const double there = candidates_estimate(candidates, candidate, &neighbour->key.problem);
    return there > 0 ? candidate->estimate / there : 0;
}

static convoy_status answer_from(const struct record *record, struct candidates *candidates,
                                 struct flags flags, struct times *times) {
    if (!record_covers(record, candidates)) return CONVOY_OK;
    convoy_status status = CONVOY_OK;
    for (size_t i = 0; i < record->row_count && status == CONVOY_OK; i++) {
        struct candidate_time stored = {.seconds = record->rows[i].seconds, .origin = record->origin};
        status = candidate_of(&record->rows[i], candidates, flags, &stored.candidate);
        if (stored.candidate && record->origin == CONVOY_ORIGIN_NEIGHBOUR)
            stored.seconds *= scale_from(record, candidates, stored.candidate);
        if (stored.candidate && stored.seconds > 0) status = times_add(times, stored);
    }
    if (status != CONVOY_OK || !times_load_best(times, candidates)) times_free(times);
    return status;
}

static convoy_status find_hit(struct lookup *lookup, struct flags flags, bool user_first,
                              struct times *times) {
    for (int user_only = user_first; user_only >= 0; user_only--)
        for (enum effort effort = EFFORT_TUNED; effort >= lookup->effort; effort--)
            for (size_t i = 0; i < lookup->records.count; i++) {
                const struct record *record = &lookup->records.items[i];
                if (record->effort != effort || (user_only && record->origin != CONVOY_ORIGIN_USER_DB))
                    continue;
                const convoy_status status = answer_from(record, lookup->candidates, flags, times);
                if (times->count > 0) lookup->hit = record;
                if (status != CONVOY_OK || lookup->hit) return status;
            }
    return CONVOY_OK;
}

/* Tries to build the best of those that are slow to build, as the search after a miss would, and goes on
 * while that fails. Returns whether any was rejected. */
static bool reject_unbuildable(struct candidates *candidates) {
    bool any = false;
    for (struct candidate *each = first_listed(candidates->all); each; each = first_listed(each->next)) {
        if (!is_slow_to_build(each)) continue;
        if (candidates_load(candidates, each)) break;
        any = true;
    }
    return any;
}

convoy_status lookup_hit(struct lookup *lookup, struct flags flags, bool user_first, struct times *times) {
    const convoy_status status = find_hit(lookup, flags, user_first, times);
    if (status != CONVOY_OK || lookup->hit) return status;
    /* A broken compiler shows only when it is run, and a record need not cover what it cannot build. */
    for (size_t i = 0; i < lookup->records.count; i++)
        if (lookup->records.items[i].effort >= lookup->effort)
            return reject_unbuildable(lookup->candidates) ? find_hit(lookup, flags, user_first, times)
                                                          : status;
    return status;
}

convoy_status lookup_neighbour(const struct lookup *lookup, struct times *times) {
    struct records near = neighbours_read(lookup->db, &lookup->key);
    struct flags flags = lookup->candidates->context.flags;
    flags.general_kernels_only = false; /* a kernel that has won a search is worth its build */
    convoy_status status = CONVOY_OK;
    for (size_t i = 0; i < near.count && status == CONVOY_OK && times->count == 0; i++)
        status = answer_from(&near.items[i], lookup->candidates, flags, times);
    records_free(&near);
    return status;
}

/* A solver fits its blocks to the limit, so with another workspace it is another plan. */
static bool can_reuse(const struct row *row, const struct candidate *candidate) {
    return (size_t)row->workspace == plan_workspace_size(candidate->plan) && !is_last_resort(candidate) &&
           (candidate->is_listed || !is_slow_to_build(candidate));
}

convoy_status lookup_earlier_times(const struct lookup *lookup, struct times *times) {
    struct candidates *candidates = lookup->candidates;
    convoy_status status = CONVOY_OK;
    for (size_t epoch = 0; epoch < lookup->records.count; epoch++) {
        const struct record *record = &lookup->records.items[epoch];
        const bool is_too_rough = lookup->effort == EFFORT_TUNED && record->effort != EFFORT_TUNED;
        if (is_too_rough || !record_has_instructions(record, &candidates->context)) continue;
        for (size_t i = 0; i < record->row_count && status == CONVOY_OK; i++) {
            struct candidate_time stored = {NULL, record->rows[i].seconds, record->origin, epoch};
            status = candidate_of(&record->rows[i], candidates, candidates->context.flags, &stored.candidate);
            if (stored.candidate && can_reuse(&record->rows[i], stored.candidate))
                status = times_add(times, stored);
        }
    }
    return status;
}

void lookup_distrust_system(struct lookup *lookup) {
    struct records *records = &lookup->records;
    size_t count = 0;
    while (count < records->count && records->items[count].origin == CONVOY_ORIGIN_USER_DB) count++;
    records_truncate(records, count);
    lookup->hit = NULL;
}
