#include "cli/onnx/selection.h"

#include "base/arithmetic.h"

static const struct selection unknown = {.shape.rank = ONNX_UNKNOWN};

static struct selection transposed(const struct selection *whole, struct onnx_list order) {
    const int rank = whole->shape.rank;
    struct selection selection = {.shape.rank = rank};
    if (order.count != 0 && order.count != rank) return unknown;
    for (int a = 0; a < rank; a++) {
        const int64_t from = order.count ? order.of[a] : rank - 1 - a;
        for (int before = 0; before < a && order.count; before++)
            if (order.of[before] == from) return unknown;
        if (from < 0 || from >= rank) return unknown;
        selection.shape.of[a] = whole->shape.of[from];
        selection.steps[a] = whole->steps[from];
    }
    return selection;
}

static void slice_axis(struct selection *selection, int64_t axis, int64_t start, int64_t end, int64_t step) {
    const int64_t extent = selection->shape.of[axis], back = step < 0;
    if (extent == 0) return;
    step = clamp64(step, -extent, extent);
    start = clamp64(start < 0 ? start + extent : start, 0, extent - back);
    end = clamp64(end < 0 ? end + extent : end, -back, extent - back);
    selection->shape.of[axis] = max64((end - start + step + (back ? 1 : -1)) / step, 0);
    if (selection->shape.of[axis] > 0) selection->first += start * selection->steps[axis];
    if (selection->shape.of[axis] > 1) selection->steps[axis] *= step;
}

static struct selection sliced(struct selection selection, const struct onnx_node *node) {
    const struct onnx_list starts = onnx_list(node, "starts", 1), ends = onnx_list(node, "ends", 2),
                           axes = onnx_list(node, "axes", 3), steps = onnx_list(node, NULL, 4);
    const int rank = selection.shape.rank;
    if (starts.count < 0 || ends.count != starts.count || axes.count < 0 || steps.count < 0) return unknown;
    for (int i = 0; i < starts.count; i++) {
        const int64_t axis = axes.count ? axes.of[i] : i, step = steps.count ? steps.of[i] : 1;
        if (axis < -rank || axis >= rank || step == 0) return unknown;
        slice_axis(&selection, floor_mod(axis, rank), starts.of[i], ends.of[i], step);
    }
    return selection;
}

struct selection selection_of(const struct onnx_node *node) {
    struct selection whole = {.shape = node->inputs[0]->shape};
    int64_t count = 1;
    for (int a = whole.shape.rank - 1; a >= 0; a--) {
        whole.steps[a] = count;
        count = saturating_multiply(count, max64(whole.shape.of[a], 1));
    }
    if (count > INT64_MAX / 4) return unknown;
    return onnx_is(node, "Slice") ? sliced(whole, node) : transposed(&whole, onnx_list(node, "perm", -1));
}

int64_t selected_index(const struct selection *selection, int64_t index) {
    int64_t from = selection->first;
    for (int a = selection->shape.rank - 1; a >= 0; index /= selection->shape.of[a--])
        from += index % selection->shape.of[a] * selection->steps[a];
    return from;
}
