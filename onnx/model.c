#include "onnx/model.h"

#include <math.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- Memory ---- */

/* It stands before each allocation. */
union onnx_block {
    union onnx_block *next;
    max_align_t alignment;
};

void *onnx_allocate(struct onnx_model *model, size_t count, size_t size) {
    const bool fits = size == 0 || count < PTRDIFF_MAX / 2 / size;
    union onnx_block *block = fits ? calloc(1, sizeof *block + count * size) : NULL;
    model->is_exhausted |= !block;
    if (!block) return NULL;
    block->next = model->blocks;
    model->blocks = block;
    return block + 1;
}

void *onnx_copy(struct onnx_model *model, const void *bytes, size_t size) {
    void *copy = onnx_allocate(model, size, 1);
    return copy && size > 0 ? memcpy(copy, bytes, size) : copy;
}

const char *onnx_format(struct onnx_model *model, const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    model->is_exhausted |= length < 0;
    if (length < 0) return NULL;
    const char *copy = onnx_copy(model, text, (size_t)length + 1);
    free(text);
    return copy;
}

static void leave_alone(void *value) { (void)value; }

void onnx_model_close(struct onnx_model *model) {
    tdestroy(model->names, leave_alone);
    for (union onnx_block *block = model->blocks, *next = NULL; block; block = next) {
        next = block->next;
        free(block);
    }
    *model = (struct onnx_model){0};
}

/* ---- Building ---- */

static int compare_names(const void *a, const void *b) {
    return strcmp(((const struct onnx_value *)a)->name, ((const struct onnx_value *)b)->name);
}

struct onnx_value *onnx_find_value(const struct onnx_model *model, const char *name) {
    struct onnx_value *const *found = tfind(&(struct onnx_value){.name = name}, &model->names, compare_names);
    return found ? *found : NULL;
}

struct onnx_value *onnx_value_named(struct onnx_model *model, const char *name) {
    struct onnx_value *value = onnx_find_value(model, name);
    if (value || !*name) return value;
    value = onnx_allocate(model, 1, sizeof *value);
    if (!value) return NULL;
    *value =
        (struct onnx_value){onnx_format(model, "%s", name), model->value_count++, .shape.rank = ONNX_UNKNOWN};
    model->is_exhausted |= value->name && !tsearch(value, &model->names, compare_names);
    return model->is_exhausted ? NULL : value;
}

bool onnx_node_open(struct onnx_model *model, struct onnx_node *node, const char *name, const char *domain,
                    const char *type) {
    const bool is_standard = !*domain || strcmp(domain, "ai.onnx") == 0;
    node->name = onnx_format(model, "%s", name);
    node->type = is_standard ? onnx_format(model, "%s", type) : onnx_format(model, "%s.%s", domain, type);
    node->inputs = onnx_allocate(model, (size_t)node->input_count, sizeof(struct onnx_value *));
    node->outputs = onnx_allocate(model, (size_t)node->output_count, sizeof(struct onnx_value *));
    node->attributes = onnx_allocate(model, (size_t)node->attribute_count, sizeof *node->attributes);
    return !model->is_exhausted;
}

void onnx_model_link(struct onnx_model *model) {
    for (struct onnx_node *node = model->nodes; node < model->nodes + model->node_count; node++) {
        bool may_vary = false;
        for (int i = 0; i < node->input_count; i++) {
            struct onnx_value *value = node->inputs[i];
            if (!value) continue;
            value->uses++;
            value->may_vary |= onnx_count(&value->shape) < 0;
            may_vary |= value->may_vary;
        }
        for (int i = 0; i < node->output_count; i++) {
            if (!node->outputs[i]) continue;
            node->outputs[i]->producer = node;
            node->outputs[i]->may_vary = may_vary;
        }
    }
}

/* ---- Attributes ---- */

bool onnx_is(const struct onnx_node *node, const char *type) { return node && strcmp(node->type, type) == 0; }

const struct onnx_attribute *onnx_attribute(const struct onnx_node *node, const char *name) {
    for (int i = 0; i < node->attribute_count; i++)
        if (strcmp(node->attributes[i].name, name) == 0) return &node->attributes[i];
    return NULL;
}

