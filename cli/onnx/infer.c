#include "cli/onnx/infer.h"

#include <math.h>

#include "api/handles.h"
#include "base/arithmetic.h"
#include "cli/onnx/selection.h"
#include "graph/shapes.h"
#include "onnx/translate.h"

static const struct onnx_shape unknown = {.rank = ONNX_UNKNOWN};

bool is_among(const struct onnx_node *node, const char *types) {
    const size_t length = strlen(node->type);
    for (const char *at = types; length > 0 && (at = strstr(at + 1, node->type));)
        if (at[-1] == ' ' && at[length] == ' ') return true;
    return false;
}

/* ---- Types ---- */

#define COMPARISONS " Equal Greater GreaterOrEqual Less LessOrEqual "

static int32_t type_of(const struct onnx_node *node, int input, int32_t otherwise) {
    return onnx_input(node, input) ? node->inputs[input]->type : otherwise;
}

static int32_t result_type(const struct onnx_node *node, int index) {
    if (onnx_is(node, "DynamicQuantizeLinear")) return index == 1 ? ONNX_FLOAT : ONNX_UINT8;
    if (onnx_is(node, "QuantizeLinear"))
        return type_of(node, 2, (int32_t)onnx_integer(node, "output_dtype", ONNX_UINT8));
    if (onnx_is(node, "Cast")) return (int32_t)onnx_integer(node, "to", 0);
    if (is_among(node, " CastLike DequantizeLinear Where ")) return type_of(node, 1, 0);
    if (is_among(node, " QLinearConv QLinearMatMul ")) return type_of(node, 7, 0);
    if (is_among(node, " ConvInteger MatMulInteger ")) return ONNX_INT32;
    if (is_among(node, " ArgMax ArgMin NonZero Shape Size ")) return ONNX_INT64;
    if (is_among(node, " ConstantOfShape If Loop RandomNormal Scan ")) return ONNX_FLOAT; /* mostly */
    return is_among(node, COMPARISONS) ? ONNX_BOOL : type_of(node, 0, 0);
}

/* ---- Shapes that graphs have no rule for, or not for every case ---- */

static struct onnx_shape broadcast(struct onnx_shape a, struct onnx_shape b) {
    if (a.rank < b.rank) return broadcast(b, a);
    for (int i = 0; i < b.rank; i++)
        if (a.of[a.rank - b.rank + i] == 1) a.of[a.rank - b.rank + i] = b.of[i];
    return b.rank < 0 ? unknown : a;
}

static struct onnx_shape listed_shape(const struct onnx_node *node, int input) {
    const struct onnx_list list = onnx_list(node, NULL, input);
    struct onnx_shape shape = {.rank = list.count <= ONNX_MOST_AXES ? list.count : ONNX_UNKNOWN};
    memcpy(shape.of, list.of, sizeof shape.of);
    return shape;
}

static struct onnx_shape infer_same(const struct onnx_node *node) { return node->inputs[0]->shape; }

static struct onnx_shape infer_broadcast(const struct onnx_node *node) {
    struct onnx_shape shape = {0};
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i]) shape = broadcast(shape, node->inputs[i]->shape);
    return shape;
}

static struct onnx_shape infer_shape(const struct onnx_node *node) {
    const int64_t rank = node->inputs[0]->shape.rank, start = onnx_integer(node, "start", 0),
                  end = onnx_integer(node, "end", rank);
    const int64_t count =
        clamp64(end < 0 ? end + rank : end, 0, rank) - clamp64(start < 0 ? start + rank : start, 0, rank);
    return (struct onnx_shape){1, {max64(count, 0)}};
}

static struct onnx_shape infer_expansion(const struct onnx_node *node) {
    return onnx_is(node, "Expand") ? broadcast(node->inputs[0]->shape, listed_shape(node, 1))
                                   : listed_shape(node, 0);
}

