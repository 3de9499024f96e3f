/* What the rewrites share that copy x and y: the problem is cut into equal boxes, and for each the inputs are
 * copied to channels-last, one child plan runs, and the result is copied back.
 *
 * Where it can, each worker takes boxes of its own that are small enough to stay in its cache. Otherwise the
 * whole team works on one large box after another. */
#ifndef CONVOY_SOLVERS_CPU_STAGED_STAGING_H
#define CONVOY_SOLVERS_CPU_STAGED_STAGING_H

#include "solvers/cpu/engine/box.h"
#include "solvers/cpu/engine/common.h"

/* x or y. Along an axis, box k holds `size` positions from `first + k * advance` on. Some may lie outside the
 * tensor: those read as zeros, and are not written back. */
struct staged_side {
    enum convoy_dtype type, staged_type;
    bool is_staged;
    size_t offset;                /* of its copy in a box's scratch */
    int64_t channels, pixel_step; /* the step is the copy's */
    struct strides strides, staged_strides;
    struct {
        int64_t extent, first, advance, size;
    } axes[AXES];
};

/* What a rewrite asks for. */
struct staging_method {
    struct problem child; /* a box that is the whole problem, in channels-last */
    /* For a rewrite whose child has another problem than the box. It then stores the results itself. */
    void (*derive)(const struct problem *box, struct problem *child);
    bool stages_all;    /* even a tensor that the child could use in place */
    size_t shared_size; /* of its own scratch, which heads the workspace */
    size_t box_size,
        pixel_sizes[TENSORS]; /* of its own scratch for a box, and for each pixel of its x and y */
    int64_t least_windows; /* that a private box spans, if not as many as repay copying its borders twice */
    bool wants_large_boxes;
    int64_t most_runs; /* of boxes that one worker does in order; 0 if each box stands alone */
};

/* The first member of such a rewrite's plan. Its first child does one box. */
struct staged_plan {
    struct plan base;
    struct problem box;
    struct staged_side x, y;
    int64_t batch, images;           /* of the whole, and of a box */
    int64_t counts[AXES];            /* of the boxes along each axis */
    bool is_private;                 /* each box is one worker's */
    bool is_derived;                 /* the child's problem is not the box's */
    int64_t runs;                    /* into which the boxes fall; one if they are not private */
    size_t own_offset, child_offset; /* in a box's scratch */
};

/* Chooses the boxes and plans the child. If that takes a packed filter, the plan shares its packing. */
convoy_status staging_plan(struct staged_plan *plan, const struct request *request,
                           const struct staging_method *method);

/* Plans a further child for one box, which shares the first one's scratch. */
convoy_status staging_add_child(struct staged_plan *plan, const struct request *request,
                                const struct problem *problem);

int64_t staging_box_count(const struct staged_plan *plan);

/* One box being run. `operands` are the whole problem's, but for a workspace that is the box's scratch and a
 * team that is the box's. */
struct staged_box {
    const struct staged_plan *plan;
    struct pixel at; /* its first image, and its index along each axis */
    int64_t run;
    bool is_first; /* of its run */
    struct operands operands;
    void *shared;
};

/* Stages the inputs of each box for `run_box`, which gets the operands for the first child. Their `out` is
 * the box's result, but for a filter gradient. */
typedef void (*staging_runner)(const struct staged_box *box, struct operands *child);
void staging_run(const struct staged_plan *plan, const struct operands *operands, staging_runner run_box);

/* The runner for a child that makes the results themselves. */
void staging_convolve(const struct staged_box *box, struct operands *child);

/* What moves between a side's tensor and its copy. The channels are the last axis. */
enum { STAGED_CHANNELS = 1 + AXES };
struct box staging_box(const struct staged_box *box, const struct staged_side *side);

static inline const struct staged_side *staging_side(const struct staged_plan *plan, enum tensor tensor) {
    return tensor == TENSOR_X ? &plan->x : &plan->y;
}

/* The step between pixels of so many elements. At a large power of two they would crowd into a few sets of
 * the cache. */
int64_t staging_pixel_step(int64_t elements, enum convoy_dtype type);

/* The pixels of a box. */
int64_t side_pixels(const struct staged_side *side, int64_t images);

#endif
