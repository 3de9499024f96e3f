/* Lowers norms, their gradients, and the reductions that they are made of. All but a layer norm end in a
 * formula, so the activation after them joins it. */
#include <math.h>

#include "base/arithmetic.h"
#include "graph/plan/formula.h"

/* ---- Reductions ---- */

/* The grid of x, or of a copy, with contiguous channels and one stride from pixel to pixel. */
static struct array pixels_of(struct planner *planner, struct array x) {
    const struct order order = order_channels_last(x.extents.rank);
    x = with_inner_axis(planner, x, order);
    struct array grid = array_grid(&x, order), flat;
    const int64_t *extents = grid.extents.of;
    const struct extents joined = {
        3, {extents[0], extents[1] * extents[2] * extents[3] * extents[4], extents[INNER]}};
    if (!x.storage || array_reshape(&grid, &joined, &flat)) return grid;
    x = made_dense(planner, x, x.type, order);
    return array_grid(&x, order);
}

/* `step` has the reduction and all arrays but the result. `result` is a grid whose second axis has the two
 * results for a channel, if there are two. */
static void emit_reduction(struct planner *planner, struct graph_step step, struct array result) {
    if (planner->status != CONVOY_OK || extents_count(&result.extents) == 0) return;
    if (extents_count(&step.arrays[TERM_X].extents) == 0) {
        planner_note(planner, planner->current, FAIL(CONVOY_INVALID, "x has no elements"));
        return;
    }
    const struct extents shape = reduction_cut(&step.reduction, &step.arrays[TERM_X]);
    struct array partials = new_array(planner, CONVOY_F32, &shape, order_plain());
    partials = array_grid(&partials, order_plain());
    struct graph_step totals = {&totals_step,
                                {partials, [TERM_SCALE] = step.arrays[TERM_SCALE], [SLOT_RESULT] = result},
                                .reduction = step.reduction};
    step.kind = &partials_step;
    step.axis = grid_row_axis(&step.arrays[TERM_X]);
    step.arrays[TERM_SCALE] = (struct array){0};
    step.arrays[SLOT_RESULT] = partials;
    emit(planner, step);
    emit(planner, totals);
}

/* Of a matrix of two vectors. */
static struct array row_of(const struct array *pair, int64_t row) {
    return (struct array){pair->storage,
                          pair->type,
                          pair->offset + row * pair->strides[0],
                          {1, {pair->extents.of[1]}},
                          {pair->strides[1]}};
}

static struct array vector_grid(struct planner *planner, struct array vector) {
    vector = made_dense(planner, vector, CONVOY_F32, order_plain());
    return array_grid(&vector, order_plain());
}

void lower_reduction(struct planner *planner, const convoy_node *node) {
    const struct array x = array_of(planner, node->inputs[0]);
    const bool is_pool =
        node->operation == CONVOY_OP_GLOBAL_MAX_POOL || node->operation == CONVOY_OP_GLOBAL_AVERAGE_POOL;
    struct graph_step step = {.reduction = {.spans_batch = !is_pool, 1, (float)node->epsilon}};
    step.reduction.kind = node->operation == CONVOY_OP_GLOBAL_MAX_POOL ? REDUCE_MAX
                          : is_pool                                    ? REDUCE_MEAN
                          : node->operation == CONVOY_OP_MOMENTS       ? REDUCE_MOMENTS
                                                                       : REDUCE_GRADIENTS;
    step.arrays[TERM_X] = pixels_of(planner, x);
    if (step.reduction.kind == REDUCE_GRADIENTS) {
        const struct array moments = array_of(planner, node->inputs[2]);
        step.arrays[TERM_CENTER] = vector_grid(planner, row_of(&moments, 0));
        step.arrays[TERM_SCALE] = vector_grid(planner, row_of(&moments, 1));
        step.arrays[TERM_GATE] = pixels_of(planner, array_of(planner, node->inputs[1]));
    }
    const struct order order = order_channels_last(planner->shapes[planner->current].rank);
    const struct array result = planner->values[planner->current].array =
        result_for(planner, planner->current, order, true);
    const struct array rows =
        is_pool ? result : array_broadcast(&result, &(struct extents){3, {1, 2, result.extents.of[1]}});
    emit_reduction(planner, step, array_grid(&rows, is_pool ? order : order_plain()));
}

