/* The checker passes right results and catches planted faults, on trial data. */
#include <math.h>
#include <string.h>

#include "base/room.h"
#include "find/verify/check.h"
#include "problem/view.h"
#include "test/support/fixtures.h"

static struct call computed(const convoy_problem *layer) {
    convoy_context *context = new_context(CONTEXT_OPTIONS(.threads = 1, .find_mode = CONVOY_FIND_FAST));
    convoy_plan *plan = new_plan(context, layer, PLAN_OPTIONS(.solver = "cpu.naive"));
    struct call call = call_create(plan, layer);
    assert_false(call_is_right(&call));
    assert_ok(convoy_plan_run(plan, &call.args));
    convoy_plan_destroy(plan);
    convoy_context_destroy(context);
    return call;
}

static convoy_problem awkward_layer(int32_t pass, int32_t transposed) {
    return (convoy_problem){.size = sizeof(convoy_problem),
                            .pass = pass,
                            .dtype = CONVOY_F32,
                            .spatial_rank = 3,
                            .transposed = transposed,
                            .batch = 3,
                            .in_channels = 8,
                            .out_channels = 10,
                            .groups = 2,
                            .in_size = {4, 6, 9},
                            .filter_size = {2, 3, 4},
                            .stride = {1, 2, 3},
                            .dilation = {2, 1, 2},
                            .pad_begin = {1, 0, 2},
                            .pad_end = {0, 2, 1},
                            .output_padding = {0, transposed, transposed},
                            .x_layout = CONVOY_CHANNELS_LAST,
                            .has_bias = 1};
}

static void right_results_pass_and_nan_in_a_corner_does_not(void **state) {
    (void)state;
    for (int32_t pass = CONVOY_FORWARD; pass <= CONVOY_BACKWARD_FILTER; pass++)
        for (int32_t transposed = 0; transposed < 2; transposed++) {
            const convoy_problem layer = awkward_layer(pass, transposed);
            struct call call = computed(&layer);
            const struct check check = check_result(&call.problem, &call.trial.operands);
            assert_true(check.passed && check.error > 0 && check.error < 1e-6);

            const struct view out = view_of(&call.problem, problem_result(&call.problem));
            ((float *)call.args.out)[view_offset(&out, view_elements(&out) - 1)] = NAN;
            assert_false(call_is_right(&call));
            call_destroy(&call);
        }
}

/* The fault is small and on few elements, so that a bound on the norm of the whole would miss it. */
static void each_wrong_border_is_caught(void **state) {
    (void)state;
    enum { SIDE = 40 };
    convoy_problem layer = small_layer();
    layer.in_size[0] = layer.in_size[1] = SIDE;
    layer.activation = CONVOY_RELU;
    for (int border = 0; border < 4; border++) {
        struct call call = computed(&layer);
        assert_true(call_is_right(&call));
        const struct view y = view_of(&call.problem, TENSOR_Y);
        for (int64_t i = 0; i < view_elements(&y); i++) {
            const int64_t along = border < 2 ? i % SIDE : i / SIDE % SIDE;
            const int64_t across = border < 2 ? i / SIDE % SIDE : i % SIDE;
            if (across == border % 2 * (SIDE - 1) && along > 0 && along < SIDE - 1)
                ((float *)call.args.out)[view_offset(&y, i)] += 0.01F;
        }
        assert_false(call_is_right(&call));
        call_destroy(&call);
    }
}

static void lost_precision_is_caught(void **state) {
    (void)state;
    const convoy_problem layer = small_layer();
    struct call call = computed(&layer);
    const struct view y = view_of(&call.problem, TENSOR_Y);
    for (int64_t i = 0; i < view_elements(&y); i++) ((float *)call.args.out)[i] *= 1.00003F;
    assert_false(call_is_right(&call));
    call_destroy(&call);
}

/* Scales every element of a dense result, and rounds it again. */
static void scale_result(const struct call *call, double factor) {
    const enum tensor result = problem_result(&call->problem);
    const enum convoy_dtype dtype = call->problem.types[result];
    const struct view view = view_of(&call->problem, result);
    for (int64_t i = 0; i < view_elements(&view); i++)
        element_store(dtype, call->args.out, i, factor * element_load(dtype, call->args.out, i));
}

static void each_type_is_held_to_its_own_precision(void **state) {
    (void)state;
    static const double faults[] = {
        [CONVOY_F32] = 3e-5, [CONVOY_F16] = 0x1p-10, [CONVOY_BF16] = 0x1p-7, [CONVOY_F64] = 3e-13};
    for (int32_t dtype = CONVOY_F32; dtype <= CONVOY_F64; dtype++)
        for (int32_t pass = CONVOY_FORWARD; pass <= CONVOY_BACKWARD_FILTER; pass++) {
            convoy_problem layer = awkward_layer(pass, dtype % 2);
            layer.dtype = dtype;
            layer.has_residual = 1;
            struct call call = computed(&layer);
            assert_true(call_is_right(&call));
            scale_result(&call, 1 + faults[dtype]);
            assert_false(call_is_right(&call));
            call_destroy(&call);
        }
}

