#include "group/ranks/heartbeat.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

/* A beat counts for this many periods, so that one which is a little late leaves no gap. */
#define FRESH_PERIODS 3

struct beat {
    double heard;
    struct operation_name *names;
    size_t count;
};

convoy_status heartbeat_open(struct heartbeat *heartbeat, int rank, int ranks, double period) {
    *heartbeat = (struct heartbeat){
        rank, ranks, period, -INFINITY, -INFINITY, memory_allocate((size_t)ranks, sizeof *heartbeat->beats)};
    return heartbeat->beats ? CONVOY_OK : CONVOY_OUT_OF_MEMORY;
}

void heartbeat_close(struct heartbeat *heartbeat) {
    for (int rank = 0; heartbeat->beats && rank < heartbeat->ranks; rank++)
        memory_free(heartbeat->beats[rank].names);
    memory_free(heartbeat->beats);
}

convoy_status heartbeat_hear(struct heartbeat *heartbeat, const struct message *message, double now) {
    struct beat *beat = &heartbeat->beats[message->from];
    struct operation_name *names = memory_resize(beat->names, message->count, sizeof *names);
    if (!names) return CONVOY_OUT_OF_MEMORY;
    memcpy(names, message->entries, message->count * sizeof *names);
    *beat = (struct beat){now, names, message->count};
    heartbeat->last_heard = now;
    return CONVOY_OK;
}

/* A brief wait sends no beat, or the beats of a healthy job would keep each other going. */
bool heartbeat_is_due(const struct heartbeat *heartbeat, double waited, double now) {
    const bool hears_others =
        now - heartbeat->last_heard < heartbeat->period && waited >= heartbeat->period / 8;
    return (waited >= heartbeat->period || hears_others) && now - heartbeat->last_sent >= heartbeat->period;
}

static bool waits_for(const struct beat *beat, const char *name) {
    for (size_t i = 0; i < beat->count; i++)
        if (strcmp(beat->names[i].text, name) == 0) return true;
    return false;
}

void heartbeat_find_missing(const struct heartbeat *heartbeat, const char *name, double now,
                            bool *is_missing) {
    for (int rank = 0; rank < heartbeat->ranks; rank++) {
        const struct beat *beat = &heartbeat->beats[rank];
        const bool is_fresh = now - beat->heard < FRESH_PERIODS * heartbeat->period;
        is_missing[rank] = rank != heartbeat->rank && !(is_fresh && waits_for(beat, name));
    }
}

struct cause rank_list(const bool *is_listed, int ranks) {
    enum { MOST_BYTES = 120 };
    struct cause list = {""};
    int count = 0;
    for (int rank = 0; rank < ranks; rank++) count += is_listed[rank];
    int used = count ? sprintf(list.text, "rank%s", count > 1 ? "s" : "") : 0;
    const char *separator = " ";
    for (int first = 0; first < ranks && used < MOST_BYTES; first++) {
        if (!is_listed[first]) continue;
        int last = first;
        while (last + 1 < ranks && is_listed[last + 1]) last++;
        used += sprintf(list.text + used, "%s%d", separator, first);
        if (last > first) used += sprintf(list.text + used, "-%d", last);
        separator = ", ";
        count -= last - first + 1;
        first = last;
    }
    if (count > 0) (void)sprintf(list.text + used, " and %d more", count);
    return list;
}
