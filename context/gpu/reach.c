/* Where memory is, and whether a stream's device reaches it. */
#include "base/memory.h"
#include "context/gpu/session.h"
#include "context/gpu/stream.h"

static int owner_in_node(const struct runtime *runtime, void *node, const void *pointer) {
    int type = 0;
    struct graph_allocation allocation = {0};
    const bool allocates = runtime_succeeded(runtime, runtime->call.node_type(node, &type)) &&
                           type == DRIVER_ALLOCATION_NODE &&
                           runtime_succeeded(runtime, runtime->call.node_allocation(node, &allocation));
    return allocates && (uintptr_t)pointer - (uintptr_t)allocation.address < allocation.bytes
               ? allocation.device
               : -1;
}

/* The device for which the graph that `stream` is capturing allocates an address, or else -1. Such memory is
 * only an address until its graph runs, so the drivers do not describe it as they do other memory: HIP
 * reports it as its first device's, and CUDA does not promise to know it. */
static int owner_in_graph(const struct runtime *runtime, void *stream, const void *pointer) {
    const struct driver_functions *call = &runtime->call;
    int status = DRIVER_NOT_CAPTURING;
    void *graph = NULL;
    size_t count = 0;
    if (!stream ||
        !runtime_succeeded(runtime, call->capture_details(stream, &status, NULL, &graph, NULL, NULL)) ||
        status != DRIVER_CAPTURE_ACTIVE ||
        !runtime_succeeded(runtime, call->list_nodes(graph, NULL, &count)) || count == 0)
        return -1;
    void **nodes = memory_allocate(count, sizeof *nodes);
    if (!nodes || !runtime_succeeded(runtime, call->list_nodes(graph, nodes, &count))) count = 0;
    int owner = -1;
    while (count > 0 && owner < 0) owner = owner_in_node(runtime, nodes[--count], pointer);
    memory_free(nodes);
    return owner;
}

/* A graph is slow to ask, so that is only for what does not seem to be the device's own. */
static struct location locate(const struct gpu_stream *stream, const void *pointer) {
    const struct gpu_session *session = stream->session;
    const struct location reported = session->runtime->vendor->locate(pointer);
    const bool is_on_device = reported.kind == MEMORY_DEVICE || reported.kind == MEMORY_POOL;
    const bool is_in_doubt =
        is_on_device ? reported.owner != session->device.index : reported.kind == MEMORY_PAGEABLE;
    const int owner = is_in_doubt ? owner_in_graph(session->runtime, stream->handle, pointer) : -1;
    return owner < 0 ? reported : (struct location){MEMORY_POOL, owner, reported.granted};
}

/* Null if the device reaches it. */
static const char *obstacle_to(struct gpu_session *session, struct location location) {
    const int reader = session->device.index;
    switch (location.kind) {
    case MEMORY_PAGEABLE:
        return "it is neither pinned nor managed; to compute on it there, use the device cpu";
    case MEMORY_PINNED: return location.granted ? NULL : "it is pinned, but not mapped at that address";
    case MEMORY_MANAGED: return NULL;
    case MEMORY_DEVICE: return mesh_obstacle(&session->mesh, reader, location.owner);
    case MEMORY_POOL:
        return location.granted || location.owner == reader ? NULL : "its pool or mapping grants no access";
    }
    return NULL;
}

void gpu_check_reach(struct gpu_stream *stream, const void *pointer, const char *name) {
    if (!stream->entered || stream->status != CONVOY_OK) return;
    struct gpu_session *session = stream->session;
    const struct location location = locate(stream, pointer);
    const char *obstacle = obstacle_to(session, location);
    if (!obstacle) return;
    const bool on_host = location.kind == MEMORY_PAGEABLE || location.kind == MEMORY_PINNED;
    const struct device owner = device_named(session->device.backend, location.owner);
    stream->status = FAIL(CONVOY_INVALID, "%s is memory of %s, which %s cannot reach: %s", name,
                          on_host ? "the host" : owner.name, session->device.name, obstacle);
}

bool gpu_reaches(const struct gpu_stream *stream, const void *pointer) {
    return stream->entered && !obstacle_to(stream->session, locate(stream, pointer));
}
