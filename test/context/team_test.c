/* The team's contract, on OpenMP's threads, on a caller's, and in a forked child. */
#include "context/team.h"
#include "test/support/fixtures.h"

enum { MOST_ITEMS = 500, MOST_THREADS = 4 };

static struct tally {
    atomic_int done[MOST_ITEMS], busy[MOST_THREADS];
    atomic_int violations;
} tally;

static void count_item(const void *job, int64_t item, int worker) {
    const int workers = *(const int *)job;
    if (worker < 0 || worker >= workers || tally.busy[worker]++ != 0) {
        tally.violations++;
        return;
    }
    tally.done[item]++;
    tally.busy[worker]--;
}

static bool keeps_contract(const struct team *team, int items) {
    tally = (struct tally){0};
    const int workers = items < team->threads ? items : team->threads;
    team_run(team, items, count_item, &workers);
    for (int i = 0; i < MOST_ITEMS; i++)
        if (tally.done[i] != (i < items)) return false;
    return tally.violations == 0;
}

static void each_item_is_done_once_by_a_worker_of_its_own(void **state) {
    (void)state;
    const int counts[] = {0, 1, 2, MOST_ITEMS};
    for (int threads = 1; threads <= MOST_THREADS; threads++)
        for (size_t i = 0; i < sizeof counts / sizeof *counts; i++)
            assert_true(keeps_contract(&(struct team){.threads = threads}, counts[i]));
}

static void run_one_by_one(void *tasks, int32_t count, convoy_task task, void *task_data) {
    *(int *)tasks += count;
    while (count-- > 0) task(task_data, count);
}

static void a_callers_tasks_need_not_run_at_once(void **state) {
    (void)state;
    int tasks = 0;
    assert_true(keeps_contract(&(struct team){3, run_one_by_one, .data = &tasks}, MOST_ITEMS));
    assert_int_equal(tasks, 3);
}

static bool works_on_two_threads(void *data) {
    (void)data;
    return keeps_contract(&(struct team){.threads = 2}, MOST_ITEMS);
}

static void a_forked_child_gets_threads_of_its_own(void **state) {
    (void)state;
    team_prepare_for_forks();
    assert_true(works_on_two_threads(NULL));
    assert_true(succeeds_in_child(works_on_two_threads, NULL));
    assert_true(works_on_two_threads(NULL));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(each_item_is_done_once_by_a_worker_of_its_own),
        SANDBOXED(a_callers_tasks_need_not_run_at_once),
        SANDBOXED(a_forked_child_gets_threads_of_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
