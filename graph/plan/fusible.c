/* Lowers the nodes that start or join formulas: convolutions, and element-wise arithmetic. */
#include "graph/plan/epilogue.h"

/* ---- Convolutions ---- */

/* A matrix product is a pointwise layer on the pixels that x's other axes make, in the order of its memory.
 */
static convoy_problem matrix_layer(const struct array *grid, int rank, const struct extents *w) {
    struct extents x = {rank > 2 ? rank : 3, {grid->extents.of[0], grid->extents.of[INNER]}};
    memcpy(x.of + 2, grid->extents.of + 1, AXES * sizeof *x.of);
    return convolution_layer(&(convoy_node){0}, &x, &(struct extents){x.rank, {w->of[0], w->of[1], 1, 1, 1}});
}

static void set_filter(struct planner *planner, struct formula *formula, int32_t w) {
    formula->constant_filter = planner->values[w].constant;
    formula->layer.w_dtype = planner->values[w].node->dtype;
    if (formula->constant_filter) return;
    const struct array filter = array_of(planner, w);
    formula->layer.w_layout = CONVOY_STRIDED;
    memcpy(formula->layer.w_strides, filter.strides, sizeof formula->layer.w_strides);
    formula->filter = (struct array){filter.storage, filter.type, .offset = filter.offset};
}

static void set_bias(struct planner *planner, struct formula *formula, struct array bias) {
    const int rank = formula->extents.rank, axis = formula->order.of[rank - 1];
    if (constant_behind(planner, &bias) &&
        epilogue_fold(planner, formula, (struct array){0}, along_channels(bias, rank - axis + 1)))
        return;
    const enum convoy_dtype type = (int32_t)bias.type == formula->layer.w_dtype ? bias.type : CONVOY_F32;
    formula_set(formula, TERM_SHIFT,
                along_channels(made_dense(planner, bias, type, order_plain()), rank - axis + 1));
}

static void set_zeros(struct planner *planner, struct formula *formula, const convoy_node *node) {
    const int rank = formula->extents.rank, axis = formula->order.of[rank - 1];
    struct array x_zero = array_of(planner, node_input(node, LAYER_X_ZERO));
    const struct array w_zero = array_of(planner, node_input(node, LAYER_W_ZERO));
    x_zero.extents.rank = 0;
    formula_set(formula, (enum term)SLOT_X_ZERO, x_zero);
    formula_set(formula, (enum term)SLOT_W_ZERO,
                along_channels(made_dense(planner, w_zero, w_zero.type, order_plain()), rank - axis + 1));
    formula->reached = TERM_X;
}

void lower_convolution(struct planner *planner, const convoy_node *node) {
    const struct array x = array_of(planner, node->inputs[0]);
    const struct extents *w = &planner->shapes[node->inputs[1]];
    const int rank = planner->shapes[planner->current].rank;
    if (planner->status != CONVOY_OK) return;
    const bool is_matrix = node->operation == CONVOY_OP_MATRIX_PRODUCT;
    struct formula formula = formula_start(planner, (struct array){0});
    formula.is_convolution = true;
    formula.order =
        is_matrix ? order_ending_with(array_order(&x), rank, rank - 1) : order_channels_last(rank);
    formula.source = array_grid(&x, formula.order);
    formula.layer =
        is_matrix ? matrix_layer(&formula.source, rank, w) : convolution_layer(node, &x.extents, w);
    set_filter(planner, &formula, node->inputs[1]);
    set_zeros(planner, &formula, node);
    if (node_input(node, LAYER_BIAS))
        set_bias(planner, &formula, array_of(planner, node->inputs[LAYER_BIAS]));
    formula_finish(planner, &formula);
}

/* ---- Arithmetic ---- */

/* The input's formula if it is a map that has not come as far as a term, and otherwise a new one. */
static struct formula map_before(struct planner *planner, int32_t input, int term) {
    const struct formula *formula = formula_of(planner, input);
    if (formula && !formula->is_convolution && formula->reached < term) return formula_join(planner, input);
    return formula_start(planner, array_of(planner, input));
}

