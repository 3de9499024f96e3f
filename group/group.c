#include "group/group.h"

#include "base/memory.h"
#include "context/gpu/session.h"

void group_close(convoy_group *group) {
    for (int i = 0; i < group->count; i++) group_release(group, i, group->members[i].scratch);
    for (int i = 0; i < group->count; i++) communicator_leave(&group->communicators[i]);
}

convoy_status group_check_streams(const convoy_group *group) {
    for (int i = 0; i < group->count; i++) {
        struct gpu_stream stream = group_stream(group, i);
        if (gpu_is_capturing(&stream))
            stream.status = FAIL(CONVOY_UNSUPPORTED, "a group cannot work while the stream of %s is captured",
                                 group_device_name(group, i));
        if (gpu_stream_close(&stream) != CONVOY_OK) return stream.status;
    }
    return CONVOY_OK;
}

/* ---- NCCL ---- */

/* NCCL opens peer access for itself, so it is left out where CONVOY_PEER_MASK forbids that, unless it is
 * required. */
static bool suits_nccl(const convoy_group *group) {
    const struct context *first = group->members[0].context;
    for (int i = 0; i < group->count; i++) {
        const struct context *context = group->members[i].context;
        if (!context->gpu.session || context->device.backend != first->device.backend) return false;
        if (first->nccl == NCCL_IF_FOUND && !mesh_admits(&context->gpu.session->mesh, context->device.index))
            return false;
    }
    return true;
}

convoy_status group_link(convoy_group *group) {
    if (group->is_link_decided || !suits_nccl(group)) return CONVOY_OK;
    const struct context *contexts[MAX_MEMBERS], *first = group->members[0].context;
    for (int i = 0; i < group->count; i++) contexts[i] = group->members[i].context;
    bool has_nccl = false;
    convoy_status status = nccl_decide(first, NCCL_IN_PROCESS, &has_nccl);
    if (has_nccl) status = communicators_link(contexts, group->count, group->communicators);
    const bool does_without = status == CONVOY_DEVICE_FAILURE && first->nccl == NCCL_IF_FOUND;
    if (does_without)
        log_message(&first->log, CONVOY_LOG_WARNING, "sums will be slower, since %s", error_text());
    group->is_link_decided = status == CONVOY_OK || does_without;
    return does_without ? CONVOY_OK : status;
}

/* ---- Places ---- */

static struct gpu_session *session_of(const convoy_group *group, int device) {
    return device == CONVOY_HOST ? NULL : group->members[device].context->gpu.session;
}

int group_place(const convoy_group *group, int device) {
    return session_of(group, device) ? device : CONVOY_HOST;
}

const char *group_device_name(const convoy_group *group, int device) {
    return device == CONVOY_HOST ? "the host" : group->members[device].context->device.name;
}

struct gpu_stream group_stream(const convoy_group *group, int device) {
    struct gpu_session *session = session_of(group, device);
    return gpu_stream_open(session, session ? group->members[device].stream : NULL);
}

convoy_status group_allocate(const convoy_group *group, int device, size_t bytes, char **memory) {
    struct gpu_stream stream = group_stream(group, device);
    *memory = stream.session ? gpu_allocate(&stream, bytes) : memory_allocate_buffer(bytes);
    const convoy_status status = gpu_stream_close(&stream);
    if (status == CONVOY_OK) return *memory ? CONVOY_OK : CONVOY_OUT_OF_MEMORY;
    if (*memory) group_release(group, device, *memory);
    *memory = NULL;
    return status;
}

void group_release(const convoy_group *group, int device, void *memory) {
    struct gpu_stream stream = group_stream(group, device);
    if (stream.session)
        gpu_release(&stream, memory);
    else
        memory_free(memory);
    (void)gpu_stream_close(&stream);
}

convoy_status group_reserve(convoy_group *group, int member, size_t bytes) {
    struct member *owner = &group->members[member];
    if (bytes <= owner->scratch_size) return CONVOY_OK;
    char *larger = NULL;
    const convoy_status status = group_allocate(group, member, bytes, &larger);
    if (status != CONVOY_OK) return status;
    group_release(group, member, owner->scratch);
    owner->scratch = larger;
    owner->scratch_size = bytes;
    return CONVOY_OK;
}
