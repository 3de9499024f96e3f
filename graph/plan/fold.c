/* Folds constants, by planning and running each node that has no other inputs. */
#include "base/memory.h"
#include "graph/plan/plan.h"

/* A convolution is left, since that would need find. */
static bool can_fold(const struct graph *graph, const struct graph_node *node) {
    for (int i = 0; i < node->given.input_count; i++)
        if (node->given.inputs[i] && !graph->nodes[node->given.inputs[i]].constant) return false;
    return !node->constant && node->given.input_count > 0 && !node_is_convolution(&node->given);
}

/* The graph's last node. */
static struct constant *compute(const struct graph *graph) {
    const struct context *context = graph->finder->context;
    struct graph_plan plan;
    struct constant *constant = NULL;
    void *workspace = NULL;
    const struct graph_request request = {
        .outputs = &graph->last, .output_count = 1, .rules.flags = context->flags};
    if (graph_plan_open(graph, &request, &plan) == CONVOY_OK && extents_count(&plan.outputs->extents) > 0)
        workspace = memory_allocate_buffer(plan.workspace_size);
    if (workspace) constant = constant_create(plan.outputs->type, &plan.outputs->extents, NULL);
    if (constant)
        graph_plan_run(&plan,
                       (struct sweep){.team = context_team(context), workspace, .outputs = &constant->values},
                       NULL);
    memory_free(workspace);
    graph_plan_close(&plan);
    return constant;
}

/* In a graph of only the node and its inputs. */
static void fold(const struct graph *graph, struct graph_node *node) {
    const int32_t count = node->given.input_count;
    struct graph_node *nodes = memory_allocate((size_t)count + 2, sizeof *nodes);
    int32_t *inputs = memory_allocate((size_t)count, sizeof *inputs);
    if (nodes && inputs) {
        for (int32_t i = 0; i < count; i++) {
            const struct graph_node *input = &graph->nodes[node->given.inputs[i]];
            nodes[i + 1] =
                (struct graph_node){{.operation = CONVOY_OP_CONSTANT, input->given.dtype}, input->constant};
            inputs[i] = input->constant ? i + 1 : 0;
        }
        nodes[count + 1] = *node;
        nodes[count + 1].given.inputs = inputs;
        node->constant = compute(&(struct graph){graph->finder, nodes, .last = count + 1});
    }
    memory_free(nodes);
    memory_free(inputs);
}

void graph_fold(struct graph *graph) {
    bool *is_needed = graph->outputs ? memory_allocate((size_t)graph->last + 1, sizeof *is_needed) : NULL;
    if (!is_needed) return;
    for (int32_t i = 0; i < graph->output_count; i++) is_needed[graph->outputs[i]] = true;
    for (int32_t n = graph->last; n > 0; n--)
        for (int i = 0; is_needed[n] && i < graph->nodes[n].given.input_count; i++)
            is_needed[graph->nodes[n].given.inputs[i]] = true;
    for (int32_t n = 1; n <= graph->last; n++)
        if (is_needed[n] && can_fold(graph, &graph->nodes[n])) fold(graph, &graph->nodes[n]);
    memory_free(is_needed);
}
