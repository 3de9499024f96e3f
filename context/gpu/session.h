/* A context's reference to its GPU, and what it keeps there. */
#ifndef CONVOY_CONTEXT_GPU_SESSION_H
#define CONVOY_CONTEXT_GPU_SESSION_H

#include "context/gpu/mesh.h"

struct gpu_session {
    const struct runtime *runtime;
    struct device device;
    struct mesh mesh;
    const struct device_reference *reference; /* the mesh's, to this device */

    convoy_allocate_hook allocate; /* null, with the next, for the driver's */
    convoy_release_hook release;
    void *allocator_data;

    pthread_mutex_t kernels_lock;
    struct gpu_kernel *kernels;

    pthread_mutex_t cublas_lock; /* a handle has one stream and one workspace at a time */
    void *cublas;
};

/* Fills `gpu`, whose session must be closed even if this fails. `options` has this version's size. */
convoy_status session_open(const convoy_context_options *options, struct device device, uint64_t peer_mask,
                           struct gpu *gpu);

/* Waits for the device if kernels were loaded, since one may still be running. Null is fine. */
void session_close(struct gpu_session *session);

/* For session_close, with the device current. */
void gpu_kernels_unload(struct gpu_session *session);
void cublas_close(struct gpu_session *session);

#endif
