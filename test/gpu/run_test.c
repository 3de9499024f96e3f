/* Runs on a GPU: the caller's stream, device, allocator and graphs. */
#include <pthread.h>
#include <string.h>

#include "api/handles.h"
#include "test/gpu/scene.h"

#define ESTIMATED PLAN_OPTIONS(.find_mode = CONVOY_FIND_FAST)

/* A context, and a scene on a stream of the caller's own. */
struct caller {
    convoy_context *context;
    struct gpu_stream device; /* keeps it current */
    void *stream;
    struct scene scene;
};

static void caller_open(struct caller *caller, const convoy_context_options *options) {
    caller->context = new_context(options);
    caller->device = open_stream(caller->context);
    caller->stream = new_stream();
    scene_open(&caller->scene, caller->context, aligned_layer(), caller->stream);
}

static void caller_close(struct caller *caller) {
    scene_close(&caller->scene);
    assert_int_equal(rig.extra.destroy_stream(caller->stream), 0);
    assert_ok(gpu_stream_close(&caller->device));
    convoy_context_destroy(caller->context);
}

static struct stand_in_counters driver_counters(void) {
    return rig.stand_in ? rig.stand_in->counters() : (struct stand_in_counters){0};
}

static void a_run_only_queues_work_on_the_callers_stream(void **state) {
    (void)state;
    struct caller caller;
    caller_open(&caller, NULL);
    convoy_plan *plan = new_plan(caller.context, &caller.scene.layer, PLAN_OPTIONS(.stream = caller.stream));
    assert_int_equal(candidate_of(plan, 0).origin, CONVOY_ORIGIN_SEARCHED);
    scene_equip(&caller.scene, plan);

    const struct stand_in_counters before = driver_counters();
    assert_ok(convoy_plan_run(plan, &caller.scene.args));
    const struct stand_in_counters after = driver_counters();
    assert_int_equal(after.waits, before.waits);
    assert_int_equal(after.allocations, before.allocations);
    assert_int_equal(after.live_modules, before.live_modules);
    assert_true(scene_is_right(&caller.scene));
    convoy_plan_destroy(plan);
    caller_close(&caller);
}

static void a_call_without_a_workspace_waits_even_if_its_plan_needs_none(void **state) {
    (void)state;
    need_stand_in();
    struct caller caller;
    caller_open(&caller, NULL);
    const convoy_plan_options *options =
        PLAN_OPTIONS(.find_mode = CONVOY_FIND_FAST, .has_workspace_limit = 1);
    assert_ok(convoy_convolve(caller.context, &caller.scene.layer, options, &caller.scene.args));
    const struct stand_in_counters before = driver_counters();
    assert_ok(convoy_convolve(caller.context, &caller.scene.layer, options, &caller.scene.args));
    assert_int_equal(driver_counters().waits, before.waits + 1);
    assert_true(scene_is_right(&caller.scene));
    caller_close(&caller);
}

static void unaligned_pointers_need_no_compiler(void **state) {
    (void)state;
    struct caller caller;
    caller_open(&caller, NULL);
    struct scene *scene = &caller.scene;
    struct gpu_stream *stream = &scene->stage.stream;
    convoy_plan *plan = new_plan(caller.context, &scene->layer, ESTIMATED);
    scene_equip(scene, plan);
    const uint64_t compiles = counters_of(caller.context).compiles;

    const struct trial *placed = &scene->stage.placed;
    float *moved[TENSORS];
    for (enum tensor tensor = 0; tensor < TENSORS; tensor++) {
        moved[tensor] = gpu_allocate(stream, placed->sizes[tensor] + sizeof(float));
        gpu_copy(stream, moved[tensor] + 1, placed->allocations[tensor], placed->sizes[tensor]);
    }
    convoy_args args = scene->args;
    args.x = moved[TENSOR_X] + 1;
    args.w = moved[TENSOR_W] + 1;
    args.out = moved[TENSOR_Y] + 1;
    assert_ok(convoy_plan_run(plan, &args));
    gpu_copy(stream, scene->args.out, args.out, placed->sizes[TENSOR_Y]);
    assert_true(scene_is_right(scene));
    assert_int_equal(counters_of(caller.context).compiles, compiles);
    for (enum tensor tensor = 0; tensor < TENSORS; tensor++) gpu_release(stream, moved[tensor]);
    convoy_plan_destroy(plan);
    caller_close(&caller);
}

