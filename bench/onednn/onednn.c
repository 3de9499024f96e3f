/* oneDNN as a contestant, through its C API. */
#include <omp.h>
#include <oneapi/dnnl/dnnl_debug.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "bench/contestant.h"
#include "bench/onednn/geometry.h"

/* A way is any combination of these. */
enum { WINOGRAD = 1, FEWER_AXES = 2, PLAIN_FILTER = 4, WAYS = 8 };

enum { MAX_ARGUMENTS = 5 }; /* x, w, y, the bias and the scratchpad */

struct library {
    struct contestant contestant;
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

struct prepared {
    struct runner runner;
    const struct library *library;
    struct step convolution;
    struct step reorder; /* of the filter or its gradient; has no primitive if the two layouts are one */
    bool reorders_before, reorders_after; /* as a part of each run */
    void *packed_w, *scratchpad;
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

static convoy_status run(struct runner *runner) {
    const struct prepared *prepared = (const struct prepared *)runner;
    dnnl_status_t status = dnnl_success;
    if (prepared->reorders_before) status = step_run(&prepared->reorder, prepared->library);
    if (status == dnnl_success) status = step_run(&prepared->convolution, prepared->library);
    if (status == dnnl_success && prepared->reorders_after)
        status = step_run(&prepared->reorder, prepared->library);
    return translate(status);
}

static convoy_status reorder(struct runner *runner) {
    const struct prepared *prepared = (const struct prepared *)runner;
    return translate(step_run(&prepared->reorder, prepared->library));
}

static void destroy(struct runner *runner) {
    struct prepared *prepared = (struct prepared *)runner;
    step_destroy(&prepared->convolution);
    step_destroy(&prepared->reorder);
    memory_free(prepared->packed_w);
    memory_free(prepared->scratchpad);
    memory_free(prepared);
}

/* Binds the filter or its gradient, by way of a copy if the primitive wants a layout of its own. */
static dnnl_status_t bind_filter(struct prepared *prepared, const struct task *task,
                                 const struct geometry *geometry, const_dnnl_primitive_desc_t choice) {
    dnnl_engine_t engine = prepared->library->engine;
    const bool is_result = geometry->pass == CONVOY_BACKWARD_FILTER;
    const int argument = is_result ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS;
    const void *plain = is_result ? task->tensors.out : task->tensors.w;
    const_dnnl_memory_desc_t layout = dnnl_primitive_desc_query_md(choice, dnnl_query_exec_arg_md, argument);
    if (dnnl_memory_desc_equal(layout, geometry->plain_w))
        return step_bind(&prepared->convolution, engine, argument, layout, plain);

    void *packed = prepared->packed_w = memory_allocate_buffer(dnnl_memory_desc_get_size(layout));
    if (!packed) return dnnl_out_of_memory;
    dnnl_status_t status = step_bind(&prepared->convolution, engine, argument, layout, packed);
    if (status != dnnl_success) return status;
    if (is_result) {
        prepared->reorders_after = task->time_packing;
        if (!task->time_packing) prepared->runner.deliver = reorder;
        return create_reorder(engine, layout, packed, geometry->plain_w, plain, &prepared->reorder);
    }
    prepared->reorders_before = task->time_packing;
    status = create_reorder(engine, geometry->plain_w, plain, layout, packed, &prepared->reorder);
    return status == dnnl_success ? step_run(&prepared->reorder, prepared->library) : status;
}

static dnnl_status_t bind_tensors(struct prepared *prepared, const struct task *task,
                                  const struct geometry *geometry, const_dnnl_primitive_desc_t choice) {
    const_dnnl_memory_desc_t scratchpad = dnnl_primitive_desc_query_md(choice, dnnl_query_scratchpad_md, 0);
    prepared->runner.workspace_size = dnnl_memory_desc_get_size(scratchpad);
    prepared->scratchpad = memory_allocate_buffer(prepared->runner.workspace_size);
    if (!prepared->scratchpad) return dnnl_out_of_memory;

    const convoy_args *tensors = &task->tensors;
    const struct binding {
        int argument;
        const_dnnl_memory_desc_t layout;
        const void *data;
    } bindings[][3] = {
        [CONVOY_FORWARD] = {{DNNL_ARG_SRC, geometry->x, tensors->x},
                            {DNNL_ARG_DST, geometry->y, tensors->out},
                            {DNNL_ARG_BIAS, geometry->bias, tensors->bias}},
        [CONVOY_BACKWARD_DATA] = {{DNNL_ARG_DIFF_SRC, geometry->x, tensors->out},
                                  {DNNL_ARG_DIFF_DST, geometry->y, tensors->dy}},
        [CONVOY_BACKWARD_FILTER] = {{DNNL_ARG_SRC, geometry->x, tensors->x},
                                    {DNNL_ARG_DIFF_DST, geometry->y, tensors->dy},
                                    {DNNL_ARG_DIFF_BIAS, geometry->bias, tensors->bias_gradient}},
    };
    struct step *step = &prepared->convolution;
    dnnl_engine_t engine = prepared->library->engine;
    dnnl_status_t status = step_bind(step, engine, DNNL_ARG_SCRATCHPAD, scratchpad, prepared->scratchpad);
    for (int i = 0; i < 3 && status == dnnl_success; i++) {
        const struct binding *binding = &bindings[geometry->pass][i];
        if (binding->layout)
            status = step_bind(step, engine, binding->argument, binding->layout, binding->data);
    }
    return status == dnnl_success ? bind_filter(prepared, task, geometry, choice) : status;
}

static dnnl_status_t build(struct prepared *prepared, const struct task *task,
                           const struct geometry *geometry, int way) {
    dnnl_primitive_desc_t choice = NULL;
    dnnl_status_t status = geometry_choose(geometry, prepared->library->engine, way & WINOGRAD,
                                           way & PLAIN_FILTER ? geometry->plain_w : geometry->any_w, &choice);
    if (status != dnnl_success) return status;

    const char *name = "";
    status = dnnl_primitive_desc_query(choice, dnnl_query_impl_info_str, 0, (void *)&name);
    (void)snprintf(prepared->runner.method, sizeof prepared->runner.method, "%s%s%s", name,
                   way & FEWER_AXES ? ", fewer axes" : "", way & PLAIN_FILTER ? ", plain filter" : "");
    /* Reference code accepts anything and takes minutes, so only the usual way may fall back on it. */
    if (status == dnnl_success && way != 0 && strstr(name, "ref:")) status = dnnl_unimplemented;
    if (status == dnnl_success) status = dnnl_primitive_create(&prepared->convolution.primitive, choice);
    if (status == dnnl_success) status = bind_tensors(prepared, task, geometry, choice);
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

static convoy_status prepare(struct contestant *contestant, const struct task *task, int way,
                             struct runner **runner) {
    int64_t out_size[3] = {0};
    const convoy_status valid = convoy_problem_output_size(&task->layer, out_size);
    if (valid != CONVOY_OK) return valid;
    const int skipped = way & FEWER_AXES ? idle_axes(&task->layer, out_size) : 0;
    if ((way & FEWER_AXES && skipped == 0) || (way & PLAIN_FILTER && !task->time_packing))
        return translate(dnnl_unimplemented);

    struct prepared *prepared = memory_allocate(1, sizeof *prepared);
    if (!prepared) return CONVOY_OUT_OF_MEMORY;
    prepared->runner = (struct runner){.run = run, .destroy = destroy};
    prepared->library = (const struct library *)contestant;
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

static void close_library(struct contestant *contestant) {
    struct library *library = (struct library *)contestant;
    if (library->stream) (void)dnnl_stream_destroy(library->stream);
    if (library->engine) (void)dnnl_engine_destroy(library->engine);
    memory_free(library);
}

convoy_status contestant_open_onednn(int threads, struct contestant **contestant) {
    struct library *library = memory_allocate(1, sizeof *library);
    if (!library) return CONVOY_OUT_OF_MEMORY;
    library->threads = threads;
    library->contestant =
        (struct contestant){.prepare = prepare, .close = close_library, .ways = WAYS, .name = "oneDNN"};
    const dnnl_version_t *version = dnnl_version();
    (void)snprintf(library->contestant.version, sizeof library->contestant.version, "%d.%d.%d",
                   version->major, version->minor, version->patch);

    dnnl_status_t status = dnnl_engine_create(&library->engine, dnnl_cpu, 0);
    if (status == dnnl_success)
        status = dnnl_stream_create(&library->stream, library->engine, dnnl_stream_default_flags);
    if (status == dnnl_success)
        *contestant = &library->contestant;
    else
        close_library(&library->contestant);
    return translate(status);
}
