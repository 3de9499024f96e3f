/* The cost models rank rivals whose speeds are known to lie far apart. Nothing is timed. */
#include <string.h>

#include "api/handles.h"
#include "test/solvers/support/layers.h"
#include "test/solvers/support/plans.h"
#include "test/support/sandbox.h"

struct processor {
    int lanes;
    int64_t l1_bytes, l2_bytes, l3_bytes;
};

/* The processors on which the rivals were timed. The host's vectors and caches must not decide. */
static const struct processor zen_4 = {16, 32 << 10, 1 << 20, 32 << 20};
static const struct processor ice_lake = {16, 48 << 10, 1280 << 10, 32 << 20};

/* The context's plans are then fit only to be estimated. */
static void pose_as(convoy_context *context, struct processor processor) {
    static struct cpu_kernels kernels;
    struct cpu *cpu = &context->context.cpu;
    kernels = *cpu->kernels;
    kernels.lanes = processor.lanes;
    cpu->kernels = &kernels;
    cpu->l1_bytes = processor.l1_bytes;
    cpu->l2_bytes = processor.l2_bytes;
    cpu->l3_bytes = processor.l3_bytes;
}

static void assert_depthwise_choice(struct processor processor, int64_t channels, int64_t filter,
                                    const char *configuration) {
    convoy_context *context = estimating_context(2);
    pose_as(context, processor);
    const convoy_problem layer = in_layout(
        plain_layer((struct plain){4, channels, 1, 1, 14, 14, filter, 1, filter / 2}), CONVOY_CHANNELS_LAST);
    for (enum convoy_pass pass = CONVOY_FORWARD; pass <= CONVOY_BACKWARD_FILTER; pass++) {
        const convoy_problem one = in_pass(layer, pass);
        convoy_plan *plan = new_plan(context, &one, NULL);
        assert_mentions(convoy_plan_solver(plan), "cpu.depthwise");
        assert_mentions(candidate_of(plan, 0).configuration, configuration);
        convoy_plan_destroy(plan);
    }
    convoy_context_destroy(context);
}

static void pixels_that_share_one_set_of_a_small_l1_are_staged(void **state) {
    (void)state;
    for (int64_t filter = 5; filter <= 13; filter += 4) {
        assert_depthwise_choice(zen_4, 1024, filter, "staged");
        assert_depthwise_choice(zen_4, 2048, filter, "staged");
    }
}

static void a_large_l1_needs_no_stage_for_small_filters(void **state) {
    (void)state;
    for (int64_t filter = 3; filter <= 5; filter += 2) {
        assert_depthwise_choice(ice_lake, 1024, filter, "in-place");
        assert_depthwise_choice(ice_lake, 2048, filter, "in-place");
    }
}

static void pixels_that_spread_over_l1_are_read_in_place(void **state) {
    (void)state;
    for (int64_t filter = 5; filter <= 13; filter += 4) {
        assert_depthwise_choice(zen_4, 192, filter, "in-place");
        assert_depthwise_choice(zen_4, 1040, filter, "in-place");
    }
}

static size_t rank_of(const convoy_plan *plan, const char *solver) {
    size_t rank = 0;
    while (strcmp(candidate_of(plan, rank).solver, solver) != 0) rank++;
    return rank;
}

static void assert_ahead_of_gemm_gradient(struct plain shape, const char *solver) {
    convoy_context *context = estimating_context(1);
    const convoy_problem layer =
        in_pass(in_layout(plain_layer(shape), CONVOY_CHANNELS_LAST), CONVOY_BACKWARD_FILTER);
    convoy_plan *plan = new_plan(context, &layer, NULL);
    assert_true(rank_of(plan, solver) < rank_of(plan, "cpu.gemm_gradient"));
    convoy_plan_destroy(plan);
    convoy_context_destroy(context);
}

static void a_first_layer_takes_its_gradient_from_patches(void **state) {
    (void)state;
    assert_ahead_of_gemm_gradient((struct plain){2, 1, 3, 32, 200, 200, 3, 1, 1},
                                  "cpu.few_channels_gradient");
    assert_ahead_of_gemm_gradient((struct plain){16, 1, 3, 64, 32, 32, 5, 1, 2}, "cpu.few_channels_gradient");
}

static void short_lines_of_small_groups_are_not_staged_tap_by_tap(void **state) {
    (void)state;
    assert_ahead_of_gemm_gradient((struct plain){8, 32, 8, 8, 7, 7, 3, 1, 1}, "cpu.planar_gradient");
}

static double gradient_seconds(struct plain shape) {
    convoy_context *context = estimating_context(1);
    const convoy_problem layer = in_pass(plain_layer(shape), CONVOY_BACKWARD_FILTER);
    convoy_plan *plan = new_plan(context, &layer, PLAN_OPTIONS(.solver = "cpu.gemm_gradient"));
    const double seconds = candidate_of(plan, 0).seconds;
    convoy_plan_destroy(plan);
    convoy_context_destroy(context);
    return seconds;
}

static void a_gradient_pays_nothing_for_the_inputs_that_a_stride_skips(void **state) {
    (void)state;
    assert_true(gradient_seconds((struct plain){64, 1, 96, 1, 56, 56, 1, 4, 0}) <
                2 * gradient_seconds((struct plain){64, 1, 96, 1, 28, 28, 1, 2, 0}));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pixels_that_share_one_set_of_a_small_l1_are_staged),
        cmocka_unit_test(a_large_l1_needs_no_stage_for_small_filters),
        cmocka_unit_test(pixels_that_spread_over_l1_are_read_in_place),
        cmocka_unit_test(a_first_layer_takes_its_gradient_from_patches),
        cmocka_unit_test(a_gradient_pays_nothing_for_the_inputs_that_a_stride_skips),
        cmocka_unit_test(short_lines_of_small_groups_are_not_staged_tap_by_tap),
    };
    return cmocka_run_group_tests(tests, sandbox_enter, sandbox_leave);
}
