/* A graph's constants and their packed forms. Neither ever changes, and graphs and plans share them by
 * counting references. */
#ifndef CONVOY_GRAPH_CONSTANT_H
#define CONVOY_GRAPH_CONSTANT_H

#include "graph/array.h"
#include "solvers/plan.h"

/* The best solver differs from size to size, and each packs in its own way. */
enum { MOST_PACKINGS = 2 };

struct packing {
    atomic_size_t references;
    uint64_t id;
    void *bytes;
    struct gpu_session *session; /* whose memory they are in, or null */
};

struct constant {
    atomic_size_t references;
    enum convoy_dtype type;
    struct extents extents;
    void *values;                                      /* dense, in the host's memory */
    _Atomic(struct packing *) packings[MOST_PACKINGS]; /* filled in order, and never emptied */
    atomic_int finiteness;
};

/* Without `values`, they are left for the caller to fill. Null if memory ran out. */
struct constant *constant_create(enum convoy_dtype type, const struct extents *extents, const void *values);

struct constant *constant_retain(struct constant *constant);

/* Null is fine. */
void constant_release(struct constant *constant);

static inline size_t constant_bytes(const struct constant *constant) {
    return (size_t)extents_count(&constant->extents) * dtype_size(constant->type);
}

bool constant_is_finite(struct constant *constant);

/* Gives a reference to the filter as a plan packs it. The constant keeps one too, if it has room. `stream`
 * is the caller's handle of one. */
convoy_status constant_pack(struct constant *constant, const struct context *context, const struct plan *plan,
                            void *stream, struct packing **packing);

/* Null is fine. */
void packing_release(struct packing *packing);

/* For memory that a graph keeps on a GPU. Null is fine. */
void device_memory_release(struct gpu_session *session, void *memory);

#endif
