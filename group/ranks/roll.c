#include "group/ranks/roll.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

/* An answer counts for this many periods, so that one which is a little late leaves no gap. */
#define FRESH_PERIODS 3

struct answer {
    double heard;
    struct operation_name *names;
    size_t count;
};

convoy_status roll_open(struct roll *roll, int rank, int ranks, double period) {
    *roll = (struct roll){rank,      ranks,     period,
                          -INFINITY, -INFINITY, memory_allocate((size_t)ranks, sizeof *roll->answers)};
    return roll->answers ? CONVOY_OK : CONVOY_OUT_OF_MEMORY;
}

void roll_close(struct roll *roll) {
    for (int rank = 0; roll->answers && rank < roll->ranks; rank++) memory_free(roll->answers[rank].names);
    memory_free(roll->answers);
}

convoy_status roll_hear(struct roll *roll, const struct message *message, double now) {
    struct answer *answer = &roll->answers[message->from];
    struct operation_name *names = memory_resize(answer->names, message->count, sizeof *names);
    if (!names) return CONVOY_OUT_OF_MEMORY;
    memcpy(names, message->entries, message->count * sizeof *names);
    *answer = (struct answer){now, names, message->count};
    roll->last_heard = now;
    return CONVOY_OK;
}

/* A brief wait answers no call, or the answers of a healthy job would keep each other going. */
bool roll_is_due(const struct roll *roll, double waited, double now) {
    const bool is_called = now - roll->last_heard < roll->period && waited >= roll->period / 8;
    return (waited >= roll->period || is_called) && now - roll->last_spoken >= roll->period;
}

static bool waits_for(const struct answer *answer, const char *name) {
    for (size_t i = 0; i < answer->count; i++)
        if (strcmp(answer->names[i].text, name) == 0) return true;
    return false;
}

void roll_find_missing(const struct roll *roll, const char *name, double now, bool *is_missing) {
    for (int rank = 0; rank < roll->ranks; rank++) {
        const struct answer *answer = &roll->answers[rank];
        const bool is_fresh = now - answer->heard < FRESH_PERIODS * roll->period;
        is_missing[rank] = rank != roll->rank && !(is_fresh && waits_for(answer, name));
    }
}

struct cause roll_list(const bool *is_listed, int ranks) {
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
