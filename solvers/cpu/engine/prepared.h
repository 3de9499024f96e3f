/* The packed filter of a family that prepares its operands: the panels, each chunk of them prepared, and then
 * their notes, as [group][chunk][panel][note][width]. */
#ifndef CONVOY_SOLVERS_CPU_ENGINE_PREPARED_H
#define CONVOY_SOLVERS_CPU_ENGINE_PREPARED_H

#include "solvers/cpu/engine/gemm.h"

/* Follows panels_describe, once the plan has its chunks. */
void prepared_describe(struct gemm_plan *plan, const struct context *context);

/* A plan's `pack`. */
void prepared_pack(const struct plan *base, const void *w, void *packed, const struct team *team);

/* Where the notes lie of the panel that starts at an output channel of a group. */
int64_t prepared_notes(const struct gemm_plan *plan, int64_t group, int64_t chunk, int64_t column);

#endif
