/* One tensor of a problem as plain extents and strides, for code that treats all three alike. */
#ifndef CONVOY_PROBLEM_VIEW_H
#define CONVOY_PROBLEM_VIEW_H

#include "problem/problem.h"

enum { VIEW_RANK = 6 };

/* The most elements that a tensor may hold or span: more than any machine can address. */
#define MAX_ELEMENTS (INT64_C(1) << 48)

/* x and y are (batch, group, channel, depth, height, width); w is (group, out, in, depth, height, width). */
struct view {
    int64_t extent[VIEW_RANK], stride[VIEW_RANK];
};

struct view view_of(const struct problem *problem, enum tensor tensor);

int64_t view_elements(const struct view *view);

/* The offset of the element that comes `index`th when the last axis runs fastest. */
int64_t view_offset(const struct view *view, int64_t index);

/* The offsets that the elements span. `begin` is negative if a stride is. */
struct range view_span(const struct view *view);

/* These two list a tensor's axes as callers do: (batch, channel) or (out, in), then the last `rank` spatial
 * ones. */
void problem_extents(const struct problem *problem, enum tensor tensor, int rank, int64_t *extents);
void problem_set_strides(struct problem *problem, enum tensor tensor, int rank, const int64_t *strides);

/* Strides without gaps for `count` axes in their order, but with `innermost` moved to the end. */
void dense_strides(const int64_t *extents, int count, int innermost, int64_t *strides);

/* Gives a tensor the strides of a dense layout: CONVOY_CHANNELS_FIRST or CONVOY_CHANNELS_LAST. */
void problem_set_layout(struct problem *problem, enum tensor tensor, enum convoy_layout layout);

/* CONVOY_CHANNELS_LAST if the strides match it, else CONVOY_CHANNELS_FIRST if so, else CONVOY_STRIDED. */
enum convoy_layout problem_layout(const struct problem *problem, enum tensor tensor);

/* Whether the offsets of positions in the padding, and of one step past the last, are far from overflowing.
 * Solvers work those out too. */
bool problem_offsets_fit(const struct problem *problem);

/* Pixels that lie `step` apart, counted from any multiple of `count` in the order of the batch. */
struct stretch {
    int64_t count, step;
};

/* The longest in a tensor that has the extents of y. */
struct stretch problem_stretch(const struct problem *problem, const struct strides *strides);

/* Whether each position of y reads just the same position of x. */
bool problem_is_pointwise(const struct problem *problem);

/* The same sum with longer lines. Axes that only pair each position of x with one of y are joined, the batch
 * too, where their strides allow; and a strided pointwise filter just skips the rest of x. */
struct problem problem_flattened(const struct problem *problem);

#endif
