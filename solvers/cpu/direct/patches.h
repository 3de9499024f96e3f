/* Copies the inputs of a run of outputs so that each output's whole patch is contiguous.
 *
 * The copy is [column][depth tap][height tap][channel], with zeros for padding. Neighbouring patches overlap
 * in it as they do in x, so it is far smaller than im2col's. x may have any strides, and one group. */
#ifndef CONVOY_SOLVERS_CPU_DIRECT_PATCHES_H
#define CONVOY_SOLVERS_CPU_DIRECT_PATCHES_H

#include "solvers/cpu/engine/gemm.h"

enum { MAX_PATCH_LENGTH = 512 };

/* Why a problem of a pass is not one whose patches are worth copying, or null. */
const char *patches_unsuited(const struct context *context, const struct problem *problem,
                             enum convoy_pass pass);

/* The floats of one patch. */
int64_t patch_length(const struct problem *problem);

/* The floats from one patch of a line to the next. */
int64_t patch_step(const struct problem *problem);

/* The scratch that a block's patches take at most. */
size_t patches_size(const struct gemm_plan *plan);

/* The cycles that the copy takes for each pixel. */
double patch_cycles(const struct problem *problem);

/* As gemm_start, for a plan in the f32 family whose one chunk is a whole patch. */
struct gemm_plan *patches_start(const struct request *request, const struct plan_functions *functions,
                                const struct gemm_method *method, struct plan **result);

/* Copies the columns that `count` outputs of one line read, from `pixel` on. Returns the floats written. */
int64_t patches_copy_line(const struct gemm_task *task, struct pixel pixel, int64_t count, float *stage);

#endif
