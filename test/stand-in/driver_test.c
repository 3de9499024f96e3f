/* The stand-in drivers refuse what a GPU would, or what would work there only by luck. */
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/handles.h"
#include "test/support/gpu.h"

enum { BYTES = INCREMENT_THREADS * sizeof(float) };

/* A device with the kernel loaded, and zeros for it to work on. */
struct bench {
    convoy_context *context;
    const struct gpu_kernel *kernel;
    struct gpu_stream stream;
    float *values;
};

static struct bench bench_open(int device) {
    struct bench bench = {.context = new_context(CONTEXT_OPTIONS(.device = device_text(device)))};
    bench.kernel = load_increment(bench.context);
    bench.stream = open_stream(bench.context);
    bench.values = gpu_allocate(&bench.stream, BYTES);
    gpu_fill(&bench.stream, bench.values, 0, BYTES);
    assert_ok(gpu_wait(&bench.stream));
    return bench;
}

static void bench_close(struct bench *bench) {
    gpu_release(&bench->stream, bench->values);
    (void)gpu_stream_close(&bench->stream);
    convoy_context_destroy(bench->context);
}

static float last_value(struct bench *bench) {
    float value = -1;
    gpu_download(&bench->stream, &value, bench->values + INCREMENT_THREADS - 1, sizeof value);
    assert_true(value == -1);
    assert_ok(gpu_wait(&bench->stream));
    return value;
}

static void work_waits_until_its_own_stream_is_waited_for(void **state) {
    (void)state;
    struct bench bench = bench_open(1);
    struct gpu_stream other = gpu_stream_open(bench.stream.session, new_stream());
    launch_increment(&other, bench.kernel, bench.values);
    assert_true(last_value(&bench) == 0);
    assert_ok(gpu_wait(&other));
    assert_true(last_value(&bench) == 1);
    assert_int_equal(rig.extra.destroy_stream(other.handle), 0);
    assert_ok(gpu_stream_close(&other));
    bench_close(&bench);
}

