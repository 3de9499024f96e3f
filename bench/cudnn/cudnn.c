/* cuDNN as an implementation. Its ways are the engine configurations that its heuristics rank first. */
#include <inttypes.h>
#include <stdio.h>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "bench/cudnn/operation.h"
#include "bench/implementation.h"
#include "context/gpu/stream.h"

enum { MOST_RANKED = 96, MOST_NOTES = 32 };

/* Some of its engines add in f16 or by Fourier transforms, and are not to be left out for that. A layer that
 * was put to it wrongly is off by about 1. */
#define TOLERATED_ERROR 0.05

struct rival {
    struct implementation implementation;
    struct cudnn_functions cudnn;
    struct gpu_session *session;
    void *handle; /* on the default stream */
};

struct engine {
    struct runner runner;
    void *handle;
    struct batch batch;
    void *plan, *pack, *workspace;
};

static convoy_status run(struct runner *runner) {
    const struct engine *engine = (const struct engine *)runner;
    const struct cudnn_functions *cudnn = engine->batch.cudnn;
    const int error = cudnn->execute(engine->handle, engine->plan, engine->pack);
    return error ? FAIL(CONVOY_DEVICE_FAILURE, "%s failed: %s", runner->outcome.method,
                        cudnn->error_name(error))
                 : CONVOY_OK;
}

static void release(struct runner *runner) { batch_destroy(&((struct engine *)runner)->batch); }

