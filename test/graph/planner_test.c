/* What the planner makes of the usual networks' blocks: their steps, their memory, and their chains. */
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "test/graph/sketch.h"

#define RELU NODE(ACTIVATION, .activation = CONVOY_RELU)

static convoy_context *context;
static struct sketch *sketch;

static int enter(void **state) {
    const int failure = sandbox_enter(state);
    context = new_context(
        CONTEXT_OPTIONS(.device = "cpu", .threads = 2, .find_mode = CONVOY_FIND_FAST, .solvers = "cpu.gemm"));
    sketch = sketch_create(1);
    return failure;
}

static int leave(void **state) {
    sketch_destroy(sketch);
    convoy_context_destroy(context);
    return sandbox_leave(state);
}

static int32_t image(int64_t channels, int64_t side, enum data data) {
    return sketch_input(sketch, CONVOY_F32, SHAPE(2, channels, side, side), data, CONVOY_CHANNELS_LAST);
}

static int32_t layer(int32_t x, int64_t channels, int64_t taps) {
    return sketch_layer(sketch, x, channels, taps, 1, 1);
}

static int32_t constant(struct exact_tensor shape) {
    return sketch_constant(sketch, CONVOY_F32, shape, DATA_NOISE, 1);
}

static const char *steps_to(int32_t output) {
    sketch_output(sketch, output, CONVOY_CHANNELS_LAST);
    return sketch_check(sketch, context);
}

static void a_residual_block_is_its_convolutions(void **state) {
    (void)state;
    const int32_t x = image(8, 6, DATA_NOISE),
                  padded = ADD(sketch, NODE(PAD, .rank = 2, .pad_end = {1, 1}), x);
    const int32_t inner = ADD(sketch, NODE(CLIP, .beta = 6),
                              sketch_batch_norm(sketch, sketch_layer(sketch, padded, 8, 3, 1, 1)));
    const int32_t cropped =
        ADD(sketch, NODE(CONVOLUTION), inner, constant(SHAPE(8, 8, 2, 2)), constant(SHAPE(8)));
    const int32_t sum = ADD(sketch, NODE(ADD), x, sketch_batch_norm(sketch, cropped));
    assert_string_equal(steps_to(ADD(sketch, NODE(MULTIPLY), ADD(sketch, NODE(SIGMOID), sum), sum)),
                        "cpu.gemm; cpu.gemm");
}

static void a_matrix_product_takes_its_epilogue_through_a_transposition(void **state) {
    (void)state;
    const int32_t x = image(8, 5, DATA_OFFSET),
                  pixels = ADD(sketch, NODE(TRANSPOSE, .rank = 4, .order = {0, 2, 3, 1}), x);
    const int32_t matrix = ADD(sketch, NODE(TRANSPOSE, .rank = 2, .order = {1, 0}),
                               ADD(sketch, NODE(TANH), constant(SHAPE(8, 8))));
    const int32_t product =
        ADD(sketch, NODE(MATRIX_PRODUCT), ADD(sketch, NODE(LAYER_NORM, .axis = -1, .epsilon = 1e-6), pixels),
            matrix, constant(SHAPE(8)));
    const int32_t back = ADD(sketch, NODE(TRANSPOSE, .rank = 4, .order = {0, 3, 1, 2}), product);
    assert_string_equal(
        steps_to(ADD(sketch, NODE(ADD), ADD(sketch, NODE(MULTIPLY), constant(SHAPE(8, 1, 1)), back), x)),
        "layer norm; cpu.gemm");
}

static void growing_concatenations_copy_nothing(void **state) {
    (void)state;
    int32_t parts[4] = {layer(image(4, 6, DATA_NOISE), 8, 1)};
    for (int count = 1; count < 4; count++)
        parts[count] = layer(
            ADD(sketch, RELU,
                sketch_batch_norm(sketch, sketch_add(sketch, NODE(CONCATENATE, .axis = 1), parts, count))),
            4, 3);
    assert_string_equal(steps_to(sketch_add(sketch, NODE(CONCATENATE, .axis = 1), parts, 4)),
                        "cpu.gemm; map; cpu.gemm; map; cpu.gemm; map; cpu.gemm");
}

