/* Collectives on GPUs, through NCCL or, on a HIP device, RCCL. The library is opened on first need.
 *
 * NCCL matches operations by their order alone: every rank must queue the same ones in the same order, or all
 * hang. A communicator is for one thread at a time. */
#ifndef CONVOY_CONTEXT_GPU_COLLECTIVES_NCCL_H
#define CONVOY_CONTEXT_GPU_COLLECTIVES_NCCL_H

#include "context/context.h"
#include "context/gpu/vendors/declarations.h"
#include "context/library.h"

/* ---- Whether to use it ---- */

struct nccl {
    const char *name; /* "NCCL" or "RCCL" */
    struct library library;
    struct nccl_functions call;
    int version; /* 22703 for 2.27.3 */
};

/* Opens a GPU back end's, once for the process. Needs no driver. */
const struct nccl *nccl_of(enum backend backend);

/* Reads CONVOY_NCCL. */
convoy_status nccl_read_demand(enum nccl_demand *demand);

enum nccl_span { NCCL_IN_PROCESS, NCCL_ACROSS_PROCESSES };

/* Says whether a context's collectives can go through NCCL, or must go through the host. It is
 * CONVOY_UNSUPPORTED if CONVOY_NCCL requires what this machine lacks; a CPU context is never held to that.
 * Ranks must agree on the outcome before any of them joins, since joining waits for all. */
convoy_status nccl_decide(const struct context *context, enum nccl_span span, bool *use);

/* ---- Communicators: only for contexts that nccl_decide has said can use them ---- */

/* One device's place among the ranks. Its context must outlive it. */
struct communicator {
    struct gpu_session *session;
    void *handle; /* null after a failure to join, and once it has ended */
};

/* For one rank to make, and to send to the others as plain bytes. It serves one join. */
convoy_status communicator_make_id(const struct context *context, struct nccl_id *id);

/* Returns when all ranks have joined. No two of them may have the same GPU. Under `require-ofi` it fails
 * rather than use any other network. */
convoy_status communicator_join(const struct context *context, const struct nccl_id *id, int rank, int ranks,
                                struct communicator *communicator);

/* Makes one for each of this process's devices, which are distinct and of one back end. */
convoy_status communicators_link(const struct context *const *contexts, int count,
                                 struct communicator *communicators);

/* The first waits for what is queued. The second abandons it, and is for when a rank is lost. Either does
 * nothing without a handle. */
void communicator_leave(struct communicator *communicator);
void communicator_abort(struct communicator *communicator);

/* ---- Operations ----
 *
 * Each is queued on a stream of the communicator's device, which keeps any failure, and works in place on
 * memory that the device reaches. A sum is of f32, f64 or i32, since a half type would be rounded at each
 * step. */

void communicator_sum(const struct communicator *communicator, struct gpu_stream *stream, void *data,
                      size_t count, enum convoy_dtype dtype);
void communicator_broadcast(const struct communicator *communicator, struct gpu_stream *stream, void *data,
                            size_t bytes, int root);

/* Whether the stream has finished or failed, without waiting. A fault of the network shows only here:
 * gpu_wait would wait for ever. After one, abort the communicator. */
bool communicator_poll(const struct communicator *communicator, struct gpu_stream *stream);

/* One sum over linked communicators, which one thread must queue together. Each array has `ranks` items. */
convoy_status communicators_sum(const struct communicator *communicators, void *const *streams,
                                void *const *data, int ranks, size_t count, enum convoy_dtype dtype);

#endif
