#include "find/records/lookup.h"

#include "find/records/neighbours.h"
#include "find/records/scope.h"

/* Null if the query or the flags rule the row out. A stored last resort must hide no other candidate. */
static struct candidate *candidate_of(const struct row *row, struct candidates *candidates,
                                      struct flags flags) {
    if ((size_t)row->workspace > candidates->query->workspace_limit) return NULL;
    const struct candidate *first = first_listed(candidates->all);
    struct candidate *stored = candidates_admit(candidates, &row->text, flags);
    return stored && is_last_resort(stored) && first && !is_last_resort(first) ? NULL : stored;
}

/* What a neighbour's time has to be multiplied by, or 0 if it is not to be borrowed. */
static double scale_from(const struct record *neighbour, const struct candidates *candidates,
                         const struct candidate *candidate) {
    if (candidate->traits & (TRAIT_BUILT_PER_SHAPE | TRAIT_SLOW_NARROW | TRAIT_LAST_RESORT)) return 0;
    const double there = candidates_estimate(candidates, candidate, &neighbour->key.problem);
    return there > 0 ? candidate->estimate / there : 0;
}

static bool answer_from(const struct record *record, struct candidates *candidates, struct flags flags,
                        struct times *times) {
    if (!record_covers(record, candidates)) return false;
    for (const struct row *row = record->rows; row < record->rows + record->row_count; row++) {
        struct candidate_time stored = {candidate_of(row, candidates, flags), row->seconds,
                                        .origin = record->origin};
        if (!stored.candidate) continue;
        if (record->origin == CONVOY_ORIGIN_NEIGHBOUR)
            stored.seconds *= scale_from(record, candidates, stored.candidate);
        if (stored.seconds > 0) times_add(times, candidates, stored);
    }
    if (!times_load_best(times, candidates)) times_free(times);
    return times->count > 0;
}

static const struct record *find_hit(const struct lookup *lookup, struct flags flags, bool user_first,
                                     struct times *times) {
    for (int user_only = user_first; user_only >= 0; user_only--)
        for (enum effort effort = EFFORT_TUNED; effort >= lookup->effort; effort--)
            for (size_t i = 0; i < lookup->records.count; i++) {
                const struct record *record = &lookup->records.items[i];
                if (record->effort != effort || (user_only && record->origin != CONVOY_ORIGIN_USER_DB))
                    continue;
                if (answer_from(record, lookup->candidates, flags, times)) return record;
            }
    return NULL;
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

bool lookup_hit(struct lookup *lookup, struct flags flags, bool user_first, struct times *times) {
    bool is_hard_enough = false;
    for (size_t i = 0; i < lookup->records.count; i++)
        is_hard_enough |= lookup->records.items[i].effort >= lookup->effort;
    lookup->hit = find_hit(lookup, flags, user_first, times);
    /* A broken compiler shows only when it is run, and a record need not cover what it cannot build. */
    if (!lookup->hit && is_hard_enough && reject_unbuildable(lookup->candidates))
        lookup->hit = find_hit(lookup, flags, user_first, times);
    return lookup->hit != NULL;
}

void lookup_neighbour(const struct lookup *lookup, struct times *times) {
    struct records near = neighbours_read(lookup->db, &lookup->key);
    struct flags flags = lookup->candidates->context.flags;
    flags.general_kernels_only = false; /* a kernel that has won a search is worth its build */
    for (size_t i = 0; i < near.count; i++)
        if (answer_from(&near.items[i], lookup->candidates, flags, times)) break;
    records_free(&near);
}

/* A solver fits its blocks to the limit, so with another workspace it is another plan. */
static bool can_reuse(const struct row *row, const struct candidate *candidate) {
    return (size_t)row->workspace == plan_workspace_size(candidate->plan) && !is_last_resort(candidate) &&
           (candidate->is_listed || !is_slow_to_build(candidate));
}

void lookup_earlier_times(const struct lookup *lookup, struct times *times) {
    struct candidates *candidates = lookup->candidates;
    for (size_t epoch = 0; epoch < lookup->records.count; epoch++) {
        const struct record *record = &lookup->records.items[epoch];
        const bool is_too_rough = lookup->effort == EFFORT_TUNED && record->effort != EFFORT_TUNED;
        if (is_too_rough || !record_has_instructions(record, &candidates->context)) continue;
        for (const struct row *row = record->rows; row < record->rows + record->row_count; row++) {
            struct candidate *candidate = candidate_of(row, candidates, candidates->context.flags);
            if (candidate && can_reuse(row, candidate))
                times_add(times, candidates,
                          (struct candidate_time){candidate, row->seconds, record->origin, epoch});
        }
    }
}

void lookup_distrust_system(struct lookup *lookup) {
    struct records *records = &lookup->records;
    size_t count = 0;
    while (count < records->count && records->items[count].origin == CONVOY_ORIGIN_USER_DB) count++;
    records_truncate(records, count);
    lookup->hit = NULL;
}
