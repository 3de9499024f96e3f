#include "graph/plan/formula.h"

#include "base/memory.h"

struct formula formula_start(const struct planner *planner, struct array x) {
    struct formula formula = {(enum convoy_dtype)planner->values[planner->current].node->dtype,
                              planner->shapes[planner->current], .nodes = {{planner->current}, 1}};
    formula_set(&formula, TERM_X, x);
    return formula;
}

struct formula formula_aside(const struct planner *planner, struct array x) {
    return (struct formula){CONVOY_F32, x.extents, {x}, .nodes = {{planner->current}, 1}};
}

void formula_set(struct formula *formula, enum term term, struct array operand) {
    if (!operand.storage) return;
    formula->terms[term] = array_broadcast(&operand, &formula->extents);
    formula->reached = (int)term;
}

void formula_set_function(struct formula *formula, struct map_function function) {
    formula->function = function;
    formula->reached = AFTER_FUNCTION;
}

struct array along_channels(struct array vector, int rank) {
    for (int a = 1; a < rank - 1; a++) vector.extents.of[a] = 1;
    vector.extents.rank = rank - 1;
    return vector;
}

/* A convolution's result has its filter's type or f32, and its residual's. */
struct formula *formula_of(const struct planner *planner, int32_t input) {
    struct formula *formula = planner->values[input].formula;
    const convoy_node *node = planner->values[planner->current].node;
    if (!formula || formula->nodes.count == MOST_STEP_NODES) return NULL;
    if (node->operation == CONVOY_OP_TRANSPOSE) return formula;
    const bool can_retype =
        !formula->is_convolution || (node->dtype == CONVOY_F32 && formula->reached < TERM_ADDEND);
    const bool has_type = can_retype || node->dtype == (int32_t)formula->type;
    return has_type && extents_equal(&formula->extents, &planner->shapes[planner->current]) ? formula : NULL;
}

struct formula formula_join(struct planner *planner, int32_t input) {
    struct formula formula = *planner->values[input].formula;
    memory_free(planner->values[input].formula);
    planner->values[input].formula = NULL;
    formula.type = (enum convoy_dtype)planner->values[planner->current].node->dtype;
    formula.nodes.numbers[formula.nodes.count++] = planner->current;
    return formula;
}

/* A cast or a quantization is asked for its rounding, so nothing joins one. */
void formula_finish(struct planner *planner, const struct formula *formula) {
    struct graph_value *value = &planner->values[planner->current];
    value->formula = memory_allocate(1, sizeof *formula);
    if (!value->formula) {
        planner_note(planner, planner->current, CONVOY_OUT_OF_MEMORY);
        return;
    }
    *value->formula = *formula;
    const bool is_rounded =
        value->node->operation == CONVOY_OP_CAST ? formula->type != CONVOY_F32 : dtype_is_byte(formula->type);
    if (value->readers != 1 || value->output || is_rounded) (void)array_of(planner, planner->current);
}

/* ---- Emitting ---- */

static struct array place_result(struct planner *planner, const struct formula *formula, int32_t node,
                                 struct order order) {
    return node ? result_for(planner, node, order, formula->is_convolution)
                : new_array(planner, formula->type, &formula->extents, order);
}

/* That of its largest term, where the plan's own tensors count for more than the caller's. */
static struct order order_of_map(const struct planner *planner, const struct formula *formula) {
    const struct array *leader = formula->terms;
    double most = 0;
    for (const struct array *term = formula->terms; term < formula->terms + MAP_TERMS; term++) {
        if (!term->storage) continue;
        const struct array compact = array_compact(term);
        const bool is_own = planner->plan->storages[term->storage].place == IN_WORKSPACE;
        const double weight = (double)extents_count(&compact.extents) + 0.5 * is_own;
        if (weight > most) leader = term;
        most = weight > most ? weight : most;
    }
    return array_order(leader);
}

static struct array emit_map(struct planner *planner, const struct formula *formula, int32_t node) {
    const struct order order = order_of_map(planner, formula);
    struct graph_step step = {&map_step, .nodes = formula->nodes, .function = formula->function};
    for (int term = 0; term < MAP_TERMS; term++) {
        const struct array compact = with_inner_axis(planner, array_compact(&formula->terms[term]), order);
        const struct array whole = array_broadcast(&compact, &formula->extents);
        step.arrays[term] = array_grid(&whole, order);
    }
    const struct array result = place_result(planner, formula, node, order);
    step.arrays[SLOT_RESULT] = array_grid(&result, order);
    emit(planner, step);
    return result;
}

/* A residual needs the result's strides. If it lacks them, it is copied there and accumulated on. */
static struct array emit_layer(struct planner *planner, struct formula *formula, int32_t node) {
    const struct array result = place_result(planner, formula, node, formula->order);
    struct array *residual = &formula->terms[TERM_ADDEND];
    if (residual->storage && !array_is_like(residual, &result)) {
        const int32_t current = planner->current;
        planner->current = node;
        emit_copy(planner, residual, &result);
        planner->current = current;
        *residual = result;
    }
    struct graph_step step = {.nodes = formula->nodes, .function = formula->function};
    for (int term = 0; term < MAP_TERMS; term++)
        step.arrays[term] = array_grid(&formula->terms[term], formula->order);
    step.arrays[TERM_X] = formula->source;
    step.arrays[SLOT_FILTER] = formula->filter;
    step.arrays[SLOT_RESULT] = array_grid(&result, formula->order);
    emit_convolution(planner, step, formula->layer, formula->constant_filter);
    return result;
}

struct array formula_emit(struct planner *planner, struct formula *formula, int32_t node) {
    return formula->is_convolution ? emit_layer(planner, formula, node) : emit_map(planner, formula, node);
}
