#include <math.h>

#include "base/median.h"
#include "test/bench/example.h"
#include "test/support/sandbox.h"

#define assert_near(value, expected) assert_true(fabs((value) - (expected)) < 1e-12)

static void the_median_ignores_outliers(void **state) {
    (void)state;
    assert_near(median((double[]){7}, 1), 7);
    assert_near(median((double[]){900, 1, 2}, 3), 2);
    assert_near(median((double[]){4, 900, 1, 2}, 4), 3);
}

static void a_workload_is_the_sum_over_its_calls(void **state) {
    (void)state;
    struct layer_result layers[] = {example_layer(CONVOY_FORWARD, 3, (double[]){1, 16, 1, 1}),
                                    example_layer(CONVOY_BACKWARD_DATA, 1, (double[]){22, 22, 1, 1})};
    struct workload_result workload = {"a", layers, 2};
    struct results results = example_results(&workload, 1);

    const struct score whole = workload_score(&results, &workload, 0, ANY_PASS);
    assert_near(whole.seconds[SUBJECT], 25);
    assert_near(whole.speed, 70.0 / 25);
    assert_near(whole.flops, 400);
    assert_near(workload_score(&results, &workload, 0, CONVOY_FORWARD).speed, 16);
    assert_true(isnan(workload_score(&results, &workload, 0, CONVOY_BACKWARD_FILTER).speed));

    const struct options each_line = {.each_line = true};
    results.options = &each_line;
    assert_near(workload_score(&results, &workload, 0, ANY_PASS).speed, 8);
}

static void workloads_weigh_the_same_in_the_mean(void **state) {
    (void)state;
    struct layer_result large = example_layer(CONVOY_FORWARD, 9, (double[]){100, 800, 100, 400});
    struct layer_result small = example_layer(CONVOY_BACKWARD_DATA, 1, (double[]){2, 1, 1, 1});
    struct workload_result workloads[] = {{"large", &large, 1}, {"small", &small, 1}};
    const struct results results = example_results(workloads, 2);

    assert_near(workload_score(&results, NULL, 0, ANY_PASS).speed, 2);
    assert_near(workload_score(&results, NULL, 0, CONVOY_FORWARD).speed, 8);
    assert_near(thread_gain_share(&results, &workloads[0], ANY_PASS), 0.5);
    assert_near(thread_gain_share(&results, &workloads[1], ANY_PASS), 2);
    assert_near(thread_gain_share(&results, NULL, ANY_PASS), 1);
}

static void the_worst_layer_takes_a_hundredth_of_its_workload(void **state) {
    (void)state;
    struct layer_result layers[] = {example_layer(CONVOY_FORWARD, 1, (double[]){1000, 2000, 1000, 2000}),
                                    example_layer(CONVOY_FORWARD, 4, (double[]){3, 2, 2, 1}),
                                    example_layer(CONVOY_FORWARD, 1, (double[]){9, 1, 9, 1})};
    struct workload_result workload = {"a", layers, 3};
    const struct results results = example_results(&workload, 1);

    assert_ptr_equal(worst_layer(&results, 0).layer, &layers[1]);
    assert_ptr_equal(worst_layer(&results, 1).layer, &layers[0]);
}

static void a_layer_without_a_rival_is_in_no_speed(void **state) {
    (void)state;
    struct layer_result layers[] = {example_layer(CONVOY_FORWARD, 2, (double[]){50, NAN, 1, 1}),
                                    example_layer(CONVOY_FORWARD, 1, (double[]){2, 6, 1, 1})};
    struct workload_result workloads[] = {{"none", layers, 1}, {"some", layers, 2}};
    const struct results results = example_results(workloads, 2);

    const struct score none = workload_score(&results, &workloads[0], 0, ANY_PASS);
    assert_true(isnan(none.speed) && none.seconds[SUBJECT] == 100);
    const struct score some = workload_score(&results, &workloads[1], 0, ANY_PASS);
    assert_true(some.unopposed == 1 && some.seconds[SUBJECT] == 2);
    assert_near(workload_score(&results, NULL, 0, ANY_PASS).speed, 3);
    assert_ptr_equal(worst_layer(&results, 0).layer, &layers[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_median_ignores_outliers),
        cmocka_unit_test(a_workload_is_the_sum_over_its_calls),
        cmocka_unit_test(workloads_weigh_the_same_in_the_mean),
        cmocka_unit_test(the_worst_layer_takes_a_hundredth_of_its_workload),
        cmocka_unit_test(a_layer_without_a_rival_is_in_no_speed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
