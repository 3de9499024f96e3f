/* The guard, which holds a fast algorithm to the promise that each result is within a small part of the sum
 * of the magnitudes of its own terms.
 *
 * Such an algorithm mixes terms that the definition keeps apart, so a result's error follows the largest of
 * what was mixed in. The algorithm's kernels estimate that, the *noise*, from the sizes of the operands and
 * of the mixed sums. From it follows the *need*: what the magnitudes must add up to for the promise to hold.
 * A result stands if there is *evidence* for that much, and evidence is always a proved lower bound on them.
 * Otherwise it is in *doubt*. The guard then adds up its terms' magnitudes until they meet the need, and if
 * they never do, it computes the result directly. NaN and infinity make a need that nothing meets.
 *
 * Nothing here depends on the threads or allocates. forward.h guards the results of a forward pass, and
 * gradient.h those of a filter gradient. This file has what both use. */
#ifndef CONVOY_SOLVERS_CPU_GUARD_GUARD_H
#define CONVOY_SOLVERS_CPU_GUARD_GUARD_H

#include "solvers/solver.h"

/* The need for each unit of noise, if the mixed sums take so many additions one after another. */
float guard_tolerance(int64_t additions);

/* Plans a direct solver for a problem, in its first configuration, as the plan's only child. */
convoy_status guard_add_direct(struct plan *plan, const struct request *request,
                               const struct problem *problem, const struct solver *direct);

/* Whether all of x or y, in channels-last f32, is whole numbers. Two such inputs are promised their exact
 * sum, so they go the direct way. It stops at the first fraction. */
bool guard_holds_whole_numbers(const struct plan *plan, enum tensor tensor, const struct operands *operands);

#endif