static bool joins_epilogue(struct planner *planner, int32_t x, struct array scale, struct array shift) {
    struct formula *formula = formula_of(planner, x);
    if (!formula || !formula->is_convolution || !epilogue_fold(planner, formula, scale, shift)) return false;
    const struct formula joined = formula_join(planner, x);
    formula_finish(planner, &joined);
    return true;
}

void lower_affine(struct planner *planner, int32_t x, struct array scale, struct array shift) {
    if (joins_epilogue(planner, x, scale, shift)) return;
    struct formula formula = map_before(planner, x, scale.storage ? TERM_SCALE : TERM_SHIFT);
    formula_set(&formula, TERM_SCALE, scale);
    formula_set(&formula, TERM_SHIFT, shift);
    formula_finish(planner, &formula);
}

/* How well an input's formula would take a sum or a product in. */
static int welcome_of(const struct planner *planner, const convoy_node *node, int side) {
    const struct formula *formula = formula_of(planner, node->inputs[side]);
    if (!formula) return planner->values[node->inputs[side]].constant ? 0 : 1;
    const int last = node->operation == CONVOY_OP_ADD ? TERM_ADDEND
                     : formula->is_convolution        ? TERM_SHIFT + 1
                                                      : TERM_GATE;
    return formula->reached >= last ? 1 : formula->is_convolution ? 3 : 2;
}

/* Whether a sum can take the other input's map in too, as it does two tensors that come from 8 bits. */
static bool can_join_both(const struct planner *planner, int32_t x, int32_t other) {
    const struct formula *first = formula_of(planner, x), *second = formula_of(planner, other);
    return first && second && !first->is_convolution && !second->is_convolution &&
           first->reached < TERM_ADDEND && second->reached <= TERM_SCALE &&
           first->nodes.count + second->nodes.count < MOST_STEP_NODES;
}

static void lower_weighted_sum(struct planner *planner, int32_t x, int32_t other) {
    const struct formula addend = formula_join(planner, other);
    struct formula formula = formula_join(planner, x);
    formula.nodes.count--; /* both lists end with the sum */
    for (int i = 0; i < addend.nodes.count; i++)
        formula.nodes.numbers[formula.nodes.count++] = addend.nodes.numbers[i];
    formula.terms[TERM_OFFSET] = addend.terms[TERM_CENTER];
    formula.terms[TERM_WEIGHT] = addend.terms[TERM_SCALE];
    formula_set(&formula, TERM_ADDEND, addend.terms[TERM_X]);
    formula_finish(planner, &formula);
}

static void lower_sum(struct planner *planner, int32_t x, struct array other) {
    if (joins_epilogue(planner, x, (struct array){0}, other)) return;
    const struct formula *open = formula_of(planner, x);
    const bool is_residual = open && open->is_convolution && open->reached < TERM_ADDEND &&
                             extents_equal(&other.extents, &open->extents) &&
                             (int32_t)other.type == planner->values[planner->current].node->dtype;
    struct formula formula = is_residual ? formula_join(planner, x) : map_before(planner, x, TERM_ADDEND);
    formula_set(&formula, is_residual || formula.reached >= TERM_SHIFT ? TERM_ADDEND : TERM_SHIFT, other);
    formula_finish(planner, &formula);
}

static void lower_product(struct planner *planner, int32_t x, struct array other) {
    if (joins_epilogue(planner, x, other, (struct array){0})) return;
    struct formula formula = map_before(planner, x, TERM_GATE);
    formula_set(&formula, formula.reached >= TERM_SCALE ? TERM_GATE : TERM_SCALE, other);
    formula_finish(planner, &formula);
}

static void lower_difference(struct planner *planner, const convoy_node *node) {
    const struct array other = array_of(planner, node->inputs[1]);
    struct formula formula = map_before(planner, node->inputs[0], TERM_CENTER);
    formula_set(&formula, TERM_CENTER, other);
    formula_finish(planner, &formula);
}

