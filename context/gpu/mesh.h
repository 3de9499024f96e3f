/* Which devices of a back end reach each other's memory. All of it is thread-safe.
 *
 * A peer counts once access to it has been enabled. That is done for each pair when it is first asked about,
 * since it retains both devices, which costs hundreds of megabytes on each. */
#ifndef CONVOY_CONTEXT_GPU_MESH_H
#define CONVOY_CONTEXT_GPU_MESH_H

#include <pthread.h>
#include <stdatomic.h>

#include "context/gpu/runtime.h"

struct mesh {
    const struct runtime *runtime;
    uint64_t admitted;
    int size;
    pthread_mutex_t lock; /* for trying a link */
    uint64_t retained;
    struct device_reference references[MAX_DEVICES];
    atomic_uchar links[MAX_DEVICES][MAX_DEVICES]; /* by reader and owner */
};

/* Reads CONVOY_PEER_MASK, whose bit N lets device N take part in peer access. All do if it is unset. */
convoy_status mesh_read_mask(uint64_t *admitted);

void mesh_open(struct mesh *mesh, const struct runtime *runtime, uint64_t admitted);

/* Releases the devices. Access stays enabled, since the rest of the process may rely on it by now. */
void mesh_close(struct mesh *mesh);

/* Fills a device's reference, and gives the driver's result. Only for a mesh that is not shared yet. */
int mesh_retain(struct mesh *mesh, int index);

/* Whether CONVOY_PEER_MASK lets a device take part. */
bool mesh_admits(const struct mesh *mesh, int index);

/* Null if `reader` reaches the plain memory of `owner`, as it always does its own, or else a constant string
 * that says why not. The answer may differ the other way round, but never changes. */
const char *mesh_obstacle(struct mesh *mesh, int reader, int owner);

/* Whether every device reaches every other. */
bool mesh_is_complete(struct mesh *mesh);

#endif
