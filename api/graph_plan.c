/* The plans of graphs. Every argument of a run is checked before anything is written. */
#include <stdio.h>

#include "api/argument.h"
#include "api/buffers.h"
#include "api/handles.h"
#include "api/plan.h"
#include "api/regions.h"
#include "base/memory.h"
#include "context/gpu/stream.h"
#include "graph/plan/plan.h"

/* One of the caller's tensors. */
struct end {
    char name[sizeof "args.outputs[2147483647]"];
    struct footprint footprint;
};

struct convoy_graph_plan {
    convoy_context *context;
    struct graph_plan plan;
    struct end ends[]; /* the inputs, and then the outputs */
};

static void log_commands(const convoy_graph_plan *plan, bool is_call) {
    for (int i = 0; i < plan->plan.step_count; i++) {
        const struct convolution *convolution = step_convolution(&plan->plan.steps[i]);
        if (convolution)
            command_log_write(&plan->context->commands, &convolution->layer, convolution->packing != NULL,
                              is_call);
    }
}

/* ---- Planning ---- */

static convoy_status read_rules(const convoy_context *context, const convoy_plan_options *options,
                                struct query *rules) {
    convoy_plan_options own;
    convoy_status status = options_read(options, &own);
    if (status != CONVOY_OK) return status;
    if (own.constant_filter || own.packed_filter_id || own.solver)
        return FAIL(CONVOY_INVALID, "a graph's options take no constant_filter, packed_filter_id or solver");
    status = options_to_query(context, &own, rules);
    if (status == CONVOY_OK) status = stream_to_query(context, own.stream, rules);
    if (status == CONVOY_OK && rules->capturing)
        return FAIL(CONVOY_UNSUPPORTED, "a graph cannot be planned while options.stream is being captured");
    return status;
}

/* The first tensor's size is that of all. */
static convoy_status read_tensors(const char *name, const convoy_tensor *given, int count,
                                  convoy_tensor *own) {
    convoy_status status = CONVOY_OK;
    for (int i = 0; i < count && status == CONVOY_OK; i++)
        status = sized_read(name, i ? (const char *)given + (size_t)i * given->size : (const char *)given,
                            &own[i], SIZES_OF(*own));
    return status;
}

static void describe_ends(convoy_graph_plan *plan) {
    const struct graph_plan *inner = &plan->plan;
    for (int i = 0; i < inner->input_count + inner->output_count; i++) {
        const bool is_input = i < inner->input_count;
        const int index = is_input ? i : i - inner->input_count;
        const struct array *array = &(is_input ? inner->inputs : inner->outputs)[index];
        const struct view view = array_view(array);
        (void)snprintf(plan->ends[i].name, sizeof plan->ends[i].name, "args.%sputs[%d]",
                       is_input ? "in" : "out", index);
        if (array->storage) plan->ends[i].footprint = footprint_of_view(&view, dtype_size(array->type));
    }
}

/* `tensors` is room for those of the inputs and the outputs. */
static convoy_status read_request(const convoy_graph *graph, const convoy_tensor *inputs,
                                  const convoy_tensor *outputs, convoy_tensor *tensors,
                                  struct graph_request *request) {
    const struct graph *inner = &graph->graph;
    if (!inner->outputs) return FAIL(CONVOY_INVALID, "the graph is not finished");
    *request = (struct graph_request){tensors, outputs ? tensors + inner->input_count : NULL, inner->outputs,
                                      .output_count = inner->output_count};
    const convoy_status status = read_tensors("inputs", inputs, inner->input_count, tensors);
    if (status != CONVOY_OK || !outputs) return status;
    return read_tensors("outputs", outputs, inner->output_count, tensors + inner->input_count);
}

convoy_status convoy_graph_plan_create(convoy_graph *graph, const convoy_tensor *inputs,
                                       const convoy_tensor *outputs, const convoy_plan_options *options,
                                       convoy_graph_plan **plan) {
    if (!plan) return fail_null("plan");
    *plan = NULL;
    if (!graph) return fail_null("graph");
    const size_t ends = (size_t)graph->graph.input_count + (size_t)graph->graph.output_count;
    convoy_tensor *tensors = memory_allocate(ends, sizeof *tensors);
    convoy_graph_plan *made = memory_allocate(1, sizeof *made + ends * sizeof *made->ends);
    struct graph_request request;
    convoy_status status =
        tensors && made ? read_request(graph, inputs, outputs, tensors, &request) : CONVOY_OUT_OF_MEMORY;
    if (status == CONVOY_OK) status = read_rules(graph->context, options, &request.rules);
    if (status == CONVOY_OK) {
        status = graph_plan_open(&graph->graph, &request, &made->plan);
        if (status != CONVOY_OK) graph_plan_close(&made->plan);
    }
    memory_free(tensors);
    if (status != CONVOY_OK) {
        memory_free(made);
        return status;
    }
    made->context = context_retain(graph->context);
    describe_ends(made);
    log_commands(made, /*is_call=*/false);
    *plan = made;
    return CONVOY_OK;
}

