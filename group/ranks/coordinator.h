/* Matching the ranks' requests by name, and sending them the verdicts. */
#ifndef CONVOY_GROUP_RANKS_COORDINATOR_H
#define CONVOY_GROUP_RANKS_COORDINATOR_H

#include "group/ranks/ranks.h"

/* Takes a MESSAGE_REQUESTS or a MESSAGE_FAREWELL, and gives a verdict on each name that every rank has now
 * asked for, but for those that have left. */
convoy_status coordinate(struct ranks *ranks, const struct message *message);

void negotiations_free(struct negotiation *list);

#endif
