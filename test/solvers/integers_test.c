/* The 8-bit types, in every solver. The arguments, if any, are the number of random layers and the first
 * seed. */
#include <stdlib.h>

#include "test/solvers/support/harness.h"
#include "test/solvers/support/layers.h"
#include "test/solvers/support/plans.h"

static uint64_t layer_count = 100;
static uint64_t first_seed = 1;

static void every_mix_is_right(void **state) {
    (void)state;
    for (int mix = 0; mix < INTEGER_MIXES; mix++) {
        convoy_problem layer = in_integer_mix(typical_layer(mix % TYPICAL_LAYERS), mix);
        layer.has_scale = layer.y_dtype != 0;
        layer.has_residual = mix % 3 > 0;
        harness_check(&layer, (struct conditions){.seed = (uint64_t)mix,
                                                  .constant_filter = mix % 5 < 2,
                                                  .in_place = mix % 3 > 1});
    }
}

/* The stride leaves results that no tap reaches. They get the whole epilogue, which scales an i32 bias. */
static void the_gaps_of_a_transposed_layer_are_right(void **state) {
    (void)state;
    for (int mix = 0; mix < INTEGER_MIXES; mix++) {
        convoy_problem layer = in_integer_mix(plain_layer((struct plain){1, 1, 8, 5, 3, 4, 1, 2, 0}), mix);
        layer.transposed = layer.has_bias = layer.has_scale = 1;
        harness_check(&layer, (struct conditions){.seed = (uint64_t)mix});
    }
}

static void random_layers_are_right(void **state) {
    (void)state;
    for (uint64_t i = 0; i < layer_count; i++) {
        uint64_t seed = first_seed + i;
        (void)draw(&seed, 0, 0);
        const convoy_problem layer = in_random_integers(&seed, random_typed_layer(&seed, CONVOY_FORWARD));
        harness_check(&layer, random_conditions(&seed, &layer));
    }
}

/* An instruction that adds pairs of products in 16 bits would saturate, and f32 would round. The sums'
 * lengths lie on both sides of the most that f32 holds. */
static void the_largest_products_are_summed_exactly(void **state) {
    (void)state;
    static const int64_t lengths[] = {4, 257, 259, 513, 515, 1032};
    for (int mix = 0; mix < 4; mix++)
        for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
            const convoy_problem layer =
                in_integer_mix(plain_layer((struct plain){1, 1, lengths[i], 9, 2, 3, 1, 1, 0}), mix);
            harness_check(&layer, (struct conditions){.data = DATA_HUGE});
        }
}

/* Winograd's sums have fewer bits to spare, and its filter and x grow in 16 bits. */
static void the_largest_products_are_transformed_exactly(void **state) {
    (void)state;
    const convoy_problem layers[] = {plain_layer((struct plain){1, 1, 230, 4, 6, 7, 3, 1, 1}),
                                     plain_layer((struct plain){1, 1, 66, 4, 6, 7, 4, 1, 1}),
                                     plain_layer((struct plain){1, 1, 42, 4, 6, 7, 5, 1, 2}),
                                     volume_layer((struct plain){1, 1, 78, 4, 4, 5, 3, 1, 1}, 3),
                                     line_layer((struct plain){1, 1, 1500, 4, 1, 12, 11, 1, 1})};
    for (int mix = 0; mix < 4; mix++)
        for (size_t i = 0; i < sizeof layers / sizeof *layers; i++) {
            const convoy_problem layer = in_integer_mix(layers[i], mix);
            harness_check(&layer, (struct conditions){.data = DATA_HUGE, .only = "cpu.winograd"});
        }
}

static void no_mix_falls_back_on_the_naive_solver(void **state) {
    (void)state;
    convoy_context *context = estimating_context(1);
    for (int mix = 0; mix < INTEGER_MIXES; mix++)
        for (int i = 0; i < TYPICAL_LAYERS; i++) {
            const convoy_problem layer =
                with_whole_epilogue(in_integer_mix(typical_layer(i), mix), CONVOY_GELU);
            assert_gets_fast_plan(context, &layer, i % 2);
        }
    convoy_context_destroy(context);
}

