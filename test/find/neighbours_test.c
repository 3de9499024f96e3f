/* When a miss borrows the record of another size or device. */
#include <stdlib.h>

#include "test/find/script.h"

static struct result plan_sized(int64_t batch, int64_t height, int64_t width,
                                const convoy_plan_options *options) {
    convoy_problem layer = small_layer();
    layer.batch = batch;
    layer.in_size[0] = height;
    layer.in_size[1] = width;
    return plan_layer_afresh(layer, options);
}

static void a_close_size_answers_and_is_not_stored(void **state) {
    (void)state;
    times_scale = true;
    assert_result(plan_afresh(NULL), "beta", SEARCHED, 2);
    const struct result doubled = plan_sized(4, 7, 9, NULL);
    assert_result(doubled, "beta", NEIGHBOUR, 0);
    assert_float_equal(doubled.run_ms, 2 * parts[BETA].time, 1e-4);
    assert_result(plan_sized(1, 7, 9, IN_MODE(FAST)), "beta", NEIGHBOUR, 0);
    assert_result(plan_sized(2, 10, 7, IN_MODE(DYNAMIC_HYBRID)), "beta", NEIGHBOUR, 0);
    assert_int_equal(in_user_db("SELECT count(*) FROM records"), 1);
}

static void a_far_size_or_another_layer_is_searched(void **state) {
    (void)state;
    assert_result(plan_afresh(NULL), "beta", SEARCHED, 2);
    assert_result(plan_sized(8, 7, 9, NULL), "beta", SEARCHED, 2);
    assert_result(plan_sized(1, 14, 9, NULL), "beta", SEARCHED, 2); /* as many pixels, in another shape */
    convoy_problem layer = small_layer();
    layer.out_channels++;
    assert_result(plan_layer_afresh(layer, NULL), "beta", SEARCHED, 2);
}

static void a_solver_that_is_built_for_one_shape_is_never_borrowed(void **state) {
    (void)state;
    assert_result(plan_afresh(IN_MODE(NORMAL)), "built", SEARCHED, 5);
    assert_result(plan_sized(3, 7, 9, NULL), "gamma", NEIGHBOUR, 0);
    assert_int_equal(parts[BUILT].loads, 1);
    assert_result(plan_sized(3, 7, 9, PLAN_OPTIONS(.solver = "built")), "built", SEARCHED, 1);
}

static void a_full_search_and_a_deterministic_plan_borrow_nothing(void **state) {
    (void)state;
    assert_result(plan_afresh(IN_MODE(NORMAL)), "built", SEARCHED, 5);
    assert_result(plan_sized(3, 7, 9, PLAN_OPTIONS(.deterministic = CONVOY_ON)), "alpha", ESTIMATED, 0);
    assert_result(plan_sized(3, 7, 9, IN_MODE(HYBRID)), "built", SEARCHED, 5);
}

static void a_neighbour_is_held_to_the_limits_of_a_hit(void **state) {
    (void)state;
    assert_result(plan_afresh(PLAN_OPTIONS(.allow_winograd = CONVOY_OFF)), "alpha", SEARCHED, 1);
    assert_result(plan_sized(3, 7, 9, NULL), "beta", SEARCHED, 2);
    assert_result(plan_sized(6, 7, 9, PLAN_OPTIONS(.has_workspace_limit = 1)), "alpha", NEIGHBOUR, 0);
}

static void the_same_device_wins_and_then_the_nearest(void **state) {
    (void)state;
    assert_result(plan_sized(4, 7, 9, NULL), "beta", SEARCHED, 2);
    parts[ALPHA].time = 1.1;
    assert_result(plan_sized(13, 7, 9, NULL), "alpha", SEARCHED, 2);
    assert_result(plan_sized(6, 7, 9, NULL), "beta", NEIGHBOUR, 0);
    assert_result(plan_sized(8, 7, 9, NULL), "alpha", NEIGHBOUR, 0);

    setenv("CONVOY_NUM_THREADS", "2", 1);
    assert_result(plan_sized(4, 7, 9, NULL), "beta", NEIGHBOUR, 0);
    assert_result(plan_sized(6, 7, 9, IN_MODE(NORMAL)), "built", SEARCHED, 5);
    setenv("CONVOY_NUM_THREADS", "1", 1);
    assert_result(plan_sized(6, 7, 9, NULL), "beta", NEIGHBOUR, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRIPTED(a_close_size_answers_and_is_not_stored),
        SCRIPTED(a_far_size_or_another_layer_is_searched),
        SCRIPTED(a_solver_that_is_built_for_one_shape_is_never_borrowed),
        SCRIPTED(a_full_search_and_a_deterministic_plan_borrow_nothing),
        SCRIPTED(a_neighbour_is_held_to_the_limits_of_a_hit),
        SCRIPTED(the_same_device_wins_and_then_the_nearest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
