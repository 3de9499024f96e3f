/* Waiting for other ranks, but never in silence: a report at the first limit, and a failure at the second. */
#ifndef CONVOY_GROUP_RANKS_WATCHDOG_H
#define CONVOY_GROUP_RANKS_WATCHDOG_H

#include "group/ranks/ranks.h"

/* Advances the rank until the operation is done or, for null, until every rank has left; or until they have
 * failed. The caller holds the lock, which other threads get meanwhile. */
void watchdog_wait(struct ranks *ranks, convoy_operation *operation);

/* One turn of that, which never sleeps. Returns whether the wait for the operation is over. */
bool watchdog_poll(struct ranks *ranks, convoy_operation *operation);

#endif
