/* Long sums, NaN and overflow, in every solver and type. */
#include "test/solvers/support/device.h"
#include "test/solvers/support/harness.h"
#include "test/solvers/support/layers.h"
#include "test/support/sandbox.h"

static void check_long_sum(convoy_problem layer, enum convoy_pass pass, struct conditions conditions) {
    layer = in_pass(layer, pass);
    conditions.one_thread = true;
    harness_check(&layer, conditions);
    conditions.data = DATA_POSITIVE;
    harness_check(&layer, conditions);
    if (device_context()) return; /* the emulator is slow, and gpu/arithmetic_test.c has such sums */
    conditions.family = family_of("constant", "constant");
    harness_check(&layer, conditions);
    conditions.family = family_of("absorbed", "ones");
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

/* A sum that is rounded to its type between two blocks of channels or of pixels is off by more than once. */
static void long_sums_of_halves_are_rounded_once(void **state) {
    (void)state;
    const struct conditions conditions = {.constant_filter = true, .in_place = true};
    for (enum convoy_dtype dtype = CONVOY_F16; dtype <= CONVOY_BF16; dtype++) {
        const struct plain layers[] = {[CONVOY_FORWARD] = {1, 1, 2048, 4, 3, 4, 3, 1, 1},
                                       [CONVOY_BACKWARD_DATA] = {1, 1, 4, 2048, 3, 4, 3, 1, 1},
                                       [CONVOY_BACKWARD_FILTER] = {2, 1, 4, 4, 40, 50, 3, 1, 1}};
        for (enum convoy_pass pass = CONVOY_FORWARD; pass <= CONVOY_BACKWARD_FILTER; pass++) {
            convoy_problem layer = in_dtype(plain_layer(layers[pass]), dtype);
            layer.has_residual = dtype == CONVOY_BF16;
            check_long_sum(layer, pass, conditions);
        }
    }
}

/* More than the 256 blocks of 128 pixels that go into one running sum. */
static void a_gemm_gradient_over_many_pixels_is_accurate(void **state) {
    (void)state;
    const convoy_problem layer = plain_layer((struct plain){2, 1, 1, 2, 520, 530, 1, 1, 0});
    check_long_sum(layer, CONVOY_BACKWARD_FILTER, (struct conditions){0});
}

/* More than the 256 segments of 128 pixels that go into one running sum. */
static void a_gradient_over_many_patches_is_accurate(void **state) {
    (void)state;
    const struct conditions conditions = {.only = "cpu.few_channels_gradient"};
    const convoy_problem layer = plain_layer((struct plain){2, 1, 2, 2, 520, 250, 2, 1, 0});
    check_long_sum(in_layout(layer, CONVOY_CHANNELS_LAST), CONVOY_BACKWARD_FILTER, conditions);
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

/* Several times the 2,048 pixels that go into one running sum. */
static void a_depthwise_gradient_over_many_pixels_is_accurate(void **state) {
    (void)state;
    const struct conditions conditions = {.only = "cpu.depthwise_gradient"};
    check_long_sum(plain_layer((struct plain){2, 3, 1, 1, 130, 140, 3, 1, 1}), CONVOY_BACKWARD_FILTER,
                   conditions);
}

/* The sum may be cut along the channels, or between the lines of the filter. */
static void compiled_sums_are_accurate(void **state) {
    (void)state;
    const struct plain layers[] = {{1, 1, 1500, 4, 3, 3, 3, 1, 0}, {1, 1, 30, 4, 15, 15, 15, 1, 0}};
    for (int i = 0; i < 2; i++) {
        const convoy_problem layer = plain_layer(layers[i]);
        harness_check(&layer, (struct conditions){.family = family_of(i ? "constant" : "absorbed", "ones"),
                                                  .compiles = true,
                                                  .one_isa = true});
    }
}

/* Terms that are all alike leave errors that do not cancel. */
static void check_alike_terms(convoy_problem layer, enum convoy_pass pass, struct conditions conditions) {
    layer = in_pass(layer, pass);
    conditions.one_thread = conditions.one_isa = true;
    conditions.family = family_of("absorbed", "ones");
    harness_check(&layer, conditions);
    conditions.family = family_of("constant", "constant");
    harness_check(&layer, conditions);
}

static void sums_over_very_many_taps_are_accurate(void **state) {
    (void)state;
    if (device_context() && device_context()->gpu.stand_in) skip_on_gpu("the emulator is too slow for these");
    const struct conditions usual = {0};
    check_alike_terms(line_layer((struct plain){1, 2, 1, 1, 1, 20001, 20000, 1, 0}), CONVOY_FORWARD, usual);
    check_alike_terms(volume_layer((struct plain){1, 2, 1, 1, 16, 17, 16, 1, 0}, 16), CONVOY_FORWARD, usual);
    check_alike_terms(line_layer((struct plain){1, 1, 1, 1, 1, 300000, 300000, 1, 0}), CONVOY_FORWARD, usual);
}

static void gradients_over_very_many_short_rows_are_accurate(void **state) {
    (void)state;
    if (device_context() && device_context()->gpu.stand_in) skip_on_gpu("the emulator is too slow for these");
    convoy_problem layer = line_layer((struct plain){300000, 2, 1, 1, 1, 2, 2, 1, 0});
    check_alike_terms(layer, CONVOY_BACKWARD_FILTER, (struct conditions){0});
    layer = in_layout(layer, CONVOY_CHANNELS_FIRST);
    check_alike_terms(layer, CONVOY_BACKWARD_FILTER,
                      (struct conditions){.has_limit = true, .workspace_limit = 4096});
}

static void long_sums_in_f64_are_accurate(void **state) {
    (void)state;
    const convoy_problem layer =
        in_dtype(line_layer((struct plain){1, 1, 1, 1, 1, 200000, 1, 1, 0}), CONVOY_F64);
    check_alike_terms(layer, CONVOY_BACKWARD_FILTER, (struct conditions){0});
}

/* The last column of x is a term of some taps alone. Rows and boxes that end early must not bring it in. */
static void an_edge_of_x_reaches_only_its_own_taps(void **state) {
    (void)state;
    struct conditions conditions = {.family = family_of("infinite_corners", "positive")};
    convoy_problem layer =
        in_pass(plain_layer((struct plain){1, 5, 1, 1, 6, 10, 3, 1, 1}), CONVOY_BACKWARD_FILTER);
    harness_check(&layer, conditions);
    layer = in_pass(volume_layer((struct plain){1, 1, 4, 4, 13, 67, 3, 1, 1}, 3), CONVOY_BACKWARD_FILTER);
    layer = in_layout(layer, CONVOY_CHANNELS_FIRST);
    conditions.has_limit = conditions.one_isa = true;
    for (conditions.workspace_limit = 8 << 10; conditions.workspace_limit <= 512 << 10;
         conditions.workspace_limit *= 2)
        harness_check(&layer, conditions);
}

static void a_nan_in_the_filter_reaches_the_results_that_use_it(void **state) {
    (void)state;
    const struct family family = family_of("noise", "one_nan");
    for (int i = 0; i < TYPICAL_LAYERS; i++)
        for (enum convoy_pass pass = CONVOY_FORWARD; pass <= CONVOY_BACKWARD_DATA; pass++) {
            convoy_problem layer = in_pass(typical_layer(i), pass);
            harness_check(&layer, (struct conditions){.seed = (uint64_t)i, .family = family});
            layer = in_dtype(layer, i % 2 ? CONVOY_F16 : CONVOY_BF16);
            harness_check(&layer, (struct conditions){.seed = (uint64_t)i, .family = family});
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

/* Loss scaling looks for infinity, and would take 65504 for a good gradient. */
static void a_half_result_that_overflows_is_infinite(void **state) {
    (void)state;
    for (int i = 0; i < TYPICAL_LAYERS; i++) {
        harness_check_passes(in_dtype(typical_layer(i), CONVOY_F16), (struct conditions){.data = DATA_HUGE});
        const convoy_problem layer = in_dtype(typical_layer(i), CONVOY_BF16);
        harness_check(&layer, (struct conditions){.data = DATA_HUGE});
    }
}

int main(int argc, char **argv) {
    device_take_argument(&argc, &argv);
    const struct CMUnitTest tests[] = {
        SANDBOXED(sums_over_many_channels_are_accurate),
        SANDBOXED(long_sums_of_halves_are_rounded_once),
        SANDBOXED(a_gemm_gradient_over_many_pixels_is_accurate),
        SANDBOXED(a_gradient_over_many_patches_is_accurate),
        SANDBOXED(a_small_workspace_costs_a_long_sum_no_accuracy),
        SANDBOXED(a_winograd_gradient_over_many_tiles_is_accurate),
        SANDBOXED(a_depthwise_gradient_over_many_pixels_is_accurate),
        SANDBOXED(compiled_sums_are_accurate),
        SANDBOXED(sums_over_very_many_taps_are_accurate),
        SANDBOXED(gradients_over_very_many_short_rows_are_accurate),
        SANDBOXED(long_sums_in_f64_are_accurate),
        SANDBOXED(an_edge_of_x_reaches_only_its_own_taps),
        SANDBOXED(a_nan_in_the_filter_reaches_the_results_that_use_it),
        SANDBOXED(relu_keeps_nan),
        SANDBOXED(a_sum_that_overflows_gives_infinity),
        SANDBOXED(a_half_result_that_overflows_is_infinite),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
