#include "db/loan.h"

#include <string.h>

#include "base/memory.h"

convoy_status records_append(struct records *records, const struct record *record) {
    struct record *items = memory_resize(records->items, records->count + 1, sizeof *items);
    if (!items) return CONVOY_OUT_OF_MEMORY;
    records->items = items;
    struct record copy = *record;
    copy.offered = memory_format("%s", record->offered);
    copy.rows = memory_allocate(record->row_count, sizeof *copy.rows);
    if (!copy.offered || !copy.rows) {
        record_free(&copy);
        return CONVOY_OUT_OF_MEMORY;
    }
    memcpy(copy.rows, record->rows, record->row_count * sizeof *copy.rows);
    items[records->count++] = copy;
    return CONVOY_OK;
}

struct records loan_read(const struct records *loan, const struct record_key *key) {
    const struct stored_key wanted = stored_key_of(key);
    struct records records = {0};
    for (const struct record *record = loan->items; record < loan->items + loan->count; record++)
        if (problem_equals(&record->key.problem, &wanted.problem) &&
            stored_key_same_device(&record->key, &wanted))
            (void)records_append(&records, record);
    return records;
}

/* The newest goes first, as in a file. */
void loan_write(struct records *loan, const struct record *record) {
    if (records_append(loan, record) != CONVOY_OK) return;
    struct record added = loan->items[loan->count - 1];
    added.id = 0;
    added.origin = CONVOY_ORIGIN_USER_DB;
    memmove(loan->items + 1, loan->items, (loan->count - 1) * sizeof added);
    loan->items[0] = added;
}
