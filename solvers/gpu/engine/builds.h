/* Compiling the kernels of several plans side by side. */
#ifndef CONVOY_SOLVERS_GPU_ENGINE_BUILDS_H
#define CONVOY_SOLVERS_GPU_ENGINE_BUILDS_H

#include "solvers/plan.h"

enum { MAX_BUILDS = 128 };

/* Distinct kernels that are not loaded yet. Start from zeros. */
struct builds {
    struct kernel *items[MAX_BUILDS];
    int count;
};

/* Adds those of a plan and its children, as far as there is room. The plan must outlive the list. */
void builds_add(struct builds *builds, const struct plan *plan);

/* Loads them on the context's threads. It only saves time: plan_load must follow, and reports any failure. */
void builds_load(const struct builds *builds, const struct context *context);

#endif
