/* A group's plans: searching, summing, packing, and what they refuse. */
#include <stdlib.h>

#include "base/element.h"
#include "test/group/machine.h"

enum { BATCH = 7, LENGTH = 4, PIXELS = BATCH * LENGTH };

/* One channel and one tap: y is w times x, and the filter's gradient is the dot product of x and dy. */
struct fixture {
    struct machine machine;
    convoy_problem problem;
    convoy_group_args args;
};

static convoy_buffer *filled(const struct fixture *fixture, const char *name, int count, double value) {
    const enum convoy_dtype dtype = (enum convoy_dtype)fixture->problem.dtype;
    double elements[PIXELS];
    for (int i = 0; i < count; i++) element_store(dtype, elements, i, value);
    convoy_buffer *buffer = new_buffer(&fixture->machine, name, (size_t)count * dtype_size(dtype));
    put(&fixture->machine, buffer, CONVOY_HOST, 0, elements, (size_t)count * dtype_size(dtype),
        CONVOY_LATEST);
    return buffer;
}

static struct fixture fixture_on(struct machine machine, enum convoy_pass pass, enum convoy_dtype dtype) {
    struct fixture fixture = {machine,
                              {sizeof fixture.problem, pass, dtype, 1, .batch = BATCH, .in_channels = 1,
                               .out_channels = 1, .in_size = {LENGTH}, .filter_size = {1}},
                              {.size = sizeof fixture.args}};
    fixture.args.x = filled(&fixture, "images", PIXELS, 2);
    fixture.args.w = filled(&fixture, "weights", 1, 3);
    fixture.args.dy = filled(&fixture, "errors", PIXELS, 5);
    fixture.args.out = filled(&fixture, "result", pass == CONVOY_BACKWARD_FILTER ? 1 : PIXELS, -1);
    return fixture;
}

static void fixture_close(struct fixture *fixture) {
    const convoy_group_args *args = &fixture->args;
    convoy_buffer *const buffers[] = {args->x, args->w, args->dy, args->out};
    for (int i = 0; i < 4; i++) convoy_buffer_destroy(buffers[i]);
    machine_close(&fixture->machine);
}

#define NAIVE(...) PLAN_OPTIONS(.solver = "gpu.naive", .find_mode = CONVOY_FIND_FAST, __VA_ARGS__)

static convoy_group_plan *plan_of(struct fixture *fixture, const convoy_plan_options *options) {
    convoy_group_plan *plan = NULL;
    assert_ok(convoy_group_plan_create(fixture->machine.group, &fixture->problem, options, &plan));
    forget_traffic(&fixture->machine);
    return plan;
}

static void assert_result(const struct fixture *fixture, double expected) {
    const enum convoy_dtype dtype = (enum convoy_dtype)fixture->problem.dtype;
    const int count = fixture->problem.pass == CONVOY_BACKWARD_FILTER ? 1 : PIXELS;
    double elements[PIXELS];
    get(&fixture->machine, fixture->args.out, CONVOY_HOST, 0, elements, (size_t)count * dtype_size(dtype),
        CONVOY_LATEST);
    for (int i = 0; i < count; i++) assert_float_equal(element_load(dtype, elements, i), expected, 0);
}

static convoy_traffic run_once(struct fixture *fixture, const convoy_plan_options *options, double expected) {
    convoy_group_plan *plan = plan_of(fixture, options);
    assert_ok(convoy_group_plan_run(plan, &fixture->args));
    const convoy_traffic traffic = take_traffic(&fixture->machine);
    convoy_group_plan_destroy(plan);
    assert_result(fixture, expected);
    return traffic;
}

/* ---- Searching ---- */

/* NORMAL reads no find-db, and the last share is smaller, so nothing but the group can spare a search. */
static void each_model_of_device_searches_once(void **state) {
    (void)state;
    set_stand_in_devices("sm_90,sm_80,sm_90,sm_80", "gfx942,gfx90a,gfx942,gfx90a");
    struct fixture fixture = fixture_on(machine_of(4), CONVOY_FORWARD, CONVOY_F32);
    (void)run_once(&fixture, PLAN_OPTIONS(.solver = "gpu.gemm", .find_mode = CONVOY_FIND_NORMAL), 6);
    for (int device = 0; device < 4; device++)
        assert_int_equal(counters_of(fixture.machine.contexts[device]).searches, device < 2);
    fixture_close(&fixture);
}

static void a_context_that_rules_the_winner_out_chooses_its_own(void **state) {
    (void)state;
    struct machine machine = {2, {0, 1}, .contexts = {new_context(CONTEXT_OPTIONS(.solvers = "gpu.gemm"))}};
    machine.contexts[1] = new_context(CONTEXT_OPTIONS(.device = device_text(1), .solvers = "gpu.naive"));
    assert_ok(convoy_group_create(machine.contexts, 2, NULL, &machine.group));
    struct fixture fixture = fixture_on(machine, CONVOY_FORWARD, CONVOY_F32);
    (void)run_once(&fixture, NULL, 6);
    assert_int_equal(counters_of(machine.contexts[1]).searches, 0);
    fixture_close(&fixture);
}

