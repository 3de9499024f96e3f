/* The packed filter of a GEMM family: [group][panel][tap][step][width], where a panel is a run of output
 * channels, as kernels/cpu/gemm/family.h describes it. Each tap is zero-filled to whole groups of terms. Or
 * else the taps join into one, a *patch*, which wastes less of its words on a few channels.
 *
 * Bytes come with their zero point. What that adds to a sum depends on which taps fall inside x, so their
 * panels are followed by the sum of each tap's weights: [group][tap][out channel], in i32. */
#ifndef CONVOY_SOLVERS_CPU_ENGINE_PANELS_H
#define CONVOY_SOLVERS_CPU_ENGINE_PANELS_H

#include "base/arithmetic.h"
#include "solvers/plan.h"

struct panels {
    const struct cpu_kernels *kernels;
    const struct gemm_family *family;
    const struct problem *problem;
    int64_t taps, depth, steps;   /* the taps, or one patch; the steps of each, and of all */
    int64_t tap_terms;            /* from one of the problem's taps to the next */
    int64_t stride, group_stride; /* the words from one panel to the next, and from one group to the next */
};

struct panels panels_of(const struct plan *plan, const struct gemm_family *family);
struct panels panels_of_patches(const struct plan *plan, const struct gemm_family *family);

/* Where the panel lies that starts at an output channel of a group, and its width. */
static inline int64_t panels_offset(const struct panels *panels, int64_t group, int64_t column) {
    return group * panels->group_stride + column * panels->steps;
}

int64_t panels_width_at(const struct panels *panels, int64_t column);

/* Where the sums of one tap's weights lie. */
int64_t panels_tap_sums(const struct panels *panels, int64_t group, int64_t tap);

/* Sets the plan's packed_size, packed_id and pack_seconds. */
void panels_describe(const struct panels *panels, const struct context *context, struct plan *plan);

void panels_pack(const struct panels *panels, const void *w, float *packed, const struct team *team);

/* Whether the caller's filter has the weights of one step nearer together than those of one column. */
static inline bool panels_pack_along_outputs(const struct panels *panels) {
    return abs64(panels->problem->w.out) < abs64(panels->problem->w.in);
}

/* Packs some steps of one panel. They are numbered tap by tap. */
void panels_pack_steps(const struct panels *panels, const void *w, int64_t group, int64_t column,
                       struct range steps, float *to);

/* The cycles that packing one weight takes. */
double panels_cycles_per_weight(const struct problem *problem);

#endif