static struct onnx_shape infer_product(const struct onnx_node *node) {
    struct onnx_shape a = node->inputs[0]->shape, b = onnx_input(node, 1) ? node->inputs[1]->shape : unknown;
    if (a.rank < 2 || b.rank < 2) return unknown;
    a.of[a.rank - 1] = b.of[b.rank - 2] = 1;
    return broadcast(a, b);
}

static struct onnx_shape infer_gathering(const struct onnx_node *node) {
    const struct onnx_shape *x = &node->inputs[0]->shape,
                            *indices = onnx_input(node, 1) ? &node->inputs[1]->shape : &unknown;
    if (x->rank < 1 || indices->rank < 0 || x->rank + indices->rank > ONNX_MOST_AXES) return unknown;
    const int axis = (int)floor_mod(onnx_integer(node, "axis", 0), x->rank);
    struct onnx_shape shape = {0};
    for (int a = 0; a < x->rank; a++)
        for (int i = 0; i < (a == axis ? indices->rank : 1); i++)
            shape.of[shape.rank++] = a == axis ? indices->of[i] : x->of[a];
    return shape;
}

static struct onnx_shape infer_reduction(const struct onnx_node *node) {
    const struct onnx_shape *x = &node->inputs[0]->shape;
    const struct onnx_list axes = onnx_list(node, "axes", 1);
    struct onnx_shape shape = {0};
    for (int a = 0; a < x->rank; a++) {
        bool is_reduced = axes.count == 0 && !onnx_integer(node, "noop_with_empty_axes", 0);
        for (int i = 0; i < axes.count; i++) is_reduced |= floor_mod(axes.of[i], x->rank) == a;
        if (!is_reduced || onnx_integer(node, "keepdims", 1))
            shape.of[shape.rank++] = is_reduced ? 1 : x->of[a];
    }
    return axes.count < 0 ? unknown : shape;
}

static struct onnx_shape infer_padding(const struct onnx_node *node) {
    struct onnx_shape shape = node->inputs[0]->shape;
    const struct onnx_list pads = onnx_list(node, "pads", 1);
    if (pads.count != 2 * shape.rank || onnx_input(node, 3)) return unknown;
    for (int i = 0; i < pads.count; i++)
        if (__builtin_add_overflow(shape.of[i % shape.rank], pads.of[i], &shape.of[i % shape.rank]))
            return unknown;
    return shape;
}

static struct onnx_shape infer_resizing(const struct onnx_node *node) {
    struct onnx_shape shape = node->inputs[0]->shape;
    if (onnx_attribute(node, "axes") ||
        strcmp(onnx_text(node, "keep_aspect_ratio_policy", "stretch"), "stretch") != 0)
        return unknown;
    if (onnx_list(node, NULL, 3).count != 0) return listed_shape(node, 3);
    const struct onnx_value *scales =
        node->inputs[node->input_count == 2 || !onnx_input(node, 2) ? node->input_count - 1 : 2];
    if (!scales || !scales->constant || onnx_count(&scales->shape) != shape.rank) return unknown;
    for (int a = 0; a < shape.rank; a++)
        shape.of[a] = (int64_t)fmin(fmax((float)shape.of[a] * (float)onnx_element(scales, a), 0), 0x1p62);
    return shape;
}

static struct onnx_shape infer_blocks(const struct onnx_node *node) {
    const int64_t *x = node->inputs[0]->shape.of,
                  block = clamp64(onnx_integer(node, "blocksize", 1), 1, INT32_MAX);
    if (node->inputs[0]->shape.rank != 4) return unknown;
    if (onnx_is(node, "SpaceToDepth"))
        return (struct onnx_shape){
            4, {x[0], saturating_multiply(x[1], block * block), x[2] / block, x[3] / block}};
    return (struct onnx_shape){
        4,
        {x[0], x[1] / (block * block), saturating_multiply(x[2], block), saturating_multiply(x[3], block)}};
}

