/* Copies what some taps of a run of output pixels read, into a row for each pixel and with the padding. */
#ifndef CONVOY_SOLVERS_CPU_DIRECT_GATHER_H
#define CONVOY_SOLVERS_CPU_DIRECT_GATHER_H

#include "solvers/cpu/engine/box.h"

struct gather {
    const struct axis *axes;
    const struct strides *strides;
    struct box box; /* with its types, its padding and one axis, which is the channels */
    struct range taps;
    ptrdiff_t pixel_step, tap_step; /* in the stage */
};

/* `pixels` numbers outputs through the whole batch. */
void gather_rows(const struct cpu_kernels *kernels, const struct gather *gather, struct range pixels,
                 const void *tensor, void *stage);

/* The taps along the width that are copied as one, since they are contiguous on both sides. */
int64_t gather_joined_taps(const struct gather *gather);

#endif
