#include "base/arithmetic.h"
#include "context/openblas.h"
#include "test/solvers/support/one_solver.h"

#define SOLVER "cpu.im2col"

static const convoy_problem uneven = {.size = sizeof(convoy_problem),
                                      .dtype = CONVOY_F32,
                                      .spatial_rank = 3,
                                      .batch = 2,
                                      .groups = 3,
                                      .in_channels = 27,
                                      .out_channels = 33,
                                      .in_size = {6, 13, 17},
                                      .filter_size = {2, 3, 5},
                                      .stride = {1, 2, 3},
                                      .dilation = {3, 1, 2},
                                      .pad_begin = {1, 1, 6},
                                      .pad_end = {0, 1, 7},
                                      .has_bias = 1,
                                      .activation = CONVOY_RELU};

/* A plain layer is {batch, groups, in, out, height, width, filter, stride, pad}. */
static const struct plain pointwise = {4, 2, 5, 3, 7, 11, 1, 1, 0};

static struct context context;

static void need_openblas(void) {
    if (openblas_open(&context) == CONVOY_OK) return;
    print_message("%s\n", error_text());
    skip();
}

static void expect_right(convoy_problem layer, size_t workspace_limit) {
    struct conditions conditions = exactly(SOLVER, &context);
    conditions.has_limit = true;
    conditions.workspace_limit = workspace_limit;
    harness_check(&layer, conditions);
}

static void every_mix_of_layouts_is_right(void **state) {
    (void)state;
    need_openblas();
    convoy_problem layers[] = {uneven,
                               plain_layer(pointwise),
                               plain_layer((struct plain){3, 1, 2, 7, 19, 23, 4, 1, 5}),
                               line_layer((struct plain){4, 1, 1, 1, 1, 700, 3, 1, 0}),
                               plain_layer((struct plain){5, 2, 8, 6, 3, 3, 3, 1, 0}),
                               plain_layer((struct plain){2, 1, 10, 3, 9, 7, 1, 2, 0})};
    for (size_t i = 0; i < COUNT_OF(layers); i++)
        for (int32_t mix = 0; mix < 1 << ROLES; mix++) {
            layers[i].x_layout = mix >> ROLE_X & 1;
            layers[i].w_layout = mix >> ROLE_W & 1;
            layers[i].y_layout = mix >> ROLE_Y & 1;
            expect_right(layers[i], SIZE_MAX);
        }
}

/* The tensors are slices of those of a wider layer with one more channel in each group. */
static convoy_problem sliced(convoy_problem layer) {
    convoy_problem whole = layer;
    whole.in_channels += layer.groups;
    whole.in_size[layer.spatial_rank - 1] += 3;
    int64_t *const strides[ROLES] = {layer.x_strides, layer.w_strides, layer.y_strides};
    for (enum role role = 0; role < ROLES; role++)
        for (int i = 0; i < layer.spatial_rank + 2; i++)
            strides[role][i] = reference_shape(&whole, role).stride[i < 2 ? i : i + 3 - layer.spatial_rank];
    return in_layout(layer, CONVOY_STRIDED);
}

static void gaps_between_rows_and_in_the_filter_are_passed_over(void **state) {
    (void)state;
    need_openblas();
    for (enum convoy_layout layout = CONVOY_CHANNELS_FIRST; layout <= CONVOY_CHANNELS_LAST; layout++) {
        expect_right(sliced(in_layout(plain_layer(pointwise), layout)), SIZE_MAX);
        expect_right(sliced(in_layout(uneven, layout)), SIZE_MAX);
    }
}

static void the_pixels_of_a_channels_last_y_may_run_backwards(void **state) {
    (void)state;
    need_openblas();
    convoy_problem layer = sliced(plain_layer(pointwise));
    layer.y_strides[3] *= -1;
    expect_right(layer, SIZE_MAX);
}

static void chunks_shrink_to_fit_the_workspace(void **state) {
    (void)state;
    need_openblas();
    const convoy_problem layer = in_layout(uneven, CONVOY_CHANNELS_LAST);
    const struct problem problem = canonical(&layer);
    const size_t one_patch_each =
        (size_t)(context.threads * round_up(problem.in_channels * problem_taps(&problem) * 4, 64));
    expect_right(layer, 5 * one_patch_each);
    expect_right(layer, one_patch_each);
    const char *reason = "";
    assert_null(try_plan(SOLVER, &context, &problem, one_patch_each - 1, &reason));
    assert_mentions(reason, "workspace");
}

static void a_pointwise_layer_needs_no_workspace(void **state) {
    (void)state;
    need_openblas();
    for (enum convoy_layout layout = CONVOY_CHANNELS_FIRST; layout <= CONVOY_CHANNELS_LAST; layout++)
        expect_right(in_layout(plain_layer(pointwise), layout), 0);
}

static void it_declines_what_blas_cannot_do(void **state) {
    (void)state;
    const convoy_problem layer = in_layout(plain_layer(pointwise), CONVOY_CHANNELS_FIRST);
    struct problem problem = canonical(&layer);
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
    context = harness_context();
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
        cmocka_unit_test(the_pixels_of_a_channels_last_y_may_run_backwards),
        cmocka_unit_test(chunks_shrink_to_fit_the_workspace),
        cmocka_unit_test(a_pointwise_layer_needs_no_workspace),
        cmocka_unit_test(it_declines_what_blas_cannot_do),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
