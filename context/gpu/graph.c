#include "context/gpu/graph.h"

#include "base/memory.h"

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

int graph_owner_of(const struct runtime *runtime, void *stream, const void *pointer) {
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
