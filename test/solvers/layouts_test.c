/* Tensors as frameworks hand them over: in two layouts at once, expanded, or sliced from a larger one. */
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "test/solvers/support/device.h"
#include "test/solvers/support/harness.h"
#include "test/solvers/support/layers.h"
#include "test/solvers/support/plans.h"

static const enum convoy_dtype dtypes[] = {CONVOY_F32, CONVOY_F16, CONVOY_BF16};

/* With one channel or one pixel, a tensor's name for its layout says nothing about the others'. A plain layer
 * is {batch, groups, in, out, height, width, filter, stride, pad}. */
static void layouts_may_coincide(void **state) {
    (void)state;
    static const struct plain layers[] = {{2, 1, 1, 7, 5, 6, 3, 1, 1},
                                          {2, 1, 7, 1, 5, 6, 3, 1, 1},
                                          {3, 1, 6, 7, 1, 1, 3, 1, 1},
                                          {3, 1, 6, 7, 3, 3, 3, 1, 0},
                                          {3, 9, 1, 1, 1, 1, 1, 1, 0}};
    for (size_t i = 0; i < COUNT_OF(layers); i++)
        for (size_t layouts = 0; layouts < 4; layouts++) {
            convoy_problem layer = in_dtype(plain_layer(layers[i]), dtypes[(i + layouts) % COUNT_OF(dtypes)]);
            layer.x_layout = layouts % 2 ? CONVOY_CHANNELS_LAST : CONVOY_CHANNELS_FIRST;
            layer.w_layout = layer.y_layout = layouts / 2 ? CONVOY_CHANNELS_LAST : CONVOY_CHANNELS_FIRST;
            harness_check_passes(layer, (struct conditions){.data = DATA_SMALL_INTEGERS});
        }
}

/* The gradient of a sum is one element with strides of 0. */
static void a_gradient_may_be_expanded(void **state) {
    (void)state;
    convoy_context *context = estimating_context(1);
    for (int i = 0; i < TYPICAL_LAYERS; i++)
        for (enum convoy_pass pass = CONVOY_BACKWARD_DATA; pass <= CONVOY_BACKWARD_FILTER; pass++) {
            convoy_problem layer =
                in_dtype(in_pass(typical_layer(i), pass), dtypes[(size_t)i % COUNT_OF(dtypes)]);
            layer.y_layout = CONVOY_STRIDED;
            harness_check(&layer, (struct conditions){.seed = (uint64_t)i + 1});
            assert_gets_fast_plan(context, &layer, false);
        }
    convoy_context_destroy(context);
}

static void the_bias_gradient_of_many_equal_terms_is_accurate(void **state) {
    (void)state;
    convoy_problem layer =
        in_pass(plain_layer((struct plain){2, 1, 1, 24, 40, 50, 1, 1, 0}), CONVOY_BACKWARD_FILTER);
    layer.y_layout = CONVOY_STRIDED;
    layer.y_strides[1] = 1;
    harness_check(&layer, (struct conditions){0});
}

/* Copies a dense tensor to so many elements past the start of an allocation, which the caller frees. */
static void *move_tensor(const void **tensor, const convoy_problem *layer, enum role role, int64_t offset) {
    const struct shape shape = reference_shape(layer, role);
    const enum convoy_dtype dtype = reference_dtype(layer, role);
    void *allocation = malloc((size_t)(shape_elements(&shape) + offset) * dtype_size(dtype));
    if (*tensor)
        *tensor = memcpy(writable_element_at(dtype, allocation, offset), *tensor,
                         (size_t)shape_elements(&shape) * dtype_size(dtype));
    return allocation;
}

/* The plan has run on aligned tensors before, as it has when a framework first passes it a slice. */
static void run_at_odd_offsets(const convoy_plan *plan, const convoy_problem *layer) {
    struct call call = call_create(plan, layer);
    convoy_args *args = &call.args;
    const enum role result = reference_result(layer);
    const void *out = args->out;
    void *moved_out = move_tensor(&out, layer, result, 1);
    assert_run_is_right(plan, layer, &call);

    args->out = (void *)out;
    void *allocations[] = {moved_out, move_tensor(&args->x, layer, ROLE_X, 3),
                           move_tensor(&args->w, layer, ROLE_W, 5), move_tensor(&args->dy, layer, ROLE_Y, 7),
                           move_tensor(&args->residual, layer, result, 9)};
    assert_run_is_right(plan, layer, &call);
    for (size_t i = 0; i < COUNT_OF(allocations); i++) free(allocations[i]);
    call_destroy(&call);
}

static void a_slice_may_start_at_an_odd_offset(void **state) {
    (void)state;
    skip_on_gpu("there the harness runs each plan on unaligned tensors");
    convoy_context *context = estimating_context(1);
    for (int i = 0; i < TYPICAL_LAYERS; i++)
        for (enum convoy_pass pass = CONVOY_FORWARD; pass <= CONVOY_BACKWARD_FILTER; pass++)
            for (size_t t = 0; t < COUNT_OF(dtypes); t++) {
                convoy_problem layer = in_dtype(in_pass(typical_layer(i), pass), dtypes[t]);
                layer.has_residual = i % 2;
                each_solver_plan(context, &layer, false, run_at_odd_offsets);
            }
    convoy_context_destroy(context);
}

int main(int argc, char **argv) {
    device_take_argument(&argc, &argv);
    const struct CMUnitTest tests[] = {
        SANDBOXED(layouts_may_coincide),
        SANDBOXED(a_gradient_may_be_expanded),
        SANDBOXED(the_bias_gradient_of_many_equal_terms_is_accurate),
        SANDBOXED(a_slice_may_start_at_an_odd_offset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
