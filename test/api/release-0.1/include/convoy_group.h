/* Convoy on several devices of one process.
 *
 * A group splits each batch over its devices. Its tensors are buffers, which know where each version of their
 * bytes lies, and move them only to a device that lacks them. A group, with its buffers and plans, is for one
 * thread at a time. Here a `device` is an index into the group's contexts. */
#ifndef CONVOY_GROUP_H
#define CONVOY_GROUP_H

#include "convoy.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Groups ---- */

typedef struct convoy_group convoy_group;

typedef struct convoy_group_options {
    size_t size;
    /* One for each device, or null for the default streams. Each stream must outlive the group. */
    void *const *streams;
} convoy_group_options;

/* The contexts have distinct devices, of any back ends. The group keeps them alive. */
CONVOY_API convoy_status convoy_group_create(convoy_context *const *contexts, int32_t count,
                                             const convoy_group_options *options, convoy_group **group);

/* Gives up the caller's hold on a group, which lives on until its last buffer and plan. Null is fine. */
CONVOY_API void convoy_group_destroy(convoy_group *group);

/* The images of a batch that a device works on, in every plan of the group. There may be none. */
CONVOY_API convoy_status convoy_group_share(const convoy_group *group, int32_t device, int64_t batch,
                                            int64_t *first, int64_t *count);

/* What a group has moved since it was created. */
typedef struct convoy_traffic {
    size_t size;
    uint64_t uploaded_bytes;   /* from the host to a GPU */
    uint64_t downloaded_bytes; /* from a GPU to the host */
    uint64_t copied_bytes;     /* from a GPU's memory straight to a GPU's */
    uint64_t detoured_bytes;   /* downloaded only because a GPU could reach no copy of them */
    uint64_t nccl_sums;        /* gradients that NCCL or RCCL summed; their bytes are not counted */
} convoy_traffic;

CONVOY_API convoy_status convoy_group_traffic(const convoy_group *group, convoy_traffic *traffic);

/* ---- Buffers ---- */

/* The bytes of one dense tensor. A version names their contents: versions start at 1 and only rise, and all
 * copies of the same bytes under the same version are equal. */
typedef struct convoy_buffer convoy_buffer;

/* In place of a device. */
enum { CONVOY_HOST = -1 };

/* In place of a version: the newest for a read, and the one after that for a commit. */
enum { CONVOY_LATEST = 0 };

/* Takes no memory yet, and has no version. `name` is what errors call the tensor. The memory that reads and
 * writes give is the buffer's, and goes with it. */
CONVOY_API convoy_status convoy_buffer_create(convoy_group *group, const char *name, size_t bytes,
                                              convoy_buffer **buffer);

/* Waits for the work that uses it. Null is fine. */
CONVOY_API void convoy_buffer_destroy(convoy_buffer *buffer);

/* The newest that any part has, or 0. */
CONVOY_API uint64_t convoy_buffer_version(const convoy_buffer *buffer);

/* Brings a part to a device, unless it is there. The host's memory is ready on return, and a GPU's for work
 * that is queued on the group's stream. It holds that version until a write or a newer version replaces it
 * there. An empty part gives null. */
CONVOY_API convoy_status convoy_buffer_read(convoy_buffer *buffer, int32_t device, size_t offset,
                                            size_t bytes, uint64_t version, const void **memory);

/* Gives memory to fill with a part, on the same terms. It has no version, so nothing reads it, until it is
 * committed. After a read of the whole of the newest version, a write of the whole on that device gives the
 * same memory with the bytes still in it, for an update in place. */
CONVOY_API convoy_status convoy_buffer_write(convoy_buffer *buffer, int32_t device, size_t offset,
                                             size_t bytes, void **memory);

/* Gives a version to the memory from a write, which is now full, or will be by the work on the device's
 * stream. Several parts, and equal copies on several devices, may get the same one. Null does nothing. */
CONVOY_API convoy_status convoy_buffer_commit(convoy_buffer *buffer, void *memory, uint64_t version);

/* ---- Plans ---- */

typedef struct convoy_group_plan convoy_group_plan;

/* The problem has the whole batch, and dense tensors. The workspace limit is for each device, and the group
 * allocates the workspace. Under constant_filter it also packs w, once for each version. options.stream must
 * be null. */
CONVOY_API convoy_status convoy_group_plan_create(convoy_group *group, const convoy_problem *problem,
                                                  const convoy_plan_options *options,
                                                  convoy_group_plan **plan);

/* Null is fine. */
CONVOY_API void convoy_group_plan_destroy(convoy_group_plan *plan);

/* As convoy_args. Each buffer has exactly its tensor's size. */
typedef struct convoy_group_args {
    size_t size;
    convoy_buffer *x;
    convoy_buffer *w;
    convoy_buffer *dy;
    convoy_buffer *bias;
    convoy_buffer *scale;
    convoy_buffer *residual;
    convoy_buffer *w_zero;
    convoy_buffer *out;
    convoy_buffer *bias_gradient;
    int32_t x_zero;
    int32_t y_zero;
} convoy_group_args;

/* Reads the newest version of each input, and commits the next of each result. The filter pass gives the
 * gradients of the whole batch. */
CONVOY_API convoy_status convoy_group_plan_run(convoy_group_plan *plan, const convoy_group_args *args);

#ifdef __cplusplus
}
#endif

#endif
