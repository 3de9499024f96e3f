#include "group/ranks/heartbeat.h"

#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "group/ranks/progress.h"

/* A beat counts for this many periods, so that one which is a little late leaves no gap. */
#define FRESH_PERIODS 3

convoy_status heartbeat_hear(struct ranks *ranks, const struct message *message, double now) {
    struct peer *peer = &ranks->peers[message->from];
    struct operation_name *names = memory_resize(peer->awaited, message->size, 1);
    if (!names) return CONVOY_OUT_OF_MEMORY;
    peer->awaited = memcpy(names, message->entries, message->size);
    peer->awaited_count = message->size / sizeof *names;
    peer->heard = ranks->last_beat_heard = now;
    return CONVOY_OK;
}

/* A brief wait sends no beat, or the beats of a healthy job would keep each other going. */
convoy_status heartbeat_send(struct ranks *ranks, double waited, double now) {
    const double period = ranks->beat_seconds;
    const bool hears_others = now - ranks->last_beat_heard < period && waited >= period / 8;
    if ((waited < period && !hears_others) || now - ranks->last_beat_sent < period) return CONVOY_OK;
    ranks->last_beat_sent = now;
    convoy_status status = CONVOY_OK;
    for (const convoy_operation *own = ranks->operations; own && status == CONVOY_OK; own = own->next)
        if (!own->is_done)
            status =
                outbox_add(&ranks->outgoing, MESSAGE_WAITING, &own->request.name, sizeof own->request.name);
    return status == CONVOY_OK ? ranks_tell_others(ranks) : status;
}

bool heartbeat_names(const struct ranks *ranks, int rank, const char *name, double now) {
    const struct peer *peer = &ranks->peers[rank];
    if (now - peer->heard >= FRESH_PERIODS * ranks->beat_seconds) return false;
    for (size_t i = 0; i < peer->awaited_count; i++)
        if (strcmp(peer->awaited[i].text, name) == 0) return true;
    return false;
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
