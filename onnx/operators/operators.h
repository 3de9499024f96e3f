/* The operators that graphs compute exactly as ONNX defines them. Each file of this folder has a table of
 * some. */
#ifndef CONVOY_ONNX_OPERATORS_OPERATORS_H
#define CONVOY_ONNX_OPERATORS_OPERATORS_H

#include "onnx/builder.h"

/* A node with another attribute, or more inputs, is left, since a later opset may give those a meaning. The
 * translation must not depend on the node's neighbours for its success: it is tried alone first. */
struct onnx_operator {
    const char *type;
    void (*translate)(struct builder *builder, int32_t variant);
    int32_t variant; /* for a function that serves several */
    int least_inputs, most_inputs;
    const char *attributes; /* each followed by a blank */
};

/* Each ends with zeros. */
extern const struct onnx_operator layer_operators[], arithmetic_operators[], norm_operators[],
    pixel_operators[], view_operators[], quantization_operators[];

/* ---- What they share ---- */

#define SLIDING_ATTRIBUTES "auto_pad dilations kernel_shape pads strides "

/* Reads those attributes, for so many spatial axes. */
void read_sliding(struct builder *builder, int rank, convoy_node *node);

/* Either pool, or either global pool, of a node that has the values of the current one's first input. */
int32_t add_pool(struct builder *builder, int32_t operation, int32_t x, int32_t dtype);

/* Whether one scale and one zero point serve all of it, so that its integers can be moved and compared. */
static inline bool is_per_tensor(struct tensor tensor) { return onnx_is_scalar(tensor.scale); }

static inline double zero_point_of(struct tensor tensor) {
    return tensor.zero ? onnx_element(tensor.zero, 0) : 0;
}

/* The first input's integers if it is per tensor, and otherwise its values. */
struct tensor movable_input(struct builder *builder);

/* An input whose scale and zero point are the next two. They are scalars, or else vary along the axis. */
struct tensor quantized_input(struct builder *builder, int index, int64_t axis);

/* Gives the node's result from its values, with that input as the scale and the next as the zero point. */
void give_quantized(struct builder *builder, int32_t values, int scale_index);

#endif