static struct onnx_shape infer_tiling(const struct onnx_node *node) {
    struct onnx_shape shape = listed_shape(node, 1);
    if (shape.rank != node->inputs[0]->shape.rank || onnx_count(&shape) < 0) return unknown;
    for (int a = 0; a < shape.rank; a++)
        shape.of[a] = saturating_multiply(shape.of[a], node->inputs[0]->shape.of[a]);
    return shape;
}

static struct onnx_shape infer_range(const struct onnx_node *node) {
    for (int i = 0; i < 3; i++)
        if (!onnx_is_scalar(onnx_input(node, i))) return unknown;
    const double count = (onnx_element(node->inputs[1], 0) - onnx_element(node->inputs[0], 0)) /
                         onnx_element(node->inputs[2], 0);
    return count < 0x1p62 ? (struct onnx_shape){1, {(int64_t)fmax(ceil(count), 0)}} : unknown;
}

static struct onnx_shape infer_selection(const struct onnx_node *node) { return selection_of(node).shape; }

/* Of vectors, which may be empty. */
static struct onnx_shape infer_joining(const struct onnx_node *node) {
    struct onnx_shape shape = {.rank = 1};
    for (int i = 0; i < node->input_count; i++) {
        if (!node->inputs[i] || node->inputs[i]->shape.rank != 1) return unknown;
        shape.of[0] = saturating_add(shape.of[0], node->inputs[i]->shape.of[0]);
    }
    return shape;
}

static const struct {
    const char *types;
    struct onnx_shape (*infer)(const struct onnx_node *node);
} rules[] = {
    {" Abs BatchNormalization Cast CastLike Ceil Celu Clip Cos CumSum DequantizeLinear Dropout "
     "DynamicQuantizeLinear Elu "
     "Erf Exp Floor Gelu GroupNormalization HardSigmoid HardSwish Identity InstanceNormalization LRN "
     "LayerNormalization "
     "LeakyRelu Log LogSoftmax LpNormalization Mish Neg Not QuantizeLinear RandomNormalLike Reciprocal Relu "
     "Round "
     "ScatterND Selu Sigmoid Sign Sin Softmax Softplus Softsign Sqrt Swish Tanh Trilu "
     "com.microsoft.QLinearLeakyRelu "
     "com.microsoft.QLinearSigmoid ",
     infer_same},
    {COMPARISONS "Add And Div Max Mean Min Mod Mul Or PRelu Pow Sub Sum Where ", infer_broadcast},
    {" ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ", infer_reduction},
    {" ConstantOfShape Expand ", infer_expansion},
    {" DepthToSpace SpaceToDepth ", infer_blocks},
    {" Gather ", infer_gathering},
    {" MatMul MatMulInteger ", infer_product},
    {" Pad ", infer_padding},
    {" Resize Upsample ", infer_resizing},
    {" Tile ", infer_tiling},
    {" Range ", infer_range},
    {" Shape ", infer_shape},
    {" Slice Transpose ", infer_selection},
    {" Concat ", infer_joining},
};

/* ---- The rest, from a graph of the one node ---- */

static convoy_status infer_graph(struct onnx_model *scratch, const struct graph *graph,
                                 const struct onnx_border *border, struct onnx_node *node) {
    struct extents *shapes = onnx_allocate(scratch, (size_t)graph->last + 1, sizeof *shapes);
    convoy_status status =
        shapes ? CONVOY_OK : FAIL(CONVOY_OUT_OF_MEMORY, "there is no memory left for shapes");
    for (int32_t n = 1; n <= graph->last && status == CONVOY_OK; n++) {
        const struct graph_node *each = &graph->nodes[n];
        if (n <= border->input_count) {
            shapes[n].rank = border->inputs[n - 1]->shape.rank;
            memcpy(shapes[n].of, border->inputs[n - 1]->shape.of, sizeof shapes[n].of);
        } else if (each->constant) {
            shapes[n] = each->constant->extents;
        } else {
            status = shape_infer(&each->given, shapes, &shapes[n]);
        }
    }
    for (int i = 0; i < border->output_count && status == CONVOY_OK; i++) {
        node->outputs[i]->shape.rank = shapes[graph->outputs[i]].rank;
        memcpy(node->outputs[i]->shape.of, shapes[graph->outputs[i]].of, sizeof shapes->of);
    }
    return status;
}

