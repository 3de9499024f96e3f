/* A graph as its caller has described it. It knows no shapes but those of its constants. */
#ifndef CONVOY_GRAPH_GRAPH_H
#define CONVOY_GRAPH_GRAPH_H

#include "find/finder.h"
#include "graph/constant.h"
#include "graph/operations.h"

struct graph_node {
    convoy_node given;         /* with its own name and inputs */
    struct constant *constant; /* its values, if it is a constant or has been folded into one */
};

/* It starts from zeros and a finder. */
struct graph {
    const struct finder *finder;
    struct graph_node *nodes; /* by their numbers, so the first is unused */
    int32_t last, input_count;
    int32_t *outputs; /* null until it is finished */
    int32_t output_count;
};

void graph_close(struct graph *graph);

/* These have the contracts of convoy_graph.h, but fold nothing. The node has this version's size. */
convoy_status graph_add(struct graph *graph, const convoy_node *node, int32_t *number);
convoy_status graph_finish(struct graph *graph, const int32_t *outputs, int32_t count);
convoy_status graph_set_constant(struct graph *graph, int32_t number, const void *values);

#endif
