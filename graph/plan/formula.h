/* Fusion. A *formula* is a map that is not yet a step, perhaps with a convolution in place of its x. A node
 * that is its only reader joins it if the map has a later term for that, and otherwise starts another. */
#ifndef CONVOY_GRAPH_PLAN_FORMULA_H
#define CONVOY_GRAPH_PLAN_FORMULA_H

#include "graph/plan/planner.h"

/* What a formula has reached once it has a function, which comes just before the gate. */
enum { AFTER_FUNCTION = TERM_WEIGHT };

struct formula {
    enum convoy_dtype type;
    struct extents extents;
    struct array terms[MAP_TERMS]; /* with the formula's extents */
    struct map_function function;
    int reached; /* the last term that is taken */
    struct node_list nodes;

    /* A convolution has no term x. Its scale and shift are each one vector, along its last axis in `order`.
     * Its zero points have the places of terms, but never count as reached. */
    bool is_convolution;
    convoy_problem layer;
    struct array source, filter; /* a grid; and the filter, unless it is constant */
    struct constant *constant_filter;
    struct order order;
};

/* For the current node, which it lists. */
struct formula formula_start(const struct planner *planner, struct array x);

/* One that belongs to no node's result: it has the shape of its x, and is in f32. */
struct formula formula_aside(const struct planner *planner, struct array x);

void formula_set(struct formula *formula, enum term term, struct array operand);
void formula_set_function(struct formula *formula, struct map_function function);

/* Makes it the current node's result. It is emitted at once unless one reader may join it. */
void formula_finish(struct planner *planner, const struct formula *formula);

/* Gives its result, in the home of `node` unless that is 0. */
struct array formula_emit(struct planner *planner, struct formula *formula, int32_t node);

/* An input's formula, if the current node can join it as far as shapes and types go. */
struct formula *formula_of(const struct planner *planner, int32_t input);

/* Takes that formula over for the current node. */
struct formula formula_join(struct planner *planner, int32_t input);

/* A vector along the second of so many axes. None gives none. */
struct array along_channels(struct array vector, int rank);

/* x * scale + shift for the current node, where either may be absent. */
void lower_affine(struct planner *planner, int32_t x, struct array scale, struct array shift);

#endif
