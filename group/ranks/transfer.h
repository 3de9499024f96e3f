/* Moving one operation's data, a step at a time: through NCCL if it is on every rank's GPU, and otherwise in
 * pieces through a buffer on the host. The transport never sees the caller's memory, so one that cannot
 * cancel a collective does not write there after a failure. Either way, half types are summed in f32 and
 * rounded once. */
#ifndef CONVOY_GROUP_RANKS_TRANSFER_H
#define CONVOY_GROUP_RANKS_TRANSFER_H

#include "context/gpu/collectives/nccl.h"
#include "group/ranks/message.h"
#include "solvers/gpu/engine/kernel.h"

/* Set the first three members and zero the rest. */
struct transfer {
    const struct context *context;
    const convoy_transport *transport;
    int rank;
    struct communicator communicator; /* has a handle on every rank or on none */

    void *buffer;
    int64_t moved, moving; /* values of the current operation */
    bool is_in_transport;

    /* For a sum of a half type through NCCL. */
    struct kernels kernels; /* which convert it */
    void *device_buffer;
    bool is_widened; /* work on `stream` may be using that buffer */
    void *stream;
};

/* Call it with the same operation, which has its verdict, until it has marked that as done. `has_arrived`
 * says whether a piece did. After a failure the transfer can only be closed. */
convoy_status transfer_advance(struct transfer *transfer, convoy_operation *operation, bool *has_arrived);

/* Cancels what NCCL has queued, which would otherwise hold up the caller's stream for ever. */
void transfer_abort(struct transfer *transfer);

void transfer_close(struct transfer *transfer);

#endif
