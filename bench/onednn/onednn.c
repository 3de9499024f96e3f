/* oneDNN as an implementation, through its C API. */
#include <omp.h>
#include <oneapi/dnnl/dnnl_debug.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "bench/implementation.h"
#include "bench/onednn/geometry.h"

/* A way is any combination of these. */
enum { WINOGRAD = 1, FEWER_AXES = 2, PLAIN_FILTER = 4, REORDERED_IMAGES = 8, WAYS = 16 };

enum { MAX_ARGUMENTS = 6 }; /* x, w, y, the bias, the scale and the scratchpad */

struct library {
    struct implementation implementation;
    dnnl_engine_t engine;
    dnnl_stream_t stream;
    int threads;
};

/* A primitive, and the memory objects that it runs on. */
struct step {
    dnnl_primitive_t primitive;
    dnnl_exec_arg_t arguments[MAX_ARGUMENTS];
    int argument_count;
};

/* A tensor in the primitive's own layout. It is all zeros if that is the caller's layout too. */
struct copy {
    void *data;
    struct step reorder; /* from the caller's tensor, or to it for a result */
    enum moment { OUTSIDE_RUNS, BEFORE_EACH_RUN, AFTER_EACH_RUN } moment;
};

struct prepared {
    struct runner runner;
    const struct library *library;
    struct step convolution;
    struct copy copies[TENSORS];
    void *scratchpad;
};

static convoy_status translate(dnnl_status_t status) {
    if (status == dnnl_success) return CONVOY_OK;
    error_set("oneDNN answered \"%s\"", dnnl_status2str(status));
    if (status == dnnl_unimplemented) return CONVOY_UNSUPPORTED;
    return status == dnnl_out_of_memory ? CONVOY_OUT_OF_MEMORY : CONVOY_DEVICE_FAILURE;
}

/* ---- Steps ---- */

static dnnl_status_t step_bind(struct step *step, dnnl_engine_t engine, int argument,
                               const_dnnl_memory_desc_t layout, const void *data) {
    dnnl_memory_t memory = NULL;
    const dnnl_status_t status = dnnl_memory_create(&memory, layout, engine, (void *)data);
    if (status == dnnl_success) step->arguments[step->argument_count++] = (dnnl_exec_arg_t){argument, memory};
    return status;
}

static dnnl_status_t step_run(const struct step *step, const struct library *library) {
    if (!step->primitive) return dnnl_success;
    omp_set_num_threads(library->threads);
    const dnnl_status_t status =
        dnnl_primitive_execute(step->primitive, library->stream, step->argument_count, step->arguments);
    return status == dnnl_success ? dnnl_stream_wait(library->stream) : status;
}

static void step_destroy(struct step *step) {
    for (int i = 0; i < step->argument_count; i++) (void)dnnl_memory_destroy(step->arguments[i].memory);
    if (step->primitive) (void)dnnl_primitive_destroy(step->primitive);
}

static dnnl_status_t create_reorder(dnnl_engine_t engine, const_dnnl_memory_desc_t from_layout,
                                    const void *from, const_dnnl_memory_desc_t to_layout, const void *to,
                                    struct step *step) {
    dnnl_primitive_desc_t choice = NULL;
    dnnl_status_t status =
        dnnl_reorder_primitive_desc_create(&choice, from_layout, engine, to_layout, engine, NULL);
    if (status != dnnl_success) return status;
    status = dnnl_primitive_create(&step->primitive, choice);
    (void)dnnl_primitive_desc_destroy(choice);
    if (status == dnnl_success) status = step_bind(step, engine, DNNL_ARG_FROM, from_layout, from);
    if (status == dnnl_success) status = step_bind(step, engine, DNNL_ARG_TO, to_layout, to);
    return status;
}

/* ---- Runners ---- */

static dnnl_status_t reorder_copies(const struct prepared *prepared, enum moment moment) {
    dnnl_status_t status = dnnl_success;
    for (enum tensor t = 0; t < TENSORS && status == dnnl_success; t++)
        if (prepared->copies[t].moment == moment)
            status = step_run(&prepared->copies[t].reorder, prepared->library);
    return status;
}

static convoy_status run(struct runner *runner) {
    const struct prepared *prepared = (const struct prepared *)runner;
    dnnl_status_t status = reorder_copies(prepared, BEFORE_EACH_RUN);
    if (status == dnnl_success) status = step_run(&prepared->convolution, prepared->library);
    if (status == dnnl_success) status = reorder_copies(prepared, AFTER_EACH_RUN);
    return translate(status);
}

