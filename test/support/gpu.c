#include "test/support/gpu.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/handles.h"
#include "base/arithmetic.h"

struct rig rig;

bool rig_open(int argument_count, char **arguments) {
    int backend = BACKEND_CPU;
    if (argument_count > 1) (void)name_parse(backend_names, "", arguments[1], &backend);
    if (backend == BACKEND_CPU) {
        print_error("usage: %s cuda|hip\n", arguments[0]);
        return false;
    }
    rig = (struct rig){(enum backend)backend, .runtime = runtime_of((enum backend)backend)};
    struct library driver = rig.runtime->driver;
    const char *absence = backend_absence(rig.backend);
    const char *symbols =
        backend == BACKEND_CUDA ? EXTRA_FUNCTIONS(AS_SYMBOL) : EXTRA_FUNCTIONS(AS_HIP_SYMBOL);
    if (absence || !library_bind(&driver, symbols, &rig.extra)) {
        print_error("%s\n", absence ? absence : driver.text);
        return false;
    }
    rig.stand_in = dlsym(driver.handle, "stand_in_control");
    return true;
}

int gpu_sandbox_enter(void **state) {
    static const char *const settings[] = {
        "CONVOY_STAND_IN_CUDA",  "CONVOY_STAND_IN_HIP",     "CONVOY_STAND_IN_PEERS",  "CONVOY_STAND_IN_FAULT",
        "CONVOY_STAND_IN_CLOCK", "CONVOY_STAND_IN_LATENCY", "CONVOY_STAND_IN_VERSION"};
    for (size_t i = 0; i < COUNT_OF(settings); i++) unsetenv(settings[i]);
    if (rig.stand_in) rig.stand_in->reset();
    return sandbox_enter(state) || setenv("CONVOY_DEVICE", device_text(0), 1) ||
           setenv("CONVOY_FIND_BUDGET", "1h", 1);
}

int gpu_sandbox_leave(void **state) {
    static struct stand_in_counters before; /* so that what one test leaves does not fail the next */
    const struct stand_in_counters after = rig.stand_in ? rig.stand_in->counters() : before;
    const bool leaked = after.live_allocations != before.live_allocations ||
                        after.live_modules != before.live_modules ||
                        after.live_communicators != before.live_communicators;
    before = after;
    if (leaked) print_error("memory, kernels or communicators were left on the device\n");
    return sandbox_leave(state) || leaked;
}

void set_stand_in_devices(const char *cuda, const char *hip) {
    setenv("CONVOY_STAND_IN_CUDA", cuda, 1);
    setenv("CONVOY_STAND_IN_HIP", hip, 1);
}

const char *device_text(int index) {
    static struct device devices[4];
    static unsigned next;
    struct device *device = &devices[next++ % 4];
    *device = device_named(rig.backend, index);
    return device->name;
}

struct gpu_stream open_stream(const convoy_context *context) {
    const struct gpu_stream stream = gpu_stream_open(context->context.gpu.session, NULL);
    assert_ok(stream.status);
    return stream;
}

void *new_stream(void) {
    void *stream = NULL;
    assert_int_equal(rig.extra.create_stream(&stream, STREAM_NON_BLOCKING), 0);
    return stream;
}

const struct gpu_source increment_source = {
    "increment.c", "increment",
    .text = "struct increment { float *values; };\n"
            "KERNEL(increment, struct increment, 64, 1) {\n"
            "    float *at = arguments.values + 64 * block_x() + thread_index(), value;\n"
            "    __typeof__(load_global(at, 4, true)) bytes = load_global(at, 4, true);\n"
            "    memcpy(&value, &bytes, 4);\n"
            "    value += 1;\n"
            "    memcpy(&bytes, &value, 4);\n"
            "    store_global(at, 4, bytes);\n"
            "}\n"};

const struct gpu_kernel *load_increment(const convoy_context *context) {
    const struct gpu_kernel *kernel = NULL;
    assert_ok(gpu_kernel_load(&context->context, &increment_source, "", &kernel));
    return kernel;
}

void launch_increment(struct gpu_stream *stream, const struct gpu_kernel *kernel, float *values) {
    struct increment argument;
    argument.values = values;
    gpu_launch(stream, kernel, (struct gpu_grid){{1}, .threads = INCREMENT_THREADS}, &argument,
               sizeof argument);
}
