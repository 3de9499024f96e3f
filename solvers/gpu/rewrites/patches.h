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

/* Writes the patches of x. For backward data they have the type of the sums, and it adds them up into the
 * result. */
void gpu_patches_run(const struct gpu_patches *plan, const struct problem *problem,
                     const struct operands *operands, void *patches);

#endif
