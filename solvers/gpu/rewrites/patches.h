/* Folding the taps of some axes into the channels of x, which makes *patches*, and the adjoint of that. */
#ifndef CONVOY_SOLVERS_GPU_REWRITES_PATCHES_H
#define CONVOY_SOLVERS_GPU_REWRITES_PATCHES_H

#include "solvers/gpu/engine/kernel.h"
#include "solvers/gpu/engine/tensors.h"

struct gpu_patches {
    struct launch launch;
    struct patch_arguments arguments;
};

/* The channels of a patch, rounded up to whole runs. */
int64_t gpu_patch_channels(const struct problem *problem, int first_folded_axis);

/* For a single group, and a problem that a forward walk suits. Patches are channels-last. */
struct gpu_patches gpu_patches_plan(struct kernels *kernels, const struct gpu *gpu,
                                    const struct problem *problem, int first_folded_axis);

/* Unless the pass is backward data: writes the patches of x. */
void gpu_patches_gather(const struct gpu_patches *plan, const struct operands *operands, void *patches);

/* For backward data: adds up patches, which have the type of the sums, into the result. */
void gpu_patches_sum(const struct gpu_patches *plan, const struct problem *problem,
                     const struct operands *operands, const void *patches);

#endif
