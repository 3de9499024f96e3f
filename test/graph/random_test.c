/* Random graphs against the reference, with every chain that can be run in strips of any height. The
 * arguments are the number of graphs and the first seed. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "graph/plan/race.h"
#include "test/graph/sketch.h"

enum { MOST_ELEMENTS = 12000 };

static uint64_t graph_count = 2500, first_seed = 1;
static struct sketch *sketch;

/* ---- Small tensors would never be chained, so the linker puts these in ---- */

static int64_t real_cache_bytes, chain_count;

convoy_status __real_plan_chains(const struct finder *finder, const struct query *rules,
                                 struct graph_plan *plan);
convoy_status __wrap_plan_chains(const struct finder *finder, const struct query *rules,
                                 struct graph_plan *plan);
convoy_status __wrap_race_chain(const struct finder *finder, const struct query *rules,
                                const struct graph_plan *plan, int first, int count, unsigned kept,
                                struct strips **winner);

convoy_status __wrap_plan_chains(const struct finder *finder, const struct query *rules,
                                 struct graph_plan *plan) {
    struct cpu *cpu = (struct cpu *)&plan->context->cpu;
    real_cache_bytes = cpu->l2_bytes;
    cpu->l2_bytes = 0;
    const convoy_status status = __real_plan_chains(finder, rules, plan);
    cpu->l2_bytes = real_cache_bytes;
    return status;
}

convoy_status __wrap_race_chain(const struct finder *finder, const struct query *rules,
                                const struct graph_plan *plan, int first, int count, unsigned kept,
                                struct strips **winner) {
    (void)finder, (void)rules;
    struct context context = *plan->context;
    context.cpu.l2_bytes = real_cache_bytes;
    const convoy_status status = strips_create(&context, plan->steps + first, count, kept,
                                               INT64_C(1) << sketch_draw(sketch, 6, 16), winner);
    chain_count += *winner != NULL;
    return status;
}

/* ---- Drawing nodes. Each function gives 0 if its operation does not suit x ---- */

static int64_t draw(int64_t least, int64_t most) { return sketch_draw(sketch, least, most); }
static bool one_in(int64_t count) { return draw(1, count) == 1; }
static const struct exact_tensor *shape_of(int32_t node) { return &sketch->exact[node]; }
static int32_t type_of(int32_t node) { return sketch->nodes[node].dtype; }
static bool is_image(int32_t x) { return shape_of(x)->rank >= 3 && shape_of(x)->rank <= 5; }
static bool is_small(int32_t x) { return exact_count(shape_of(x)) < MOST_ELEMENTS / 3; }
static int32_t draw_layout(void) { return (int32_t)draw(CONVOY_CHANNELS_FIRST, CONVOY_STRIDED); }
static int64_t draw_channels(void) { return one_in(3) ? 8 * draw(1, 5) : draw(1, 19); }

static int64_t draw_divisor(int64_t number) {
    int64_t divisor = draw(1, number);
    while (number % divisor != 0) divisor--;
    return divisor;
}

static int32_t draw_weights(int32_t type, struct exact_tensor shape, enum data data, double size) {
    if (one_in(8)) return sketch_input(sketch, type, shape, data, draw_layout());
    const int32_t constant = sketch_constant(sketch, type, shape, data, size);
    return one_in(8) ? ADD(sketch, NODE(CLIP, .alpha = -0.9 * size, .beta = 1.4 * size), constant) : constant;
}

static int32_t draw_vector(int32_t x, int64_t count, enum data data) {
    return one_in(4) ? 0 : draw_weights(one_in(2) ? CONVOY_F32 : type_of(x), SHAPE(count), data, 1);
}

static void draw_sliding(convoy_node *node, int a, int64_t extent, int64_t taps) {
    node->stride[a] = one_in(3) ? draw(0, 3) : 1;
    node->dilation[a] = one_in(5) && extent > 2 * taps ? 2 : draw(0, 1);
    node->pad_begin[a] = one_in(2) ? taps / 2 : draw(0, taps / 2);
    node->pad_end[a] = max64(one_in(2) ? taps / 2 : draw(0, taps - 1), taps - extent - node->pad_begin[a]);
}

