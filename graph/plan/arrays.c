/* Where results go, and the copies that give a step the layout that it needs. */
#include "base/memory.h"
#include "graph/plan/formula.h"

static struct array stored(struct planner *planner, struct array array, struct storage storage) {
    storage.size = (size_t)extents_count(&array.extents) * dtype_size(array.type);
    array.storage = plan_add_storage(planner->plan, storage);
    if (!array.storage) planner_note(planner, planner->current, CONVOY_OUT_OF_MEMORY);
    return array;
}

struct array new_array(struct planner *planner, enum convoy_dtype type, const struct extents *extents,
                       struct order order) {
    return stored(planner, array_dense(type, extents, order), (struct storage){.place = IN_WORKSPACE});
}

/* Takes the reference. */
static struct array array_of_constant(struct planner *planner, struct constant *constant) {
    return stored(planner, array_dense(constant->type, &constant->extents, order_plain()),
                  (struct storage){IN_CONSTANT, .constant = constant, .memory = constant->values});
}

struct array new_constant(struct planner *planner, const struct extents *extents, float **values) {
    struct constant *constant = constant_create(CONVOY_F32, extents, NULL);
    if (!constant) planner_note(planner, planner->current, CONVOY_OUT_OF_MEMORY);
    const struct array array =
        constant ? array_of_constant(planner, constant) : array_dense(CONVOY_F32, extents, order_plain());
    *values = array.storage ? planner->plan->storages[array.storage].memory : NULL;
    return array;
}

struct array new_scalar(struct planner *planner, double value) {
    float *values = NULL;
    const struct array array = new_constant(planner, &(struct extents){0}, &values);
    if (values) *values = (float)value;
    return array;
}

struct array array_of(struct planner *planner, int32_t node) {
    struct graph_value *value = &planner->values[node];
    if (value->constant && !value->array.storage)
        value->array = array_of_constant(planner, constant_retain(value->constant));
    if (value->formula) {
        struct formula *formula = value->formula;
        value->formula = NULL;
        value->array = formula_emit(planner, formula, node);
        memory_free(formula);
    }
    return value->array;
}

static bool has_inner_axis(const struct array *array, struct order order) {
    if (array->extents.rank == 0) return true;
    const int axis = order.of[array->extents.rank - 1];
    return array->extents.of[axis] <= 1 || array->strides[axis] == 1;
}

struct array result_for(struct planner *planner, int32_t node, struct order order, bool takes_any_layout) {
    const struct graph_value *value = &planner->values[node];
    const struct extents *shape = &planner->shapes[node];
    struct array home = {0};
    if (value->output) {
        home = planner->plan->outputs[value->output - 1];
    } else if (value->home) {
        const struct array whole = parts_of(planner, value->home);
        const int axis = node_axis(planner->values[value->home].node, shape->rank);
        home = array_sliced(&whole, axis, value->home_at, shape->of[axis], 1);
    }
    const bool is_only_for_home = value->readers == (value->output ? 0 : 1); /* the concatenation is one */
    if (home.storage && (has_inner_axis(&home, order) || (takes_any_layout && is_only_for_home))) return home;
    return new_array(planner, (enum convoy_dtype)value->node->dtype, shape, order);
}

/* Along the last axis it is no image. */
struct array parts_of(struct planner *planner, int32_t node) {
    struct graph_value *value = &planner->values[node];
    const int rank = planner->shapes[node].rank;
    const bool is_image = node_axis(value->node, rank) < rank - 1;
    if (!value->parts.storage)
        value->parts = result_for(planner, node, is_image ? order_channels_last(rank) : order_plain(), true);
    return value->parts;
}

struct array made_dense(struct planner *planner, struct array array, enum convoy_dtype type,
                        struct order order) {
    const struct array dense = array_dense(type, &array.extents, order);
    if (!array.storage || array_is_like(&array, &dense)) return array;
    const struct array copy = new_array(planner, type, &array.extents, order);
    emit_copy(planner, &array, &copy);
    return copy;
}

struct array with_inner_axis(struct planner *planner, struct array array, struct order order) {
    return has_inner_axis(&array, order) ? array : made_dense(planner, array, array.type, order);
}
