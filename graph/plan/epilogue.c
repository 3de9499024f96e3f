#include "graph/plan/epilogue.h"

#include <float.h>
#include <math.h>

/* A constant's value for each channel. */
struct by_channel {
    const void *values; /* null if it is absent */
    enum convoy_dtype type;
    int64_t stride;
};

static int channel_axis(const struct formula *formula) {
    return formula->order.of[formula->extents.rank - 1];
}

static bool read_by_channel(const struct planner *planner, const struct formula *formula, struct array array,
                            struct by_channel *result) {
    *result = (struct by_channel){0};
    if (!array.storage) return true;
    const struct constant *constant = constant_behind(planner, &array);
    array = array_broadcast(&array, &formula->extents);
    for (int a = 0; a < array.extents.rank; a++)
        if (a != channel_axis(formula) && array.strides[a] != 0) return false;
    if (constant)
        *result = (struct by_channel){element_at(array.type, constant->values, array.offset), array.type,
                                      array.strides[channel_axis(formula)]};
    return constant != NULL;
}

static double value_at(struct by_channel vector, int64_t channel, double otherwise) {
    return vector.values ? element_load(vector.type, vector.values, channel * vector.stride) : otherwise;
}

/* Null values unless it is wanted. */
static struct array new_vector(struct planner *planner, const struct formula *formula, bool is_wanted,
                               float **values) {
    struct extents extents = formula->extents;
    for (int a = 0; a < extents.rank; a++)
        if (a != channel_axis(formula)) extents.of[a] = 1;
    *values = NULL;
    return is_wanted ? new_constant(planner, &extents, values) : (struct array){0};
}

/* Whether one factor does for two: not if it vanishes or overflows where they do not, nor if it hides an
 * overflow from a 0. */
static bool stands_for_both(double first, double second) {
    const double product = fabs(first * second);
    return product == 0 ? fabs(first) <= 1 : product >= FLT_MIN && product <= FLT_MAX;
}

bool epilogue_fold(struct planner *planner, struct formula *formula, struct array scale, struct array shift) {
    struct by_channel old_scale, old_shift, new_scale, new_shift;
    if (formula->reached > TERM_SHIFT ||
        !read_by_channel(planner, formula, formula->terms[TERM_SCALE], &old_scale) ||
        !read_by_channel(planner, formula, formula->terms[TERM_SHIFT], &old_shift) ||
        !read_by_channel(planner, formula, scale, &new_scale) ||
        !read_by_channel(planner, formula, shift, &new_shift))
        return false;
    float *scales = NULL, *shifts = NULL;
    scale = new_vector(planner, formula, old_scale.values || new_scale.values, &scales);
    shift = new_vector(planner, formula, old_shift.values || new_shift.values, &shifts);
    for (int64_t c = 0; c < formula->extents.of[channel_axis(formula)]; c++) {
        const double factor = value_at(new_scale, c, 1), product = value_at(old_scale, c, 1) * factor;
        const double moved = old_shift.values ? value_at(old_shift, c, 0) * factor : 0;
        const double sum = moved + value_at(new_shift, c, 0);
        if (old_scale.values && new_scale.values && !stands_for_both(value_at(old_scale, c, 1), factor))
            return false;
        if (old_shift.values && !(fabs(moved) <= FLT_MAX && fabs(sum) <= FLT_MAX)) return false;
        if (scales) scales[c] = (float)product;
        if (shifts) shifts[c] = (float)sum;
    }
    formula_set(formula, TERM_SCALE, scale);
    formula_set(formula, TERM_SHIFT, shift);
    return true;
}
