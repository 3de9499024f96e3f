#include "test/graph/sketch.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "api/handles.h"
#include "base/arithmetic.h"
#include "base/hash.h"
#include "base/text/append.h"
#include "context/gpu/stream.h"
#include "find/verify/random.h"
#include "test/support/guarded.h"

struct tally sketch_tally;

struct sketch *sketch_create(uint64_t seed) {
    struct sketch *sketch = calloc(1, sizeof *sketch);
    assert_non_null(sketch);
    sketch->seed = seed;
    return sketch;
}

void sketch_destroy(struct sketch *sketch) {
    for (int32_t n = 1; n <= sketch->last; n++) {
        free(sketch->exact[n].elements);
        free((void *)sketch->nodes[n].values);
    }
    free(sketch);
}

int64_t sketch_draw(struct sketch *sketch, int64_t least, int64_t most) {
    return least + (int64_t)(splitmix_next(&sketch->seed) % (uint64_t)(most - least + 1));
}

/* ---- Drawing it ---- */

static double draw_element(struct sketch *sketch, enum data data, int64_t index, int64_t count) {
    static const double not_finite[] = {NAN, INFINITY, -INFINITY};
    const double noise = (double)sketch_draw(sketch, -100000, 100000) / 100000;
    const bool is_rare = sketch_draw(sketch, 0, count) < 2;
    switch (data) {
    case DATA_POSITIVE: return 1 + noise / 2;
    case DATA_MASKED: return index / 37 % 3 == 0 ? noise : 0;
    case DATA_OFFSET: return 1000 + noise;
    case DATA_SPIKED: return is_rare ? 3e4 * noise : noise / 100;
    case DATA_NOT_FINITE: return is_rare ? not_finite[sketch_draw(sketch, 0, 2)] : noise;
    default: return noise;
    }
}

static int32_t append(struct sketch *sketch, convoy_node node) {
    assert_true(sketch->last + 1 < MOST_NODES);
    node.size = sizeof node;
    node.inputs = sketch->inputs[++sketch->last];
    sketch->nodes[sketch->last] = node;
    return sketch->last;
}

static void set_element(struct sketch *sketch, int32_t n, int64_t index, double value) {
    const convoy_node *node = &sketch->nodes[n];
    element_store((enum convoy_dtype)node->dtype, (void *)node->values, index, value);
    sketch->exact[n].elements[index].value =
        element_load((enum convoy_dtype)node->dtype, node->values, index);
}

static int32_t add_source(struct sketch *sketch, convoy_node node, struct exact_tensor shape, enum data data,
                          double size) {
    const int64_t count = exact_count(&shape);
    const double middle = node.dtype == CONVOY_U8 ? 128 : 0;
    if (dtype_is_integer(node.dtype)) size *= 128;
    node.rank = shape.rank;
    memcpy(node.shape, shape.shape, sizeof node.shape);
    node.values = calloc((size_t)count + 1, sizeof(float));
    shape.elements = calloc((size_t)count + 1, sizeof *shape.elements);
    const int32_t n = append(sketch, node);
    sketch->exact[n] = shape;
    for (int64_t i = 0; i < count; i++)
        set_element(sketch, n, i, middle + size * draw_element(sketch, data, i, count));
    return n;
}

static convoy_tensor draw_layout(struct sketch *sketch, const struct exact_tensor *shape, int32_t layout,
                                 bool is_dense) {
    convoy_tensor tensor = {sizeof tensor, shape->rank, .layout = layout};
    memcpy(tensor.shape, shape->shape, sizeof tensor.shape);
    int order[CONVOY_MAX_RANK] = {0, 1, 2, 3, 4, 5};
    for (int a = 1; a < shape->rank; a++) {
        const int other = layout == CONVOY_STRIDED                  ? (int)sketch_draw(sketch, 0, a)
                          : layout == CONVOY_CHANNELS_LAST && a > 1 ? a - 1
                                                                    : a;
        order[a] = order[other];
        order[other] = a;
    }
    for (int64_t i = shape->rank - 1, stride = 1; i >= 0; i--) {
        const bool is_odd = layout == CONVOY_STRIDED && !is_dense && sketch_draw(sketch, 0, 3) == 0;
        tensor.strides[order[i]] = is_odd && sketch_draw(sketch, 0, 1) ? -stride : stride;
        stride *= max64(shape->shape[order[i]], 1) + is_odd;
    }
    return tensor;
}

int32_t sketch_input(struct sketch *sketch, int32_t dtype, struct exact_tensor shape, enum data data,
                     int32_t layout) {
    sketch->given[sketch->input_count++] = draw_layout(sketch, &shape, layout, false);
    return add_source(sketch, NODE(INPUT, .dtype = dtype), shape, data, 1);
}

int32_t sketch_constant(struct sketch *sketch, int32_t dtype, struct exact_tensor shape, enum data data,
                        double size) {
    return add_source(sketch, NODE(CONSTANT, .dtype = dtype), shape, data, size);
}

