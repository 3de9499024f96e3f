/* Runs every recipe that takes a layer, on every instruction set or else on the GPU of device.h, against the
 * float64 reference. */
#ifndef CONVOY_TEST_SOLVERS_SUPPORT_HARNESS_H
#define CONVOY_TEST_SOLVERS_SUPPORT_HARNESS_H

#include "solvers/recipe.h"
#include "test/solvers/support/patterns.h"

enum data {
    DATA_SIGNED,
    DATA_SMALL_INTEGERS, /* on which sums must be exact */
    DATA_POSITIVE,       /* so that a sum grows, and its rounding errors with it */
    DATA_HUGE,           /* every product is finite in the result's type, and the sum of any two is not */
    DATA_SWEEP           /* zeros, but a residual with NaN, the infinities and a sweep from -100 to 100 */
};

struct conditions {
    uint64_t seed;
    bool constant_filter;
    bool in_place; /* the residual, if there is one, is the result itself */
    enum data data;
    struct family family; /* if it has patterns, they take the place of that in floating types */
    bool one_nan;         /* in an input, which must reach every result that it is a term of */
    bool compiles;        /* lets in the solvers that are slow to build */
    bool allows_tf32;     /* with signed data that it holds exactly; small integers always allow it */
    bool stays_aligned;   /* on a GPU, there is no second run */
    bool has_limit;
    size_t workspace_limit;
    const char *only;              /* the name of the one solver to run at the leaves; null for all */
    const struct context *context; /* to run on as it is, in place of three threads on each instruction set */
    bool (*wants)(const struct recipe *recipe); /* null for all */
    bool may_find_no_plan;
    bool may_cancel; /* the layer was sought out, so its result may be a few tiny sums, repeated or left by a
                        ReLU */
    bool no_rewrites;
    bool one_thread; /* so that no sum is shortened by being shared out */
    bool one_isa;    /* drawn by the seed */
    void (*passed)(const convoy_problem *layer,
                   const struct recipe *recipe); /* optional; told of each plan */
    const char *label;                           /* optional; printed with a failure */
};

/* Any data, limit and use of the filter and the residual that suit the layer. */
struct conditions random_conditions(uint64_t *seed, const convoy_problem *layer);

/* Fails the test at the first wrong element, or the first byte written outside the result or the workspace.
 * Each plan also runs on one thread or, on a GPU, with unaligned tensors, where it must give the same bits.
 */
void harness_check(const convoy_problem *layer, struct conditions conditions);

/* The same in each of the three passes. */
void harness_check_passes(convoy_problem layer, struct conditions conditions);

/* How many plans with this solver in this configuration have been checked, on the instruction set with
 * fewest. */
int harness_coverage(const struct solver *solver, const struct configuration *configuration);

/* A context of three threads. */
struct context harness_context(void);

#endif
