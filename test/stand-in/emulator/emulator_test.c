/* The emulator runs a sound kernel, stops each kind of unsound one, and counts what it says it does. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "test/stand-in/emulator/emulator.h"
#include "test/support/sandbox.h"

enum { THREADS = 64, FLOATS = 8 * THREADS, DEVICE_ADDRESS = 1 << 20 };

struct job {
    uintptr_t data;
    int step;
};

static float data[FLOATS];

/* `body` knows its thread as `t`, and the job's fields by their names. */
static struct emulator_outcome run(const char *architecture, const char *body, int step) {
    char *source = NULL;
    assert_true(asprintf(&source,
                         "struct job { float *data; int step; };\n"
                         "KERNEL(test, struct job, 64, 1) {\n"
                         "    __attribute__((unused)) int t = thread_index(), step = arguments.step;\n"
                         "    __attribute__((unused)) float *data = arguments.data;\n%s }",
                         body) > 0);
    const struct emulator_image image = emulator_compile(source, architecture, NULL, 0);
    free(source);
    if (!image.bytes) fail_msg("%s", image.log);
    struct emulator_module *module = emulator_load(image.bytes, architecture);
    free(image.bytes);
    assert_non_null(module);
    for (int i = 0; i < FLOATS; i++) data[i] = (float)i;
    const struct emulator_region region = {DEVICE_ADDRESS, sizeof data, data};
    const struct emulator_launch launch = {
        emulator_find(module, "test"),       {1, 1, 1}, THREADS,          sizeof data,
        &(struct job){DEVICE_ADDRESS, step}, &region,   .region_count = 1};
    const struct emulator_outcome outcome = emulator_run(&launch);
    emulator_unload(module);
    return outcome;
}

static void threads_meet_only_across_a_barrier(void **state) {
    (void)state;
    static const char reverse[] = "store_shared(4 * t, 4, load_global(data + t, 4, true));"
                                  "if (step) barrier();"
                                  "store_global(data + t, 4, load_shared(4 * (63 - t), 4));";
    static const char *const architectures[] = {"sm_90", "gfx942"};
    for (int i = 0; i < 2; i++) {
        assert_int_equal(run(architectures[i], reverse, 1).fault, EMULATOR_NO_FAULT);
        for (int t = 0; t < THREADS; t++) assert_true(data[t] == (float)(THREADS - 1 - t));
        assert_int_equal(run(architectures[i], reverse, 0).fault, EMULATOR_RACE);
    }
}

static void a_copy_lands_only_when_it_is_waited_for(void **state) {
    (void)state;
    static const char copy[] = "copy_start(16 * t, data + 256 + 4 * t, t > 0, false);"
                               "copies_commit(); copies_commit(); copies_wait(step);"
                               "store_global(data + 4 * t, 16, load_shared(16 * t, 16));";
    assert_int_equal(run("sm_80", copy, 1).fault, EMULATOR_NO_FAULT);
    assert_true(data[3] == 0 && data[4] == 260);
    assert_int_equal(run("sm_80", copy, 2).fault, EMULATOR_RACE);
}

static void addresses_must_be_inside_and_aligned(void **state) {
    (void)state;
    static const char *const accesses[] = {"load_global((char *)data + step, 16, true);",
                                           "store_global((char *)data + step, 16, (struct chunk){{0}});",
                                           "if (t == 0) load_shared(step, 16);"};
    for (int i = 0; i < 3; i++) {
        assert_int_equal(run("sm_90", accesses[i], sizeof data - 16).fault, EMULATOR_NO_FAULT);
        assert_int_equal(run("sm_90", accesses[i], sizeof data).fault, EMULATOR_ILLEGAL_ADDRESS);
        assert_int_equal(run("sm_90", accesses[i], -16).fault, EMULATOR_ILLEGAL_ADDRESS);
        assert_int_equal(run("sm_90", accesses[i], 8).fault, EMULATOR_MISALIGNED_ADDRESS);
    }
}

static void all_threads_must_reach_a_barrier_and_all_lanes_an_instruction(void **state) {
    (void)state;
    assert_int_equal(run("sm_90", "if (t < step) barrier();", 32).fault, EMULATOR_DIVERGENCE);
    assert_int_equal(run("sm_90", "if (t < step) load_matrices(0, false);", 32).fault, EMULATOR_NO_FAULT);
    assert_int_equal(run("sm_90", "if (t < step) load_matrices(0, false);", 33).fault, EMULATOR_DIVERGENCE);
}

