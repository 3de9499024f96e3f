#include "find/candidates/times.h"

#include "base/memory.h"

static bool is_faster(const struct candidate_time *a, const struct candidate_time *b) {
    return a->seconds != b->seconds ? a->seconds < b->seconds
                                    : a->candidate->estimate < b->candidate->estimate;
}

void times_add(struct times *times, struct candidates *candidates, struct candidate_time time) {
    if (times_find(times, time.candidate)) return;
    struct candidate_time *items = memory_resize(times->items, times->count + 1, sizeof *items);
    candidates->lacked_memory |= !items;
    if (!items) return;
    size_t place = times->count++;
    for (; place > 0 && is_faster(&time, &items[place - 1]); place--) items[place] = items[place - 1];
    items[place] = time;
    times->items = items;
}

const struct candidate_time *times_find(const struct times *times, const struct candidate *candidate) {
    for (size_t i = 0; i < times->count; i++)
        if (times->items[i].candidate == candidate) return &times->items[i];
    return NULL;
}

const struct candidate_time *times_best(const struct times *times) {
    for (size_t i = 0; i < times->count; i++)
        if (!is_rejected(times->items[i].candidate)) return &times->items[i];
    return NULL;
}

const struct candidate_time *times_load_best(const struct times *times, struct candidates *candidates) {
    const struct candidate_time *best = times_best(times);
    while (best && !candidates_load(candidates, best->candidate)) best = times_best(times);
    return best;
}

void times_free(struct times *times) {
    memory_free(times->items);
    *times = (struct times){0};
}
