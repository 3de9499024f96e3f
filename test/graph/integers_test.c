/* Graphs with 8-bit tensors: their results in any layout, and what is fused. */
#include <math.h>

#include "test/graph/sketch.h"

static convoy_context *context;
static struct sketch *sketch;

static int enter(void **state) {
    const int failure = sandbox_enter(state);
    context = new_context(CONTEXT_OPTIONS(.device = "cpu", .threads = 2, .find_mode = CONVOY_FIND_FAST));
    sketch = sketch_create(1);
    return failure;
}

static int leave(void **state) {
    sketch_destroy(sketch);
    convoy_context_destroy(context);
    return sandbox_leave(state);
}

static int32_t any_bytes(void) { return sketch_draw(sketch, 0, 1) ? CONVOY_U8 : CONVOY_I8; }

static int32_t any_layout(void) {
    return (int32_t)sketch_draw(sketch, CONVOY_CHANNELS_FIRST, CONVOY_STRIDED);
}

/* Near the middle of its type. */
static int32_t zero_points(int32_t dtype, int64_t count) {
    return sketch_constant(sketch, dtype, SHAPE(count), DATA_NOISE, 0.1);
}

static int32_t scaled(int32_t x, double size) {
    return ADD(sketch, NODE(MULTIPLY, .dtype = CONVOY_F32), x,
               sketch_constant(sketch, CONVOY_F32, SHAPE(1), DATA_POSITIVE, size));
}

static int32_t dequantized(int32_t x) {
    return scaled(ADD(sketch, NODE(SUBTRACT, .dtype = CONVOY_F32), x, zero_points(sketch->nodes[x].dtype, 1)),
                  0.02);
}

static int32_t quantized(int32_t x) {
    const int32_t dtype = any_bytes();
    return ADD(sketch, NODE(QUANTIZE, .dtype = dtype, .alpha = 0.03, .beta = dtype == CONVOY_U8 ? 100 : -20),
               x);
}

static int32_t sums_of(int32_t x, int32_t x_zero, int64_t channels, int64_t taps, int64_t groups,
                       int32_t dtype) {
    const int32_t w_type = any_bytes();
    const int32_t w = sketch_constant(
        sketch, w_type, SHAPE(channels, sketch->exact[x].shape[1] / groups, taps, taps), DATA_NOISE, 1);
    const int32_t w_zero =
        w_type == CONVOY_U8 || sketch_draw(sketch, 0, 1) ? zero_points(w_type, channels) : 0;
    return ADD(sketch,
               NODE(CONVOLUTION, .dtype = dtype, .groups = groups, .pad_begin = {taps / 2, taps / 2},
                    .pad_end = {taps / 2, taps / 2}),
               x, w, 0, x_zero, w_zero);
}

static int32_t layer(int32_t x, int64_t channels, int64_t taps, int64_t groups) {
    const int32_t sums =
        sums_of(x, zero_points(sketch->nodes[x].dtype, 1), channels, taps, groups, CONVOY_F32);
    const double terms = (double)(taps * taps * sketch->exact[x].shape[1]) / (double)groups;
    return ADD(sketch, NODE(SCALE_SHIFT), scaled(sums, 2e-4 / sqrt(terms)), 0,
               sketch_constant(sketch, CONVOY_F32, SHAPE(channels), DATA_NOISE, 1));
}

static int count_steps(const char *solvers) {
    int count = 1;
    for (; *solvers; solvers++) count += *solvers == ';' || *solvers == ',';
    return count;
}

static void a_residual_block_passes_only_bytes(void **state) {
    (void)state;
    const int32_t x = sketch_input(sketch, CONVOY_U8, SHAPE(2, 16, 7, 7), DATA_NOISE, CONVOY_CHANNELS_LAST);
    const int32_t inner =
        quantized(ADD(sketch, NODE(ACTIVATION, .activation = CONVOY_RELU), layer(x, 16, 3, 1)));
    const int32_t sum =
        ADD(sketch, NODE(ADD), dequantized(quantized(layer(inner, 16, 1, 1))), dequantized(x));
    sketch_output(sketch, quantized(ADD(sketch, NODE(ACTIVATION, .activation = CONVOY_RELU), sum)),
                  CONVOY_CHANNELS_LAST);
    assert_int_equal(count_steps(sketch_check(sketch, context)), 3);
}

