/* Two or four ranks, of which one stays away. It waits in MPI's own barrier until the others have their
 * error. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "group/ranks/heartbeat.h"
#include "mpi/transport.h"
#include "test/mpi/world.h"

static void join_impatiently(void) {
    setenv("CONVOY_STALL_SECONDS", "1.2", 1);
    setenv("CONVOY_TIMEOUT_SECONDS", "2s", 1);
    MPI_Barrier(MPI_COMM_WORLD);
    assert_ok(world_join("cpu", NULL));
}

static void wait_for_the_others(void) {
    MPI_Request request;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int is_done = 0; !is_done; (void)usleep(1000)) MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
}

static void assert_absentee_is_named(int absentee, bool submits) {
    join_impatiently();
    float value = 1;
    const convoy_values *values = VALUES(.data = &value, .count = 1, .dtype = CONVOY_F32);
    convoy_operation *operation = world.rank != absentee || submits ? submit_sum("conv1", values) : NULL;
    if (world.rank != absentee) {
        char words[64];
        (void)snprintf(words, sizeof words, "s for \"conv1\", which lacks rank %d", absentee);
        assert_error(await(operation), CONVOY_DEVICE_FAILURE, words);
        const bool is_lowest = world.rank == (absentee == 0);
        assert_int_equal(world.warnings.count, is_lowest);
        if (is_lowest) assert_mentions(world.warnings.last, words);
        assert_error(convoy_ranks_barrier(world.ranks, "later", &operation), CONVOY_DEVICE_FAILURE, words);
    } else if (submits) {
        assert_ok(convoy_ranks_poll(world.ranks));
    }
    wait_for_the_others();
    assert_error(world_leave(), CONVOY_DEVICE_FAILURE, world.rank == absentee ? "gave up: " : "lacks");
    assert_true(value == 1 || submits);
}

static void an_absent_rank_is_named(void **state) {
    (void)state, assert_absentee_is_named(world.count - 1, false);
}
static void an_absent_coordinator_is_named(void **state) { (void)state, assert_absentee_is_named(0, false); }
static void a_rank_that_hangs_after_submitting_is_named(void **state) {
    (void)state, assert_absentee_is_named(1, true);
}

static void a_rank_that_only_tests_names_the_absent_too(void **state) {
    (void)state;
    join_impatiently();
    const int absentee = world.count - 1;
    char words[32];
    (void)snprintf(words, sizeof words, "which lacks rank %d", absentee);
    if (world.rank != absentee) {
        convoy_operation *a = submit_barrier("a"), *b = submit_barrier("b");
        convoy_status status = CONVOY_OK;
        for (int32_t turn = 0, is_done = 0; !is_done; (void)usleep(1000))
            status = convoy_ranks_test(world.ranks, turn++ % 2 ? b : a, &is_done);
        assert_error(status, CONVOY_DEVICE_FAILURE, words);
        assert_int_equal(world.warnings.count, world.rank == 0 ? 2 : 0);
    }
    wait_for_the_others();
    assert_error(world_leave(), CONVOY_DEVICE_FAILURE, words);
}

/* Rank 0 alone waits, and lets the others come when it has reported both of its operations. */
static void call_others_after_two(void *reports, int32_t level, const char *message) {
    assert_int_equal(level, CONVOY_LOG_WARNING);
    const int earlier = (*(int *)reports)++;
    assert_mentions(message, earlier % 2 ? "\"b\", which lacks" : "\"a\", which lacks");
    assert_mentions(message, world.count == 2 ? "lacks rank 1" : "lacks ranks 1-3");
    if (earlier == 1) wait_for_the_others();
}

static void a_report_names_each_operation_and_ends_nothing(void **state) {
    (void)state;
    int reports = 0;
    convoy_context *context =
        new_context(CONTEXT_OPTIONS(.device = "cpu", .log = call_others_after_two, .log_data = &reports));
    MPI_Barrier(MPI_COMM_WORLD);
    assert_ok(convoy_mpi_join(context, MPI_COMM_WORLD, RANKS_OPTIONS(.stall_seconds = 1), &world.ranks));
    if (world.rank > 0) wait_for_the_others();
    convoy_operation *a = submit_barrier("a"), *b = submit_barrier("b");
    assert_ok(await(a));
    assert_ok(await(b));
    assert_ok(convoy_ranks_leave(world.ranks));
    assert_int_equal(reports, world.rank == 0 ? 2 : 0);
    convoy_context_destroy(context);
}

/* Rank 0 is held up for longer than the timeout in the midst of a wait, as a scheduler may do to a whole job.
 */
static void hold_up_once(void *reports, int32_t level, const char *message) {
    (void)level, (void)message;
    if ((*(int *)reports)++ == 0)
        (void)usleep(2100 * 1000);
    else
        wait_for_the_others();
}

