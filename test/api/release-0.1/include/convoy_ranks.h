/* Convoy across the processes of a job: sums, broadcasts, barriers and shared searches.
 *
 * Operations are matched by their names, so each rank may submit them in any order. A rank that waits in vain
 * says for what and for whom. convoy_mpi.h makes a convoy_ranks from an MPI communicator. */
#ifndef CONVOY_RANKS_H
#define CONVOY_RANKS_H

#include "convoy.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One process's place in a job. Any number of threads may use it, and it calls its transport from one at a
 * time. It has no thread of its own: operations advance while a caller polls, tests or waits. */
typedef struct convoy_ranks convoy_ranks;

typedef struct convoy_ranks_options {
    size_t size;
    double stall_seconds;   /* CONVOY_STALL_SECONDS: a wait this long is reported; 60 by default */
    double timeout_seconds; /* CONVOY_TIMEOUT_SECONDS: a wait this long fails; 1800 by default */
} convoy_ranks_options;

/* This process's rank, from 0, and how many there are. */
CONVOY_API int32_t convoy_ranks_index(const convoy_ranks *ranks);
CONVOY_API int32_t convoy_ranks_count(const convoy_ranks *ranks);

/* Waits for this rank's operations, and then for every rank to leave. Frees the ranks and their operations,
 * even if it fails, so no other thread may be using them. Null is fine. */
CONVOY_API convoy_status convoy_ranks_leave(convoy_ranks *ranks);

/* ---- Operations ---- */

/* From its submission until convoy_ranks_wait has returned, an operation holds its name and its data. It is
 * for one thread at a time. */
typedef struct convoy_operation convoy_operation;

/* Dense values, which an operation changes in place. */
typedef struct convoy_values {
    size_t size;
    void *data;
    int64_t count;
    void *stream;      /* with on_device: where they are being computed; null is the default stream */
    int32_t dtype;     /* enum convoy_dtype */
    int32_t on_device; /* they are in the memory of the context's GPU, and not in the host's */
} convoy_values;

/* These submit an operation and return at once. A name has 1 to 127 bytes. If the name is good and another
 * argument is not, this rank gets no operation, and the others' waits for it give CONVOY_INVALID. */
CONVOY_API convoy_status convoy_ranks_all_reduce(convoy_ranks *ranks, const char *name,
                                                 const convoy_values *values, convoy_operation **operation);
CONVOY_API convoy_status convoy_ranks_broadcast(convoy_ranks *ranks, const char *name,
                                                const convoy_values *values, int32_t root,
                                                convoy_operation **operation);
CONVOY_API convoy_status convoy_ranks_barrier(convoy_ranks *ranks, const char *name,
                                              convoy_operation **operation);

/* Announces what has been submitted and advances what is under way, without waiting for other ranks. */
CONVOY_API convoy_status convoy_ranks_poll(convoy_ranks *ranks);

/* Polls, and sets `is_done` to 1 if convoy_ranks_wait would return at once, whatever the outcome, and else to
 * 0. The operation must still be waited for. For the two limits, its wait begins at its first test. */
CONVOY_API convoy_status convoy_ranks_test(convoy_ranks *ranks, convoy_operation *operation,
                                           int32_t *is_done);

/* Gives the operation's outcome, and frees it. CONVOY_INVALID means that the ranks disagreed: each gets the
 * same error, no data has changed, and later operations work. After CONVOY_DEVICE_FAILURE the data is
 * undefined, and all that is left to do is to leave. */
CONVOY_API convoy_status convoy_ranks_wait(convoy_ranks *ranks, convoy_operation *operation);

/* ---- Plans ---- */

/* Makes plans[i] for *problems[i], as convoy_plan_create does on the ranks' context. Every rank calls it
 * under the same name. Those that have the same problems, options and model of device divide the searches
 * among themselves, and end with the same solvers. After a failure every plan is null. A bad argument on
 * one rank is an error on all, as for an operation. */
CONVOY_API convoy_status convoy_ranks_plan(convoy_ranks *ranks, const char *name,
                                           const convoy_problem *const *problems, size_t count,
                                           const convoy_plan_options *options, convoy_plan **plans);

/* ---- Transports ---- */

/* How ranks reach each other; libconvoy_mpi supplies one. Each function gets `data`, and returns null or the
 * cause of its failure, to last until the next call. Only `open` and `close` wait for another rank. */
typedef struct convoy_transport {
    size_t size;
    void *data;
    const char *(*open)(void *data, int32_t *index, int32_t *count);
    /* Is called once, even if `open` failed. If `is_quiet`, every message has been or will be received and no
     * collective is under way; otherwise it must not wait. */
    void (*close)(void *data, int32_t is_quiet);

    /* Messages from one rank to another, which may be itself, arrive in order. `send` copies the bytes.
     * `receive` gives bytes, aligned as by malloc, that last until its next call, or sets `from` to -1.
     * A rank may stop calling once it has its own message, so that is held back while any to another rank
     * still needs the sender's help. */
    const char *(*send)(void *data, int32_t to, const void *bytes, size_t size);
    const char *(*receive)(void *data, int32_t *from, const void **bytes, size_t *size);

    /* Every rank starts the same collectives in the same order, one at a time, on the host's memory and in
     * place. A sum's dtype is CONVOY_F32, CONVOY_F64 or CONVOY_I32. */
    const char *(*start_sum)(void *data, void *values, int32_t count, int32_t dtype);
    const char *(*start_broadcast)(void *data, void *bytes, int32_t count, int32_t root);
    const char *(*test)(void *data, int32_t *is_done);
} convoy_transport;

/* Every rank calls it, and it fails on all or on none. The ranks keep the context alive, and log to it.
 * They use the transport's functions and `data` until they have called `close`. */
CONVOY_API convoy_status convoy_ranks_join(convoy_context *context, const convoy_transport *transport,
                                           const convoy_ranks_options *options, convoy_ranks **ranks);

#ifdef __cplusplus
}
#endif

#endif
