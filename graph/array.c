#include "graph/array.h"

#include <inttypes.h>

#include "base/arithmetic.h"
#include "base/text/append.h"

_Static_assert((int)RANK == (int)VIEW_RANK, "a view has room for an array's axes");

int64_t extents_count(const struct extents *extents) {
    int64_t count = 1;
    for (int a = 0; a < extents->rank; a++) count = saturating_multiply(count, extents->of[a]);
    return count;
}

bool extents_equal(const struct extents *a, const struct extents *b) {
    return a->rank == b->rank && memcmp(a->of, b->of, (size_t)a->rank * sizeof *a->of) == 0;
}

struct extents node_extents(const convoy_node *node) {
    struct extents extents = {.rank = node->rank};
    memcpy(extents.of, node->shape, (size_t)node->rank * sizeof *node->shape);
    return extents;
}

struct extents_text extents_to_text(const struct extents *extents) {
    struct extents_text result = {"("};
    for (int a = 0; a < extents->rank; a++) APPEND(result.text, "%s%" PRId64, a ? ", " : "", extents->of[a]);
    APPEND(result.text, ")");
    return result;
}

struct order order_plain(void) {
    return (struct order){{0, 1, 2, 3, 4, 5}};
}

struct order order_ending_with(struct order order, int rank, int axis) {
    for (int i = 0; i + 1 < rank; i++) {
        if (order.of[i] != axis) continue;
        order.of[i] = order.of[i + 1];
        order.of[i + 1] = axis;
    }
    return order;
}

struct array array_dense(enum convoy_dtype type, const struct extents *extents, struct order order) {
    struct array array = {.type = type, .extents = *extents};
    int64_t stride = 1;
    for (int i = extents->rank - 1; i >= 0; i--) {
        array.strides[order.of[i]] = stride;
        stride *= max64(extents->of[order.of[i]], 1);
    }
    return array;
}

/* An axis that goes nowhere counts as the outermost. */
static int64_t distance_of(const struct array *array, int axis) {
    return array->extents.of[axis] > 1 && array->strides[axis] ? abs64(array->strides[axis]) : INT64_MAX;
}

static bool lies_in(const struct array *array, struct order order) {
    int64_t last = INT64_MAX, distance = 0;
    for (int i = 0; i < array->extents.rank; i++) {
        distance = distance_of(array, order.of[i]);
        if (distance == INT64_MAX) continue;
        if (distance > last) return false;
        last = distance;
    }
    return distance != INT64_MAX;
}

struct order array_order(const struct array *array) {
    struct order order = order_channels_last(array->extents.rank);
    if (lies_in(array, order)) return order;
    order = order_plain();
    if (lies_in(array, order)) return order;
    for (int axis = 1; axis < array->extents.rank; axis++)
        for (int i = axis; i > 0 && distance_of(array, order.of[i - 1]) < distance_of(array, axis); i--) {
            order.of[i] = order.of[i - 1];
            order.of[i - 1] = axis;
        }
    return order;
}

bool array_is_like(const struct array *a, const struct array *b) {
    if (a->type != b->type || !extents_equal(&a->extents, &b->extents)) return false;
    for (int i = 0; i < a->extents.rank; i++)
        if (a->extents.of[i] > 1 && a->strides[i] != b->strides[i]) return false;
    return true;
}

struct view array_view(const struct array *array) {
    struct view view;
    for (int a = 0; a < RANK; a++) {
        view.extent[a] = a < array->extents.rank ? array->extents.of[a] : 1;
        view.stride[a] = view.extent[a] > 1 ? array->strides[a] : 0;
    }
    return view;
}

struct array array_transposed(const struct array *array, struct order order) {
    struct array result = *array;
    for (int i = 0; i < array->extents.rank; i++) {
        result.extents.of[i] = array->extents.of[order.of[i]];
        result.strides[i] = array->strides[order.of[i]];
    }
    return result;
}

struct array array_sliced(const struct array *array, int axis, int64_t first, int64_t count, int64_t step) {
    struct array result = *array;
    result.offset += first * array->strides[axis];
    result.extents.of[axis] = count;
    if (count > 1) result.strides[axis] *= step;
    return result;
}

struct array array_broadcast(const struct array *array, const struct extents *extents) {
    struct array result = {array->storage, array->type, array->offset, .extents = *extents};
    for (int a = 0, added = extents->rank - array->extents.rank; a < array->extents.rank; a++)
        result.strides[added + a] = array->extents.of[a] == 1 ? 0 : array->strides[a];
    return result;
}

struct array array_compact(const struct array *array) {
    struct array result = *array;
    for (int a = 0; a < array->extents.rank; a++)
        if (array->strides[a] == 0) result.extents.of[a] = min64(result.extents.of[a], 1);
    return result;
}

/* From the inside out, each new axis takes its share of a stretch of old ones that follow one another. */
bool array_reshape(const struct array *array, const struct extents *extents, struct array *result) {
    *result = (struct array){array->storage, array->type, array->offset, .extents = *extents};
    if (extents_count(extents) == 0) return true;
    int old = array->extents.rank;
    int64_t left = 1, stride = 1;
    for (int a = extents->rank - 1; a >= 0; a--) {
        while (left % extents->of[a] != 0) {
            if (array->extents.of[--old] == 1) continue;
            if (left == 1) stride = array->strides[old];
            if (array->strides[old] != stride * left) return false;
            left *= array->extents.of[old];
        }
        result->strides[a] = stride;
        stride *= extents->of[a];
        left /= extents->of[a];
    }
    return true;
}

struct array array_grid(const struct array *array, struct order order) {
    if (!array->storage) return (struct array){0};
    struct array grid = {array->storage, array->type, array->offset, .extents = {RANK, {1, 1, 1, 1, 1, 1}}};
    for (int i = 0; i < array->extents.rank; i++) {
        const int place = i + 1 < array->extents.rank ? i : INNER;
        grid.extents.of[place] = array->extents.of[order.of[i]];
        grid.strides[place] = grid.extents.of[place] > 1 ? array->strides[order.of[i]] : 0;
    }
    if (grid.extents.of[INNER] == 1) grid.strides[INNER] = 1;
    return grid;
}