static int32_t draw_convolution(int32_t x) {
    if (!is_image(x)) return 0;
    const struct exact_tensor in = *shape_of(x);
    convoy_node node = NODE(CONVOLUTION, .transposed = one_in(8) && is_small(x),
                            .groups = one_in(2)   ? 1
                                      : one_in(2) ? in.shape[1]
                                                  : draw_divisor(in.shape[1]));
    const int64_t most = max64(MOST_ELEMENTS * in.shape[1] / max64(exact_count(&in), 1) / node.groups, 1);
    const int64_t outputs =
        one_in(2) ? in.shape[1] / node.groups : min64(ceil_div(draw_channels(), node.groups), most);
    struct exact_tensor w = {in.rank, .shape = {node.transposed ? in.shape[1] : outputs * node.groups,
                                                node.transposed ? outputs : in.shape[1] / node.groups}};
    const int64_t usual = one_in(2) || in.shape[1] / node.groups > 48 ? 1 : 3;
    for (int a = 0; a < in.rank - 2; a++) {
        w.shape[2 + a] = one_in(5) ? draw(1, 5 - a) : usual;
        draw_sliding(&node, a, in.shape[2 + a], w.shape[2 + a]);
        if (node.transposed)
            node.pad_end[a] = 0, node.stride[a] = min64(node.stride[a], 2 - a / 2),
            node.output_padding[a] = node.stride[a] > 1 && one_in(2);
    }
    const int32_t filter = draw_weights(
        type_of(x), w, DATA_NOISE, 1.5 * sqrt((double)(outputs * node.groups) / (double)exact_count(&w)));
    return ADD(sketch, node, x, filter, draw_vector(x, outputs * node.groups, DATA_NOISE));
}

static int32_t draw_matrix_product(int32_t x) {
    const struct exact_tensor in = *shape_of(x);
    if (in.rank < 1 || in.rank > 5 || in.shape[in.rank - 1] == 0 || in.shape[in.rank - 1] > 500) return 0;
    const int64_t inputs = in.shape[in.rank - 1],
                  outputs = one_in(2) ? inputs : min64(draw_channels(), 3 * inputs);
    const int32_t w =
        draw_weights(type_of(x), SHAPE(inputs, outputs), DATA_NOISE, 1.5 / sqrt((double)inputs));
    const int32_t matrix = ADD(sketch, NODE(TRANSPOSE, .rank = 2, .order = {1, 0}), w);
    return ADD(sketch, NODE(MATRIX_PRODUCT), x, matrix, draw_vector(x, outputs, DATA_NOISE));
}

static int32_t draw_norm(int32_t x) {
    const struct exact_tensor in = *shape_of(x);
    if (in.rank < 2) return 0;
    const int32_t scale = draw_vector(x, in.shape[1], one_in(4) ? DATA_MASKED : DATA_NOISE),
                  shift = draw_vector(x, in.shape[1], DATA_NOISE);
    if (one_in(3)) return ADD(sketch, NODE(SCALE_SHIFT), x, scale, shift);
    if (one_in(3))
        return ADD(sketch,
                   NODE(GROUP_NORM, .epsilon = 0.01, .groups = one_in(3) ? 0 : draw_divisor(in.shape[1])), x,
                   scale, shift);
    const int32_t mean = draw_weights(CONVOY_F32, SHAPE(in.shape[1]), DATA_NOISE, 1);
    return ADD(sketch, NODE(BATCH_NORM, .epsilon = 1e-3), x, scale, shift, mean,
               draw_weights(CONVOY_F32, SHAPE(in.shape[1]), DATA_POSITIVE, 1));
}

static int32_t draw_layer_norm(int32_t x) {
    const struct exact_tensor in = *shape_of(x);
    if (in.rank < 2) return 0;
    struct exact_tensor tail = {.rank = one_in(3) ? (int)draw(1, in.rank - 1) : 1};
    memcpy(tail.shape, in.shape + in.rank - tail.rank, (size_t)tail.rank * sizeof *tail.shape);
    const int32_t scale = one_in(3) ? 0 : draw_weights(type_of(x), tail, DATA_NOISE, 1);
    return ADD(sketch,
               NODE(LAYER_NORM, .epsilon = 0.01, .axis = one_in(2) ? -tail.rank : in.rank - tail.rank), x,
               scale, one_in(3) ? 0 : draw_weights(CONVOY_F32, tail, DATA_NOISE, 1));
}

