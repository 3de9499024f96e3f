/* Makes Convoy's graphs of ONNX's nodes. */
#ifndef CONVOY_ONNX_TRANSLATE_H
#define CONVOY_ONNX_TRANSLATE_H

#include <convoy_graph.h>

#include "onnx/model.h"

enum { ONNX_REASON_CAPACITY = 512 };

/* 0 if graphs have no such type. */
int32_t dtype_of(const struct onnx_value *value);

/* Some nodes of a model, and the values at their border, in the order of the graph's inputs and outputs. */
struct onnx_border {
    int region;
    struct onnx_value **inputs, **outputs;
    int input_count, output_count;
};

/* Gives a finished graph. A failure leaves its cause in `reason`. */
convoy_status onnx_translate(convoy_context *context, const struct onnx_model *model,
                             const struct onnx_border *border, convoy_graph **graph,
                             char reason[ONNX_REASON_CAPACITY]);

/* Gives a reason to each node that has none, and that no graph would take. */
void onnx_try_nodes(convoy_context *context, struct onnx_model *model);

#endif
