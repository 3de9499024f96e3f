/* Faults on the stand-in GPUs. Few solvers take part, since the emulator must build each kernel. */
#include <stdlib.h>

#include "test/faults/sweep.h"

static void sweep_memory_and_driver(struct sweep sweep) {
    sweep.kind = FAULT_ALLOCATION;
    sweep_run(&sweep);
    sweep.kind = FAULT_DRIVER;
    sweep_run(&sweep);
}

static void anything_may_fail_in_a_search_or_a_hit(void **state) {
    (void)state;
    setenv("CONVOY_SOLVERS", "gpu.naive,gpu.gemm", 1);
    struct sweep sweep = {tour_plan, .layer = tiny_layer(CONVOY_FORWARD), {device_text(0)}, "find-db.sqlite"};
    sweep.layer.batch = 1;
    sweep_memory_and_driver(sweep);
    sweep.forget = NULL;
    sweep_memory_and_driver(sweep);
}

static void anything_may_fail_in_a_call_with_its_own_workspace(void **state) {
    (void)state;
    setenv("CONVOY_FIND_MODE", "FAST", 1);
    convoy_problem layer = tiny_layer(CONVOY_BACKWARD_FILTER);
    layer.x_layout = layer.y_layout = CONVOY_CHANNELS_FIRST;
    sweep_memory_and_driver((struct sweep){tour_convolve, .layer = layer, .devices = {device_text(0)}});
}

static void any_file_operation_may_fail_in_the_kernel_cache(void **state) {
    (void)state;
    setenv("CONVOY_SOLVERS", "gpu.naive", 1);
    SWEEP(tour_plan, FAULT_FILE, tiny_layer(CONVOY_FORWARD), {device_text(0)}, .forget = "kernels");
    SWEEP(tour_plan, FAULT_ALLOCATION, tiny_layer(CONVOY_FORWARD), {device_text(0)}, .forget = "kernels");
    SWEEP(tour_plan, FAULT_FILE, tiny_layer(CONVOY_FORWARD), .devices = {device_text(0)});
}

static void anything_may_fail_in_a_group(void **state) {
    (void)state;
    setenv("CONVOY_SOLVERS", "cpu.naive,gpu.naive", 1);
    setenv("CONVOY_FIND_MODE", "FAST", 1);
    struct sweep sweep = {tour_group, .layer = tiny_layer(CONVOY_FORWARD),
                          .devices = {device_text(0), device_text(1), "cpu"}};
    sweep_memory_and_driver(sweep);
    sweep.layer.pass = CONVOY_BACKWARD_FILTER;
    sweep_memory_and_driver(sweep);
    sweep.devices[2] = NULL; /* now NCCL sums */
    sweep_memory_and_driver(sweep);
}

static void anything_may_fail_in_a_graph(void **state) {
    (void)state;
    setenv("CONVOY_SOLVERS", "gpu.naive", 1);
    setenv("CONVOY_FIND_MODE", "FAST", 1);
    sweep_memory_and_driver(
        (struct sweep){tour_graph, .layer = tiny_layer(CONVOY_FORWARD), .devices = {device_text(0)}});
}

int main(int count, char **arguments) {
    if (!rig_open(count, arguments)) return 1;
    if (count > 2) cmocka_set_test_filter(arguments[2]);
    const struct CMUnitTest tests[] = {
        ON_GPU(anything_may_fail_in_a_search_or_a_hit),
        ON_GPU(anything_may_fail_in_a_call_with_its_own_workspace),
        ON_GPU(any_file_operation_may_fail_in_the_kernel_cache),
        ON_GPU(anything_may_fail_in_a_group),
        ON_GPU(anything_may_fail_in_a_graph),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
