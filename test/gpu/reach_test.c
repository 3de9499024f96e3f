/* Which memory a device reaches, and what a run says of the rest. */
#include <stdio.h>
#include <stdlib.h>

#include "api/handles.h"
#include "context/gpu/session.h"
#include "test/gpu/scene.h"

/* A device with a plan, and tensors of its own. */
struct reader {
    convoy_context *context;
    convoy_plan *plan;
    struct scene scene;
};

static void reader_open(struct reader *reader, int device) {
    const convoy_problem layer = aligned_layer();
    reader->context =
        new_context(CONTEXT_OPTIONS(.device = device_text(device), .find_mode = CONVOY_FIND_FAST));
    reader->plan = new_plan(reader->context, &layer, NULL);
    scene_open(&reader->scene, reader->context, layer, NULL);
    scene_equip(&reader->scene, reader->plan);
}

static void reader_close(struct reader *reader) {
    scene_close(&reader->scene);
    convoy_plan_destroy(reader->plan);
    convoy_context_destroy(reader->context);
}

static size_t x_bytes(const struct reader *reader) { return reader->scene.stage.placed.sizes[TENSOR_X]; }

/* Its device must be current. */
static void copy_x(struct reader *owner, void *to) {
    gpu_copy(&owner->scene.stage.stream, to, owner->scene.args.x, x_bytes(owner));
    assert_ok(gpu_wait(&owner->scene.stage.stream));
}

/* A run that is refused must have launched nothing. */
static convoy_status run_on(struct reader *reader, const void *x) {
    convoy_args args = reader->scene.args;
    args.x = x;
    const convoy_status status = convoy_plan_run(reader->plan, &args);
    struct gpu_stream current = open_stream(reader->context);
    assert_int_equal(scene_is_right(&reader->scene), status == CONVOY_OK);
    assert_ok(gpu_stream_close(&current));
    return status;
}

static void assert_refused(convoy_status status, const char *owner, int reader, const char *cause) {
    char words[256];
    (void)snprintf(words, sizeof words, "args.x is memory of %s, which %s cannot reach: %s", owner,
                   device_text(reader), cause);
    assert_error(status, CONVOY_INVALID, words);
}

static uint64_t peer_mask_of(const struct reader *reader) {
    struct gpu_session *session = reader->context->context.gpu.session;
    uint64_t mask = 0;
    for (int owner = 0; owner < session->mesh.size; owner++)
        if (!mesh_obstacle(&session->mesh, session->device.index, owner)) mask |= UINT64_C(1) << owner;
    return mask;
}

static bool sees_a_complete_mesh(const struct reader *reader) {
    return mesh_is_complete(&reader->context->context.gpu.session->mesh);
}

static void plain_host_memory_is_refused_in_any_argument(void **state) {
    (void)state;
    struct reader reader;
    reader_open(&reader, 0);
    void *host = malloc(reader.scene.stage.placed.sizes[TENSOR_Y]);
    assert_refused(run_on(&reader, host), "the host", 0, "it is neither pinned nor managed");
    convoy_args args = reader.scene.args;
    args.bias = host;
    assert_error(convoy_plan_run(reader.plan, &args), CONVOY_INVALID, "args.bias is memory of the host");
    args = reader.scene.args;
    args.out = host;
    assert_error(convoy_convolve(reader.context, &reader.scene.layer, NULL, &args), CONVOY_INVALID,
                 "args.out is memory of the host");
    free(host);
    reader_close(&reader);
}

static void pinned_managed_and_pool_memory_serve(void **state) {
    (void)state;
    struct reader reader;
    reader_open(&reader, 0);
    void *memories[3] = {0};
    assert_int_equal(rig.extra.allocate_pinned(&memories[0], x_bytes(&reader), 0), 0);
    assert_int_equal(rig.extra.allocate_managed(&memories[1], x_bytes(&reader), MANAGED_GLOBALLY), 0);
    assert_int_equal(rig.extra.allocate_from_pool(&memories[2], x_bytes(&reader), NULL), 0);
    for (int i = 0; i < 3; i++) {
        copy_x(&reader, memories[i]);
        assert_ok(run_on(&reader, memories[i]));
        assert_int_equal((i == 0 ? rig.extra.release_pinned : rig.runtime->call.release)(memories[i]), 0);
    }
    reader_close(&reader);
}

static void a_device_always_has_its_own_bit(void **state) {
    (void)state;
    setenv("CONVOY_PEER_MASK", "0", 1);
    struct reader reader;
    reader_open(&reader, 0);
    assert_int_equal(peer_mask_of(&reader), 0x1);
    assert_ok(run_on(&reader, reader.scene.args.x));
    reader_close(&reader);
}

static void a_peer_is_read_exactly_if_the_mask_says_so(void **state) {
    (void)state;
    need_devices(2);
    struct reader first, second;
    reader_open(&first, 0);
    reader_open(&second, 1);
    const convoy_status status = run_on(&second, first.scene.args.x);
    assert_int_equal(status == CONVOY_OK, peer_mask_of(&second) & 0x1);
    if (rig.stand_in) assert_true(status == CONVOY_OK && sees_a_complete_mesh(&first));
    reader_close(&second);
    reader_close(&first);
}

static void access_may_be_one_way(void **state) {
    (void)state;
    need_stand_in();
    setenv("CONVOY_STAND_IN_PEERS", "0x2,0", 1);
    struct reader first, second;
    reader_open(&first, 0);
    reader_open(&second, 1);
    assert_ok(run_on(&first, second.scene.args.x));
    assert_refused(run_on(&second, first.scene.args.x), device_text(0), 1,
                   "the driver offers no peer access");
    assert_int_equal(peer_mask_of(&first), 0x3);
    assert_int_equal(peer_mask_of(&second), 0x2);
    assert_false(sees_a_complete_mesh(&first));
    reader_close(&second);
    reader_close(&first);
}

