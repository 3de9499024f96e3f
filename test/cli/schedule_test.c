/* The order of convoy tune's work and the shares of its budget, on made-up times. */
#include <math.h>

#include "base/arithmetic.h"
#include "cli/tune/schedule.h"
#include "test/support/sandbox.h"

static struct item item_of(enum stage stage, int64_t count, double seconds) {
    const struct ranked_candidate answer = {.seconds = seconds,
                                            .origin = stage == STAGE_ESTIMATED ? CONVOY_ORIGIN_ESTIMATED
                                                                               : CONVOY_ORIGIN_USER_DB};
    return (struct item){.count = count, .stage = stage, .before = answer, .after = answer};
}

/* The next task must be that of the item at `index`, which waits in `stage`. */
static struct task expect(struct schedule *schedule, double seconds_left, enum stage stage, size_t index) {
    struct task task;
    assert_true(schedule_next(schedule, seconds_left, &task));
    assert_int_equal(task.item->stage, stage);
    assert_ptr_equal(task.item, &schedule->items[index]);
    return task;
}

static void finish(struct task task, double before, double after, double spent) {
    task.item->stage++;
    task.item->before = (struct ranked_candidate){.seconds = before, .origin = CONVOY_ORIGIN_SEARCHED};
    task.item->after = (struct ranked_candidate){.seconds = after, .origin = CONVOY_ORIGIN_SEARCHED};
    task.item->seconds += spent;
}

static void all_is_surveyed_and_then_tuned_by_its_measured_weight(void **state) {
    (void)state;
    struct item items[] = {item_of(STAGE_ESTIMATED, 1, 3e-3), item_of(STAGE_ESTIMATED, 4, 1e-3),
                           item_of(STAGE_SURVEYED, 1, 5e-3), item_of(STAGE_WAS_TUNED, 100, 1)};
    struct schedule schedule = {items, .count = COUNT_OF(items)};
    finish(expect(&schedule, INFINITY, STAGE_ESTIMATED, 1), 1e-3, 1e-3, 0);
    finish(expect(&schedule, INFINITY, STAGE_ESTIMATED, 0), 9e-3, 9e-3, 0);
    static const size_t order[] = {0, 2, 1};
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        const struct task task = expect(&schedule, INFINITY, STAGE_SURVEYED, order[i]);
        assert_true(isinf(task.seconds));
        finish(task, 2e-3, 1e-3, 1);
    }
    assert_false(schedule_next(&schedule, INFINITY, &(struct task){0}));
    const struct totals totals = schedule_totals(&schedule);
    assert_int_equal(totals.unreached, 0);
    assert_true(fabs(totals.before - 100.012) < 1e-9 && fabs(totals.after - 100.006) < 1e-9);
}

static void a_share_follows_the_weight_among_those_that_wait(void **state) {
    (void)state;
    struct item items[] = {item_of(STAGE_SURVEYED, 3000, 1e-3), item_of(STAGE_SURVEYED, 999, 1e-3),
                           item_of(STAGE_SURVEYED, 1, 1e-3), item_of(STAGE_WAS_TUNED, 100, 1)};
    struct schedule schedule = {items, .count = COUNT_OF(items)};
    assert_true(fabs(expect(&schedule, 100, STAGE_SURVEYED, 0).seconds - 75) < 1e-9);
    items[0].stage = STAGE_TUNED;
    assert_true(fabs(expect(&schedule, 90, STAGE_SURVEYED, 1).seconds - 89.91) < 1e-9);
    items[1].stage = STAGE_TUNED;
    assert_true(expect(&schedule, 80, STAGE_SURVEYED, 2).seconds == 80);
}

