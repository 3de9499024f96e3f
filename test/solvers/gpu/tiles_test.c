/* Every matrix tile in both half types and every pass, on a layer that has all that a real one may have. */
#include "base/arithmetic.h"
#include "test/solvers/gpu/takers.h"
#include "test/solvers/support/device.h"
#include "test/solvers/support/harness.h"
#include "test/solvers/support/layers.h"
#include "test/support/sandbox.h"

enum { GROUPS = 2, BATCH = 2, LINES = 7, FILTER = 3, STRIDE = 2 };

/* Each group has two tiles each way, in the backward data pass in every phase of the stride. A step of the
 * sum spans taps, and the last one is cut short. */
static convoy_problem layer_for_tile(const struct configuration *tile, enum convoy_pass pass) {
    const int64_t length = tile->parameters[LENGTH];
    const int64_t breadth = tile->parameters[BREADTH] + 8;
    const int64_t width = STRIDE * (length / (BATCH * (LINES / STRIDE)) + 1) + 1;
    const int64_t channels = round_up(length / (FILTER * FILTER) + 1, 8);
    const struct plain layers[] = {{BATCH, GROUPS, 40, breadth, LINES, width, FILTER, STRIDE, 1},
                                   {BATCH, GROUPS, breadth, 72, LINES, width, FILTER, STRIDE, 1},
                                   {BATCH, GROUPS, channels, breadth, LINES, 69, FILTER, STRIDE, 1}};
    return with_whole_epilogue(in_pass(plain_layer(layers[pass]), pass), CONVOY_LEAKY_RELU);
}

static const struct configuration *wanted;

static bool is_wanted(const struct recipe *recipe) { return recipe->steps[0].configuration == wanted; }

static void check_tiles(enum convoy_dtype dtype) {
    uint64_t seed = 0;
    for (wanted = matrix_tiles; wanted->name; wanted++)
        for (enum convoy_pass pass = CONVOY_FORWARD; pass <= CONVOY_BACKWARD_FILTER; pass++) {
            const convoy_problem layer = in_dtype(layer_for_tile(wanted, pass), dtype);
            if (!tile_takes("gpu.matrix_gemm", wanted, &layer)) continue;
            harness_check(&layer, (struct conditions){.seed = ++seed,
                                                      .data = DATA_SMALL_INTEGERS,
                                                      .only = "gpu.matrix_gemm",
                                                      .wants = is_wanted,
                                                      .no_rewrites = true,
                                                      .stays_aligned = true});
        }
}

static void every_tile_is_right_in_f16(void **state) { (void)state, check_tiles(CONVOY_F16); }

static void every_tile_is_right_in_bf16(void **state) { (void)state, check_tiles(CONVOY_BF16); }

int main(int argc, char **argv) {
    if (!device_require(argc, argv)) return 2;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_tile_is_right_in_f16),
        cmocka_unit_test(every_tile_is_right_in_bf16),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
