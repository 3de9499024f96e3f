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
    bool is_timed;
};

/* A run is these steps. Those before the convolution bring its inputs, by enum tensor, into layouts of its
 * own, and the last brings its result back. A step that is not needed has no primitive. */
enum { CONVOLUTION = TENSORS, DELIVERY, STEPS };

struct prepared {
    struct runner runner;
    const struct library *library;
    struct geometry geometry;
    dnnl_primitive_desc_t choice;
    struct step steps[STEPS];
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

static convoy_status run(struct runner *runner) {
    const struct prepared *prepared = (const struct prepared *)runner;
    dnnl_status_t status = dnnl_success;
    for (int i = 0; i < STEPS && status == dnnl_success; i++)
        if (prepared->steps[i].is_timed) status = step_run(&prepared->steps[i], prepared->library);
    return translate(status);
}

static convoy_status deliver(struct runner *runner) {
    const struct prepared *prepared = (const struct prepared *)runner;
    return translate(step_run(&prepared->steps[DELIVERY], prepared->library));
}

static void release(struct runner *runner) {
    struct prepared *prepared = (struct prepared *)runner;
    for (const struct step *step = prepared->steps; step < prepared->steps + STEPS; step++) {
        for (int i = 0; i < step->argument_count; i++) (void)dnnl_memory_destroy(step->arguments[i].memory);
        (void)dnnl_primitive_destroy(step->primitive);
    }
    (void)dnnl_primitive_desc_destroy(prepared->choice);
    geometry_destroy(&prepared->geometry);
}

static dnnl_status_t bind_given(struct prepared *prepared, int argument, const_dnnl_memory_desc_t layout,
                                const void *data) {
    return step_bind(&prepared->steps[CONVOLUTION], prepared->library->engine, argument, layout, data);
}

static dnnl_status_t bind_new(struct prepared *prepared, int argument, const_dnnl_memory_desc_t layout,
                              void **data) {
    if (runner_allocate(&prepared->runner, dnnl_memory_desc_get_size(layout), data) != CONVOY_OK)
        return dnnl_out_of_memory;
    return bind_given(prepared, argument, layout, *data);
}

/* Binds one of the three tensors or its gradient, by way of a copy if the primitive wants a layout of its
 * own. */
static dnnl_status_t bind_tensor(struct prepared *prepared, const struct task *task, enum tensor tensor) {
    static const int arguments[][TENSORS] = {
        [CONVOY_FORWARD] = {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST},
        [CONVOY_BACKWARD_DATA] = {DNNL_ARG_DIFF_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DIFF_DST},
        [CONVOY_BACKWARD_FILTER] = {DNNL_ARG_SRC, DNNL_ARG_DIFF_WEIGHTS, DNNL_ARG_DIFF_DST}};
    static const enum tensor results[] = {
        [CONVOY_FORWARD] = TENSOR_Y, [CONVOY_BACKWARD_DATA] = TENSOR_X, [CONVOY_BACKWARD_FILTER] = TENSOR_W};
    const void *const inputs[TENSORS] = {task->tensors.x, task->tensors.w, task->tensors.dy};
    const bool is_result = tensor == results[task->layer.pass];
    const void *data = is_result ? task->tensors.out : inputs[tensor];
    const int argument = arguments[task->layer.pass][tensor];
    const_dnnl_memory_desc_t plain = prepared->geometry.plain[tensor];
    const_dnnl_memory_desc_t layout =
        dnnl_primitive_desc_query_md(prepared->choice, dnnl_query_exec_arg_md, argument);
    if (dnnl_memory_desc_equal(layout, plain)) return bind_given(prepared, argument, layout, data);

    void *copy = NULL;
    dnnl_status_t status = bind_new(prepared, argument, layout, &copy);
    if (status != dnnl_success) return status;
    struct step *reorder = &prepared->steps[is_result ? DELIVERY : (int)tensor];
    reorder->is_timed = tensor != TENSOR_W || task->time_packing;
    if (is_result) return create_reorder(prepared->library->engine, layout, copy, plain, data, reorder);
    status = create_reorder(prepared->library->engine, plain, data, layout, copy, reorder);
    return status == dnnl_success ? step_run(reorder, prepared->library) : status;
}

static dnnl_status_t build(struct prepared *prepared, const struct task *task) {
    const struct geometry *geometry = &prepared->geometry;
    const_dnnl_memory_desc_t scratchpad =
        dnnl_primitive_desc_query_md(prepared->choice, dnnl_query_scratchpad_md, 0);
    prepared->runner.outcome.workspace_size = dnnl_memory_desc_get_size(scratchpad);
    prepared->steps[CONVOLUTION].is_timed = true;

    dnnl_status_t status = dnnl_primitive_create(&prepared->steps[CONVOLUTION].primitive, prepared->choice);
    if (status == dnnl_success) status = bind_new(prepared, DNNL_ARG_SCRATCHPAD, scratchpad, &(void *){NULL});
    if (status == dnnl_success && geometry->bias)
        status = geometry->pass == CONVOY_FORWARD
                     ? bind_given(prepared, DNNL_ARG_BIAS, geometry->bias, task->tensors.bias)
                     : bind_given(prepared, DNNL_ARG_DIFF_BIAS, geometry->bias, task->tensors.bias_gradient);
    if (status == dnnl_success && geometry->scale)
        status = bind_given(prepared, DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS, geometry->scale,
                            task->tensors.scale);
    for (enum tensor tensor = 0; tensor < TENSORS && status == dnnl_success; tensor++)
        status = bind_tensor(prepared, task, tensor);
    return status;
}

/* How many of the outer spatial axes do nothing, as the height of a 1-D layer that is written as 2-D. */
static int idle_axes(const struct task *task) {
    const struct axis *first = &task->problem.axes[AXES - task->layer.spatial_rank], *axis = first;
    while (axis < &task->problem.axes[WIDTH] && axis->in == 1 && axis->taps == 1 && axis->out == 1 &&
           axis->pad == 0)
        axis++;
    return (int)(axis - first);
}

static convoy_status prepare(struct runner *runner, int way) {
    const struct task *task = runner->task;
    const int skipped = way & FEWER_AXES ? idle_axes(task) : 0;
    if ((way & FEWER_AXES && skipped == 0) || (way & PLAIN_FILTER && !task->time_packing) ||
        (way & REORDERED_IMAGES && task->layer.x_layout == CONVOY_CHANNELS_LAST))
        return translate(dnnl_unimplemented);

    struct prepared *prepared = (struct prepared *)runner;
    prepared->library = (const struct library *)runner->implementation;
    omp_set_num_threads(prepared->library->threads); /* a primitive is shaped for the count at its creation */
    const bool is_free[TENSORS] = {way & REORDERED_IMAGES, !(way & PLAIN_FILTER), way & REORDERED_IMAGES};
    const char *name = "";
    dnnl_status_t status = geometry_create(task, skipped, is_free, &prepared->geometry);
    if (status == dnnl_success)
        status = geometry_choose(&prepared->geometry, prepared->library->engine, way & WINOGRAD,
                                 &prepared->choice);
    if (status == dnnl_success)
        status = dnnl_primitive_desc_query(prepared->choice, dnnl_query_impl_info_str, 0, (void *)&name);
    (void)snprintf(runner->outcome.method, sizeof runner->outcome.method, "%s%s%s%s", name,
                   way & FEWER_AXES ? ", fewer axes" : "", way & PLAIN_FILTER ? ", plain filter" : "",
                   way & REORDERED_IMAGES ? ", reordered" : "");
    runner->is_reference = strstr(name, "ref:") || strstr(name, "ref_int8:");
    return translate(status == dnnl_success && !runner->is_reference ? build(prepared, task) : status);
}

/* ---- The library ---- */

static void close_library(struct implementation *implementation) {
    struct library *library = (struct library *)implementation;
    if (library->stream) (void)dnnl_stream_destroy(library->stream);
    if (library->engine) (void)dnnl_engine_destroy(library->engine);
}

convoy_status implementation_open_onednn(int threads, struct implementation **implementation) {
    struct library *library = memory_allocate(1, sizeof *library);
    if (!library) return CONVOY_OUT_OF_MEMORY;
    library->threads = threads;
    library->implementation = (struct implementation){prepare,       run,
                                                      deliver,       release,
                                                      close_library, .runner_size = sizeof(struct prepared),
                                                      .ways = WAYS,  .name = "oneDNN"};
    *implementation = &library->implementation;
    const dnnl_version_t *version = dnnl_version();
    (void)snprintf(library->implementation.version, sizeof library->implementation.version, "%d.%d.%d",
                   version->major, version->minor, version->patch);

    dnnl_status_t status = dnnl_engine_create(&library->engine, dnnl_cpu, 0);
    if (status == dnnl_success)
        status = dnnl_stream_create(&library->stream, library->engine, dnnl_stream_default_flags);
    return translate(status);
}
