/* Runs every recipe that takes a layer, on every instruction set, against the float64 reference. */
#ifndef CONVOY_TEST_SOLVERS_HARNESS_H
#define CONVOY_TEST_SOLVERS_HARNESS_H

#include "solvers/recipe.h"

struct conditions {
    uint64_t seed;
    bool constant_filter;
    bool small_integers; /* as data, on which a solver without a transform must be exact */
    bool one_nan;        /* in an input, which must reach every result that it is a term of */
    bool compiles;       /* lets in the solvers that are slow to build */
    bool has_limit;
    size_t workspace_limit;
    const char *only; /* the name of the one solver to run at the leaves; null for all */
};

/* Fails the test at the first wrong element, or the first byte written outside the result or the workspace.
 * Each plan also runs on one thread, where it must give the same bits. */
void harness_check(const convoy_problem *layer, struct conditions conditions);

/* How many plans with this solver in this configuration have been checked, on the instruction set with
 * fewest. */
int harness_coverage(const struct solver *solver, const struct configuration *configuration);

/* A context of three threads. */
struct context harness_context(void);

#endif
