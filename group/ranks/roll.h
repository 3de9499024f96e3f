/* The roll call by which stalled ranks learn who is missing. Each tells all the others, again and again, what
 * it waits for; an operation lacks every rank that has not lately said so. That needs no coordinator, which
 * may be the missing one, and it also finds a rank that submitted an operation and then hung or died. */
#ifndef CONVOY_GROUP_RANKS_ROLL_H
#define CONVOY_GROUP_RANKS_ROLL_H

#include "group/ranks/message.h"

struct roll {
    int rank, ranks;
    double period; /* between one rank's answers */
    double last_heard, last_spoken;
    struct answer *answers; /* by rank */
};

/* roll_close frees the roll even if this fails. */
convoy_status roll_open(struct roll *roll, int rank, int ranks, double period);
void roll_close(struct roll *roll);

/* Takes a MESSAGE_WAITING. */
convoy_status roll_hear(struct roll *roll, const struct message *message, double now);

/* Whether a rank that has waited so long should answer now. One that has only just come answers a call that
 * is under way, so as not to be reported missing. */
bool roll_is_due(const struct roll *roll, double waited, double now);

/* Sets is_missing[rank] for each rank, taking this one to be there. */
void roll_find_missing(const struct roll *roll, const char *name, double now, bool *is_missing);

/* Such as "rank 3" or "ranks 0, 2-5"; empty for none. */
struct cause roll_list(const bool *is_listed, int ranks);

#endif
