#include "onnxruntime/region.h"

#include <stdlib.h>
#include <string.h>

#include "onnx/patterns.h"
#include "onnx/translate.h"
#include "onnxruntime/plans.h"
#include "onnxruntime/reader.h"
#include "onnxruntime/threads.h"

/* The graph is made by the first call, since its context needs the number of threads. */
struct region {
    struct ort_compute_info info;
    struct session *session;
    struct onnx_model model; /* until there is a graph */
    struct onnx_node whole;  /* the runtime's node for the region, likewise */
    struct onnx_border border;
    int *positions;       /* of the graph's inputs among the node's */
    pthread_mutex_t lock; /* for making the graph and its plans, so that no two calls search at once */
    convoy_graph *graph;
    struct plans plans;
};

static ort_status *read_input(struct ort_kernel *kernel, int index, convoy_tensor *tensor,
                              const void **values) {
    const struct ort_value *value = NULL;
    struct onnx_shape shape = {0};
    ort_status *status = ort.KernelContext_GetInput(kernel, (size_t)index, &value);
    if (!status) status = read_shape(value, &shape);
    *tensor = (convoy_tensor){sizeof *tensor, .rank = shape.rank};
    memcpy(tensor->shape, shape.of, sizeof tensor->shape);
    return status ? status : ort.GetTensorData(value, values);
}

/* ---- Planning ---- */

/* A session can be given other weights than its model has, and only a call shows those. */
static ort_status *read_constants(struct region *region, struct ort_kernel *kernel) {
    ort_status *status = NULL;
    for (int i = 0; i < region->whole.input_count && !status; i++) {
        struct onnx_value *value = region->whole.inputs[i];
        if (value->constant && onnx_count(&value->shape) > 0)
            status = read_input(kernel, i, &(convoy_tensor){0}, &value->constant);
    }
    return status;
}

static ort_status *make_graph(struct region *region, struct ort_kernel *kernel) {
    ort_status *status = session_learn_threads(region->session);
    if (!status) status = read_constants(region, kernel);
    if (status) return status;
    onnx_join_patterns(&region->model);
    if (region->model.is_exhausted) return out_of_memory();
    char reason[ONNX_REASON_CAPACITY];
    const convoy_status made =
        onnx_translate(region->session->context, &region->model, &region->border, &region->graph, reason);
    if (made != CONVOY_OK) return failure(made, "%s", reason);
    onnx_model_close(&region->model);
    return NULL;
}

static ort_status *make_plan(struct region *region, struct ort_kernel *kernel, const convoy_tensor *inputs,
                             struct shaped_plan **shaped) {
    ort_status *status = region->graph ? NULL : make_graph(region, kernel);
    if (status) return status;
    convoy_graph_plan *plan = NULL;
    status = status_of(convoy_graph_plan_create(region->graph, inputs, NULL, NULL, &plan));
    session_count_planning(region->session);
    if (status) return status;
    *shaped = plans_add(&region->plans, inputs, plan);
    return *shaped ? NULL : out_of_memory();
}

static ort_status *get_plan(struct region *region, struct ort_kernel *kernel, const convoy_tensor *inputs,
                            struct shaped_plan **shaped) {
    *shaped = plans_find(&region->plans, inputs);
    if (*shaped) return NULL;
    pthread_mutex_lock(&region->lock);
    *shaped = plans_find(&region->plans, inputs);
    ort_status *status = *shaped ? NULL : make_plan(region, kernel, inputs, shaped);
    pthread_mutex_unlock(&region->lock);
    return status;
}

/* ---- Running ---- */

static ort_status *make_output(struct ort_kernel *kernel, const convoy_graph_plan *plan, int index,
                               void **values) {
    convoy_tensor tensor = {.size = sizeof tensor};
    struct ort_value *value = NULL;
    ort_status *status = status_of(convoy_graph_plan_output(plan, (size_t)index, &tensor));
    if (!status)
        status =
            ort.KernelContext_GetOutput(kernel, (size_t)index, tensor.shape, (size_t)tensor.rank, &value);
    return status ? status : ort.GetTensorMutableData(value, values);
}

