/* One implicit GEMM: its tile, the split of its sum, its launch, and another for unaligned inputs. */
#ifndef CONVOY_SOLVERS_GPU_ENGINE_PRODUCT_H
#define CONVOY_SOLVERS_GPU_ENGINE_PRODUCT_H

#include "solvers/gpu/engine/plan.h"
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
    } usual, unaligned; /* the second is all zeros if the first always serves */
    bool has_runs;      /* in what the kernel writes */
};

/* Null, or why not. A walk must suit the problem, whose inputs have one type. The plan gets the kernels, and
 * a reduction unless the kernel writes the result itself. The product must not move. */
const char *product_plan(struct gpu_product *product, struct gpu_plan *plan, const struct context *context,
                         const struct problem *problem, struct product_method method);

void product_launch(const struct gpu_product *product, struct gpu_stream *stream, const void *source,
                    const void *other, struct gpu_epilogue epilogue);

#endif
