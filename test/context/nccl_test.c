/* The layer over NCCL, on its stand-in: within a process, across processes, and what a site may require. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/handles.h"
#include "context/gpu/collectives/nccl.h"
#include "context/gpu/collectives/network.h"
#include "test/support/gpu.h"

enum { RANKS = 3, COUNT = 5, ROUNDS = 20 };

static int enter(void **state) {
    unsetenv("NCCL_NET");
    unsetenv("NCCL_NET_PLUGIN");
    return gpu_sandbox_enter(state) || setenv("NCCL_CONF_FILE", sandbox_path("nccl.conf"), 1);
}

#define WITH_NCCL(test) cmocka_unit_test_setup_teardown(test, enter, gpu_sandbox_leave)

static void linked_devices_sum_what_each_has_queued(void **state) {
    (void)state;
    set_stand_in_devices("sm_90,sm_90,sm_80", "gfx942,gfx942,gfx90a");
    convoy_context *handles[RANKS];
    const struct context *contexts[RANKS];
    struct communicator communicators[RANKS];
    void *streams[RANKS] = {0}, *data[RANKS];
    float values[RANKS][COUNT];
    for (int rank = 0; rank < RANKS; rank++) {
        handles[rank] = new_context(CONTEXT_OPTIONS(.device = device_text(RANKS - 1 - rank)));
        contexts[rank] = &handles[rank]->context;
        for (int i = 0; i < COUNT; i++) values[rank][i] = (float)(10 * rank + i);
        struct gpu_stream stream = open_stream(handles[rank]);
        data[rank] = gpu_allocate(&stream, sizeof values[rank]);
        gpu_upload(&stream, data[rank], values[rank], sizeof values[rank]);
        assert_ok(gpu_stream_close(&stream));
    }
    assert_ok(communicators_link(contexts, RANKS, communicators));
    for (int twice = 0; twice < 2; twice++)
        assert_ok(communicators_sum(communicators, streams, data, RANKS, COUNT, CONVOY_F32));
    for (int rank = 0; rank < RANKS; rank++) {
        float sums[COUNT];
        struct gpu_stream stream = open_stream(handles[rank]);
        gpu_download(&stream, sums, data[rank], sizeof sums);
        gpu_release(&stream, data[rank]);
        assert_ok(gpu_stream_close(&stream));
        for (int i = 0; i < COUNT; i++) assert_true(sums[i] == (float)(RANKS * (30 + RANKS * i)));
        communicator_leave(&communicators[rank]);
        convoy_context_destroy(handles[rank]);
    }
}

/* ---- Across processes ---- */

struct job {
    convoy_context *context;
    struct nccl_id id;
};

static struct job new_job(void) {
    struct job job = {.context = new_context(NULL)};
    assert_ok(communicator_make_id(&job.context->context, &job.id));
    return job;
}

static pid_t start_rank(bool (*body)(const struct job *job, int rank), const struct job *job, int rank) {
    const pid_t child = fork();
    if (child == 0) _exit(!body(job, rank));
    assert_true(child > 0);
    return child;
}

