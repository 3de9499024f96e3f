#include "onnx/patterns.h"

#include <math.h>
#include <string.h>

/* The result of an operator; or else a constant scalar; or else, with a number of 0, any value. */
struct term {
    const char *type;
    const struct term *inputs[2];
    double number;
};

#define OF(operator, ...) (&(const struct term){.type = #operator, {__VA_ARGS__}})
#define NUMBER(value) (&(const struct term){.number = (value)})

static const struct term x, scale, shift, epsilon;

static const struct term by_root = {"Add", .inputs = {OF(Erf, OF(Div, &x, NUMBER(M_SQRT2))), NUMBER(1)}};
static const struct term by_inverse = {"Add", .inputs = {OF(Erf, OF(Mul, &x, NUMBER(M_SQRT1_2))), NUMBER(1)}};
static const struct term deviation = {"Sub", .inputs = {&x, OF(ReduceMean, &x)}};
static const struct term normalized = {
    "Div",
    .inputs = {&deviation, OF(Sqrt, OF(Add, OF(ReduceMean, OF(Pow, &deviation, NUMBER(2))), &epsilon))}};

static const struct pattern {
    const char *type;
    const struct term *result;
} patterns[] = {
    {"Gelu", OF(Mul, OF(Mul, &x, &by_root), NUMBER(0.5))},
    {"Gelu", OF(Mul, OF(Mul, &x, NUMBER(0.5)), &by_root)},
    {"Gelu", OF(Mul, OF(Mul, &by_root, NUMBER(0.5)), &x)},
    {"Gelu", OF(Mul, OF(Mul, &x, NUMBER(0.5)), &by_inverse)},
    {"LayerNormalization", OF(Add, OF(Mul, &normalized, &scale), &shift)},
    {"LayerNormalization", &normalized},
};

/* ---- Matching ---- */

enum { MOST_TERMS = 16 };

/* The first is the pattern's result. */
struct match {
    struct binding {
        const struct term *term;
        struct onnx_value *value;
        int uses;
    } bindings[MOST_TERMS];
    int count;
};

static struct binding *binding_of(struct match *match, const struct term *term) {
    for (int i = 0; i < match->count; i++)
        if (match->bindings[i].term == term) return &match->bindings[i];
    return NULL;
}

static struct onnx_value *value_of(struct match *match, const struct term *term) {
    const struct binding *binding = binding_of(match, term);
    return binding ? binding->value : NULL;
}

/* With more axes it could give the result more too. */
static bool is_number(const struct onnx_value *value, double number) {
    const double spacing = value->type == ONNX_FLOAT ? 0x1p-23 : 0x1p-11;
    return onnx_is_scalar(value) && fabs(onnx_element(value, 0) - number) <= spacing * number;
}

static bool is_mean_of_last_axis(const struct onnx_node *node) {
    const struct onnx_list axes = onnx_list(node, "axes", 1);
    const int rank = node->inputs[0]->shape.rank;
    return axes.count == 1 && (axes.of[0] == -1 || (rank > 0 && axes.of[0] == rank - 1)) &&
           onnx_integer(node, "keepdims", 1) == 1;
}

static bool matches(struct match *match, const struct term *term, struct onnx_value *value) {
    if (!value) return false;
    struct binding *earlier = binding_of(match, term);
    if (earlier) {
        earlier->uses++;
        return earlier->value == value;
    }
    match->bindings[match->count++] = (struct binding){term, value, 1};
    if (!term->type) return term->number == 0 || is_number(value, term->number);
    const struct onnx_node *node = value->producer;
    if (!onnx_is(node, term->type) || node->whole || node->reason) return false;
    if (!term->inputs[1])
        return matches(match, term->inputs[0], onnx_input(node, 0)) &&
               (!onnx_is(node, "ReduceMean") || is_mean_of_last_axis(node));
    const struct match before = *match;
    for (int first = 0; first <= (onnx_is(node, "Add") || onnx_is(node, "Mul")); first++, *match = before)
        if (node->attribute_count == 0 && matches(match, term->inputs[0], onnx_input(node, first)) &&
            matches(match, term->inputs[1], onnx_input(node, !first)))
            return true;
    return false;
}

static bool is_along_last_axis(const struct onnx_value *vector, const struct onnx_shape *shape) {
    return !vector || (vector->constant && vector->shape.rank == 1 && shape->rank > 0 &&
                       shape->rank <= ONNX_MOST_AXES && vector->shape.of[0] == shape->of[shape->rank - 1]);
}

