/* Layers that press on a solver's bounds: on its workspace, on its sizes, and on the length of its sums. */
#include <fenv.h>
#include <math.h>
#include <string.h>

#include "base/arithmetic.h"
#include "test/solvers/support/harness.h"
#include "test/solvers/support/layers.h"
#include "test/solvers/support/plans.h"

static convoy_context *context;

static convoy_problem first_filter_pass(struct plain plain) {
    return in_layout(in_pass(plain_layer(plain), CONVOY_BACKWARD_FILTER), CONVOY_CHANNELS_FIRST);
}

/* A plain layer is {batch, groups, in, out, height, width, filter, stride, pad}. */
static void a_large_channels_first_filter_gradient_is_fast(void **state) {
    (void)state;
    const struct {
        struct plain plain;
        size_t limit;
    } cases[] = {{{8, 1, 2048, 2048, 16, 16, 3, 1, 1}, DEFAULT_WORKSPACE_LIMIT},
                 {{1, 1, 512, 4096, 22, 22, 7, 1, 0}, DEFAULT_WORKSPACE_LIMIT},
                 {{32, 1, 512, 512, 7, 7, 3, 1, 1}, 8 << 20}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const convoy_problem layer = first_filter_pass(cases[i].plain);
        convoy_plan *plan = new_plan(
            context, &layer, PLAN_OPTIONS(.has_workspace_limit = 1, .workspace_limit = cases[i].limit));
        assert_null(strstr(convoy_plan_solver(plan), NAIVE));
        convoy_plan_destroy(plan);
    }
}

static void slices_of_a_filter_gradient_are_right(void **state) {
    (void)state;
    skip_on_gpu("the solver is the CPU's");
    const struct solver *slices = solver_named("slices");
    for (int i = 0; i < 4; i++) {
        const int before = harness_coverage(slices, slices->configurations);
        convoy_problem layer =
            first_filter_pass((struct plain){2, i % 2 ? 7 : 1, i % 2 ? 13 : 37, 41, 5, 4, 3, 1, 1});
        layer.transposed = i / 2;
        harness_check(&layer, (struct conditions){.has_limit = true, .workspace_limit = 150 << 10});
        assert_true(harness_coverage(slices, slices->configurations) > before);
    }
}

static void rows_a_page_apart_are_right(void **state) {
    (void)state;
    skip_on_gpu("the solver is the CPU's");
    const struct conditions conditions = {
        .only = "cpu.gemm", .data = DATA_SMALL_INTEGERS, .one_thread = true};
    const convoy_problem dense = plain_layer((struct plain){1, 1, 1024, 256, 3, 4, 1, 1, 1});
    const convoy_problem strided = plain_layer((struct plain){2, 1, 512, 260, 3, 5, 1, 2, 0});
    harness_check(&dense, conditions);
    harness_check(&strided, conditions);
}

static void a_box_whose_padding_overflows_is_declined(void **state) {
    (void)state;
    skip_on_gpu("the solver is the CPU's");
    convoy_problem layer =
        in_layout(plain_layer((struct plain){1, 1, 8, 8, 64, 64, 2, 1, 0}), CONVOY_CHANNELS_FIRST);
    for (int i = 0; i < 2; i++) layer.dilation[i] = layer.pad_begin[i] = UINT32_MAX;
    convoy_plan *plan = NULL;
    assert_error(convoy_plan_create(context, &layer,
                                    PLAN_OPTIONS(.solver = "layout(cpu.gemm)", .has_workspace_limit = 1,
                                                 .workspace_limit = 64 << 10),
                                    &plan),
                 CONVOY_UNSUPPORTED, "workspace");
}

static void no_tree_hides_the_naive_solver(void **state) {
    (void)state;
    const convoy_problem layer =
        in_pass(plain_layer((struct plain){8, 1, 1024, 1024, 28, 28, 3, 2, 1}), CONVOY_BACKWARD_DATA);
    convoy_plan *plan =
        new_plan(context, &layer, PLAN_OPTIONS(.has_workspace_limit = 1, .workspace_limit = 4 << 20));
    for (size_t i = 0; i < convoy_plan_candidate_count(plan); i++)
        if (strcmp(candidate_of(plan, i).solver, NAIVE) != 0)
            assert_true(candidate_of(plan, i).seconds < 8 * candidate_of(plan, 0).seconds);
    convoy_plan_destroy(plan);
}

