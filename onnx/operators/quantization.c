/* The ways into and out of 8 bits, and ONNX Runtime's own operators that have both built in. */
#include <math.h>

#include "onnx/operators/operators.h"

struct tensor quantized_input(struct builder *builder, int index, int64_t axis) {
    const struct onnx_node *node = builder->node;
    struct tensor tensor = tensor_of(builder, node->inputs[index]);
    const struct onnx_value *scale = onnx_input(node, index + 1), *zero = onnx_input(node, index + 2);
    if (!require(builder, scale && scale->constant && (!zero || zero->constant),
                 "a scale or a zero point is no constant") ||
        !scale ||
        !require(builder, scale->type == ONNX_FLOAT && scale->shape.rank <= 1,
                 "a scale is no scalar or vector in f32"))
        return (struct tensor){0};
    const int64_t count = onnx_count(&scale->shape);
    for (int64_t i = 0; i < count; i++)
        (void)require(builder, isnormal((float)onnx_element(scale, i)) && onnx_element(scale, i) > 0,
                      "a scale is %g", onnx_element(scale, i));
    (void)require(builder, count > 0 && (!zero || onnx_count(&zero->shape) == count),
                  "its scales and its zero points differ in number");
    tensor.scale = scale;
    tensor.zero = zero;
    tensor.rank = count > 1 ? known_rank(builder, index) : 0;
    tensor.axis = count > 1 ? checked_axis(builder, axis, tensor.rank) : 0;
    return tensor;
}

struct tensor movable_input(struct builder *builder) {
    const struct tensor x = tensor_of(builder, builder->node->inputs[0]);
    if (!x.scale || (is_per_tensor(x) && x.dtype != CONVOY_I32)) return x;
    return (struct tensor){node_for(builder, x), .dtype = CONVOY_F32};
}

void give_quantized(struct builder *builder, int32_t values, int scale_index) {
    (void)require(builder, builder->node->inputs[scale_index]->type == ONNX_FLOAT, "its scale is not in f32");
    const double scale = known_number(builder, scale_index, 1),
                 zero = known_number(builder, scale_index + 1, 0);
    give(builder, ADD_NODE(builder, NODE(QUANTIZE, .alpha = scale, .beta = zero), values));
}

static void require_no_blocks(struct builder *builder) {
    (void)require(builder, onnx_integer(builder->node, "block_size", 0) == 0, "its scales are by blocks");
}

static void translate_dequantization(struct builder *builder, int32_t variant) {
    (void)variant;
    require_no_blocks(builder);
    (void)require(builder, builder->node->outputs[0]->type == ONNX_FLOAT, "its result is not in f32");
    give_tensor(builder, 0, quantized_input(builder, 0, onnx_integer(builder->node, "axis", 1)));
}

/* Integers that have only been moved since they were scaled alike come out as they went in. */
static void translate_quantization(struct builder *builder, int32_t variant) {
    (void)variant;
    const struct onnx_node *node = builder->node;
    require_no_blocks(builder);
    (void)require(builder,
                  node->inputs[0]->type == ONNX_FLOAT && onnx_integer(node, "precision", 0) <= ONNX_FLOAT,
                  "it does not divide in f32");
    const struct tensor x = tensor_of(builder, node->inputs[0]);
    if (is_per_tensor(x) && x.dtype == dtype_of(node->outputs[0]) &&
        onnx_element(x.scale, 0) == known_number(builder, 1, 1) &&
        zero_point_of(x) == known_number(builder, 2, 0))
        give(builder, x.number);
    else
        give_quantized(builder, node_for(builder, x), 1);
}

static int32_t values_of(struct builder *builder, int index) {
    const struct tensor tensor = quantized_input(builder, index, 0);
    (void)require(builder, is_per_tensor(tensor), "an input has several scales");
    return node_for(builder, tensor);
}

static void translate_binary(struct builder *builder, int32_t operation) {
    (void)require(builder, onnx_input(builder->node, 3) && onnx_input(builder->node, 6), "it lacks an input");
    const int32_t a = values_of(builder, 0), b = builder->status == CONVOY_OK ? values_of(builder, 3) : 0;
    const int32_t result =
        ADD_NODE(builder, ((convoy_node){.operation = operation, .dtype = CONVOY_F32}), a, b);
    if (result) give_quantized(builder, result, 6);
}

static void translate_pool(struct builder *builder, int32_t operation) {
    (void)require(builder, onnx_input(builder->node, 3), "it lacks an input");
    (void)require(builder, !onnx_integer(builder->node, "channels_last", 0), "its channels are last");
    const int32_t result = add_pool(builder, operation, values_of(builder, 0), CONVOY_F32);
    if (result) give_quantized(builder, result, 3);
}

const struct onnx_operator quantization_operators[] = {
    {"DequantizeLinear", translate_dequantization, 0, 2, 3, "axis block_size output_dtype "},
    {"QuantizeLinear", translate_quantization, 0, 2, 3, "axis block_size output_dtype precision saturate "},
    {"com.microsoft.QLinearAdd", translate_binary, CONVOY_OP_ADD, 2, 8, ""},
    {"com.microsoft.QLinearMul", translate_binary, CONVOY_OP_MULTIPLY, 2, 8, ""},
    {"com.microsoft.QLinearAveragePool", translate_pool, CONVOY_OP_AVERAGE_POOL, 2, 5,
     SLIDING_ATTRIBUTES "ceil_mode channels_last count_include_pad "},
    {"com.microsoft.QLinearGlobalAveragePool", translate_pool, CONVOY_OP_GLOBAL_AVERAGE_POOL, 2, 5,
     "channels_last "},
    {0},
};
