/* Checks plans through the public API, at sampled positions, so that tensors may be of any size. They are the
 * CPU's, or those of the GPU of device.h. */
#ifndef CONVOY_TEST_SOLVERS_SUPPORT_PLANS_H
#define CONVOY_TEST_SOLVERS_SUPPORT_PLANS_H

#include "test/solvers/support/calls.h"
#include "test/solvers/support/device.h"

#define NAIVE (device_context() ? "gpu.naive" : "cpu.naive")
#define DEFAULT_WORKSPACE_LIMIT ((size_t)256 << 20)

/* A context that times nothing, and compiles nothing for one shape. */
convoy_context *estimating_context(int threads);

/* Runs a suite in the sandbox, with such a context in `*context`. */
#define run_with_context(tests, context, threads) \
    (share_context(context, threads), \
     cmocka_run_group_tests(tests, open_shared_context, close_shared_context))
void share_context(convoy_context **context, int threads);
int open_shared_context(void **state);
int close_shared_context(void **state);

/* Runs the plan, and holds the first and the last elements and some between to the float64 reference. */
void assert_run_is_right(const convoy_plan *plan, const convoy_problem *layer, const struct call *call);

/* The same on trial data of its own. */
void assert_plan_is_right(const convoy_plan *plan, const convoy_problem *layer);

/* Plans without running: the choice is not the naive solver, and every candidate fits the default limit. */
void assert_gets_fast_plan(convoy_context *context, const convoy_problem *layer, bool constant_filter);

/* Null if the solver that the options pin needs a library that this machine lacks. */
convoy_plan *pinned_plan(convoy_context *context, const convoy_problem *layer,
                         const convoy_plan_options *options);

/* Visits a plan of each tree of solvers among a layer's candidates. */
void each_solver_plan(convoy_context *context, const convoy_problem *layer, bool constant_filter,
                      void (*visit)(const convoy_plan *plan, const convoy_problem *layer));

#endif
