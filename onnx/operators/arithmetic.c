/* The operators that work element by element. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "onnx/operators/operators.h"

/* Of any number of inputs, from the left. */
static void translate_binary(struct builder *builder, int32_t operation) {
    int32_t result = input(builder, 0);
    for (int i = 1; i < builder->node->input_count; i++) {
        const int32_t next = input(builder, i);
        result = ADD_NODE(builder, (convoy_node){.operation = operation}, result, next);
    }
    give(builder, result);
}

/* By a constant, whose inverse changes only the rounding. */
static void translate_division(struct builder *builder, int32_t variant) {
    (void)variant;
    const struct onnx_value *divisor = builder->node->inputs[1];
    convoy_node inverse = NODE(CONSTANT, .dtype = CONVOY_F32, .rank = known_rank(builder, 1));
    if (!require(builder, divisor->constant, "its divisor is no constant")) return;
    const int64_t count = onnx_count(&divisor->shape);
    float *values = room_for(builder, count, sizeof *values);
    for (int64_t i = 0; values && i < count; i++) {
        values[i] = (float)(1 / onnx_element(divisor, i));
        (void)require(builder, isnormal(values[i]), "its divisor has no inverse in f32");
    }
    inverse.values = values;
    memcpy(inverse.shape, divisor->shape.of, sizeof inverse.shape);
    const int32_t x = input(builder, 0), factor = add_node(builder, inverse, NULL, 0);
    free(values);
    give(builder, ADD_NODE(builder, NODE(MULTIPLY), x, factor));
}

static void translate_negation(struct builder *builder, int32_t variant) {
    (void)variant;
    const int32_t x = input(builder, 0);
    give(builder, ADD_NODE(builder, NODE(MULTIPLY), x, add_number(builder, -1)));
}

static void translate_function(struct builder *builder, int32_t operation) {
    const convoy_node node = {.operation = operation,
                              .alpha = onnx_number(builder->node, "alpha", 0.2F),
                              onnx_number(builder->node, "beta", 0.5)};
    give(builder, ADD_NODE(builder, node, input(builder, 0)));
}

static void translate_activation(struct builder *builder, int32_t activation) {
    const char *approximation = onnx_text(builder->node, "approximate", "none");
    convoy_node node = NODE(ACTIVATION, .activation = activation);
    if (strcmp(approximation, "tanh") == 0)
        node.activation = CONVOY_GELU_TANH;
    else
        (void)require(builder, strcmp(approximation, "none") == 0, "approximate is \"%s\"", approximation);
    if (activation == CONVOY_LEAKY_RELU)
        node.alpha = onnx_number(builder->node, "alpha", 0.01F);
    else
        (void)require(builder, onnx_number(builder->node, "alpha", 1) == 1, "alpha is not 1");
    give(builder, ADD_NODE(builder, node, input(builder, 0)));
}

/* The part above 0, plus the slope times the part below. */
static void translate_parametric_relu(struct builder *builder, int32_t variant) {
    (void)variant;
    const struct onnx_value *slope = builder->node->inputs[1];
    if (!require(builder, slope->constant, "its slope is no constant")) return;
    for (int64_t i = onnx_count(&slope->shape) - 1; i >= 0; i--)
        (void)require(builder, isfinite(onnx_element(slope, i)), "a slope is not finite");
    const int32_t x = input(builder, 0);
    if (onnx_count(&slope->shape) == 1) {
        give(builder,
             ADD_NODE(builder,
                      NODE(ACTIVATION, .activation = CONVOY_LEAKY_RELU, .alpha = onnx_element(slope, 0)), x));
        return;
    }
    const int32_t above = ADD_NODE(builder, NODE(ACTIVATION, .activation = CONVOY_RELU), x),
                  below = ADD_NODE(builder, NODE(CLIP, .alpha = -INFINITY), x),
                  scaled = ADD_NODE(builder, NODE(MULTIPLY), below, input(builder, 1));
    give(builder, ADD_NODE(builder, NODE(ADD), above, scaled));
}

static void translate_clip(struct builder *builder, int32_t variant) {
    (void)variant;
    const int32_t type = builder->node->outputs[0]->type;
    const double most = type == ONNX_FLOAT16    ? 0x1.FFCp15
                        : type == ONNX_BFLOAT16 ? 0x1.FEp127
                                                : 0x1.FFFFFEp127;
    const double low = known_number(builder, 1, onnx_number(builder->node, "min", -most)),
                 high = known_number(builder, 2, onnx_number(builder->node, "max", most));
    const convoy_node node = NODE(CLIP, .alpha = low > high ? high : low, .beta = high);
    give(builder, ADD_NODE(builder, node, input(builder, 0)));
}

const struct onnx_operator arithmetic_operators[] = {
    {"Add", translate_binary, CONVOY_OP_ADD, 2, 2, ""},
    {"Sum", translate_binary, CONVOY_OP_ADD, 1, INT32_MAX, ""},
    {"Sub", translate_binary, CONVOY_OP_SUBTRACT, 2, 2, ""},
    {"Mul", translate_binary, CONVOY_OP_MULTIPLY, 2, 2, ""},
    {"Div", translate_division, 0, 2, 2, ""},
    {"Neg", translate_negation, 0, 1, 1, ""},
    {"Cast", translate_function, CONVOY_OP_CAST, 1, 1, "round_mode saturate to "},
    {"Sigmoid", translate_function, CONVOY_OP_SIGMOID, 1, 1, ""},
    {"Tanh", translate_function, CONVOY_OP_TANH, 1, 1, ""},
    {"HardSigmoid", translate_function, CONVOY_OP_HARD_SIGMOID, 1, 1, "alpha beta "},
    {"Relu", translate_activation, CONVOY_RELU, 1, 1, ""},
    {"LeakyRelu", translate_activation, CONVOY_LEAKY_RELU, 1, 1, "alpha "},
    {"Gelu", translate_activation, CONVOY_GELU, 1, 1, "approximate "},
    {"Swish", translate_activation, CONVOY_SILU, 1, 1, "alpha "},
    {"HardSwish", translate_activation, CONVOY_HARD_SWISH, 1, 1, ""},
    {"PRelu", translate_parametric_relu, 0, 2, 2, ""},
    {"Clip", translate_clip, 0, 1, 3, "max min "},
    {0},
};
