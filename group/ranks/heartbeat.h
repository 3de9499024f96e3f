/* The heartbeats by which stalled ranks learn who is missing. Each tells all the others, again and again,
 * what it waits for; an operation lacks every rank that has not lately said so. That needs no coordinator,
 * which may be the missing one, and it also finds a rank that submitted an operation and then hung or died.
 */
#ifndef CONVOY_GROUP_RANKS_HEARTBEAT_H
#define CONVOY_GROUP_RANKS_HEARTBEAT_H

#include "group/ranks/message.h"

struct heartbeat {
    int rank, ranks;
    double period; /* between one rank's beats */
    double last_heard, last_sent;
    struct beat *beats; /* by rank */
};

/* heartbeat_close frees the heartbeat even if this fails. */
convoy_status heartbeat_open(struct heartbeat *heartbeat, int rank, int ranks, double period);
void heartbeat_close(struct heartbeat *heartbeat);

/* Takes a MESSAGE_WAITING. */
convoy_status heartbeat_hear(struct heartbeat *heartbeat, const struct message *message, double now);

/* Whether a rank that has waited so long should send a beat now. One that has only just come joins in when it
 * hears the others, so as not to be reported missing. */
bool heartbeat_is_due(const struct heartbeat *heartbeat, double waited, double now);

/* Sets is_missing[rank] for each rank, taking this one to be there. */
void heartbeat_find_missing(const struct heartbeat *heartbeat, const char *name, double now,
                            bool *is_missing);

/* Such as "rank 3" or "ranks 0, 2-5"; empty for none. */
struct cause rank_list(const bool *is_listed, int ranks);

#endif
