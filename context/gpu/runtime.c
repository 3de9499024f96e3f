#include "context/gpu/runtime.h"

#include <pthread.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/text/append.h"

/* How the tests' drivers begin the names of their devices. */
#define STAND_IN_MODEL "Convoy stand-in"

static struct runtime cuda_runtime = {.backend = BACKEND_CUDA, .vendor = &cuda_vendor};
static struct runtime hip_runtime = {.backend = BACKEND_HIP, .vendor = &hip_vendor};

/* ---- Starting ---- */

/* A toolkit's stub of the driver is often on the path of a machine that has no GPU. */
static void start_driver(struct runtime *runtime) {
    const struct vendor *vendor = runtime->vendor;
    int version = 0, count = 0;
    int error = runtime->call.initialise(0);
    if (!error) error = runtime->call.version(&version);
    if (!error) error = runtime->call.count_devices(&count);
    if (!error && count == 0) error = DRIVER_NO_DEVICE;
    runtime->major = version / vendor->version_unit;
    runtime->minor = version % vendor->version_unit / (vendor->version_unit / 100);
    runtime->may_have_gpu = error != DRIVER_NO_DEVICE && error != CUDA_ERROR_STUB_LIBRARY;
    if (!runtime->may_have_gpu)
        APPEND(runtime->absence, "%s has no device to offer: %s", runtime->driver.text,
               vendor->take_error(error));
    else if (error)
        APPEND(runtime->absence,
               "%s could not start: %s (error %d); after an upgrade of the driver, restart the machine",
               runtime->driver.text, vendor->take_error(error), error);
    else if (runtime->major < vendor->compiler.oldest)
        APPEND(runtime->absence, "%s is for %s %d.%d, but %d or later is needed; install a newer driver",
               runtime->driver.text, vendor->name, runtime->major, runtime->minor, vendor->compiler.oldest);
}

static int count_served(const struct runtime *runtime, const struct gpu_compiler *compiler) {
    int count = 0;
    for (int index = runtime_count_devices(runtime) - 1; index >= 0; index--) {
        struct gpu gpu;
        count += runtime_describe(runtime, index, &gpu) != CONVOY_OK ||
                 gpu_compiler_builds_for(compiler, gpu.capability);
    }
    return count;
}

/* One version serves all devices, and a driver cannot load what a later major version builds. So it is the
 * first that is found, unless another builds for more of them. */
static void choose_toolkit(struct runtime *runtime) {
    const struct vendor *vendor = runtime->vendor;
    struct library_query any = vendor->compiler;
    any.newest = (int)min64(any.newest, runtime->major);
    runtime->toolkit = any;
    if (!gpu_compiler_open(&runtime->compiler, vendor, any)) {
        char advice[128];
        vendor->advise(any.newest, advice, sizeof advice);
        APPEND(runtime->absence, "kernels need %s, but %s; %s", vendor->compiler_name,
               runtime->compiler.library.text, advice);
        return;
    }
    int served = count_served(runtime, &runtime->compiler);
    for (int major = any.newest; major >= any.oldest && served < runtime_count_devices(runtime); major--) {
        const struct library_query one = {any.stem, any.paths, major, major};
        struct gpu_compiler other;
        if (!gpu_compiler_open(&other, vendor, one) || count_served(runtime, &other) <= served) continue;
        runtime->compiler = other;
        runtime->toolkit = one;
        served = count_served(runtime, &other);
    }
    struct gpu first;
    if (served == 0 && runtime_describe(runtime, 0, &first) == CONVOY_OK &&
        runtime_check_compiler(runtime, &first) != CONVOY_OK)
        APPEND(runtime->absence, "%s", error_text());
}

static void open_runtime(struct runtime *runtime) {
    const struct vendor *vendor = runtime->vendor;
    runtime->may_have_gpu = library_open(&runtime->driver, vendor->driver);
    if (!runtime->may_have_gpu)
        APPEND(runtime->absence, "%s", runtime->driver.text);
    else if (library_bind(&runtime->driver, vendor->driver_symbols, &runtime->call) &&
             library_bind(&runtime->driver, vendor->own_symbols, vendor->own_functions))
        start_driver(runtime);
    else
        APPEND(runtime->absence, "%s; install a newer driver", runtime->driver.text);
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

/* ---- Devices ---- */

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
    gpu->core_hertz = 1e3 * values[ATTRIBUTE_CLOCK];
    gpu->memory_hertz = 1e3 * values[ATTRIBUTE_MEMORY_CLOCK];
    gpu->bus_bits = values[ATTRIBUTE_BUS_BITS];
    memcpy(gpu->max_grid, vendor->max_grid, sizeof gpu->max_grid);
    gpu->stand_in = strncmp(gpu->model, STAND_IN_MODEL, strlen(STAND_IN_MODEL)) == 0;
    return CONVOY_OK;
}

convoy_status runtime_check_compiler(const struct runtime *runtime, const struct gpu *gpu) {
    const struct vendor *vendor = runtime->vendor;
    const struct gpu_compiler *compiler = &runtime->compiler;
    if (gpu_compiler_builds_for(compiler, gpu->capability)) return CONVOY_OK;
    const bool is_dropped = gpu->capability < compiler->targets[0];
    char advice[128];
    vendor->advise(is_dropped ? vendor->compiler.oldest : (int)min64(runtime->major, vendor->compiler.newest),
                   advice, sizeof advice);
    return FAIL(CONVOY_UNSUPPORTED, "%s %d.%d (%s) does not build for %s; %s", vendor->compiler_name,
                compiler->major, compiler->minor, compiler->library.text, gpu->architecture, advice);
}

convoy_status runtime_check(const struct runtime *runtime, int index, int error, const char *action) {
    if (!error) return CONVOY_OK;
    return FAIL(error == DRIVER_OUT_OF_MEMORY ? CONVOY_OUT_OF_MEMORY : CONVOY_DEVICE_FAILURE,
                "%s could not %s: %s", device_named(runtime->backend, index).name, action,
                runtime->vendor->take_error(error));
}
