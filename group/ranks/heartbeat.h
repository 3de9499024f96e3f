/* The heartbeats by which stalled ranks learn who is missing. Each tells all the others, again and again,
 * what it waits for; an operation lacks every rank that has not lately said so. That needs no coordinator,
 * which may be the missing one, and it also finds a rank that submitted an operation and then hung or died.
 */
#ifndef CONVOY_GROUP_RANKS_HEARTBEAT_H
#define CONVOY_GROUP_RANKS_HEARTBEAT_H

#include "group/ranks/ranks.h"

/* Takes a MESSAGE_WAITING. */
convoy_status heartbeat_hear(struct ranks *ranks, const struct message *message, double now);

/* Sends a beat if one is due from a rank that has waited so long. One that has only just come joins in when
 * it hears the others, so as not to be reported missing. */
convoy_status heartbeat_send(struct ranks *ranks, double waited, double now);

/* Whether a rank has lately said that it waits for the name. */
bool heartbeat_names(const struct ranks *ranks, int rank, const char *name, double now);

/* Such as "rank 3" or "ranks 0, 2-5"; empty for none. */
struct cause rank_list(const bool *is_listed, int ranks);

#endif