/* ---- Norms by channel ---- */

/* gain / sqrt(variance + epsilon), where the gain may be absent. */
static struct array emit_factor(struct planner *planner, struct array variance, double epsilon,
                                struct array gain) {
    struct formula formula = formula_aside(planner, variance);
    formula_set_function(&formula, (struct map_function){FUNCTION_INVERSE_ROOT, .alpha = (float)epsilon});
    formula_set(&formula, TERM_GATE, gain);
    return formula_emit(planner, &formula, 0);
}

/* The mean and the variance broadcast to x. */
static void normalize(struct planner *planner, const convoy_node *node, struct array x, struct array mean,
                      struct array variance) {
    const int rank = x.extents.rank;
    const struct array gain = along_channels(array_of(planner, node_input(node, 1)), rank);
    const struct array shift = along_channels(array_of(planner, node_input(node, 2)), rank);
    const struct array factor = emit_factor(planner, variance, node->epsilon, gain);
    struct formula formula = formula_start(planner, x);
    formula_set(&formula, TERM_CENTER, mean);
    formula_set(&formula, TERM_SCALE, factor);
    formula_set(&formula, TERM_SHIFT, shift);
    formula_finish(planner, &formula);
}

static double constant_at(const struct planner *planner, int32_t node, int64_t channel, double otherwise) {
    const struct constant *constant = planner->values[node].constant;
    return constant ? element_load(constant->type, constant->values, channel) : otherwise;
}

/* One scale and one shift, as frameworks make them: which results are NaN depends on that. */
static void lower_constant_norm(struct planner *planner, const convoy_node *node) {
    const int rank = planner->shapes[planner->current].rank;
    const struct extents *channels = &planner->shapes[node->inputs[3]];
    float *scales = NULL, *shifts = NULL;
    const struct array scale = new_constant(planner, channels, &scales),
                       shift = new_constant(planner, channels, &shifts);
    for (int64_t c = 0; scales && shifts && c < channels->of[0]; c++) {
        const float variance = (float)(constant_at(planner, node->inputs[4], c, 1) + node->epsilon);
        scales[c] = (float)(constant_at(planner, node->inputs[1], c, 1) / sqrt((double)variance));
        shifts[c] = (float)(constant_at(planner, node->inputs[2], c, 0) -
                            constant_at(planner, node->inputs[3], c, 0) * scales[c]);
    }
    lower_affine(planner, node->inputs[0], along_channels(scale, rank), along_channels(shift, rank));
}

static void lower_batch_norm(struct planner *planner, const convoy_node *node) {
    bool is_constant = true;
    for (int i = 1; i < node->input_count; i++)
        is_constant &= !node->inputs[i] || planner->values[node->inputs[i]].constant;
    if (is_constant) {
        lower_constant_norm(planner, node);
        return;
    }
    const int rank = planner->shapes[planner->current].rank;
    const struct array x = array_of(planner, node->inputs[0]), mean = array_of(planner, node->inputs[3]);
    normalize(planner, node, x, along_channels(mean, rank),
              along_channels(array_of(planner, node->inputs[4]), rank));
}

static void lower_group_norm(struct planner *planner, const convoy_node *node) {
    const struct extents *shape = &planner->shapes[planner->current];
    const int64_t images = extents_count(shape) > 0 ? shape->of[0] : 0, channels = shape->of[1];
    const struct array x =
        with_inner_axis(planner, array_of(planner, node->inputs[0]), order_channels_last(shape->rank));
    const struct array moments =
        new_array(planner, CONVOY_F32, &(struct extents){3, {images, 2, channels}}, order_plain());
    emit_reduction(
        planner,
        (struct graph_step){
            .arrays = {pixels_of(planner, x)},
            .reduction = {REDUCE_MOMENTS, .group_channels = node->groups ? channels / node->groups : 1}},
        array_grid(&moments, order_plain()));
    struct array mean = {
        moments.storage, CONVOY_F32, 0, {shape->rank, {images, channels, 1, 1, 1, 1}}, {2 * channels, 1}};
    struct array variance = mean;
    variance.offset = channels;
    normalize(planner, node, x, mean, variance);
}