int32_t sketch_add(struct sketch *sketch, convoy_node node, const int32_t *inputs, int count) {
    node.input_count = count;
    if (!node.dtype) node.dtype = sketch->nodes[inputs[0]].dtype;
    const int32_t n = append(sketch, node);
    memcpy(sketch->inputs[n], inputs, (size_t)count * sizeof *inputs);
    sketch->exact[n] = exact_result(&sketch->nodes[n], sketch->exact);
    return n;
}

int32_t sketch_layer(struct sketch *sketch, int32_t x, int64_t channels, int64_t taps, int64_t stride,
                     int64_t groups) {
    struct exact_tensor w = {sketch->exact[x].rank,
                             .shape = {channels, sketch->exact[x].shape[1] / groups, taps, taps, taps}};
    const double size = 3 * sqrt((double)channels / (double)exact_count(&w)) / 2;
    const int32_t filter = sketch_constant(sketch, sketch->nodes[x].dtype, w, DATA_NOISE, size);
    const int64_t pad = taps / 2;
    return ADD(sketch,
               NODE(CONVOLUTION, .groups = groups, .stride = {stride, stride, stride},
                    .pad_begin = {pad, pad, pad}, .pad_end = {pad, pad, pad}),
               x, filter);
}

int32_t sketch_batch_norm(struct sketch *sketch, int32_t x) {
    int32_t inputs[5] = {x};
    for (int i = 1; i < 5; i++)
        inputs[i] = sketch_constant(sketch, CONVOY_F32, SHAPE(sketch->exact[x].shape[1]),
                                    i == 1 || i == 4 ? DATA_POSITIVE : DATA_NOISE, 1);
    return sketch_add(sketch, NODE(BATCH_NORM, .epsilon = 1e-5), inputs, 5);
}

void sketch_output(struct sketch *sketch, int32_t node, int32_t layout) {
    sketch->layouts[sketch->output_count] = draw_layout(sketch, &sketch->exact[node], layout, true);
    sketch->outputs[sketch->output_count++] = node;
}

void sketch_change(struct sketch *sketch, int32_t node, int64_t index, double value) {
    set_element(sketch, node, index, value);
    for (int32_t n = node + 1; n <= sketch->last; n++) {
        if (sketch->nodes[n].input_count == 0) continue;
        free(sketch->exact[n].elements);
        sketch->exact[n] = exact_result(&sketch->nodes[n], sketch->exact);
    }
}

convoy_graph *sketch_build(const struct sketch *sketch, convoy_context *context) {
    convoy_graph *graph = NULL;
    assert_ok(convoy_graph_create(context, &graph));
    for (int32_t n = 1, number = 0; n <= sketch->last; n++) {
        assert_ok(convoy_graph_add(graph, &sketch->nodes[n], &number));
        assert_int_equal(number, n);
    }
    assert_ok(convoy_graph_finish(graph, sketch->outputs, sketch->output_count));
    return graph;
}

convoy_graph_plan *sketch_plan(const struct sketch *sketch, convoy_graph *graph,
                               const convoy_plan_options *options) {
    convoy_graph_plan *plan = NULL;
    assert_ok(convoy_graph_plan_create(graph, sketch->given, sketch->layouts, options, &plan));
    return plan;
}

/* ---- Running it ---- */

/* A tensor's memory on the host, and its copy on a GPU. */
struct placed {
    struct guarded host;
    char *device;
    ptrdiff_t origin; /* in bytes */
    uint64_t hash;
};

static int64_t offset_of(const struct exact_tensor *exact, const convoy_tensor *tensor, int64_t index) {
    int64_t at[CONVOY_MAX_RANK], offset = 0;
    exact_locate(exact, index, at);
    for (int a = 0; a < exact->rank; a++) offset += at[a] * tensor->strides[a];
    return offset;
}

static struct placed place(const convoy_tensor *tensor, size_t each, bool faults_after_end) {
    int64_t before = 0, after = 1;
    for (int a = 0; a < tensor->rank; a++)
        *(tensor->strides[a] < 0 ? &before : &after) +=
            abs64(tensor->strides[a]) * max64(tensor->shape[a] - 1, 0);
    return (struct placed){guarded_create((size_t)(before + after) * each, faults_after_end),
                           .origin = before * (ptrdiff_t)each};
}

static void *send(struct placed *placed, struct gpu_stream *stream) {
    placed->hash = hash_bytes(HASH_START, placed->host.data, placed->host.size);
    if (!stream->session) return (char *)placed->host.data + placed->origin;
    placed->device = gpu_allocate(stream, placed->host.size);
    gpu_upload(stream, placed->device, placed->host.data, placed->host.size);
    assert_ok(gpu_wait(stream));
    return placed->device + placed->origin;
}

static void fetch(const struct placed *placed, struct gpu_stream *stream) {
    if (placed->device) gpu_download(stream, placed->host.data, placed->device, placed->host.size);
    if (placed->device) gpu_release(stream, placed->device);
    assert_true(guarded_is_intact(&placed->host));
}

