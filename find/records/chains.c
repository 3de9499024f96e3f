#include "find/records/chains.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "find/records/lookup.h"
#include "find/records/scope.h"

static const struct recipe_text texts[CHAININGS] = {[CHAIN_APART] = {"chain", "apart", "1"},
                                                    [CHAIN_SHORT_STRIPS] = {"chain", "short-strips", "1"},
                                                    [CHAIN_LONG_STRIPS] = {"chain", "long-strips", "1"}};

enum chaining chaining_of(const struct recipe_text *text) {
    enum chaining way = 0;
    while (way < CHAININGS && (strcmp(text->solver, texts[way].solver) != 0 ||
                               strcmp(text->configuration, texts[way].configuration) != 0 ||
                               strcmp(text->revision, texts[way].revision) != 0))
        way++;
    return way;
}

/* `backend` is room for that text. */
static struct record_key key_of(const struct chain_key *key, char backend[DEVICE_TEXT_CAPACITY]) {
    struct record_key result = {key->problem, device_key_of(key->context)};
    (void)snprintf(backend, DEVICE_TEXT_CAPACITY, "%s-chain-%016" PRIx64, result.device.backend,
                   key->signature);
    result.device.backend = backend;
    return result;
}

static bool read_times(const struct record *record, double seconds[CHAININGS]) {
    if (!record || record_is_stale(record)) return false;
    for (const struct row *row = record->rows; row < record->rows + record->row_count; row++)
        if (chaining_of(&row->text) < CHAININGS) seconds[chaining_of(&row->text)] = row->seconds;
    return true;
}

bool chain_recall(const struct chain_key *key, enum effort effort, bool borrows, double seconds[CHAININGS]) {
    char backend[DEVICE_TEXT_CAPACITY];
    const struct record_key own = key_of(key, backend);
    struct records records = find_db_read(key->db, &own);
    const struct record *hardest = NULL;
    for (size_t i = 0; i < records.count; i++)
        if (records.items[i].effort >= (hardest ? hardest->effort + 1 : effort)) hardest = &records.items[i];
    bool is_known = read_times(hardest, seconds);
    records_free(&records);
    if (is_known || !borrows) return is_known;

    const struct stored_key wanted = stored_key_of(&own);
    records = find_db_read_neighbours(key->db, &own, RECORDS_EACH_WAY);
    is_known = read_times(next_neighbour(&records, &wanted), seconds);
    records_free(&records);
    return is_known;
}

void chain_store(const struct chain_key *key, enum effort effort, const double seconds[CHAININGS]) {
    char backend[DEVICE_TEXT_CAPACITY], offered[] = " ";
    struct row rows[CHAININGS];
    struct record record = {effort, .offered = offered, .rows = rows};
    for (enum chaining way = 0; way < CHAININGS; way++)
        if (isfinite(seconds[way]))
            rows[record.row_count++] = (struct row){texts[way], .seconds = seconds[way]};
    const struct record_key own = key_of(key, backend);
    find_db_write(key->db, &own, &record);
}

void chain_forget(const struct chain_key *key) {
    char backend[DEVICE_TEXT_CAPACITY];
    const struct record_key own = key_of(key, backend);
    find_db_remove(key->db, &own);
}