static void a_share_is_never_below_the_least_or_above_what_is_left(void **state) {
    (void)state;
    struct item items[10];
    for (size_t i = 0; i < COUNT_OF(items); i++) items[i] = item_of(STAGE_SURVEYED, 1, 1e-3);
    const double least = tuning_least_seconds(1e-3);
    struct schedule schedule = {items, .count = COUNT_OF(items)};
    assert_true(expect(&schedule, 2 * least, STAGE_SURVEYED, 0).seconds == least);
    items[0].stage = STAGE_TUNED;
    int32_t ranks[64];
    for (int32_t i = 0; i < 64; i++) ranks[i] = i;
    schedule_deal(&schedule, ranks, 3);
    assert_true(fabs(expect(&schedule, 90, STAGE_SURVEYED, 1).seconds - 30) < 1e-9);
    schedule_deal(&schedule, ranks, 64);
    schedule.rank = 1;
    assert_true(expect(&schedule, 90, STAGE_SURVEYED, 2).seconds == 90);
}

static void what_does_not_fit_is_passed_over(void **state) {
    (void)state;
    struct item items[] = {item_of(STAGE_ESTIMATED, 1, 60), item_of(STAGE_SURVEYED, 1, 20),
                           item_of(STAGE_SURVEYED, 1, 1e-3)};
    struct schedule schedule = {items, .count = COUNT_OF(items)};
    const struct task task = expect(&schedule, 10, STAGE_SURVEYED, 2);
    assert_true(task.seconds == 10);
    finish(task, 1e-3, 1e-3, 1);
    assert_false(schedule_next(&schedule, 9, &(struct task){0}));
    const struct totals totals = schedule_totals(&schedule);
    assert_int_equal(totals.unreached, 2);
    assert_true(totals.unreached_seconds == 80 && totals.has_estimates);
}

static void the_time_needed_follows_the_pace_and_the_workers(void **state) {
    (void)state;
    struct item items[5];
    for (size_t i = 0; i < COUNT_OF(items); i++) items[i] = item_of(STAGE_SURVEYED, 1, 1e-3);
    struct schedule schedule = {items, .count = COUNT_OF(items)};
    finish(expect(&schedule, INFINITY, STAGE_SURVEYED, 0), 1e-3, 1e-3, 7);
    schedule_deal(&schedule, (int32_t[]){0, 1}, 2);
    assert_true(fabs(schedule_seconds_needed(&schedule) - 14) < 1e-9);

    expect(&schedule, INFINITY, STAGE_SURVEYED, 1); /* and never finished */
    schedule_deal(&schedule, (int32_t[]){0}, 1);
    assert_true(fabs(schedule_seconds_needed(&schedule) - 28) < 1e-9);
    expect(&schedule, INFINITY, STAGE_SURVEYED, 1);
}

static void what_waits_is_dealt_round_by_weight(void **state) {
    (void)state;
    struct item items[] = {item_of(STAGE_SURVEYED, 1, 1), item_of(STAGE_WAS_TUNED, 9, 1),
                           item_of(STAGE_ESTIMATED, 4, 1), item_of(STAGE_SURVEYED, 2, 1),
                           item_of(STAGE_SURVEYED, 3, 1)};
    struct schedule schedule = {items, .count = COUNT_OF(items)};
    schedule_deal(&schedule, (int32_t[]){2, 5}, 2);
    static const int ranks[] = {5, 0, 2, 2, 5};
    for (size_t i = 0; i < COUNT_OF(items); i++) assert_int_equal(items[i].rank, ranks[i]);
    assert_false(schedule_next(&schedule, INFINITY, &(struct task){0}));
    schedule.rank = 5;
    assert_true(schedule_next(&schedule, INFINITY, &(struct task){0}));
    expect(&schedule, INFINITY, STAGE_SURVEYED, 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_is_surveyed_and_then_tuned_by_its_measured_weight),
        cmocka_unit_test(a_share_follows_the_weight_among_those_that_wait),
        cmocka_unit_test(a_share_is_never_below_the_least_or_above_what_is_left),
        cmocka_unit_test(what_does_not_fit_is_passed_over),
        cmocka_unit_test(the_time_needed_follows_the_pace_and_the_workers),
        cmocka_unit_test(what_waits_is_dealt_round_by_weight),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