static void quantization_rounds_to_even_and_saturates(void **state) {
    (void)state;
    const float x[] = {1, 3, -1, -3, 5, 1e30F, -INFINITY, NAN, 250, 7};
    const int8_t expected[] = {3, 5, 3, 1, 5, 127, -128, -128, 127, 7};
    int8_t y[sizeof expected];
    const int32_t input =
        sketch_input(sketch, CONVOY_F32, SHAPE(sizeof y), DATA_NOISE, CONVOY_CHANNELS_FIRST);
    sketch_output(sketch, ADD(sketch, NODE(QUANTIZE, .dtype = CONVOY_I8, .alpha = 2, .beta = 3), input),
                  CONVOY_CHANNELS_FIRST);
    convoy_graph *graph = sketch_build(sketch, context);
    convoy_graph_plan *plan = sketch_plan(sketch, graph, NULL);
    assert_ok(convoy_graph_plan_run(plan, &(convoy_graph_args){sizeof(convoy_graph_args), (const void *[]){x},
                                                               .outputs = (void *[]){y}}));
    assert_memory_equal(y, expected, sizeof y);
    convoy_graph_plan_destroy(plan);
    convoy_graph_destroy(graph);
}

/* Each reads x itself, since a tie that may go either way would soon leave all results open. */
static int32_t draw_result(int32_t x) {
    const int64_t channels = sketch->exact[x].shape[1], outputs = sketch_draw(sketch, 1, 40),
                  taps = 2 * sketch_draw(sketch, 0, 1) + 1;
    const int32_t dtype = sketch->nodes[x].dtype;
    const convoy_node activation =
        NODE(ACTIVATION, .activation = (int32_t)sketch_draw(sketch, 0, CONVOY_HARD_SWISH), .alpha = 0.3);
    const convoy_node pool =
        NODE(MAX_POOL, .rank = 2, .window = {3, 3}, .stride = {2, 1}, .pad_begin = {1, 1}, .pad_end = {1, 1});
    switch (sketch_draw(sketch, 0, 8)) {
    case 0: return quantized(ADD(sketch, activation, layer(x, outputs, taps, 1)));
    case 1:
        return quantized(ADD(sketch, activation,
                             ADD(sketch, NODE(ADD), layer(x, channels, taps, channels), dequantized(x))));
    case 2:
        return sums_of(x, sketch_input(sketch, dtype, SHAPE(1), DATA_NOISE, any_layout()), outputs, taps, 1,
                       CONVOY_I32);
    case 3:
        return scaled(
            ADD(sketch, NODE(CAST, .dtype = CONVOY_F32), sums_of(x, 0, channels, taps, channels, CONVOY_I32)),
            1e-3);
    case 4:
        return quantized(
            ADD(sketch, NODE(ADD), dequantized(x), dequantized(quantized(layer(x, channels, 1, 1)))));
    case 5:
        return ADD(sketch, NODE(CONCATENATE, .axis = 1), ADD(sketch, pool, x),
                   ADD(sketch, pool, ADD(sketch, NODE(SLICE, .axis = 1, .end = 3), x)));
    case 6: return quantized(scaled(ADD(sketch, NODE(GLOBAL_AVERAGE_POOL, .dtype = CONVOY_F32), x), 0.01));
    case 7: return ADD(sketch, NODE(GLOBAL_MAX_POOL), x);
    default: {
        const int32_t pixels = ADD(sketch, NODE(TRANSPOSE, .rank = 4, .order = {0, 2, 3, 1}), x);
        const int32_t w = sketch_constant(sketch, CONVOY_I8, SHAPE(outputs, channels), DATA_NOISE, 1);
        return quantized(scaled(ADD(sketch, NODE(MATRIX_PRODUCT, .dtype = CONVOY_F32), pixels, w, 0,
                                    zero_points(dtype, 1), zero_points(CONVOY_I8, outputs)),
                                1e-4));
    }
    }
}

static void random_graphs_match_their_definition(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 400; seed++) {
        sketch_destroy(sketch);
        sketch = sketch_create(seed);
        struct exact_tensor shape = SHAPE(1, 1, 1, 1);
        for (int a = 0; a < shape.rank; a++)
            shape.shape[a] = sketch_draw(sketch, 1, a == 0 ? 2 : a == 1 ? 40 : 9);
        const int32_t dtype = any_bytes(),
                      x = sketch_input(sketch, dtype, shape, seed % 4 ? DATA_NOISE : DATA_MASKED,
                                       any_layout());
        const int32_t result = draw_result(x);
        sketch_output(sketch, result, any_layout());
        (void)sketch_check(sketch, context);
    }
    assert_true(sketch_tally.open < sketch_tally.checked / 100);
}

#define WITH_SKETCH(test) cmocka_unit_test_setup_teardown(test, enter, leave)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_SKETCH(a_residual_block_passes_only_bytes),
        WITH_SKETCH(quantization_rounds_to_even_and_saturates),
        WITH_SKETCH(random_graphs_match_their_definition),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