static void assert_rank_succeeded(pid_t child) {
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static bool sum_and_broadcast(const struct job *job, int rank) {
    struct communicator communicator;
    if (communicator_join(&job->context->context, &job->id, rank, RANKS, &communicator) != CONVOY_OK)
        return false;
    struct gpu_stream stream = gpu_stream_open(job->context->context.gpu.session, NULL);
    int32_t *data = gpu_allocate(&stream, 2 * sizeof *data);
    bool is_right = true;
    for (int round = 0; round < ROUNDS; round++) {
        int32_t values[2] = {round + rank, 100 * round + rank};
        gpu_upload(&stream, data, values, sizeof values);
        communicator_sum(&communicator, &stream, data, 1, CONVOY_I32);
        communicator_broadcast(&communicator, &stream, data + 1, sizeof *data, round % RANKS);
        gpu_download(&stream, values, data, sizeof values);
        while (!communicator_poll(&communicator, &stream)) (void)usleep(100);
        is_right &= values[0] == RANKS * round + 3 && values[1] == 100 * round + round % RANKS;
    }
    gpu_release(&stream, data);
    communicator_leave(&communicator);
    return gpu_stream_close(&stream) == CONVOY_OK && is_right;
}

static void processes_join_by_an_id(void **state) {
    (void)state;
    const struct job job = new_job();
    const pid_t others[] = {start_rank(sum_and_broadcast, &job, 1), start_rank(sum_and_broadcast, &job, 2)};
    assert_true(sum_and_broadcast(&job, 0));
    for (int i = 0; i < RANKS - 1; i++) assert_rank_succeeded(others[i]);
    convoy_context_destroy(job.context);
}

static bool join_and_vanish(const struct job *job, int rank) {
    struct communicator communicator;
    return communicator_join(&job->context->context, &job->id, rank, 2, &communicator) == CONVOY_OK;
}

static void a_lost_rank_shows_in_a_poll_and_an_abort_frees_the_stream(void **state) {
    (void)state;
    const struct job job = new_job();
    const pid_t other = start_rank(join_and_vanish, &job, 1);
    struct communicator communicator;
    assert_ok(communicator_join(&job.context->context, &job.id, 0, 2, &communicator));
    assert_rank_succeeded(other);
    struct gpu_stream stream = open_stream(job.context);
    void *data = gpu_allocate(&stream, sizeof(float));
    communicator_sum(&communicator, &stream, data, 1, CONVOY_F32);
    assert_false(communicator_poll(&communicator, &stream));
    assert_ok(stream.status);
    setenv("CONVOY_STAND_IN_FAULT", "nccl-lost", 1);
    assert_true(communicator_poll(&communicator, &stream));
    assert_error(stream.status, CONVOY_DEVICE_FAILURE, "could not reach the other ranks");
    communicator_abort(&communicator);
    assert_true(gpu_recover(&stream));
    gpu_release(&stream, data);
    assert_ok(gpu_stream_close(&stream));
    convoy_context_destroy(job.context);
}

/* ---- What a site may require ---- */

static convoy_status decide(const char *demand, const char *device, enum nccl_span span, bool *use) {
    setenv("CONVOY_NCCL", demand, 1);
    convoy_context *context = new_context(CONTEXT_OPTIONS(.device = device));
    const convoy_status status = nccl_decide(&context->context, span, use);
    convoy_context_destroy(context);
    return status;
}

static void the_variable_decides(void **state) {
    (void)state;
    bool use = false;
    assert_ok(decide("", NULL, NCCL_ACROSS_PROCESSES, &use));
    assert_true(use);
    assert_ok(decide("off", NULL, NCCL_IN_PROCESS, &use));
    assert_false(use);
    assert_ok(decide("require-ofi", NULL, NCCL_IN_PROCESS, &use));
    assert_true(use);
    assert_ok(decide("require-ofi", "cpu", NCCL_ACROSS_PROCESSES, &use));
    assert_false(use);
    convoy_context *context = NULL;
    setenv("CONVOY_NCCL", "yes", 1);
    assert_error(convoy_context_create(NULL, &context), CONVOY_INVALID, "require-ofi");
}

static void a_missing_plug_in_is_an_error_where_it_is_required(void **state) {
    (void)state;
    static const struct {
        const char *plug_in, *network, *words;
    } cases[] = {{"", "", "ccl-net.so was not found; NCCL_NET_PLUGIN=ofi would load /"},
                 {"none", "", "NCCL_NET_PLUGIN names none"},
                 {"absent", "", "ccl-net-absent.so was not found"},
                 {"libm.so.6", "", "is no network plug-in"},
                 {"ofi", "Socket", "NCCL_NET is \"Socket\""},
                 {"ofi", "OFI", NULL},
                 {"absent,libnccl-net-ofi.so", "", NULL}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        setenv("NCCL_NET_PLUGIN", cases[i].plug_in, 1);
        setenv("NCCL_NET", cases[i].network, 1);
        bool use = false;
        assert_error(decide("require-ofi", NULL, NCCL_ACROSS_PROCESSES, &use),
                     cases[i].words ? CONVOY_UNSUPPORTED : CONVOY_OK, cases[i].words ? cases[i].words : "");
        assert_int_equal(use, !cases[i].words);
    }
}

static void the_plug_in_may_be_named_in_a_file(void **state) {
    (void)state;
    FILE *file = fopen(sandbox_path("nccl.conf"), "w");
    assert_true(fputs("#NCCL_NET=Socket\nNCCL_NET_PLUGIN=ofi\n", file) >= 0);
    assert_int_equal(fclose(file), 0);
    struct network network;
    network_find(rig.backend, &network);
    assert_true(network.is_ofi);
    assert_string_equal(network.name, "Libfabric");
    setenv("NCCL_NET_PLUGIN", "none", 1);
    network_find(rig.backend, &network);
    assert_false(network.has_plug_in);
}

static convoy_status join_alone(const char *demand, int64_t *socket_joins) {
    setenv("CONVOY_NCCL", demand, 1);
    const struct job job = new_job();
    struct communicator communicator;
    const int64_t before = rig.stand_in->counters().socket_joins;
    const convoy_status status = communicator_join(&job.context->context, &job.id, 0, 1, &communicator);
    *socket_joins = rig.stand_in->counters().socket_joins - before;
    communicator_leave(&communicator);
    convoy_context_destroy(job.context);
    return status;
}

static void a_required_plug_in_that_fails_to_start_is_not_replaced_by_sockets(void **state) {
    (void)state;
    int64_t socket_joins = 0;
    setenv("NCCL_NET_PLUGIN", "ofi", 1);
    assert_ok(join_alone("require-ofi", &socket_joins));
    assert_int_equal(socket_joins, 0);
    setenv("CONVOY_STAND_IN_FAULT", "nccl-network", 1);
    assert_ok(join_alone("auto", &socket_joins));
    assert_int_equal(socket_joins, 1);
    assert_error(join_alone("require-ofi", &socket_joins), CONVOY_DEVICE_FAILURE, "over the OFI plug-in");
    assert_int_equal(socket_joins, 0);
}

static void a_plug_in_under_the_default_name_needs_no_setting(void **state) {
    (void)state;
    bool use = false;
    int64_t socket_joins = 0;
    assert_ok(decide("require-ofi", NULL, NCCL_ACROSS_PROCESSES, &use));
    assert_ok(join_alone("require-ofi", &socket_joins));
    assert_true(use && socket_joins == 0);
}

/* The library is opened once for a process, so this runs in a child, and before any other test. */
static bool decides_without_the_library(void *data) {
    (void)data;
    setenv("CONVOY_STAND_IN_FAULT", "nccl-old", 1);
    bool use = true;
    return decide("auto", NULL, NCCL_IN_PROCESS, &use) == CONVOY_OK && !use &&
           decide("require", NULL, NCCL_IN_PROCESS, &use) == CONVOY_UNSUPPORTED &&
           strstr(convoy_last_error(), "required by CONVOY_NCCL") &&
           strstr(convoy_last_error(), "older than");
}

static void without_the_library_the_host_serves_unless_it_is_required(void **state) {
    (void)state;
    assert_true(succeeds_in_child(decides_without_the_library, NULL));
}

int main(int count, char **arguments) {
    const struct CMUnitTest tests[] = {
        WITH_NCCL(without_the_library_the_host_serves_unless_it_is_required),
        WITH_NCCL(linked_devices_sum_what_each_has_queued),
        WITH_NCCL(processes_join_by_an_id),
        WITH_NCCL(a_lost_rank_shows_in_a_poll_and_an_abort_frees_the_stream),
        WITH_NCCL(the_variable_decides),
        WITH_NCCL(a_missing_plug_in_is_an_error_where_it_is_required),
        WITH_NCCL(the_plug_in_may_be_named_in_a_file),
        WITH_NCCL(a_required_plug_in_that_fails_to_start_is_not_replaced_by_sockets),
    };
    const struct CMUnitTest with_default_plug_in[] = {
        WITH_NCCL(a_plug_in_under_the_default_name_needs_no_setting)};
    if (!rig_open(count, arguments)) return 1;
    if (count > 2 && strcmp(arguments[2], "default") == 0)
        return cmocka_run_group_tests(with_default_plug_in, NULL, NULL);
    if (count > 2) cmocka_set_test_filter(arguments[2]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