static struct map_function function_of(const convoy_node *node) {
    const int kinds[] = {[CONVOY_OP_SIGMOID] = FUNCTION_SIGMOID,
                         [CONVOY_OP_TANH] = FUNCTION_TANH,
                         [CONVOY_OP_HARD_SIGMOID] = FUNCTION_HARD_SIGMOID,
                         [CONVOY_OP_CLIP] = FUNCTION_CLIP};
    const bool is_derivative = node->operation == CONVOY_OP_ACTIVATION_GRADIENT;
    const bool is_activation = is_derivative || node->operation == CONVOY_OP_ACTIVATION;
    return (struct map_function){is_activation ? node->activation : kinds[node->operation], is_derivative,
                                 .alpha = (float)node->alpha, (float)node->beta};
}

static void lower_function(struct planner *planner, const convoy_node *node) {
    const struct array gate = array_of(planner, node_input(node, 1));
    const struct formula *open = formula_of(planner, node->inputs[0]);
    const bool joins = open && open->reached < AFTER_FUNCTION && node->operation == CONVOY_OP_ACTIVATION;
    struct formula formula =
        joins ? formula_join(planner, node->inputs[0]) : map_before(planner, node->inputs[0], AFTER_FUNCTION);
    formula_set_function(&formula, function_of(node));
    formula_set(&formula, TERM_GATE, gate);
    formula_finish(planner, &formula);
}

static void lower_cast(struct planner *planner, int32_t x) {
    const struct formula formula =
        formula_of(planner, x) ? formula_join(planner, x) : formula_start(planner, array_of(planner, x));
    formula_finish(planner, &formula);
}

/* An 8-bit convolution counts in the result's units from its scale on, which only some activations allow. */
static bool joins_integer_epilogue(struct planner *planner, const convoy_node *node) {
    struct formula *formula = planner->values[node->inputs[0]].formula;
    if (!formula || !formula->is_convolution || !dtype_is_byte(formula->source.type)) return false;
    const int kind = formula->function.kind, reached = formula->reached;
    if (formula->terms[TERM_ADDEND].storage || formula->nodes.count == MOST_STEP_NODES ||
        (kind != CONVOY_IDENTITY && kind != CONVOY_RELU && kind != CONVOY_LEAKY_RELU))
        return false;
    formula->reached = TERM_SHIFT;
    if (epilogue_fold(planner, formula, new_scalar(planner, 1 / node->alpha), (struct array){0})) return true;
    formula->reached = reached;
    return false;
}

static void lower_quantization(struct planner *planner, const convoy_node *node) {
    const int32_t x = node->inputs[0];
    struct formula formula =
        joins_integer_epilogue(planner, node) ? formula_join(planner, x) : map_before(planner, x, MAP_TERMS);
    formula.function.unit = (float)node->alpha;
    formula.function.zero = (int32_t)node->beta;
    formula_finish(planner, &formula);
}

void lower_arithmetic(struct planner *planner, const convoy_node *node) {
    const int rank = planner->shapes[planner->current].rank;
    switch (node->operation) {
    case CONVOY_OP_SCALE_SHIFT: {
        const struct array scale = along_channels(array_of(planner, node_input(node, 1)), rank);
        lower_affine(planner, node->inputs[0], scale,
                     along_channels(array_of(planner, node_input(node, 2)), rank));
        break;
    }
    case CONVOY_OP_ADD:
    case CONVOY_OP_MULTIPLY: {
        const int side = welcome_of(planner, node, 1) > welcome_of(planner, node, 0);
        const int32_t x = node->inputs[side], other = node->inputs[!side];
        if (node->operation == CONVOY_OP_MULTIPLY)
            lower_product(planner, x, array_of(planner, other));
        else if (can_join_both(planner, x, other))
            lower_weighted_sum(planner, x, other);
        else
            lower_sum(planner, x, array_of(planner, other));
        break;
    }
    case CONVOY_OP_SUBTRACT: lower_difference(planner, node); break;
    case CONVOY_OP_CAST: lower_cast(planner, node->inputs[0]); break;
    case CONVOY_OP_QUANTIZE: lower_quantization(planner, node); break;
    default: lower_function(planner, node);
    }
}
