/* Planning into a handle that the caller provides, so that convoy_convolve can keep one on its stack. */
#ifndef CONVOY_API_PLAN_H
#define CONVOY_API_PLAN_H

#include "find/candidates/query.h"
#include "find/choice.h"

/* Checks the arguments, and gives the handle its layer and footprints, which is enough to check a run's
 * tensors before a search. `options` has this version's size. There is nothing to close yet. */
convoy_status handle_prepare(const convoy_context *context, const convoy_problem *problem,
                             const convoy_plan_options *options, convoy_plan *plan, struct query *query);

/* Plans into a prepared handle, and after a failure there is nothing to close. Given a choice, it takes that
 * reference instead, and cannot fail. */
convoy_status handle_open(convoy_context *context, const struct query *query, struct choice *choice,
                          convoy_plan *plan);

void handle_close(convoy_plan *plan);

/* Copies a caller's options, which may be null, into this version's size. */
convoy_status options_read(const convoy_plan_options *given, convoy_plan_options *own);

/* These complete a query that has its problem. */
convoy_status options_to_query(const convoy_context *context, const convoy_plan_options *options,
                               struct query *query);
convoy_status stream_to_query(const convoy_context *context, void *handle, struct query *query);

/* The limit in force, in the caller's bytes. */
size_t options_workspace_limit(const convoy_plan_options *options);

#endif
