/* Sums, broadcasts and barriers among ranks that are all there, and shared plans. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/clock.h"
#include "base/element.h"
#include "base/hash.h"
#include "test/mpi/world.h"

static int enter(void **state) { return sandbox_enter(state) || world_join("cpu", NULL) != CONVOY_OK; }

static int leave(void **state) {
    assert_ok(world_leave());
    return sandbox_leave(state);
}

#define JOINED(test) cmocka_unit_test_setup_teardown(test, enter, leave)

/* ---- Data ---- */

/* The count leaves a part of a piece over, for every type. */
static void every_type_is_summed_and_broadcast_in_pieces(void **state) {
    (void)state;
    enum { COUNT = (2 << 20) + 7, PERIOD = 13 };
    void *data = malloc(COUNT * sizeof(double));
    for (enum convoy_dtype dtype = CONVOY_F32; dtype <= CONVOY_I32; dtype++) {
        const convoy_values *values = VALUES(.data = data, .count = COUNT, .dtype = dtype);
        const int root = (int)dtype % world.count;
        for (int i = 0; i < COUNT; i++) element_store(dtype, data, i, world.rank == root ? i % PERIOD : 99);
        assert_ok(await(submit_broadcast("values", values, root)));
        const int factor = dtype_is_byte(dtype) ? 1 : world.count;
        if (!dtype_is_byte(dtype)) assert_ok(await(submit_sum("values", values)));
        int wrong = 0;
        for (int i = 0; i < COUNT; i++) wrong += element_load(dtype, data, i) != factor * (i % PERIOD);
        assert_int_equal(wrong, 0);
    }
    free(data);
    assert_ok(await(submit_sum("none", VALUES(.dtype = CONVOY_F32))));
}

/* Above 256 only even numbers are bf16, so a sum that rounded at each step would lose ones. */
static void a_half_type_is_rounded_once(void **state) {
    (void)state;
    uint16_t value = bf16_narrow(world.rank == 0 ? 256 : 1);
    assert_ok(await(submit_sum("half", VALUES(.data = &value, .count = 1, .dtype = CONVOY_BF16))));
    assert_int_equal(value, bf16_narrow((float)(255 + world.count)));
}

/* ---- Matching ---- */

enum { FIRST, SECOND, BROADCAST, BARRIER, DUPLICATED, MISMATCHED, KINDS };

