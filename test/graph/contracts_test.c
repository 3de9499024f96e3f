/* The contracts of convoy_graph.h: errors that name the node, constants, sharing, and steps. */
#include <math.h>
#include <string.h>

#include "api/handles.h"
#include "test/graph/sketch.h"

static convoy_context *context;
static struct sketch *sketch;
static convoy_graph *graph;
static convoy_graph_plan *plan;

static int enter(void **state) {
    const int failure = sandbox_enter(state);
    context = new_context(CONTEXT_OPTIONS(.device = "cpu", .threads = 2, .find_mode = CONVOY_FIND_FAST));
    sketch = sketch_create(1);
    graph = NULL;
    plan = NULL;
    return failure;
}

static int leave(void **state) {
    convoy_context_destroy(context);
    convoy_graph_destroy(graph);
    convoy_graph_plan_destroy(plan);
    sketch_destroy(sketch);
    return sandbox_leave(state);
}

/* Node 1 is the input, and node 2 the filter. */
static void build_block(void) {
    const int32_t x = sketch_input(sketch, CONVOY_F32, SHAPE(2, 16, 9, 9), DATA_NOISE, CONVOY_CHANNELS_LAST);
    const int32_t y = sketch_batch_norm(sketch, sketch_layer(sketch, x, 16, 3, 1, 1));
    sketch_output(sketch, ADD(sketch, NODE(GROUP_NORM, .groups = 2), ADD(sketch, NODE(ADD), y, x)),
                  CONVOY_CHANNELS_FIRST);
    graph = sketch_build(sketch, context);
    plan = sketch_plan(sketch, graph, NULL);
}

static convoy_status add(convoy_node node, const int32_t *inputs, int32_t count) {
    int32_t number = -1;
    node.size = sizeof node;
    node.name = "culprit";
    node.inputs = inputs;
    node.input_count = count;
    if (!node.dtype) node.dtype = CONVOY_F32;
    return convoy_graph_add(graph, &node, &number);
}

#define TRY(node, ...) \
    add(node, (int32_t[]){__VA_ARGS__}, (int32_t)(sizeof((int32_t[]){__VA_ARGS__}) / sizeof(int32_t)))

static void a_bad_node_is_named_and_leaves_the_graph_as_it_was(void **state) {
    (void)state;
    assert_ok(convoy_graph_create(context, &graph));
    assert_ok(add(NODE(INPUT), NULL, 0));
    assert_error(
        TRY(NODE(ADD), 1, 2), CONVOY_INVALID,
        "node 2 \"culprit\" (sum): inputs[1] is 2, but must be an earlier node, since a graph has no cycle");
    assert_error(TRY((convoy_node){.operation = 99}, 1), CONVOY_INVALID,
                 "node 2 \"culprit\": operation is 99");
    assert_error(TRY(NODE(ADD), 1), CONVOY_INVALID, "it needs inputs[1]");
    assert_error(TRY(NODE(TANH), 1, 1), CONVOY_INVALID, "input_count has 2");
    assert_error(add(NODE(TANH), NULL, 1), CONVOY_INVALID, "inputs is null");
    assert_error(add(NODE(CONCATENATE), NULL, 0), CONVOY_INVALID, "input_count has 0");
    assert_error(TRY(NODE(TANH, .dtype = CONVOY_F64), 1), CONVOY_UNSUPPORTED, "its type is f64");
    assert_error(TRY(NODE(SLICE, .dtype = CONVOY_F16), 1), CONVOY_INVALID, "must have the node's own type");
    assert_error(TRY(NODE(TRANSPOSE, .rank = 2), 1), CONVOY_INVALID, "order has the axis 0 twice");
    assert_error(TRY(NODE(MAX_POOL, .rank = 2, .window = {2}), 1), CONVOY_INVALID, "window has 0");
    assert_error(TRY(NODE(ACTIVATION, .activation = 9), 1), CONVOY_INVALID, "activation is 9");
    assert_error(TRY(NODE(LAYER_NORM, .epsilon = -1), 1), CONVOY_INVALID, "epsilon is -1");
    assert_error(TRY(NODE(RESIZE, .scales = {NAN}), 1), CONVOY_INVALID, "scales has");
    assert_error(TRY(NODE(TANH, .dtype = CONVOY_U8), 1), CONVOY_UNSUPPORTED, "its type is u8");
    assert_error(TRY(NODE(MAX_POOL, .dtype = CONVOY_U8, .rank = 1, .window = {2}), 1), CONVOY_INVALID,
                 "inputs[0] is in f32");
    assert_error(TRY(NODE(CONVOLUTION), 1, 1, 0, 1), CONVOY_INVALID, "inputs[3] is in f32");
    assert_error(TRY(NODE(CONVOLUTION, .transposed = 1, .mode = CONVOY_PADDING_SAME_UPPER), 1, 1),
                 CONVOY_INVALID, "mode has 1");
    assert_error(TRY(NODE(QUANTIZE, .dtype = CONVOY_U8), 1), CONVOY_INVALID, "a positive scale");
    assert_error(TRY(NODE(QUANTIZE, .dtype = CONVOY_I8, .alpha = 1, .beta = 128), 1), CONVOY_INVALID,
                 "one of its values");
    assert_error(add(NODE(CONSTANT), NULL, 0), CONVOY_INVALID, "values is null");
    assert_error(add(NODE(CONSTANT, .values = "", .rank = 2, .shape = {1L << 40, 1L << 40}), NULL, 0),
                 CONVOY_INVALID, "overflows");
    assert_error(convoy_graph_plan_create(graph, NULL, NULL, NULL, &plan), CONVOY_INVALID, "not finished");
    assert_error(convoy_graph_finish(graph, (int32_t[]){2}, 1), CONVOY_INVALID, "has nodes 1 to 1");
    assert_ok(convoy_graph_finish(graph, (int32_t[]){1}, 1));
    assert_error(TRY(NODE(TANH), 1), CONVOY_INVALID, "the graph is finished");
    assert_error(convoy_graph_set_constant(graph, 1, ""), CONVOY_INVALID, "(input): it is no constant");
}

