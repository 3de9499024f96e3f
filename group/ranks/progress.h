/* Advancing a rank: its messages and its transfer. The caller holds the lock. */
#ifndef CONVOY_GROUP_RANKS_PROGRESS_H
#define CONVOY_GROUP_RANKS_PROGRESS_H

#include "group/ranks/ranks.h"

/* Does what can be done without waiting, and returns whether that was anything. */
bool ranks_advance(struct ranks *ranks);

/* Unless `status` is CONVOY_OK, ends all operations for good with the error text, and tells the other ranks.
 */
void ranks_check(struct ranks *ranks, convoy_status status);

static inline bool ranks_have_failed(const struct ranks *ranks) { return ranks->failure.text[0] != '\0'; }

static inline convoy_status ranks_status(const struct ranks *ranks) {
    return ranks_have_failed(ranks) ? FAIL(CONVOY_DEVICE_FAILURE, "%s", ranks->failure.text) : CONVOY_OK;
}

/* Sends what is in `outgoing` to all the other ranks that can be reached, and empties it. */
convoy_status ranks_tell_others(struct ranks *ranks);

/* Sends the coordinator the requests that it has not had yet. */
void ranks_announce(struct ranks *ranks);

/* The link that leads to the operation of that name, or else the null one at the end of the list. */
convoy_operation **ranks_find(struct ranks *ranks, const char *name);

#endif