static void shuffle(int *order, unsigned *seed) {
    for (int i = 0; i < KINDS; i++) {
        const int other = rand_r(seed) % (i + 1);
        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
}

/* The odd rank submits one name twice, and differs in the size, the type or the kind of another. */
static convoy_operation *submit_kind(int kind, int round, void *data) {
    const int odd = round % world.count;
    convoy_values values = *VALUES(.data = data, .count = 2, .dtype = CONVOY_I32);
    if (kind == BARRIER) return submit_barrier("barrier");
    if (kind == BROADCAST) return submit_broadcast("broadcast", &values, odd);
    if (kind == FIRST || kind == SECOND) return submit_sum(kind == FIRST ? "first" : "second", &values);
    if (kind == DUPLICATED) {
        convoy_operation *operation = submit_sum("duplicated", &values), *second = NULL;
        if (world.rank == odd || round % 5 == 0)
            assert_error(convoy_ranks_all_reduce(world.ranks, "duplicated", &values, &second), CONVOY_INVALID,
                         "\"duplicated\" is in use");
        return operation;
    }
    if (world.rank == odd && round % 3 == 0) values.count = 1;
    if (world.rank == odd && round % 3 == 1) values.dtype = CONVOY_F32;
    return world.rank == odd && round % 3 == 2 ? submit_barrier("mismatched")
                                               : submit_sum("mismatched", &values);
}

static void check_kind(int kind, int round, convoy_operation *operation, const int32_t *data) {
    static const char *const mismatches[] = {"all-reduce of 1 i32 on rank", "all-reduce of 2 f32 on rank",
                                             "a barrier on rank"};
    const int own = round * KINDS + kind;
    const convoy_status status = await(operation);
    if (kind == DUPLICATED) assert_error(status, CONVOY_INVALID, "submitted that name twice");
    if (kind == MISMATCHED) assert_error(status, CONVOY_INVALID, mismatches[round % 3]);
    if (kind < DUPLICATED) assert_ok(status);
    const bool is_sum = kind == FIRST || kind == SECOND;
    assert_int_equal(data[0], is_sum ? own * world.count : own);
    assert_int_equal(data[1], is_sum ? sum_of_ranks() : kind == BROADCAST ? round % world.count : world.rank);
}

/* Matched by their order, the first pair would be added to each other, and the second would differ in size.
 */
static void operations_are_matched_by_name_and_not_by_order(void **state) {
    (void)state;
    for (int extra = 0; extra < 2; extra++) {
        int32_t data[2][2] = {{1, 1}, {100, 100}};
        convoy_operation *operations[2] = {NULL};
        for (int turn = 0; turn < 2; turn++) {
            const int i = (turn + world.rank) % 2;
            operations[i] = submit_sum(i ? "b" : "a",
                                       VALUES(.data = data[i], .count = 1 + i * extra, .dtype = CONVOY_I32));
        }
        const bool are_done = await(operations[0]) == CONVOY_OK && await(operations[1]) == CONVOY_OK;
        if (!are_done || data[0][0] != world.count || data[1][0] != 100 * world.count)
            fail_msg("operations of different names were matched");
    }
}

static void shuffled_orders_duplicates_and_barriers_pass_a_thousand_rounds(void **state) {
    (void)state;
    unsigned seed = 1 + (unsigned)world.rank;
    for (int round = 0; round < 1000; round++) {
        int order[KINDS];
        int32_t data[KINDS][2];
        convoy_operation *operations[KINDS];
        shuffle(order, &seed);
        for (const int *kind = order; kind < order + KINDS; kind++) {
            data[*kind][0] = round * KINDS + *kind;
            data[*kind][1] = world.rank;
            operations[*kind] = submit_kind(*kind, round, data[*kind]);
            if (rand_r(&seed) % 3 == 0) assert_ok(convoy_ranks_poll(world.ranks));
        }
        shuffle(order, &seed);
        for (const int *kind = order; kind < order + KINDS; kind++)
            check_kind(*kind, round, operations[*kind], data[*kind]);
    }
}

/* The ranks share a machine, and so a clock. A barrier that completed twice would let a later one through. */
static void no_rank_passes_a_barrier_before_the_last_has_come(void **state) {
    (void)state;
    for (int late = 0; late < world.count; late++) {
        int32_t one = 1;
        convoy_operation *beside =
            submit_sum("beside", VALUES(.data = &one, .count = 1, .dtype = CONVOY_I32));
        for (int i = 0; i < 20 && world.rank == late; i++) {
            assert_ok(convoy_ranks_poll(world.ranks));
            (void)usleep(1000);
        }
        double arrival = clock_seconds();
        assert_ok(await(submit_barrier("barrier")));
        const double departure = clock_seconds();
        assert_ok(await(beside));
        assert_ok(
            await(submit_broadcast("when", VALUES(.data = &arrival, .count = 1, .dtype = CONVOY_F64), late)));
        assert_true(departure >= arrival);
        assert_int_equal(one, world.count);
    }
}

static void a_name_reused_after_its_verdict_harms_only_the_second_use(void **state) {
    (void)state;
    int32_t one = 1;
    const convoy_values *values = VALUES(.data = &one, .count = 1, .dtype = CONVOY_I32);
    convoy_operation *first = submit_sum("name", values), *second = NULL;
    assert_ok(await(submit_barrier("barrier")));
    if (world.rank == 1)
        assert_error(convoy_ranks_all_reduce(world.ranks, "name", values, &second), CONVOY_INVALID, "in use");
    assert_ok(await(first));
    assert_ok(await(submit_sum("name", values)));
    assert_int_equal(one, world.count * world.count);
}

static void a_rank_that_has_left_is_named_at_once(void **state) {
    (void)state;
    if (world.rank > 0) assert_error(await(submit_barrier("extra")), CONVOY_INVALID, "rank 0 has left");
}

/* The erring rank asks for the name again at once, before the others have asked for it at all. */
static void one_ranks_bad_argument_fails_the_operation_on_all(void **state) {
    (void)state;
    for (int erring = 0; erring < world.count; erring++) {
        int32_t one = 1;
        const convoy_values *good = VALUES(.data = &one, .count = 1, .dtype = CONVOY_I32);
        const convoy_values *bytes = VALUES(.data = &one, .count = 1, .dtype = CONVOY_I8);
        convoy_operation *operation = NULL;
        if (world.rank == erring) {
            assert_error(convoy_ranks_all_reduce(world.ranks, "a", bytes, &operation), CONVOY_UNSUPPORTED,
                         "8-bit");
            assert_error(convoy_ranks_all_reduce(world.ranks, "a", good, NULL), CONVOY_INVALID,
                         "operation is null");
            operation = submit_sum("a", good);
        }
        assert_ok(await(submit_barrier("erred")));
        char words[64];
        (void)snprintf(words, sizeof words, "rank %d could not submit it", erring);
        for (int mistake = 0; mistake < 2 && world.rank != erring; mistake++)
            assert_error(await(submit_sum("a", good)), CONVOY_INVALID, words);
        assert_ok(await(operation ? operation : submit_sum("a", good)));
        assert_int_equal(one, world.count);
    }
}

/* MPI reuses a freed communicator's number, so a message that was left behind would spoil the next join. */
static void ranks_that_err_under_different_names_leave_nothing_behind(void **state) {
    (void)state;
    const char name[] = {(char)('a' + world.rank), '\0'};
    for (int round = 0; round < 10; round++) {
        assert_error(convoy_ranks_barrier(world.ranks, name, NULL), CONVOY_INVALID, "operation is null");
        assert_ok(world_leave());
        assert_ok(world_join("cpu", RANKS_OPTIONS(.timeout_seconds = 60)));
    }
}

static void a_test_never_waits_and_leaves_the_outcome_to_the_wait(void **state) {
    (void)state;
    int32_t one = 1, is_done = 1;
    const convoy_values *values = VALUES(.data = &one, .count = 1, .dtype = CONVOY_I32);
    convoy_operation *sum = world.rank == 0 ? submit_sum("sum", values) : NULL;
    for (int i = 0; i < 10 && sum; i++) {
        assert_ok(convoy_ranks_test(world.ranks, sum, &is_done));
        assert_int_equal(is_done, 0);
    }
    assert_ok(await(submit_barrier("tested")));
    if (!sum) sum = submit_sum("sum", values);
    convoy_operation *unlike = world.rank == 0 ? submit_barrier("unlike") : submit_sum("unlike", values);
    for (is_done = 0; !is_done; (void)usleep(100)) assert_ok(convoy_ranks_test(world.ranks, sum, &is_done));
    assert_int_equal(one, world.count);
    for (is_done = 0; !is_done; (void)usleep(100))
        assert_ok(convoy_ranks_test(world.ranks, unlike, &is_done));
    assert_error(await(unlike), CONVOY_INVALID, "a barrier on rank 0");
    assert_error(convoy_ranks_test(world.ranks, sum, NULL), CONVOY_INVALID, "is_done is null");
    assert_ok(await(sum));
    assert_error(convoy_ranks_test(world.ranks, sum, &is_done), CONVOY_INVALID, "has been waited for");
}

static void *sum_often(void *name) {
    for (int round = 0; round < 50; round++) {
        int32_t value = *(const char *)name + round;
        assert_ok(await(submit_sum(name, VALUES(.data = &value, .count = 1, .dtype = CONVOY_I32))));
        assert_int_equal(value, world.count * (*(const char *)name + round));
    }
    return NULL;
}

static void threads_wait_side_by_side(void **state) {
    (void)state;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, sum_often, "a"), 0);
    sum_often("z");
    assert_int_equal(pthread_join(thread, NULL), 0);
}

