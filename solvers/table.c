/* The one table of solvers. Adding a solver takes a file and a row here. */
#include <assert.h>
#include <string.h>

#include "solvers/solver.h"

/* clang-format off */
#define SOLVERS(X) \
    X(slices) \
    X(overlap_add) \
    X(layout) \
    X(integers) \
    X(phases) \
    X(interleave) \
    X(gpu_im2col) \
    X(gpu_few_channels) \
    X(gpu_layout) \
    X(cpu_depthwise) \
    X(cpu_small_groups) \
    X(cpu_few_outputs) \
    X(cpu_gemm) \
    X(cpu_word_gemm) \
    X(cpu_winograd) \
    X(cpu_depthwise_data) \
    X(cpu_depthwise_gradient) \
    X(cpu_gemm_gradient) \
    X(cpu_few_channels_gradient) \
    X(cpu_winograd_gradient) \
    X(cpu_planar) \
    X(cpu_planar_gradient) \
    X(cpu_fft) \
    X(cpu_fft_gradient) \
    X(cpu_im2col) \
    X(cpu_compiled) \
    X(cpu_naive) \
    X(gpu_depthwise) \
    X(gpu_halo) \
    X(gpu_matrix_gemm) \
    X(gpu_tf32_gemm) \
    X(gpu_gemm) \
    X(gpu_wgmma_gemm) \
    X(gpu_wgmma_tf32_gemm) \
    X(gpu_stem) \
    X(gpu_winograd) \
    X(gpu_cublas) \
    X(gpu_compiled) \
    X(gpu_naive)
/* clang-format on */

#define DECLARE(name) extern const struct solver name##_solver;
SOLVERS(DECLARE)

#define ROW(name) &name##_solver,
const struct solver *const solver_table[] = {SOLVERS(ROW) NULL};
static_assert(sizeof solver_table <= SOLVER_CAPACITY * sizeof(void *), "raise SOLVER_CAPACITY");

extern const struct device_services cpu_services;

const struct device_services *services_of(const struct context *context) {
    return context->device.backend == BACKEND_CPU ? &cpu_services : NULL;
}

const struct configuration default_configuration[] = {{.name = "default"}, {.name = NULL}};

const struct solver *solver_named(const char *name) {
    const struct solver *const *solver = solver_table;
    while (*solver && strcmp((*solver)->name, name) != 0) solver++;
    return *solver;
}

const struct configuration *configuration_named(const struct solver *solver, const char *name) {
    for (const struct configuration *each = solver->configurations; each->name; each++)
        if (strcmp(each->name, name) == 0) return each;
    return NULL;
}