static void the_pieces_of_a_split_are_joined_in_place(void **state) {
    (void)state;
    const int32_t whole = layer(image(4, 6, DATA_NOISE), 16, 1);
    const int32_t first = ADD(sketch, NODE(SLICE, .axis = 1, .end = 8), whole),
                  second = ADD(sketch, NODE(SLICE, .axis = 1, .begin = 8, .end = 16), whole);
    const int32_t joined = ADD(sketch, NODE(CONCATENATE, .axis = 1), first, second, layer(second, 8, 3));
    assert_string_equal(steps_to(layer(joined, 8, 1)), "cpu.gemm; cpu.gemm; cpu.gemm");
}

static void a_long_network_needs_room_for_two_tensors(void **state) {
    (void)state;
    int32_t x = layer(image(16, 8, DATA_NOISE), 16, 1);
    for (int i = 0; i < 6; i++) x = ADD(sketch, NODE(ADD), layer(ADD(sketch, NODE(TANH), x), 16, 1), x);
    sketch_output(sketch, x, CONVOY_CHANNELS_LAST);
    convoy_graph *graph = sketch_build(sketch, context);
    convoy_graph_plan *plan = sketch_plan(sketch, graph, NULL);
    assert_in_range(convoy_graph_plan_workspace_size(plan), 1, 2 * sizeof(float) * 2 * 16 * 8 * 8 + 64);
    assert_true(sketch_run(sketch, context, plan, convoy_graph_plan_run));
    convoy_graph_plan_destroy(plan);
    convoy_graph_destroy(graph);
}

/* The reference is NaN or infinite just where the steps would be, one by one. */
static void no_scale_or_weight_moves_a_nan(void **state) {
    (void)state;
    const int32_t x = image(4, 5, DATA_NOT_FINITE), w = constant(SHAPE(4, 4, 3, 3)),
                  bias = constant(SHAPE(4));
    const int32_t scales[] = {constant(SHAPE(4)), constant(SHAPE(4))};
    const int32_t padded = ADD(sketch, NODE(PAD, .rank = 2, .pad_begin = {1, 1}), x);
    const int32_t first =
        ADD(sketch, NODE(SCALE_SHIFT), ADD(sketch, NODE(CONVOLUTION), padded, w, bias), scales[0]);
    assert_string_equal(steps_to(ADD(sketch, NODE(SCALE_SHIFT), first, scales[1])), "cpu.gemm");
    const double values[] = {0, 1e-30, -1e30, INFINITY, NAN};
    for (int i = 0; i < 25; i++) {
        sketch_change(sketch, scales[0], 1, values[i / 5]);
        sketch_change(sketch, scales[1], 1, values[i % 5]);
        (void)sketch_check(sketch, context);
    }
    sketch_change(sketch, w, 0, INFINITY);
    assert_mentions(sketch_check(sketch, context), "resample; cpu.gemm");
}

static void norms_keep_a_small_variance_beside_a_large_mean(void **state) {
    (void)state;
    const int32_t x =
        sketch_input(sketch, CONVOY_F32, SHAPE(2, 6, 3, 2100), DATA_OFFSET, CONVOY_CHANNELS_LAST);
    sketch_output(sketch, ADD(sketch, NODE(MOMENTS), x), CONVOY_CHANNELS_FIRST);
    sketch_output(sketch, ADD(sketch, NODE(LAYER_NORM, .axis = 1), x), CONVOY_CHANNELS_FIRST);
    const int64_t open = sketch_tally.open;
    (void)steps_to(ADD(sketch, NODE(GROUP_NORM, .groups = 2), x));
    assert_int_equal(sketch_tally.open, open);
}