/* -1 if there is none, as is CUDA's way at first. */
static int current_device(void) {
    int device = -1;
    return rig.extra.current_device(&device) == 0 ? device : -1;
}

static void the_current_device_is_left_as_it_was(void **state) {
    (void)state;
    const int last = runtime_count_devices(rig.runtime) - 1, before = current_device();
    const convoy_problem layer = aligned_layer();
    convoy_context *context = new_context(CONTEXT_OPTIONS(.device = device_text(last)));
    convoy_plan *plan = new_plan(context, &layer, NULL);
    assert_int_equal(current_device(), before);

    convoy_context *other = new_context(NULL);
    struct scene scene;
    scene_open(&scene, context, layer, NULL);
    assert_int_equal(current_device(), last);
    scene_equip(&scene, plan);
    struct gpu_stream elsewhere = open_stream(other);
    assert_ok(convoy_plan_run(plan, &scene.args));
    assert_int_equal(current_device(), 0);
    convoy_args bad = scene.args;
    bad.x = NULL;
    assert_error(convoy_plan_run(plan, &bad), CONVOY_INVALID, "args.x");
    assert_int_equal(current_device(), 0);
    assert_ok(gpu_stream_close(&elsewhere));

    assert_true(scene_is_right(&scene));
    scene_close(&scene);
    convoy_plan_destroy(plan);
    convoy_context_destroy(other);
    convoy_context_destroy(context);
    assert_int_equal(current_device(), before);
}

static void a_packed_filter_serves_another_batch(void **state) {
    (void)state;
    struct caller caller;
    caller_open(&caller, CONTEXT_OPTIONS(.find_mode = CONVOY_FIND_FAST));
    struct scene *scene = &caller.scene;
    convoy_problem larger = scene->layer;
    larger.batch = 5;
    convoy_plan *plan = new_plan(caller.context, &larger, PLAN_OPTIONS(.constant_filter = 1));
    scene_equip(scene, plan);
    convoy_plan_options options = *PLAN_OPTIONS(.constant_filter = 1);
    assert_error(convoy_convolve(caller.context, &scene->layer, &options, &scene->args), CONVOY_INVALID,
                 "packed_filter_id");
    options.packed_filter_id = convoy_plan_packed_filter_id(plan);
    assert_ok(convoy_convolve(caller.context, &scene->layer, &options, &scene->args));
    assert_true(scene_is_right(scene));
    convoy_plan_destroy(plan);
    caller_close(&caller);
}

/* ---- Graphs ---- */

/* A scene relaxes the thread's mode, which a framework would not. */
static int begin_capture(struct caller *caller) {
    int mode = CAPTURE_GLOBAL;
    assert_int_equal(rig.runtime->call.exchange_capture_mode(&mode), 0);
    assert_int_equal(rig.extra.begin_capture(caller->stream, CAPTURE_GLOBAL), 0);
    return mode;
}

static void end_capture_and_replay(struct caller *caller, int mode) {
    void *graph = NULL, *executable = NULL;
    assert_int_equal(rig.extra.end_capture(caller->stream, &graph), 0);
    assert_int_equal(rig.runtime->call.exchange_capture_mode(&mode), 0);
    assert_int_equal(mode, CAPTURE_GLOBAL);
    assert_int_equal(rig.extra.instantiate_graph(&executable, graph, 0), 0);
    assert_false(scene_is_right(&caller->scene));
    for (int replay = 0; replay < 2; replay++) {
        assert_int_equal(rig.extra.launch_graph(executable, caller->stream), 0);
        assert_true(scene_is_right(&caller->scene));
    }
    assert_int_equal(rig.extra.destroy_executable(executable), 0);
    assert_int_equal(rig.extra.destroy_graph(graph), 0);
}

