/* Adds steps to the plan. */
#include "base/memory.h"
#include "graph/plan/planner.h"

void planner_note(struct planner *planner, int32_t node, convoy_status status) {
    if (planner->status == CONVOY_OK) planner->status = node_blame(planner->values[node].node, node, status);
}

static int32_t node_of(const struct planner *planner, const struct graph_step *step) {
    return step->nodes.count ? step->nodes.numbers[0] : planner->current;
}

static bool is_wanted(struct planner *planner, const struct graph_step *step) {
    if (planner->status != CONVOY_OK || extents_count(&step->arrays[SLOT_RESULT].extents) == 0) return false;
    const bool is_padding = step->kind == &resample_step && step->resampling.operation == CONVOY_OP_PAD;
    if (extents_count(&step->arrays[TERM_X].extents) == 0 && !is_padding)
        planner_note(planner, node_of(planner, step), FAIL(CONVOY_INVALID, "x has no elements"));
    else if (planner_is_on_gpu(planner) && step->kind != &convolution_step)
        planner_note(planner, node_of(planner, step),
                     FAIL(CONVOY_UNSUPPORTED, "it can join no convolution's epilogue, which a GPU needs"));
    return planner->status == CONVOY_OK;
}

/* Null if it is not added. */
static struct graph_step *add_step(struct planner *planner, struct graph_step step) {
    struct graph_plan *plan = planner->plan;
    if (!is_wanted(planner, &step)) return NULL;
    struct graph_step *steps = memory_resize(plan->steps, (size_t)plan->step_count + 1, sizeof *steps);
    if (!steps) {
        planner_note(planner, node_of(planner, &step), CONVOY_OUT_OF_MEMORY);
        return NULL;
    }
    if (!step.axis) step.axis = grid_row_axis(&step.arrays[SLOT_RESULT]);
    if (step.nodes.count == 0) step.nodes = (struct node_list){{planner->current}, 1};
    plan->steps = steps;
    steps[plan->step_count] = step;
    return &steps[plan->step_count++];
}

void emit(struct planner *planner, struct graph_step step) { (void)add_step(planner, step); }

/* From the grid's axes to the layer's. */
static void read_strides(const struct array *grid, int32_t *type, int32_t *layout,
                         int64_t strides[2 + AXES]) {
    *type = (int32_t)grid->type;
    *layout = CONVOY_STRIDED;
    strides[0] = grid->strides[0];
    strides[1] = grid->strides[INNER];
    memcpy(strides + 2, grid->strides + 1, AXES * sizeof *strides);
}

static void add_convolution(struct planner *planner, struct graph_step step, convoy_problem layer,
                            struct constant *filter, const struct query *rules) {
    const struct array *arrays = step.arrays;
    read_strides(&arrays[TERM_X], &layer.x_dtype, &layer.x_layout, layer.x_strides);
    read_strides(&arrays[SLOT_RESULT], &layer.y_dtype, &layer.y_layout, layer.y_strides);
    layer.dtype = layer.x_dtype;
    layer.has_scale = arrays[TERM_SCALE].storage != 0;
    layer.has_bias = arrays[TERM_SHIFT].storage != 0;
    layer.bias_dtype = (int32_t)arrays[TERM_SHIFT].type;
    layer.has_residual = arrays[TERM_ADDEND].storage != 0;
    layer.has_w_zero = arrays[SLOT_W_ZERO].storage != 0;
    layer.activation = step.function.kind;
    layer.leaky_slope = step.function.alpha;
    step.kind = &convolution_step;
    struct graph_step *added = add_step(planner, step);
    if (added)
        planner_note(planner, node_of(planner, added),
                     convolution_create(planner->graph->finder, rules, &layer, filter, &added->convolution));
}

void emit_convolution(struct planner *planner, struct graph_step step, convoy_problem layer,
                      struct constant *filter) {
    add_convolution(planner, step, layer, filter, &planner->request->rules);
}

/* A GPU runs nothing but convolutions, so there it is a depthwise one with weights of 1, and with no TF32. */
static void emit_copy_on_gpu(struct planner *planner, const struct array *from, const struct array *to) {
    const struct order order = order_channels_last(from->extents.rank);
    const struct extents shape = {from->extents.rank, {from->extents.of[1], 1, 1, 1, 1}};
    const convoy_node node = {.groups = shape.of[0]};
    struct constant *ones = constant_create(from->type, &shape, NULL);
    if (!ones) {
        planner_note(planner, planner->current, CONVOY_OUT_OF_MEMORY);
        return;
    }
    for (int64_t c = 0; c < shape.of[0]; c++) element_store(ones->type, ones->values, c, 1);
    struct query rules = planner->request->rules;
    rules.flags.allow_tf32 = false;
    add_convolution(
        planner,
        (struct graph_step){.arrays = {array_grid(from, order), [SLOT_RESULT] = array_grid(to, order)}},
        convolution_layer(&node, &from->extents, &shape), ones, &rules);
    constant_release(ones);
}

void emit_copy(struct planner *planner, const struct array *from, const struct array *to) {
    const int rank = from->extents.rank;
    if (planner->status != CONVOY_OK || array_equal(from, to)) return;
    if (planner_is_on_gpu(planner) && rank > 2 && rank <= 2 + AXES)
        emit_copy_on_gpu(planner, from, to);
    else
        emit(planner,
             (struct graph_step){
                 &copy_step,
                 .arrays = {array_grid(from, order_plain()), [SLOT_RESULT] = array_grid(to, order_plain())}});
}
