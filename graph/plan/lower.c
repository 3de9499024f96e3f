/* Goes through the nodes in their order, and lowers those that only move or resample their inputs. */
#include "base/arithmetic.h"
#include "graph/plan/formula.h"

/* ---- Pools, padding and resizing ---- */

static float resizing_step(const convoy_node *node, int a, const struct axis *axis) {
    if (node->coordinates == CONVOY_ALIGN_CORNERS)
        return axis->out > 1 ? (float)(axis->in - 1) / (float)(axis->out - 1) : 0;
    return node->scales[a] > 0 ? (float)(1 / node->scales[a]) : (float)axis->in / (float)axis->out;
}

static struct resampling resampling_of(const convoy_node *node, const struct extents *x,
                                       const struct extents *y) {
    struct resampling resampling = {(enum convoy_op)node->operation, node->mode, node->coordinates,
                                    .constant = (float)node->alpha};
    for (int a = 0; a < AXES; a++) {
        struct axis *axis = &resampling.axes[a];
        *axis = (struct axis){1, 1, 1, 1, 1, 0};
        if (2 + a >= x->rank) continue;
        if (node->operation == CONVOY_OP_RESIZE) {
            *axis = (struct axis){.in = x->of[2 + a], .out = y->of[2 + a]};
            resampling.steps[a] = resizing_step(node, a, axis);
        } else {
            *axis = sliding_axis(node, a, x->of[2 + a]);
            if (node->counts_padding)
                resampling.counted[a] = axis->pad + axis->in + margins_of(node, a, axis->in, axis->taps).end;
        }
    }
    return resampling;
}

static void lower_resampling(struct planner *planner, const convoy_node *node) {
    const struct extents *shape = &planner->shapes[planner->current];
    const struct order order = order_channels_last(shape->rank);
    const struct array x = with_inner_axis(planner, array_of(planner, node->inputs[0]), order);
    const struct array result = planner->values[planner->current].array =
        result_for(planner, planner->current, order, false);
    emit(planner,
         (struct graph_step){&resample_step,
                             {array_grid(&x, order), [SLOT_RESULT] = array_grid(&result, order)},
                             .resampling = resampling_of(node, &planner->shapes[node->inputs[0]], shape)});
}

/* ---- Views ---- */

static struct array slice_for(const struct array *whole, int axis, int64_t *at, const struct extents *part) {
    const struct array slice = array_sliced(whole, axis, *at, part->of[axis], 1);
    *at += part->of[axis];
    return slice;
}

/* Whether its parts lie side by side in one storage already. */
static bool is_joined(const struct planner *planner, const convoy_node *node, int axis, struct array *whole) {
    *whole = planner->values[node->inputs[0]].array;
    whole->extents = planner->shapes[planner->current];
    int64_t at = 0;
    for (int i = 0; i < node->input_count; i++) {
        const struct array slice = slice_for(whole, axis, &at, &planner->shapes[node->inputs[i]]);
        if (!array_equal(&slice, &planner->values[node->inputs[i]].array)) return false;
    }
    return true;
}

static struct array lower_concatenation(struct planner *planner, const convoy_node *node) {
    const int axis = node_axis(node, planner->shapes[planner->current].rank);
    for (int i = 0; i < node->input_count; i++) (void)array_of(planner, node->inputs[i]);
    struct array whole;
    if (is_joined(planner, node, axis, &whole)) return whole;
    whole = parts_of(planner, planner->current);
    int64_t at = 0;
    for (int i = 0; i < node->input_count; i++) {
        const struct array slice = slice_for(&whole, axis, &at, &planner->shapes[node->inputs[i]]);
        emit_copy(planner, &planner->values[node->inputs[i]].array, &slice);
    }
    return whole;
}

static struct array lower_slice(struct planner *planner, const convoy_node *node) {
    const struct extents *shape = &planner->shapes[planner->current];
    const struct array x = array_of(planner, node->inputs[0]);
    const int axis = node_axis(node, shape->rank);
    return array_sliced(&x, axis, shape->of[axis] ? slice_first(node, &planner->shapes[node->inputs[0]]) : 0,
                        shape->of[axis], max64(node->step, 1));
}