/* Of a node on two inputs, with the shapes (2, 4, 5, 5) and (3, 2, 7, 7). */
static void assert_misfit(convoy_node node, int32_t count, const char *words) {
    convoy_graph_destroy(graph);
    assert_ok(convoy_graph_create(context, &graph));
    for (int i = 0; i < 2; i++) assert_ok(add(NODE(INPUT), NULL, 0));
    assert_ok(add(node, (int32_t[]){1, 2}, count));
    assert_ok(convoy_graph_finish(graph, (int32_t[]){3}, 1));
    const convoy_tensor inputs[] = {{sizeof *inputs, 4, .shape = {2, 4, 5, 5}},
                                    {sizeof *inputs, 4, .shape = {3, 2, 7, 7}}};
    assert_error(convoy_graph_plan_create(graph, inputs, NULL, NULL, &plan), CONVOY_INVALID, words);
    assert_mentions(convoy_last_error(), "node 3 \"culprit\"");
    assert_null(plan);
}

static void shapes_that_do_not_fit_are_named_with_their_node(void **state) {
    (void)state;
    assert_misfit(NODE(ADD), 2, "the shapes (2, 4, 5, 5) and (3, 2, 7, 7) do not broadcast");
    assert_misfit(NODE(CONVOLUTION), 2, "does not fit w of (3, 2, 7, 7) in 1 group");
    assert_misfit(NODE(CONVOLUTION, .groups = 2), 2, "which groups (2) does not divide");
    assert_misfit(NODE(MATRIX_PRODUCT), 2, "does not fit w");
    assert_misfit(NODE(SCALE_SHIFT), 2, "it needs (4)");
    assert_misfit(NODE(GROUP_NORM, .groups = 3), 1, "groups (3) does not divide");
    assert_misfit(NODE(LAYER_NORM, .axis = -5), 1, "needs 5 to 6 axes");
    assert_misfit(NODE(CONCATENATE, .axis = 1), 2, "does not join");
    assert_misfit(NODE(RESHAPE, .rank = 2, .shape = {3, -1}), 1, "cannot become (3, -1)");
    assert_misfit(NODE(RESHAPE, .rank = 2, .shape = {-1, -1}), 1, "cannot become");
    assert_misfit(NODE(MAX_POOL, .rank = 2, .window = {6, 1}), 1, "axis 2 leaves no result");
    assert_misfit(NODE(MAX_POOL, .rank = 2, .window = {1, 1}, .pad_end = {0, 1}), 1, "meets only padding");
    assert_misfit(NODE(MAX_POOL, .rank = 1, .window = {1}), 1, "needs 3 axes");
    assert_misfit(NODE(PAD, .rank = 2, .mode = CONVOY_PAD_REFLECT, .pad_begin = {5}), 1,
                  "too short to reflect");
    assert_misfit(NODE(PAD, .rank = 2, .pad_end = {1 << 30, 1 << 30}), 1, "overflows the limit");
    assert_misfit(NODE(RESIZE), 1, "would have 0 pixels");
}