/* ---- Summing ---- */

static uint64_t nccl_sums(const char *demand, const convoy_plan_options *options) {
    setenv("CONVOY_NCCL", demand, 1);
    struct fixture fixture = fixture_on(machine_of(3), CONVOY_BACKWARD_FILTER, CONVOY_F32);
    const uint64_t sums = run_once(&fixture, options, 10 * PIXELS).nccl_sums;
    fixture_close(&fixture);
    return sums;
}

static void nccl_sums_unless_something_speaks_against_it(void **state) {
    (void)state;
    assert_int_equal(nccl_sums("auto", NAIVE()), 1);
    assert_int_equal(nccl_sums("off", NAIVE()), 0);
    assert_int_equal(nccl_sums("require", NAIVE(.deterministic = CONVOY_ON)), 0);
    setenv("CONVOY_PEER_MASK", "0x3", 1);
    assert_int_equal(nccl_sums("auto", NAIVE()), 0);
    assert_int_equal(nccl_sums("require", NAIVE()), 1);
}

static void an_nccl_that_fails_is_an_error_where_it_is_required(void **state) {
    (void)state;
    setenv("CONVOY_STAND_IN_FAULT", "nccl-start", 1);
    assert_int_equal(nccl_sums("auto", NAIVE()), 0);

    setenv("CONVOY_NCCL", "require", 1);
    struct fixture fixture = fixture_on(machine_of(2), CONVOY_BACKWARD_FILTER, CONVOY_F32);
    convoy_group_plan *plan = NULL;
    assert_error(convoy_group_plan_create(fixture.machine.group, &fixture.problem, NAIVE(), &plan),
                 CONVOY_DEVICE_FAILURE, "could not link the devices");
    setenv("CONVOY_STAND_IN_FAULT", "nccl-operation", 1);
    plan = plan_of(&fixture, NAIVE());
    assert_error(convoy_group_plan_run(plan, &fixture.args), CONVOY_DEVICE_FAILURE, "could not sum");
    assert_int_equal(convoy_buffer_version(fixture.args.out), 1);
    unsetenv("CONVOY_STAND_IN_FAULT");
    assert_ok(convoy_group_plan_run(plan, &fixture.args));
    assert_result(&fixture, 10 * PIXELS);
    convoy_group_plan_destroy(plan);
    fixture_close(&fixture);
}

/* Each device's term would overflow f16, but their total does not. */
static void a_half_gradient_is_rounded_once(void **state) {
    (void)state;
    for (int by_nccl = 0; by_nccl < 2; by_nccl++) {
        setenv("CONVOY_NCCL", by_nccl ? "require" : "off", 1);
        struct fixture fixture = fixture_on(machine_of(2), CONVOY_BACKWARD_FILTER, CONVOY_F16);
        uint16_t dy[PIXELS] = {f16_narrow(60000), f16_narrow(3)};
        dy[PIXELS - 1] = f16_narrow(-60000);
        put(&fixture.machine, fixture.args.dy, CONVOY_HOST, 0, dy, sizeof dy, CONVOY_LATEST);
        assert_int_equal(run_once(&fixture, NAIVE(), 6).nccl_sums, by_nccl);
        fixture_close(&fixture);
    }
}

/* ---- Packing, and the epilogue ---- */

static void a_constant_filter_is_packed_once_for_each_version(void **state) {
    (void)state;
    struct fixture fixture = fixture_on(machine_of(2), CONVOY_FORWARD, CONVOY_F32);
    convoy_group_plan *plan = plan_of(&fixture, NAIVE(.constant_filter = 1));
    int64_t launches[2];
    for (int i = 0; i < 2; i++) {
        launches[i] = -rig.stand_in->counters().launches;
        assert_ok(convoy_group_plan_run(plan, &fixture.args));
        launches[i] += rig.stand_in->counters().launches;
        assert_result(&fixture, 6);
    }
    assert_int_equal(launches[0] - launches[1], 2);

    convoy_buffer_destroy(fixture.args.w);
    fixture.args.w = filled(&fixture, "other weights, of the same version", 1, 4);
    assert_ok(convoy_group_plan_run(plan, &fixture.args));
    assert_result(&fixture, 8);
    put(&fixture.machine, fixture.args.w, CONVOY_HOST, 0, &(float){5}, sizeof(float), CONVOY_LATEST);
    assert_ok(convoy_group_plan_run(plan, &fixture.args));
    assert_result(&fixture, 10);
    convoy_group_plan_destroy(plan);
    fixture_close(&fixture);
}