static void a_huge_window_keeps_its_mean(void **state) {
    (void)state;
    const int32_t x = sketch_constant(sketch, CONVOY_F32, SHAPE(1, 1, 60000, 2), DATA_NOISE, 0);
    const int32_t tenth = sketch_constant(sketch, CONVOY_F32, SHAPE(1), DATA_NOISE, 0);
    sketch_change(sketch, tenth, 0, 0.1);
    (void)steps_to(
        ADD(sketch, NODE(AVERAGE_POOL, .rank = 2, .window = {60000, 1}), ADD(sketch, NODE(ADD), x, tenth)));
}

static void *plan_nested_concatenations(void *unused) {
    enum { DEPTH_OF_NESTING = 2000 };
    convoy_graph *graph = NULL;
    convoy_graph_plan *plan = NULL;
    convoy_node node = NODE(INPUT, .size = sizeof node, .dtype = CONVOY_F32);
    int32_t last = 0;
    assert_ok(convoy_graph_create(context, &graph));
    assert_ok(convoy_graph_add(graph, &node, &last));
    for (int i = 0; i < DEPTH_OF_NESTING; i++) {
        node = NODE(CONCATENATE, .size = sizeof node, .dtype = CONVOY_F32, .inputs = (int32_t[]){last, 1},
                    .input_count = 2);
        assert_ok(convoy_graph_add(graph, &node, &last));
    }
    assert_ok(convoy_graph_finish(graph, &last, 1));
    convoy_tensor tensor = {sizeof tensor, 1, .shape = {2}};
    assert_ok(convoy_graph_plan_create(graph, &tensor, NULL, NULL, &plan));
    assert_ok(convoy_graph_plan_output(plan, 0, &tensor));
    assert_int_equal(tensor.shape[0], 2 * (DEPTH_OF_NESTING + 1));
    convoy_graph_plan_destroy(plan);
    convoy_graph_destroy(graph);
    return unused;
}

