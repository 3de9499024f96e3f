/* Versioned buffers. The stand-ins run a stream only when something waits for it, so a wait that is missing
 * gives wrong bytes here, every time. */
#include <stdlib.h>

#include "api/handles.h"
#include "test/group/machine.h"

enum { BYTES = 8 };

static const char old[BYTES] = "earlier", new[BYTES] = "latest!";

static void assert_reads(const struct machine *machine, convoy_buffer *buffer, int device, uint64_t version,
                         const char *expected) {
    char bytes[BYTES] = "";
    get(machine, buffer, device, 0, bytes, BYTES, version);
    if (device != CONVOY_HOST) finish(machine, device);
    assert_memory_equal(bytes, expected, BYTES);
}

static convoy_status try_read(convoy_buffer *buffer, int device, uint64_t version) {
    const void *memory = NULL;
    return convoy_buffer_read(buffer, device, 0, BYTES, version, &memory);
}

static void close_all(struct machine *machine, convoy_buffer *buffer) {
    convoy_buffer_destroy(buffer);
    machine_close(machine);
}

/* ---- A host copy that was never filled ---- */

static void an_empty_copy_is_never_read(void **state) {
    (void)state;
    struct machine machine = machine_of(2);
    convoy_buffer *buffer = new_buffer(&machine, "weights", BYTES);
    assert_error(try_read(buffer, 1, CONVOY_LATEST), CONVOY_INVALID,
                 "no version yet; the host's copy is empty");
    void *memory = NULL;
    assert_ok(convoy_buffer_write(buffer, CONVOY_HOST, 0, BYTES, &memory));
    assert_int_equal(convoy_buffer_version(buffer), 0);
    for (int device = CONVOY_HOST; device < 2; device++)
        assert_error(try_read(buffer, device, CONVOY_LATEST), CONVOY_INVALID, "has not been committed");
    assert_int_equal(moved_bytes(take_traffic(&machine)), 0);
    close_all(&machine, buffer);
}

static void a_copy_loses_its_version_when_a_writer_takes_it(void **state) {
    (void)state;
    struct machine machine = machine_of(2);
    convoy_buffer *buffer = new_buffer(&machine, "weights", BYTES);
    put(&machine, buffer, CONVOY_HOST, 0, old, BYTES, 7);
    void *memory = NULL;
    assert_ok(convoy_buffer_write(buffer, CONVOY_HOST, 0, BYTES, &memory));
    assert_error(
        try_read(buffer, 1, CONVOY_LATEST), CONVOY_INVALID,
        ":1 needs version 7 of \"weights\" for convoy_buffer_read, but nothing holds its bytes 0 to 7; "
        "the host's copy is being written");
    close_all(&machine, buffer);
}

static void a_stale_host_copy_is_refreshed_before_it_serves(void **state) {
    (void)state;
    setenv("CONVOY_PEER_MASK", "0", 1);
    struct machine machine = machine_of(3);
    convoy_buffer *buffer = new_buffer(&machine, "weights", BYTES);
    put(&machine, buffer, CONVOY_HOST, 0, old, BYTES, CONVOY_LATEST);
    put(&machine, buffer, 0, 0, new, BYTES, CONVOY_LATEST);
    assert_reads(&machine, buffer, 1, CONVOY_LATEST, new);
    assert_reads(&machine, buffer, 2, CONVOY_LATEST, new);
    const convoy_traffic traffic = take_traffic(&machine);
    assert_int_equal(traffic.detoured_bytes, BYTES);
    assert_int_equal(traffic.uploaded_bytes, 2 * BYTES);
    close_all(&machine, buffer);
}