/* For the scratch model. Data of a type that graphs lack is taken for f32, and only parameters stay constant.
 */
static struct onnx_value *stand_in(struct onnx_model *scratch, const struct onnx_value *value, bool is_data) {
    struct onnx_value *copy = value ? onnx_copy(scratch, value, sizeof *value) : NULL;
    if (!copy) return NULL;
    copy->index = scratch->value_count++;
    if (is_data || copy->shape.rank > 1) copy->constant = NULL;
    if (is_data && !dtype_of(copy)) copy->type = ONNX_FLOAT;
    return copy;
}

static convoy_status infer_by_graph(convoy_context *context, struct onnx_model *scratch,
                                    struct onnx_node *node) {
    struct onnx_node alone = *node;
    struct onnx_border border = {
        .inputs = onnx_allocate(scratch, (size_t)node->input_count, sizeof(struct onnx_value *))};
    alone.inputs = onnx_allocate(scratch, (size_t)node->input_count, sizeof(struct onnx_value *));
    alone.outputs = border.outputs =
        onnx_allocate(scratch, (size_t)node->output_count, sizeof(struct onnx_value *));
    for (int i = 0; !scratch->is_exhausted && i < node->input_count; i++) {
        alone.inputs[i] = stand_in(scratch, node->inputs[i], i == 0 || onnx_is(node, "Concat"));
        if (alone.inputs[i] && !alone.inputs[i]->constant)
            border.inputs[border.input_count++] = alone.inputs[i];
    }
    for (int i = 0; !scratch->is_exhausted && onnx_output(node, i) && (i == 0 || onnx_is(node, "Split")); i++)
        alone.outputs[border.output_count++] = stand_in(scratch, node->outputs[i], true);
    alone.attributes = onnx_allocate(scratch, (size_t)node->attribute_count, sizeof *alone.attributes);
    alone.attribute_count = 0;
    for (int i = 0; alone.attributes && i < node->attribute_count; i++) /* it has no bearing on the shape */
        if (strcmp(node->attributes[i].name, "count_include_pad") != 0)
            alone.attributes[alone.attribute_count++] = node->attributes[i];
    if (scratch->is_exhausted) return FAIL(CONVOY_OUT_OF_MEMORY, "there is no memory left for shapes");
    scratch->nodes = &alone;
    scratch->node_count = 1;
    convoy_graph *graph = NULL;
    char reason[ONNX_REASON_CAPACITY];
    const bool is_known = onnx_translate(context, scratch, &border, &graph, reason) == CONVOY_OK;
    const convoy_status status = is_known ? infer_graph(scratch, &graph->graph, &border, node) : CONVOY_OK;
    convoy_graph_destroy(graph);
    scratch->nodes = NULL;
    return status;
}

convoy_status infer_node(convoy_context *context, struct onnx_node *node) {
    for (int i = 0; i < node->output_count; i++) {
        if (node->outputs[i] && !node->outputs[i]->type) node->outputs[i]->type = result_type(node, i);
        if (node->outputs[i] && i > 0 && onnx_is(node, "DynamicQuantizeLinear"))
            node->outputs[i]->shape.rank = 0;
    }
    if (!onnx_output(node, 0) || !onnx_input(node, 0)) return CONVOY_OK;
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && !has_shape(node->inputs[i])) return CONVOY_OK;
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        const struct onnx_shape shape = is_among(node, rules[i].types) ? rules[i].infer(node) : unknown;
        if (onnx_count(&shape) < 0) continue;
        node->outputs[0]->shape = shape;
        return CONVOY_OK;
    }
    struct onnx_model scratch = {0};
    const convoy_status status = infer_by_graph(context, &scratch, node);
    onnx_model_close(&scratch);
    return status;
}
