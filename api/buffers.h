/* The caller's workspace and packed filter, which come at any address while plans want cache lines. */
#ifndef CONVOY_API_BUFFERS_H
#define CONVOY_API_BUFFERS_H

#include "solvers/plan.h"

/* The bytes that a caller must give for a plan to get `bytes` aligned ones. None takes none. */
size_t workspace_with_slack(size_t bytes);

/* The inverse: the aligned bytes that are sure to be among a caller's `bytes`. */
size_t workspace_without_slack(size_t bytes);

void *workspace_align(void *workspace);

/* A packed filter starts with a header that holds its id and the offset of the plan's own bytes. So it can be
 * moved, at some cost in speed if it lands elsewhere in a cache line. */
size_t packed_filter_size(const struct plan *plan);

/* The host cannot read a GPU's memory without waiting, so a packed filter there has no header: the plan's
 * bytes start at the first multiple of 16. */
void *packed_filter_on_gpu(const void *packed_w);

/* Writes the header, and gives the place for the plan's bytes. */
void *packed_filter_start(const struct plan *plan, void *packed_w);

/* Fails unless `packed_w` starts as a packed filter does. */
convoy_status packed_filter_id(const void *packed_w, uint64_t *id);

/* Finds the plan's bytes, or fails if `packed_w` is not packed for this plan. */
convoy_status packed_filter_open(const struct plan *plan, const void *packed_w, const void **payload);

#endif
