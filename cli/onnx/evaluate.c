/* The arithmetic on sizes that exporters leave in a model. It has only scalars and short vectors. */
#include <math.h>

#include "base/arithmetic.h"
#include "cli/onnx/infer.h"

enum { MOST_ELEMENTS = 2 * ONNX_MOST_AXES };

static bool is_short(const struct onnx_value *value) {
    return has_shape(value) && value->shape.rank <= 1 && onnx_count(&value->shape) <= MOST_ELEMENTS;
}

/* Counted from the end if it is negative, and NaN if there is none. */
static double element_of(const struct onnx_value *value, double index) {
    const double count = value ? (double)onnx_count(&value->shape) : 0;
    return index >= -count && index < count
               ? onnx_element(value, (int64_t)(index < 0 ? index + count : index))
               : NAN;
}

static double operand(const struct onnx_node *node, int input, int64_t index) {
    return element_of(onnx_input(node, input), onnx_is_scalar(onnx_input(node, input)) ? 0 : (double)index);
}

static int64_t bounded_start(int64_t start, int64_t count) {
    return clamp64(start < 0 ? start + count : start, 0, count);
}

static double concatenated(const struct onnx_node *node, int64_t index) {
    for (int i = 0; i < node->input_count && node->inputs[i]; index -= onnx_count(&node->inputs[i++]->shape))
        if (index < onnx_count(&node->inputs[i]->shape)) return onnx_element(node->inputs[i], index);
    return NAN;
}

static double sliced(const struct onnx_node *node, int64_t index) {
    const struct onnx_list starts = onnx_list(node, "starts", 1), steps = onnx_list(node, NULL, 4);
    const double step = steps.count > 0 ? (double)steps.of[0] : 1;
    const int64_t first = bounded_start(starts.of[0], onnx_count(&node->inputs[0]->shape));
    return starts.count == 1 && step > 0 ? element_of(node->inputs[0], (double)first + (double)index * step)
                                         : NAN;
}

/* NaN if it is not known. */
static double result_at(const struct onnx_node *node, int64_t index) {
    if (onnx_is(node, "Shape")) {
        const struct onnx_shape *shape = &node->inputs[0]->shape;
        return (double)shape->of[bounded_start(onnx_integer(node, "start", 0), shape->rank) + index];
    }
    const double a = operand(node, 0, index), b = operand(node, 1, index);
    if (onnx_is(node, "Gather")) return element_of(node->inputs[0], b);
    if (onnx_is(node, "Concat")) return concatenated(node, index);
    if (onnx_is(node, "Slice")) return sliced(node, index);
    if (onnx_is(node, "Add")) return a + b;
    if (onnx_is(node, "Sub")) return a - b;
    if (onnx_is(node, "Mul")) return a * b;
    if (onnx_is(node, "Div")) return a / b;
    if (onnx_is(node, "Floor")) return floor(a);
    if (onnx_is(node, "Ceil")) return ceil(a);
    return is_among(node, " Cast CastLike Identity Reshape Squeeze Unsqueeze ") ? a : NAN;
}

static bool has_operands(const struct onnx_node *node) {
    if (onnx_is(node, "Shape")) return has_shape(onnx_input(node, 0));
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && !(node->inputs[i]->constant && is_short(node->inputs[i]))) return false;
    return onnx_input(node, 0);
}

void evaluate_node(struct onnx_model *model, const struct onnx_node *node) {
    struct onnx_value *result = node->outputs[0];
    const bool is_float = result->type == ONNX_FLOAT;
    if (!is_short(result) || !(is_float || result->type == ONNX_INT64) || !has_operands(node)) return;
    union {
        float floats[MOST_ELEMENTS];
        int64_t integers[MOST_ELEMENTS];
    } elements = {.integers = {0}};
    for (int64_t i = 0; i < onnx_count(&result->shape); i++) {
        const double value = result_at(node, i);
        if (!isfinite(value)) return;
        const double bounded = fmin(fmax(value, -0x1p62), 0x1p62);
        if (is_float)
            elements.floats[i] = (float)bounded;
        else
            elements.integers[i] = (int64_t)bounded;
    }
    result->constant = onnx_copy(model, &elements, sizeof elements);
}