static void a_part_that_was_not_renewed_is_an_error(void **state) {
    (void)state;
    struct machine machine = machine_of(2);
    convoy_buffer *buffer = new_buffer(&machine, "images", BYTES);
    put(&machine, buffer, CONVOY_HOST, 0, old, BYTES, 1);
    put(&machine, buffer, 0, 0, new, 3, 2);
    put(&machine, buffer, 1, 6, new, 2, 2);
    assert_error(
        try_read(buffer, 0, CONVOY_LATEST), CONVOY_INVALID,
        "version 2 of \"images\" for convoy_buffer_read, but nothing holds its bytes 3 to 5; the host's "
        "copy has version 1");
    assert_error(try_read(buffer, CONVOY_HOST, 3), CONVOY_INVALID, "the host needs version 3");
    assert_reads(&machine, buffer, 1, 1, old);
    close_all(&machine, buffer);
}

/* ---- Waiting ---- */

static void a_reader_takes_a_busy_peer_over_the_host_and_waits_for_it(void **state) {
    (void)state;
    struct machine machine = machine_of(2);
    convoy_buffer *buffer = new_buffer(&machine, "weights", BYTES);
    put(&machine, buffer, CONVOY_HOST, 0, new, BYTES, 1);
    put(&machine, buffer, 0, 0, new, BYTES, 1);
    const int64_t waits = rig.stand_in->counters().waits;
    assert_ok(try_read(buffer, 1, CONVOY_LATEST));
    assert_int_equal(rig.stand_in->counters().waits, waits);
    assert_reads(&machine, buffer, 1, CONVOY_LATEST, new);
    const convoy_traffic traffic = take_traffic(&machine);
    assert_int_equal(traffic.copied_bytes, BYTES);
    assert_int_equal(moved_bytes(traffic), BYTES);
    close_all(&machine, buffer);
}

static void a_copy_is_not_overwritten_or_freed_while_another_device_reads_it(void **state) {
    (void)state;
    struct machine machine = machine_of(2);
    for (int owner = CONVOY_HOST; owner <= 0; owner++) {
        convoy_buffer *buffer = new_buffer(&machine, "weights", BYTES);
        char first[BYTES] = "", second[BYTES] = "";
        put(&machine, buffer, owner, 0, old, BYTES, CONVOY_LATEST);
        get(&machine, buffer, 1, 0, first, BYTES, CONVOY_LATEST);
        put(&machine, buffer, owner, 0, new, BYTES, CONVOY_LATEST);
        finish(&machine, 0);
        finish(&machine, 1);
        assert_memory_equal(first, old, BYTES);

        put(&machine, buffer, owner, 1, new + 1, BYTES - 1,
            CONVOY_LATEST); /* a later copy, so freed sooner */
        put(&machine, buffer, owner, 0, new, 1, 3);
        get(&machine, buffer, 1, 0, second, BYTES, CONVOY_LATEST);
        convoy_buffer_destroy(buffer);
        finish(&machine, 1);
        assert_memory_equal(second, new, BYTES);
    }
    machine_close(&machine);
}

/* ---- Data from other ranks ---- */

/* A receive takes a while, during which the last version stays in use. */
static void data_that_arrives_on_a_device_spreads_without_the_host(void **state) {
    (void)state;
    struct machine machine = machine_of(3);
    convoy_buffer *buffer = new_buffer(&machine, "weights", BYTES);
    put(&machine, buffer, 0, 0, old, BYTES, 41);
    void *inbox = NULL;
    assert_ok(convoy_buffer_write(buffer, 1, 0, BYTES, &inbox));
    struct gpu_stream stream = gpu_stream_open(machine.contexts[1]->context.gpu.session, machine.streams[1]);
    gpu_upload(&stream, inbox, new, BYTES);
    assert_ok(gpu_stream_close(&stream));
    forget_traffic(&machine);
    assert_reads(&machine, buffer, 1, CONVOY_LATEST, old);
    assert_error(try_read(buffer, 2, 42), CONVOY_INVALID, "needs version 42");
    assert_ok(convoy_buffer_commit(buffer, inbox, 42));
    for (int device = 0; device < 3; device++) assert_reads(&machine, buffer, device, 42, new);
    const convoy_traffic traffic = take_traffic(&machine);
    assert_int_equal(traffic.copied_bytes, 3 * BYTES);
    assert_int_equal(moved_bytes(traffic), 3 * BYTES);
    close_all(&machine, buffer);
}

