/* The operators that only move elements. Integers stay as they are on the way. */
#include <stdlib.h>
#include <string.h>

#include "onnx/operators/operators.h"

static struct tensor moved(struct builder *builder, struct tensor x, convoy_node node) {
    node.dtype = x.dtype;
    x.number = ADD_NODE(builder, node, x.number);
    return x;
}

static void give_view(struct builder *builder, convoy_node node) {
    give_tensor(builder, 0, moved(builder, movable_input(builder), node));
}

static void translate_identity(struct builder *builder, int32_t variant) {
    (void)variant;
    give_tensor(builder, 0, tensor_of(builder, builder->node->inputs[0]));
}

static void translate_transposition(struct builder *builder, int32_t variant) {
    (void)variant;
    const struct onnx_list order = known_list(builder, "perm", -1);
    convoy_node node = NODE(TRANSPOSE, .rank = order.count ? order.count : known_rank(builder, 0));
    for (int a = 0; a < node.rank && a < CONVOY_MAX_RANK; a++)
        node.order[a] = order.count ? order.of[a] : node.rank - 1 - a;
    give_view(builder, node);
}

/* ---- Shapes ---- */

static void translate_reshaping(struct builder *builder, int32_t variant) {
    (void)variant;
    const struct onnx_list shape = known_list(builder, "shape", 1);
    convoy_node node = NODE(RESHAPE, .rank = shape.count);
    memcpy(node.shape, shape.of, sizeof node.shape);
    for (int a = 0; a < shape.count && onnx_integer(builder->node, "allowzero", 0); a++)
        (void)require(builder, shape.of[a] != 0, "its result is empty");
    give_view(builder, node);
}

static void translate_flattening(struct builder *builder, int32_t variant) {
    (void)variant;
    int64_t axis = onnx_integer(builder->node, "axis", 1);
    if (axis < 0) axis = checked_axis(builder, axis, known_rank(builder, 0));
    struct onnx_shape head = {0};
    while (axis != 1 && head.rank < axis && builder->status == CONVOY_OK) {
        head.of[head.rank] = certain_extent(builder, 0, head.rank);
        head.rank++;
    }
    give_view(builder, NODE(RESHAPE, .rank = 2, .shape = {axis == 1 ? 0 : onnx_count(&head), -1}));
}

/* An axis of 1 comes or goes at the end, where the others can keep extents that are not yet known. */
static void translate_squeezing(struct builder *builder, int32_t adds) {
    const struct onnx_list axes = known_list(builder, "axes", 1);
    const int rank = known_rank(builder, 0), all = adds ? rank + axes.count : rank, others = all - axes.count;
    unsigned listed = 0;
    if (!require(builder, all <= CONVOY_MAX_RANK, "its result has too many axes")) return;
    for (int i = 0; i < axes.count; i++) listed |= 1U << checked_axis(builder, axes.of[i], all);
    if (!require(builder, listed && __builtin_popcount(listed) == axes.count,
                 "it does not list distinct axes"))
        return;
    convoy_node transposition = NODE(TRANSPOSE, .rank = all),
                reshaping = NODE(RESHAPE, .rank = adds ? all : others);
    for (int a = 0, kept = 0, last = others; a < all; a++) {
        const int place = listed >> a & 1 ? last++ : kept++;
        transposition.order[adds ? a : place] = adds ? place : a;
        reshaping.shape[place] = place >= others;
    }
    const struct tensor halfway = moved(builder, movable_input(builder), adds ? reshaping : transposition);
    give_tensor(builder, 0, moved(builder, halfway, adds ? transposition : reshaping));
}

/* ---- Parts ---- */

static bool is_scaled_alike(struct tensor a, struct tensor b) {
    return is_per_tensor(a) && is_per_tensor(b) && a.dtype == b.dtype &&
           onnx_element(a.scale, 0) == onnx_element(b.scale, 0) && zero_point_of(a) == zero_point_of(b);
}

static void translate_concatenation(struct builder *builder, int32_t variant) {
    (void)variant;
    const struct onnx_node *node = builder->node;
    struct tensor whole = tensor_of(builder, node->inputs[0]);
    for (int i = 0; i < node->input_count; i++)
        if (!is_scaled_alike(whole, tensor_of(builder, node->inputs[i])))
            whole = (struct tensor){.dtype = dtype_of(node->outputs[0])};
    int32_t *parts = room_for(builder, node->input_count, sizeof *parts);
    for (int i = 0; parts && i < node->input_count; i++)
        parts[i] = whole.scale ? tensor_of(builder, node->inputs[i]).number : input(builder, i);
    whole.number =
        add_node(builder, NODE(CONCATENATE, .dtype = whole.dtype, .axis = onnx_integer(node, "axis", 1)),
                 parts, node->input_count);
    free(parts);
    give_tensor(builder, 0, whole);
}

static void translate_slice(struct builder *builder, int32_t variant) {
    (void)variant;
    const struct onnx_list starts = known_list(builder, "starts", 1), ends = known_list(builder, "ends", 2),
                           axes = known_list(builder, "axes", 3), steps = known_list(builder, "steps", 4);
    struct tensor x = movable_input(builder);
    for (int i = 0; i < starts.count; i++) {
        (void)require(builder, !steps.count || steps.of[i] > 0, "it goes backwards");
        x = moved(builder, x,
                  NODE(SLICE, .axis = axes.count ? axes.of[i] : i, .begin = starts.of[i], .end = ends.of[i],
                       .step = steps.of[i]));
    }
    give_tensor(builder, 0, x);
}

static void translate_split(struct builder *builder, int32_t variant) {
    (void)variant;
    const struct onnx_list sizes = known_list(builder, "split", 1);
    const int count = builder->node->output_count;
    convoy_node part = NODE(SLICE, .axis = onnx_integer(builder->node, "axis", 0));
    const int64_t extent =
        sizes.count ? 1
                    : certain_extent(builder, 0, checked_axis(builder, part.axis, known_rank(builder, 0)));
    const struct tensor x = movable_input(builder);
    (void)require(builder, !sizes.count || sizes.count == count,
                  "split does not have a size for each result");
    for (int i = 0; i < count && builder->status == CONVOY_OK; i++, part.begin = part.end) {
        const int64_t size = sizes.count ? sizes.of[i] : (extent - 1) / count + 1;
        (void)require(builder, size > 0 && !__builtin_add_overflow(part.begin, size, &part.end),
                      "a part is empty");
        give_tensor(builder, i, moved(builder, x, part));
    }
}

const struct onnx_operator view_operators[] = {
    {"Identity", translate_identity, 0, 1, 1, ""},
    {"Transpose", translate_transposition, 0, 1, 1, "perm "},
    {"Reshape", translate_reshaping, 0, 2, 2, "allowzero "},
    {"Flatten", translate_flattening, 0, 1, 1, "axis "},
    {"Squeeze", translate_squeezing, false, 1, 2, "axes "},
    {"Unsqueeze", translate_squeezing, true, 1, 2, "axes "},
    {"Concat", translate_concatenation, 0, 1, INT32_MAX, "axis "},
    {"Slice", translate_slice, 0, 1, 5, "axes ends starts "},
    {"Split", translate_split, 0, 1, 2, "axis num_outputs split "},
    {0},
};
