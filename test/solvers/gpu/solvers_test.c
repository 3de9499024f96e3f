/* Every GPU solver and configuration in every pass, on layers that end just past its tiles. Each build costs
 * the emulator a third of a second, so the types take turns; the slow tests have all of them. */
#include <string.h>

#include "base/arithmetic.h"
#include "context/gpu/vendors/cublas.h"
#include "test/solvers/gpu/takers.h"
#include "test/solvers/support/device.h"
#include "test/solvers/support/harness.h"
#include "test/solvers/support/layers.h"
#include "test/support/sandbox.h"

/* The recipes that are to run: a rewrite or none, around a solver in one configuration or in all. */
static struct { const char *rewrite, *solver, *configuration; } wanted;

static bool is_wanted(const struct recipe *recipe) {
    const struct step *leaf = &recipe->steps[recipe->count - 1];
    if (recipe->count != (wanted.rewrite ? 2 : 1)) return false;
    if (wanted.rewrite && strcmp(recipe->steps[0].solver->name, wanted.rewrite) != 0) return false;
    return strcmp(leaf->solver->name, wanted.solver) == 0 &&
           (!wanted.configuration || strcmp(leaf->configuration->name, wanted.configuration) == 0);
}

/* Fails unless such a recipe takes the layer. */
static void check(const char *rewrite, const char *solver, const char *configuration, convoy_problem layer,
                  struct conditions conditions) {
    static uint64_t seed;
    wanted.rewrite = rewrite;
    wanted.solver = solver;
    wanted.configuration = configuration;
    conditions.wants = is_wanted;
    conditions.seed = ++seed;
    harness_check(&layer, conditions);
}

static void check_passes(const char *rewrite, const char *solver, const char *configuration,
                         convoy_problem layer, struct conditions conditions) {
    for (enum convoy_pass pass = CONVOY_FORWARD; pass <= CONVOY_BACKWARD_FILTER; pass++)
        check(rewrite, solver, configuration, in_pass(layer, pass), conditions);
}

static const char *half_gemm(void) {
    return has_matrix_units(device_context(), CONVOY_F16) ? "gpu.matrix_gemm" : "gpu.gemm";
}

/* Two tiles each way, and a sum that goes round the stages and ends within a step. A plain layer is {batch,
 * groups, in, out, height, width, filter, stride, pad}. */
static convoy_problem layer_for_tile(const struct configuration *tile, enum convoy_pass pass,
                                     enum convoy_dtype dtype) {
    const int64_t length = tile->parameters[LENGTH];
    const int64_t breadth = tile->parameters[BREADTH] + 8;
    const int64_t summed = 3 * tile->parameters[STEP_BYTES] / (int64_t)dtype_size(dtype) / 2 + 8;
    const struct plain layers[] = {{2, 1, summed, breadth, 1, length / 2 + 3, 3, 1, 1},
                                   {2, 1, breadth, summed, 1, length / 2 + 3, 3, 1, 1},
                                   {2, 1, round_up(length / 3 + 1, 8), breadth, 1, summed + 30, 3, 1, 1}};
    return in_pass(in_dtype(line_layer(layers[pass]), dtype), pass);
}

static void check_tile(const char *solver, const struct configuration *tile, enum convoy_pass pass,
                       enum convoy_dtype dtype) {
    const convoy_problem layer = layer_for_tile(tile, pass, dtype);
    if (tile_takes(solver, tile, &layer))
        check(NULL, solver, tile->name, layer,
              (struct conditions){.data = DATA_SMALL_INTEGERS, .stays_aligned = true});
}

static void every_matrix_tile_is_right_in_every_pass(void **state) {
    (void)state;
    for (const struct configuration *tile = matrix_tiles; tile->name; tile++)
        for (enum convoy_pass pass = CONVOY_FORWARD; pass <= CONVOY_BACKWARD_FILTER; pass++)
            check_tile("gpu.matrix_gemm", tile, pass, CONVOY_F16);
}

