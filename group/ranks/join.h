/* The beginning and the end of a rank. */
#ifndef CONVOY_GROUP_RANKS_JOIN_H
#define CONVOY_GROUP_RANKS_JOIN_H

#include "group/ranks/ranks.h"

/* Reads the options, which have this version's size, and the environment. After a failure the transport is
 * closed and there is nothing to leave. The context must outlive the ranks, which must not move. */
convoy_status ranks_join(const struct context *context, const convoy_transport *transport,
                         const convoy_ranks_options *options, struct ranks *ranks);
convoy_status ranks_leave(struct ranks *ranks);

/* In place of a join, after a failure whose error text is set: fails the other ranks' joins, which would
 * otherwise wait for this one, and closes the transport. */
convoy_status ranks_decline(const convoy_transport *transport, convoy_status failure);

#endif