/* One channel of one image, through the public API. */
static void run_line(convoy_problem layer, convoy_args args) {
    layer.size = sizeof layer;
    layer.spatial_rank = 1;
    layer.batch = layer.in_channels = layer.out_channels = 1;
    args.size = sizeof args;
    convoy_context *context = new_context(NULL);
    assert_ok(convoy_convolve(context, &layer, NULL, &args));
    convoy_context_destroy(context);
}

static void padding_adds_nothing_whatever_the_zero_points(void **state) {
    (void)state;
    const uint8_t x[] = {10, 20, 30};
    const uint8_t w[] = {1, 2, 4};
    const uint8_t w_zero = 3;
    int32_t y[3];
    run_line((convoy_problem){.dtype = CONVOY_U8,
                              .in_size = {3},
                              .filter_size = {3},
                              .pad_begin = {1},
                              .pad_end = {1},
                              .has_w_zero = 1},
             (convoy_args){.x = x, .w = w, .out = y, .x_zero = 15, .w_zero = &w_zero});
    assert_memory_equal(y, ((int32_t[]){5 + 5, 10 - 5 + 15, -10 - 15}), sizeof y);
}

static void a_result_is_rounded_to_even_then_moved_then_saturated(void **state) {
    (void)state;
    const int8_t x[] = {0, 2, 4, -2, -4, 127, -128};
    const int8_t w = 3;
    const int32_t bias = 1;
    const float scale = 0.5F;
    int8_t y[7];
    run_line((convoy_problem){.dtype = CONVOY_I8,
                              .y_dtype = CONVOY_I8,
                              .in_size = {7},
                              .filter_size = {1},
                              .has_bias = 1,
                              .has_scale = 1},
             (convoy_args){.x = x, .w = &w, .bias = &bias, .scale = &scale, .out = y, .y_zero = 1});
    assert_memory_equal(y, ((int8_t[]){0 + 1, 4 + 1, 6 + 1, -2 + 1, -6 + 1, 127, -128}), sizeof y);
}

static void bad_zero_points_are_refused(void **state) {
    (void)state;
    convoy_problem layer = in_dtype(small_layer(), CONVOY_U8);
    layer.has_w_zero = 1;
    convoy_context *context = estimating_context(1);
    convoy_plan *plan = new_plan(context, &layer, NULL);
    struct call call = call_create(plan, &layer);
    convoy_args args[] = {call.args, call.args, call.args};
    args[0].x_zero = -1;
    args[1].y_zero = 1;
    args[2].w_zero = NULL;
    assert_error(convoy_plan_run(plan, &args[0]), CONVOY_INVALID, "args.x_zero is -1, but x is u8");
    assert_error(convoy_plan_run(plan, &args[1]), CONVOY_INVALID, "args.y_zero is 1, but y is i32");
    assert_error(convoy_plan_run(plan, &args[2]), CONVOY_INVALID, "args.w_zero");
    assert_plan_computes(plan, &layer);
    layer.has_w_zero = 0;
    assert_error(convoy_convolve(context, &layer, NULL, &call.args), CONVOY_INVALID,
                 "problem.has_w_zero is not");
    call_destroy(&call);
    convoy_plan_destroy(plan);
    convoy_context_destroy(context);
}

int main(int argc, char **argv) {
    if (argc > 1) layer_count = strtoull(argv[1], NULL, 10);
    if (argc > 2) first_seed = strtoull(argv[2], NULL, 10);
    const struct CMUnitTest tests[] = {
        SANDBOXED(every_mix_is_right),
        SANDBOXED(the_gaps_of_a_transposed_layer_are_right),
        SANDBOXED(random_layers_are_right),
        SANDBOXED(the_largest_products_are_summed_exactly),
        SANDBOXED(the_largest_products_are_transformed_exactly),
        SANDBOXED(no_mix_falls_back_on_the_naive_solver),
        SANDBOXED(padding_adds_nothing_whatever_the_zero_points),
        SANDBOXED(a_result_is_rounded_to_even_then_moved_then_saturated),
        SANDBOXED(bad_zero_points_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