static void bf16_and_tf32_are_right_in_every_pass(void **state) {
    (void)state;
    for (enum convoy_pass pass = CONVOY_FORWARD; pass <= CONVOY_BACKWARD_FILTER; pass++) {
        check_tile("gpu.matrix_gemm", matrix_tiles, pass, CONVOY_BF16);
        check_tile("gpu.tf32_gemm", &matrix_tiles[pass % 2], pass, CONVOY_F32);
    }
}

static void every_plain_tile_is_right(void **state) {
    (void)state;
    for (const struct configuration *tile = plain_tiles; tile->name; tile++)
        check_tile("gpu.gemm", tile, (enum convoy_pass)((tile - plain_tiles) % 3), CONVOY_F32);
    check_tile("gpu.gemm", plain_tiles, CONVOY_BACKWARD_DATA, CONVOY_F64);
}

/* From here on each plan also runs on unaligned tensors. */
static void the_gemm_takes_any_geometry_and_epilogue(void **state) {
    (void)state;
    convoy_problem layer = in_dtype(volume_layer((struct plain){2, 2, 24, 24, 5, 7, 3, 2, 1}, 3), CONVOY_F16);
    layer.dilation[1] = layer.filter_size[1] = 2;
    layer.stride[2] = 3;
    layer.pad_begin[2] = 4;
    const struct conditions conditions = {.constant_filter = true, .in_place = true};
    check_passes(NULL, half_gemm(), "128x32", with_whole_epilogue(layer, CONVOY_RELU6), conditions);
    layer =
        in_layout(in_mix(plain_layer((struct plain){2, 1, 19, 21, 4, 5, 3, 2, 1}), 8), CONVOY_CHANNELS_FIRST);
    layer.transposed = 1;
    check(NULL, half_gemm(), "128x32", with_whole_epilogue(layer, CONVOY_GELU), (struct conditions){0});
}

static void a_long_sum_is_split_as_far_as_the_workspace_allows(void **state) {
    (void)state;
    const convoy_problem layer =
        in_pass(in_dtype(plain_layer((struct plain){3, 1, 8, 24, 23, 29, 2, 1, 0}), CONVOY_F16),
                CONVOY_BACKWARD_FILTER);
    const size_t part = sizeof(float) * 8 * 24 * 2 * 2;
    for (size_t parts = 0; parts <= 3; parts += 3) {
        struct plan *plan = device_plan(&layer, half_gemm(), "128x32", parts * part);
        assert_int_equal(plan_workspace_size(plan), parts * part);
        plan_destroy(plan);
        check(NULL, half_gemm(), "128x32", layer,
              (struct conditions){.has_limit = true, .workspace_limit = parts * part});
    }
}

static void a_build_for_the_exact_shape_is_right(void **state) {
    (void)state;
    const convoy_problem layer =
        in_dtype(plain_layer((struct plain){2, 1, 24, 24, 6, 7, 3, 2, 1}), CONVOY_F16);
    const struct conditions conditions = {.compiles = true, .stays_aligned = true};
    check(NULL, "gpu.compiled", "best", in_pass(layer, CONVOY_BACKWARD_DATA), conditions);
    check(NULL, "gpu.compiled", "second", in_pass(layer, CONVOY_BACKWARD_FILTER), conditions);
}

static void depthwise_layers_are_right(void **state) {
    (void)state;
    const convoy_problem small =
        in_dtype(plain_layer((struct plain){2, 152, 1, 1, 5, 9, 3, 1, 1}), CONVOY_F16);
    check_passes(NULL, "gpu.depthwise", "4", with_whole_epilogue(small, CONVOY_RELU6),
                 (struct conditions){0});
    struct context one_unit = *device_context(); /* on which each thread has several strips */
    one_unit.gpu.compute_units = 1;
    check_passes(NULL, "gpu.depthwise", "4-coarse", small,
                 (struct conditions){.context = &one_unit, .constant_filter = true});
    const struct conditions aligned = {.data = DATA_SMALL_INTEGERS, .stays_aligned = true};
    const convoy_problem large = plain_layer((struct plain){1, 12, 1, 1, 6, 16, 9, 1, 4});
    check_passes(NULL, "gpu.depthwise", "7", large, aligned);
    check_passes(NULL, "gpu.depthwise", "7-coarse", large, aligned);
    const convoy_problem strided = plain_layer((struct plain){2, 11, 1, 1, 7, 12, 3, 2, 1});
    check_passes(NULL, "gpu.depthwise", "4", in_layout(strided, CONVOY_CHANNELS_FIRST), aligned);
}

