/* The solvers on wgmma: every tile, any geometry, and, on the stand-in, that the usual mistakes are caught.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "solvers/gpu/engine/kernel.h"
#include "test/solvers/support/device.h"
#include "test/solvers/support/harness.h"
#include "test/solvers/support/layers.h"
#include "test/support/sandbox.h"

enum { ROWS, COLUMNS }; /* of a configuration's parameters */

static const char *wanted_tile;

static bool is_wanted(const struct recipe *recipe) {
    return strcmp(recipe->steps[0].configuration->name, wanted_tile) == 0;
}

static const char *solver_for(const convoy_problem *layer) {
    return layer->dtype == CONVOY_F32 ? "gpu.wgmma_tf32_gemm" : "gpu.wgmma_gemm";
}

/* On two compute units, so that a block has several tasks and its ring goes round. */
static struct context small_device(void) {
    if (device_context()->device.backend != BACKEND_CUDA || device_context()->gpu.capability != 90) {
        print_message("skipped: wgmma needs sm_90\n");
        skip();
    }
    struct context small = *device_context();
    small.gpu.compute_units = 2;
    small.flags.allow_tf32 = true;
    return small;
}

/* Fails unless the tile takes the layer. */
static void check(const char *tile, convoy_problem layer, struct conditions conditions) {
    static uint64_t seed;
    const struct context small = small_device();
    wanted_tile = tile;
    if (!conditions.context) conditions.context = &small;
    conditions.only = solver_for(&layer);
    conditions.wants = is_wanted;
    conditions.no_rewrites = true;
    conditions.seed = ++seed;
    harness_check(&layer, conditions);
}

static void check_passes(const char *tile, convoy_problem layer, struct conditions conditions) {
    for (enum convoy_pass pass = CONVOY_FORWARD; pass <= CONVOY_BACKWARD_FILTER; pass++)
        check(tile, in_pass(layer, pass), conditions);
}

/* Three tiles of rows and two of columns, with a last strip that is cut short. A plain layer is {batch,
 * groups, in, out, height, width, filter, stride, pad}. */
static convoy_problem layer_for_tile(const struct configuration *tile, enum convoy_pass pass,
                                     enum convoy_dtype dtype) {
    const int64_t rows = tile->parameters[ROWS], columns = tile->parameters[COLUMNS] + 8,
                  summed = 128 / (int64_t)dtype_size(dtype) + 8;
    const struct plain layers[] = {{2, 1, summed, columns, 1, rows + 3, 3, 1, 1},
                                   {2, 1, columns, summed, 1, rows + 3, 3, 1, 1},
                                   {2, 1, rows / 2 + 8, columns, 1, 2 * summed, 3, 1, 1}};
    return in_pass(in_dtype(line_layer(layers[pass]), dtype), pass);
}

static bool takes_all_types;

static void every_tile_is_right_in_every_pass(void **state) {
    (void)state;
    static const enum convoy_dtype types[] = {CONVOY_F16, CONVOY_F32, CONVOY_BF16};
    int turn = 0;
    for (const struct configuration *tile = solver_named("gpu.wgmma_gemm")->configurations; tile->name;
         tile++, turn++)
        for (enum convoy_pass pass = CONVOY_FORWARD;
             pass <= (tile->parameters[COLUMNS] > 128 ? CONVOY_BACKWARD_DATA : CONVOY_BACKWARD_FILTER);
             pass++)
            for (int i = 0; i < (takes_all_types ? 3 : 1); i++)
                check(tile->name, layer_for_tile(tile, pass, types[(turn + pass + i) % 3]),
                      (struct conditions){.data = DATA_SMALL_INTEGERS, .stays_aligned = true});
}

/* From here on each plan also runs on unaligned tensors. */
static void any_geometry_and_epilogue_is_right(void **state) {
    (void)state;
    convoy_problem layer = in_dtype(volume_layer((struct plain){2, 2, 64, 64, 4, 7, 2, 2, 1}, 3), CONVOY_F16);
    layer.dilation[1] = 2;
    layer.stride[2] = layer.filter_size[2] = 3;
    layer.pad_begin[2] = 4;
    check_passes("128x64", with_whole_epilogue(layer, CONVOY_RELU6),
                 (struct conditions){.constant_filter = true, .in_place = true});
    layer = plain_layer((struct plain){3, 1, 12, 20, 5, 6, 3, 2, 1});
    layer.transposed = 1;
    layer.w_layout = CONVOY_CHANNELS_FIRST;
    check_passes("128x64", with_whole_epilogue(layer, CONVOY_GELU), (struct conditions){.allows_tf32 = true});
}

static void phases_without_a_tap_get_only_the_epilogue(void **state) {
    (void)state;
    const convoy_problem layer =
        in_dtype(plain_layer((struct plain){2, 1, 24, 40, 9, 7, 1, 2, 0}), CONVOY_F16);
    check_passes("128x64", with_whole_epilogue(layer, CONVOY_RELU),
                 (struct conditions){.stays_aligned = true});
}

static void a_long_sum_is_folded_or_split(void **state) {
    (void)state;
    const convoy_problem layer =
        in_dtype(line_layer((struct plain){1, 1, 72, 72, 1, 1100, 9, 8, 0}), CONVOY_F16);
    const convoy_problem gradient =
        in_pass(in_dtype(line_layer((struct plain){2, 1, 8, 8, 1, 600, 2, 1, 0}), CONVOY_F16),
                CONVOY_BACKWARD_FILTER);
    for (size_t limit = 0; limit <= 1 << 20; limit += 1 << 20) {
        const struct conditions conditions = {
            .context = device_context(), .has_limit = true, .workspace_limit = limit};
        check("128x64", layer, conditions);
        check("128x64", gradient, conditions);
    }
    struct plan *plan = device_plan(&gradient, "gpu.wgmma_gemm", "128x64", SIZE_MAX);
    assert_true(plan_workspace_size(plan) > 0);
    plan_destroy(plan);
}

int main(int argc, char **argv) {
    if (!device_require(argc, argv)) return 2;
    takes_all_types = argc > 2 && strcmp(argv[2], "all") == 0;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_tile_is_right_in_every_pass),
        cmocka_unit_test(any_geometry_and_epilogue_is_right),
        cmocka_unit_test(phases_without_a_tap_get_only_the_epilogue),
        cmocka_unit_test(a_long_sum_is_folded_or_split),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
