/* Graphs on a GPU: convolutions with their epilogues, and a reason for all else. */
#include "test/graph/sketch.h"
#include "test/support/gpu.h"

static convoy_context *fast_context(void) {
    return new_context(CONTEXT_OPTIONS(.find_mode = CONVOY_FIND_FAST));
}

/* The last output's residual lacks its layout, and so has to be copied. */
static void residual_blocks_give_the_references_results(void **state) {
    (void)state;
    convoy_context *context = fast_context();
    for (int32_t type = CONVOY_F32; type <= CONVOY_F16; type++) {
        struct sketch *sketch = sketch_create((uint64_t)type);
        int32_t x = sketch_input(sketch, type, SHAPE(2, 8, 5, 6), DATA_NOT_FINITE, CONVOY_CHANNELS_LAST);
        for (int32_t layout = CONVOY_CHANNELS_LAST; layout >= CONVOY_CHANNELS_FIRST; layout--) {
            const int32_t sum =
                ADD(sketch, NODE(ADD), x, sketch_batch_norm(sketch, sketch_layer(sketch, x, 8, 3, 1, 1)));
            sketch_output(sketch, x = ADD(sketch, NODE(ACTIVATION, .activation = CONVOY_RELU), sum), layout);
        }
        (void)sketch_check(sketch, context);
        sketch_destroy(sketch);
    }
    convoy_context_destroy(context);
}

static void what_is_no_epilogue_is_declined(void **state) {
    (void)state;
    convoy_context *context = fast_context();
    convoy_node node = NODE(ACTIVATION, .size = sizeof node, .dtype = CONVOY_F32, .input_count = 1);
    assert_ok(convoy_graph_check_node(context, &node, (int32_t[]){CONVOY_OP_CONVOLUTION}));
    assert_error(convoy_graph_check_node(context, &node, (int32_t[]){CONVOY_OP_INPUT}), CONVOY_UNSUPPORTED,
                 "only convolutions and their epilogues");
    node.operation = CONVOY_OP_GLOBAL_AVERAGE_POOL;
    assert_error(convoy_graph_check_node(context, &node, (int32_t[]){CONVOY_OP_CONVOLUTION}),
                 CONVOY_UNSUPPORTED, "(global average pool)");

    struct sketch *sketch = sketch_create(1);
    const int32_t y = sketch_layer(
        sketch, sketch_input(sketch, CONVOY_F32, SHAPE(1, 4, 3, 3), DATA_NOISE, CONVOY_CHANNELS_LAST), 4, 1,
        1, 1);
    sketch_output(sketch, y, CONVOY_CHANNELS_LAST);
    sketch_output(sketch, ADD(sketch, NODE(ACTIVATION, .activation = CONVOY_RELU), y), CONVOY_CHANNELS_LAST);
    convoy_graph *graph = sketch_build(sketch, context);
    convoy_graph_plan *plan = NULL;
    assert_error(convoy_graph_plan_create(graph, sketch->given, NULL, NULL, &plan), CONVOY_UNSUPPORTED,
                 "node 4 (activation): it can join no");
    convoy_graph_destroy(graph);
    sketch_destroy(sketch);
    convoy_context_destroy(context);
}

static convoy_status run_on_host_memory_first(const convoy_graph_plan *plan, const convoy_graph_args *args) {
    static float x[4 * 3 * 3];
    double seconds = 0;
    convoy_graph_args own = *args;
    own.inputs = (const void *[]){x};
    assert_error(convoy_graph_plan_run(plan, &own), CONVOY_INVALID, "args.inputs[0]");
    own = *args;
    own.seconds = &seconds;
    const convoy_status status = convoy_graph_plan_run(plan, &own);
    assert_true(seconds > 0);
    return status;
}

static void a_run_checks_what_the_device_reaches(void **state) {
    (void)state;
    convoy_context *context = fast_context();
    struct sketch *sketch = sketch_create(1);
    const int32_t x = sketch_input(sketch, CONVOY_F32, SHAPE(1, 4, 3, 3), DATA_NOISE, CONVOY_CHANNELS_LAST);
    sketch_output(sketch, sketch_layer(sketch, x, 4, 1, 1, 1), CONVOY_CHANNELS_LAST);
    convoy_graph *graph = sketch_build(sketch, context);
    convoy_graph_plan *plan = sketch_plan(sketch, graph, NULL);
    assert_true(sketch_run(sketch, context, plan, run_on_host_memory_first));
    convoy_context_destroy(context);
    convoy_graph_destroy(graph);
    convoy_graph_plan_destroy(plan);
    sketch_destroy(sketch);
}

int main(int count, char **arguments) {
    if (!rig_open(count, arguments)) return 1;
    const struct CMUnitTest tests[] = {
        ON_GPU(residual_blocks_give_the_references_results),
        ON_GPU(what_is_no_epilogue_is_declined),
        ON_GPU(a_run_checks_what_the_device_reaches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
