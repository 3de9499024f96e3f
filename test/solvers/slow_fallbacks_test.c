/* The layers of bench/cases/slow_fallbacks.txt get a fast solver, and a right result. */
#include "base/arithmetic.h"
#include "test/solvers/support/harness.h"
#include "test/solvers/support/layer_files.h"
#include "test/solvers/support/layers.h"
#include "test/solvers/support/plans.h"

static void plan_at_full_size(void *context, convoy_problem layer) {
    assert_gets_fast_plan(context, &layer, false);
    assert_gets_fast_plan(context, &layer, true);
}

static void each_gets_a_fast_solver(void **state) {
    (void)state;
    convoy_context *context = estimating_context(2);
    each_layer_in(SLOW_FALLBACK_FILE, plan_at_full_size, context);
    convoy_context_destroy(context);
}

/* What makes the layer awkward stays: its filter, stride, dilation and padding, and its few channels. */
static void run_at_reduced_size(void *data, convoy_problem layer) {
    (void)data;
    layer.batch = min64(layer.batch, 2);
    layer.in_channels = min64(layer.in_channels, 5);
    layer.out_channels = min64(layer.out_channels, layer.groups > 1 ? 5 : 6);
    layer.groups = min64(layer.groups, 5);
    for (int i = 0; i < layer.spatial_rank; i++)
        if (layer.in_size[i] != layer.filter_size[i]) layer.in_size[i] = min64(layer.in_size[i], 3 + 4 * i);
    harness_check(&layer, (struct conditions){.data = DATA_SMALL_INTEGERS});
}

static void each_is_right_at_a_reduced_size(void **state) {
    (void)state;
    each_layer_in(SLOW_FALLBACK_FILE, run_at_reduced_size, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(each_gets_a_fast_solver),
        SANDBOXED(each_is_right_at_a_reduced_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
