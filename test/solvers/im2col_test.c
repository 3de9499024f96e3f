#include <string.h>

#include "base/arithmetic.h"
#include "context/openblas.h"
#include "test/solvers/against_naive.h"

#define SOLVER "cpu.im2col"

/* An axis is {in, out, taps, stride, dilation, pad}. */
static const struct problem layers[] = {
    {.batch = 2,
     .groups = 3,
     .in_channels = 9,
     .out_channels = 11,
     .axes = {{6, 4, 2, 1, 3, 1}, {13, 7, 3, 2, 1, 1}, {17, 8, 5, 3, 2, 6}},
     .bias = BIAS_ON_Y,
     .activation = CONVOY_RELU},
    {.batch = 3,
     .groups = 1,
     .in_channels = 2,
     .out_channels = 7,
     .axes = {NO_AXIS, {19, 16, 2, 1, 1, -2}, {23, 29, 4, 1, 1, 5}},
     .constant_filter = 1},
    {.batch = 4,
     .groups = 1,
     .in_channels = 1,
     .out_channels = 1,
     .axes = {NO_AXIS, NO_AXIS, {700, 698, 3, 1, 1, 0}},
     .bias = BIAS_ON_Y},
    {.batch = 5,
     .groups = 2,
     .in_channels = 8,
     .out_channels = 6,
     .axes = {NO_AXIS, {3, 1, 3, 1, 1, 0}, {4, 1, 4, 1, 1, 0}},
     .bias = BIAS_ON_Y},
    {.batch = 2,
     .groups = 1,
     .in_channels = 10,
     .out_channels = 3,
     .axes = {NO_AXIS, {9, 5, 1, 2, 1, 0}, {7, 4, 1, 2, 1, 0}},
     .activation = CONVOY_RELU},
};

static const struct problem pointwise = {.batch = 4,
                                         .groups = 2,
                                         .in_channels = 5,
                                         .out_channels = 3,
                                         .axes = {NO_AXIS, {7, 7, 1, 1, 1, 0}, {11, 11, 1, 1, 1, 0}},
                                         .bias = BIAS_ON_Y};

static struct context context;

static void need_openblas(void) {
    if (openblas_open(&context) == CONVOY_OK) return;
    print_message("%s\n", error_text());
    skip();
}

static void every_mix_of_layouts_is_right(void **state) {
    (void)state;
    need_openblas();
    for (size_t i = 0; i <= COUNT_OF(layers); i++)
        for (unsigned mix = 0; mix < 1U << TENSORS; mix++) {
            struct problem problem =
                dense_problem(i < COUNT_OF(layers) ? layers[i] : pointwise, CONVOY_CHANNELS_FIRST);
            for (enum tensor tensor = 0; tensor < TENSORS; tensor++)
                if (mix >> tensor & 1) problem_set_layout(&problem, tensor, CONVOY_CHANNELS_LAST);
            expect_same_as_naive(SOLVER, &context, &problem, SIZE_MAX);
        }
}

static void gaps_between_rows_and_in_the_filter_are_passed_over(void **state) {
    (void)state;
    need_openblas();
    for (enum convoy_layout layout = CONVOY_CHANNELS_FIRST; layout <= CONVOY_CHANNELS_LAST; layout++)
        for (int i = 0; i < 2; i++) {
            struct problem extents = i == 0 ? pointwise : layers[0];
            extents.in_channels++;
            extents.axes[WIDTH].out += 2;
            extents.axes[WIDTH].in += 3;
            struct problem problem = dense_problem(extents, layout);
            problem.in_channels--;
            problem.axes[WIDTH].out -= 2;
            expect_same_as_naive(SOLVER, &context, &problem, SIZE_MAX);
        }
}

static void chunks_shrink_to_fit_the_workspace(void **state) {
    (void)state;
    need_openblas();
    const struct problem problem = dense_problem(layers[0], CONVOY_CHANNELS_LAST);
    const size_t one_patch_each =
        (size_t)(context.threads * round_up(problem.in_channels * problem_taps(&problem) * 4, 64));
    expect_same_as_naive(SOLVER, &context, &problem, 5 * one_patch_each);
    expect_same_as_naive(SOLVER, &context, &problem, one_patch_each);
    const char *reason = "";
    assert_null(try_plan(SOLVER, &context, &problem, one_patch_each - 1, &reason));
    assert_non_null(strstr(reason, "workspace"));
}

static void a_pointwise_layer_needs_no_workspace(void **state) {
    (void)state;
    need_openblas();
    for (enum convoy_layout layout = CONVOY_CHANNELS_FIRST; layout <= CONVOY_CHANNELS_LAST; layout++) {
        const struct problem problem = dense_problem(pointwise, layout);
        expect_same_as_naive(SOLVER, &context, &problem, 0);
    }
}

static void it_declines_what_blas_cannot_do(void **state) {
    (void)state;
    struct problem problem = dense_problem(pointwise, CONVOY_CHANNELS_FIRST);
    struct context deterministic = context;
    deterministic.flags.deterministic = true;
    expect_decline(SOLVER, &deterministic, &problem, "same bits");
    problem.y.channel = (int64_t)INT32_MAX + 1;
    expect_decline(SOLVER, &context, &problem, "32-bit");
    problem.in_channels = (int64_t)INT32_MAX + 1;
    expect_decline(SOLVER, &context, &problem, "filter is too large");
    problem.in_channels = 1;
    expect_decline(SOLVER, &context, &problem, "depthwise");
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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_mix_of_layouts_is_right),
        cmocka_unit_test(gaps_between_rows_and_in_the_filter_are_passed_over),
        cmocka_unit_test(chunks_shrink_to_fit_the_workspace),
        cmocka_unit_test(a_pointwise_layer_needs_no_workspace),
        cmocka_unit_test(it_declines_what_blas_cannot_do),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
