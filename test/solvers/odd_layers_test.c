/* Layers that are valid but rare, in every solver, pass and dense layout. As in every run of the harness, the
 * old result and the workspace hold NaN. */
#include "test/solvers/support/device.h"
#include "test/solvers/support/harness.h"
#include "test/solvers/support/layers.h"
#include "test/solvers/support/plans.h"

static void check(convoy_problem layer) {
    harness_check_passes(layer, (struct conditions){.data = DATA_SMALL_INTEGERS});
    harness_check_passes(in_layout(layer, CONVOY_CHANNELS_FIRST), (struct conditions){0});
}

/* A plain layer is {batch, groups, in, out, height, width, filter, stride, pad}. */
static convoy_problem transposed(struct plain plain, int64_t output_padding) {
    convoy_problem layer = plain_layer(plain);
    layer.transposed = 1;
    layer.output_padding[0] = output_padding;
    layer.output_padding[1] = output_padding / 2;
    return layer;
}

static void a_transposed_layer_may_change_the_number_of_channels(void **state) {
    (void)state;
    check(transposed((struct plain){2, 1, 6, 11, 4, 5, 3, 1, 1}, 0));
    const convoy_problem full_size = transposed((struct plain){1, 1, 256, 512, 9, 9, 3, 2, 1}, 0);
    convoy_context *context = estimating_context(1);
    for (int i = 0; i < 6; i++) {
        const convoy_problem layer =
            in_layout(in_pass(full_size, (enum convoy_pass)(i % 3)), (enum convoy_layout)(i / 3));
        convoy_plan *plan = new_plan(context, &layer, NULL);
        assert_string_not_equal(convoy_plan_solver(plan), NAIVE);
        assert_plan_is_right(plan, &layer);
        convoy_plan_destroy(plan);
    }
    convoy_context_destroy(context);
}

static void a_transposed_layer_may_have_groups(void **state) {
    (void)state;
    check(transposed((struct plain){2, 3, 5, 7, 4, 6, 3, 2, 1}, 0));
    check(transposed((struct plain){2, 9, 1, 1, 5, 6, 4, 2, 1}, 0));
}

static void output_padding_may_reach_past_the_stride(void **state) {
    (void)state;
    for (int64_t padding = 1; padding <= 4; padding++)
        check(transposed((struct plain){2, 1, 6, 7, 4, 5, 3, 2, 1}, padding));
}

static void winograd_takes_groups(void **state) {
    (void)state;
    const convoy_problem layer = plain_layer((struct plain){2, 4, 5, 6, 7, 9, 3, 1, 1});
    for (enum convoy_pass pass = CONVOY_FORWARD; pass <= CONVOY_BACKWARD_FILTER; pass++) {
        const convoy_problem one = in_pass(layer, pass);
        harness_check(&one,
                      (struct conditions){.only = pass == CONVOY_BACKWARD_FILTER ? "cpu.winograd_gradient"
                                                                                 : "cpu.winograd"});
    }
}

static void an_empty_batch_succeeds_and_has_gradients_of_zero(void **state) {
    (void)state;
    convoy_context *context = estimating_context(1);
    for (int i = 0; i < TYPICAL_LAYERS; i++) {
        convoy_problem layer = typical_layer(i);
        layer.batch = 0;
        check(layer);
        for (enum convoy_pass pass = CONVOY_FORWARD; pass <= CONVOY_BACKWARD_FILTER; pass++) {
            layer = in_pass(layer, pass);
            each_solver_plan(context, &layer, false, assert_plan_is_right);
        }
    }
    convoy_context_destroy(context);
}

static void padding_may_be_wider_than_the_filter(void **state) {
    (void)state;
    check(plain_layer((struct plain){2, 1, 6, 7, 4, 5, 3, 1, 5}));
    check(plain_layer((struct plain){2, 1, 3, 7, 4, 5, 1, 1, 2}));
    check(plain_layer((struct plain){2, 9, 1, 1, 4, 5, 3, 2, 7}));
    check(transposed((struct plain){2, 1, 6, 7, 8, 9, 3, 2, 5}, 0));
}

static void a_stride_may_be_larger_than_the_filter(void **state) {
    (void)state;
    check(plain_layer((struct plain){2, 1, 6, 7, 11, 13, 3, 4, 1}));
    check(plain_layer((struct plain){2, 1, 3, 7, 11, 13, 1, 2, 0}));
    check(plain_layer((struct plain){3, 9, 1, 1, 11, 13, 2, 5, 0}));
    check(transposed((struct plain){1, 1, 6, 7, 4, 5, 2, 3, 0}, 0));
}

int main(int argc, char **argv) {
    device_take_argument(&argc, &argv);
    const struct CMUnitTest tests[] = {
        SANDBOXED(a_transposed_layer_may_change_the_number_of_channels),
        SANDBOXED(a_transposed_layer_may_have_groups),
        SANDBOXED(output_padding_may_reach_past_the_stride),
        SANDBOXED(winograd_takes_groups),
        SANDBOXED(an_empty_batch_succeeds_and_has_gradients_of_zero),
        SANDBOXED(padding_may_be_wider_than_the_filter),
        SANDBOXED(a_stride_may_be_larger_than_the_filter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
