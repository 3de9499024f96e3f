/* The elements that a Slice or a Transpose node picks from its input. */
#ifndef CONVOY_CLI_ONNX_SELECTION_H
#define CONVOY_CLI_ONNX_SELECTION_H

#include "onnx/model.h"

struct selection {
    struct onnx_shape shape; /* of the result; its rank is unknown if the node's parameters are */
    int64_t first, steps[ONNX_MOST_AXES];
};

/* The input must have a shape. */
struct selection selection_of(const struct onnx_node *node);

/* Where in the input an element of the result comes from. */
int64_t selected_index(const struct selection *selection, int64_t index);

#endif
