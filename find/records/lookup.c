#include "find/records/lookup.h"

#include <math.h>

#include "find/records/scope.h"

/* ---- One record ---- */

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

/* ---- Hits ---- */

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

const struct record *lookup_hit(const struct lookup *lookup, struct flags flags, bool user_first,
                                struct times *times) {
    bool is_hard_enough = false;
    for (size_t i = 0; i < lookup->records.count; i++)
        is_hard_enough |= lookup->records.items[i].effort >= lookup->effort;
    const struct record *hit = find_hit(lookup, flags, user_first, times);
    /* A broken compiler shows only when it is run, and a record need not cover what it cannot build. */
    if (hit || !is_hard_enough || !reject_unbuildable(lookup->candidates)) return hit;
    return find_hit(lookup, flags, user_first, times);
}

void lookup_distrust_system(struct lookup *lookup) {
    struct records *records = &lookup->records;
    size_t count = 0;
    while (count < records->count && records->items[count].origin == CONVOY_ORIGIN_USER_DB) count++;
    records_truncate(records, count);
}

/* ---- Neighbours ---- */

/* Short of the 4 that lies between the stages of most networks, where the best solver often changes. */
#define MAX_DISTANCE 3.0

static double ratio(int64_t a, int64_t b) { return fmax((double)a / (double)b, (double)b / (double)a); }

/* Each extent counts by itself, since many small images are not like one large one. */
static double distance(const struct problem *a, const struct problem *b) {
    double product = ratio(a->batch, b->batch);
    for (int i = 0; i < AXES; i++) product *= ratio(a->axes[i].out, b->axes[i].out);
    return product;
}

static bool ranks_before(const struct record *a, const struct record *b, const struct stored_key *wanted) {
    const bool is_same_device = stored_key_same_device(&a->key, wanted);
    if (is_same_device != stored_key_same_device(&b->key, wanted)) return is_same_device;
    if (a->effort != b->effort) return a->effort > b->effort;
    return distance(&a->key.problem, &wanted->problem) * ratio(a->key.units, wanted->units) <
           distance(&b->key.problem, &wanted->problem) * ratio(b->key.units, wanted->units);
}

const struct record *next_neighbour(struct records *records, const struct stored_key *wanted) {
    struct record *best = NULL;
    for (size_t i = 0; i < records->count; i++) {
        struct record *record = &records->items[i];
        const bool is_close = distance(&record->key.problem, &wanted->problem) <= MAX_DISTANCE;
        if (!is_close || record->origin == CONVOY_ORIGIN_NEIGHBOUR) continue;
        if (!best || ranks_before(record, best, wanted)) best = record;
    }
    if (best) best->origin = CONVOY_ORIGIN_NEIGHBOUR;
    return best;
}

void lookup_neighbour(const struct lookup *lookup, struct times *times) {
    struct records records = find_db_read_neighbours(lookup->db, &lookup->key, RECORDS_EACH_WAY);
    const struct stored_key wanted = stored_key_of(&lookup->key);
    struct flags flags = lookup->candidates->context.flags;
    flags.general_kernels_only = false; /* a kernel that has won a search is worth its build */
    for (const struct record *record; (record = next_neighbour(&records, &wanted));)
        if (answer_from(record, lookup->candidates, flags, times)) break;
    records_free(&records);
}

/* ---- Earlier times ---- */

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
