#include "cli/onnx/prepare.h"

#include "base/error.h"
#include "cli/onnx/infer.h"

/* What the walk knows of a value. */
struct origin {
    struct onnx_value *same_as;
    int64_t varying; /* of a constant: its elements that follow from a shape that the model leaves open */
};

static bool is_of_constants(const struct onnx_node *node) {
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && !node->inputs[i]->constant) return false;
    return node->input_count > 0;
}

/* The runtime folds all but the way out of 8 bits. */
static bool gives_weights(const struct onnx_node *node) {
    const struct onnx_value *result = node->outputs[0];
    return is_of_constants(node) && node->output_count == 1 && has_shape(result) &&
           !has_true_elements(result) && onnx_type_size(result->type) && !onnx_is(node, "DequantizeLinear");
}

static convoy_status walk_node(convoy_context *context, struct given_shapes *given, struct onnx_file *file,
                               struct onnx_node *node) {
    convoy_status status = infer_node(context, node);
    if (status != CONVOY_OK)
        return FAIL(status, "the %.50s node that gives \"%.100s\": %s", node->type, node->outputs[0]->name,
                    error_text());
    for (int i = 0; i < node->output_count && status == CONVOY_OK; i++)
        if (node->outputs[i]) status = given_shapes_apply(given, node->outputs[i]);
    evaluate_node(&file->model, node);
    return status == CONVOY_OK && gives_weights(node) ? onnx_file_blank(file, node->outputs[0]) : status;
}

/* Drops the nodes that give constants or change nothing. Of those that read a size which varies, the runtime
 * can rewrite only a reshaping with one such size so that the provider takes it. */
static convoy_status walk(convoy_context *context, struct given_shapes *given, struct onnx_file *file,
                          bool is_open) {
    struct onnx_model *model = &file->model;
    struct origin *origins = onnx_allocate(model, (size_t)model->value_count, sizeof *origins);
    convoy_status status =
        origins ? CONVOY_OK : FAIL(CONVOY_OUT_OF_MEMORY, "there is no memory left for the model");
    int kept = 0;
    for (struct onnx_node *node = model->nodes;
         node < model->nodes + model->node_count && status == CONVOY_OK; node++) {
        struct onnx_value *result = node->outputs[0];
        int64_t varying = is_open && onnx_is(node, "Shape");
        for (int i = 0; i < node->input_count; i++) {
            if (node->inputs[i] && origins[node->inputs[i]->index].same_as)
                node->inputs[i] = origins[node->inputs[i]->index].same_as;
            if (node->inputs[i]) varying += origins[node->inputs[i]->index].varying;
        }
        status = walk_node(context, given, file, node);
        if (varying && result->constant)
            origins[result->index].varying = onnx_is(node, "Concat") ? varying : onnx_count(&result->shape);
        if (varying > onnx_is(node, "Reshape")) node->reason = "it reads a size that varies";
        if (is_among(node, " Dropout Identity ") && onnx_input(node, 0) && !result->is_output)
            origins[result->index].same_as = node->inputs[0];
        else if (!result->constant)
            model->nodes[kept++] = *node;
    }
    model->node_count = kept;
    return status;
}

/* ---- What follows a convolution, and goes into its weights ---- */

static bool is_by_channel(const struct onnx_node *node, const struct onnx_value *filter) {
    for (int i = 1; i < node->input_count; i++)
        if (!node->inputs[i] || !node->inputs[i]->constant) return false;
    if (onnx_is(node, "BatchNormalization"))
        return node->output_count == 1 && node->input_count == 5 && has_shape(node->inputs[1]);
    if (!is_among(node, " Add Mul ") || node->input_count != 2) return false;
    const struct onnx_shape *shape = &node->inputs[1]->shape;
    const int axis = shape->rank - (filter->shape.rank - 1);
    return shape->rank == 0 ? onnx_is(node, "Mul")
                            : (axis == 0 || axis == 1) && onnx_count(shape) == filter->shape.of[0] &&
                                  shape->of[axis] == filter->shape.of[0];
}

/* The convolution takes the node's place, and a reason keeps its old one out of all regions. */
static convoy_status fold_into_convolution(struct onnx_file *file, struct onnx_node *node) {
    struct onnx_value *x = onnx_input(node, 0);
    struct onnx_node *layer = x ? x->producer : NULL;
    const bool is_transposed = onnx_is(layer, "ConvTranspose") && onnx_is(node, "BatchNormalization");
    const struct onnx_value *filter =
        layer && (is_transposed || onnx_is(layer, "Conv")) ? onnx_input(layer, 1) : NULL;
    if (!filter || !filter->constant || filter->shape.rank < 3 || x->uses != 1 || x->is_output ||
        !is_by_channel(node, filter))
        return CONVOY_OK;
    struct onnx_value *inputs[] = {layer->inputs[0], layer->inputs[1], onnx_input(layer, 2)};
    if (inputs[2] && !inputs[2]->constant) return CONVOY_OK;
    convoy_status status = CONVOY_OK;
    if (!inputs[2] && !onnx_is(node, "Mul")) { /* x is not needed any more, and so can be the bias */
        *x = (struct onnx_value){x->name, x->index, filter->type,
                                 .shape = is_transposed ? node->inputs[1]->shape
                                                        : (struct onnx_shape){1, {filter->shape.of[0]}}};
        status = onnx_file_blank(file, inputs[2] = x);
    }
    struct onnx_value **outputs = node->outputs;
    *node = *layer;
    node->outputs = outputs;
    node->output_count = 1;
    node->inputs = onnx_copy(&file->model, inputs, sizeof inputs);
    node->input_count = node->inputs ? 3 : 0;
    *layer = (struct onnx_node){"", "", .reason = "it has been folded"};
    return status;
}

convoy_status onnx_prepare(convoy_context *context, struct given_shapes *given, struct onnx_file *file) {
    struct onnx_model *model = &file->model;
    convoy_status status = CONVOY_OK;
    bool is_open = false;
    for (int i = 0; i < file->input_count && status == CONVOY_OK; i++) {
        file->inputs[i]->may_vary = !has_shape(file->inputs[i]);
        is_open |= file->inputs[i]->may_vary;
        status = given_shapes_apply(given, file->inputs[i]);
    }
    if (status == CONVOY_OK) status = walk(context, given, file, is_open);
    if (status == CONVOY_OK) onnx_model_link(model);
    for (int n = 0; n < model->node_count && status == CONVOY_OK; n++)
        status = fold_into_convolution(file, &model->nodes[n]);
    return status;
}
