/* The types and the shapes of a node's results, from those of its inputs. */
#ifndef CONVOY_CLI_ONNX_INFER_H
#define CONVOY_CLI_ONNX_INFER_H

#include "graph/array.h"
#include "onnx/model.h"

/* A result keeps what the file declares if nothing better is known. It fails if the inputs do not fit. */
convoy_status infer_node(convoy_context *context, struct onnx_node *node);

/* Makes a constant of a short result that follows from constants and shapes, as exporters compute sizes. */
void evaluate_node(struct onnx_model *model, const struct onnx_node *node);

static inline bool has_shape(const struct onnx_value *value) {
    return value && onnx_count(&value->shape) >= 0;
}

/* Only these decide anything about a layer. Other constants are filled with zeros. */
static inline bool has_true_elements(const struct onnx_value *value) {
    return value->shape.rank <= 1 || value->type == ONNX_INT64 || onnx_count(&value->shape) == 1;
}

/* Whether a node's type is among some, which have a blank before and after each. */
bool is_among(const struct onnx_node *node, const char *types);

#endif