static void the_query_answers_without_a_graph(void **state) {
    (void)state;
    convoy_node node = NODE(ADD, .size = sizeof node, .dtype = CONVOY_BF16, .input_count = 2);
    assert_ok(convoy_graph_check_node(context, &node, (int32_t[]){CONVOY_OP_INPUT, CONVOY_OP_TANH}));
    assert_error(convoy_graph_check_node(context, &node, (int32_t[]){CONVOY_OP_INPUT, 0}), CONVOY_INVALID,
                 "node (sum): it needs inputs[1]");
    assert_error(convoy_graph_check_node(context, &node, NULL), CONVOY_INVALID, "sources is null");
}

static convoy_status run_after_mistakes(const convoy_graph_plan *given, const convoy_graph_args *args) {
    convoy_graph_args wrong = *args;
    wrong.workspace_size--;
    assert_error(convoy_graph_plan_run(given, &wrong), CONVOY_INVALID, "but the plan needs");
    wrong = *args;
    wrong.outputs = (void *const *)args->inputs;
    assert_error(convoy_graph_plan_run(given, &wrong), CONVOY_INVALID,
                 "args.outputs[0] overlaps args.inputs[0]");
    wrong.outputs = (void *[]){NULL};
    assert_error(convoy_graph_plan_run(given, &wrong), CONVOY_INVALID, "args.outputs[0] is null");
    wrong = *args;
    wrong.workspace = args->outputs[0];
    assert_error(convoy_graph_plan_run(given, &wrong), CONVOY_INVALID, "args.workspace overlaps");
    wrong = *args;
    wrong.inputs = (const void *[]){(const char *)args->inputs[0] + 1};
    assert_error(convoy_graph_plan_run(given, &wrong), CONVOY_INVALID, "args.inputs[0] is not aligned");
    return convoy_graph_plan_run(given, args);
}

static void bad_arguments_are_refused(void **state) {
    (void)state;
    build_block();
    assert_true(sketch_run(sketch, context, plan, run_after_mistakes));
    convoy_graph_plan *other = NULL;
    assert_error(
        convoy_graph_plan_create(graph, sketch->given, NULL, PLAN_OPTIONS(.constant_filter = 1), &other),
        CONVOY_INVALID, "take no constant_filter");
    assert_error(convoy_graph_plan_create(graph, NULL, NULL, NULL, &other), CONVOY_INVALID, "inputs is null");
    sketch->given->shape[0] = -1;
    assert_error(convoy_graph_plan_create(graph, sketch->given, NULL, NULL, &other), CONVOY_INVALID,
                 "node 1 (input): its tensor has an extent of -1");
    assert_error(convoy_graph_plan_output(plan, 1, sketch->given), CONVOY_INVALID, "has 1 outputs");
}

static const struct packing *packing_at(int index) { return graph->graph.nodes[2].constant->packings[index]; }

