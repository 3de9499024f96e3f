/* Faults that are planted in the kernels' real source fail on the stand-ins. So their tests would show one.
 */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "context/gpu/runtime.h"
#include "solvers/gpu/engine/plan.h"
#include "test/solvers/support/device.h"
#include "test/solvers/support/layers.h"
#include "test/stand-in/control.h"
#include "test/support/gpu.h"
#include "test/support/sandbox.h"

struct fault {
    const char *solver, *configuration, *entry;
    enum convoy_pass pass;
    struct plain layer; /* {batch, groups, in, out, height, width, filter, stride, pad} */
    const char *sound, *faulty;
    bool needs_cuda;
};

static convoy_status run_with(const struct fault *fault, const char *replacement) {
    const enum convoy_dtype dtype = strstr(fault->solver, "tf32") ? CONVOY_F32 : CONVOY_F16;
    const convoy_problem layer = in_pass(in_dtype(plain_layer(fault->layer), dtype), fault->pass);
    struct plan *plan =
        device_plan(&layer, fault->solver, fault->configuration, strstr(fault->entry, "gemm") ? 0 : SIZE_MAX);
    assert_non_null(plan);
    struct kernel *kernel = ((struct gpu_plan *)plan)->kernels.items;
    while (strcmp(kernel->source->entry, fault->entry) != 0 || strstr(kernel->options, "IS_VECTOR=0"))
        kernel++;
    struct gpu_source source = *kernel->source;
    const char *at = strstr(source.text, fault->sound);
    if (!at) fail_msg("%s no longer has \"%s\"", source.file, fault->sound);
    char *text = memory_format("%.*s%s%s", (int)(at - source.text), source.text, replacement,
                               at + strlen(fault->sound));
    source.text = text;
    kernel->source = &source;
    assert_ok(plan_load(plan, device_context()));
    const convoy_status status = device_run_on_zeros(plan);
    plan_destroy(plan);
    memory_free(text);
    return status;
}

/* It would wait for ever for registers that no warpgroup has to give. */
static void a_kernel_with_too_few_registers_is_not_loaded(void **state) {
    (void)state;
    if (device_context()->device.backend != BACKEND_CUDA) {
        print_message("only CUDA's kernels trade registers\n");
        skip();
    }
    struct gpu_source source = increment_source;
    source.least_registers = WGMMA_REGISTERS + 8;
    const struct gpu_kernel *kernel = NULL;
    assert_error(gpu_kernel_load(device_context(), &source, "", &kernel), CONVOY_UNSUPPORTED,
                 "with 168 registers, but needs 176");
}

static void plant(const struct fault *faults, size_t count) {
    const enum backend backend = device_context()->device.backend;
    const struct stand_in_control *control = dlsym(runtime_of(backend)->driver.handle, "stand_in_control");
    for (const struct fault *fault = faults; fault < faults + count; fault++) {
        if (fault->needs_cuda && backend != BACKEND_CUDA) continue;
        if (fault == faults || fault->solver != fault[-1].solver ||
            fault->configuration != fault[-1].configuration || fault->pass != fault[-1].pass)
            assert_ok(run_with(fault, fault->sound));
        if (run_with(fault, fault->faulty) != CONVOY_DEVICE_FAILURE)
            fail_msg("\"%s\" went unseen", fault->faulty);
        control->reset();
    }
}

#define GEMM(pass) \
    "gpu.matrix_gemm", "128x32", "gemm", pass, { 2, 1, 24, 24, 5, 7, 3, 1, 1 }
#define DEPTHWISE(entry, pass) \
    "gpu.depthwise", "4", entry, pass, { 1, 16, 1, 1, 5, 7, 3, 1, 1 }

