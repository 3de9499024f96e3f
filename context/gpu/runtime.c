#include "context/gpu/runtime.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "context/gpu/rates.h"

/* How the tests' drivers begin the names of their devices. */
#define STAND_IN_MODEL "Convoy stand-in"

static struct runtime cuda_runtime = {.backend = BACKEND_CUDA, .vendor = &cuda_vendor};
static struct runtime hip_runtime = {.backend = BACKEND_HIP, .vendor = &hip_vendor};

#define ABSENT(runtime, ...) (void)snprintf((runtime)->absence, sizeof(runtime)->absence, __VA_ARGS__)

static void start_driver(struct runtime *runtime) {
    const struct vendor *vendor = runtime->vendor;
    int version = 0, count = 0;
    int error = runtime->call.initialise(0);
    if (!error) error = runtime->call.version(&version);
    if (!error) error = runtime->call.count_devices(&count);
    if (!error && count == 0) error = DRIVER_NO_DEVICE;
    runtime->major = version / vendor->version_unit;
    runtime->minor = version % vendor->version_unit / (vendor->version_unit / 100);
    if (error)
        ABSENT(runtime, "%s has no device to offer: %s", runtime->driver.text, vendor->take_error(error));
    else if (runtime->major < vendor->compiler.oldest)
        ABSENT(runtime, "%s is for %s %d.%d, but %d or later is needed", runtime->driver.text, vendor->name,
               runtime->major, runtime->minor, vendor->compiler.oldest);
}

static bool is_old(const struct runtime *runtime, const struct gpu *gpu) {
    return gpu->capability < runtime->vendor->least_capability_of_newest;
}

static int count_old_devices(const struct runtime *runtime) {
    int count = 0;
    for (int index = runtime_count_devices(runtime) - 1; index >= 0; index--) {
        struct gpu gpu;
        count += runtime_describe(runtime, index, &gpu) == CONVOY_OK && is_old(runtime, &gpu);
    }
    return count;
}

/* A driver cannot load what a later major version builds. */
static bool open_toolkit(struct runtime *runtime, int oldest, int newest) {
    runtime->toolkit = runtime->vendor->compiler;
    runtime->toolkit.oldest = oldest;
    runtime->toolkit.newest = (int)min64(newest, runtime->major);
    return gpu_compiler_open(&runtime->compiler, runtime->vendor, runtime->toolkit);
}

/* One version serves all devices. Without the one that old devices need, the others still get theirs. */
static void choose_toolkit(struct runtime *runtime) {
    const struct vendor *vendor = runtime->vendor;
    const int oldest = vendor->compiler.oldest, newest = vendor->compiler.newest;
    const int old_devices = runtime->major >= newest ? count_old_devices(runtime) : 0;
    if (old_devices > 0) {
        if (open_toolkit(runtime, oldest, newest - 1)) return;
        (void)snprintf(runtime->old_device_fault, sizeof runtime->old_device_fault,
                       "%s %d builds for no device below sm_%d, and %s", vendor->compiler_name, newest,
                       vendor->least_capability_of_newest, runtime->compiler.library.text);
    }
    if (old_devices > 0 && old_devices == runtime_count_devices(runtime))
        ABSENT(runtime, "there is a device, but %.600s", runtime->old_device_fault);
    else if (!open_toolkit(runtime, old_devices > 0 ? newest : oldest, newest))
        ABSENT(runtime, "there is a device, but kernels need %s: %s", vendor->compiler_name,
               runtime->compiler.library.text);
}

static void open_runtime(struct runtime *runtime) {
    const struct vendor *vendor = runtime->vendor;
    if (library_open(&runtime->driver, vendor->driver) &&
        library_bind(&runtime->driver, vendor->driver_symbols, &runtime->call) &&
        vendor->bind(&runtime->driver))
        start_driver(runtime);
    else
        ABSENT(runtime, "%s", runtime->driver.text);
    if (!runtime->absence[0]) choose_toolkit(runtime);
}

static void open_cuda(void) { open_runtime(&cuda_runtime); }

static void open_hip(void) { open_runtime(&hip_runtime); }

const struct runtime *runtime_of(enum backend backend) {
    static pthread_once_t cuda_once = PTHREAD_ONCE_INIT, hip_once = PTHREAD_ONCE_INIT;
    const bool is_cuda = backend == BACKEND_CUDA;
    (void)pthread_once(is_cuda ? &cuda_once : &hip_once, is_cuda ? open_cuda : open_hip);
    return is_cuda ? &cuda_runtime : &hip_runtime;
}

int runtime_count_devices(const struct runtime *runtime) {
    int count = 0;
    if (runtime->absence[0] || runtime->call.count_devices(&count) != 0) return 0;
    return (int)min64(count, MAX_DEVICES);
}

convoy_status runtime_describe(const struct runtime *runtime, int index, struct gpu *gpu) {
    const struct vendor *vendor = runtime->vendor;
    *gpu = (struct gpu){0};
    int device = 0, values[ATTRIBUTES] = {0};
    int error = runtime->call.get_device(&device, index);
    if (!error) error = runtime->call.device_name(gpu->model, sizeof gpu->model - 1, device);
    if (!error) error = vendor->identify(&runtime->call, device, gpu);
    for (int i = 0; i < ATTRIBUTES && !error; i++)
        error = runtime->call.device_attribute(&values[i], vendor->attributes[i], device);
    if (error) return runtime_check(runtime, index, error, "be described");

    gpu->compute_units = values[ATTRIBUTE_UNITS];
    gpu->warp_size = values[ATTRIBUTE_WARP_SIZE];
    gpu->max_unit_threads = values[ATTRIBUTE_UNIT_THREADS];
    gpu->max_block_shared_bytes = values[ATTRIBUTE_BLOCK_SHARED];
    gpu->unit_shared_bytes = values[ATTRIBUTE_UNIT_SHARED];
    gpu->l2_bytes = values[ATTRIBUTE_L2_BYTES];
    memcpy(gpu->max_grid, vendor->max_grid, sizeof gpu->max_grid);
    gpu->stand_in = strncmp(gpu->model, STAND_IN_MODEL, strlen(STAND_IN_MODEL)) == 0;
    rates_estimate(runtime->backend,
                   (struct clocks){1e3 * values[ATTRIBUTE_CLOCK], 1e3 * values[ATTRIBUTE_MEMORY_CLOCK],
                                   values[ATTRIBUTE_BUS_BITS]},
                   gpu);
    return CONVOY_OK;
}

const char *runtime_obstacle(const struct runtime *runtime, const struct gpu *gpu) {
    return runtime->old_device_fault[0] && is_old(runtime, gpu) ? runtime->old_device_fault : NULL;
}

convoy_status runtime_check(const struct runtime *runtime, int index, int error, const char *action) {
    if (!error) return CONVOY_OK;
    return FAIL(error == DRIVER_OUT_OF_MEMORY ? CONVOY_OUT_OF_MEMORY : CONVOY_DEVICE_FAILURE,
                "%s could not %s: %s", device_named(runtime->backend, index).name, action,
                runtime->vendor->take_error(error));
}