/* Each element of A is `step`, and each of B is 1. Returns what becomes of a sum. */
static float multiply_into(const char *architecture, const char *sum, int half) {
    char body[512];
    (void)snprintf(body, sizeof body,
                   "unsigned a[8], b[8]; float sums[8];"
                   "for (int i = 0; i < 8; i++) a[i] = step * 0x10001U, b[i] = 0x3C003C00, sums[i] = %s;"
                   "multiply_f16(sums, a, b); store_float(data + t, sums[0]);",
                   sum);
    assert_int_equal(run(architecture, body, half).fault, EMULATOR_NO_FAULT);
    return data[0];
}

/* Sixteen products, where the last place of the sum so far is 1. */
static void mma_cuts_off_its_terms_and_their_sum(void **state) {
    (void)state;
    enum { EIGHTH = 0x3000, QUARTER = 0x3400, SEVEN_SIXTEENTHS = 0x3700, NEGATIVE = 0x8000 };
    assert_true(multiply_into("sm_90", "0x1p23F", EIGHTH) == 0x1p23F);
    assert_true(multiply_into("sm_90", "0x1p23F", QUARTER) == 0x1p23F + 4);
    assert_true(multiply_into("sm_90", "0x1p23F", SEVEN_SIXTEENTHS) == 0x1p23F + 4);
    assert_true(multiply_into("sm_80", "0x1p23F", SEVEN_SIXTEENTHS) == 0x1p23F);
    assert_true(multiply_into("gfx942", "0x1p23F", SEVEN_SIXTEENTHS) == 0x1p23F + 7);
    assert_true(multiply_into("sm_90", "0x1p24F - 1", QUARTER) == 0x1p24F + 2);
    assert_true(multiply_into("sm_90", "1 - 0x1p24F", NEGATIVE | QUARTER) == -0x1p24F - 2);
}

static void only_gfx90a_takes_subnormal_inputs_for_zero(void **state) {
    (void)state;
    enum { LEAST_NORMAL = 0x400 };
    assert_true(multiply_into("gfx90a", "0", LEAST_NORMAL) == 0x1p-10F);
    assert_true(multiply_into("gfx90a", "0", LEAST_NORMAL / 2) == 0);
    assert_true(multiply_into("gfx942", "0", LEAST_NORMAL / 2) == 0x1p-11F);
    assert_true(multiply_into("sm_90", "0", LEAST_NORMAL / 2) == 0x1p-11F);
}

static struct emulator_counters count_with_step(int step) {
    emulator_start_counting();
    assert_int_equal(
        run("sm_90", "store_shared(4 * t * step, 4, load_global(data + t * step, 4, true));", step).fault,
        EMULATOR_NO_FAULT);
    return emulator_stop_counting();
}

static void conflicts_and_scattered_loads_are_counted_for_each_warp(void **state) {
    (void)state;
    const struct emulator_counters dense = count_with_step(1);
    assert_true(dense.global_loads == 2 && dense.narrow_loads == 2 && dense.shared_stores == 2);
    assert_true(dense.scattered_loads == 0 && dense.bank_conflicts == 0);
    assert_int_equal(count_with_step(3).bank_conflicts, 0);
    const struct emulator_counters sparse = count_with_step(4);
    assert_int_equal(sparse.scattered_loads, 2);
    assert_int_equal(sparse.bank_conflicts, 2 * 3);
}

static void an_image_must_be_whole_and_for_the_architecture(void **state) {
    (void)state;
    const struct emulator_image image = emulator_compile("", "sm_90", NULL, 0);
    assert_null(emulator_load(image.bytes, "sm_80"));
    ((char *)image.bytes)[image.size - 1] ^= 1;
    assert_null(emulator_load(image.bytes, "sm_90"));
    free(image.bytes);
    const struct emulator_image broken = emulator_compile("int x = missing;", "sm_90", NULL, 0);
    assert_true(!broken.bytes && strstr(broken.log, "missing"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_meet_only_across_a_barrier),
        cmocka_unit_test(a_copy_lands_only_when_it_is_waited_for),
        cmocka_unit_test(addresses_must_be_inside_and_aligned),
        cmocka_unit_test(all_threads_must_reach_a_barrier_and_all_lanes_an_instruction),
        cmocka_unit_test(mma_cuts_off_its_terms_and_their_sum),
        cmocka_unit_test(only_gfx90a_takes_subnormal_inputs_for_zero),
        cmocka_unit_test(conflicts_and_scattered_loads_are_counted_for_each_warp),
        cmocka_unit_test(an_image_must_be_whole_and_for_the_architecture),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
