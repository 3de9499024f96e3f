/* Plays Convoy against a rival that is Convoy again, slowed down or made to cheat. */
#include <math.h>
#include <unistd.h>

#include "base/median.h"
#include "bench/comparison.h"
#include "test/support/sandbox.h"

enum conduct { ABSENT, SLOW, HONEST, IDLE, REFERENCE };
enum { WAYS = 3, DELAY_MICROSECONDS = 20000 };

struct mock {
    struct implementation implementation;
    struct implementation *convoy;
    const enum conduct *conducts; /* of each way */
};

struct mock_runner {
    struct runner runner;
    struct runner *convoy;
    enum conduct conduct;
};

static convoy_status run(struct runner *runner) {
    const struct mock_runner *mock = (const struct mock_runner *)runner;
    assert_int_not_equal(mock->conduct, REFERENCE);
    if (mock->conduct == SLOW) usleep(DELAY_MICROSECONDS);
    return mock->conduct == IDLE ? CONVOY_OK : mock->convoy->implementation->run(mock->convoy);
}

static void release(struct runner *runner) { runner_destroy(((struct mock_runner *)runner)->convoy); }

static convoy_status prepare(struct runner *runner, int way) {
    const struct mock *mock = (const struct mock *)runner->implementation;
    if (mock->conducts[way] == ABSENT) return CONVOY_UNSUPPORTED;
    struct mock_runner *made = (struct mock_runner *)runner;
    made->conduct = mock->conducts[way];
    runner->outcome.method[0] = (char)('0' + way);
    runner->is_reference = made->conduct == REFERENCE;
    assert_ok(runner_create(mock->convoy, runner->task, 0, &made->convoy));
    return CONVOY_OK;
}

static convoy_status play(const enum conduct conducts[WAYS], int64_t batch_factor,
                          struct layer_result *result) {
    const convoy_problem layer = {.size = sizeof layer,
                                  .dtype = CONVOY_F32,
                                  .spatial_rank = 1,
                                  .batch = 1,
                                  .in_channels = 2,
                                  .out_channels = 3,
                                  .in_size = {9},
                                  .filter_size = {5},
                                  .x_layout = CONVOY_CHANNELS_LAST,
                                  .w_layout = CONVOY_CHANNELS_LAST,
                                  .y_layout = CONVOY_CHANNELS_LAST};
    const convoy_context_options options = {
        .size = sizeof options, .threads = 1, .find_mode = CONVOY_FIND_FAST};
    struct mock mock = {.implementation = {prepare, run, .release = release,
                                           .runner_size = sizeof(struct mock_runner), .ways = WAYS,
                                           .name = "mock"},
                        .conducts = conducts};
    assert_ok(implementation_open_convoy(NULL, &options, &mock.convoy));
    const struct options timing = {.batch_factor = batch_factor, .duration = {.rounds = 5}};
    const struct comparison comparison = {&timing, .implementations = {{mock.convoy, &mock.implementation}},
                                          .series_count = 1};
    const convoy_status status = comparison_run(&comparison, &layer, result);
    implementation_close(mock.convoy);
    return status;
}

static double speed_of(const struct layer_result *result) {
    return result->outcomes[0][RIVAL].seconds / result->outcomes[0][SUBJECT].seconds;
}

static void the_median_ignores_outliers(void **state) {
    (void)state;
    assert_true(median((double[]){7}, 1) == 7);
    assert_true(median((double[]){900, 1, 2}, 3) == 2);
    assert_true(median((double[]){4, 900, 1, 2}, 4) == 3);
}

static void the_rival_runs_its_fastest_way(void **state) {
    (void)state;
    struct layer_result result = {0};
    assert_ok(play((enum conduct[]){SLOW, REFERENCE, HONEST}, 1, &result));
    assert_string_equal(result.outcomes[0][RIVAL].method, "2");
    assert_true(result.flops == 2 * 5 * 3 * 2 * 5);
}

static void a_larger_batch_is_timed_by_the_image(void **state) {
    (void)state;
    struct layer_result result = {0};
    assert_ok(play((enum conduct[]){HONEST, ABSENT, ABSENT}, 1000, &result));
    assert_true(speed_of(&result) > 0.02);
}

static void nobody_wins_on_the_result_of_another(void **state) {
    (void)state;
    struct layer_result result = {0};
    assert_error(play((enum conduct[]){HONEST, IDLE, HONEST}, 1, &result), CONVOY_DEVICE_FAILURE,
                 "mock: 1 gave a wrong result");
}

static void without_a_rival_the_subject_is_timed_alone(void **state) {
    (void)state;
    struct layer_result result = {0};
    assert_ok(play((enum conduct[]){ABSENT, ABSENT, ABSENT}, 1, &result));
    assert_string_equal(result.outcomes[0][RIVAL].method, "no implementation");
    assert_ok(play((enum conduct[]){ABSENT, REFERENCE, ABSENT}, 1, &result));
    assert_string_equal(result.outcomes[0][RIVAL].method, "only reference code");
    assert_true(result.outcomes[0][SUBJECT].seconds > 0 && isnan(speed_of(&result)));
}

static void an_activation_is_refused_by_name(void **state) {
    (void)state;
    const convoy_problem layer = {.size = sizeof layer, .batch = 1, .activation = CONVOY_RELU};
    struct layer_result result = {0};
    assert_error(comparison_run(&(struct comparison){0}, &layer, &result), CONVOY_UNSUPPORTED,
                 "activation relu");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_median_ignores_outliers),
        SANDBOXED(the_rival_runs_its_fastest_way),
        SANDBOXED(a_larger_batch_is_timed_by_the_image),
        SANDBOXED(nobody_wins_on_the_result_of_another),
        SANDBOXED(without_a_rival_the_subject_is_timed_alone),
        SANDBOXED(an_activation_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
