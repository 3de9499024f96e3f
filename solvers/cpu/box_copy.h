/* Copies a box of pixels, with all their channels, between tensors of any two layouts. */
#ifndef CONVOY_SOLVERS_CPU_BOX_COPY_H
#define CONVOY_SOLVERS_CPU_BOX_COPY_H

#include "solvers/plan.h"

struct box_copy {
    const float *from;
    float *to;
    struct strides from_strides, to_strides;
    int64_t images, channels, size[AXES];
};

void box_copy_run(const struct cpu_kernels *kernels, const struct box_copy *box, const struct team *team);

/* The time of copying so many floats from one layout to another. */
double box_copy_seconds(const struct context *context, double floats);

#endif
