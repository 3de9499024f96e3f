/* Holds one solver to the naive one on chosen problems. The data are small integers, so the two must agree
 * exactly. */
#ifndef CONVOY_TEST_SOLVERS_AGAINST_NAIVE_H
#define CONVOY_TEST_SOLVERS_AGAINST_NAIVE_H

#include "problem/view.h"
#include "solvers/recipe.h"
#include "test/support/sandbox.h"

/* An axis that a problem of lower rank lacks. */
#define NO_AXIS \
    { 1, 1, 1, 1, 1, 0 }

/* Completes a forward problem in f32 that has its extents, giving all three tensors a dense layout. */
struct problem dense_problem(struct problem extents, enum convoy_layout layout);

/* Opens a context of three threads. */
void open_context(struct context *context);

/* A solver's plan, not yet loaded, or null with the reason. */
struct plan *try_plan(const char *solver, const struct context *context, const struct problem *problem,
                      size_t workspace_limit, const char **reason);

void expect_decline(const char *solver, const struct context *context, const struct problem *problem,
                    const char *words);

/* One input is NaN, as are the old output and the workspace. What lies between the elements of y must stay.
 */
void expect_same_as_naive(const char *solver, const struct context *context, const struct problem *problem,
                          size_t workspace_limit);

#endif
