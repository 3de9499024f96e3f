#include "test/faults/tours.h"

#include <convoy_group.h>
#include <string.h>

#include "api/handles.h"
#include "test/faults/lone_transport.h"
#include "test/graph/sketch.h"

enum { BUFFERS = TENSORS + 1 }; /* and the bias */

/* What a tour has made. */
struct visit {
    const struct setting *setting;
    bool is_rank;
    convoy_context *contexts[TOUR_DEVICES];
    int context_count;
    convoy_plan *plan;
    convoy_group *group;
    convoy_group_plan *group_plan;
    convoy_buffer *buffers[BUFFERS];
    convoy_ranks *ranks;
    convoy_graph *graph;
    convoy_graph_plan *graph_plan;
};

static void begin_call(void) {
    error_set("%s", "");
    fault_arm(true);
}

static bool end_call(const struct visit *visit, convoy_status status) {
    fault_arm(false);
    if (status == CONVOY_OK) return true;
    if (!fault_has_struck()) assert_ok(status);
    assert_string_not_equal(convoy_last_error(), "");
    const bool ends_job = visit->is_rank && status == CONVOY_DEVICE_FAILURE;
    if (visit->setting->kind == FAULT_ALLOCATION)
        assert_error(status, ends_job ? status : CONVOY_OUT_OF_MEMORY, "could not allocate");
    return false;
}

/* A lack of memory must leave no trace. A kernel that failed to build or load stays left out. */
static bool end_retry(const struct visit *visit, convoy_status status) {
    if (visit->setting->kind == FAULT_ALLOCATION) assert_ok(status);
    return status == CONVOY_OK;
}

/* Whether a call succeeds under the fault. */
#define ONCE(visit, call) (begin_call(), end_call(visit, call))

/* Or else when it is made again without. */
#define TWICE(visit, call) (ONCE(visit, call) || end_retry(visit, call))

static bool open_contexts(struct visit *visit) {
    for (int i = 0; i < TOUR_DEVICES && visit->setting->devices[i]; i++, visit->context_count++) {
        const convoy_context_options *options =
            CONTEXT_OPTIONS(.device = visit->setting->devices[i], .threads = 1, .log_level = CONVOY_LOG_NONE);
        if (!TWICE(visit, convoy_context_create(options, &visit->contexts[i]))) return false;
    }
    return true;
}

static void end_visit(struct visit *visit) {
    (void)ONCE(visit, convoy_ranks_leave(visit->ranks));
    fault_arm(true);
    convoy_plan_destroy(visit->plan);
    convoy_graph_destroy(visit->graph);
    convoy_graph_plan_destroy(visit->graph_plan);
    convoy_group_plan_destroy(visit->group_plan);
    for (int i = 0; i < BUFFERS; i++) convoy_buffer_destroy(visit->buffers[i]);
    convoy_group_destroy(visit->group);
    for (int i = 0; i < TOUR_DEVICES; i++) convoy_context_destroy(visit->contexts[i]);
    fault_arm(false);
}

/* ---- One device ---- */

static void run_plan(const struct visit *visit) {
    struct scene *scene = visit->setting->scene;
    const convoy_plan *plan = visit->plan;
    const size_t packed_size = convoy_plan_packed_filter_size(plan);
    convoy_args args = scene->args;
    args.workspace_size = convoy_plan_workspace_size(plan);
    args.workspace = stage_allocate(&scene->stage, args.workspace_size);
    void *packed_w = packed_size ? stage_allocate(&scene->stage, packed_size) : NULL;
    args.packed_w = packed_w;
    if (packed_w) args.w = NULL;
    if ((!packed_w || TWICE(visit, convoy_plan_pack_filter(plan, scene->args.w, packed_w, NULL))) &&
        TWICE(visit, convoy_plan_run(plan, &args)))
        assert_true(scene_is_right(scene));
    stage_release(&scene->stage, packed_w);
    stage_release(&scene->stage, args.workspace);
}

void tour_plan(const struct setting *setting) {
    struct visit visit = {.setting = setting};
    const convoy_plan_options *options = PLAN_OPTIONS(.constant_filter = 1);
    if (open_contexts(&visit) &&
        TWICE(&visit, convoy_plan_create(visit.contexts[0], &setting->scene->layer, options, &visit.plan)))
        run_plan(&visit);
    end_visit(&visit);
}

