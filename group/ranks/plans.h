/* Ranks that would make the same searches divide them, and share the winners. */
#ifndef CONVOY_GROUP_RANKS_PLANS_H
#define CONVOY_GROUP_RANKS_PLANS_H

#include "find/finder.h"
#include "group/ranks/ranks.h"

/* Every rank calls it under the same name. The caller gets a reference to each choice that is not null
 * afterwards, even after a failure; they start out null. */
convoy_status ranks_choose(struct ranks *ranks, const char *name, const struct finder *finder,
                           const struct query *queries, size_t count, struct choice **choices);

#endif