static void the_host_cannot_read_device_memory(void **state) {
    (void)state;
    struct bench bench = bench_open(0);
    const pid_t child = fork();
    if (child == 0) {
        (void)signal(SIGSEGV, SIG_DFL);
        _exit(*(volatile float *)bench.values == 0);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
    bench_close(&bench);
}

static void a_read_past_the_end_kills_the_device(void **state) {
    (void)state;
    struct bench bench = bench_open(0);
    launch_increment(&bench.stream, bench.kernel, bench.values + 1);
    assert_ok(bench.stream.status);
    assert_error(gpu_wait(&bench.stream), CONVOY_DEVICE_FAILURE, "could not finish its work");
    assert_false(gpu_recover(&bench.stream));
    bench_close(&bench);
}

static void a_misaligned_access_kills_the_device(void **state) {
    (void)state;
    struct bench bench = bench_open(0);
    char *memory = gpu_allocate(&bench.stream, 2 * BYTES);
    launch_increment(&bench.stream, bench.kernel, (void *)(memory + 2));
    assert_error(gpu_wait(&bench.stream), CONVOY_DEVICE_FAILURE, "");
    gpu_release(&bench.stream, memory);
    bench_close(&bench);
}

static void a_peer_is_out_of_reach_until_access_is_enabled(void **state) {
    (void)state;
    struct bench owner = bench_open(0);
    struct bench reader = bench_open(1);
    launch_increment(&reader.stream, reader.kernel, owner.values);
    assert_error(gpu_wait(&reader.stream), CONVOY_DEVICE_FAILURE, "");
    bench_close(&reader);
    assert_true(last_value(&owner) == 0);
    bench_close(&owner);
}

static void a_launch_on_the_wrong_device_is_refused(void **state) {
    (void)state;
    struct bench first = bench_open(0);
    void *first_stream = new_stream();
    struct bench second = bench_open(1);
    launch_increment(&second.stream, first.kernel, second.values);
    assert_error(second.stream.status, CONVOY_DEVICE_FAILURE, "could not launch increment");
    assert_true(gpu_recover(&second.stream));

    struct gpu_stream foreign = gpu_stream_open(second.stream.session, first_stream);
    launch_increment(&foreign, second.kernel, second.values);
    assert_error(gpu_stream_close(&foreign), CONVOY_DEVICE_FAILURE, "could not launch increment");
    bench_close(&second);
    assert_int_equal(rig.extra.destroy_stream(first_stream), 0);
    bench_close(&first);
}

static void launch_limits_are_enforced(void **state) {
    (void)state;
    struct bench bench = bench_open(0);
    const size_t most_shared = (size_t)bench.context->context.gpu.max_block_shared_bytes;
    const struct increment argument = {bench.values};
    const struct gpu_grid bad[] = {{{INT64_C(1) << 32}, INCREMENT_THREADS, .shared_bytes = 0},
                                   {{INT64_C(1) << 31}, INCREMENT_THREADS, .shared_bytes = 0},
                                   {{1, 65536}, INCREMENT_THREADS, .shared_bytes = 0},
                                   {{1, 1, 65536}, INCREMENT_THREADS, .shared_bytes = 0},
                                   {{1}, 2 * INCREMENT_THREADS, .shared_bytes = 0},
                                   {{1}, INCREMENT_THREADS, .shared_bytes = most_shared + 1},
                                   {{1}, INCREMENT_THREADS, .cluster = 2}};
    for (size_t i = 0; i < sizeof bad / sizeof *bad - !rig.runtime->vendor->launch_clusters; i++) {
        gpu_launch(&bench.stream, bench.kernel, bad[i], &argument, sizeof argument);
        assert_error(bench.stream.status, CONVOY_DEVICE_FAILURE, "could not launch increment");
        assert_true(gpu_recover(&bench.stream));
    }
    const struct gpu_grid good = {{1}, INCREMENT_THREADS, .shared_bytes = most_shared};
    gpu_launch(&bench.stream, bench.kernel, good, &argument, sizeof argument - 1);
    assert_error(bench.stream.status, CONVOY_DEVICE_FAILURE, "could not launch increment");
    assert_true(gpu_recover(&bench.stream));
    gpu_launch(&bench.stream, bench.kernel, good, &argument, sizeof argument);
    assert_true(last_value(&bench) == 1);
    bench_close(&bench);
}

static void freeing_does_not_wait_for_work(void **state) {
    (void)state;
    struct bench bench = bench_open(0);
    float *memory = gpu_allocate(&bench.stream, BYTES);
    launch_increment(&bench.stream, bench.kernel, memory);
    assert_int_equal(rig.runtime->call.release(memory), 0);
    assert_error(gpu_wait(&bench.stream), CONVOY_DEVICE_FAILURE, "");
    bench_close(&bench);
}

static void waiting_or_allocating_spoils_a_capture(void **state) {
    (void)state;
    struct bench bench = bench_open(0);
    const struct driver_functions *driver = &rig.runtime->call;
    void *stream = new_stream(), *graph = NULL, *memory = NULL;
    assert_int_equal(rig.extra.begin_capture(stream, CAPTURE_GLOBAL), 0);
    assert_int_equal(driver->wait_for_stream(stream), ERROR_CAPTURE_UNSUPPORTED);
    assert_int_equal(rig.extra.end_capture(stream, &graph), ERROR_CAPTURE_INVALIDATED);

    int mode = CAPTURE_GLOBAL;
    assert_int_equal(driver->exchange_capture_mode(&mode), 0);
    assert_int_equal(rig.extra.begin_capture(stream, CAPTURE_GLOBAL), 0);
    assert_int_equal(driver->allocate(&memory, BYTES), ERROR_CAPTURE_UNSUPPORTED);
    assert_int_equal(rig.extra.end_capture(stream, &graph), ERROR_CAPTURE_INVALIDATED);
    assert_int_equal(driver->exchange_capture_mode(&mode), 0);
    assert_int_equal(rig.extra.destroy_stream(stream), 0);
    bench_close(&bench);
}

static void launch_twice(void *data) {
    struct bench *bench = data;
    for (int i = 0; i < 2; i++) launch_increment(&bench->stream, bench->kernel, bench->values);
}

static void events_follow_the_scripted_clock(void **state) {
    (void)state;
    struct bench bench = bench_open(1);
    setenv("CONVOY_STAND_IN_CLOCK", "other:1,increment:125,:3", 1);
    assert_true(gpu_time(&bench.stream, launch_twice, &bench) == 0.25);
    assert_true(last_value(&bench) == 2);
    bench_close(&bench);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        ON_GPU(work_waits_until_its_own_stream_is_waited_for),
        ON_GPU(the_host_cannot_read_device_memory),
        ON_GPU(a_read_past_the_end_kills_the_device),
        ON_GPU(a_misaligned_access_kills_the_device),
        ON_GPU(a_peer_is_out_of_reach_until_access_is_enabled),
        ON_GPU(a_launch_on_the_wrong_device_is_refused),
        ON_GPU(launch_limits_are_enforced),
        ON_GPU(freeing_does_not_wait_for_work),
        ON_GPU(waiting_or_allocating_spoils_a_capture),
        ON_GPU(events_follow_the_scripted_clock),
    };
    return rig_open(argc, argv) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
