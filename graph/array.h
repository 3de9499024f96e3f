/* Shapes, and strided views of the memory of a plan. */
#ifndef CONVOY_GRAPH_ARRAY_H
#define CONVOY_GRAPH_ARRAY_H

#include <convoy_graph.h>

#include "problem/view.h"

enum { RANK = CONVOY_MAX_RANK, INNER = RANK - 1 };

struct extents {
    int rank;
    int64_t of[RANK];
};

/* Sticks at INT64_MAX. */
int64_t extents_count(const struct extents *extents);

bool extents_equal(const struct extents *a, const struct extents *b);

/* Those of its rank and shape. */
struct extents node_extents(const convoy_node *node);

/* Such as "(8, 3, 224, 224)". */
struct extents_text {
    char text[RANK * 22 + 2];
};

struct extents_text extents_to_text(const struct extents *extents);

/* A list of axes, outermost first. */
struct order {
    int of[RANK];
};

struct order order_plain(void);

/* With one axis moved to the end. */
struct order order_ending_with(struct order order, int rank, int axis);

static inline struct order order_channels_last(int rank) {
    return rank > 2 ? order_ending_with(order_plain(), rank, 1) : order_plain();
}

/* Offsets and strides count elements. All zeros is no array. */
struct array {
    int storage;
    enum convoy_dtype type;
    int64_t offset;
    struct extents extents;
    int64_t strides[RANK];
};

/* It has no storage yet. */
struct array array_dense(enum convoy_dtype type, const struct extents *extents, struct order order);

/* The order of its axes in memory. Where the strides leave a choice, channels-last comes first. */
struct order array_order(const struct array *array);

/* Whether two have the same elements in the same places, leaving their storage and offsets aside. */
bool array_is_like(const struct array *a, const struct array *b);

static inline bool array_equal(const struct array *a, const struct array *b) {
    return a->storage == b->storage && a->offset == b->offset && array_is_like(a, b);
}

struct view array_view(const struct array *array);

/* Axis i of the result is axis order.of[i]. */
struct array array_transposed(const struct array *array, struct order order);

struct array array_sliced(const struct array *array, int axis, int64_t first, int64_t count, int64_t step);

/* Repeated along the axes that it lacks, or has one of, as in NumPy. */
struct array array_broadcast(const struct array *array, const struct extents *extents);

/* The inverse: with one of each axis that it is repeated along. */
struct array array_compact(const struct array *array);

/* False if no strides give its elements that shape. */
bool array_reshape(const struct array *array, const struct extents *extents, struct array *result);

/* A *grid* has all the axes: first the images, then the rest in their order, then some of extent 1, and last
 * the channels. Steps work on grids, so they see the same one through any transposition. */
struct array array_grid(const struct array *array, struct order order);

#endif