static void deeply_nested_concatenations_need_little_stack(void **state) {
    (void)state;
    pthread_attr_t attributes;
    pthread_t thread;
    assert_int_equal(pthread_attr_init(&attributes), 0);
    assert_int_equal(pthread_attr_setstacksize(&attributes, 256 << 10), 0);
    assert_int_equal(pthread_create(&thread, &attributes, plan_nested_concatenations, NULL), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_int_equal(pthread_attr_destroy(&attributes), 0);
}

/* ---- Chains ---- */

/* A graph that is only planned, so its sketch stays small. */
static convoy_graph_plan *plan_block(const convoy_context_options *options, int64_t side,
                                     convoy_counters *counters) {
    if (sketch->last == 0) {
        const int32_t wide = ADD(sketch, RELU, layer(image(8, 3, DATA_NOISE), 96, 1));
        sketch_output(sketch, layer(sketch_layer(sketch, wide, 96, 3, 2, 96), 8, 1), CONVOY_CHANNELS_LAST);
    }
    convoy_context *own = new_context(options);
    convoy_graph *graph = sketch_build(sketch, own);
    sketch->given->shape[2] = sketch->given->shape[3] = side;
    convoy_graph_plan *plan = sketch_plan(sketch, graph, NULL);
    *counters = counters_of(own);
    convoy_graph_destroy(graph);
    convoy_context_destroy(own);
    return plan;
}

static size_t count_steps(int32_t mode, int64_t side, uint64_t searches) {
    convoy_counters counters;
    convoy_graph_plan *plan = plan_block(CONTEXT_OPTIONS(.device = "cpu", .threads = 1, .find_mode = mode,
                                                         .solvers = "cpu.gemm,cpu.depthwise"),
                                         side, &counters);
    const size_t count = convoy_graph_plan_step_count(plan);
    convoy_graph_plan_destroy(plan);
    assert_int_equal(counters.searches, searches);
    return count;
}

static void make_winner(const char *configuration) {
    char sql[200];
    (void)snprintf(sql, sizeof sql,
                   "UPDATE candidates SET seconds = 2 - (configuration = '%s') WHERE solver = 'chain'",
                   configuration);
    (void)run_sql(sandbox_path("find-db.sqlite"), sql);
}

static void whether_a_chain_pays_is_searched_once_and_stored(void **state) {
    (void)state;
    (void)count_steps(CONVOY_FIND_FAST, 120, 0);
    (void)count_steps(CONVOY_FIND_HYBRID, 120, 3 + 1);
    make_winner("apart");
    assert_int_equal(count_steps(CONVOY_FIND_HYBRID, 120, 0), 3);
    assert_int_equal(count_steps(CONVOY_FIND_FAST_HYBRID, 130, 0), 3); /* from a neighbour */
    make_winner("short-strips");
    assert_int_equal(count_steps(CONVOY_FIND_FAST, 120, 0), 1);
    assert_int_equal(count_steps(CONVOY_FIND_FAST_HYBRID, 130, 0), 1);
    (void)count_steps(CONVOY_FIND_NORMAL, 120, 3 + 1);
}

static void a_find_db_with_all_the_layers_means_no_timing(void **state) {
    (void)state;
    (void)count_steps(CONVOY_FIND_HYBRID, 120, 3 + 1);
    (void)run_sql(sandbox_path("find-db.sqlite"), "DELETE FROM records WHERE backend != 'cpu'");
    (void)count_steps(CONVOY_FIND_HYBRID, 120, 0);
}

static void deterministic_bits_do_not_depend_on_the_threads(void **state) {
    (void)state;
    const int32_t x =
        sketch_input(sketch, CONVOY_F32, SHAPE(1, 4, 96, 96), DATA_NOISE, CONVOY_CHANNELS_FIRST);
    const int32_t wide = sketch_layer(sketch, ADD(sketch, RELU, layer(x, 32, 1)), 32, 3, 1, 32);
    sketch_output(sketch, layer(ADD(sketch, NODE(GROUP_NORM, .groups = 4), wide), 4, 1),
                  CONVOY_CHANNELS_FIRST);
    uint64_t first = 0;
    for (int32_t threads = 1; threads <= 5; threads += 2) {
        convoy_context *own =
            new_context(CONTEXT_OPTIONS(.device = "cpu", .threads = threads, .deterministic = CONVOY_ON));
        convoy_graph *graph = sketch_build(sketch, own);
        convoy_graph_plan *plan = sketch_plan(sketch, graph, NULL);
        const uint64_t bits = sketch_run(sketch, own, plan, convoy_graph_plan_run);
        if (threads == 1) first = bits;
        assert_true(bits && bits == first);
        convoy_graph_plan_destroy(plan);
        convoy_graph_destroy(graph);
        convoy_context_destroy(own);
    }
}

#define WITH_SKETCH(test) cmocka_unit_test_setup_teardown(test, enter, leave)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_SKETCH(a_residual_block_is_its_convolutions),
        WITH_SKETCH(a_matrix_product_takes_its_epilogue_through_a_transposition),
        WITH_SKETCH(growing_concatenations_copy_nothing),
        WITH_SKETCH(the_pieces_of_a_split_are_joined_in_place),
        WITH_SKETCH(a_long_network_needs_room_for_two_tensors),
        WITH_SKETCH(no_scale_or_weight_moves_a_nan),
        WITH_SKETCH(norms_keep_a_small_variance_beside_a_large_mean),
        WITH_SKETCH(a_huge_window_keeps_its_mean),
        WITH_SKETCH(deeply_nested_concatenations_need_little_stack),
        WITH_SKETCH(whether_a_chain_pays_is_searched_once_and_stored),
        WITH_SKETCH(a_find_db_with_all_the_layers_means_no_timing),
        WITH_SKETCH(deterministic_bits_do_not_depend_on_the_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