/* ---- Plans ---- */

static void assert_same_everywhere(const convoy_plan *plan) {
    const convoy_candidate chosen = candidate_of(plan, 0);
    const int64_t hash = (uint32_t)hash_text(hash_text(HASH_START, chosen.solver), chosen.configuration);
    assert_int_equal(sum_over_ranks(hash), world.count * hash);
}

/* Each rank has a find-db of its own, so only the sharing can spare it a search. */
static void a_job_searches_each_problem_once(void **state) {
    (void)state;
    enum { DISTINCT = 4, COUNT = DISTINCT + 1 };
    convoy_problem layers[COUNT];
    const convoy_problem *problems[COUNT];
    for (int i = 0; i < COUNT; i++) {
        layers[i] = small_layer();
        layers[i].out_channels = 8 * (1 + i % DISTINCT);
        problems[i] = &layers[i];
    }
    convoy_plan *plans[COUNT];
    const convoy_plan_options *options = PLAN_OPTIONS(.constant_filter = 1, .find_mode = CONVOY_FIND_NORMAL);
    assert_ok(convoy_ranks_plan(world.ranks, "plans", problems, COUNT, options, plans));
    for (int i = 0; i < COUNT; i++) {
        assert_same_everywhere(plans[i]);
        assert_plan_computes(plans[i], &layers[i]);
        convoy_plan_destroy(plans[i]);
        convoy_plan_destroy(new_plan(world.context, &layers[i], options));
    }
    assert_int_equal(counters_of(world.context).searches, DISTINCT / world.count);
}