static int32_t draw_function(int32_t x) {
    const convoy_node others[] = {NODE(SIGMOID),
                                  NODE(TANH),
                                  NODE(HARD_SIGMOID, .alpha = 1.0 / 6, .beta = 0.5),
                                  NODE(CLIP, .beta = 6),
                                  NODE(CLIP, .alpha = -INFINITY, .beta = 0.5),
                                  NODE(CAST, .dtype = type_of(1)),
                                  NODE(CAST, .dtype = CONVOY_F32)};
    if (one_in(2))
        return ADD(sketch,
                   NODE(ACTIVATION, .activation = (int32_t)draw(0, CONVOY_HARD_SWISH), .alpha = 0.125), x);
    const int32_t y = ADD(sketch, others[draw(0, COUNT_OF(others) - 1)], x);
    return one_in(3) ? ADD(sketch, NODE(MULTIPLY), x, y) : y;
}

/* An earlier node with the shape of x, but perhaps along one axis, or 0. */
static int32_t draw_like(int32_t x, int free_axis) {
    for (int32_t n = (int32_t)draw(1, sketch->last); n > 0; n--) {
        bool is_like = shape_of(n)->rank == shape_of(x)->rank && (free_axis < 0 || type_of(n) == type_of(x));
        for (int a = 0; is_like && a < shape_of(x)->rank; a++)
            is_like = a == free_axis || shape_of(n)->shape[a] == shape_of(x)->shape[a];
        if (is_like) return n;
    }
    return 0;
}

static int32_t draw_binary(int32_t x) {
    int32_t other = one_in(3) ? 0 : draw_like(x, -1);
    if (!other) {
        const struct exact_tensor in = *shape_of(x);
        struct exact_tensor shape = {.rank = (int)draw(0, in.rank)};
        for (int a = 0; a < shape.rank; a++)
            shape.shape[a] = one_in(2) ? max64(in.shape[in.rank - shape.rank + a], 1) : 1;
        other = draw_weights(type_of(x), shape, DATA_NOISE, 1);
    }
    const convoy_node node = {.operation = one_in(2) ? CONVOY_OP_ADD
                                                     : (int32_t)draw(CONVOY_OP_SUBTRACT, CONVOY_OP_MULTIPLY),
                              .dtype = one_in(6) ? CONVOY_F32 : type_of(x)};
    return one_in(2) ? ADD(sketch, node, x, other) : ADD(sketch, node, other, x);
}

static int32_t draw_pool(int32_t x) {
    if (!is_image(x)) return 0;
    if (one_in(3)) {
        const int32_t pooled = ADD(sketch, one_in(3) ? NODE(GLOBAL_MAX_POOL) : NODE(GLOBAL_AVERAGE_POOL), x);
        return one_in(4) ? pooled : ADD(sketch, NODE(MULTIPLY), x, ADD(sketch, NODE(SIGMOID), pooled));
    }
    convoy_node node = {.operation = (int32_t)draw(CONVOY_OP_MAX_POOL, CONVOY_OP_AVERAGE_POOL),
                        .rank = shape_of(x)->rank - 2,
                        .rounding = one_in(3),
                        .counts_padding = one_in(2)};
    for (int a = 0; a < node.rank; a++)
        draw_sliding(&node, a, shape_of(x)->shape[2 + a], node.window[a] = draw(1, 3));
    return ADD(sketch, node, x);
}

static int32_t draw_padding(int32_t x) {
    if (!is_image(x) || !is_small(x)) return 0;
    convoy_node node =
        NODE(PAD, .rank = shape_of(x)->rank - 2, .mode = one_in(2) ? 0 : (int32_t)draw(0, CONVOY_PAD_WRAP),
             .alpha = one_in(3) ? 1.5 : 0);
    for (int a = 0; a < node.rank; a++) {
        const int64_t most = min64(shape_of(x)->shape[2 + a] - 1, 3 - a);
        node.pad_begin[a] = draw(one_in(4) ? -most : 0, most);
        node.pad_end[a] = draw(0, most);
    }
    return ADD(sketch, node, x);
}