static void each_part_of_the_epilogue_is_checked(void **state) {
    (void)state;
    for (int32_t activation = CONVOY_RELU; activation <= CONVOY_HARD_SWISH; activation++) {
        convoy_problem layer = awkward_layer(CONVOY_FORWARD, activation % 2);
        layer.has_scale = layer.has_residual = 1;
        layer.activation = activation;
        layer.leaky_slope = 1e4;
        struct call call = computed(&layer);
        assert_true(call_is_right(&call));
        struct problem others[] = {call.problem, call.problem, call.problem};
        others[0].has_scale = others[1].has_residual = 0;
        others[2].activation = CONVOY_IDENTITY;
        for (size_t i = 0; i < 3; i++) assert_false(check_result(&others[i], &call.trial.operands).passed);
        call_destroy(&call);
    }
}

/* With strides of 0 every term is the same, which is the worst case. */
static void long_trial_sums_stay_within_f16(void **state) {
    (void)state;
    convoy_problem layer = small_layer();
    layer.pass = CONVOY_BACKWARD_FILTER;
    layer.dtype = CONVOY_F16;
    layer.in_channels = layer.out_channels = layer.filter_size[0] = layer.filter_size[1] = 1;
    layer.batch = 20000;
    layer.x_layout = layer.y_layout = CONVOY_STRIDED;
    struct call call = computed(&layer);
    const double results[] = {element_load(CONVOY_F16, call.args.out, 0),
                              element_load(CONVOY_F16, call.args.bias_gradient, 0)};
    for (int i = 0; i < 2; i++) assert_true(isfinite(results[i]) && results[i] != 0);
    assert_true(call_is_right(&call));
    call_destroy(&call);
}

static void a_wrong_bias_gradient_is_caught(void **state) {
    (void)state;
    const convoy_problem layer = awkward_layer(CONVOY_BACKWARD_FILTER, 0);
    struct call call = computed(&layer);
    ((float *)call.args.bias_gradient)[layer.out_channels - 1] += 1;
    assert_false(call_is_right(&call));
    call_destroy(&call);
}

static void spoiling_undoes_an_earlier_result(void **state) {
    (void)state;
    const convoy_problem layer = small_layer();
    struct call call = computed(&layer);
    struct reference reference;
    reference_compute(&call.problem, &call.trial.operands, &reference);
    assert_true(check_compare(&reference, &call.trial.operands, PROMISED_BOUND).passed);
    check_spoil(&reference, &call.trial.operands);
    assert_false(check_compare(&reference, &call.trial.operands, PROMISED_BOUND).passed);
    call_destroy(&call);
}

static void trials_repeat_and_follow_negative_strides(void **state) {
    (void)state;
    convoy_problem layer = small_layer();
    layer.x_layout = layer.y_layout = CONVOY_STRIDED;
    memcpy(layer.x_strides, (int64_t[]){0, -100, 11, -1}, 4 * sizeof(int64_t));
    memcpy(layer.y_strides, (int64_t[]){-2000, 1, -200, 20}, 4 * sizeof(int64_t));
    struct call first = computed(&layer), second = computed(&layer);
    second.trial.operands.out = first.args.out;
    assert_true(call_is_right(&second));
    call_destroy(&first);
    call_destroy(&second);
}

static void a_trial_too_large_for_the_machine_is_refused(void **state) {
    (void)state;
    convoy_problem layer = small_layer();
    layer.batch = INT64_C(1) << 36;
    const struct problem problem = canonical(&layer);
    struct trial trial;
    assert_error(trial_create(&problem, &trial), CONVOY_OUT_OF_MEMORY, "bytes");

    layer = small_layer();
    const struct problem small = canonical(&layer);
    assert_ok(room_check(trial_bytes(&small) + 1e6));
    assert_error(room_check(trial_bytes(&small) + 1e18), CONVOY_OUT_OF_MEMORY, "available");
}

/* The first sample is off by a share of its magnitude. The others are far larger, so the norm hides that. */
static bool passes_with_error(double magnitude, float error, double error_bound) {
    struct reference reference = {.out = {.dtype = CONVOY_F32, .count = MAX_SAMPLES}};
    float results[MAX_SAMPLES] = {error};
    for (int s = 0; s < MAX_SAMPLES; s++) {
        const double size = s == 0 ? magnitude : 1000;
        reference.out.items[s] = (struct sample){.offset = s, .magnitude = size, .scale = size};
    }
    return check_compare(&reference, &(struct operands){.out = results}, error_bound).passed;
}

static void each_sample_is_held_to_the_plans_bound_on_its_own_terms(void **state) {
    (void)state;
    assert_true(passes_with_error(1, 0.9e-4F, PROMISED_BOUND));
    assert_false(passes_with_error(1, 1.1e-4F, PROMISED_BOUND));
    assert_false(passes_with_error(1, 0.9e-4F, PROMISED_BOUND / 2));
    assert_false(passes_with_error(0, 1e-30F, PROMISED_BOUND));
    assert_true(passes_with_error(0, 1e-3F, INFINITY));
    assert_false(passes_with_error(0, 1, INFINITY));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(right_results_pass_and_nan_in_a_corner_does_not),
        SANDBOXED(each_wrong_border_is_caught),
        SANDBOXED(lost_precision_is_caught),
        SANDBOXED(each_type_is_held_to_its_own_precision),
        SANDBOXED(each_part_of_the_epilogue_is_checked),
        SANDBOXED(long_trial_sums_stay_within_f16),
        SANDBOXED(a_wrong_bias_gradient_is_caught),
        SANDBOXED(spoiling_undoes_an_earlier_result),
        SANDBOXED(trials_repeat_and_follow_negative_strides),
        SANDBOXED(a_trial_too_large_for_the_machine_is_refused),
        cmocka_unit_test(each_sample_is_held_to_the_plans_bound_on_its_own_terms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
