/* A stand-in driver's modules and launches. */
#include "test/stand-in/driver/kernels.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_ARGUMENT_BYTES = 4096,
    CUDA_SHARED_BYTES = 48 << 10 /* unless a kernel asks for more */
};

struct module {
    struct module *next;
    int64_t serial; /* by which queued work finds out that it is gone */
    int device;
    struct emulator_module *code; /* null for a real compiler's, which loads but cannot run */
    struct function *functions;
    struct image_header header;
    const void *image; /* which HIP goes on reading */
};

static struct module *modules;

static int add_module(void **handle, const void *image) {
    static int64_t last_serial;
    static const struct image_header of_real_code;
    const bool is_real = memcmp(image, ELFMAG, SELFMAG) == 0;
    const struct image_header *header = is_real ? &of_real_code : image;
    if (!is_real && memcmp(header->magic, IMAGE_MAGIC, sizeof IMAGE_MAGIC) != 0)
        return refuse(ERROR_INVALID_IMAGE, "an image is from no compiler");
    if (fault_is_planted("load", header->label)) return ERROR_INVALID_IMAGE;
    struct module *module = malloc(sizeof *module);
    if (!module) return DRIVER_OUT_OF_MEMORY;
    *module = (struct module){modules, ++last_serial, thread_device(), .header = *header, .image = image};
    if (!is_real) module->code = emulator_load(header + 1, model_of(thread_device())->architecture);
    if (!is_real && !module->code) {
        free(module);
        return refuse(ERROR_INVALID_IMAGE, "an image is damaged, or for another architecture");
    }
    *handle = modules = module;
    counters.live_modules++;
    return 0;
}

static int load_module(void **handle, const void *image) {
    const int error = call_begin(NEEDS_DEVICE);
    return call_end(error ? error : add_module(handle, image));
}

/* A dead device's module is unloaded all the same, as its end would unload it. */
static int unload_module(void *handle) {
    const int error = call_begin_final(NEEDS_DEVICE);
    struct module **link = &modules;
    while (*link && *link != handle) link = &(*link)->next;
    struct module *module = *link;
    if (!module) return call_end(ERROR_INVALID_HANDLE);
    *link = module->next;
    for (struct function *function = module->functions, *next; function; function = next) {
        next = function->next;
        free(function);
    }
    emulator_unload(module->code);
    free(module);
    counters.live_modules--;
    return call_end(error);
}

static int add_function(void **handle, struct module *module, const char *name) {
    if (FOR_VENDOR(false, true) && module->code &&
        memcmp(module->image, &module->header, sizeof module->header) != 0)
        return refuse(ERROR_INVALID_IMAGE, "a module's image was freed before the module");
    const struct emulator_kernel *kernel = module->code ? emulator_find(module->code, name) : NULL;
    if (module->code && !kernel) return ERROR_NOT_FOUND;
    struct function *function = malloc(sizeof *function);
    if (!function) return DRIVER_OUT_OF_MEMORY;
    const int limit =
        FOR_VENDOR(CUDA_SHARED_BYTES, model_of(module->device)->attributes[ATTRIBUTE_BLOCK_SHARED]);
    *function = (struct function){module->functions, module, kernel, limit, "", ""};
    (void)snprintf(function->name, sizeof function->name, "%s", name);
    (void)snprintf(function->label, sizeof function->label, "%.100s %s", name, module->header.label);
    *handle = module->functions = function;
    return 0;
}

static int get_function(void **handle, void *module, const char *name) {
    const int error = call_begin(NEEDS_DEVICE);
    return call_end(error ? error : add_function(handle, module, name));
}

/* ---- Launches ---- */

struct queued_launch {
    int64_t module_serial;
    const struct function *function;
    struct emulator_launch launch;
    max_align_t argument[MOST_ARGUMENT_BYTES / sizeof(max_align_t)];
};

static bool is_loaded(int64_t serial) {
    const struct module *module = modules;
    while (module && module->serial != serial) module = module->next;
    return module != NULL;
}

static int run_launch(int device, const void *data) {
    const struct queued_launch *queued = data;
    if (!is_loaded(queued->module_serial))
        return refuse(ERROR_LAUNCH_FAILED, "a kernel was unloaded before it ran");
    const struct function *function = queued->function;
    if (fault_is_planted("crash", function->label)) return ERROR_ILLEGAL_ADDRESS;
    while (fault_is_planted("hang", function->label)) (void)pause();
    if (fault_is_planted("wrong", function->label)) return 0;

    struct emulator_launch launch = queued->launch;
    struct emulator_region *regions = regions_of(device, &launch.region_count);
    launch.regions = regions;
    launch.argument = queued->argument;
    const struct emulator_outcome outcome = emulator_run(&launch);
    free(regions);
    if (outcome.fault == EMULATOR_NO_FAULT) return 0;
    return refuse(outcome.fault == EMULATOR_ILLEGAL_ADDRESS ? ERROR_ILLEGAL_ADDRESS : ERROR_LAUNCH_FAILED,
                  "%s on device %d: %s", function->name, device, outcome.text);
}