static void a_new_shape_is_captured_untimed_and_searched_later(void **state) {
    (void)state;
    struct caller caller;
    caller_open(&caller, NULL);
    struct scene *scene = &caller.scene;
    const int mode = begin_capture(&caller);
    assert_ok(convoy_convolve(caller.context, &scene->layer, NULL, &scene->args));
    end_capture_and_replay(&caller, mode);
    assert_int_equal(counters_of(caller.context).timed, 0);

    assert_ok(convoy_convolve(caller.context, &scene->layer, NULL, &scene->args));
    assert_true(scene_is_right(scene));
    assert_int_equal(counters_of(caller.context).searches, 1);
    caller_close(&caller);
}

static void a_capture_takes_the_plan_of_the_warm_up(void **state) {
    (void)state;
    struct caller caller;
    caller_open(&caller, NULL);
    const convoy_plan_options *options = PLAN_OPTIONS(.stream = caller.stream);
    convoy_plan *warm = new_plan(caller.context, &caller.scene.layer, options);
    scene_equip(&caller.scene, warm);
    const int mode = begin_capture(&caller);
    convoy_plan *plan = new_plan(caller.context, &caller.scene.layer, options);
    assert_ok(convoy_plan_run(plan, &caller.scene.args));
    end_capture_and_replay(&caller, mode);
    assert_int_equal(counters_of(caller.context).plan_cache_hits, 1);
    convoy_plan_destroy(plan);
    convoy_plan_destroy(warm);
    caller_close(&caller);
}

static void a_search_on_another_stream_spoils_no_capture(void **state) {
    (void)state;
    struct caller caller;
    caller_open(&caller, NULL);
    struct scene *scene = &caller.scene;
    void *other = new_stream();
    const int mode = begin_capture(&caller);
    convoy_plan *plan =
        new_plan(caller.context, &scene->layer, PLAN_OPTIONS(.stream = other, .has_workspace_limit = 1));
    assert_ok(convoy_plan_run(plan, &scene->args));
    end_capture_and_replay(&caller, mode);
    assert_int_equal(counters_of(caller.context).searches, 1);
    assert_int_equal(rig.extra.destroy_stream(other), 0);
    convoy_plan_destroy(plan);
    caller_close(&caller);
}

/* ---- The caller's allocator ---- */

struct allocator {
    bool refuses;
    int given, returned;
    void *stream; /* of the last request */
};

static void *allocate(void *data, size_t bytes, void *stream) {
    struct allocator *allocator = data;
    void *memory = NULL;
    allocator->stream = stream;
    if (allocator->refuses || rig.runtime->call.allocate(&memory, bytes) != 0) return NULL;
    allocator->given++;
    return memory;
}

static void release(void *data, void *memory, void *stream) {
    (void)stream;
    ((struct allocator *)data)->returned += rig.runtime->call.release(memory) == 0;
}

static void all_memory_comes_from_the_callers_allocator(void **state) {
    (void)state;
    struct allocator allocator = {0};
    const int64_t before = driver_counters().allocations;
    struct caller caller;
    caller_open(&caller, CONTEXT_OPTIONS(.allocate = allocate, .release = release,
                                         .allocator_data = &allocator, .solvers = "gpu.gemm"));
    const int for_the_scene = allocator.given;
    assert_ok(convoy_convolve(caller.context, &caller.scene.layer, NULL, &caller.scene.args));
    assert_true(scene_is_right(&caller.scene));
    assert_true(allocator.given > for_the_scene);
    assert_ptr_equal(allocator.stream, caller.stream);
    caller_close(&caller);
    assert_int_equal(allocator.returned, allocator.given);
    if (rig.stand_in) assert_int_equal(driver_counters().allocations - before, allocator.given);
}

static void with_no_memory_for_a_search_the_estimate_serves(void **state) {
    (void)state;
    struct allocator allocator = {.refuses = true};
    const convoy_problem layer = aligned_layer();
    convoy_context *context =
        new_context(CONTEXT_OPTIONS(.allocate = allocate, .release = release, .allocator_data = &allocator));
    convoy_plan *plan = new_plan(context, &layer, NULL);
    assert_int_equal(candidate_of(plan, 0).origin, CONVOY_ORIGIN_ESTIMATED);
    allocator.refuses = false;
    assert_computes_on(context, plan, layer);
    convoy_plan_destroy(plan);
    convoy_context_destroy(context);
}