static convoy_status deliver(struct runner *runner) {
    return translate(reorder_copies((const struct prepared *)runner, OUTSIDE_RUNS));
}

static void destroy(struct runner *runner) {
    struct prepared *prepared = (struct prepared *)runner;
    step_destroy(&prepared->convolution);
    for (enum tensor tensor = 0; tensor < TENSORS; tensor++) {
        step_destroy(&prepared->copies[tensor].reorder);
        memory_free(prepared->copies[tensor].data);
    }
    memory_free(prepared->scratchpad);
    memory_free(prepared);
}

/* Binds one of the three tensors or its gradient, by way of a copy if the primitive wants a layout of its
 * own. */
static dnnl_status_t bind_tensor(struct prepared *prepared, const struct task *task,
                                 const struct geometry *geometry, const_dnnl_primitive_desc_t choice,
                                 enum tensor tensor) {
    static const int arguments[][TENSORS] = {
        [CONVOY_FORWARD] = {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST},
        [CONVOY_BACKWARD_DATA] = {DNNL_ARG_DIFF_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DIFF_DST},
        [CONVOY_BACKWARD_FILTER] = {DNNL_ARG_SRC, DNNL_ARG_DIFF_WEIGHTS, DNNL_ARG_DIFF_DST}};
    static const enum tensor results[] = {
        [CONVOY_FORWARD] = TENSOR_Y, [CONVOY_BACKWARD_DATA] = TENSOR_X, [CONVOY_BACKWARD_FILTER] = TENSOR_W};
    const void *const inputs[TENSORS] = {task->tensors.x, task->tensors.w, task->tensors.dy};
    const bool is_result = tensor == results[geometry->pass];
    const void *data = is_result ? task->tensors.out : inputs[tensor];
    const int argument = arguments[geometry->pass][tensor];
    dnnl_engine_t engine = prepared->library->engine;
    const_dnnl_memory_desc_t plain = geometry->plain[tensor];
    const_dnnl_memory_desc_t layout = dnnl_primitive_desc_query_md(choice, dnnl_query_exec_arg_md, argument);
    if (dnnl_memory_desc_equal(layout, plain))
        return step_bind(&prepared->convolution, engine, argument, layout, data);

    struct copy *copy = &prepared->copies[tensor];
    copy->data = memory_allocate_buffer(dnnl_memory_desc_get_size(layout));
    if (!copy->data) return dnnl_out_of_memory;
    dnnl_status_t status = step_bind(&prepared->convolution, engine, argument, layout, copy->data);
    if (status != dnnl_success) return status;
    if (tensor != TENSOR_W || task->time_packing) copy->moment = is_result ? AFTER_EACH_RUN : BEFORE_EACH_RUN;
    if (is_result) {
        if (copy->moment == OUTSIDE_RUNS) prepared->runner.deliver = deliver;
        return create_reorder(engine, layout, copy->data, plain, data, &copy->reorder);
    }
    status = create_reorder(engine, plain, data, layout, copy->data, &copy->reorder);
    return status == dnnl_success ? step_run(&copy->reorder, prepared->library) : status;
}

static dnnl_status_t bind_arguments(struct prepared *prepared, const struct task *task,
                                    const struct geometry *geometry, const_dnnl_primitive_desc_t choice) {
    const_dnnl_memory_desc_t scratchpad = dnnl_primitive_desc_query_md(choice, dnnl_query_scratchpad_md, 0);
    prepared->runner.workspace_size = dnnl_memory_desc_get_size(scratchpad);
    prepared->scratchpad = memory_allocate_buffer(prepared->runner.workspace_size);
    if (!prepared->scratchpad) return dnnl_out_of_memory;

    struct step *step = &prepared->convolution;
    dnnl_engine_t engine = prepared->library->engine;
    dnnl_status_t status = step_bind(step, engine, DNNL_ARG_SCRATCHPAD, scratchpad, prepared->scratchpad);
    if (status == dnnl_success && geometry->bias)
        status =
            geometry->pass == CONVOY_FORWARD
                ? step_bind(step, engine, DNNL_ARG_BIAS, geometry->bias, task->tensors.bias)
                : step_bind(step, engine, DNNL_ARG_DIFF_BIAS, geometry->bias, task->tensors.bias_gradient);
    if (status == dnnl_success && geometry->scale)
        status = step_bind(step, engine, DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS, geometry->scale,
                           task->tensors.scale);
    for (enum tensor tensor = 0; tensor < TENSORS && status == dnnl_success; tensor++)
        status = bind_tensor(prepared, task, geometry, choice, tensor);
    return status;
}