static void ranks_with_other_problems_plan_apart(void **state) {
    (void)state;
    convoy_problem layer = small_layer();
    layer.batch += world.rank == 0;
    convoy_plan *plan = NULL;
    assert_ok(convoy_ranks_plan(world.ranks, "plans", (const convoy_problem *[]){&layer}, 1,
                                PLAN_OPTIONS(.find_mode = CONVOY_FIND_NORMAL), &plan));
    assert_plan_computes(plan, &layer);
    assert_int_equal(sum_over_ranks((int64_t)counters_of(world.context).searches), 2);
    convoy_plan_destroy(plan);
}

static void a_problem_that_cannot_be_planned_fails_everywhere(void **state) {
    (void)state;
    convoy_problem layer = small_layer();
    const convoy_problem *problems[] = {&layer};
    convoy_plan *plan = NULL;
    assert_error(
        convoy_ranks_plan(world.ranks, "plans", problems, 1, PLAN_OPTIONS(.solver = "cpu.depthwise"), &plan),
        CONVOY_UNSUPPORTED, "cpu.depthwise");
    layer.groups = 1000;
    assert_error(convoy_ranks_plan(world.ranks, "plans", problems, 1, NULL, &plan), CONVOY_INVALID,
                 "problems[0]: ");
    assert_null(plan);
    assert_ok(await(submit_barrier("plans")));
}

static void one_ranks_bad_problem_fails_the_planning_on_all(void **state) {
    (void)state;
    const bool errs = world.rank == 1;
    convoy_problem layer = small_layer();
    const convoy_problem *problems[] = {&layer};
    convoy_plan *plan = NULL;
    if (errs) layer.groups = 1000;
    assert_error(convoy_ranks_plan(world.ranks, "plans", problems, 1, NULL, &plan), CONVOY_INVALID,
                 errs ? "problems[0]: " : "rank 1 could not submit it");
    assert_error(convoy_ranks_plan(world.ranks, "plans", errs ? NULL : problems, 1, NULL, &plan),
                 CONVOY_INVALID, errs ? "problems is null" : "rank 1 could not submit it");
    layer = small_layer();
    assert_ok(convoy_ranks_plan(world.ranks, "plans", problems, 1, NULL, &plan));
    assert_same_everywhere(plan);
    convoy_plan_destroy(plan);
}

/* ---- Arguments ---- */

static void bad_arguments_are_named(void **state) {
    (void)state;
    char bytes[200] = "";
    const struct {
        const convoy_values *values;
        convoy_status status;
        const char *words;
    } cases[] = {
        {NULL, CONVOY_INVALID, "values is null"},
        {&(convoy_values){0}, CONVOY_INVALID, "values.size"},
        {VALUES(.data = bytes, .count = 1), CONVOY_INVALID, "values.dtype is 0"},
        {VALUES(.data = bytes, .count = 1, .dtype = CONVOY_U8), CONVOY_UNSUPPORTED, "8-bit"},
        {VALUES(.data = bytes, .count = -1, .dtype = CONVOY_F32), CONVOY_INVALID, "values.count"},
        {VALUES(.count = 1, .dtype = CONVOY_F32), CONVOY_INVALID, "values.data is null"},
        {VALUES(.dtype = CONVOY_F32, .on_device = CONVOY_OFF), CONVOY_INVALID, "values.on_device is -1"},
        {VALUES(.dtype = CONVOY_F32, .on_device = 1), CONVOY_INVALID, "device is cpu"}};
    convoy_operation *operation = NULL;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_error(convoy_ranks_all_reduce(world.ranks, "a", cases[i].values, &operation), cases[i].status,
                     cases[i].words);
    assert_error(
        convoy_ranks_broadcast(world.ranks, "a", VALUES(.dtype = CONVOY_U8), world.count, &operation),
        CONVOY_INVALID, "root is");
    assert_error(convoy_ranks_barrier(world.ranks, "", &operation), CONVOY_INVALID, "name has 0 bytes");
    memset(bytes, 'n', 128);
    assert_error(convoy_ranks_barrier(world.ranks, bytes, &operation), CONVOY_INVALID, "name has 128 bytes");
    operation = submit_barrier(bytes + 1);
    assert_ok(await(operation));
    assert_error(await(operation), CONVOY_INVALID, "has been waited for");

    convoy_ranks *ranks = NULL;
    assert_error(convoy_mpi_join(world.context, MPI_COMM_NULL, NULL, &ranks), CONVOY_INVALID,
                 "MPI_COMM_NULL");
    assert_error(convoy_mpi_join(NULL, MPI_COMM_WORLD, NULL, &ranks), CONVOY_INVALID, "context is null");
}

