/* Copies the inputs of a run of outputs so that each output's whole patch is contiguous.
 *
 * The copy is [column][depth tap][height tap][channel], with zeros for padding. Neighbouring patches overlap
 * in it as they do in x, so it is far smaller than im2col's. x may have any strides, and one group. */
#ifndef CONVOY_SOLVERS_CPU_DIRECT_PATCHES_H
#define CONVOY_SOLVERS_CPU_DIRECT_PATCHES_H

#include "kernels/cpu/kernels.h"
#include "problem/problem.h"

enum { MAX_PATCH_LENGTH = 512 };

/* Why a problem's patches are not worth copying, or null. */
const char *patches_unsuited(const struct problem *problem);

/* The floats of one patch. */
int64_t patch_length(const struct problem *problem);

/* The floats from one patch of a line to the next. */
int64_t patch_step(const struct problem *problem);

/* The floats that patches_copy writes, at most, for so many pixels. */
int64_t patches_capacity(const struct problem *problem, int64_t pixels);

/* The cycles that the copy takes for each pixel. */
double patch_cycles(const struct problem *problem);

/* The problem with its filter's axes in the order of a patch. */
struct problem patches_filter_order(const struct problem *problem);

/* Copies the columns that `count` outputs of one line read, from `pixel` on. Returns the floats written. */
int64_t patches_copy_line(const struct cpu_kernels *kernels, const struct problem *problem, const float *x,
                          struct pixel pixel, int64_t count, float *stage);

/* `pixels` numbers outputs through the whole batch. For each, writes its patch's offset in `stage` to
 * `patch_rows` and its offset in y to `y_rows`. */
void patches_copy(const struct cpu_kernels *kernels, const struct problem *problem, const float *x,
                  struct range pixels, float *stage, ptrdiff_t *patch_rows, ptrdiff_t *y_rows);

#endif
