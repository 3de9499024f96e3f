#include <stdlib.h>

#include "base/arithmetic.h"
#include "context/compiler.h"
#include "test/solvers/against_naive.h"

#define SOLVER "cpu.compiled"

/* An axis is {in, out, taps, stride, dilation, pad}. */
static const struct problem grouped = {
    .batch = 2,
    .groups = 3,
    .in_channels = 5,
    .out_channels = 67,
    .axes = {{6, 4, 2, 1, 3, 1}, {13, 7, 4, 2, 1, 1}, {47, 23, 3, 2, 2, 1}},
    .bias = BIAS_ON_Y,
    .activation = CONVOY_RELU};
static const struct problem depthwise = {.batch = 2,
                                         .groups = 37,
                                         .in_channels = 1,
                                         .out_channels = 1,
                                         .axes = {NO_AXIS, {9, 5, 3, 2, 1, 1}, {44, 46, 5, 1, 1, 4}},
                                         .bias = BIAS_ON_Y,
                                         .activation = CONVOY_RELU,
                                         .constant_filter = 1};
static const struct problem cropped = {.batch = 3,
                                       .groups = 1,
                                       .in_channels = 7,
                                       .out_channels = 19,
                                       .axes = {NO_AXIS, {8, 6, 2, 1, 1, -1}, {21, 17, 4, 1, 1, -2}}};
static const struct problem mostly_padding = {.batch = 4,
                                              .groups = 5,
                                              .in_channels = 1,
                                              .out_channels = 2,
                                              .axes = {NO_AXIS, NO_AXIS, {6, 31, 3, 1, 7, 22}},
                                              .bias = BIAS_ON_Y};

static struct context context;

static void need_compiler(void) {
    if (compiler_path(&context)) return;
    print_message("there is no C compiler on PATH\n");
    skip();
}

static void reopen_with(const char *variable, const char *value) {
    setenv(variable, value, 1);
    context_close(&context);
    open_context(&context);
}

static void expect_right(struct problem extents) {
    const struct problem problem = dense_problem(extents, CONVOY_CHANNELS_LAST);
    expect_same_as_naive(SOLVER, &context, &problem, SIZE_MAX);
}

static void the_widest_and_the_portable_kernels_are_right(void **state) {
    (void)state;
    need_compiler();
    expect_right(grouped);
    expect_right(depthwise);
    expect_right(mostly_padding);
    reopen_with("CONVOY_MAX_ISA", "portable");
    expect_right(grouped);
    expect_right(depthwise);
}

/* The compiler splits vectors that are wider than the machine's. That is slow, so the rows are short. */
static void the_tiles_for_avx512_are_right_on_any_machine(void **state) {
    (void)state;
    need_compiler();
    struct cpu_kernels wide = *context.cpu.kernels;
    wide.lanes = 16;
    wide.gemm_columns = 64;
    context.cpu.kernels = &wide;
    struct problem problems[] = {grouped, depthwise};
    for (size_t i = 0; i < COUNT_OF(problems); i++) {
        problems[i].axes[WIDTH] = (struct axis){5, 4, 2, 1, 1, 0};
        expect_right(problems[i]);
    }
    context.cpu.kernels = NULL;
}

/* As one phase of a transposed layer has it. */
static void padding_may_be_negative_and_pixels_far_apart(void **state) {
    (void)state;
    need_compiler();
    struct problem problem = dense_problem(cropped, CONVOY_CHANNELS_LAST);
    problem.x.batch *= 2;
    problem.y.batch *= 6;
    problem.x.axis[HEIGHT] *= 2;
    problem.y.axis[HEIGHT] *= 6;
    problem.x.axis[WIDTH] += 3;
    problem.y.axis[WIDTH] *= 2;
    expect_same_as_naive(SOLVER, &context, &problem, SIZE_MAX);
}

static void only_loading_compiles_and_one_build_serves_larger_batches(void **state) {
    (void)state;
    need_compiler();
    struct problem problem = dense_problem(cropped, CONVOY_CHANNELS_LAST);
    const char *reason = NULL;
    struct plan *plan = try_plan(SOLVER, &context, &problem, SIZE_MAX, &reason);
    assert_non_null(plan);
    plan_destroy(plan);
    assert_int_equal(context.counters->compiles, 0);
    expect_right(problem);
    problem.batch = 11;
    expect_right(problem);
    assert_int_equal(context.counters->compiles, 1);
}

static uint64_t packed_id(const char *solver, struct problem extents) {
    const struct problem problem = dense_problem(extents, CONVOY_CHANNELS_LAST);
    const char *reason = NULL;
    struct plan *plan = try_plan(solver, &context, &problem, SIZE_MAX, &reason);
    const uint64_t id = plan ? plan->packed_id : 0;
    plan_destroy(plan);
    assert_int_not_equal(id, 0);
    return id;
}

static void its_packed_filters_have_readers_that_compile_nothing(void **state) {
    (void)state;
    need_compiler();
    assert_int_equal(packed_id(SOLVER, grouped), packed_id("cpu.gemm", grouped));
    assert_int_equal(packed_id(SOLVER, depthwise), packed_id("cpu.depthwise", depthwise));
}

static void it_answers_to_both_flags(void **state) {
    (void)state;
    const struct problem problem = dense_problem(grouped, CONVOY_CHANNELS_LAST);
    struct context copy = context;
    copy.flags = (struct flags){.skip_slow_narrow_solvers = true};
    expect_decline(SOLVER, &copy, &problem, "slow to build");
    copy.flags = (struct flags){.dynamic_solvers_only = true};
    expect_decline(SOLVER, &copy, &problem, "for each shape");
}

static void it_declines_where_unrolling_would_explode(void **state) {
    (void)state;
    need_compiler();
    const struct axis widths[] = {{900, 800, 101, 1, 1, 0}, {90, 90, 63, 1, 1, 31}, {9, 2007, 3, 1, 1, 1000}};
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        struct problem problem = grouped;
        problem.axes[WIDTH] = widths[i];
        problem = dense_problem(problem, CONVOY_CHANNELS_LAST);
        expect_decline(SOLVER, &context, &problem, "too wide to unroll");
    }
}

static void it_declines_without_a_working_compiler(void **state) {
    (void)state;
    const struct problem problem = dense_problem(grouped, CONVOY_CHANNELS_LAST);
    reopen_with("CONVOY_CC", sandbox_path("missing"));
    expect_decline(SOLVER, &context, &problem, "no C compiler");

    setenv("CONVOY_LOG", "none", 1);
    reopen_with("CONVOY_CC", "false");
    const char *reason = NULL;
    struct plan *plan = try_plan(SOLVER, &context, &problem, SIZE_MAX, &reason);
    assert_non_null(plan);
    assert_error(plan_load(plan, &context), CONVOY_UNSUPPORTED, "status 1");
    plan_destroy(plan);
    expect_decline(SOLVER, &context, &problem, "failed to build");
}

static int set_up(void **state) {
    const int status = sandbox_enter(state);
    open_context(&context);
    return status;
}

static int tear_down(void **state) {
    context_close(&context);
    return sandbox_leave(state);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_widest_and_the_portable_kernels_are_right),
        TEST(the_tiles_for_avx512_are_right_on_any_machine),
        TEST(padding_may_be_negative_and_pixels_far_apart),
        TEST(only_loading_compiles_and_one_build_serves_larger_batches),
        TEST(its_packed_filters_have_readers_that_compile_nothing),
        TEST(it_answers_to_both_flags),
        TEST(it_declines_where_unrolling_would_explode),
        TEST(it_declines_without_a_working_compiler),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
