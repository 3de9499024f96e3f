/* Under `deterministic`, the bits do not depend on the context's threads, and the solver is a fast one. */
#include "base/arithmetic.h"
#include "test/solvers/support/layer_files.h"
#include "test/solvers/support/layers.h"
#include "test/solvers/support/plans.h"

static const int thread_counts[] = {1, 2, 5};
static convoy_context *contexts[COUNT_OF(thread_counts)];

static struct call run_on(convoy_context *context, const convoy_problem *layer) {
    convoy_plan *plan = new_plan(context, layer, NULL);
    const struct call call = new_call(plan, layer);
    assert_run_is_right(plan, layer, &call);
    convoy_plan_destroy(plan);
    return call;
}

static void assert_same_bits(const convoy_problem *layer) {
    const struct shape shape = reference_shape(layer, reference_result(layer));
    struct call first = run_on(contexts[0], layer);
    for (size_t c = 1; c < COUNT_OF(contexts); c++) {
        struct call other = run_on(contexts[c], layer);
        for (int64_t i = 0; i < shape_elements(&shape); i++) {
            const int64_t at = shape_offset(&shape, i);
            assert_memory_equal((const float *)first.args.out + at, (const float *)other.args.out + at,
                                sizeof(float));
        }
        if (first.args.bias_gradient)
            assert_memory_equal(first.args.bias_gradient, other.args.bias_gradient,
                                (size_t)layer->out_channels * sizeof(float));
        call_destroy(&other);
    }
    call_destroy(&first);
}

static void random_layers_give_the_same_bits(void **state) {
    (void)state;
    for (uint64_t i = 0; i < (device_context() ? 15 : 120); i++) {
        uint64_t seed = i;
        const convoy_problem layer = random_layer(&seed, (enum convoy_pass)(i % 3));
        assert_same_bits(&layer);
    }
}

static void layers_large_enough_to_be_shared_out_give_the_same_bits(void **state) {
    (void)state;
    skip_on_gpu("its work is not shared out among the context's threads");
    for (int i = 0; i < 3 * TYPICAL_LAYERS; i++) {
        convoy_problem layer = in_pass(typical_layer(i / 3), (enum convoy_pass)(i % 3));
        layer.batch = 3;
        layer.in_size[0] = 45;
        layer.in_size[1] = 59;
        layer.groups *= layer.groups > 1 ? 3 : 1;
        layer.in_channels *= 3;
        layer.out_channels *= 3;
        assert_same_bits(&layer);
    }
}

static void expect_fast_plan(void *context, convoy_problem layer) {
    assert_gets_fast_plan(context, &layer, false);
}

static void no_real_layer_gets_the_naive_solver(void **state) {
    (void)state;
    skip_on_gpu("gpu/choices_test.c plans them without building their kernels");
    each_layer_in(WORKLOAD_FILES, expect_fast_plan, contexts[0]);
    each_layer_in(SLOW_FALLBACK_FILE, expect_fast_plan, contexts[0]);
    assert_int_equal(counters_of(contexts[0]).timed, 0);
}

static int set_up(void **state) {
    const int status = sandbox_enter(state);
    for (size_t i = 0; i < COUNT_OF(contexts); i++)
        contexts[i] = new_context(CONTEXT_OPTIONS(.device = device_name(), .threads = thread_counts[i],
                                                  .deterministic = CONVOY_ON));
    return status;
}

static int tear_down(void **state) {
    for (size_t i = 0; i < COUNT_OF(contexts); i++) convoy_context_destroy(contexts[i]);
    return sandbox_leave(state);
}

int main(int argc, char **argv) {
    device_take_argument(&argc, &argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_layers_give_the_same_bits),
        cmocka_unit_test(layers_large_enough_to_be_shared_out_give_the_same_bits),
        cmocka_unit_test(no_real_layer_gets_the_naive_solver),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
