/* Long sums, NaN and overflow, in every solver. */
#include "test/solvers/harness.h"
#include "test/solvers/layers.h"
#include "test/support/sandbox.h"

static void check_long_sum(convoy_problem layer, enum convoy_pass pass, struct conditions conditions) {
    layer = in_pass(layer, pass);
    conditions.one_thread = true;
    harness_check(&layer, conditions);
    conditions.data = DATA_POSITIVE;
    harness_check(&layer, conditions);
}

/* A plain layer is {batch, groups, in, out, height, width, filter, stride, pad}. */
static void sums_over_many_channels_are_accurate(void **state) {
    (void)state;
    const struct conditions conditions = {.constant_filter = true};
    check_long_sum(plain_layer((struct plain){1, 1, 2048, 4, 3, 4, 3, 1, 1}), CONVOY_FORWARD, conditions);
    check_long_sum(plain_layer((struct plain){1, 1, 4, 2048, 3, 4, 3, 1, 1}), CONVOY_BACKWARD_DATA,
                   conditions);
}

/* More than the 4,096 blocks of 128 pixels that go into one running sum. */
static void a_gemm_gradient_over_many_pixels_is_accurate(void **state) {
    (void)state;
    const convoy_problem layer = plain_layer((struct plain){2, 1, 1, 2, 520, 530, 1, 1, 0});
    check_long_sum(layer, CONVOY_BACKWARD_FILTER, (struct conditions){0});
}

static void a_small_workspace_costs_a_long_sum_no_accuracy(void **state) {
    (void)state;
    const convoy_problem layer = line_layer((struct plain){2, 1, 1, 2, 1, 270000, 2, 1, 0});
    check_long_sum(layer, CONVOY_BACKWARD_FILTER,
                   (struct conditions){.has_limit = true, .workspace_limit = 1200});
}

/* More than the 64 blocks of 64 or 96 tiles that go into one running sum. */
static void a_winograd_gradient_over_many_tiles_is_accurate(void **state) {
    (void)state;
    const struct conditions conditions = {.only = "cpu.winograd_gradient"};
    check_long_sum(plain_layer((struct plain){1, 1, 4, 4, 258, 262, 3, 1, 1}), CONVOY_BACKWARD_FILTER,
                   conditions);
}

/* Several times the 8,192 pixels that go into one running sum. */
static void a_depthwise_gradient_over_many_pixels_is_accurate(void **state) {
    (void)state;
    const struct conditions conditions = {.only = "cpu.depthwise_gradient"};
    check_long_sum(plain_layer((struct plain){2, 3, 1, 1, 130, 140, 3, 1, 1}), CONVOY_BACKWARD_FILTER,
                   conditions);
}

static void a_nan_in_the_filter_reaches_the_results_that_use_it(void **state) {
    (void)state;
    for (int i = 0; i < TYPICAL_LAYERS; i++)
        for (enum convoy_pass pass = CONVOY_FORWARD; pass <= CONVOY_BACKWARD_DATA; pass++) {
            const convoy_problem layer = in_pass(typical_layer(i), pass);
            harness_check(&layer, (struct conditions){.seed = (uint64_t)i, .nan_in_filter = true});
        }
}

static void relu_keeps_nan(void **state) {
    (void)state;
    for (int i = 0; i < TYPICAL_LAYERS; i++) {
        convoy_problem layer = typical_layer(i);
        layer.activation = CONVOY_RELU;
        harness_check(&layer, (struct conditions){.seed = (uint64_t)i, .one_nan = true});
    }
}

static void a_sum_that_overflows_gives_infinity(void **state) {
    (void)state;
    for (int i = 0; i < TYPICAL_LAYERS; i++)
        harness_check_passes(typical_layer(i), (struct conditions){.data = DATA_HUGE});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(sums_over_many_channels_are_accurate),
        SANDBOXED(a_gemm_gradient_over_many_pixels_is_accurate),
        SANDBOXED(a_small_workspace_costs_a_long_sum_no_accuracy),
        SANDBOXED(a_winograd_gradient_over_many_tiles_is_accurate),
        SANDBOXED(a_depthwise_gradient_over_many_pixels_is_accurate),
        SANDBOXED(a_nan_in_the_filter_reaches_the_results_that_use_it),
        SANDBOXED(relu_keeps_nan),
        SANDBOXED(a_sum_that_overflows_gives_infinity),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
