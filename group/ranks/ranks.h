/* One rank of a job: its operations, from submission to verdict to transfer. */
#ifndef CONVOY_GROUP_RANKS_RANKS_H
#define CONVOY_GROUP_RANKS_RANKS_H

#include <pthread.h>

#include "group/ranks/transfer.h"

/* How long something has been waited for, in seconds. Start from zeros. */
struct watchdog {
    double last_look; /* on the clock */
    double waited, waited_at_report;
};

struct convoy_operation {
    convoy_operation *next;          /* among all that hold a name, the oldest first */
    convoy_operation *next_approved; /* among those that await their transfer */
    bool is_done;
    struct submission request;
    convoy_values values;
    struct verdict verdict;
    struct watchdog watchdog;
};

/* What a rank knows of another, or of itself. */
struct peer {
    bool has_left;

    /* Its last heartbeat. */
    double heard;
    struct operation_name *awaited;
    size_t awaited_count;
};

struct ranks {
    const struct context *context;
    convoy_transport transport;
    int32_t rank, count;
    double stall_seconds, timeout_seconds;
    double beat_seconds; /* between one rank's heartbeats */

    pthread_mutex_t lock; /* guards all below, and the transport */
    convoy_operation *operations, *approved;
    struct outbox requests, outgoing;
    struct negotiation *negotiations; /* the coordinator's: one for each use of a name, the oldest first */
    struct transfer transfer;
    double last_beat_heard, last_beat_sent;
    struct peer *peers;
    bool *is_missing;     /* scratch, by rank */
    struct cause failure; /* empty until no operation can finish any more */
};

/* A name that is in use is refused here, and the operation that holds it then fails on every rank, unless
 * that has its verdict already. `values` is zeros for a barrier. The arguments are valid. */
convoy_status ranks_submit(struct ranks *ranks, const char *name, enum operation_kind kind,
                           const convoy_values *values, int root, convoy_operation **operation);

/* Stands in for an operation that this rank cannot submit, so that the others get an error and do not wait in
 * vain. The name is free again at once. Returns `failure`, and keeps the error text. */
convoy_status ranks_forfeit(struct ranks *ranks, const char *name, convoy_status failure);

/* A test or a wait is never silent: it reports at the first limit, and fails at the second. */
convoy_status ranks_poll(struct ranks *ranks);
convoy_status ranks_test(struct ranks *ranks, convoy_operation *operation, int32_t *is_done);
convoy_status ranks_wait(struct ranks *ranks, convoy_operation *operation);

/* Submits an operation on `count` i32 in the host's memory, and waits for it. A broadcast is from rank 0. */
convoy_status ranks_exchange(struct ranks *ranks, const char *name, enum operation_kind kind, void *words,
                             size_t count);

/* Waits for every operation, says farewell, and waits for everyone else's. */
convoy_status ranks_take_leave(struct ranks *ranks);

#endif