static void *create_graph(struct engine *engine) {
    struct batch *batch = &engine->batch;
    void *operation = operation_create(batch, engine->runner.task);
    void *graph = batch_create(batch, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    batch_set_descriptor(batch, graph, CUDNN_ATTR_OPERATIONGRAPH_OPS, operation);
    batch_set(batch, graph, CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, 1, &engine->handle);
    return batch_finalize(batch, graph);
}

/* Returns how many it wrote. A mode that has nothing to say of the graph is no failure. */
static int64_t rank_configurations(struct batch *batch, void *graph, int mode, void *ranked[MOST_RANKED]) {
    if (batch->error) return 0;
    const int results = CUDNN_ATTR_ENGINEHEUR_RESULTS, type = CUDNN_TYPE_BACKEND_DESCRIPTOR;
    void *heuristics = batch_create(batch, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    batch_set_descriptor(batch, heuristics, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph);
    batch_set(batch, heuristics, CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, 1, &mode);
    batch_finalize(batch, heuristics);
    int64_t count = min64(batch_get(batch, heuristics, results, type, 0, NULL), MOST_RANKED);
    for (int64_t i = 0; i < count; i++) ranked[i] = batch_create(batch, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    if (count > 0) count = batch_get(batch, heuristics, results, type, count, ranked);
    batch->error = 0;
    return count;
}

static void *engine_of(struct batch *batch, void *configuration) {
    void *engine = batch_create(batch, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    batch_get(batch, configuration, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &engine);
    return engine;
}

static bool narrows_f32(struct batch *batch, void *configuration) {
    int notes[MOST_NOTES];
    const int64_t count = batch_get(batch, engine_of(batch, configuration), CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                    CUDNN_TYPE_NUMERICAL_NOTE, MOST_NOTES, notes);
    for (int64_t i = 0; i < count; i++)
        if (notes[i] == CUDNN_NUMERICAL_NOTE_TENSOR_CORE ||
            notes[i] == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS)
            return true;
    return false;
}

/* Null if there are not so many. Where Convoy keeps all the bits of f32, cuDNN must too. */
static void *find_configuration(struct batch *batch, void *graph, bool keeps_f32, int way) {
    static const int modes[] = {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK};
    for (size_t m = 0; m < COUNT_OF(modes); m++) {
        void *ranked[MOST_RANKED];
        const int64_t count = rank_configurations(batch, graph, modes[m], ranked);
        for (int64_t i = 0; i < count; i++)
            if (!(keeps_f32 && narrows_f32(batch, ranked[i])) && way-- == 0) return ranked[i];
    }
    return NULL;
}

static void create_plan(struct engine *engine, void *configuration, int way) {
    struct batch *batch = &engine->batch;
    void *plan = engine->plan = batch_create(batch, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    batch_set_descriptor(batch, plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration);
    batch_set(batch, plan, CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, 1, &engine->handle);
    batch_finalize(batch, plan);
    int64_t workspace_size = 0, index = 0;
    batch_get(batch, plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, &workspace_size);
    batch_get(batch, engine_of(batch, configuration), CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, 1,
              &index);
    engine->runner.outcome.workspace_size = (size_t)workspace_size;
    (void)snprintf(engine->runner.outcome.method, sizeof engine->runner.outcome.method,
                   "engine %" PRId64 ", ranked %d", index, way + 1);
}

static void create_pack(struct engine *engine, const struct task *task) {
    static const int64_t ids[TENSORS] = {TENSOR_X, TENSOR_W, TENSOR_Y};
    const convoy_args *args = &task->tensors;
    const bool transposed = task->layer.transposed;
    const void *pointers[TENSORS] = {transposed ? args->dy : args->x, args->w,
                                     transposed ? args->x : args->dy};
    pointers[problem_result(&task->problem)] = args->out;

    struct batch *batch = &engine->batch;
    void *pack = engine->pack = batch_create(batch, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    batch_set(batch, pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, TENSORS, pointers);
    batch_set(batch, pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, TENSORS, ids);
    batch_set(batch, pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1, &engine->workspace);
    batch_finalize(batch, pack);
}

/* The heuristics also rank engines that turn out not to build, fit or run. The first run loads the kernels.
 */
static bool make_ready(struct engine *engine, void *graph, int way) {
    struct runner *runner = &engine->runner;
    const bool keeps_f32 = runner->task->problem.types[TENSOR_X] == CONVOY_F32 && !runner->task->allow_tf32;
    void *configuration = find_configuration(&engine->batch, graph, keeps_f32, way);
    if (!configuration) return false;
    create_plan(engine, configuration, way);
    if (engine->batch.error || runner_allocate(runner, runner->outcome.workspace_size, &engine->workspace))
        return false;
    create_pack(engine, runner->task);
    return !engine->batch.error && run(runner) == CONVOY_OK;
}

static convoy_status prepare(struct runner *runner, int way) {
    if (!operation_is_possible(runner->task)) return CONVOY_UNSUPPORTED;
    const struct rival *rival = (const struct rival *)runner->implementation;
    struct engine *engine = (struct engine *)runner;
    engine->handle = rival->handle;
    engine->batch.cudnn = &rival->cudnn;
    void *graph = create_graph(engine);
    const int category = engine->batch.error / 1000 * 1000;
    if (engine->batch.error && category != CUDNN_STATUS_NOT_SUPPORTED)
        return FAIL(CONVOY_INVALID, "it refuses the layer: %s", rival->cudnn.error_name(engine->batch.error));
    return make_ready(engine, graph, way) ? gpu_wait(runner->task->stream) : CONVOY_UNSUPPORTED;
}

static void close_rival(struct implementation *implementation) {
    struct rival *rival = (struct rival *)implementation;
    struct gpu_stream stream = gpu_stream_open(rival->session, NULL);
    if (rival->handle) (void)rival->cudnn.destroy(rival->handle);
    (void)gpu_stream_close(&stream);
}

/* CUDA's runtime, which cuDNN is built on, takes up the primary context that it finds current. */
static convoy_status start(struct rival *rival) {
    struct gpu_stream stream = gpu_stream_open(rival->session, NULL);
    const int error = stream.status == CONVOY_OK ? rival->cudnn.create(&rival->handle) : 0;
    if (error)
        stream.status =
            FAIL(CONVOY_DEVICE_FAILURE, "cuDNN could not start: %s", rival->cudnn.error_name(error));
    const size_t version = rival->cudnn.version();
    (void)snprintf(rival->implementation.version, sizeof rival->implementation.version, "%zu.%zu.%zu",
                   version / 10000, version / 100 % 100, version % 100);
    return gpu_stream_close(&stream);
}

convoy_status implementation_open_cudnn(struct gpu_session *session, struct implementation **implementation) {
    struct rival *rival = memory_allocate(1, sizeof *rival);
    if (!rival) return CONVOY_OUT_OF_MEMORY;
    *rival = (struct rival){{prepare, run, .release = release, .close = close_rival,
                             .runner_size = sizeof(struct engine), .ways = MAX_WAYS,
                             .tolerated_error = TOLERATED_ERROR, .name = "cuDNN"},
                            .session = session};
    *implementation = &rival->implementation;
    const convoy_status status = cudnn_load(&rival->cudnn);
    return status == CONVOY_OK ? start(rival) : status;
}