static ort_status *run_plan(const struct region *region, struct ort_kernel *kernel,
                            const struct shaped_plan *shaped, convoy_graph_args *args) {
    struct ort_allocator *allocator = NULL;
    args->workspace_size = convoy_graph_plan_workspace_size(shaped->plan);
    ort_status *status = ort.KernelContext_GetAllocator(kernel, region->session->memory, &allocator);
    if (status) return status;
    status = ort.AllocatorAlloc(allocator, args->workspace_size, &args->workspace);
    if (!status) status = status_of(convoy_graph_plan_run(shaped->plan, args));
    if (!status) session_count_calls(shaped->convolutions);
    if (args->workspace) ort.ReleaseStatus(ort.AllocatorFree(allocator, args->workspace));
    ort.ReleaseAllocator(allocator);
    return status;
}

/* `addresses` is room for those of the inputs, and then those of the outputs. */
static ort_status *compute_with(struct region *region, struct ort_kernel *kernel, convoy_tensor *tensors,
                                void **addresses) {
    const void **inputs = (const void **)addresses;
    void **outputs = addresses + region->border.input_count;
    struct shaped_plan *shaped = NULL;
    ort_status *status = NULL;
    for (int i = 0; i < region->border.input_count && !status; i++)
        status = read_input(kernel, region->positions[i], &tensors[i], &inputs[i]);
    if (!status) status = get_plan(region, kernel, tensors, &shaped);
    if (!shaped) return status;
    for (int i = 0; i < region->border.output_count && !status; i++)
        status = make_output(kernel, shaped->plan, i, &outputs[i]);
    if (!status)
        status = run_plan(region, kernel, shaped,
                          &(convoy_graph_args){sizeof(convoy_graph_args), inputs, .outputs = outputs});
    shaped_plan_release(shaped);
    return status;
}

static ort_status *compute(struct ort_compute_info *info, void *state, struct ort_kernel *kernel) {
    (void)state;
    struct region *region = (struct region *)info;
    const size_t inputs = (size_t)region->border.input_count;
    convoy_tensor *tensors = calloc(inputs + 1, sizeof *tensors);
    void **addresses = calloc(inputs + (size_t)region->border.output_count, sizeof *addresses);
    threads_use(kernel);
    ort_status *status =
        tensors && addresses ? compute_with(region, kernel, tensors, addresses) : out_of_memory();
    threads_use(NULL);
    free(tensors);
    free(addresses);
    return status;
}

/* ---- Its life ---- */

static ort_status *create_state(struct ort_compute_info *info, void *context, void **state) {
    (void)context;
    *state = info;
    return NULL;
}

static void release_state(struct ort_compute_info *info, void *state) { (void)info, (void)state; }

static ort_status *find_border(struct region *region) {
    const struct onnx_node *whole = &region->whole;
    struct onnx_border *border = &region->border;
    *border = (struct onnx_border){.outputs = whole->outputs, .output_count = whole->output_count};
    border->inputs = onnx_allocate(&region->model, (size_t)whole->input_count, sizeof(struct onnx_value *));
    if (!border->inputs) return out_of_memory();
    region->positions = calloc((size_t)whole->input_count + 1, sizeof *region->positions);
    for (int i = 0; region->positions && i < whole->input_count; i++) {
        if (whole->inputs[i]->constant) continue;
        region->positions[border->input_count] = i;
        border->inputs[border->input_count++] = whole->inputs[i];
    }
    for (int i = 0; i < whole->output_count; i++) whole->outputs[i]->is_output = true;
    region->plans.input_count = border->input_count;
    return region->positions ? NULL : out_of_memory();
}

ort_status *region_create(struct session *session, const struct ort_graph *graph,
                          const struct ort_node *fused, struct ort_compute_info **info) {
    struct region *region = malloc(sizeof *region);
    *info = (struct ort_compute_info *)region;
    if (!region) return out_of_memory();
    *region = (struct region){{ORT_VERSION, create_state, compute, release_state},
                              session,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .plans.lock = PTHREAD_MUTEX_INITIALIZER};
    struct reader reader = {.model = &region->model};
    (void)read_graph(&reader, graph);
    read_node(&reader, fused, &region->whole);
    if (reader.status) return reader.status;
    for (int n = 0; n < region->model.node_count; n++) region->model.nodes[n].reason = NULL;
    return find_border(region);
}

void region_destroy(struct ort_compute_info *info) {
    struct region *region = (struct region *)info;
    if (!region) return;
    plans_close(&region->plans);
    convoy_graph_destroy(region->graph);
    onnx_model_close(&region->model);
    pthread_mutex_destroy(&region->lock);
    free(region->positions);
    free(region);
}