static void a_tight_limit_leaves_deterministic_bits_alone(void **state) {
    (void)state;
    skip_on_gpu("its work is not shared out among the context's threads");
    const convoy_problem layer =
        in_pass(plain_layer((struct plain){4, 1, 128, 128, 28, 28, 3, 1, 1}), CONVOY_BACKWARD_FILTER);
    struct call calls[2];
    for (int i = 0; i < 2; i++) {
        convoy_context *own =
            new_context(CONTEXT_OPTIONS(.device = "cpu", .threads = i ? 16 : 1, .deterministic = CONVOY_ON));
        convoy_plan *plan =
            new_plan(own, &layer, PLAN_OPTIONS(.has_workspace_limit = 1, .workspace_limit = 16 << 20));
        calls[i] = new_call(plan, &layer);
        assert_run_is_right(plan, &layer, &calls[i]);
        convoy_plan_destroy(plan);
        convoy_context_destroy(own);
    }
    assert_memory_equal(calls[0].args.out, calls[1].args.out, sizeof(float) * 128 * 128 * 9);
    for (int i = 0; i < 2; i++) call_destroy(&calls[i]);
}

static void note_rounding(const void *job, int64_t item, int worker) {
    (void)worker;
    (*(int *const *)job)[item] = fegetround();
}

static void workers_take_the_callers_floating_point_mode(void **state) {
    (void)state;
    skip_on_gpu("it has no workers");
    static int modes[1 << 16];
    int *const job = modes;
    const struct team team = {.threads = 3};
    team_run(&team, COUNT_OF(modes), note_rounding, &job); /* starts the threads, in the usual mode */
    assert_int_equal(fesetround(FE_UPWARD), 0);
    team_run(&team, COUNT_OF(modes), note_rounding, &job);
    assert_int_equal(fesetround(FE_TONEAREST), 0);
    for (size_t i = 0; i < COUNT_OF(modes); i++) assert_int_equal(modes[i], FE_UPWARD);
}

/* Without padding, every result is the same number of equal terms. */
static void check_equal_terms(const convoy_plan *plan, const convoy_problem *layer) {
    struct call call = new_call(plan, layer);
    int64_t counts[ROLES];
    for (enum role role = 0; role < ROLES; role++) {
        const struct shape shape = reference_shape(layer, role);
        counts[role] = shape_elements(&shape);
        for (int64_t i = 0; i < counts[role]; i++) ((float *)call.trial.allocations[role])[i] = 0.1F;
    }
    run_call(plan, &call);
    const int64_t results = counts[reference_result(layer)];
    const int64_t terms = counts[ROLE_Y] / layer->out_channels * counts[ROLE_W] / results;
    const double exact = (double)terms * 0.1F * 0.1F;
    double squares = 0;
    for (int64_t i = 0; i < results; i++) squares += pow(((const float *)call.args.out)[i] - exact, 2);
    const double error = sqrt(squares / (double)results) / exact;
    if (!(error <= 1e-5)) fail_msg("%s is off by %.3g", convoy_plan_solver(plan), error);
    call_destroy(&call);
}

/* The gradient of a mean is such a tensor, and the errors of equal terms do not cancel. */
static void sums_of_equal_terms_are_accurate(void **state) {
    (void)state;
    convoy_problem layers[] = {
        in_pass(plain_layer((struct plain){2, 1, 8, 8, 512, 512, 1, 1, 0}), CONVOY_BACKWARD_FILTER),
        in_pass(plain_layer((struct plain){2, 8, 1, 1, 200, 200, 3, 1, 0}), CONVOY_BACKWARD_FILTER),
        plain_layer((struct plain){1, 1, 8, 8, 18, 18, 16, 1, 0}),
        plain_layer((struct plain){1, 1, 2048, 8, 4, 4, 1, 1, 0}),
        plain_layer((struct plain){1, 16, 1, 1, 40, 40, 31, 1, 0})};
    const size_t first = device_context() ? 2 : 0; /* the gradients would take an emulator over a minute */
    for (size_t i = first; i < COUNT_OF(layers); i++) {
        layers[i].has_bias = 0;
        each_solver_plan(context, &layers[i], false, check_equal_terms);
    }
}

int main(int argc, char **argv) {
    device_take_argument(&argc, &argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_large_channels_first_filter_gradient_is_fast),
        cmocka_unit_test(slices_of_a_filter_gradient_are_right),
        cmocka_unit_test(rows_a_page_apart_are_right),
        cmocka_unit_test(a_box_whose_padding_overflows_is_declined),
        cmocka_unit_test(no_tree_hides_the_naive_solver),
        cmocka_unit_test(a_tight_limit_leaves_deterministic_bits_alone),
        cmocka_unit_test(workers_take_the_callers_floating_point_mode),
        cmocka_unit_test(sums_of_equal_terms_are_accurate),
    };
    return run_with_context(tests, &context, 1);
}