static void one_ranks_bad_setting_fails_the_join_on_all(void **state) {
    (void)state;
    if (world.rank == 1) setenv("CONVOY_STALL_SECONDS", "soon", 1);
    assert_error(world_join("cpu", NULL), world.rank == 1 ? CONVOY_INVALID : CONVOY_DEVICE_FAILURE,
                 world.rank == 1 ? "CONVOY_STALL_SECONDS is \"soon\"" : "rank 1 could not join");
}

static void one_ranks_bad_argument_fails_the_join_on_all(void **state) {
    (void)state;
    const bool errs = world.rank == 1;
    const convoy_status status = errs ? CONVOY_INVALID : CONVOY_DEVICE_FAILURE;
    convoy_ranks *ranks = NULL;
    assert_error(convoy_mpi_join(errs ? NULL : world.context, MPI_COMM_WORLD, NULL, &ranks), status,
                 errs ? "context is null" : "rank 1 could not join");
    assert_error(convoy_mpi_join(world.context, MPI_COMM_WORLD, NULL, errs ? NULL : &ranks), status,
                 errs ? "ranks is null" : "rank 1 could not join");
    const convoy_ranks_options unsized = {0};
    assert_error(convoy_mpi_join(world.context, MPI_COMM_WORLD, errs ? &unsized : NULL, &ranks), status,
                 errs ? "options.size" : "rank 1 could not join");
}

static void the_callers_communicator_decides_who_takes_part(void **state) {
    (void)state;
    MPI_Comm half = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, world.rank % 2, -world.rank, &half);
    convoy_ranks *ranks = NULL;
    assert_ok(convoy_mpi_join(world.context, half, NULL, &ranks));
    MPI_Comm_free(&half);
    assert_int_equal(convoy_ranks_count(ranks), world.count / 2);
    assert_int_equal(convoy_ranks_index(ranks), (world.count - 1 - world.rank) / 2);
    int32_t parity = world.rank % 2;
    convoy_operation *operation = NULL;
    assert_ok(convoy_ranks_all_reduce(ranks, "a", VALUES(.data = &parity, .count = 1, .dtype = CONVOY_I32),
                                      &operation));
    assert_ok(convoy_ranks_leave(ranks));
    assert_int_equal(parity, world.rank % 2 * world.count / 2);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        JOINED(every_type_is_summed_and_broadcast_in_pieces),
        JOINED(a_half_type_is_rounded_once),
        JOINED(operations_are_matched_by_name_and_not_by_order),
        JOINED(shuffled_orders_duplicates_and_barriers_pass_a_thousand_rounds),
        JOINED(no_rank_passes_a_barrier_before_the_last_has_come),
        JOINED(a_name_reused_after_its_verdict_harms_only_the_second_use),
        JOINED(a_rank_that_has_left_is_named_at_once),
        JOINED(one_ranks_bad_argument_fails_the_operation_on_all),
        JOINED(ranks_that_err_under_different_names_leave_nothing_behind),
        JOINED(a_test_never_waits_and_leaves_the_outcome_to_the_wait),
        JOINED(threads_wait_side_by_side),
        JOINED(a_job_searches_each_problem_once),
        JOINED(ranks_with_other_problems_plan_apart),
        JOINED(a_problem_that_cannot_be_planned_fails_everywhere),
        JOINED(one_ranks_bad_problem_fails_the_planning_on_all),
        JOINED(bad_arguments_are_named),
        SANDBOXED(one_ranks_bad_setting_fails_the_join_on_all),
        JOINED(one_ranks_bad_argument_fails_the_join_on_all),
        JOINED(the_callers_communicator_decides_who_takes_part),
    };
    if (argc > 1) cmocka_set_test_filter(argv[1]);
    world_start();
    return world_end(cmocka_run_group_tests(tests, NULL, NULL));
}
