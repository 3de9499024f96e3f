/* The step of a convolution or a matrix product: a plan from find, with its packed filter. */
#ifndef CONVOY_GRAPH_STEPS_CONVOLUTION_H
#define CONVOY_GRAPH_STEPS_CONVOLUTION_H

#include "find/finder.h"
#include "graph/steps/step.h"

struct convolution {
    convoy_problem layer;
    struct query query;
    struct choice *choice;
    struct packing *packing; /* null if the filter is the step's SLOT_FILTER, whose strides are the layer's */
};

/* `rules` is a query without its problem. `filter` is null unless it is constant. On failure the caller
 * destroys whatever it finds in `convolution`. */
convoy_status convolution_create(const struct finder *finder, const struct query *rules,
                                 const convoy_problem *layer, struct constant *filter,
                                 struct convolution **convolution);

/* Null is fine. */
void convolution_destroy(struct convolution *convolution);

/* The step's convolution, or null if it is of another kind. */
static inline const struct convolution *step_convolution(const struct graph_step *step) {
    return step->kind == &convolution_step ? step->convolution : NULL;
}

/* The axis of the canonical problem that the step's rows lie along. */
static inline int convolution_row_axis(const struct graph_step *step) {
    return AXES - step->convolution->layer.spatial_rank + step->axis - 1;
}

/* The operands for a strip, or for the whole, but for the workspace and the team. */
struct operands convolution_operands(const struct graph_step *step, const struct strip *strip);

#endif
