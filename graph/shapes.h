/* The shape of a node's result, and what its fields come to for given inputs. */
#ifndef CONVOY_GRAPH_SHAPES_H
#define CONVOY_GRAPH_SHAPES_H

#include "graph/array.h"

/* `shapes` has those of the earlier nodes, by their numbers. Fails if the inputs do not fit. */
convoy_status shape_infer(const convoy_node *node, const struct extents *shapes, struct extents *result);

/* The rest take a node that has passed. */

static inline int node_axis(const convoy_node *node, int rank) {
    return (int)(node->axis < 0 ? node->axis + rank : node->axis);
}

/* The first index that a slice takes. */
int64_t slice_first(const convoy_node *node, const struct extents *x);

/* The pixels before and after one spatial axis of a convolution, a pool or a padding. */
struct margins {
    int64_t begin, end;
};

struct margins margins_of(const convoy_node *node, int axis, int64_t extent, int64_t taps);

/* One spatial axis of a pool or a padding. */
struct axis sliding_axis(const convoy_node *node, int axis, int64_t extent);

/* A convolution's layer in f32 and channels-first. */
convoy_problem convolution_layer(const convoy_node *node, const struct extents *x, const struct extents *w);

#endif
