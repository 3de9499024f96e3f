/* One implicit GEMM: its launch, another for unaligned inputs, and the end of its sum if that is split. */
#ifndef CONVOY_SOLVERS_GPU_ENGINE_PRODUCT_H
#define CONVOY_SOLVERS_GPU_ENGINE_PRODUCT_H

#include "solvers/gpu/engine/reduction.h"
#include "solvers/gpu/engine/tile.h"

/* For a solver that offers only the tiles with the best two estimates. */
extern const struct configuration ranked_tiles[];

struct product_method {
    const struct configuration *tile; /* of tile.h, or of ranked_tiles */
    bool uses_matrix;
    bool is_exact;   /* compiled for this shape alone */
    bool is_aligned; /* both inputs are sure to be */
    size_t workspace_limit;
};

struct gpu_product {
    struct product_grid {
        struct launch launch;
        struct gemm_shape shape;
    } usual, unaligned;         /* the second is all zeros if the first always serves */
    struct reduction reduction; /* all zeros if the kernel writes the result itself */
    bool has_runs;              /* in what the kernel writes */
    double seconds;
};

/* Null, or why not. A walk must suit the problem, whose inputs have one type. The product must not move. */
const char *product_plan(struct gpu_product *product, struct kernels *kernels, const struct context *context,
                         const struct problem *problem, struct product_method method);

/* Needs reduction.parts_size of workspace. It leaves out a bias gradient. */
void product_run(const struct gpu_product *product, const struct problem *problem,
                 const struct operands *operands);

#endif
