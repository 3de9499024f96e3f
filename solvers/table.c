/* The one table of solvers. Adding a solver takes a file and a row here. */
#include <string.h>

#include "solvers/solver.h"

extern const struct solver slices_solver;
extern const struct solver layout_solver;
extern const struct solver integers_solver;
extern const struct solver phases_solver;
extern const struct solver interleave_solver;
extern const struct solver gpu_im2col_solver;
extern const struct solver gpu_few_channels_solver;
extern const struct solver gpu_layout_solver;
extern const struct solver cpu_depthwise_solver;
extern const struct solver cpu_small_groups_solver;
extern const struct solver cpu_few_outputs_solver;
extern const struct solver cpu_gemm_solver;
extern const struct solver cpu_word_gemm_solver;
extern const struct solver cpu_few_channels_solver;
extern const struct solver cpu_winograd_solver;
extern const struct solver cpu_depthwise_data_solver;
extern const struct solver cpu_depthwise_gradient_solver;
extern const struct solver cpu_gemm_gradient_solver;
extern const struct solver cpu_few_channels_gradient_solver;
extern const struct solver cpu_winograd_gradient_solver;
extern const struct solver cpu_planar_solver;
extern const struct solver cpu_planar_gradient_solver;
extern const struct solver cpu_im2col_solver;
extern const struct solver cpu_compiled_solver;
extern const struct solver cpu_naive_solver;
extern const struct solver gpu_depthwise_solver;
extern const struct solver gpu_halo_solver;
extern const struct solver gpu_matrix_gemm_solver;
extern const struct solver gpu_tf32_gemm_solver;
extern const struct solver gpu_gemm_solver;
extern const struct solver gpu_winograd_solver;
extern const struct solver gpu_cublas_solver;
extern const struct solver gpu_compiled_solver;
extern const struct solver gpu_naive_solver;

/* clang-format off */
const struct solver *const solver_table[] = {
    &slices_solver,
    &layout_solver,
    &integers_solver,
    &phases_solver,
    &interleave_solver,
    &gpu_im2col_solver,
    &gpu_few_channels_solver,
    &gpu_layout_solver,
    &cpu_depthwise_solver,
    &cpu_small_groups_solver,
    &cpu_few_outputs_solver,
    &cpu_gemm_solver,
    &cpu_word_gemm_solver,
    &cpu_few_channels_solver,
    &cpu_winograd_solver,
    &cpu_depthwise_data_solver,
    &cpu_depthwise_gradient_solver,
    &cpu_gemm_gradient_solver,
    &cpu_few_channels_gradient_solver,
    &cpu_winograd_gradient_solver,
    &cpu_planar_solver,
    &cpu_planar_gradient_solver,
    &cpu_im2col_solver,
    &cpu_compiled_solver,
    &cpu_naive_solver,
    &gpu_depthwise_solver,
    &gpu_halo_solver,
    &gpu_matrix_gemm_solver,
    &gpu_tf32_gemm_solver,
    &gpu_gemm_solver,
    &gpu_winograd_solver,
    &gpu_cublas_solver,
    &gpu_compiled_solver,
    &gpu_naive_solver,
    NULL,
};
/* clang-format on */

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