static int check_limits(const struct function *function, const struct emulator_launch *launch) {
    const uint64_t most_blocks = FOR_VENDOR(INT32_MAX, UINT32_MAX / (unsigned)function->kernel->threads);
    const unsigned *grid = launch->grid;
    if (grid[0] < 1 || grid[0] > most_blocks || grid[1] < 1 || grid[1] > UINT16_MAX || grid[2] < 1 ||
        grid[2] > UINT16_MAX)
        return refuse(ERROR_INVALID_VALUE, "%s has a grid of %u x %u x %u", function->name, grid[0], grid[1],
                      grid[2]);
    if (launch->threads != function->kernel->threads || launch->threads > MOST_BLOCK_THREADS)
        return refuse(ERROR_INVALID_VALUE, "%s has blocks of %d threads", function->name, launch->threads);
    if (launch->shared_size > (size_t)function->shared_limit)
        return refuse(ERROR_INVALID_VALUE, "%s asks for %zu bytes of shared memory, but may have %d",
                      function->name, launch->shared_size, function->shared_limit);
    return 0;
}

/* Without attributes, only the form that tells the argument's size is taken. */
static int copy_argument(struct queued_launch *queued, void *const *extra, size_t *size) {
    const struct function *function = queued->function;
    if (queued->launch.argument && function->kernel->argument_size <= MOST_ARGUMENT_BYTES) {
        memcpy(queued->argument, queued->launch.argument, function->kernel->argument_size);
        return 0;
    }
    if (!extra || (uintptr_t)extra[0] != DRIVER_LAUNCH_BUFFER || (uintptr_t)extra[2] != DRIVER_LAUNCH_SIZE ||
        (uintptr_t)extra[4] != FOR_VENDOR(CU_LAUNCH_PARAM_END, HIP_LAUNCH_PARAM_END))
        return refuse(ERROR_INVALID_VALUE, "%s has no buffer of arguments", function->name);
    *size = *(const size_t *)extra[3];
    if (*size != function->kernel->argument_size || *size > MOST_ARGUMENT_BYTES)
        return refuse(ERROR_INVALID_VALUE, "%s takes %zu bytes of arguments, but is given %zu",
                      function->name, function->kernel->argument_size, *size);
    memcpy(queued->argument, extra[1], *size);
    return 0;
}

int submit_launch(const struct function *function, struct emulator_launch launch, void *stream,
                  void *const *extra) {
    if (function->module->device != thread_device())
        return refuse(ERROR_INVALID_HANDLE, "%s was loaded on device %d, but is launched on device %d",
                      function->name, function->module->device, thread_device());
    if (!function->kernel) return refuse(ERROR_INVALID_IMAGE, "%s is real machine code", function->name);
    if (fault_is_planted("launch", function->label)) return ERROR_OUT_OF_RESOURCES;
    struct queued_launch queued = {function->module->serial, function, .launch = launch};
    size_t size = 0;
    int error = check_limits(function, &launch);
    if (!error) error = copy_argument(&queued, extra, &size);
    if (error) return error;
    counters.launches++;
    return stream_submit(
        stream, (struct task){run_launch, &queued, sizeof queued, scripted_milliseconds(function->label)});
}

static int launch(void *handle, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z, unsigned threads_x,
                  unsigned threads_y, unsigned threads_z, unsigned shared_bytes, void *stream,
                  void **parameters, void **extra) {
    const struct function *function = handle;
    int error = call_begin(NEEDS_DEVICE);
    if (!error && (parameters || threads_y != 1 || threads_z != 1)) error = ERROR_INVALID_VALUE;
    const struct emulator_launch shape = {
        function->kernel, {blocks_x, blocks_y, blocks_z}, (int)threads_x, .shared_size = shared_bytes};
    return call_end(error ? error : submit_launch(function, shape, stream, extra));
}

EXPORT_DRIVER(load_module, cuModuleLoadData, hipModuleLoadData)
EXPORT_DRIVER(unload_module, cuModuleUnload, hipModuleUnload)
EXPORT_DRIVER(get_function, cuModuleGetFunction, hipModuleGetFunction)
EXPORT_DRIVER(launch, cuLaunchKernel, hipModuleLaunchKernel)