static void a_new_constant_reaches_only_new_plans_and_packs_only_itself(void **state) {
    (void)state;
    build_block();
    const uint64_t bits = sketch_run(sketch, context, plan, convoy_graph_plan_run);
    const struct packing *packing = packing_at(0);
    const double old_values[] = {sketch->exact[2].elements->value, sketch->exact[4].elements->value};
    for (int32_t node = 4; node > 0; node -= 2) {
        sketch_change(sketch, node, 0, 3);
        assert_ok(convoy_graph_set_constant(graph, node, sketch->nodes[node].values));
        convoy_graph_plan *later = sketch_plan(sketch, graph, NULL);
        assert_true(sketch_run(sketch, context, later, convoy_graph_plan_run) != bits);
        assert_true((packing_at(0) == packing) == (node == 4));
        convoy_graph_plan_destroy(later);
    }
    for (int i = 0; i < 2; i++) sketch_change(sketch, 2 + 2 * i, 0, old_values[i]);
    assert_int_equal(sketch_run(sketch, context, plan, convoy_graph_plan_run), bits);
}

static void what_was_folded_follows_a_new_constant(void **state) {
    (void)state;
    const int32_t constant = sketch_constant(sketch, CONVOY_F32, SHAPE(5), DATA_NOISE, 1);
    sketch_output(sketch, ADD(sketch, NODE(SIGMOID), ADD(sketch, NODE(TANH), constant)),
                  CONVOY_CHANNELS_FIRST);
    graph = sketch_build(sketch, context);
    sketch_change(sketch, constant, 2, 9);
    assert_ok(convoy_graph_set_constant(graph, constant, sketch->nodes[constant].values));
    plan = sketch_plan(sketch, graph, NULL);
    assert_int_equal(convoy_graph_plan_step_count(plan), 1);
    assert_true(sketch_run(sketch, context, plan, convoy_graph_plan_run));
}

static void all_sizes_share_at_most_two_packings(void **state) {
    (void)state;
    build_block();
    convoy_graph_plan *plans[60];
    for (int i = 0; i < 60; i++) {
        sketch->given->shape[2] = 1 + i % 20 * 3;
        sketch->given->shape[3] = 1 + i / 20 * 20;
        sketch->given->layout = i % 2;
        plans[i] = sketch_plan(sketch, graph, NULL);
    }
    assert_int_equal(packing_at(0)->references + (packing_at(1) ? packing_at(1)->references - 1 : 0),
                     1 + 1 + 60);
    for (int i = 0; i < 60; i++) convoy_graph_plan_destroy(plans[i]);
}

static void run_backwards(void *calls, int32_t count, convoy_task task, void *task_data) {
    ++*(int *)calls;
    while (count > 0) task(task_data, --count);
}

static convoy_status run_on_own_threads(const convoy_graph_plan *given, const convoy_graph_args *args) {
    int calls = 0;
    double seconds[8] = {0};
    convoy_graph_args own = *args;
    own.parallel_for = run_backwards;
    own.parallel_for_data = &calls;
    own.seconds = seconds;
    const convoy_status status = convoy_graph_plan_run(given, &own);
    assert_true(calls > 0);
    for (size_t i = 0; i < 8; i++)
        assert_true(i < convoy_graph_plan_step_count(given) ? seconds[i] > 0 : seconds[i] == 0);
    return status;
}

static void a_plan_lists_and_times_its_steps_on_the_callers_threads(void **state) {
    (void)state;
    build_block();
    convoy_step step = {.size = sizeof step};
    assert_ok(convoy_graph_plan_step(plan, 0, &step));
    assert_int_equal(step.convolutions, 1);
    assert_int_equal(step.node_count, 3);
    assert_memory_equal(step.nodes, ((int32_t[]){3, 8, 9}), 3 * sizeof(int32_t));
    assert_int_equal(sketch_run(sketch, context, plan, run_on_own_threads),
                     sketch_run(sketch, context, plan, convoy_graph_plan_run));
}

#define WITH_GRAPH(test) cmocka_unit_test_setup_teardown(test, enter, leave)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_GRAPH(a_bad_node_is_named_and_leaves_the_graph_as_it_was),
        WITH_GRAPH(shapes_that_do_not_fit_are_named_with_their_node),
        WITH_GRAPH(the_query_answers_without_a_graph),
        WITH_GRAPH(bad_arguments_are_refused),
        WITH_GRAPH(a_new_constant_reaches_only_new_plans_and_packs_only_itself),
        WITH_GRAPH(what_was_folded_follows_a_new_constant),
        WITH_GRAPH(all_sizes_share_at_most_two_packings),
        WITH_GRAPH(a_plan_lists_and_times_its_steps_on_the_callers_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