static struct array emit_product(struct planner *planner, struct array a, struct array b, struct array c) {
    struct formula formula = formula_aside(planner, a);
    formula_set(&formula, TERM_SCALE, b);
    formula_set(&formula, TERM_GATE, c);
    return formula_emit(planner, &formula, 0);
}

/* With n values to a channel, and r the inverse of their deviation, the gradient is
 *
 *     r * gain * (dy - (dshift + (x - mean) * r * dgain) / n) */
static void lower_norm_gradient(struct planner *planner, const convoy_node *node) {
    const struct extents *shape = &planner->shapes[planner->current];
    const struct array moments = array_of(planner, node->inputs[2]),
                       sums = array_of(planner, node->inputs[3]);
    const struct array gain = array_of(planner, node_input(node, 4)), none = {0};
    const struct array share =
        new_scalar(planner, -(double)shape->of[1] / (double)max64(extents_count(shape), 1));
    const struct array root = emit_factor(planner, row_of(&moments, 1), node->epsilon, none);
    const struct array weight = emit_product(planner, root, gain, none);
    const struct array shift = emit_product(planner, row_of(&sums, 1), share, weight);
    const struct array scale =
        emit_product(planner, emit_product(planner, row_of(&sums, 0), share, root), weight, none);
    struct formula formula = formula_start(planner, array_of(planner, node->inputs[0]));
    formula_set(&formula, TERM_CENTER, along_channels(row_of(&moments, 0), shape->rank));
    formula_set(&formula, TERM_SCALE, along_channels(scale, shape->rank));
    formula_set(&formula, TERM_SHIFT, along_channels(shift, shape->rank));
    formula_set(&formula, TERM_ADDEND,
                array_of(planner, node->inputs[1])); /* last, so the two can be a chain */
    formula_set(&formula, TERM_WEIGHT, along_channels(weight, shape->rank));
    formula_finish(planner, &formula);
}

/* ---- Layer norms ---- */

/* With the axes from `axis` on as one. They must follow one another. */
static struct array with_joined_tail(struct array array, int axis) {
    const int last = array.extents.rank - 1;
    for (int a = axis; a < last; a++) {
        array.extents.of[last] *= array.extents.of[a];
        array.extents.of[a] = 1;
    }
    array.strides[last] = 1;
    return array;
}

static void lower_layer_norm(struct planner *planner, const convoy_node *node) {
    const struct extents *shape = &planner->shapes[planner->current];
    const int axis = node_axis(node, shape->rank), last = shape->rank - 1;
    struct array x = array_of(planner, node->inputs[0]);
    if (planner->status != CONVOY_OK) return;
    const struct order order =
        axis < last ? order_plain() : order_ending_with(array_order(&x), shape->rank, last);
    x = with_joined_tail(
        axis < last ? made_dense(planner, x, x.type, order) : with_inner_axis(planner, x, order), axis);
    struct graph_step step = {&layer_norm_step, {array_grid(&x, order)}, .epsilon = (float)node->epsilon};
    for (int i = 1; i <= 2; i++) {
        struct array given =
            made_dense(planner, array_of(planner, node_input(node, i)), CONVOY_F32, order_plain());
        if (!given.storage) continue;
        given = with_joined_tail(given, 0);
        given = array_broadcast(&given, &x.extents);
        step.arrays[i == 1 ? TERM_SCALE : TERM_SHIFT] = array_grid(&given, order);
    }
    struct array result = planner->values[planner->current].array =
        axis < last ? new_array(planner, (enum convoy_dtype)node->dtype, shape, order)
                    : result_for(planner, planner->current, order, false);
    result = with_joined_tail(result, axis);
    step.arrays[SLOT_RESULT] = array_grid(&result, order);
    emit(planner, step);
}

void lower_norm(struct planner *planner, const convoy_node *node) {
    switch (node->operation) {
    case CONVOY_OP_BATCH_NORM: lower_batch_norm(planner, node); break;
    case CONVOY_OP_GROUP_NORM: lower_group_norm(planner, node); break;
    case CONVOY_OP_LAYER_NORM: lower_layer_norm(planner, node); break;
    default: lower_norm_gradient(planner, node);
    }
}
