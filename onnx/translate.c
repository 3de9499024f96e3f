#include "onnx/translate.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "onnx/operators/operators.h"

static const struct onnx_operator *operator_of(const struct onnx_node *node) {
    static const struct onnx_operator *const tables[] = {layer_operators,
                                                         arithmetic_operators,
                                                         norm_operators,
                                                         pixel_operators,
                                                         view_operators,
                                                         quantization_operators,
                                                         NULL};
    for (const struct onnx_operator *const *table = tables; *table; table++)
        for (const struct onnx_operator *row = *table; row->type; row++)
            if (onnx_is(node, row->type)) return row;
    return NULL;
}

static bool has_word(const char *list, const char *word) {
    const size_t length = strlen(word);
    for (; *list; list = strchr(list, ' ') + 1)
        if (strncmp(list, word, length) == 0 && list[length] == ' ') return true;
    return false;
}

static void translate_node(struct builder *builder, const struct onnx_node *node) {
    const struct onnx_operator *row = operator_of(node);
    if (!require(builder, row, "graphs have no such operation")) return;
    builder->node = node;
    for (int i = 0; i < node->attribute_count; i++)
        (void)require(builder, has_word(row->attributes, node->attributes[i].name), "it has the attribute %s",
                      node->attributes[i].name);
    for (int i = 0; i < row->least_inputs; i++)
        (void)require(builder, onnx_input(node, i), "it lacks input %d", i);
    (void)require(builder, node->input_count <= row->most_inputs, "it has %d inputs", node->input_count);
    if (require(builder, onnx_output(node, 0), "it has no first result"))
        row->translate(builder, row->variant);
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            (void)require(builder, builder->tensors[node->outputs[i]->index].number, "it also gives \"%s\"",
                          node->outputs[i]->name);
}

void onnx_try_nodes(convoy_context *context, struct onnx_model *model) {
    struct tensor *tensors = onnx_allocate(model, (size_t)model->value_count, sizeof *tensors);
    for (struct onnx_node *node = model->nodes; tensors && node < model->nodes + model->node_count; node++) {
        if (node->reason || node->whole) continue;
        struct builder builder = {.tensors = tensors, .is_trial = true};
        builder.status = convoy_graph_create(context, &builder.graph);
        translate_node(&builder, node);
        convoy_graph_destroy(builder.graph);
        model->is_exhausted |= builder.status == CONVOY_OUT_OF_MEMORY;
        if (builder.status != CONVOY_OK) node->reason = onnx_format(model, "%s", builder.reason);
    }
}

static void translate_region(struct builder *builder, const struct onnx_model *model,
                             const struct onnx_border *border) {
    for (int i = 0; i < border->input_count; i++) (void)tensor_of(builder, border->inputs[i]);
    for (const struct onnx_node *node = model->nodes; node < model->nodes + model->node_count; node++)
        if (node->region == border->region && !node->whole) translate_node(builder, node);
    int32_t *outputs = room_for(builder, border->output_count, sizeof *outputs);
    for (int i = 0; outputs && i < border->output_count; i++)
        outputs[i] = node_for(builder, tensor_of(builder, border->outputs[i]));
    if (builder->status == CONVOY_OK)
        builder->status = convoy_graph_finish(builder->graph, outputs, border->output_count);
    free(outputs);
}

convoy_status onnx_translate(convoy_context *context, const struct onnx_model *model,
                             const struct onnx_border *border, convoy_graph **graph,
                             char reason[ONNX_REASON_CAPACITY]) {
    struct builder builder = {0};
    builder.status = convoy_graph_create(context, &builder.graph);
    builder.tensors = room_for(&builder, model->value_count, sizeof *builder.tensors);
    if (builder.tensors) translate_region(&builder, model, border);
    free(builder.tensors);
    *graph = builder.status == CONVOY_OK ? builder.graph : NULL;
    if (*graph) return CONVOY_OK;
    (void)snprintf(reason, ONNX_REASON_CAPACITY, "%s",
                   *builder.reason ? builder.reason : convoy_last_error());
    convoy_graph_destroy(builder.graph);
    return builder.status;
}
