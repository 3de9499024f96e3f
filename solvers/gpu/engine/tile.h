/* The tiles of the implicit GEMM: how each is built for a device, and what a grid of them costs. */
#ifndef CONVOY_SOLVERS_GPU_ENGINE_TILE_H
#define CONVOY_SOLVERS_GPU_ENGINE_TILE_H

#include "solvers/gpu/engine/kernel.h"
#include "solvers/solver.h"

/* The parameters of a configuration. A tile is LENGTH pixels, or for the filter gradient taps and channels of
 * x, by BREADTH channels of the target. Its warps stand in a grid, WARPS_ALONG by WARPS_ACROSS. */
enum tile_parameter { LENGTH, BREADTH, WARPS_ALONG, WARPS_ACROSS, STEP_BYTES, PARTS_FACTOR };

/* From this breadth on, a tile keeps the arithmetic units busy. */
enum { BROAD_TILE = 64 };

/* On matrix units, and on ordinary ones. */
extern const struct configuration matrix_tiles[], plain_tiles[];

static inline const struct configuration *tiles_for(bool uses_matrix) {
    return uses_matrix ? matrix_tiles : plain_tiles;
}

/* What a build is to do. */
struct tile_job {
    enum convoy_pass pass;
    enum convoy_dtype element;
    int64_t channels; /* of the target, in a group */
    bool uses_matrix, gathers_rows, gathers_columns, has_long_strides;
    bool has_long_sums; /* they may be longer than a stretch */
    int stretch_terms;  /* after which its sums are folded into totals; in a tile, 0 for never */
};

/* The options of kernels/gpu/gemm.c. */
struct tile {
    struct tile_job job;
    int rows, columns, depth_bytes, stages, round_rows;
    int threads, teams_down, teams_across, resident;
    size_t shared_bytes;
    int fitting; /* of the resident blocks, those that a compute unit has the shared memory for */
};

/* Which is also where copies to shared memory are asynchronous. */
bool has_mma(const struct context *context);

/* The shared memory that a block may take, if a compute unit is to hold so many. */
int64_t shared_room(const struct context *context, int resident);

/* Whether the device has matrix instructions for a type, which for f32 means TF32. */
bool has_matrix_units(const struct context *context, enum convoy_dtype element);

/* The most terms that one running sum may take, if it is to keep the bounds on accuracy on any data. */
int longest_stretch(const struct context *context, enum convoy_dtype element);

/* Null, or why the configuration does not suit. */
const char *tile_build(const struct context *context, const struct configuration *configuration,
                       struct tile_job job, struct tile *tile);

/* The same for inputs that are not aligned. All tiles share one build for those. */
const char *tile_build_unaligned(const struct context *context, struct tile_job job, struct tile *tile);

/* Whether a configuration is one of the one or two that come near the best on any size of a job. Few builds
 * then serve a whole network. */
bool tile_is_general(const struct context *context, const struct configuration *configuration,
                     struct tile_job job);

struct kernel *tile_kernel(struct kernels *kernels, const struct tile *tile);

/* Of blocks that each sum `terms`, apart from the device's memory. */
struct launch_cost tile_cost(const struct gpu *gpu, const struct tile *tile, int64_t blocks, double terms);

#endif