static int32_t draw_resizing(int32_t x) {
    if (!is_image(x) || !is_small(x)) return 0;
    convoy_node node = NODE(RESIZE, .mode = (int32_t)draw(0, CONVOY_RESIZE_AREA),
                            .coordinates = (int32_t)draw(0, CONVOY_ALIGN_CORNERS));
    struct exact_tensor like = {.rank = shape_of(x)->rank - 2};
    const bool has_scales = one_in(2);
    for (int a = 0; a < like.rank; a++) {
        like.shape[a] = draw(1, 3 * shape_of(x)->shape[2 + a] / 2 + 1);
        node.scales[a] = !has_scales                                  ? 0
                         : shape_of(x)->shape[2 + a] > 4 && one_in(2) ? 0.5
                                                                      : (double)draw(1, 2);
    }
    return ADD(sketch, node, x, has_scales ? 0 : sketch_input(sketch, CONVOY_F32, like, DATA_NOISE, 0));
}

static int draw_axis(int32_t x) {
    return shape_of(x)->rank > 1 && !one_in(4) ? 1
                                               : (int)draw(shape_of(x)->shape[0] == 0, shape_of(x)->rank - 1);
}

static int32_t draw_concatenation(int32_t x) {
    if (shape_of(x)->rank < 2 || !is_small(x)) return 0;
    const int axis = draw_axis(x);
    const int64_t extent = shape_of(x)->shape[axis];
    int32_t parts[4] = {x};
    int count = 1;
    if (extent > 1 && one_in(3)) {
        parts[0] = ADD(sketch, NODE(SLICE, .axis = axis, .end = extent / 2), x);
        parts[count++] = ADD(sketch, NODE(SLICE, .axis = axis, .begin = extent / 2, .end = INT64_MAX), x);
    }
    for (int64_t more = draw(1, 2); more > 0; more--) {
        const int32_t part = one_in(2) ? draw_like(x, axis) : ADD(sketch, NODE(TANH), parts[count - 1]);
        if (part && is_small(part)) parts[count++] = part;
    }
    const int32_t joined = sketch_add(sketch, NODE(CONCATENATE, .axis = axis), parts, count);
    if (one_in(2) || count == 4 || !is_small(joined)) return joined;
    parts[count] = ADD(sketch, NODE(SIGMOID), joined);
    return sketch_add(sketch, NODE(CONCATENATE, .axis = axis - shape_of(x)->rank), parts, count + 1);
}

static int32_t draw_view(int32_t x) {
    const struct exact_tensor in = *shape_of(x);
    if (in.rank < 2 || exact_count(&in) == 0) return 0;
    const int axis = draw_axis(x);
    if (one_in(3))
        return ADD(sketch,
                   NODE(SLICE, .axis = axis, .begin = -draw(1, in.shape[axis] + 1), .end = INT64_MAX,
                        .step = draw(0, 2)),
                   x);
    convoy_node node = NODE(TRANSPOSE, .rank = in.rank, .order = {0, 1, 2, 3, 4, 5});
    if (one_in(2)) {
        for (int a = 1 + !one_in(4); a < in.rank; a++) {
            const int other = one_in(4) ? (int)draw(0, a) : a - 1;
            node.order[a] = node.order[other];
            node.order[other] = a;
        }
        return ADD(sketch, node, x);
    }
    node = NODE(RESHAPE, .rank = (int32_t)draw(1, CONVOY_MAX_RANK));
    for (int64_t a = 0, left = exact_count(&in); a < node.rank; left /= node.shape[a++])
        node.shape[a] = a + 1 == node.rank                                    ? left
                        : a < in.rank && left % in.shape[a] == 0 && one_in(2) ? in.shape[a]
                                                                              : draw_divisor(left);
    if (one_in(2)) node.shape[draw(0, node.rank - 1)] = -1;
    return ADD(sketch, node, x);
}

static int32_t draw_gradients(int32_t x) {
    if (shape_of(x)->rank < 2 || exact_count(shape_of(x)) == 0 || !one_in(3)) return 0;
    const int32_t moments = ADD(sketch, NODE(MOMENTS, .dtype = CONVOY_F32), x);
    int32_t dy = sketch_input(sketch, type_of(x), *shape_of(x), DATA_NOISE, draw_layout());
    dy = ADD(sketch,
             NODE(ACTIVATION_GRADIENT, .activation = (int32_t)draw(0, CONVOY_HARD_SWISH), .alpha = 0.125), x,
             dy);
    const int32_t sums =
        ADD(sketch, NODE(NORM_PARAMETER_GRADIENTS, .dtype = CONVOY_F32, .epsilon = 0.01), x, dy, moments);
    return ADD(sketch, NODE(NORM_GRADIENT, .epsilon = 0.01), x, dy, moments, sums,
               draw_vector(x, shape_of(x)->shape[1], DATA_NOISE));
}

