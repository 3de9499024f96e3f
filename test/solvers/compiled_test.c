#include <stdlib.h>

#include "base/arithmetic.h"
#include "context/compiler.h"
#include "kernels/cpu/gemm/families.h"
#include "test/solvers/support/one_solver.h"

#define SOLVER "cpu.compiled"

#define CHANNELS_LAST_F32 \
    .size = sizeof(convoy_problem), .dtype = CONVOY_F32, .x_layout = CONVOY_CHANNELS_LAST, \
    .w_layout = CONVOY_CHANNELS_LAST, .y_layout = CONVOY_CHANNELS_LAST

static const convoy_problem grouped = {CHANNELS_LAST_F32,
                                       .spatial_rank = 3,
                                       .batch = 2,
                                       .groups = 3,
                                       .in_channels = 15,
                                       .out_channels = 201,
                                       .in_size = {6, 13, 47},
                                       .filter_size = {2, 4, 3},
                                       .stride = {1, 2, 2},
                                       .dilation = {3, 1, 2},
                                       .pad_begin = {1, 1, 1},
                                       .pad_end = {0, 2, 1},
                                       .has_bias = 1,
                                       .activation = CONVOY_RELU};
static const convoy_problem depthwise = {
    CHANNELS_LAST_F32,        .spatial_rank = 2,   .batch = 2,         .groups = 37,
    .in_channels = 37,        .out_channels = 37,  .in_size = {9, 44}, .filter_size = {3, 5},
    .stride = {2, 1},         .pad_begin = {1, 4}, .pad_end = {1, 2},  .has_bias = 1,
    .activation = CONVOY_RELU};
static const convoy_problem mostly_padding = {CHANNELS_LAST_F32, .spatial_rank = 1,  .batch = 4,
                                              .groups = 5,       .in_channels = 5,   .out_channels = 10,
                                              .in_size = {6},    .filter_size = {3}, .dilation = {7},
                                              .pad_begin = {22}, .pad_end = {17},    .has_bias = 1};

static struct context context;

static void need_compiler(void) {
    if (compiler_path(&context)) return;
    print_message("there is no C compiler on PATH\n");
    skip();
}

static void reopen_with(const char *variable, const char *value) {
    setenv(variable, value, 1);
    context_close(&context);
    context = harness_context();
}

static void expect_right(convoy_problem layer) {
    struct conditions conditions = exactly(SOLVER, &context);
    conditions.constant_filter = layer.groups == layer.in_channels;
    harness_check(&layer, conditions);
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
    struct gemm_family family = *wide.families[FAMILY_f32];
    family.granule = 16;
    family.tile_columns = 64;
    wide.families[FAMILY_f32] = &family;
    context.cpu.kernels = &wide;
    convoy_problem layers[] = {grouped, depthwise};
    for (size_t i = 0; i < COUNT_OF(layers); i++) {
        const int width = layers[i].spatial_rank - 1;
        layers[i].in_size[width] = 5;
        layers[i].filter_size[width] = 2;
        layers[i].stride[width] = layers[i].dilation[width] = 1;
        layers[i].pad_begin[width] = layers[i].pad_end[width] = 0;
        expect_right(layers[i]);
    }
    context.cpu.kernels = NULL;
}

/* As one phase of a transposed layer has it. */
static void padding_may_be_negative_and_pixels_far_apart(void **state) {
    (void)state;
    need_compiler();
    convoy_problem layer = plain_layer((struct plain){3, 1, 7, 19, 8, 21, 4, 1, 5});
    layer.transposed = 1;
    layer.stride[1] = 2;
    struct conditions conditions = exactly(SOLVER, &context);
    conditions.no_rewrites = false;
    harness_check(&layer, conditions);
}

static void only_loading_compiles_and_one_build_serves_larger_batches(void **state) {
    (void)state;
    need_compiler();
    convoy_problem layer = small_layer();
    const struct problem problem = canonical(&layer);
    const char *reason = NULL;
    struct plan *plan = try_plan(SOLVER, &context, &problem, SIZE_MAX, &reason);
    assert_non_null(plan);
    plan_destroy(plan);
    assert_int_equal(context.counters->compiles, 0);
    expect_right(layer);
    layer.batch = 11;
    expect_right(layer);
    assert_int_equal(context.counters->compiles, 1);
}

static uint64_t packed_id(const char *solver, convoy_problem layer) {
    const struct problem problem = canonical(&layer);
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
    const struct problem problem = canonical(&grouped);
    struct context copy = context;
    copy.flags = (struct flags){.skip_slow_narrow_solvers = true};
    expect_decline(SOLVER, &copy, &problem, "slow to build");
    copy.flags = (struct flags){.dynamic_solvers_only = true};
    expect_decline(SOLVER, &copy, &problem, "for each shape");
}

static void it_declines_where_unrolling_would_explode(void **state) {
    (void)state;
    need_compiler();
    const struct plain rows[] = {
        {2, 3, 5, 67, 1, 900, 101, 1, 0}, {2, 3, 5, 67, 1, 90, 63, 1, 31}, {2, 3, 5, 67, 1, 9, 3, 1, 1000}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const convoy_problem layer = line_layer(rows[i]);
        const struct problem problem = canonical(&layer);
        expect_decline(SOLVER, &context, &problem, "too wide to unroll");
    }
}

static void it_declines_without_a_working_compiler(void **state) {
    (void)state;
    const struct problem problem = canonical(&grouped);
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
    context = harness_context();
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
