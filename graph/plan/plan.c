#include "graph/plan/plan.h"

#include <inttypes.h>

#include "base/arithmetic.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/text/append.h"
#include "context/gpu/stream.h"
#include "graph/plan/planner.h"

int plan_add_storage(struct graph_plan *plan, struct storage storage) {
    struct storage *storages =
        memory_resize(plan->storages, (size_t)plan->last_storage + 2, sizeof *storages);
    if (!storages) {
        constant_release(storage.constant);
        return 0;
    }
    plan->storages = storages;
    storages[++plan->last_storage] = storage;
    return plan->last_storage;
}

/* ---- The caller's tensors ---- */

static convoy_status check_layout(const convoy_tensor *tensor) {
    if (tensor->layout >= CONVOY_CHANNELS_FIRST && tensor->layout <= CONVOY_STRIDED) return CONVOY_OK;
    return FAIL(CONVOY_INVALID, "its tensor's layout is %d, but must be one such as CONVOY_CHANNELS_LAST",
                tensor->layout);
}

static convoy_status read_input(const convoy_tensor *tensor, enum convoy_dtype type, struct array *array) {
    if (tensor->rank < 0 || tensor->rank > RANK)
        return FAIL(CONVOY_INVALID, "its tensor's rank is %d, but must be 0 to %d", tensor->rank, RANK);
    struct extents shape = {.rank = tensor->rank};
    int64_t count = 1, span = 0;
    for (int a = 0; a < shape.rank; a++) {
        shape.of[a] = tensor->shape[a];
        if (shape.of[a] < 0) return FAIL(CONVOY_INVALID, "its tensor has an extent of %" PRId64, shape.of[a]);
        count = saturating_multiply(count, max64(shape.of[a], 1));
        if (tensor->layout == CONVOY_STRIDED && shape.of[a] > 1)
            span = saturating_add(
                span, saturating_multiply(abs64(max64(tensor->strides[a], -INT64_MAX)), shape.of[a] - 1));
    }
    if (max64(count, span) > MAX_ELEMENTS)
        return FAIL(CONVOY_INVALID, "its tensor overflows the limit of 2^48 elements");
    *array =
        array_dense(type, &shape,
                    tensor->layout == CONVOY_CHANNELS_LAST ? order_channels_last(shape.rank) : order_plain());
    for (int a = 0; tensor->layout == CONVOY_STRIDED && a < shape.rank; a++)
        array->strides[a] = shape.of[a] > 1 ? tensor->strides[a] : 0;
    return check_layout(tensor);
}

static void read_inputs(struct planner *planner) {
    struct graph_plan *plan = planner->plan;
    for (int32_t n = 1, i = 0; i < plan->input_count && planner->status == CONVOY_OK; n++) {
        const convoy_node *node = planner->values[n].node;
        if (node->operation != CONVOY_OP_INPUT) continue;
        planner_note(
            planner, n,
            read_input(&planner->request->inputs[i], (enum convoy_dtype)node->dtype, &plan->inputs[i]));
        i++;
    }
}

static void give_storage(struct planner *planner, int32_t node, struct array *array, struct storage storage) {
    const struct view view = array_view(array);
    const struct range span = extents_count(&array->extents) ? view_span(&view) : (struct range){0, 0};
    const ptrdiff_t each = (ptrdiff_t)dtype_size(array->type);
    storage.size = (size_t)(range_count(span) * each);
    storage.start = span.begin * each;
    array->offset = -span.begin;
    array->storage = plan_add_storage(planner->plan, storage);
    if (!array->storage) planner_note(planner, node, CONVOY_OUT_OF_MEMORY);
}

static struct order output_order(const convoy_tensor *layout, const struct extents *shape) {
    if (!layout || layout->layout == CONVOY_CHANNELS_FIRST) return order_plain();
    if (layout->layout == CONVOY_CHANNELS_LAST) return order_channels_last(shape->rank);
    struct order order = order_plain();
    for (int axis = 1; axis < shape->rank; axis++)
        for (int i = axis; i > 0 && layout->strides[order.of[i - 1]] < layout->strides[axis]; i--) {
            order.of[i] = order.of[i - 1];
            order.of[i - 1] = axis;
        }
    return order;
}

static void open_ends(struct planner *planner) {
    struct graph_plan *plan = planner->plan;
    for (int32_t n = 1, i = 0; i < plan->input_count; n++) {
        struct graph_value *value = &planner->values[n];
        if (value->node->operation != CONVOY_OP_INPUT) continue;
        if (value->readers || value->output)
            give_storage(planner, n, &plan->inputs[i], (struct storage){IN_INPUT, .index = i});
        value->array = plan->inputs[i++];
    }
    for (int i = 0; i < plan->output_count; i++) {
        const int32_t n = planner->request->outputs[i];
        const convoy_tensor *layout = planner->request->layouts ? &planner->request->layouts[i] : NULL;
        if (layout) planner_note(planner, n, check_layout(layout));
        plan->outputs[i] = array_dense((enum convoy_dtype)planner->values[n].node->dtype, &planner->shapes[n],
                                       output_order(layout, &planner->shapes[n]));
        give_storage(planner, n, &plan->outputs[i], (struct storage){IN_OUTPUT, .index = i});
    }
}

/* ---- Planning ---- */

