#include "frontend/workload.h"

#include <search.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/memory.h"

/* Where an entry is. The tree cannot point into the entries, since they move as they grow. */
struct place {
    struct workload_entry entry;
    size_t index;
};

static int compare_problems(const void *a, const void *b) {
    return memcmp(a, b, offsetof(struct workload_entry, is_called));
}

/* Adds the entry if it is new. Null if memory ran out. */
static struct workload_entry *find_entry(struct workload *workload, const struct workload_entry *wanted) {
    struct place *const *found = tfind(wanted, &workload->places, compare_problems);
    if (found) return &workload->entries[(*found)->index];
    struct workload_entry *entries = memory_resize(workload->entries, workload->count + 1, sizeof *entries);
    if (!entries) return NULL;
    workload->entries = entries;
    struct place *place = memory_allocate(1, sizeof *place);
    if (!place) return NULL;
    *place = (struct place){*wanted, workload->count};
    if (tsearch(place, &workload->places, compare_problems))
        return memcpy(&entries[workload->count++], wanted, sizeof *wanted);
    memory_free(place);
    error_set("there is no memory left for the problems");
    return NULL;
}

convoy_status workload_add(struct workload *workload, const struct driver_problem *problem, int64_t calls) {
    const struct workload_entry wanted = {problem->layer, problem->constant_filter, problem->allow_tf32,
                                          .count = 1};
    struct workload_entry *entry = find_entry(workload, &wanted);
    if (!entry) return CONVOY_OUT_OF_MEMORY;
    if (calls > 0) {
        entry->count = saturating_add(entry->is_called ? entry->count : 0, calls);
        entry->is_called = true;
    }
    return CONVOY_OK;
}

void workload_destroy(struct workload *workload) {
    memory_free(workload->entries);
    tdestroy(workload->places, memory_free);
}
