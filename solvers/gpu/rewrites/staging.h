/* What the GPU's rewrites share: copying tensors into the workspace in the form that a child problem wants,
 * and its result back. A copy of x may fold taps into its channels, which makes *patches*. If the tensors do
 * not fit, it goes a few images at a time. */
#ifndef CONVOY_SOLVERS_GPU_REWRITES_STAGING_H
#define CONVOY_SOLVERS_GPU_REWRITES_STAGING_H

#include "solvers/gpu/engine/plan.h"

struct gpu_staging {
    struct problem child;  /* of the whole batch; it may have more channels, which are zeros */
    bool stages[TENSORS];  /* each of which is channels-last in the child */
    int first_folded_axis; /* the taps from there on are in the patches of a single group; AXES if none is */
    int64_t most_images;   /* that a round may have; 0 for any number */
};

/* Fills in the layouts and types of the staged tensors, and takes from the child what staging does itself. */
void gpu_staging_complete(struct gpu_staging *staging);

convoy_status gpu_staging_plan(const struct request *request, struct gpu_staging staging,
                               struct plan **result);

#endif
