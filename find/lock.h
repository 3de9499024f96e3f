/* How threads take turns in find. There is one lock for the process, so that a fork can take it; it is held
 * only for moments. Long work is guarded by claims instead, which a fork does not wait for: the child forgets
 * them, as it has none of the threads that made them. */
#ifndef CONVOY_FIND_LOCK_H
#define CONVOY_FIND_LOCK_H

#include "find/candidates/query.h"

void find_lock(void);
void find_unlock(void);

/* The sole right to answer one query for an owner or, with a null query, to time anything for it. */
struct claim {
    const void *owner;
    const struct query *query;
    struct claim *next;
};

/* Waits until no other thread has the same claim. The caller holds neither the lock nor that claim. */
void claim_take(struct claim *claim, const void *owner, const struct query *query);
void claim_drop(struct claim *claim);

#endif
