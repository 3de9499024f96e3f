/* Building graphs. */
#include "api/argument.h"
#include "api/handles.h"
#include "base/memory.h"
#include "graph/plan/plan.h"

convoy_status convoy_graph_check_node(const convoy_context *context, const convoy_node *node,
                                      const int32_t *sources) {
    if (!context) return fail_null("context");
    convoy_node own;
    const convoy_status status = sized_read("node", node, &own, SIZES_OF(own));
    if (status != CONVOY_OK) return status;
    if (!sources && own.input_count > 0) return fail_null("sources");
    return node_blame(&own, 0, operation_check(&context->context, &own, sources));
}

convoy_status convoy_graph_create(convoy_context *context, convoy_graph **graph) {
    if (!graph) return fail_null("graph");
    *graph = NULL;
    if (!context) return fail_null("context");
    *graph = memory_allocate(1, sizeof **graph);
    if (!*graph) return CONVOY_OUT_OF_MEMORY;
    **graph = (convoy_graph){context_retain(context), {.finder = &context->finder}};
    return CONVOY_OK;
}

/* The context goes last, since packed filters may be in its device's memory. */
void convoy_graph_destroy(convoy_graph *graph) {
    if (!graph) return;
    graph_close(&graph->graph);
    convoy_context_destroy(graph->context);
    memory_free(graph);
}

convoy_status convoy_graph_add(convoy_graph *graph, const convoy_node *node, int32_t *number) {
    if (!number) return fail_null("number");
    *number = 0;
    if (!graph) return fail_null("graph");
    convoy_node own;
    const convoy_status status = sized_read("node", node, &own, SIZES_OF(own));
    return status == CONVOY_OK ? graph_add(&graph->graph, &own, number) : status;
}

convoy_status convoy_graph_finish(convoy_graph *graph, const int32_t *outputs, int32_t count) {
    if (!graph) return fail_null("graph");
    if (!outputs) return fail_null("outputs");
    const convoy_status status = graph_finish(&graph->graph, outputs, count);
    if (status == CONVOY_OK) graph_fold(&graph->graph);
    return status;
}

convoy_status convoy_graph_set_constant(convoy_graph *graph, int32_t number, const void *values) {
    if (!graph) return fail_null("graph");
    if (!values) return fail_null("values");
    const convoy_status status = graph_set_constant(&graph->graph, number, values);
    if (status == CONVOY_OK) graph_fold(&graph->graph);
    return status;
}