static void time_in_suspension_does_not_count(void **state) {
    (void)state;
    int reports = 0;
    convoy_context *context =
        new_context(CONTEXT_OPTIONS(.device = "cpu", .log = hold_up_once, .log_data = &reports));
    const convoy_ranks_options *impatient = RANKS_OPTIONS(.stall_seconds = 0.5, .timeout_seconds = 2);
    MPI_Barrier(MPI_COMM_WORLD);
    assert_ok(convoy_mpi_join(context, MPI_COMM_WORLD, world.rank == 0 ? impatient : NULL, &world.ranks));
    if (world.rank > 0) wait_for_the_others();
    assert_ok(await(submit_barrier("a")));
    assert_ok(convoy_ranks_leave(world.ranks));
    convoy_context_destroy(context);
}

/* MPI delivers a message as long as these verdicts only while its sender calls MPI. Rank 0 instead waits for
 * the others by another way, as NCCL does when it connects to its peers. */
static void the_others_need_no_more_help_once_the_coordinator_goes_ahead(void **state) {
    (void)state;
    enum { BARRIERS = 200, MOST_NAPS = 20000 };
    char name[32], mark[PATH_MAX];
    (void)snprintf(mark, sizeof mark, "%s", sandbox_path("passed"));
    MPI_Bcast(mark, sizeof mark, MPI_CHAR, 0, MPI_COMM_WORLD);
    assert_ok(world_join("cpu", NULL));
    convoy_operation *barriers[BARRIERS];
    for (int i = 0; i < BARRIERS; i++) {
        (void)snprintf(name, sizeof name, "%d", i);
        barriers[i] = submit_barrier(name);
    }
    for (int i = 0; i < BARRIERS; i++) assert_ok(await(barriers[i]));
    if (world.rank == 1) assert_int_equal(mkdir(mark, 0700), 0);
    for (int naps = 0; world.rank == 0 && rmdir(mark) != 0; (void)usleep(1000))
        assert_true(naps++ < MOST_NAPS);
    assert_ok(world_leave());
}

static convoy_transport sound_transport;
static bool is_cut;

static const char *send_unless_cut(void *data, int32_t to, const void *bytes, size_t size) {
    return is_cut && to == 1 ? "there is no way to rank 1" : sound_transport.send(data, to, bytes, size);
}

static void a_failure_is_told_to_the_ranks_beyond_one_that_cannot_be_reached(void **state) {
    (void)state;
    convoy_transport transport = sound_transport = transport_on(MPI_COMM_WORLD);
    transport.send = send_unless_cut;
    world.context = new_context(CONTEXT_OPTIONS(.device = "cpu"));
    MPI_Barrier(MPI_COMM_WORLD);
    const convoy_ranks_options *options = RANKS_OPTIONS(.timeout_seconds = world.rank == 1 ? 2 : 20);
    assert_ok(convoy_ranks_join(world.context, &transport, options, &world.ranks));
    MPI_Barrier(MPI_COMM_WORLD);
    is_cut = world.rank == 0;
    if (world.rank != 1) assert_error(world_leave(), CONVOY_DEVICE_FAILURE, "there is no way to rank 1");
    wait_for_the_others();
    if (world.rank != 1) return;
    /* A rank that hears of the failure before it leaves says no farewell, and is then named too. */
    assert_error(world_leave(), CONVOY_DEVICE_FAILURE, " to leave");
    assert_true(strstr(convoy_last_error(), "for rank 0 ") || strstr(convoy_last_error(), "for ranks 0, "));
}

/* This one must come last. */
static void leaving_after_mpi_has_ended_is_an_error_and_no_abort(void **state) {
    (void)state;
    assert_ok(world_join("cpu", NULL));
    (void)submit_barrier("unannounced");
    MPI_Finalize();
    assert_error(world_leave(), CONVOY_DEVICE_FAILURE, "MPI_Finalize was called before");
}

static void long_lists_of_ranks_are_shortened(void **state) {
    (void)state;
    bool is_listed[1000] = {true, false, true, true, true, false, true};
    assert_string_equal(rank_list(is_listed, 2).text, "rank 0");
    assert_string_equal(rank_list(is_listed, 1000).text, "ranks 0, 2-4, 6");
    assert_string_equal(rank_list(is_listed + 7, 900).text, "");
    for (int rank = 0; rank < 1000; rank++) is_listed[rank] = rank % 2;
    assert_mentions(rank_list(is_listed, 1000).text, ", 61 and 469 more");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(long_lists_of_ranks_are_shortened),
        SANDBOXED(a_report_names_each_operation_and_ends_nothing),
        SANDBOXED(time_in_suspension_does_not_count),
        SANDBOXED(the_others_need_no_more_help_once_the_coordinator_goes_ahead),
        SANDBOXED(an_absent_rank_is_named),
        SANDBOXED(an_absent_coordinator_is_named),
        SANDBOXED(a_rank_that_hangs_after_submitting_is_named),
        SANDBOXED(a_rank_that_only_tests_names_the_absent_too),
        SANDBOXED(a_failure_is_told_to_the_ranks_beyond_one_that_cannot_be_reached),
        SANDBOXED(leaving_after_mpi_has_ended_is_an_error_and_no_abort),
    };
    world_start();
    return world_end(cmocka_run_group_tests(tests, NULL, NULL));
}