static dnnl_status_t build(struct prepared *prepared, const struct task *task,
                           const struct geometry *geometry, int way) {
    const bool is_free[TENSORS] = {way & REORDERED_IMAGES, !(way & PLAIN_FILTER), way & REORDERED_IMAGES};
    dnnl_primitive_desc_t choice = NULL;
    dnnl_status_t status =
        geometry_choose(geometry, prepared->library->engine, way & WINOGRAD, is_free, &choice);
    if (status != dnnl_success) return status;

    const char *name = "";
    status = dnnl_primitive_desc_query(choice, dnnl_query_impl_info_str, 0, (void *)&name);
    (void)snprintf(prepared->runner.method, sizeof prepared->runner.method, "%s%s%s%s", name,
                   way & FEWER_AXES ? ", fewer axes" : "", way & PLAIN_FILTER ? ", plain filter" : "",
                   way & REORDERED_IMAGES ? ", reordered" : "");
    prepared->runner.is_reference = strstr(name, "ref:") || strstr(name, "ref_int8:");
    if (status == dnnl_success && !prepared->runner.is_reference) {
        status = dnnl_primitive_create(&prepared->convolution.primitive, choice);
        if (status == dnnl_success) status = bind_arguments(prepared, task, geometry, choice);
    }
    (void)dnnl_primitive_desc_destroy(choice);
    return status;
}

/* How many of the outer spatial axes do nothing, as the height of a 1-D layer that is written as 2-D. */
static int idle_axes(const convoy_problem *layer, const int64_t *out_size) {
    int axis = 0;
    while (axis < layer->spatial_rank - 1 && layer->in_size[axis] == 1 && layer->filter_size[axis] == 1 &&
           out_size[axis] == 1 && layer->pad_begin[axis] == 0)
        axis++;
    return axis;
}

static convoy_status prepare(struct implementation *implementation, const struct task *task, int way,
                             struct runner **runner) {
    int64_t out_size[3] = {0};
    const convoy_status valid = convoy_problem_output_size(&task->layer, out_size);
    if (valid != CONVOY_OK) return valid;
    const int skipped = way & FEWER_AXES ? idle_axes(&task->layer, out_size) : 0;
    if ((way & FEWER_AXES && skipped == 0) || (way & PLAIN_FILTER && !task->time_packing) ||
        (way & REORDERED_IMAGES && task->layer.x_layout == CONVOY_CHANNELS_LAST))
        return translate(dnnl_unimplemented);

    struct prepared *prepared = memory_allocate(1, sizeof *prepared);
    if (!prepared) return CONVOY_OUT_OF_MEMORY;
    prepared->runner = (struct runner){.run = run, .destroy = destroy};
    prepared->library = (const struct library *)implementation;
    omp_set_num_threads(prepared->library->threads); /* a primitive is shaped for the count at its creation */

    struct geometry geometry;
    dnnl_status_t status = geometry_create(&task->layer, out_size, skipped, &geometry);
    if (status == dnnl_success) status = build(prepared, task, &geometry, way);
    geometry_destroy(&geometry);
    if (status == dnnl_success)
        *runner = &prepared->runner;
    else
        destroy(&prepared->runner);
    return translate(status);
}

/* ---- The library ---- */

static void close_library(struct implementation *implementation) {
    struct library *library = (struct library *)implementation;
    if (library->stream) (void)dnnl_stream_destroy(library->stream);
    if (library->engine) (void)dnnl_engine_destroy(library->engine);
    memory_free(library);
}

convoy_status implementation_open_onednn(int threads, struct implementation **implementation) {
    struct library *library = memory_allocate(1, sizeof *library);
    if (!library) return CONVOY_OUT_OF_MEMORY;
    library->threads = threads;
    library->implementation =
        (struct implementation){.prepare = prepare, .close = close_library, .ways = WAYS, .name = "oneDNN"};
    const dnnl_version_t *version = dnnl_version();
    (void)snprintf(library->implementation.version, sizeof library->implementation.version, "%d.%d.%d",
                   version->major, version->minor, version->patch);

    dnnl_status_t status = dnnl_engine_create(&library->engine, dnnl_cpu, 0);
    if (status == dnnl_success)
        status = dnnl_stream_create(&library->stream, library->engine, dnnl_stream_default_flags);
    if (status == dnnl_success)
        *implementation = &library->implementation;
    else
        close_library(&library->implementation);
    return translate(status);
}
