/* The cost models rank rivals whose speeds are known to lie far apart. Nothing is timed. */
#include "api/handles.h"
#include "test/solvers/layers.h"
#include "test/solvers/plans.h"

enum { SMALL_L1 = 32 << 10, LARGE_L1 = 48 << 10 };

static void assert_depthwise_choice(int64_t l1_bytes, int64_t channels, int64_t filter,
                                    const char *configuration) {
    convoy_context *context = estimating_context(2);
    context->context.cpu.l1_bytes = l1_bytes;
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
        assert_depthwise_choice(SMALL_L1, 1024, filter, "staged");
        assert_depthwise_choice(SMALL_L1, 2048, filter, "staged");
    }
}

static void a_large_l1_needs_no_stage_for_small_filters(void **state) {
    (void)state;
    for (int64_t filter = 3; filter <= 5; filter += 2) {
        assert_depthwise_choice(LARGE_L1, 1024, filter, "in-place");
        assert_depthwise_choice(LARGE_L1, 2048, filter, "in-place");
    }
}

static void pixels_that_spread_over_l1_are_read_in_place(void **state) {
    (void)state;
    for (int64_t filter = 5; filter <= 13; filter += 4) {
        assert_depthwise_choice(SMALL_L1, 192, filter, "in-place");
        assert_depthwise_choice(SMALL_L1, 1040, filter, "in-place");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pixels_that_share_one_set_of_a_small_l1_are_staged),
        cmocka_unit_test(a_large_l1_needs_no_stage_for_small_filters),
        cmocka_unit_test(pixels_that_spread_over_l1_are_read_in_place),
    };
    return cmocka_run_group_tests(tests, sandbox_enter, sandbox_leave);
}
