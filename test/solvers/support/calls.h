/* Calls of the public API whose tensors are in the host's memory, also for a plan of the GPU of device.h. */
#ifndef CONVOY_TEST_SOLVERS_SUPPORT_CALLS_H
#define CONVOY_TEST_SOLVERS_SUPPORT_CALLS_H

#include "test/support/fixtures.h"

/* As call_create. A GPU packs the filter in its own memory, and the call keeps a copy. */
struct call new_call(const convoy_plan *plan, const convoy_problem *layer);

/* A GPU runs on copies of the trial's tensors and of args.packed_w, and the results are copied back. */
void run_call(const convoy_plan *plan, const struct call *call);

#endif
