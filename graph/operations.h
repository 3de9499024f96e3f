/* What can be told of a node by itself: whether it makes sense, and whether a device takes it. */
#ifndef CONVOY_GRAPH_OPERATIONS_H
#define CONVOY_GRAPH_OPERATIONS_H

#include <convoy_graph.h>

#include "context/context.h"

/* `sources` has the operation that gives each input, or 0. */
convoy_status operation_check(const struct context *context, const convoy_node *node, const int32_t *sources);

/* The inputs of a convolution or a matrix product. */
enum { LAYER_X, LAYER_W, LAYER_BIAS, LAYER_X_ZERO, LAYER_W_ZERO };

/* The number of an input's node, or 0 if there is none. */
static inline int32_t node_input(const convoy_node *node, int index) {
    return index < node->input_count ? node->inputs[index] : 0;
}

/* Whether it reads that input's values, and not only its shape. */
static inline bool node_reads(const convoy_node *node, int index) {
    return index != 1 || (node->operation != CONVOY_OP_RESIZE && node->operation != CONVOY_OP_RESHAPE);
}

static inline bool node_is_convolution(const convoy_node *node) {
    return node->operation == CONVOY_OP_CONVOLUTION || node->operation == CONVOY_OP_MATRIX_PRODUCT;
}

/* Puts the node before the error's text. `number` is 0 if it has none. */
convoy_status node_blame(const convoy_node *node, int32_t number, convoy_status status);

#endif