/* ---- Versions ---- */

static void each_device_can_update_its_own_copy_in_place(void **state) {
    (void)state;
    struct machine machine = machine_of(2);
    convoy_buffer *buffer = new_buffer(&machine, "weights", BYTES);
    for (int device = 0; device < 2; device++) put(&machine, buffer, device, 0, old, BYTES, 1);
    for (int device = 0; device < 2; device++) {
        const void *before = NULL;
        void *after = NULL;
        assert_ok(convoy_buffer_read(buffer, device, 0, BYTES, 1, &before));
        assert_ok(convoy_buffer_write(buffer, device, 0, BYTES, &after));
        assert_ptr_equal(before, after);
        assert_ok(convoy_buffer_commit(buffer, after, 2));
    }
    assert_int_equal(moved_bytes(take_traffic(&machine)), 0);
    close_all(&machine, buffer);
}

static void reading_an_old_version_does_not_cost_the_new_one(void **state) {
    (void)state;
    struct machine machine = machine_of(2);
    convoy_buffer *buffer = new_buffer(&machine, "weights", BYTES);
    put(&machine, buffer, 0, 0, old, BYTES, 1);
    put(&machine, buffer, 1, 0, new, BYTES, 2);
    assert_reads(&machine, buffer, 1, 1, old);
    assert_reads(&machine, buffer, 0, 2, new);

    const void *newest = NULL;
    void *updated = NULL;
    assert_ok(convoy_buffer_read(buffer, 1, 0, BYTES, CONVOY_LATEST, &newest));
    assert_ok(convoy_buffer_write(buffer, 1, 0, BYTES, &updated));
    assert_ptr_equal(updated, newest);
    close_all(&machine, buffer);
}

static void a_version_is_never_given_to_other_contents(void **state) {
    (void)state;
    struct machine machine = machine_of(1);
    convoy_buffer *buffer = new_buffer(&machine, "weights", BYTES);
    put(&machine, buffer, CONVOY_HOST, 0, old, BYTES, 5);
    void *memory = NULL;
    assert_ok(convoy_buffer_write(buffer, CONVOY_HOST, 0, BYTES, &memory));
    assert_error(convoy_buffer_commit(buffer, memory, 4), CONVOY_INVALID, "has reached 5");
    assert_error(convoy_buffer_commit(buffer, memory, 5), CONVOY_INVALID, "new contents need a new one");
    assert_error(convoy_buffer_commit(buffer, memory, UINT64_MAX), CONVOY_INVALID, "at most 2^62");
    assert_ok(convoy_buffer_commit(buffer, memory, CONVOY_LATEST));
    assert_error(convoy_buffer_commit(buffer, memory, CONVOY_LATEST), CONVOY_INVALID, "committed already");
    assert_int_equal(convoy_buffer_version(buffer), 6);
    close_all(&machine, buffer);
}

/* ---- Faults ---- */

static void bad_arguments_are_named(void **state) {
    (void)state;
    struct machine machine = machine_of(2);
    convoy_group *group = NULL;
    convoy_context *twice[] = {machine.contexts[1], machine.contexts[0], machine.contexts[1], NULL};
    assert_error(convoy_group_create(twice, 3, NULL, &group), CONVOY_INVALID, "contexts[0] and contexts[2]");
    assert_error(convoy_group_create(twice + 2, 2, NULL, &group), CONVOY_INVALID, "contexts[1] is null");
    assert_error(convoy_group_create(twice, 0, NULL, &group), CONVOY_INVALID, "count is 0");
    int64_t first = 0, count = 0;
    assert_error(convoy_group_share(machine.group, CONVOY_HOST, 4, &first, &count), CONVOY_INVALID, "0 to 1");
    assert_error(convoy_group_share(machine.group, 0, -1, &first, &count), CONVOY_INVALID, "batch is -1");

    convoy_buffer *buffer = NULL;
    assert_error(convoy_buffer_create(machine.group, NULL, 1, &buffer), CONVOY_INVALID, "name is null");
    assert_error(convoy_buffer_create(machine.group, "", SIZE_MAX, &buffer), CONVOY_INVALID, "bytes is");
    buffer = new_buffer(&machine, "weights", BYTES);
    void *memory = NULL;
    assert_error(convoy_buffer_write(buffer, 2, 0, BYTES, &memory), CONVOY_INVALID, "or CONVOY_HOST");
    assert_error(convoy_buffer_write(buffer, 0, 1, BYTES, &memory), CONVOY_INVALID, "has only 8 bytes");
    assert_error(convoy_buffer_write(buffer, 0, 2, SIZE_MAX, &memory), CONVOY_INVALID, "has only 8 bytes");
    close_all(&machine, buffer);
}

