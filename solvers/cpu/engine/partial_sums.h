/* The ends of every filter pass: adding up the parts of its sum, and the bias gradient.
 *
 * A sum over pixels is cut into parts that the plan fixes, each with a filter of its own at the head of the
 * workspace, and those are then added in a fixed order. So the bits do not depend on which thread took which
 * part. */
#ifndef CONVOY_SOLVERS_CPU_ENGINE_PARTIAL_SUMS_H
#define CONVOY_SOLVERS_CPU_ENGINE_PARTIAL_SUMS_H

#include "problem/view.h"
#include "solvers/plan.h"

/* A part's own sum may be a chain of PART_CHAIN additions. Adding the parts takes the rest of GRADIENT_CHAIN,
 * which leaves a rewrite room to add up several gradients. */
enum { PART_CHAIN = 1024, GRADIENT_CHAIN = PART_CHAIN + 192 };

struct partial_sums {
    const struct cpu_kernels *kernels;
    enum convoy_dtype type; /* of the parts: f32, or f64 for a problem in f64 */
    int64_t parts;
    bool is_in_place;            /* there is one part, and it is the result itself */
    struct filter_strides order; /* of a part */
    struct view view;            /* of a part */
    int64_t part_floats;         /* the room of a part */
    size_t size;                 /* of the workspace that all this takes */
};

/* The dense layouts of a part, by what follows its groups. */
enum sum_order {
    SUMS_CHANNELS_FIRST, /* outputs, inputs, taps */
    SUMS_CHANNELS_LAST,  /* outputs, taps, inputs */
    SUMS_OUTPUTS_LAST,   /* taps, inputs, outputs */
    SUMS_BY_PATCH        /* likewise, with the taps along the width outermost */
};

struct partial_sums partial_sums_of(const struct context *context, const struct problem *problem,
                                    int64_t parts, enum sum_order order);

/* Where a part starts, also if it holds f64. */
float *partial_sums_part(const struct partial_sums *sums, const struct operands *operands, int64_t part);

/* Writes the result from the first `parts` parts and the residual, and the bias gradient. */
void partial_sums_finish(const struct partial_sums *sums, const struct problem *problem,
                         const struct operands *operands, int64_t parts);

double partial_sums_seconds(const struct partial_sums *sums, const struct context *context,
                            const struct problem *problem);

/* How many parts make `blocks` items into enough for the threads. Each costs a pass over the filter, so a
 * sum of few `cycles` gets few. */
int64_t partial_sums_wanted(const struct context *context, const struct problem *problem, int64_t blocks,
                            double cycles);

#endif