int64_t onnx_integer(const struct onnx_node *node, const char *name, int64_t otherwise) {
    const struct onnx_attribute *attribute = onnx_attribute(node, name);
    return attribute && attribute->count > 0 ? attribute->integers[0] : otherwise;
}

double onnx_number(const struct onnx_node *node, const char *name, double otherwise) {
    const struct onnx_attribute *attribute = onnx_attribute(node, name);
    return attribute ? attribute->number : otherwise;
}

const char *onnx_text(const struct onnx_node *node, const char *name, const char *otherwise) {
    const struct onnx_attribute *attribute = onnx_attribute(node, name);
    return attribute && attribute->text && *attribute->text ? attribute->text : otherwise;
}

/* ---- Constants ---- */

size_t onnx_type_size(int32_t type) {
    static const uint8_t sizes[] = {
        [ONNX_FLOAT] = 4,   [ONNX_UINT8] = 1,  [ONNX_INT8] = 1,     [ONNX_INT32] = 4, [ONNX_INT64] = 8,
        [ONNX_FLOAT16] = 2, [ONNX_DOUBLE] = 8, [ONNX_BFLOAT16] = 2, [ONNX_BOOL] = 1};
    return type > 0 && (size_t)type < sizeof sizes ? sizes[type] : 0;
}

int64_t onnx_count(const struct onnx_shape *shape) {
    if (shape->rank < 0 || shape->rank > ONNX_MOST_AXES) return ONNX_UNKNOWN;
    int64_t count = 1;
    for (int a = 0; a < shape->rank; a++) {
        if (shape->of[a] < 0) return ONNX_UNKNOWN;
        if (__builtin_mul_overflow(count, shape->of[a], &count)) count = INT64_MAX;
    }
    return count;
}

static double widen(uint16_t half, int fraction_bits) {
    const int all = 0x7FFF >> fraction_bits, exponent = half >> fraction_bits & all;
    const int fraction = half & ((1 << fraction_bits) - 1), least = 1 - all / 2 - fraction_bits;
    const double size = exponent == all ? (fraction ? NAN : INFINITY)
                        : exponent      ? ldexp(fraction | 1 << fraction_bits, least + exponent - 1)
                                        : ldexp(fraction, least);
    return half >> 15 ? -size : size;
}

/* A file's elements may lie at any address. */
union element {
    float f32;
    double f64;
    uint8_t u8;
    int8_t i8;
    uint16_t half;
    int32_t i32;
    int64_t i64;
};

static union element element_at(const struct onnx_value *value, int64_t index) {
    const size_t size = onnx_type_size(value->type);
    union element element = {.i64 = 0};
    memcpy(&element, (const char *)value->constant + (size_t)index * size, size);
    return element;
}

double onnx_element(const struct onnx_value *value, int64_t index) {
    const union element element = element_at(value, index);
    switch (value->type) {
    case ONNX_FLOAT: return element.f32;
    case ONNX_DOUBLE: return element.f64;
    case ONNX_BOOL:
    case ONNX_UINT8: return element.u8;
    case ONNX_INT8: return element.i8;
    case ONNX_INT32: return element.i32;
    case ONNX_INT64: return (double)element.i64;
    default: return widen(element.half, value->type == ONNX_FLOAT16 ? 10 : 7);
    }
}

struct onnx_list onnx_list(const struct onnx_node *node, const char *attribute, int input) {
    const struct onnx_attribute *given = attribute ? onnx_attribute(node, attribute) : NULL;
    const struct onnx_value *value = input >= 0 && !given ? onnx_input(node, input) : NULL;
    const int64_t count = given ? given->count : value ? onnx_count(&value->shape) : 0;
    const bool is_readable =
        !value || (value->constant && (value->type == ONNX_INT64 || value->type == ONNX_INT32));
    struct onnx_list list = {.count = ONNX_UNKNOWN};
    if (!is_readable || count < 0 || count > (int64_t)(sizeof list.of / sizeof *list.of)) return list;
    for (list.count = 0; list.count < count; list.count++)
        list.of[list.count] = given                       ? given->integers[list.count]
                              : value->type == ONNX_INT32 ? element_at(value, list.count).i32
                                                          : element_at(value, list.count).i64;
    return list;
}
