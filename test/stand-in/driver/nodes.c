/* The nodes of a graph that a stand-in is capturing: one for all its work, and one for each allocation. */
#include "test/stand-in/driver/machine.h"

static int capture_details(void *stream, int *status, unsigned long long *id, void **graph,
                           void *const **leaves, size_t *leaf_count) {
    const int error = call_begin(NEEDS_DEVICE);
    if (id) *id = 0;
    if (leaves) *leaves = NULL;
    if (leaf_count) *leaf_count = 0;
    void *found = error ? NULL : graph_in_capture(stream);
    *status = found ? DRIVER_CAPTURE_ACTIVE : DRIVER_NOT_CAPTURING;
    if (found) *graph = found;
    return call_end(error);
}

static char work_node;

static int list_nodes(void *graph, void **nodes, size_t *count) {
    const int error = call_begin(NEEDS_DRIVER);
    const size_t capacity = nodes ? *count : SIZE_MAX;
    *count = capacity > 0;
    if (nodes && capacity > 0) nodes[0] = &work_node;
    for (const struct allocation *each = first_allocation(); each && *count < capacity; each = each->next) {
        if (each->graph != graph) continue;
        if (nodes) nodes[*count] = (void *)each;
        ++*count;
    }
    return call_end(error);
}

static int node_type(void *node, int *type) {
    *type = node == &work_node ? 0 : DRIVER_ALLOCATION_NODE;
    return 0;
}

static int node_allocation(void *node, struct graph_allocation *result) {
    if (node == &work_node) return refuse(ERROR_INVALID_VALUE, "that node allocates nothing");
    const struct allocation *allocation = node;
    *result = (struct graph_allocation){
        .device = allocation->device, .bytes = allocation->size, .address = allocation->address};
    return 0;
}

EXPORT_DRIVER(capture_details, cuStreamGetCaptureInfo_v2, hipStreamGetCaptureInfo_v2)
EXPORT_DRIVER(list_nodes, cuGraphGetNodes, hipGraphGetNodes)
EXPORT_DRIVER(node_type, cuGraphNodeGetType, hipGraphNodeGetType)
EXPORT_DRIVER(node_allocation, cuGraphMemAllocNodeGetParams, hipGraphMemAllocNodeGetParams)