static void a_refused_allocation_or_a_capture_spoils_nothing(void **state) {
    (void)state;
    struct machine machine = machine_of(2);
    convoy_buffer *buffer = new_buffer(&machine, "weights", BYTES);
    put(&machine, buffer, 0, 0, new, BYTES, 1);
    setenv("CONVOY_STAND_IN_FAULT", "allocate", 1);
    assert_error(try_read(buffer, 1, 1), CONVOY_OUT_OF_MEMORY, "could not allocate memory");
    unsetenv("CONVOY_STAND_IN_FAULT");

    void *graph = NULL;
    struct gpu_stream stream = open_stream(machine.contexts[0]);
    assert_int_equal(rig.extra.begin_capture(machine.streams[0], CAPTURE_GLOBAL), 0);
    assert_error(try_read(buffer, 1, 1), CONVOY_UNSUPPORTED, "is captured");
    assert_int_equal(rig.extra.end_capture(machine.streams[0], &graph), 0);
    assert_int_equal(rig.extra.destroy_graph(graph), 0);
    assert_ok(gpu_stream_close(&stream));
    assert_reads(&machine, buffer, 1, 1, new);
    close_all(&machine, buffer);
}

static void a_buffer_outlives_the_handles_above_it_and_crosses_back_ends(void **state) {
    (void)state;
    convoy_context *contexts[] = {new_context(CONTEXT_OPTIONS(.device = "cuda:0")),
                                  new_context(CONTEXT_OPTIONS(.device = "hip:0"))};
    struct machine machine = {2, .contexts = {contexts[0], contexts[1]}};
    assert_ok(convoy_group_create(contexts, 2, NULL, &machine.group));
    convoy_buffer *buffer = new_buffer(&machine, "weights", BYTES);
    machine_close(&machine);
    put(&machine, buffer, 0, 0, new, BYTES, 1);
    assert_reads(&machine, buffer, 1, 1, new);
    convoy_buffer_destroy(buffer);
}

int main(int count, char **arguments) {
    const struct CMUnitTest tests[] = {
        ON_GPU(an_empty_copy_is_never_read),
        ON_GPU(a_copy_loses_its_version_when_a_writer_takes_it),
        ON_GPU(a_stale_host_copy_is_refreshed_before_it_serves),
        ON_GPU(a_part_that_was_not_renewed_is_an_error),
        ON_GPU(a_reader_takes_a_busy_peer_over_the_host_and_waits_for_it),
        ON_GPU(a_copy_is_not_overwritten_or_freed_while_another_device_reads_it),
        ON_GPU(data_that_arrives_on_a_device_spreads_without_the_host),
        ON_GPU(each_device_can_update_its_own_copy_in_place),
        ON_GPU(reading_an_old_version_does_not_cost_the_new_one),
        ON_GPU(a_version_is_never_given_to_other_contents),
        ON_GPU(bad_arguments_are_named),
        ON_GPU(a_refused_allocation_or_a_capture_spoils_nothing),
        ON_GPU(a_buffer_outlives_the_handles_above_it_and_crosses_back_ends),
    };
    if (count > 2) cmocka_set_test_filter(arguments[2]);
    return rig_open(count, arguments) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
