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

EXPORT_AS(hip_functions, error_name, hipGetErrorName)
EXPORT_AS(hip_functions, last_error, hipGetLastError)
EXPORT_AS(hip_functions, set_device, hipSetDevice)
EXPORT_AS(hip_functions, properties, hipGetDevicePropertiesR0600)
EXPORT_AS(hip_functions, enable_peer, hipDeviceEnablePeerAccess)
EXPORT_AS(hip_functions, pointer_attributes, hipPointerGetAttributes)
