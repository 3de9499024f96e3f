/* Several devices of one process, and what their buffers and plans share. For one thread at a time. */
#ifndef CONVOY_GROUP_GROUP_H
#define CONVOY_GROUP_GROUP_H

#include <convoy_group.h>

#include "context/gpu/collectives/nccl.h"
#include "context/gpu/stream.h"
#include "find/finder.h"

/* A set of members has a bit for each. */
enum { MAX_MEMBERS = 64 };

struct member {
    convoy_context *handle; /* which holds the next two */
    const struct context *context;
    const struct finder *finder;
    void *stream;

    /* For the length of one run. All plans share it, since one stream orders their work. */
    char *scratch;
    size_t scratch_size;
};

struct convoy_group {
    size_t references; /* the caller's, and one for each buffer and plan */
    struct member members[MAX_MEMBERS];
    int count;
    convoy_traffic traffic;
    uint64_t buffers_made;

    bool is_link_decided;
    struct communicator communicators[MAX_MEMBERS]; /* without handles unless sums go through NCCL */
};

void group_close(convoy_group *group);

/* The images of a batch that a member works on. No share is larger than an earlier one. */
static inline struct range group_share(const convoy_group *group, int member, int64_t batch) {
    return range_share(batch, group->count, member);
}

/* Versions are the host's bookkeeping, which the replay of a graph would not repeat. So this fails if a
 * member's stream is being captured. */
convoy_status group_check_streams(const convoy_group *group);

/* Gives the communicators their handles if sums can go through NCCL. The first call takes seconds. */
convoy_status group_link(convoy_group *group);

/* ---- Places: a member's index, or CONVOY_HOST ---- */

/* Where a device keeps its memory: the CPU's is the host's. */
int group_place(const convoy_group *group, int device);

const char *group_device_name(const convoy_group *group, int device);

/* To be closed. The host's is that of a CPU context. */
struct gpu_stream group_stream(const convoy_group *group, int device);

/* Aligned for any solver. `bytes` is not 0. */
convoy_status group_allocate(const convoy_group *group, int device, size_t bytes, char **memory);

/* Waits for the device's stream first. Null is fine. */
void group_release(const convoy_group *group, int device, void *memory);

/* Makes a member's scratch at least so large. A failure leaves it as it was. */
convoy_status group_reserve(convoy_group *group, int member, size_t bytes);

#endif
