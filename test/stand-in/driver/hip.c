/* What the stand-in for HIP does not share with that for CUDA's driver. */
#include <stdio.h>

#include "test/stand-in/driver/machine.h"

static _Thread_local int current;

int thread_device(void) { return current; }

static const char *error_name(int error) {
    const char *name = name_of_error(error);
    return name ? name : "hipErrorUnknown";
}

static int last_error(void) { return take_last_error(); }

static int set_device(int device) {
    int error = call_begin(NEEDS_DRIVER);
    if (!error && !model_of(device)) error = ERROR_INVALID_DEVICE;
    if (!error) current = device;
    return call_end(error);
}

static int properties(struct hip_properties *result, int device) {
    const int error = call_begin(NEEDS_DRIVER);
    if (error || !model_of(device)) return call_end(error ? error : ERROR_INVALID_DEVICE);
    *result = (struct hip_properties){0};
    (void)snprintf(result->architecture, sizeof result->architecture, "%s:sramecc+:xnack-",
                   model_of(device)->architecture);
    return call_end(0);
}

static int enable_peer(int peer, unsigned flags) {
    const int error = call_begin(NEEDS_DEVICE);
    return call_end(error ? error : enable_peer_access(peer, flags));
}

static int pointer_attributes(struct hip_pointer *attributes, const void *pointer) {
    static const int types[] = {[ALLOCATION_DEVICE] = hipMemoryTypeDevice,
                                [ALLOCATION_POOL] = hipMemoryTypeDevice,
                                [ALLOCATION_MANAGED] = hipMemoryTypeManaged,
                                [ALLOCATION_PINNED] = hipMemoryTypeHost};
    const int error = call_begin(NEEDS_DRIVER);
    const struct allocation *allocation = allocation_at(pointer);
    *attributes = (struct hip_pointer){0};
    if (allocation)
        *attributes = (struct hip_pointer){types[allocation->kind], allocation->device, (void *)pointer,
                                           .is_managed = allocation->kind == ALLOCATION_MANAGED};
    if (allocation && allocation->graph) attributes->device = 0; /* as in ROCm 6.2 */
    return call_end(error);
}

/* ---- A graph's nodes: one for all its work, and one for each allocation ---- */

static int capture_details(void *stream, int *status, unsigned long long *id, void **graph,
                           void *const **leaves, size_t *leaf_count) {
    const int error = call_begin(NEEDS_DEVICE);
    if (id) *id = 0;
    if (leaves) *leaves = NULL;
    if (leaf_count) *leaf_count = 0;
    void *found = error ? NULL : graph_in_capture(stream);
    *status = found ? CAPTURE_ACTIVE : DRIVER_NOT_CAPTURING;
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
    *type = node == &work_node ? 0 : hipGraphNodeTypeMemAlloc;
    return 0;
}

static int node_allocation(void *node, struct hip_graph_allocation *result) {
    if (node == &work_node) return refuse(ERROR_INVALID_VALUE, "that node allocates nothing");
    const struct allocation *allocation = node;
    *result = (struct hip_graph_allocation){
        .device = allocation->device, .bytes = allocation->size, .address = allocation->address};
    return 0;
}

EXPORT_AS(hip_functions, capture_details, hipStreamGetCaptureInfo_v2)
EXPORT_AS(hip_functions, list_nodes, hipGraphGetNodes)
EXPORT_AS(hip_functions, node_type, hipGraphNodeGetType)
EXPORT_AS(hip_functions, node_allocation, hipGraphMemAllocNodeGetParams)
EXPORT_AS(hip_functions, error_name, hipGetErrorName)
EXPORT_AS(hip_functions, last_error, hipGetLastError)
EXPORT_AS(hip_functions, set_device, hipSetDevice)
EXPORT_AS(hip_functions, properties, hipGetDevicePropertiesR0600)
EXPORT_AS(hip_functions, enable_peer, hipDeviceEnablePeerAccess)
EXPORT_AS(hip_functions, pointer_attributes, hipPointerGetAttributes)
