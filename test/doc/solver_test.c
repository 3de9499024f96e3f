/* The solver of doc/internals/adding-a-solver.md does what that page says. */
#include "test/solvers/support/one_solver.h"

#define SOLVER "cpu.pointwise"

/* A plain layer is {batch, groups, in, out, height, width, filter, stride, pad}. */
static const struct plain padded = {2, 1, 5, 7, 6, 9, 1, 2, 1};

static void expect_right(convoy_problem layer) {
    const struct solver *solver = solver_named(SOLVER);
    const int before = harness_coverage(solver, solver->configurations);
    harness_check(&layer, (struct conditions){.only = SOLVER});
    assert_true(harness_coverage(solver, solver->configurations) > before);
}

static void it_computes_a_layer_with_bias_and_relu(void **state) {
    (void)state;
    convoy_problem layer = plain_layer(padded);
    layer.activation = CONVOY_RELU;
    expect_right(layer);
    expect_right(volume_layer(padded, 3));
}

static void the_rewrites_bring_it_other_problems(void **state) {
    (void)state;
    convoy_problem transposed = plain_layer((struct plain){2, 1, 5, 7, 6, 9, 1, 1, 0});
    transposed.transposed = 1;
    expect_right(transposed);
    expect_right(in_layout(plain_layer(padded), CONVOY_CHANNELS_FIRST));
    expect_right(in_pass(plain_layer(padded), CONVOY_BACKWARD_DATA));
}

static void it_declines_a_larger_filter(void **state) {
    (void)state;
    struct context context = harness_context();
    const convoy_problem layer = small_layer();
    const struct problem problem = canonical(&layer);
    expect_decline(SOLVER, &context, &problem, "needs a 1x1 filter");
    context_close(&context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_computes_a_layer_with_bias_and_relu),
        cmocka_unit_test(the_rewrites_bring_it_other_problems),
        cmocka_unit_test(it_declines_a_larger_filter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
