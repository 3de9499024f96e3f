/* What is known of a graph's nodes on the way to its steps.
 *
 * The first failure stays in the planner. Nothing is emitted after it, and arrays lack their storage, so the
 * code that lowers a node need not look. */
#ifndef CONVOY_GRAPH_PLAN_PLANNER_H
#define CONVOY_GRAPH_PLAN_PLANNER_H

#include "graph/plan/plan.h"
#include "graph/shapes.h"

/* A node's result. */
struct graph_value {
    const convoy_node *node; /* the graph's, or a simpler one that does the same */
    struct constant *constant;
    int readers; /* of its values, among the nodes that are needed; an output is not one */
    bool is_needed;
    int output; /* the first that it is, counted from 1 */

    int32_t home; /* the concatenation that it is written into */
    int home_depth;
    int64_t home_at; /* along that one's axis */

    struct array array;      /* once it is in memory */
    struct array parts;      /* of a concatenation: where its parts go, once the first has asked */
    struct formula *formula; /* while its one reader may still join its step */
    struct simplified *simplified;
};

struct planner {
    const struct graph *graph;
    const struct graph_request *request;
    struct graph_plan *plan;
    struct graph_value *values; /* these two go by the nodes' numbers */
    struct extents *shapes;
    int32_t last; /* that is needed */
    int32_t current;
    convoy_status status;
};

static inline bool planner_is_on_gpu(const struct planner *planner) {
    return planner->plan->context->gpu.session;
}

/* Keeps the first failure, and blames a node for it. */
void planner_note(struct planner *planner, int32_t node, convoy_status status);

void planner_survey(struct planner *planner);
void planner_find_homes(struct planner *planner);
void planner_lower(struct planner *planner);

/* ---- Arrays (arrays.c) ---- */

/* A dense one in the workspace. */
struct array new_array(struct planner *planner, enum convoy_dtype type, const struct extents *extents,
                       struct order order);

/* A constant of the plan's own in f32, whose values the caller fills unless they are null. */
struct array new_constant(struct planner *planner, const struct extents *extents, float **values);

struct array new_scalar(struct planner *planner, double value);

static inline const struct constant *constant_behind(const struct planner *planner,
                                                     const struct array *array) {
    return array->storage ? planner->plan->storages[array->storage].constant : NULL;
}

/* A node's result in memory, which may emit its step. None for node 0. */
struct array array_of(struct planner *planner, int32_t node);

/* Where the parts of a concatenation go. */
struct array parts_of(struct planner *planner, int32_t node);

/* Where to write a node's result: in its home, or else in a new array of that order. A step that
 * `takes_any_layout` can write to a home whose innermost axis is another. */
struct array result_for(struct planner *planner, int32_t node, struct order order, bool takes_any_layout);

/* The array, or a copy of it, whose innermost axis in that order is contiguous. */
struct array with_inner_axis(struct planner *planner, struct array array, struct order order);

/* Likewise with no gaps at all, and in a type. */
struct array made_dense(struct planner *planner, struct array array, enum convoy_dtype type,
                        struct order order);

/* ---- Steps (emit.c) ---- */

/* Adds a step whose arrays are grids, unless its result is empty. It is for the current node unless it lists
 * others. A convolution's step is made from its layer and, if that is constant, its filter. */
void emit(struct planner *planner, struct graph_step step);
void emit_convolution(struct planner *planner, struct graph_step step, convoy_problem layer,
                      struct constant *filter);
void emit_copy(struct planner *planner, const struct array *from, const struct array *to);

/* ---- The lowering of kinds of node ---- */

void lower_convolution(struct planner *planner, const convoy_node *node);
void lower_arithmetic(struct planner *planner, const convoy_node *node);
void lower_norm(struct planner *planner, const convoy_node *node);
void lower_reduction(struct planner *planner, const convoy_node *node);

#endif
