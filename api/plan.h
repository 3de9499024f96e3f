/* Planning into a handle that the caller provides, so that convoy_convolve can keep one on its stack. */
#ifndef CONVOY_API_PLAN_H
#define CONVOY_API_PLAN_H

#include <convoy.h>

/* `options` has this version's size. After a failure there is nothing to close. */
convoy_status handle_open(convoy_context *context, const convoy_problem *problem,
                          const convoy_plan_options *options, convoy_plan *plan);
void handle_close(convoy_plan *plan);

/* The limit in force, in the caller's bytes. */
size_t options_workspace_limit(const convoy_plan_options *options);

#endif