static void later_runs_allocate_nothing_and_wait_for_nothing(void **state) {
    (void)state;
    struct fixture fixture = fixture_on(machine_of(3), CONVOY_FORWARD, CONVOY_F64);
    fixture.problem.has_residual = fixture.problem.has_scale = 1;
    fixture.args.residual = fixture.args.out;
    fixture.args.scale = fixture.args.w;
    convoy_group_plan *plan = plan_of(&fixture, NAIVE());
    assert_ok(convoy_group_plan_run(plan, &fixture.args));
    const struct stand_in_counters before = rig.stand_in->counters();
    assert_ok(convoy_group_plan_run(plan, &fixture.args));
    assert_int_equal(rig.stand_in->counters().allocations, before.allocations);
    assert_int_equal(rig.stand_in->counters().waits, before.waits);
    assert_result(&fixture, 2 * 18 - 1);
    convoy_group_plan_destroy(plan);
    fixture_close(&fixture);
}

static void a_group_of_the_cpu_takes_integers(void **state) {
    (void)state;
    struct machine machine = {1, {THE_CPU}, .has_own_streams = false};
    machine_open(&machine);
    struct fixture fixture = fixture_on(machine, CONVOY_FORWARD, CONVOY_I8);
    fixture.problem.y_dtype = CONVOY_I8;
    fixture.problem.has_w_zero = 1;
    fixture.args.w_zero = filled(&fixture, "zero", 1, -4);
    fixture.args.x_zero = -1;
    fixture.args.y_zero = 100;
    (void)run_once(&fixture, NULL, 3 * 7 + 100);
    convoy_buffer_destroy(fixture.args.w_zero);
    fixture_close(&fixture);
}

/* ---- Refusing ---- */

static void a_kernel_never_reads_a_host_copy_that_was_never_filled(void **state) {
    (void)state;
    struct fixture fixture = fixture_on(machine_of(2), CONVOY_FORWARD, CONVOY_F32);
    convoy_group_plan *plan = plan_of(&fixture, NAIVE());
    convoy_buffer_destroy(fixture.args.x);
    fixture.args.x = new_buffer(&fixture.machine, "images", PIXELS * sizeof(float));
    void *unfilled = NULL;
    assert_ok(convoy_buffer_write(fixture.args.x, CONVOY_HOST, 0, PIXELS * sizeof(float), &unfilled));
    const int64_t launches = rig.stand_in->counters().launches;
    assert_error(convoy_group_plan_run(plan, &fixture.args), CONVOY_INVALID, "it has no version yet");

    static const float first_share[4 * LENGTH];
    put(&fixture.machine, fixture.args.x, 0, 0, first_share, sizeof first_share, 3);
    assert_error(
        convoy_group_plan_run(plan, &fixture.args), CONVOY_INVALID,
        ":1 needs version 3 of \"images\" for the forward pass, but nothing holds its bytes 64 to 111; "
        "the host's copy is being written");
    assert_int_equal(rig.stand_in->counters().launches, launches);
    assert_result(&fixture, -1);
    convoy_group_plan_destroy(plan);
    fixture_close(&fixture);
}

/* An allocator that refuses one request, and leaves the others to a context that has the driver's. */
struct allocator {
    convoy_context *source;
    int *countdown;
};

static void *allocate(void *data, size_t bytes, void *stream) {
    (void)stream;
    const struct allocator *allocator = data;
    if (--*allocator->countdown == 0) return NULL;
    struct gpu_stream source = open_stream(allocator->source);
    void *memory = gpu_allocate(&source, bytes);
    assert_ok(gpu_stream_close(&source));
    return memory;
}

static void release(void *data, void *memory, void *stream) {
    (void)stream;
    struct gpu_stream source = open_stream(((const struct allocator *)data)->source);
    gpu_release(&source, memory);
    assert_ok(gpu_stream_close(&source));
}

/* Whichever call meets the refusal is made again. */
static void plan_and_run_in_spite_of_a_refusal(struct fixture *fixture) {
    const bool is_forward = fixture->problem.pass == CONVOY_FORWARD;
    const convoy_plan_options *options = NAIVE(.constant_filter = is_forward);
    convoy_group_plan *plan = NULL;
    convoy_status status =
        convoy_group_plan_create(fixture->machine.group, &fixture->problem, options, &plan);
    if (status == CONVOY_OK) status = convoy_group_plan_run(plan, &fixture->args);
    if (status != CONVOY_OK) {
        assert_error(status, CONVOY_OUT_OF_MEMORY, "options.allocate refused");
        assert_int_equal(convoy_buffer_version(fixture->args.out), 1);
        if (!plan) plan = plan_of(fixture, options);
        assert_ok(convoy_group_plan_run(plan, &fixture->args));
    }
    assert_result(fixture, is_forward ? 6 : 10 * PIXELS);
    convoy_group_plan_destroy(plan);
}

