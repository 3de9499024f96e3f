/* Lets the harness run plans on a GPU, real or stood in. */
#ifndef CONVOY_TEST_SOLVERS_SUPPORT_DEVICE_H
#define CONVOY_TEST_SOLVERS_SUPPORT_DEVICE_H

#include "solvers/solver.h"
#include "test/support/guarded.h"

/* If a program's first argument is "cuda" or "hip", takes it away, and has the harness use that back end's
 * first device in place of the CPU. */
void device_take_argument(int *count, char ***arguments);

/* The same for a program that has no other use. False, after saying why, if there is no such argument. */
bool device_require(int count, char **arguments);

/* Null unless there was such an argument. It lasts as long as the process, and so do its kernels. */
const struct context *device_context(void);

/* For a context of the API: that GPU's name, or else "cpu". */
const char *device_name(void);

/* Skips the running test, if there is a GPU to use. */
void skip_on_gpu(const char *reason);

bool is_gpu_solver(const struct solver *solver);

/* A solver's plan, not yet loaded, with TF32 allowed. Null if it declines. */
struct plan *device_plan(const convoy_problem *layer, const char *solver, const char *configuration,
                         size_t workspace_limit);

/* Runs a loaded plan on dense tensors of zeros that fill their allocations exactly. */
convoy_status device_run_on_zeros(const struct plan *plan);

/* Host memory that a run uses. On the device it starts `shift` bytes into an allocation, and ends with that.
 */
struct device_memory {
    const struct guarded *host;
    size_t shift;
    bool is_result;
};

/* Copies the memory to the device, packs the filter if it is constant, runs the plan, and copies the results
 * back. `operands` points into the host's memory, and has neither a workspace nor a team. */
convoy_status device_run(const struct plan *plan, struct operands operands,
                         const struct device_memory *memory, size_t count);

#endif