void tour_convolve(const struct setting *setting) {
    struct visit visit = {.setting = setting};
    struct scene *scene = setting->scene;
    if (open_contexts(&visit) &&
        TWICE(&visit, convoy_convolve(visit.contexts[0], &scene->layer, NULL, &scene->args)))
        assert_true(scene_is_right(scene));
    end_visit(&visit);
}

/* ---- A graph ---- */

static const struct visit *graph_visit;

/* The cache is made to seem tiny, so that its steps form chains. */
static struct sketch *draw_graph(convoy_context *context) {
    struct sketch *sketch = sketch_create(1);
    const int32_t x = sketch_input(sketch, CONVOY_F32, SHAPE(1, 4, 4, 3), DATA_NOISE, CONVOY_CHANNELS_FIRST);
    int32_t y = ADD(sketch, NODE(ADD), sketch_batch_norm(sketch, sketch_layer(sketch, x, 4, 1, 1, 1)), x);
    if (!context->context.gpu.session) {
        context->context.cpu.l2_bytes = 512;
        const int32_t gain =
            ADD(sketch, NODE(TANH), sketch_constant(sketch, CONVOY_F32, SHAPE(4), DATA_NOISE, 1));
        const int32_t gated =
            ADD(sketch, NODE(CLIP, .beta = 6), ADD(sketch, NODE(GROUP_NORM, .epsilon = 1), y, gain));
        const int32_t pooled = ADD(sketch, NODE(MAX_POOL, .rank = 2, .window = {1, 1}),
                                   ADD(sketch, NODE(LAYER_NORM, .axis = -1, .epsilon = 1), y));
        y = ADD(sketch, NODE(CONCATENATE, .axis = 1), gated, pooled, x);
    }
    sketch_output(sketch, y, CONVOY_CHANNELS_LAST);
    return sketch;
}

/* A run allocates nothing, so no such fault can strike in it. */
static convoy_status run_graph(const convoy_graph_plan *plan, const convoy_graph_args *args) {
    const bool had_struck = fault_has_struck();
    const bool has_run = TWICE(graph_visit, convoy_graph_plan_run(plan, args));
    if (graph_visit->setting->kind == FAULT_ALLOCATION && !graph_visit->contexts[0]->context.gpu.session)
        assert_true(fault_has_struck() == had_struck);
    return has_run ? CONVOY_OK : CONVOY_DEVICE_FAILURE;
}

static bool plan_graph(struct visit *visit, struct sketch *sketch) {
    if (!TWICE(visit, convoy_graph_create(visit->contexts[0], &visit->graph))) return false;
    for (int32_t n = 1, number = 0; n <= sketch->last; n++)
        if (!TWICE(visit, convoy_graph_add(visit->graph, &sketch->nodes[n], &number))) return false;
    sketch_change(sketch, 2, 0, 2);
    return TWICE(visit, convoy_graph_finish(visit->graph, sketch->outputs, sketch->output_count)) &&
           TWICE(visit, convoy_graph_set_constant(visit->graph, 2, sketch->nodes[2].values)) &&
           TWICE(visit, convoy_graph_plan_create(visit->graph, sketch->given, sketch->layouts, NULL,
                                                 &visit->graph_plan));
}

void tour_graph(const struct setting *setting) {
    struct visit visit = {.setting = setting};
    graph_visit = &visit;
    struct sketch *sketch = open_contexts(&visit) && visit.contexts[0] ? draw_graph(visit.contexts[0]) : NULL;
    if (sketch && plan_graph(&visit, sketch))
        (void)sketch_run(sketch, visit.contexts[0], visit.graph_plan, run_graph);
    end_visit(&visit);
    if (sketch) sketch_destroy(sketch);
    graph_visit = NULL;
}

/* ---- A group ---- */

static bool make_buffer(struct visit *visit, const struct trial *trial, int index) {
    convoy_buffer **buffer = &visit->buffers[index];
    const size_t bytes = trial->sizes[index];
    void *memory = NULL;
    if (!TWICE(visit, convoy_buffer_create(visit->group, "tensor", bytes, buffer))) return false;
    if (trial_is_result(&visit->setting->scene->problem, index)) return true;
    if (!TWICE(visit, convoy_buffer_write(*buffer, CONVOY_HOST, 0, bytes, &memory))) return false;
    memcpy(memory, trial->allocations[index], bytes);
    return TWICE(visit, convoy_buffer_commit(*buffer, memory, CONVOY_LATEST));
}

