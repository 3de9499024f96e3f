/* The scale, the bias, the residual and the activations, in every solver. */
#include "test/solvers/support/device.h"
#include "test/solvers/support/harness.h"
#include "test/solvers/support/layers.h"
#include "test/support/sandbox.h"

static void the_parts_apply_in_order(void **state) {
    (void)state;
    for (int i = 0; i < TYPICAL_LAYERS; i++)
        for (int in_place = 0; in_place < 2; in_place++)
            harness_check_passes(with_whole_epilogue(typical_layer(i), CONVOY_RELU),
                                 (struct conditions){.data = DATA_SMALL_INTEGERS,
                                                     .in_place = in_place,
                                                     .compiles = i == 0 && in_place});
}

static void each_activation_is_right_over_its_whole_range(void **state) {
    (void)state;
    for (enum convoy_activation activation = CONVOY_IDENTITY; activation <= CONVOY_HARD_SWISH; activation++) {
        for (int i = 0; i < TYPICAL_LAYERS; i++) {
            const convoy_problem layer = with_whole_epilogue(typical_layer(i), activation);
            harness_check(&layer, (struct conditions){.data = DATA_SWEEP, .in_place = i % 2});
        }
        for (enum convoy_dtype dtype = CONVOY_F16; dtype <= CONVOY_F64; dtype++) {
            const convoy_problem layer = with_whole_epilogue(in_dtype(typical_layer(0), dtype), activation);
            harness_check(&layer, (struct conditions){.data = DATA_SWEEP});
        }
    }
}

/* A plain layer is {batch, groups, in, out, height, width, filter, stride, pad}. */
static void positions_that_no_tap_reaches_get_the_epilogue(void **state) {
    (void)state;
    convoy_problem layers[] = {plain_layer((struct plain){2, 1, 6, 7, 4, 5, 3, 1, 5}),
                               plain_layer((struct plain){2, 1, 6, 7, 4, 5, 2, 3, 0}),
                               plain_layer((struct plain){2, 9, 1, 1, 4, 5, 2, 3, 0}),
                               plain_layer((struct plain){2, 1, 6, 7, 1, 2, 5, 1, 2})};
    layers[1].transposed = 1;
    layers[1].output_padding[0] = 4;
    for (size_t i = 0; i < sizeof layers / sizeof *layers; i++) {
        const convoy_problem layer = with_whole_epilogue(layers[i], CONVOY_SILU);
        harness_check_passes(layer, (struct conditions){0});
        harness_check_passes(in_dtype(layer, CONVOY_BF16), (struct conditions){.in_place = true});
    }
}

static void the_filter_gradient_of_an_empty_batch_is_the_residual(void **state) {
    (void)state;
    for (int i = 0; i < TYPICAL_LAYERS; i++) {
        convoy_problem layer = in_mix(in_pass(typical_layer(i), CONVOY_BACKWARD_FILTER), i);
        layer.batch = 0;
        layer.has_residual = 1;
        harness_check(&layer, (struct conditions){.in_place = i % 2});
    }
}

int main(int argc, char **argv) {
    device_take_argument(&argc, &argv);
    const struct CMUnitTest tests[] = {
        SANDBOXED(the_parts_apply_in_order),
        SANDBOXED(each_activation_is_right_over_its_whole_range),
        SANDBOXED(positions_that_no_tap_reaches_get_the_epilogue),
        SANDBOXED(the_filter_gradient_of_an_empty_batch_is_the_residual),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