static void check_output(const struct sketch *sketch, int index, const void *found) {
    const int32_t n = sketch->outputs[index];
    const struct exact_tensor *exact = &sketch->exact[n];
    for (int64_t i = 0; i < exact_count(exact); i++) {
        const double value = element_load((enum convoy_dtype)sketch->nodes[n].dtype, found,
                                          offset_of(exact, &sketch->layouts[index], i));
        sketch_tally.checked++;
        sketch_tally.open += !(exact->elements[i].error < 0.1 * (1 + fabs(exact->elements[i].value))) &&
                             !isnan(exact->elements[i].value);
        if (!estimate_admits(exact->elements[i], value))
            fail_msg("element %" PRId64 " of node %d is %.9g, but must be %.9g within %.3g", i, n, value,
                     exact->elements[i].value, exact->elements[i].error);
    }
}

static struct placed place_output(const struct sketch *sketch, const convoy_graph_plan *plan, int index) {
    const convoy_tensor *wanted = &sketch->layouts[index];
    convoy_tensor told = {.size = sizeof told};
    assert_ok(convoy_graph_plan_output(plan, (size_t)index, &told));
    assert_int_equal(told.rank, wanted->rank);
    for (int a = 0; a < told.rank; a++) {
        assert_int_equal(told.shape[a], wanted->shape[a]);
        if (told.shape[a] > 1 && exact_count(&sketch->exact[sketch->outputs[index]]) > 0)
            assert_int_equal(told.strides[a], wanted->strides[a]);
    }
    return place(wanted, dtype_size((enum convoy_dtype)sketch->nodes[sketch->outputs[index]].dtype),
                 (sketch->seed + (uint64_t)index) % 2);
}

static struct placed place_input(const struct sketch *sketch, int32_t n, const convoy_tensor *tensor) {
    const enum convoy_dtype type = (enum convoy_dtype)sketch->nodes[n].dtype;
    const struct placed placed = place(tensor, dtype_size(type), (sketch->seed + (uint64_t)n) % 2);
    for (int64_t i = 0; i < exact_count(&sketch->exact[n]); i++)
        element_store(type, (char *)placed.host.data + placed.origin, offset_of(&sketch->exact[n], tensor, i),
                      sketch->exact[n].elements[i].value);
    return placed;
}

uint64_t sketch_run(const struct sketch *sketch, const convoy_context *context, const convoy_graph_plan *plan,
                    graph_runner run) {
    struct gpu_stream stream = gpu_stream_open(context->context.gpu.session, NULL);
    struct placed placed[MOST_NODES];
    void *pointers[MOST_NODES];
    int count = 0;
    for (int32_t n = 1; n <= sketch->last; n++)
        if (sketch->nodes[n].operation == CONVOY_OP_INPUT)
            placed[count] = place_input(sketch, n, &sketch->given[count]), count++;
    const int inputs = count;
    for (int i = 0; i < sketch->output_count; i++) placed[count++] = place_output(sketch, plan, i);
    const size_t workspace_size = convoy_graph_plan_workspace_size(plan);
    placed[count++] = (struct placed){.host = guarded_create(workspace_size + 1, true), .origin = 1};
    for (int i = 0; i < count; i++) pointers[i] = send(&placed[i], &stream);

    const convoy_status status = run(
        plan, &(convoy_graph_args){sizeof(convoy_graph_args), (const void *const *)pointers,
                                   pointers + inputs, pointers[count - 1], .workspace_size = workspace_size});
    uint64_t hash = HASH_START;
    for (int i = 0; i < count; i++) {
        fetch(&placed[i], &stream);
        const struct guarded *host = &placed[i].host;
        if (i < inputs) assert_int_equal(hash_bytes(HASH_START, host->data, host->size), placed[i].hash);
        if (i >= inputs && i < count - 1 && status == CONVOY_OK) {
            check_output(sketch, i - inputs, host->data);
            hash = hash_bytes(hash, host->data, host->size);
        }
        guarded_destroy(&placed[i].host);
    }
    (void)gpu_stream_close(&stream);
    return status == CONVOY_OK ? hash : 0;
}

static convoy_status run_or_fail(const convoy_graph_plan *plan, const convoy_graph_args *args) {
    assert_ok(convoy_graph_plan_run(plan, args));
    return CONVOY_OK;
}

const char *sketch_check(const struct sketch *sketch, convoy_context *context) {
    static char solvers[1 << 14];
    convoy_graph *graph = sketch_build(sketch, context);
    convoy_graph_plan *plan = sketch_plan(sketch, graph, NULL);
    convoy_graph_destroy(graph);
    solvers[0] = '\0';
    for (size_t i = 0; i < convoy_graph_plan_step_count(plan); i++) {
        convoy_step step = {.size = sizeof step};
        assert_ok(convoy_graph_plan_step(plan, i, &step));
        assert_true(step.node_count > 0);
        APPEND(solvers, "%s%s", i ? "; " : "", step.solver);
    }
    (void)sketch_run(sketch, context, plan, run_or_fail);
    convoy_graph_plan_destroy(plan);
    return solvers;
}
