/* Copies a tensor between any two layouts, converting it on the way. */
#ifndef CONVOY_SOLVERS_CPU_VIEW_COPY_H
#define CONVOY_SOLVERS_CPU_VIEW_COPY_H

#include "problem/view.h"
#include "solvers/plan.h"

/* The two views have the same extents. One of the types may be f16 or bf16, and otherwise they are f32. */
struct view_copy {
    const void *from;
    void *to;
    const struct view *from_view, *to_view;
    enum convoy_dtype from_type, to_type;
};

void view_copy_run(const struct cpu_kernels *kernels, const struct team *team, struct view_copy copy);

double view_copy_seconds(const struct context *context, double floats);

#endif
