/* Copies a tensor between any two layouts, converting it on the way. */
#ifndef CONVOY_SOLVERS_CPU_ENGINE_BOX_H
#define CONVOY_SOLVERS_CPU_ENGINE_BOX_H

#include "problem/view.h"
#include "solvers/plan.h"

/* The two views have the same extents. The types are a pair that the `copy` kernel takes. */
struct view_copy {
    const void *from;
    void *to;
    const struct view *from_view, *to_view;
    enum convoy_dtype from_type, to_type;
};

void view_copy_run(const struct cpu_kernels *kernels, const struct team *team, struct view_copy copy);

/* Likewise, and if the source is 8-bit, less a zero point. */
void view_copy_less(const struct cpu_kernels *kernels, const struct team *team, struct view_copy copy,
                    int32_t zero);

/* On this thread and without blocks, for a part of a tensor that fits the cache. */
void view_copy_alone(const struct cpu_kernels *kernels, struct view_copy copy);

double view_copy_seconds(const struct context *context, double floats);

#endif
