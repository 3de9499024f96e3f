#include "graph/graph.h"

#include "base/memory.h"
#include "graph/types.h"

enum { MOST_NODES = 1 << 20 };

static void node_close(const struct graph_node *node) {
    memory_free((void *)node->given.name);
    memory_free((void *)node->given.inputs);
    constant_release(node->constant);
}

void graph_close(struct graph *graph) {
    for (int32_t n = 1; n <= graph->last; n++) node_close(&graph->nodes[n]);
    memory_free(graph->nodes);
    memory_free(graph->outputs);
}

/* `list` is room for a number for each input. */
static convoy_status check_node(const struct graph *graph, const convoy_node *node, int32_t *list) {
    if (graph->outputs) return FAIL(CONVOY_INVALID, "the graph is finished");
    if (graph->last == MOST_NODES)
        return FAIL(CONVOY_UNSUPPORTED, "a graph has at most %d nodes", MOST_NODES);
    for (int i = 0; i < node->input_count; i++) {
        if (node->inputs[i] < 0 || node->inputs[i] > graph->last)
            return FAIL(CONVOY_INVALID,
                        "inputs[%d] is %d, but must be an earlier node, since a graph has no cycle", i,
                        node->inputs[i]);
        list[i] = node->inputs[i] ? graph->nodes[node->inputs[i]].given.operation : 0;
    }
    if (node->operation == CONVOY_OP_CONSTANT && !node->values) return FAIL(CONVOY_INVALID, "values is null");
    const convoy_status status = operation_check(graph->finder->context, node, list);
    for (int i = 0; i < node->input_count; i++) list[i] = graph->nodes[node->inputs[i]].given.dtype;
    return status == CONVOY_OK ? types_check_inputs(node, list) : status;
}

static convoy_status copy_node(const struct graph *graph, const convoy_node *node, struct graph_node *copy) {
    if (node->input_count > 0 && !node->inputs) return FAIL(CONVOY_INVALID, "inputs is null");
    int32_t *inputs = memory_allocate(node->input_count > 0 ? (size_t)node->input_count : 0, sizeof *inputs);
    copy->given.inputs = inputs;
    const convoy_status status = inputs ? check_node(graph, node, inputs) : CONVOY_OUT_OF_MEMORY;
    if (status != CONVOY_OK) return status;
    for (int i = 0; i < node->input_count; i++) inputs[i] = node->inputs[i];
    copy->given = *node;
    copy->given.inputs = inputs;
    copy->given.values = NULL;
    copy->given.name = node->name ? memory_format("%s", node->name) : NULL;
    if (node->name && !copy->given.name) return CONVOY_OUT_OF_MEMORY;
    if (node->operation != CONVOY_OP_CONSTANT) return CONVOY_OK;
    const struct extents extents = node_extents(node);
    copy->constant = constant_create((enum convoy_dtype)node->dtype, &extents, node->values);
    return copy->constant ? CONVOY_OK : CONVOY_OUT_OF_MEMORY;
}

convoy_status graph_add(struct graph *graph, const convoy_node *node, int32_t *number) {
    struct graph_node *nodes = memory_resize(graph->nodes, (size_t)graph->last + 2, sizeof *nodes);
    if (!nodes) return CONVOY_OUT_OF_MEMORY;
    graph->nodes = nodes;
    struct graph_node copy = nodes[0] = (struct graph_node){0};
    const convoy_status status = copy_node(graph, node, &copy);
    if (status != CONVOY_OK) {
        node_close(&copy);
        return node_blame(node, graph->last + 1, status);
    }
    nodes[ *number = ++graph->last] = copy;
    graph->input_count += node->operation == CONVOY_OP_INPUT;
    return CONVOY_OK;
}

convoy_status graph_finish(struct graph *graph, const int32_t *outputs, int32_t count) {
    if (graph->outputs) return FAIL(CONVOY_INVALID, "the graph is finished already");
    if (count < 1) return FAIL(CONVOY_INVALID, "count is %d, but a graph needs an output", count);
    for (int32_t i = 0; i < count; i++)
        if (outputs[i] < 1 || outputs[i] > graph->last)
            return FAIL(CONVOY_INVALID, "outputs[%d] is %d, but the graph has nodes 1 to %d", i, outputs[i],
                        graph->last);
    graph->outputs = memory_allocate((size_t)count, sizeof *outputs);
    if (!graph->outputs) return CONVOY_OUT_OF_MEMORY;
    memcpy(graph->outputs, outputs, (size_t)count * sizeof *outputs);
    graph->output_count = count;
    return CONVOY_OK;
}

/* Drops what was folded from a constant that is gone. */
static void unfold(struct graph *graph, int32_t changed) {
    for (struct graph_node *node = graph->nodes + changed + 1; node <= graph->nodes + graph->last; node++)
        for (int i = 0; node->constant && i < node->given.input_count; i++) {
            const int32_t input = node->given.inputs[i];
            if (input != changed && (!input || graph->nodes[input].constant)) continue;
            constant_release(node->constant);
            node->constant = NULL;
        }
}

convoy_status graph_set_constant(struct graph *graph, int32_t number, const void *values) {
    if (number < 1 || number > graph->last)
        return FAIL(CONVOY_INVALID, "number is %d, but the graph has nodes 1 to %d", number, graph->last);
    struct graph_node *node = &graph->nodes[number];
    if (node->given.operation != CONVOY_OP_CONSTANT)
        return node_blame(&node->given, number, FAIL(CONVOY_INVALID, "it is no constant"));
    struct constant *constant = constant_create(node->constant->type, &node->constant->extents, values);
    if (!constant) return CONVOY_OUT_OF_MEMORY;
    constant_release(node->constant);
    node->constant = constant;
    unfold(graph, number);
    return CONVOY_OK;
}
