/* What decides the speed of the matrix tiles, as the emulator counts it. A main loop's counts are the
 * difference between a longer sum and a shorter one. */
#include <string.h>

#include "test/solvers/gpu/takers.h"
#include "test/solvers/support/device.h"
#include "test/solvers/support/layers.h"
#include "test/stand-in/emulator/emulator.h"
#include "test/support/sandbox.h"

/* Destroys the plan. */
static struct emulator_counters count_plan(struct plan *plan) {
    assert_non_null(plan);
    assert_ok(plan_load(plan, device_context()));
    emulator_start_counting();
    assert_ok(device_run_on_zeros(plan));
    plan_destroy(plan);
    return emulator_stop_counting();
}

/* A single tile, with two taps and no padding. False if the device has no such tile. */
static bool count_run(const char *solver, const struct configuration *tile, enum convoy_pass pass,
                      enum convoy_dtype dtype, int64_t terms, struct emulator_counters *counters) {
    const int64_t length = tile->parameters[LENGTH];
    const int64_t breadth = tile->parameters[BREADTH];
    const struct plain layers[] = {{1, 1, terms / 2, breadth, 1, 2 * length, 2, 2, 0},
                                   {1, 1, breadth, terms / 2, 1, length, 2, 1, 0},
                                   {1, 1, length / 2, breadth, 1, 2 * terms, 2, 2, 0}};
    convoy_problem layer = in_pass(in_dtype(line_layer(layers[pass]), dtype), pass);
    layer.has_bias = 0;
    if (!tile_takes(solver, tile, &layer)) return false;
    *counters = count_plan(device_plan(&layer, solver, tile->name, 0));
    return true;
}

static int faults;

static void check_main_loop(const char *solver, const struct configuration *tile, enum convoy_pass pass,
                            enum convoy_dtype dtype) {
    const int64_t terms = 2 * tile->parameters[STEP_BYTES] / (int64_t)dtype_size(dtype);
    struct emulator_counters shorter;
    struct emulator_counters longer;
    if (!count_run(solver, tile, pass, dtype, terms, &shorter) ||
        !count_run(solver, tile, pass, dtype, 2 * terms, &longer))
        return;
#define MORE(counter) ((long long)(longer.counter - shorter.counter))
    const double reuse = (double)MORE(matrix_instructions) / (double)MORE(shared_loads);
    const bool is_square = tile->parameters[LENGTH] == 128 && tile->parameters[BREADTH] == 128;
    const bool is_sound = MORE(bank_conflicts) == 0 && MORE(global_loads) > 0 && longer.narrow_loads == 0 &&
                          longer.scattered_loads == 0 && reuse > 0 && (!is_square || reuse >= 2);
    if (is_square || !is_sound)
        print_message(
            "%s %s, %s: %.2f matrix instructions a shared load, %lld bank conflicts, %lld narrow and "
            "%lld scattered global loads\n",
            name_of(dtype_names, dtype), tile->name, name_of(pass_names, pass), reuse, MORE(bank_conflicts),
            (long long)longer.narrow_loads, (long long)longer.scattered_loads);
    faults += !is_sound;
}

static void main_loops_meet_in_no_bank_and_load_whole_sectors(void **state) {
    (void)state;
    faults = 0;
    assert_true(has_matrix_units(device_context(), CONVOY_F16));
    for (const struct configuration *tile = matrix_tiles; tile->name; tile++)
        for (enum convoy_pass pass = CONVOY_FORWARD; pass <= CONVOY_BACKWARD_FILTER; pass++)
            if (tile->parameters[PARTS_FACTOR] == 1)
                check_main_loop("gpu.matrix_gemm", tile, pass, CONVOY_F16);
    assert_int_equal(faults, 0);
}

/* bf16 moves the same bytes as f16. Quick runs take only the square tile, since these builds serve no other
 * test. */
static bool takes_all_tiles;

static void those_of_tf32_do_too(void **state) {
    (void)state;
    faults = 0;
    for (const struct configuration *tile = matrix_tiles; tile->name; tile++)
        for (enum convoy_pass pass = CONVOY_FORWARD; pass <= CONVOY_BACKWARD_FILTER; pass++)
            if (takes_all_tiles || strcmp(tile->name, "128x128") == 0)
                check_main_loop("gpu.tf32_gemm", tile, pass, CONVOY_F32);
    assert_int_equal(faults, 0);
}

/* Its lines are 12 positions long, so the eight rows of a fragment often lie in two. */
static void a_halo_box_meets_in_no_bank(void **state) {
    (void)state;
    if (!has_mma(device_context())) {
        print_message("skipped: the halo kernels need mma.sync\n");
        skip();
    }
    convoy_problem layer = in_dtype(plain_layer((struct plain){1, 1, 64, 64, 4, 12, 3, 1, 1}), CONVOY_F16);
    layer.has_bias = 0;
    layer = in_pass(layer, CONVOY_BACKWARD_FILTER);
    const struct emulator_counters counters =
        count_plan(device_plan(&layer, "gpu.halo", "default", SIZE_MAX));
    assert_true(counters.matrix_instructions >= 4 * counters.shared_loads && counters.shared_loads > 0);
    assert_int_equal(counters.bank_conflicts + counters.narrow_loads + counters.scattered_loads, 0);
}

int main(int argc, char **argv) {
    if (!device_require(argc, argv)) return 2;
    takes_all_tiles = argc > 2 && strcmp(argv[2], "all") == 0;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(main_loops_meet_in_no_bank_and_load_whole_sectors),
        cmocka_unit_test(those_of_tf32_do_too),
        cmocka_unit_test(a_halo_box_meets_in_no_bank),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
