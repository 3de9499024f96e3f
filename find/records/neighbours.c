#include "find/records/neighbours.h"

#include <math.h>

/* Short of the 4 that lies between the stages of most networks, where the best solver often changes. */
#define MAX_DISTANCE 3.0

/* From each file and device, of the next larger sizes and of the next smaller. */
enum { RECORDS_EACH_WAY = 2 };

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

struct records neighbours_read(const struct find_db *db, const struct record_key *key) {
    struct records records = find_db_read_neighbours(db, key, RECORDS_EACH_WAY);
    const struct stored_key wanted = stored_key_of(key);
    struct record *items = records.items;
    size_t close = 0;
    for (size_t i = 0; i < records.count; i++) {
        struct record record = items[i];
        if (!(distance(&record.key.problem, key->problem) <= MAX_DISTANCE)) continue;
        record.origin = CONVOY_ORIGIN_NEIGHBOUR;
        items[i] = items[close];
        size_t place = close++;
        for (; place > 0 && ranks_before(&record, &items[place - 1], &wanted); place--)
            items[place] = items[place - 1];
        items[place] = record;
    }
    records_truncate(&records, close);
    return records;
}