/* ---- Threads ---- */

struct errand {
    convoy_context *context;
    struct scene scene;
    convoy_status status;
};

static void *convolve_elsewhere(void *data) {
    struct errand *errand = data;
    errand->status = convoy_convolve(errand->context, &errand->scene.layer, NULL, &errand->scene.args);
    return NULL;
}

/* No device is current on a new thread. */
static void threads_share_a_context_on_streams_of_their_own(void **state) {
    (void)state;
    enum { THREADS = 4 };
    convoy_context *context = new_context(NULL);
    struct gpu_stream device = open_stream(context);
    static struct errand errands[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        convoy_problem layer = aligned_layer();
        layer.batch += i / 2;
        errands[i].context = context;
        scene_open(&errands[i].scene, context, layer, new_stream());
        assert_int_equal(pthread_create(&threads[i], NULL, convolve_elsewhere, &errands[i]), 0);
    }
    for (int i = THREADS - 1; i >= 0; i--) {
        assert_int_equal(pthread_join(threads[i], NULL), 0);
        assert_int_equal(errands[i].status, CONVOY_OK);
        assert_true(scene_is_right(&errands[i].scene));
        scene_close(&errands[i].scene);
        assert_int_equal(rig.extra.destroy_stream(errands[i].scene.args.stream), 0);
    }
    assert_ok(gpu_stream_close(&device));
    convoy_context_destroy(context);
}

static int64_t cublas_workspace_under(size_t limit) {
    convoy_context *context = new_context(NULL);
    convoy_problem layer = aligned_layer();
    layer.filter_size[0] = layer.filter_size[1] = 1;
    memset(layer.pad_begin, 0, sizeof layer.pad_begin);
    memset(layer.pad_end, 0, sizeof layer.pad_end);
    const convoy_plan_options *options = PLAN_OPTIONS(.find_mode = CONVOY_FIND_FAST, .solver = "gpu.cublas",
                                                      .has_workspace_limit = 1, .workspace_limit = limit);
    convoy_plan *plan = NULL;
    const bool is_planned = convoy_plan_create(context, &layer, options, &plan) == CONVOY_OK;
    if (is_planned) assert_computes_on(context, plan, layer);
    convoy_plan_destroy(plan);
    convoy_context_destroy(context);
    return is_planned ? driver_counters().cublas_workspace : 0;
}

static void cublas_gets_the_workspace_that_its_manual_asks_for(void **state) {
    (void)state;
    need_stand_in();
    if (rig.backend != BACKEND_CUDA) return;
    assert_in_range(cublas_workspace_under(SIZE_MAX), 32 << 20, 33 << 20);
    assert_in_range(cublas_workspace_under(1 << 20), 1000 << 10, 1 << 20);
    assert_int_equal(cublas_workspace_under(16 << 10), 0);
    set_stand_in_devices("sm_80", "none");
    assert_in_range(cublas_workspace_under(SIZE_MAX), 4 << 20, 5 << 20);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        ON_GPU(cublas_gets_the_workspace_that_its_manual_asks_for),
        ON_GPU(a_run_only_queues_work_on_the_callers_stream),
        ON_GPU(a_call_without_a_workspace_waits_even_if_its_plan_needs_none),
        ON_GPU(unaligned_pointers_need_no_compiler),
        ON_GPU(the_current_device_is_left_as_it_was),
        ON_GPU(a_packed_filter_serves_another_batch),
        ON_GPU(a_new_shape_is_captured_untimed_and_searched_later),
        ON_GPU(a_capture_takes_the_plan_of_the_warm_up),
        ON_GPU(a_search_on_another_stream_spoils_no_capture),
        ON_GPU(all_memory_comes_from_the_callers_allocator),
        ON_GPU(with_no_memory_for_a_search_the_estimate_serves),
        ON_GPU(threads_share_a_context_on_streams_of_their_own),
    };
    if (argc > 2) cmocka_set_test_filter(argv[2]);
    return rig_open(argc, argv) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
