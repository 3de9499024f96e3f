#include "test/solvers/support/device.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/folder.h"
#include "context/gpu/stream.h"
#include "solvers/gpu/engine/tensors.h"
#include "solvers/recipe.h"
#include "test/support/fixtures.h"

enum { MOST_MEMORIES = 12, POISON = 0xFF };

static struct context context;
static char cache_folder[PATH_MAX];

static void close_device(void) {
    context_close(&context);
    folder_remove(cache_folder);
}

void device_take_argument(int *count, char ***arguments) {
    int backend = BACKEND_CPU;
    if (*count > 1) (void)name_parse(backend_names, "", (*arguments)[1], &backend);
    if (backend == BACKEND_CPU) return;
    --*count;
    ++*arguments;

    const char *parent = getenv("TMPDIR");
    (void)snprintf(cache_folder, sizeof cache_folder, "%s/convoy-kernels-XXXXXX",
                   parent && *parent ? parent : "/tmp");
    const struct device device = device_named((enum backend)backend, 0);
    /* Tests that run at once on a GPU share their kernels, which are slow to build. */
    const char *shared = getenv("KERNEL_FOLDER");
    const convoy_context_options options = {.device = device.name,
                                            .cache_dir = shared ? shared : mkdtemp(cache_folder)};
    if (!options.cache_dir || context_open(&options, &context) != CONVOY_OK) {
        print_error("%s could not be opened: %s\n", device.name, error_text());
        exit(EXIT_FAILURE);
    }
    (void)atexit(close_device);
}

bool device_require(int count, char **arguments) {
    const char *program = arguments[0];
    device_take_argument(&count, &arguments);
    if (!device_context()) print_error("usage: %s cuda|hip\n", program);
    return device_context() != NULL;
}

const struct context *device_context(void) { return context.gpu.session ? &context : NULL; }

const char *device_name(void) { return device_context() ? context.device.name : "cpu"; }

void skip_on_gpu(const char *reason) {
    if (!device_context()) return;
    print_message("skipped: %s\n", reason);
    skip();
}

bool is_gpu_solver(const struct solver *solver) { return strncmp(solver->name, "gpu.", strlen("gpu.")) == 0; }

static void *allocate_poisoned(struct gpu_stream *stream, size_t bytes) {
    void *memory = gpu_allocate(stream, bytes);
    if (memory) gpu_fill(stream, memory, POISON, bytes);
    return memory;
}

struct mirror {
    const struct device_memory *memory;
    size_t count;
    char *allocations[MOST_MEMORIES];
};

static void *on_device(const struct mirror *mirror, const void *pointer) {
    for (size_t i = 0; i < mirror->count; i++) {
        const struct device_memory *memory = &mirror->memory[i];
        const uintptr_t offset = (uintptr_t)pointer - (uintptr_t)memory->host->data;
        if (offset < memory->host->size) return mirror->allocations[i] + memory->shift + offset;
    }
    return NULL;
}

static void run_mirrored(const struct plan *plan, const struct operands *host, const struct mirror *mirror,
                         struct gpu_stream *stream) {
    struct operands operands = {.x = on_device(mirror, host->x),
                                .w = on_device(mirror, host->w),
                                .y = on_device(mirror, host->y),
                                .scale = on_device(mirror, host->scale),
                                .bias = on_device(mirror, host->bias),
                                .residual = on_device(mirror, host->residual),
                                .out = on_device(mirror, host->out),
                                .bias_gradient = on_device(mirror, host->bias_gradient),
                                .workspace = allocate_poisoned(stream, plan_workspace_size(plan)),
                                .team = {.threads = 1, .stream = stream}};
    void *packed = plan->problem.constant_filter ? allocate_poisoned(stream, plan->packed_size) : NULL;
    if (packed) {
        plan->functions->pack(plan, operands.w, packed, &operands.team);
        operands.w = packed;
    }
    plan_run(plan, &operands);
    gpu_release(stream, packed);
    gpu_release(stream, operands.workspace);
}

convoy_status device_run(const struct plan *plan, struct operands operands,
                         const struct device_memory *memory, size_t count) {
    assert_true(count <= MOST_MEMORIES);
    struct mirror mirror = {memory, count, {NULL}};
    struct gpu_stream stream = gpu_stream_open(context.gpu.session, NULL);
    for (size_t i = 0; i < count; i++) {
        const struct guarded *host = memory[i].host;
        mirror.allocations[i] = host->size ? allocate_poisoned(&stream, memory[i].shift + host->size) : NULL;
        if (mirror.allocations[i])
            gpu_upload(&stream, mirror.allocations[i] + memory[i].shift, host->data, host->size);
    }
    if (stream.status == CONVOY_OK) run_mirrored(plan, &operands, &mirror, &stream);
    for (size_t i = 0; i < count; i++) {
        const struct guarded *host = memory[i].host;
        if (memory[i].is_result && mirror.allocations[i])
            gpu_download(&stream, host->data, mirror.allocations[i] + memory[i].shift, host->size);
        (void)gpu_wait(&stream);
        gpu_release(&stream, mirror.allocations[i]);
    }
    return gpu_stream_close(&stream);
}

struct plan *device_plan(const convoy_problem *layer, const char *solver, const char *configuration,
                         size_t workspace_limit) {
    struct context permissive = context;
    permissive.flags.allow_tf32 = true;
    const struct problem problem = canonical(layer);
    const struct recipe recipe = {
        1, {{solver_named(solver), configuration_named(solver_named(solver), configuration)}}};
    struct plan *plan = NULL;
    const char *reason = NULL;
    assert_non_null(recipe.steps[0].configuration);
    (void)recipe_plan(&recipe, &permissive, &problem, workspace_limit, &plan, &reason);
    return plan;
}

convoy_status device_run_on_zeros(const struct plan *plan) {
    const struct problem *problem = &plan->problem;
    assert_false(problem->has_scale || problem->has_residual);
    struct gpu_stream stream = gpu_stream_open(context.gpu.session, NULL);
    void *tensors[TENSORS + 1];
    for (enum tensor tensor = 0; tensor <= TENSORS; tensor++) {
        const size_t bytes =
            tensor < TENSORS ? (size_t)tensor_bytes(problem, tensor)
                             : (size_t)problem_epilogue_channels(problem) * dtype_size(problem->bias_type);
        tensors[tensor] = gpu_allocate(&stream, bytes);
        gpu_fill(&stream, tensors[tensor], 0, bytes);
    }
    const struct operands operands = {.x = tensors[TENSOR_X],
                                      .w = tensors[TENSOR_W],
                                      .y = tensors[TENSOR_Y],
                                      .bias = tensors[TENSORS],
                                      .out = tensors[problem_result(problem)],
                                      .bias_gradient = tensors[TENSORS],
                                      .workspace = gpu_allocate(&stream, plan_workspace_size(plan)),
                                      .team = {.threads = 1, .stream = &stream}};
    plan_run(plan, &operands);
    (void)gpu_wait(&stream);
    gpu_release(&stream, operands.workspace);
    for (enum tensor tensor = 0; tensor <= TENSORS; tensor++) gpu_release(&stream, tensors[tensor]);
    return gpu_stream_close(&stream);
}