static void draw_graph(void) {
    static int32_t (*const drawers[])(int32_t) = {
        draw_convolution, draw_convolution, draw_convolution, draw_convolution,   draw_matrix_product,
        draw_norm,        draw_norm,        draw_layer_norm,  draw_function,      draw_function,
        draw_function,    draw_binary,      draw_binary,      draw_binary,        draw_pool,
        draw_pool,        draw_padding,     draw_resizing,    draw_concatenation, draw_concatenation,
        draw_view,        draw_view,        draw_gradients};
    struct exact_tensor shape = {one_in(2) ? 4 : (int)draw(3, 5),
                                 .shape = {one_in(40) ? 0 : draw(1, 3), draw_channels()}};
    for (int a = 2; a < shape.rank; a++) shape.shape[a] = draw(1, (int64_t[]){300, 24, 7}[shape.rank - 3]);
    while (exact_count(&shape) > MOST_ELEMENTS)
        shape.shape[shape.rank - 1] = (shape.shape[shape.rank - 1] + 1) / 2, shape.shape[1]--;
    int32_t results[16] = {
        sketch_input(sketch, one_in(4) ? (int32_t)draw(CONVOY_F16, CONVOY_BF16) : CONVOY_F32, shape,
                     one_in(2) ? DATA_NOISE : (enum data)draw(0, DATA_KINDS - 1), draw_layout())};
    int count = 1;
    for (int64_t left = draw(1, 10); left > 0; left--) {
        const int32_t x = results[one_in(5) ? draw(0, count - 1) : count - 1];
        const int32_t y = drawers[draw(0, COUNT_OF(drawers) - 1)](x);
        if (y && exact_count(shape_of(y)) <= 2 * MOST_ELEMENTS) results[count++] = y;
    }
    sketch_output(sketch, results[count - 1], draw_layout());
    while (sketch->output_count < MOST_OUTPUTS && one_in(3))
        sketch_output(sketch, results[draw(0, count - 1)], draw_layout());
}

static uint64_t seed;

static void random_graphs_give_the_references_results(void **state) {
    (void)state;
    convoy_context *contexts[] = {
        new_context(CONTEXT_OPTIONS(.device = "cpu", .threads = 1, .find_mode = CONVOY_FIND_FAST)),
        new_context(CONTEXT_OPTIONS(.device = "cpu", .threads = 2, .find_mode = CONVOY_FIND_FAST,
                                    .max_isa = "portable")),
        new_context(CONTEXT_OPTIONS(.device = "cpu", .threads = 2, .deterministic = CONVOY_ON))};
    for (seed = first_seed; seed < first_seed + graph_count; seed++) {
        sketch = sketch_create(seed);
        draw_graph();
        (void)sketch_check(sketch, contexts[seed % COUNT_OF(contexts)]);
        sketch_destroy(sketch);
    }
    sketch = NULL;
    for (size_t i = 0; i < COUNT_OF(contexts); i++) convoy_context_destroy(contexts[i]);
    print_message("%" PRId64 " chains; of %" PRId64 " results, %" PRId64 " were open\n", chain_count,
                  (int64_t)sketch_tally.checked, (int64_t)sketch_tally.open);
    assert_true(graph_count < 100 ||
                (chain_count > (int64_t)graph_count / 4 && sketch_tally.open < sketch_tally.checked / 10));
}

/* After a failure, says which graph it was. */
static int leave(void **state) {
    if (sketch) print_message("the graph of seed %" PRIu64 ":\n", seed);
    for (int32_t n = 1; sketch && n <= sketch->last; n++) {
        struct extents shape = {.rank = shape_of(n)->rank};
        memcpy(shape.of, shape_of(n)->shape, sizeof shape.of);
        const int32_t *inputs = sketch->inputs[n];
        print_message("  %d: operation %d of %d, %d, %d in type %d, %s\n", n, sketch->nodes[n].operation,
                      inputs[0], inputs[1], inputs[2], type_of(n), extents_to_text(&shape).text);
    }
    return sandbox_leave(state);
}

int main(int count, char **arguments) {
    if (count > 1) graph_count = strtoull(arguments[1], NULL, 10);
    if (count > 2) first_seed = strtoull(arguments[2], NULL, 10);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(random_graphs_give_the_references_results, sandbox_enter, leave)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