static void each_allocation_may_be_refused(void **state) {
    (void)state;
    struct machine sources = machine_of(2);
    for (int variant = 0; variant < 3; variant++) {
        setenv("CONVOY_NCCL", variant == 2 ? "off" : "auto", 1);
        int refused = 0, countdown = 0;
        while (countdown <= 0) {
            countdown = ++refused;
            struct machine machine = {2, {0, 1}, .has_own_streams = false};
            struct allocator allocators[] = {{sources.contexts[0], &countdown},
                                             {sources.contexts[1], &countdown}};
            for (int i = 0; i < 2; i++)
                machine.contexts[i] =
                    new_context(CONTEXT_OPTIONS(.device = device_text(i), .allocate = allocate,
                                                .release = release, .allocator_data = &allocators[i]));
            assert_ok(convoy_group_create(machine.contexts, 2, NULL, &machine.group));
            struct fixture fixture =
                fixture_on(machine, variant ? CONVOY_BACKWARD_FILTER : CONVOY_FORWARD, CONVOY_F16);
            plan_and_run_in_spite_of_a_refusal(&fixture);
            fixture_close(&fixture);
        }
        assert_true(refused > 6);
    }
    machine_close(&sources);
}

static void a_device_that_dies_is_named_and_everything_is_freed(void **state) {
    (void)state;
    struct fixture fixture = fixture_on(machine_of(2), CONVOY_BACKWARD_FILTER, CONVOY_F32);
    convoy_group_plan *plan = plan_of(&fixture, NAIVE());
    setenv("CONVOY_STAND_IN_FAULT", "crash", 1);
    assert_ok(convoy_group_plan_run(plan, &fixture.args));
    const void *memory = NULL;
    assert_error(convoy_buffer_read(fixture.args.out, CONVOY_HOST, 0, sizeof(float), CONVOY_LATEST, &memory),
                 CONVOY_DEVICE_FAILURE, "could not finish its work");
    convoy_group_plan_destroy(plan);
    fixture_close(&fixture);
}

static void bad_arguments_are_named(void **state) {
    (void)state;
    struct fixture fixture = fixture_on(machine_of(2), CONVOY_FORWARD, CONVOY_F32);
    struct fixture other = fixture_on(machine_of(1), CONVOY_FORWARD, CONVOY_F32);
    convoy_group_plan *plan = plan_of(&fixture, NAIVE()), *refused = NULL;
    convoy_group_args args = fixture.args;
    const struct {
        convoy_buffer *x;
        const char *words;
    } cases[] = {{NULL, "args.x is null"},
                 {args.w, "args.x is \"weights\", of 4 bytes, but the tensor has 112"},
                 {args.out, "args.out and args.x are the same buffer"},
                 {other.args.x, "args.x is a buffer of another group"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        args.x = cases[i].x;
        assert_error(convoy_group_plan_run(plan, &args), CONVOY_INVALID, cases[i].words);
    }
    args.x_zero = 1;
    assert_error(convoy_group_plan_run(plan, &args), CONVOY_INVALID, "has no zero point");

    convoy_group *group = fixture.machine.group;
    assert_error(convoy_group_plan_create(group, &fixture.problem, NAIVE(.stream = &args), &refused),
                 CONVOY_INVALID, "options.stream");
    fixture.problem.x_layout = CONVOY_STRIDED;
    assert_error(convoy_group_plan_create(group, &fixture.problem, NULL, &refused), CONVOY_UNSUPPORTED,
                 "channels-first or channels-last");
    convoy_group_plan_destroy(plan);
    fixture_close(&other);
    fixture_close(&fixture);
}

int main(int count, char **arguments) {
    const struct CMUnitTest tests[] = {
        ON_GPU(each_model_of_device_searches_once),
        ON_GPU(a_context_that_rules_the_winner_out_chooses_its_own),
        ON_GPU(nccl_sums_unless_something_speaks_against_it),
        ON_GPU(an_nccl_that_fails_is_an_error_where_it_is_required),
        ON_GPU(a_half_gradient_is_rounded_once),
        ON_GPU(a_constant_filter_is_packed_once_for_each_version),
        ON_GPU(later_runs_allocate_nothing_and_wait_for_nothing),
        ON_GPU(a_group_of_the_cpu_takes_integers),
        ON_GPU(a_kernel_never_reads_a_host_copy_that_was_never_filled),
        ON_GPU(each_allocation_may_be_refused),
        ON_GPU(a_device_that_dies_is_named_and_everything_is_freed),
        ON_GPU(bad_arguments_are_named),
    };
    return rig_open(count, arguments) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
