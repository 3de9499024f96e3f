/* Copies a tensor between any two layouts. */
#ifndef CONVOY_SOLVERS_CPU_VIEW_COPY_H
#define CONVOY_SOLVERS_CPU_VIEW_COPY_H

#include "problem/view.h"
#include "solvers/plan.h"

/* The two views have the same extents. */
void view_copy(const struct cpu_kernels *kernels, const struct team *team, float *to,
               const struct view *to_view, const float *from, const struct view *from_view);

double view_copy_seconds(const struct context *context, double floats);

#endif