static bool fetch_result(const struct visit *visit, const struct trial *trial, int index) {
    const size_t bytes = trial->sizes[index];
    const void *memory = NULL;
    if (!TWICE(visit,
               convoy_buffer_read(visit->buffers[index], CONVOY_HOST, 0, bytes, CONVOY_LATEST, &memory)))
        return false;
    memcpy(trial->allocations[index], memory, bytes);
    return true;
}

static void run_group(struct visit *visit, const struct trial *trial) {
    const struct scene *scene = visit->setting->scene;
    const bool is_forward = scene->layer.pass == CONVOY_FORWARD;
    const convoy_plan_options *options = PLAN_OPTIONS(.constant_filter = is_forward);
    if (!TWICE(visit, convoy_group_create(visit->contexts, visit->context_count, NULL, &visit->group)) ||
        !TWICE(visit, convoy_group_plan_create(visit->group, &scene->layer, options, &visit->group_plan)))
        return;
    for (int i = 0; i < BUFFERS; i++)
        if (!make_buffer(visit, trial, i)) return;

    convoy_buffer *const *buffers = visit->buffers;
    convoy_group_args args = {.size = sizeof args, .x = buffers[TENSOR_X]};
    *(is_forward ? &args.w : &args.out) = buffers[TENSOR_W];
    *(is_forward ? &args.out : &args.dy) = buffers[TENSOR_Y];
    *(is_forward ? &args.bias : &args.bias_gradient) = buffers[TENSORS];
    if (!TWICE(visit, convoy_group_plan_run(visit->group_plan, &args))) return;
    for (int i = 0; i < BUFFERS; i++)
        if (trial_is_result(&scene->problem, i) && !fetch_result(visit, trial, i)) return;
    assert_true(check_result(&scene->problem, &trial->operands).passed);
}

void tour_group(const struct setting *setting) {
    struct visit visit = {.setting = setting};
    struct trial trial;
    assert_ok(trial_create(&setting->scene->problem, &trial));
    if (open_contexts(&visit)) run_group(&visit, &trial);
    end_visit(&visit);
    trial_destroy(&trial);
}

/* ---- Ranks ---- */

/* After a failure, all that a rank can do is to leave. */
static void run_ranks(struct visit *visit) {
    convoy_ranks *ranks = visit->ranks;
    const convoy_problem *layer = &visit->setting->scene->layer;
    static uint16_t one = 0x3c00; /* outlives an operation that is cut short */
    const convoy_values values = {sizeof values, &one, 1, .dtype = CONVOY_F16};
    convoy_operation *sum = NULL, *broadcast = NULL, *barrier = NULL;
    int32_t is_done = 0;
    if (!ONCE(visit, convoy_ranks_all_reduce(ranks, "sum", &values, &sum)) ||
        !ONCE(visit, convoy_ranks_barrier(ranks, "barrier", &barrier)) ||
        !ONCE(visit, convoy_ranks_poll(ranks)) || !ONCE(visit, convoy_ranks_test(ranks, sum, &is_done)) ||
        !ONCE(visit, convoy_ranks_wait(ranks, sum)) || !ONCE(visit, convoy_ranks_wait(ranks, barrier)) ||
        !ONCE(visit, convoy_ranks_broadcast(ranks, "broadcast", &values, 0, &broadcast)) ||
        !ONCE(visit, convoy_ranks_wait(ranks, broadcast)))
        return;
    assert_int_equal(one, 0x3c00);
    if (ONCE(visit, convoy_ranks_plan(ranks, "plans", &layer, 1, NULL, &visit->plan))) run_plan(visit);
}

void tour_ranks(const struct setting *setting) {
    struct visit visit = {.setting = setting, .is_rank = true};
    if (open_contexts(&visit) &&
        TWICE(&visit, convoy_ranks_join(visit.contexts[0], &lone_transport, NULL, &visit.ranks)))
        run_ranks(&visit);
    end_visit(&visit);
}