static void the_variable_keeps_a_device_out_both_ways(void **state) {
    (void)state;
    need_devices(2);
    setenv("CONVOY_PEER_MASK", "0x1", 1);
    struct reader first, second;
    reader_open(&first, 0);
    reader_open(&second, 1);
    assert_refused(run_on(&first, second.scene.args.x), device_text(1), 0, "CONVOY_PEER_MASK");
    assert_refused(run_on(&second, first.scene.args.x), device_text(0), 1, "CONVOY_PEER_MASK");
    assert_int_equal(peer_mask_of(&second), 0x2);

    void *managed = NULL;
    assert_int_equal(rig.extra.allocate_managed(&managed, x_bytes(&second), MANAGED_GLOBALLY), 0);
    copy_x(&second, managed);
    assert_ok(run_on(&first, managed));
    assert_int_equal(rig.runtime->call.release(managed), 0);
    reader_close(&second);
    reader_close(&first);
}

static void a_peer_counts_only_once_access_is_enabled(void **state) {
    (void)state;
    need_stand_in();
    setenv("CONVOY_STAND_IN_FAULT", "peer", 1);
    struct reader first, second;
    reader_open(&first, 0);
    reader_open(&second, 1);
    assert_refused(run_on(&second, first.scene.args.x), device_text(0), 1, "the driver refused to enable");
    unsetenv("CONVOY_STAND_IN_FAULT");
    assert_int_equal(peer_mask_of(&second), 0x2);
    reader_close(&second);
    reader_close(&first);
}

static void a_cuda_pool_has_rights_of_its_own(void **state) {
    (void)state;
    need_stand_in();
    struct reader first, second;
    void *memory = NULL, *pool = NULL;
    reader_open(&first, 0);
    assert_int_equal(rig.extra.allocate_from_pool(&memory, x_bytes(&first), NULL), 0);
    copy_x(&first, memory);
    reader_open(&second, 1);
    assert_int_equal(peer_mask_of(&second), 0x3);
    if (rig.backend == BACKEND_CUDA) {
        assert_refused(run_on(&second, memory), device_text(0), 1, "its pool or mapping grants no access");
        const struct pool_access access = {ACCESS_BY_DEVICE, 1, ACCESS_READ_WRITE};
        assert_int_equal(rig.extra.default_pool(&pool, 0), 0);
        assert_int_equal(rig.extra.set_pool_access(pool, &access, 1), 0);
    }
    assert_ok(run_on(&second, memory));
    reader_close(&second);
    assert_int_equal(rig.runtime->call.release(memory), 0);
    reader_close(&first);
}

/* The stand-in for HIP reports such memory as device 0's. */
static void memory_that_a_capture_allocates_is_its_own_devices(void **state) {
    (void)state;
    need_devices(2);
    setenv("CONVOY_PEER_MASK", "0", 1);
    struct reader first, second;
    reader_open(&first, 0);
    reader_open(&second, 1);
    convoy_args args = second.scene.args;
    args.stream = new_stream();
    void *memory = NULL, *graph = NULL;
    assert_int_equal(rig.extra.begin_capture(args.stream, CAPTURE_GLOBAL), 0);
    assert_int_equal(rig.extra.allocate_from_pool(&memory, GPU_ALIGNMENT + x_bytes(&second), args.stream), 0);
    args.x = (char *)memory + GPU_ALIGNMENT;
    assert_ok(convoy_plan_run(second.plan, &args));
    args.x = first.scene.args.x;
    assert_refused(convoy_plan_run(second.plan, &args), device_text(0), 1, "CONVOY_PEER_MASK");
    assert_int_equal(rig.extra.end_capture(args.stream, &graph), 0);
    assert_int_equal(rig.extra.destroy_graph(graph), 0);
    assert_int_equal(rig.extra.destroy_stream(args.stream), 0);
    if (rig.stand_in)
        assert_int_equal(rig.runtime->call.release(memory), 0); /* a real one has none before a launch */
    reader_close(&second);
    reader_close(&first);
}

static void a_bad_mask_or_device_is_an_error(void **state) {
    (void)state;
    convoy_context *context = NULL;
    const int count = runtime_count_devices(rig.runtime);
    assert_error(convoy_context_create(CONTEXT_OPTIONS(.device = device_text(count)), &context),
                 CONVOY_UNSUPPORTED, "but the last device is");
    const char *const masks[] = {"-1", "0x", "1,2", "all", "0x10000000000000000"};
    for (size_t i = 0; i < sizeof masks / sizeof *masks; i++) {
        setenv("CONVOY_PEER_MASK", masks[i], 1);
        assert_error(convoy_context_create(NULL, &context), CONVOY_INVALID, "a bit for each device");
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        ON_GPU(plain_host_memory_is_refused_in_any_argument),
        ON_GPU(pinned_managed_and_pool_memory_serve),
        ON_GPU(a_device_always_has_its_own_bit),
        ON_GPU(a_peer_is_read_exactly_if_the_mask_says_so),
        ON_GPU(access_may_be_one_way),
        ON_GPU(the_variable_keeps_a_device_out_both_ways),
        ON_GPU(a_peer_counts_only_once_access_is_enabled),
        ON_GPU(a_cuda_pool_has_rights_of_its_own),
        ON_GPU(memory_that_a_capture_allocates_is_its_own_devices),
        ON_GPU(a_bad_mask_or_device_is_an_error),
    };
    if (argc > 2) cmocka_set_test_filter(argv[2]);
    return rig_open(argc, argv) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