/* Nothing else may need what is passed within it. */
static bool can_join(struct match *match) {
    for (const struct binding *each = match->bindings + 1; each < match->bindings + match->count; each++)
        if (each->term->type && (each->value->is_output || each->value->uses != each->uses)) return false;
    const struct onnx_shape *shape = &value_of(match, &x)->shape;
    return is_along_last_axis(value_of(match, &scale), shape) &&
           is_along_last_axis(value_of(match, &shift), shape) &&
           (!value_of(match, &epsilon) || onnx_is_scalar(value_of(match, &epsilon)));
}

/* ---- Joining ---- */

static void join(struct onnx_model *model, struct onnx_node *node, const char *type, struct match *match) {
    struct onnx_value *inputs[] = {value_of(match, &x), value_of(match, &scale), value_of(match, &shift)};
    const struct onnx_value *small = value_of(match, &epsilon);
    const struct onnx_attribute attribute = {"epsilon", .number = small ? (float)onnx_element(small, 0) : 0};
    struct onnx_node whole = *node;
    whole.type = type;
    whole.inputs = onnx_copy(model, inputs, sizeof inputs);
    whole.input_count = inputs[1] ? 3 : 1;
    whole.attributes = onnx_copy(model, &attribute, sizeof attribute);
    whole.attribute_count = small != NULL;
    if (model->is_exhausted) return;
    *node = whole;
    for (const struct binding *each = match->bindings + 1; each < match->bindings + match->count; each++)
        if (each->term->type) each->value->producer->whole = node;
}

/* ---- A matrix product on more than two axes ---- */

/* The producer of an input that nothing else reads, if it has that type. */
static struct onnx_node *sole_producer(const struct onnx_node *node, const char *type) {
    const struct onnx_value *value = node ? onnx_input(node, 0) : NULL;
    if (!value || value->uses != 1 || value->is_output || !onnx_is(value->producer, type)) return NULL;
    return value->producer->whole || value->producer->reason ? NULL : value->producer;
}

/* Whether the matrix has the same last axis, and so a row for each place on the others. */
static bool is_flattened(const struct onnx_value *value, const struct onnx_value *matrix) {
    return value && onnx_count(&value->shape) > 0 && value->shape.rank > 2 && value->shape.rank <= 5 &&
           matrix->shape.rank == 2 && matrix->shape.of[1] == value->shape.of[value->shape.rank - 1];
}

/* To fuse its bias, the runtime puts a Gemm between two reshapings, which would end the epilogue. */
static void join_product(struct onnx_model *model, struct onnx_node *node) {
    struct onnx_node *product =
        onnx_is(node, "Reshape") && !node->reason ? sole_producer(node, "Gemm") : NULL;
    struct onnx_node *flattening = sole_producer(product, "Reshape");
    if (!product || !flattening || onnx_integer(product, "transA", 0)) return;
    struct onnx_value *inputs[] = {onnx_input(flattening, 0), onnx_input(product, 1), onnx_input(product, 2)};
    const struct onnx_value *y = onnx_output(node, 0),
                            *sizes[] = {onnx_input(flattening, 1), onnx_input(node, 1)};
    if (!is_flattened(inputs[0], product->inputs[0]) || !is_flattened(y, node->inputs[0]) ||
        y->shape.rank != inputs[0]->shape.rank || (inputs[2] && inputs[2]->shape.rank != 1) ||
        memcmp(y->shape.of, inputs[0]->shape.of, (size_t)(y->shape.rank - 1) * sizeof *y->shape.of) != 0 ||
        !sizes[0] || !sizes[0]->constant || !sizes[1] || !sizes[1]->constant)
        return;
    struct onnx_node whole = *product;
    whole.outputs = node->outputs;
    whole.inputs = onnx_copy(model, inputs, sizeof inputs);
    whole.input_count = 3;
    if (model->is_exhausted) return;
    *node = whole;
    product->whole = flattening->whole = node;
}

void onnx_join_patterns(struct onnx_model *model) {
    for (int n = 0; n < model->node_count; n++) join_product(model, &model->nodes[n]);
    for (int n = model->node_count - 1; n >= 0; n--)
        for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++) {
            struct match match;
            match.count = 0;
            if (matches(&match, patterns[i].result, onnx_output(&model->nodes[n], 0)) && can_join(&match))
                join(model, &model->nodes[n], patterns[i].type, &match);
        }
}
