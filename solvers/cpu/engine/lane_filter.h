/* The packed filter of the solvers whose vectors run across groups, which have as many outputs as inputs:
 * [vector of channels][tap][i below in_channels][lanes], zero-filled. The lane of channel c holds its weight
 * towards output channel c ^ i. For a depthwise filter that is simply [vector of channels][tap][lanes]. */
#ifndef CONVOY_SOLVERS_CPU_ENGINE_LANE_FILTER_H
#define CONVOY_SOLVERS_CPU_ENGINE_LANE_FILTER_H

#include "solvers/plan.h"

/* The floats from one vector of channels to the next. */
int64_t lane_filter_stride(const struct cpu_kernels *kernels, const struct problem *problem);

/* Sets the plan's packed_size, packed_id and pack_seconds. */
void lane_filter_describe(const struct context *context, struct plan *plan);

/* A plan's `pack`. */
void lane_filter_pack(const struct plan *plan, const void *w, void *to, const struct team *team);

/* Packs one tap into the place of another. */
void lane_filter_pack_tap(const struct cpu_kernels *kernels, const struct problem *problem, const void *w,
                          int64_t tap, int64_t place, float *packed);

#endif