/* A formula goes on through it, so a matrix product on an image's pixels takes the image's residual. */
static void lower_transposition(struct planner *planner, const convoy_node *node) {
    struct order order = order_plain(), inverse = order;
    for (int a = 0; a < node->rank; a++) inverse.of[order.of[a] = (int)node->order[a]] = a;
    if (!formula_of(planner, node->inputs[0])) {
        const struct array x = array_of(planner, node->inputs[0]);
        planner->values[planner->current].array = array_transposed(&x, order);
        return;
    }
    struct formula formula = formula_join(planner, node->inputs[0]);
    formula.extents = planner->shapes[planner->current];
    for (int term = 0; term < MAP_TERMS; term++)
        formula.terms[term] = array_transposed(&formula.terms[term], order);
    for (int a = 0; a < node->rank; a++) formula.order.of[a] = inverse.of[formula.order.of[a]];
    formula_finish(planner, &formula);
}

/* If it must copy, an image becomes channels-last where that is as easy. */
static struct array lower_reshaping(struct planner *planner, const convoy_node *node) {
    const struct extents *shape = &planner->shapes[planner->current];
    const struct array x = array_of(planner, node->inputs[0]);
    struct array result, unshaped;
    if (planner->status != CONVOY_OK) return x;
    if (array_reshape(&x, shape, &result)) return result;
    result = result_for(planner, planner->current,
                        shape->rank > 3 ? order_channels_last(shape->rank) : order_plain(), true);
    if (!array_reshape(&result, &x.extents, &unshaped)) {
        result = new_array(planner, x.type, shape, order_plain());
        (void)array_reshape(&result, &x.extents, &unshaped);
    }
    emit_copy(planner, &x, &unshaped);
    return result;
}

/* ---- All nodes ---- */

static void lower_node(struct planner *planner, const convoy_node *node) {
    struct graph_value *value = &planner->values[planner->current];
    switch (node->operation) {
    case CONVOY_OP_CONVOLUTION:
    case CONVOY_OP_MATRIX_PRODUCT: lower_convolution(planner, node); break;
    case CONVOY_OP_BATCH_NORM:
    case CONVOY_OP_LAYER_NORM:
    case CONVOY_OP_GROUP_NORM:
    case CONVOY_OP_NORM_GRADIENT: lower_norm(planner, node); break;
    case CONVOY_OP_GLOBAL_MAX_POOL:
    case CONVOY_OP_GLOBAL_AVERAGE_POOL:
    case CONVOY_OP_MOMENTS:
    case CONVOY_OP_NORM_PARAMETER_GRADIENTS: lower_reduction(planner, node); break;
    case CONVOY_OP_MAX_POOL:
    case CONVOY_OP_AVERAGE_POOL:
    case CONVOY_OP_PAD:
    case CONVOY_OP_RESIZE: lower_resampling(planner, node); break;
    case CONVOY_OP_CONCATENATE: value->array = lower_concatenation(planner, node); break;
    case CONVOY_OP_SLICE: value->array = lower_slice(planner, node); break;
    case CONVOY_OP_TRANSPOSE: lower_transposition(planner, node); break;
    case CONVOY_OP_RESHAPE: value->array = lower_reshaping(planner, node); break;
    default: lower_arithmetic(planner, node);
    }
}

void planner_lower(struct planner *planner) {
    for (int32_t n = 1; n <= planner->last && planner->status == CONVOY_OK; n++) {
        const struct graph_value *value = &planner->values[planner->current = n];
        if ((value->readers || value->output) && !value->constant &&
            value->node->operation != CONVOY_OP_INPUT)
            lower_node(planner, value->node);
    }
    for (int i = 0; i < planner->request->output_count && planner->status == CONVOY_OK; i++) {
        const struct array result = array_of(planner, planner->current = planner->request->outputs[i]);
        emit_copy(planner, &result, &planner->plan->outputs[i]);
    }
}
