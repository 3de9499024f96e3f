/* Reads a graph of ONNX Runtime's as a model. */
#ifndef CONVOY_ONNXRUNTIME_READER_H
#define CONVOY_ONNXRUNTIME_READER_H

#include "onnx/model.h"
#include "onnxruntime/runtime.h"

/* It starts from a model of zeros. The first failure stays in it, and nothing is read after that. The
 * elements of constants last only as long as the graph. */
struct reader {
    struct onnx_model *model;
    bool is_nested; /* whether the graph is a branch or a loop's body */
    ort_status *status;
};

/* Links the model, and gives the graph's own nodes in the same order. One that has a provider gets a reason.
 */
const struct ort_node **read_graph(struct reader *reader, const struct ort_graph *graph);

/* Reads a node of the same names' graph, without adding it to the model. */
void read_node(struct reader *reader, const struct ort_node *given, struct onnx_node *node);

/* Of a tensor at hand. */
ort_status *read_shape(const struct ort_value *tensor, struct onnx_shape *shape);

#endif
