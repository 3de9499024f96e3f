/* Folds constants, by planning and running each node that has no other inputs. */
#include "base/memory.h"
#include "graph/plan/plan.h"

/* A convolution is left, since that would need find. */
static bool can_fold(const struct graph *graph, const struct graph_node *node) {
    for (int i = 0; i < node->given.input_count; i++)
        if (node->given.inputs[i] && !graph->nodes[node->given.inputs[i]].constant) return false;
    return !node->constant && node->given.input_count > 0 && !node_is_convolution(&node->given);
}

static struct constant *compute(const struct graph *graph, int32_t number) {
    const struct context *context = graph->finder->context;
    struct graph_plan plan;
    struct constant *constant = NULL;
    void *workspace = NULL;
    const struct graph_request request = {
        .outputs = &number, .output_count = 1, .rules.flags = context->flags};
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

void graph_fold(struct graph *graph) {
    for (int32_t n = 1; graph->outputs && n <= graph->last; n++)
        if (can_fold(graph, &graph->nodes[n])) graph->nodes[n].constant = compute(graph, n);
}