/* Slabs of four groups, of two and of one; units that share a group; boxes that overhang, in several rounds.
 */
static void the_halo_kernels_are_right(void **state) {
    (void)state;
    if (!has_mma(device_context())) {
        print_message("skipped: they need mma.sync\n");
        skip();
    }
    static const struct plain layers[] = {{2, 8, 8, 8, 9, 11, 3, 1, 1},
                                          {1, 2, 16, 8, 13, 21, 3, 1, 0},
                                          {2, 1, 24, 40, 5, 7, 3, 1, 2},
                                          {1, 1, 64, 64, 3, 23, 3, 1, 1}};
    for (size_t i = 0; i < COUNT_OF(layers); i++) {
        convoy_problem layer =
            with_whole_epilogue(in_dtype(plain_layer(layers[i]), i == 1 ? CONVOY_BF16 : CONVOY_F16),
                                i % 2 ? CONVOY_RELU : CONVOY_SILU);
        layer.dilation[1] = i == 2 ? 3 : 1;
        check_passes(NULL, "gpu.halo", i == 1 ? NULL : "default", layer,
                     (struct conditions){.constant_filter = i % 2});
    }
    /* More boxes than blocks, so that each block has both its buffers in use. */
    struct context small = *device_context();
    small.gpu.compute_units = 1;
    const convoy_problem many = in_dtype(plain_layer((struct plain){10, 4, 8, 8, 4, 5, 3, 1, 1}), CONVOY_F16);
    check_passes(NULL, "gpu.halo", "default", many, (struct conditions){.context = &small});
}

/* Pixels in pairs, with an odd number of taps and an even one, and pixels alone. */
static void the_halo_kernels_take_first_layers(void **state) {
    (void)state;
    if (!has_mma(device_context())) {
        print_message("skipped: they need mma.sync\n");
        skip();
    }
    static const struct plain layers[] = {
        {2, 1, 3, 64, 23, 37, 7, 2, 3}, {1, 1, 4, 24, 13, 21, 4, 4, 1}, {2, 1, 5, 32, 7, 9, 3, 1, 1}};
    for (size_t i = 0; i < COUNT_OF(layers); i++) {
        convoy_problem layer = with_whole_epilogue(
            in_dtype(plain_layer(layers[i]), i == 1 ? CONVOY_BF16 : CONVOY_F16), CONVOY_RELU);
        layer.x_layout = i == 1 ? CONVOY_CHANNELS_FIRST : CONVOY_CHANNELS_LAST;
        layer.dilation[1] = i == 2 ? 2 : 1;
        const struct conditions conditions = {.constant_filter = i == 2, .one_nan = i == 0};
        check(NULL, "gpu.stem", NULL, layer, conditions);
        check(NULL, "gpu.stem", "default", in_pass(layer, CONVOY_BACKWARD_FILTER), conditions);
    }
}

static void winograd_is_right_in_one_round_and_in_several(void **state) {
    (void)state;
    const convoy_problem layer =
        with_whole_epilogue(plain_layer((struct plain){2, 1, 20, 18, 6, 9, 3, 1, 1}), CONVOY_RELU);
    check(NULL, "gpu.winograd", NULL, layer, (struct conditions){0});
    check(NULL, "gpu.winograd", "best", in_pass(layer, CONVOY_BACKWARD_DATA),
          (struct conditions){.constant_filter = true, .has_limit = true, .workspace_limit = 30000});
}

