/* The arithmetic on sizes that exporters leave in a model. It has only a few elements at a time. */
#include <math.h>
#include <string.h>

#include "base/arithmetic.h"
#include "cli/onnx/infer.h"
#include "cli/onnx/selection.h"

enum { MOST_ELEMENTS = 2 * ONNX_MOST_AXES };

static bool is_short(const struct onnx_value *value) {
    return has_shape(value) && has_true_elements(value) && onnx_count(&value->shape) <= MOST_ELEMENTS;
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

static double selected(const struct onnx_node *node, int64_t index) {
    const struct selection selection = selection_of(node);
    if (onnx_count(&selection.shape) <= index) return NAN;
    return element_of(node->inputs[0], (double)selected_index(&selection, index));
}

/* Of all elements of all inputs, or else of the same element of each. */
static double extreme(const struct onnx_node *node, int64_t index) {
    const bool is_reduction = is_among(node, " ReduceMax ReduceMin "), is_least = strstr(node->type, "Min");
    double result = operand(node, 0, index);
    for (int64_t i = 1; i < (is_reduction ? onnx_count(&node->inputs[0]->shape) : node->input_count); i++) {
        const double other = is_reduction ? operand(node, 0, i) : operand(node, (int)i, index);
        if (isnan(other) || (is_least ? other < result : other > result)) result = other;
    }
    return result;
}

/* NaN if it is not known. */
static double result_at(const struct onnx_node *node, int64_t index) {
    if (onnx_is(node, "Shape")) {
        const struct onnx_shape *shape = &node->inputs[0]->shape;
        return (double)shape->of[bounded_start(onnx_integer(node, "start", 0), shape->rank) + index];
    }
    if (onnx_is(node, "ConstantOfShape")) return onnx_number(node, "value", 0);
    if (is_among(node, " Slice Transpose ")) return selected(node, index);
    if (is_among(node, " Cast CastLike Identity Reshape Squeeze Unsqueeze ")) return operand(node, 0, index);
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && node->inputs[i]->shape.rank > 1) return NAN;
    const double a = operand(node, 0, index), b = operand(node, 1, index);
    if (onnx_is(node, "Gather")) return element_of(node->inputs[0], b);
    if (onnx_is(node, "Concat")) return concatenated(node, index);
    if (is_among(node, " Max Min ReduceMax ReduceMin ")) return extreme(node, index);
    if (onnx_is(node, "Where")) return a != 0 ? b : operand(node, 2, index);
    if (onnx_is(node, "Equal")) return a == b;
    if (onnx_is(node, "Reciprocal")) return 1 / a;
    if (onnx_is(node, "Mod") && !onnx_integer(node, "fmod", 0)) return a - b * floor(a / b);
    if (onnx_is(node, "Clip") && node->attribute_count == 0) return fmin(fmax(a, b), operand(node, 2, index));
    if (onnx_is(node, "Neg")) return -a;
    if (onnx_is(node, "Add")) return a + b;
    if (onnx_is(node, "Sub")) return a - b;
    if (onnx_is(node, "Mul")) return a * b;
    if (onnx_is(node, "Div")) return a / b;
    if (onnx_is(node, "Floor")) return floor(a);
    return onnx_is(node, "Ceil") ? ceil(a) : NAN;
}

static bool has_operands(const struct onnx_node *node) {
    if (onnx_is(node, "Shape")) return has_shape(onnx_input(node, 0));
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && !(node->inputs[i]->constant && is_short(node->inputs[i]))) return false;
    return onnx_input(node, 0);
}

void evaluate_node(struct onnx_model *model, const struct onnx_node *node) {
    struct onnx_value *result = node->outputs[0];
    const bool is_float = result->type == ONNX_FLOAT, is_bool = result->type == ONNX_BOOL;
    if (!is_short(result) || !(is_float || is_bool || result->type == ONNX_INT64) || !has_operands(node))
        return;
    union {
        float floats[MOST_ELEMENTS];
        int64_t integers[MOST_ELEMENTS];
        bool truths[MOST_ELEMENTS];
    } elements = {.integers = {0}};
    for (int64_t i = 0; i < onnx_count(&result->shape); i++) {
        const double value = result_at(node, i);
        if (!isfinite(value)) return;
        const double bounded = fmin(fmax(value, -0x1p62), 0x1p62);
        if (is_float)
            elements.floats[i] = (float)bounded;
        else if (is_bool)
            elements.truths[i] = value != 0;
        else
            elements.integers[i] = (int64_t)bounded;
    }
    result->constant = onnx_copy(model, &elements, sizeof elements);
}
