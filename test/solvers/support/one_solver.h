/* For the tests of a single solver. */
#ifndef CONVOY_TEST_SOLVERS_SUPPORT_ONE_SOLVER_H
#define CONVOY_TEST_SOLVERS_SUPPORT_ONE_SOLVER_H

#include "test/solvers/support/harness.h"
#include "test/solvers/support/layers.h"
#include "test/support/fixtures.h"

/* A solver's plan, not yet loaded, or null with the reason. */
struct plan *try_plan(const char *solver, const struct context *context, const struct problem *problem,
                      size_t workspace_limit, const char **reason);

void expect_decline(const char *solver, const struct context *context, const struct problem *problem,
                    const char *words);

/* Conditions for the harness under which the result must be exact, and carry one NaN. */
struct conditions exactly(const char *solver, const struct context *context);

#endif
