/* The cost models rank rivals whose speeds are known to lie far apart. Nothing is timed. */
#include "test/solvers/layers.h"
#include "test/solvers/plans.h"

static convoy_context *context;

static void assert_depthwise_choice(int64_t channels, int64_t filter, const char *configuration) {
    const convoy_problem layer = in_layout(
        plain_layer((struct plain){4, channels, 1, 1, 14, 14, filter, 1, filter / 2}), CONVOY_CHANNELS_LAST);
    for (enum convoy_pass pass = CONVOY_FORWARD; pass <= CONVOY_BACKWARD_FILTER; pass++) {
        const convoy_problem one = in_pass(layer, pass);
        convoy_plan *plan = new_plan(context, &one, NULL);
        assert_mentions(convoy_plan_solver(plan), "cpu.depthwise");
        assert_mentions(candidate_of(plan, 0).configuration, configuration);
        convoy_plan_destroy(plan);
    }
}

static void pixels_that_share_one_set_of_l1_are_staged(void **state) {
    (void)state;
    for (int64_t filter = 5; filter <= 13; filter += 4) {
        assert_depthwise_choice(1024, filter, "staged");
        assert_depthwise_choice(2048, filter, "staged");
    }
}

static void pixels_that_spread_over_l1_are_read_in_place(void **state) {
    (void)state;
    for (int64_t filter = 5; filter <= 13; filter += 4) {
        assert_depthwise_choice(192, filter, "in-place");
        assert_depthwise_choice(1040, filter, "in-place");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pixels_that_share_one_set_of_l1_are_staged),
        cmocka_unit_test(pixels_that_spread_over_l1_are_read_in_place),
    };
    return run_with_context(tests, &context, 2);
}
