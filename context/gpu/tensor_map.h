/* Describing a tensor to TMA, which CUDA has from sm_90 on. */
#ifndef CONVOY_CONTEXT_GPU_TENSOR_MAP_H
#define CONVOY_CONTEXT_GPU_TENSOR_MAP_H

#include "context/gpu.h"

enum { MOST_MAP_AXES = 5, MOST_MAP_STEP = 8 };

/* The channels come first, and are contiguous. A box has 128 bytes of them in each of its lines, and lands
 * swizzled. f32 is rounded to TF32 on the way. */
struct gpu_mapping {
    enum convoy_dtype type;
    int rank;
    int64_t extents[MOST_MAP_AXES], strides[MOST_MAP_AXES]; /* in elements */
    int lines;

    /* A box lies along this axis. With 0 it is of the kind im2col: its lines are pixels, which go through the
     * middle axes, each from `lower` to its extent plus `upper`, and then on to the next image. */
    int line_axis;
    int lower[MOST_MAP_AXES], upper[MOST_MAP_AXES], steps[MOST_MAP_AXES];
};

/* The corners lie from -limit to limit - 1, and a copy's offsets from 0 to 2 * limit - 1. */
static inline int gpu_corner_limit(int rank) { return rank == 3 ? 1 << 15 : rank == 4 ? 1 << 7 : 1 << 4; }

/* Writes the 128 bytes, aligned to 64, that a kernel takes among its arguments. Never allocates or waits. */
void gpu_map_tensor(struct gpu_stream *stream, const struct gpu_mapping *mapping, const void *tensor,
                    void *map);

#endif
