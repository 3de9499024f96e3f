#include "find/records/store.h"

#include "find/records/scope.h"

static struct row row_of(const struct candidate_time *time) {
    const struct candidate *candidate = time->candidate;
    return (struct row){candidate->text, time->seconds, (int64_t)plan_workspace_size(candidate->plan)};
}

static void store(const struct lookup *lookup, enum effort effort, const struct candidate_time *times,
                  size_t count) {
    if (lookup->candidates->lacked_memory) return;
    struct record record;
    bool is_whole = scope_record(lookup->candidates, effort, &record) == CONVOY_OK;
    for (size_t i = 0; i < count && is_whole; i++) {
        if (is_rejected(times[i].candidate)) continue;
        struct row *row = record_add_row(&record);
        is_whole = row != NULL;
        if (row) *row = row_of(&times[i]);
    }
    if (is_whole) find_db_write(lookup->db, &lookup->key, &record);
    record_free(&record);
}

void store_search(const struct lookup *lookup, const struct times *times) {
    store(lookup, lookup->effort, times->items, times->count);
}

/* Unless the winner is the record's own, it won only within this call's scope, which the copy must then have.
 */
void store_verified(const struct lookup *lookup, const struct record *hit,
                    const struct candidate_time *winner) {
    struct record copy = *hit;
    for (size_t i = 0; i < copy.row_count; i++)
        if (copy.rows[i].seconds < winner->seconds) {
            store(lookup, copy.effort, winner, 1);
            return;
        }
    struct row row = row_of(winner);
    copy.rows = &row;
    copy.row_count = 1;
    find_db_write(lookup->db, &lookup->key, &copy);
}