static void a_missing_barrier_or_wait_fails(void **state) {
    (void)state;
    static const struct fault faults[] = {
        {GEMM(CONVOY_FORWARD), "copies_wait(STAGES - 2);\n#endif\n    barrier();",
         "copies_wait(STAGES - 2);\n#endif", false},
        {GEMM(CONVOY_FORWARD), "copies_wait(STAGES - 2);", "copies_wait(STAGES - 1);", true},
        {GEMM(CONVOY_BACKWARD_FILTER), "stage_sums(sums, first_row);\n        barrier();",
         "stage_sums(sums, first_row);", false},
        {DEPTHWISE("depthwise_gradient", CONVOY_BACKWARD_FILTER), "if (j > 0) barrier();", "", false},
    };
    plant(faults, COUNT_OF(faults));
}

static void an_access_past_the_end_fails(void **state) {
    (void)state;
    static const struct fault faults[] = {
        {GEMM(CONVOY_FORWARD), "further < task->columns", "further <= task->columns", false},
        {GEMM(CONVOY_BACKWARD_DATA), "number < walk->rows", "number <= walk->rows", false},
        {DEPTHWISE("depthwise", CONVOY_FORWARD), "position < (unsigned)axis", "position <= (unsigned)axis",
         false},
    };
    plant(faults, COUNT_OF(faults));
}

#define WGMMA(solver, tile, pass) \
    solver, tile, "wgmma_gemm", pass, { 1, 1, 72, 72, 3, 45, 3, 1, 1 }
#define FORWARD WGMMA("gpu.wgmma_gemm", "128x64", CONVOY_FORWARD)
#define PAIR WGMMA("gpu.wgmma_gemm", "128x128-pair", CONVOY_FORWARD)
#define TRANSPOSED WGMMA("gpu.wgmma_tf32_gemm", "128x64", CONVOY_BACKWARD_DATA)

static void a_wrong_phase_or_count_fails(void **state) {
    (void)state;
    static const struct fault faults[] = {
        {FORWARD, "cursor->stage), cursor->parity)", "cursor->stage), cursor->parity ^ 1)", true},
        {FORWARD, "cursor.parity ^ 1", "cursor.parity", true},
        {FORWARD, "cursor->parity ^= 1;", "", true},
        {FORWARD, "(filled, STAGE_BYTES)", "(filled, ROWS * LINE_BYTES)", true},
        {FORWARD, "(filled, STAGE_BYTES)", "(filled, STAGE_BYTES + 16)", true},
        {FORWARD, "products_wait(1);", "products_wait(2);", true},
        {FORWARD, "registers_claim(CONSUMER_REGISTERS)", "registers_claim(CONSUMER_REGISTERS + 8)", true},
        {PAIR, "CLUSTER * CONSUMER_WARPS", "CONSUMER_WARPS", true},
    };
    plant(faults, COUNT_OF(faults));
}

static void a_missing_fence_or_a_wrong_swizzle_fails(void **state) {
    (void)state;
    static const struct fault faults[] = {
        {FORWARD, "    products_fence();", "", true},
        {FORWARD, "swizzle_of_128 = 1U << 30", "swizzle_of_128 = 2U << 30", true},
        {FORWARD, "warp_barrier();\n        write_round", "write_round", true},
        {TRANSPOSED, "proxy_fence();\n    warp_barrier();", "warp_barrier();", true},
        {TRANSPOSED, "proxy_fence();\n    warp_barrier();", "proxy_fence();", true},
        {PAIR, "cluster_barrier();\n    else", "barrier();\n    else", true},
        {PAIR, "if (CLUSTER > 1) cluster_barrier();", "", true},
    };
    plant(faults, COUNT_OF(faults));
}

int main(int argc, char **argv) {
    if (!device_require(argc, argv)) return 2;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_kernel_with_too_few_registers_is_not_loaded),
        cmocka_unit_test(a_missing_barrier_or_wait_fails),
        cmocka_unit_test(an_access_past_the_end_fails),
        cmocka_unit_test(a_wrong_phase_or_count_fails),
        cmocka_unit_test(a_missing_fence_or_a_wrong_swizzle_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