static convoy_status make_steps(const struct graph *graph, const struct graph_request *request,
                                struct graph_plan *plan) {
    const size_t count = (size_t)graph->last + 1;
    struct planner planner = {graph,
                              request,
                              plan,
                              memory_allocate(count, sizeof *planner.values),
                              memory_allocate(count, sizeof *planner.shapes),
                              .last = graph->last};
    if (!planner.values || !planner.shapes) planner.status = CONVOY_OUT_OF_MEMORY;
    for (size_t n = 0; planner.values && n < count; n++)
        planner.values[n] =
            (struct graph_value){&graph->nodes[n].given, .constant = graph->nodes[n].constant};
    void (*const stages[])(struct planner *) = {read_inputs, planner_survey, open_ends, planner_find_homes,
                                                planner_lower};
    for (size_t i = 0; i < COUNT_OF(stages) && planner.status == CONVOY_OK; i++) stages[i](&planner);
    for (size_t n = 0; planner.values && n < count; n++) {
        memory_free(planner.values[n].formula);
        memory_free(planner.values[n].simplified);
    }
    memory_free(planner.values);
    memory_free(planner.shapes);
    return planner.status;
}

static convoy_status describe_chain(const struct graph *graph, const struct graph_step *steps,
                                    struct chain *chain) {
    char text[LONGEST_STRIP_CHAIN * (RECIPE_TEXT_CAPACITY + 2) + sizeof "chain()"] = "";
    chain->nodes = memory_allocate((size_t)chain->count * MOST_STEP_NODES, sizeof *chain->nodes);
    for (const struct graph_step *step = steps; chain->nodes && step < steps + chain->count; step++) {
        APPEND(text, "%s%s", step > steps ? ", " : "",
               step_convolution(step) ? step->convolution->choice->ranking->solver : step->kind->name);
        for (const int32_t *node = step->nodes.numbers; node < step->nodes.numbers + step->nodes.count;
             node++)
            if (chain->node_count == 0 || chain->nodes[chain->node_count - 1] != *node)
                chain->nodes[chain->node_count++] = *node;
        chain->convolutions +=
            step_convolution(step) && node_is_convolution(&graph->nodes[step->nodes.numbers[0]].given);
    }
    chain->solver = memory_format(chain->strips ? "chain(%s)" : "%s", text);
    return chain->nodes && chain->solver ? CONVOY_OK : CONVOY_OUT_OF_MEMORY;
}

convoy_status graph_plan_open(const struct graph *graph, const struct graph_request *request,
                              struct graph_plan *plan) {
    *plan = (struct graph_plan){graph->finder->context, .input_count = graph->input_count,
                                .output_count = request->output_count};
    plan->inputs = memory_allocate((size_t)plan->input_count, sizeof *plan->inputs);
    plan->outputs = memory_allocate((size_t)plan->output_count, sizeof *plan->outputs);
    convoy_status status =
        plan->inputs && plan->outputs ? make_steps(graph, request, plan) : CONVOY_OUT_OF_MEMORY;
    if (status == CONVOY_OK) status = plan_chains(graph->finder, &request->rules, plan);
    if (status == CONVOY_OK) status = plan_memory(plan, request->rules.stream);
    for (int c = 0; c < plan->chain_count && status == CONVOY_OK; c++)
        status = describe_chain(graph, plan->steps + plan->chains[c].first, &plan->chains[c]);
    return status;
}

void graph_plan_close(struct graph_plan *plan) {
    for (int c = 0; c < plan->chain_count; c++) {
        strips_destroy(plan->chains[c].strips);
        memory_free(plan->chains[c].solver);
        memory_free(plan->chains[c].nodes);
    }
    for (int i = 0; i < plan->step_count; i++)
        if (plan->steps[i].kind == &convolution_step) convolution_destroy(plan->steps[i].convolution);
    for (int s = 1; s <= plan->last_storage; s++) constant_release(plan->storages[s].constant);
    device_memory_release(plan->context->gpu.session, plan->device_constants);
    memory_free(plan->chains);
    memory_free(plan->steps);
    memory_free(plan->storages);
    memory_free(plan->inputs);
    memory_free(plan->outputs);
}

/* ---- Running ---- */

struct chain_call {
    const struct graph_plan *plan;
    const struct chain *chain;
    const struct sweep *sweep;
};

static void run_chain(void *data) {
    const struct chain_call *call = data;
    void *scratch = sweep_address(call->sweep, &(struct array){call->chain->scratch, .type = CONVOY_U8});
    if (call->chain->strips)
        strips_run(call->chain->strips, call->sweep, scratch);
    else
        step_run(&call->plan->steps[call->chain->first], call->sweep, scratch);
}

static double time_chain(struct chain_call *call) {
    if (call->sweep->team.stream) return gpu_time(call->sweep->team.stream, run_chain, call);
    const double start = clock_seconds();
    run_chain(call);
    return clock_seconds() - start;
}

void graph_plan_run(const struct graph_plan *plan, struct sweep sweep, double *seconds) {
    sweep.storages = plan->storages;
    sweep.kernels = plan->context->cpu.kernels;
    for (int c = 0; c < plan->chain_count; c++) {
        struct chain_call call = {plan, &plan->chains[c], &sweep};
        if (seconds)
            seconds[c] = time_chain(&call);
        else
            run_chain(&call);
    }
}
