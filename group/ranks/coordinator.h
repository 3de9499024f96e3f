/* Matching the ranks' requests by name. It sends nothing itself. */
#ifndef CONVOY_GROUP_RANKS_COORDINATOR_H
#define CONVOY_GROUP_RANKS_COORDINATOR_H

#include "group/ranks/message.h"

/* Set the number of ranks and zero the rest. */
struct coordinator {
    int ranks;
    struct negotiation
        *negotiations; /* one for each use of a name that some rank has asked for, the oldest first */
};

convoy_status coordinator_take(struct coordinator *coordinator, int from, const struct submission *request);

/* Adds a verdict for each name that every rank has asked for, but for those that have left. A refusal too
 * waits for them all, or a late request would be matched with the name's next use. Sets is_owed[rank] for the
 * ranks that await one of them, which after a forfeit may have left. */
convoy_status coordinator_decide(struct coordinator *coordinator, const bool *has_left,
                                 struct outbox *verdicts, bool *is_owed);

void coordinator_destroy(struct coordinator *coordinator);

#endif
