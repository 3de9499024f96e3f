/* The norms. */
#include "onnx/operators/operators.h"

/* Of all the current node's inputs, in their order. */
static void give_norm(struct builder *builder, convoy_node node) {
    int32_t inputs[5];
    for (int i = 0; i < builder->node->input_count; i++) inputs[i] = input(builder, i);
    node.epsilon = onnx_number(builder->node, "epsilon", 1e-5F);
    (void)require(builder, onnx_integer(builder->node, "stash_type", ONNX_FLOAT) == ONNX_FLOAT,
                  "stash_type is not f32");
    give(builder, add_node(builder, node, inputs, builder->node->input_count));
}

static void translate_batch_norm(struct builder *builder, int32_t variant) {
    (void)variant;
    const struct onnx_node *node = builder->node;
    (void)require(builder, !onnx_integer(node, "training_mode", 0), "it is in training");
    (void)require(builder, onnx_integer(node, "spatial", 1) && node->inputs[0]->shape.rank != 1,
                  "it is not by channel");
    give_norm(builder, NODE(BATCH_NORM));
}

static void translate_group_norm(struct builder *builder, int32_t has_groups) {
    const int64_t groups = onnx_integer(builder->node, "num_groups", 0);
    (void)require(builder, !has_groups || (builder->node->version >= 21 && groups > 0),
                  "its scales are by group");
    give_norm(builder, NODE(GROUP_NORM, .groups = groups));
}

/* ONNX would broadcast the scale and the shift, and a graph does not. */
static void translate_layer_norm(struct builder *builder, int32_t variant) {
    (void)variant;
    const struct onnx_node *node = builder->node;
    int64_t axis = onnx_integer(node, "axis", -1);
    if (axis >= 0) axis -= known_rank(builder, 0);
    (void)require(builder, axis >= -CONVOY_MAX_RANK && axis < 0, "its axis is out of range");
    for (int i = 1; i < node->input_count; i++) {
        if (!node->inputs[i] ||
            !require(builder, known_rank(builder, i) == -axis, "it broadcasts a parameter"))
            continue;
        for (int a = 0; a < -axis; a++)
            if (known_extent(builder, i, a) == 1)
                (void)require(builder, known_extent(builder, 0, known_rank(builder, 0) + (int)axis + a) == 1,
                              "it broadcasts a parameter");
    }
    give_norm(builder, NODE(LAYER_NORM, .axis = axis));
}

const struct onnx_operator norm_operators[] = {
    {"BatchNormalization", translate_batch_norm, 0, 5, 5, "epsilon momentum spatial training_mode "},
    {"InstanceNormalization", translate_group_norm, false, 3, 3, "epsilon "},
    {"GroupNormalization", translate_group_norm, true, 3, 3, "epsilon num_groups stash_type "},
    {"LayerNormalization", translate_layer_norm, 0, 1, 3, "axis epsilon stash_type "},
    {0},
};
