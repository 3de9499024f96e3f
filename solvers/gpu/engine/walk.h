/* Working out a `struct walk`, so that kernels divide by nothing but its constants. */
#ifndef CONVOY_SOLVERS_GPU_ENGINE_WALK_H
#define CONVOY_SOLVERS_GPU_ENGINE_WALK_H

#include "solvers/gpu/engine/kernel.h"
#include "solvers/gpu/engine/tensors.h"

/* Null, or why a walk cannot describe the problem. */
const char *walk_unsuited(const struct problem *problem);

/* A row stands for so many positions along the height and the width. */
struct walk walk_in_strips(const struct problem *problem, int strip_height, int strip_width);

static inline struct walk walk_of(const struct problem *problem) { return walk_in_strips(problem, 1, 1); }

/* The taps of the phase that has most. */
int64_t walk_taps(const struct walk *walk);

/* Whether kernels need the option HAS_LONG_STRIDES. */
bool has_long_strides(const struct problem *problem);

#endif