static void rewrites_are_right_in_one_round_and_in_several(void **state) {
    (void)state;
    const convoy_problem first_layer =
        in_dtype(plain_layer((struct plain){5, 1, 3, 24, 9, 11, 7, 2, 3}), CONVOY_F16);
    const convoy_problem channels_first =
        in_layout(in_dtype(plain_layer((struct plain){5, 1, 21, 24, 9, 11, 3, 1, 1}), CONVOY_F16),
                  CONVOY_CHANNELS_FIRST);
    for (int is_tight = 0; is_tight < 2; is_tight++) {
        struct conditions conditions = {
            .constant_filter = is_tight, .has_limit = is_tight, .workspace_limit = is_tight ? 50000 : 0};
        check_passes("gpu.layout", half_gemm(), "128x32", with_whole_epilogue(channels_first, CONVOY_RELU),
                     conditions);
        conditions.workspace_limit = 28000;
        check_passes("gpu.few_channels", half_gemm(), "128x32", first_layer, conditions);
        conditions.workspace_limit = 45000;
        check_passes("gpu.im2col", half_gemm(), "128x32", with_whole_epilogue(first_layer, CONVOY_SILU),
                     conditions);
    }
}

static void cublas_is_right(void **state) {
    (void)state;
    bool is_found = false;
    const char *absence = cublas_absence(device_context());
    const char *description = absence ? absence : cublas_describe(&is_found);
    if (!is_found) {
        print_message("skipped: %s\n", description);
        skip();
    }
    for (int i = 0; i < 6; i++) {
        convoy_problem layer =
            plain_layer((struct plain){i < 4 ? 3 : 1, i < 4 ? 1 : 2, 12, 20, 5, 7, 1, 1, 0});
        layer = in_layout(in_dtype(layer, i % 3 ? CONVOY_F16 : CONVOY_F32), (enum convoy_layout)(i % 2));
        layer.has_bias = layer.has_residual = i / 2 == 1;
        check_passes(NULL, "gpu.cublas", NULL, layer, (struct conditions){.constant_filter = i == 1});
    }
    check_passes("gpu.im2col", "gpu.cublas", NULL, in_dtype(typical_layer(4), CONVOY_F16),
                 (struct conditions){0});
}

static void the_naive_solver_is_right(void **state) {
    (void)state;
    for (int i = 0; i < TYPICAL_LAYERS; i += 4)
        check_passes(NULL, "gpu.naive", NULL, with_whole_epilogue(in_mix(typical_layer(i), i), CONVOY_GELU),
                     (struct conditions){0});
}

/* So that a new one cannot go without a test. TF32 shares its tiles with f16. */
static void every_configuration_that_the_device_has_was_reached(void **state) {
    (void)state;
    for (const struct solver *const *row = solver_table; *row; row++) {
        const struct solver *solver = *row;
        if (!is_gpu_solver(solver) || solver->traits & (TRAIT_TF32 | TRAIT_NONDETERMINISTIC)) continue;
        if (strstr("gpu.halo gpu.stem", solver->name) && !has_mma(device_context())) continue;
        if (strstr(solver->name, "wgmma")) continue; /* wgmma_test.c walks its configurations */
        for (const struct configuration *each = solver->configurations; each->name; each++) {
            if (harness_coverage(solver, each) > 0) continue;
            if (solver->configurations == matrix_tiles) {
                const convoy_problem layer = layer_for_tile(each, CONVOY_FORWARD, CONVOY_F16);
                if (!tile_takes(solver->name, each, &layer)) continue;
            }
            fail_msg("%s never ran in %s", solver->name, each->name);
        }
    }
}

int main(int argc, char **argv) {
    if (!device_require(argc, argv)) return 2;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_matrix_tile_is_right_in_every_pass),
        cmocka_unit_test(bf16_and_tf32_are_right_in_every_pass),
        cmocka_unit_test(every_plain_tile_is_right),
        cmocka_unit_test(the_gemm_takes_any_geometry_and_epilogue),
        cmocka_unit_test(a_long_sum_is_split_as_far_as_the_workspace_allows),
        cmocka_unit_test(a_build_for_the_exact_shape_is_right),
        cmocka_unit_test(depthwise_layers_are_right),
        cmocka_unit_test(the_halo_kernels_are_right),
        cmocka_unit_test(the_halo_kernels_take_first_layers),
        cmocka_unit_test(winograd_is_right_in_one_round_and_in_several),
        cmocka_unit_test(rewrites_are_right_in_one_round_and_in_several),
        cmocka_unit_test(cublas_is_right),
        cmocka_unit_test(the_naive_solver_is_right),
        cmocka_unit_test(every_configuration_that_the_device_has_was_reached),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