void convoy_graph_plan_destroy(convoy_graph_plan *plan) {
    if (!plan) return;
    graph_plan_close(&plan->plan);
    convoy_context_destroy(plan->context);
    memory_free(plan);
}

/* ---- What a plan tells ---- */

convoy_status convoy_graph_plan_output(const convoy_graph_plan *plan, size_t index, convoy_tensor *tensor) {
    if (!plan) return fail_null("plan");
    const convoy_status status = check_index(index, (size_t)plan->plan.output_count, "outputs");
    if (status != CONVOY_OK) return status;
    const struct array *array = &plan->plan.outputs[index];
    convoy_tensor result = {.rank = array->extents.rank, .layout = CONVOY_STRIDED};
    memcpy(result.shape, array->extents.of, (size_t)result.rank * sizeof *result.shape);
    memcpy(result.strides, array->strides, (size_t)result.rank * sizeof *result.strides);
    return sized_write("tensor", tensor, &result, SIZES_OF(result));
}

size_t convoy_graph_plan_workspace_size(const convoy_graph_plan *plan) {
    return plan ? workspace_with_slack(plan->plan.workspace_size) : 0;
}

size_t convoy_graph_plan_step_count(const convoy_graph_plan *plan) {
    return plan ? (size_t)plan->plan.chain_count : 0;
}

convoy_status convoy_graph_plan_step(const convoy_graph_plan *plan, size_t index, convoy_step *step) {
    if (!plan) return fail_null("plan");
    const convoy_status status = check_index(index, convoy_graph_plan_step_count(plan), "steps");
    if (status != CONVOY_OK) return status;
    const struct chain *chain = &plan->plan.chains[index];
    const convoy_step result = {
        .solver = chain->solver, chain->nodes, chain->node_count, chain->convolutions};
    return sized_write("step", step, &result, SIZES_OF(result));
}

/* ---- Running ---- */

/* The workspace comes after the ends. */
static struct region region_at(const convoy_graph_plan *plan, const convoy_graph_args *args,
                               const struct footprint *workspace, int index) {
    const int inputs = plan->plan.input_count;
    if (index == inputs + plan->plan.output_count)
        return (struct region){"args.workspace", args->workspace, workspace, true};
    /* NOLINTBEGIN(clang-analyzer-core.NullDereference): there are inputs only if their list is not null */
    return (struct region){plan->ends[index].name,
                           index < inputs ? args->inputs[index] : args->outputs[index - inputs],
                           &plan->ends[index].footprint, index >= inputs};
    /* NOLINTEND(clang-analyzer-core.NullDereference) */
}

static convoy_status check_pointers(const convoy_graph_plan *plan, const convoy_graph_args *args,
                                    struct gpu_stream *stream) {
    if (!args->inputs && plan->plan.input_count > 0) return fail_null("args.inputs");
    if (!args->outputs) return fail_null("args.outputs");
    const struct footprint workspace = footprint_of_array((int64_t)convoy_graph_plan_workspace_size(plan), 1);
    convoy_status status = stream->status;
    for (int i = 0; i <= plan->plan.input_count + plan->plan.output_count && status == CONVOY_OK; i++) {
        const struct region region = region_at(plan, args, &workspace, i);
        status = region_check(&region, stream);
        for (int j = 0; region.written && j < i && status == CONVOY_OK; j++) {
            const struct region earlier = region_at(plan, args, &workspace, j);
            status = regions_check_apart(&region, &earlier);
        }
    }
    return status;
}

convoy_status convoy_graph_plan_run(const convoy_graph_plan *plan, const convoy_graph_args *args) {
    if (!plan) return fail_null("plan");
    convoy_graph_args own;
    convoy_status status = sized_read("args", args, &own, SIZES_OF(own));
    if (status == CONVOY_OK)
        status = means_check(own.reserved, own.threads, own.workspace_size,
                             convoy_graph_plan_workspace_size(plan));
    if (status != CONVOY_OK) return status;
    const struct context *context = &plan->context->context;
    struct gpu_stream stream = gpu_stream_open(context->gpu.session, own.stream);
    stream.status = check_pointers(plan, &own, &stream);
    if (own.seconds && gpu_is_capturing(&stream))
        stream.status = FAIL(CONVOY_INVALID, "args.seconds is set, but args.stream is being captured");
    if (stream.status == CONVOY_OK) {
        struct sweep sweep = {.team = team_for(context, own.threads, own.parallel_for, own.parallel_for_data),
                              plan->plan.workspace_size > 0 ? workspace_align(own.workspace) : NULL,
                              own.inputs,
                              own.outputs};
        if (stream.session) sweep.team.stream = &stream;
        graph_plan_run(&plan->plan, sweep, own.seconds);
        log_commands(plan, /*is_call=*/true);
    }
    return gpu_stream_close(&stream);
}
