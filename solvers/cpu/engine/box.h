/* The one way to copy a box between a tensor and a stage: in any two layouts, converting it on the way, and
 * clipped to the tensor. */
#ifndef CONVOY_SOLVERS_CPU_ENGINE_BOX_H
#define CONVOY_SOLVERS_CPU_ENGINE_BOX_H

#include "problem/view.h"
#include "solvers/plan.h"

/* Position i of `count` is index first + i * spacing of the tensor's axis, and exists if that is in
 * [0, extent). Steps count elements. */
struct box_axis {
    int64_t count, first, spacing, extent;
    ptrdiff_t tensor_step, stage_step;
};

struct box {
    enum convoy_dtype tensor_type, stage_type; /* a pair that the `copy` kernel takes */
    struct box_axis axes[VIEW_RANK];           /* in any order; those that are left out are zeroed */
    /* For a load. */
    int32_t zero;    /* what each byte of an 8-bit tensor is less by */
    bool pads;       /* whether the positions that do not exist are filled, or left alone */
    uint8_t padding; /* the byte that they are filled with */
};

/* Some indices of an axis. */
static inline struct box_axis box_part(struct range part, int64_t extent, ptrdiff_t tensor_step,
                                       ptrdiff_t stage_step) {
    return (struct box_axis){range_count(part), part.begin, 1, extent, tensor_step, stage_step};
}

/* What one tap of some outputs reads of x. */
static inline struct box_axis box_window(const struct axis *axis, struct range outputs, int64_t tap,
                                         ptrdiff_t tensor_step, ptrdiff_t stage_step) {
    return (struct box_axis){range_count(outputs), axis_input(axis, outputs.begin, tap),
                             axis->stride,         axis->in,
                             tensor_step,          stage_step};
}

/* The whole of two views with the same extents. */
struct box box_of_views(const struct view *tensor, enum convoy_dtype tensor_type, const struct view *stage,
                        enum convoy_dtype stage_type);

/* With a team, the box is copied in blocks that suit the cache. With none it is copied in one go, which is
 * quicker for a box that fits there. */
void box_load(const struct cpu_kernels *kernels, const struct team *team, const struct box *box,
              const void *tensor, void *stage);
void box_store(const struct cpu_kernels *kernels, const struct team *team, const struct box *box,
               const void *stage, void *tensor);

/* The packed filter of the solvers that read a plain matrix: channels-first, in the type of the sums. The
 * first sets a plan's packed_size, packed_id and pack_seconds, and the second is its `pack`. */
void plain_filter_describe(const struct context *context, struct plan *plan);
void plain_filter_pack(const struct plan *plan, const void *w, void *to, const struct team *team);

/* The problem with such a filter. */
struct problem with_plain_filter(const struct problem *problem);

/* A block of the positions that exist. Of its two axes, the second runs faster. */
struct box_block {
    int64_t rows, columns;
    ptrdiff_t from, to, from_steps[2], to_steps[2];
};

typedef void (*box_visitor)(const void *data, const struct box_block *block);

/* Visits the blocks that box_store would copy from the stage to the tensor, as if each position had so many
 * elements. */
void box_visit(const struct team *team, const struct box *box, int64_t elements, box_visitor visit,
               const void *data);

double box_seconds(const struct context *context, double elements);

#endif
