#include "onnx/builder.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool require(struct builder *builder, bool condition, const char *format, ...) {
    if (condition || builder->status != CONVOY_OK) return builder->status == CONVOY_OK;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(builder->reason, sizeof builder->reason, format, arguments);
    va_end(arguments);
    builder->status = CONVOY_UNSUPPORTED;
    return false;
}

static void fail(struct builder *builder, convoy_status status, const char *reason) {
    (void)require(builder, false, "%s", reason);
    builder->status = status;
}

int32_t dtype_of(const struct onnx_value *value) {
    switch (value->type) {
    case ONNX_FLOAT: return CONVOY_F32;
    case ONNX_FLOAT16: return CONVOY_F16;
    case ONNX_BFLOAT16: return CONVOY_BF16;
    case ONNX_UINT8: return CONVOY_U8;
    case ONNX_INT8: return CONVOY_I8;
    case ONNX_INT32: return CONVOY_I32;
    default: return 0;
    }
}

static bool require_tensor(struct builder *builder, const struct onnx_value *value) {
    (void)require(builder, dtype_of(value), "\"%s\" has ONNX's type %d, which graphs lack", value->name,
                  value->type);
    (void)require(builder, onnx_count(&value->shape) != 0, "\"%s\" is empty", value->name);
    return require(builder, value->shape.rank <= CONVOY_MAX_RANK, "\"%s\" has over %d axes", value->name,
                   CONVOY_MAX_RANK);
}

/* ---- Writing ---- */

int32_t add_node(struct builder *builder, convoy_node node, const int32_t *inputs, int count) {
    if (builder->status != CONVOY_OK) return 0;
    node.size = sizeof node;
    node.inputs = inputs;
    node.input_count = count;
    if (!node.dtype) node.dtype = dtype_of(builder->node->outputs[0]);
    if (!node.name && !builder->is_trial && builder->node && *builder->node->name)
        node.name = builder->node->name;
    int32_t number = 0;
    const convoy_status status = convoy_graph_add(builder->graph, &node, &number);
    if (status != CONVOY_OK) fail(builder, status, convoy_last_error());
    return number;
}

int32_t add_floats(struct builder *builder, const float *values, int64_t count, int axes_after) {
    const convoy_node node = NODE(CONSTANT, .dtype = CONVOY_F32, .values = values,
                                  .rank = count == 1 ? 0 : 1 + axes_after, .shape = {count, 1, 1, 1, 1, 1});
    return add_node(builder, node, NULL, 0);
}

void *room_for(struct builder *builder, int64_t count, size_t size) {
    if (builder->status != CONVOY_OK) return NULL;
    void *room = calloc((size_t)count + 1, size);
    if (!room) fail(builder, CONVOY_OUT_OF_MEMORY, "out of memory");
    return room;
}

void give_tensor(struct builder *builder, int index, struct tensor tensor) {
    const struct onnx_value *value = onnx_output(builder->node, index);
    if (value && require_tensor(builder, value)) builder->tensors[value->index] = tensor;
}

void give(struct builder *builder, int32_t number) {
    give_tensor(builder, 0, (struct tensor){number, .dtype = dtype_of(builder->node->outputs[0])});
}

/* ---- Reading ---- */

struct tensor tensor_of(struct builder *builder, const struct onnx_value *value) {
    if (!value || !require_tensor(builder, value)) return (struct tensor){0};
    struct tensor *tensor = &builder->tensors[value->index];
    if (tensor->number && !builder->is_trial) return *tensor;
    convoy_node node = NODE(INPUT, .name = value->name, .dtype = dtype_of(value));
    if (value->constant && !builder->is_trial) {
        node.operation = CONVOY_OP_CONSTANT;
        node.values = value->constant;
        node.rank = value->shape.rank;
        memcpy(node.shape, value->shape.of, sizeof node.shape);
    }
    return *tensor = (struct tensor){add_node(builder, node, NULL, 0), .dtype = node.dtype};
}

/* 0 if all of it is `neutral`. */
static int32_t add_along_axis(struct builder *builder, struct tensor tensor, const struct onnx_value *vector,
                              double neutral) {
    const int64_t count = vector ? onnx_count(&vector->shape) : 0;
    float *values = room_for(builder, count, sizeof *values);
    bool matters = false;
    for (int64_t i = 0; values && i < count; i++) {
        values[i] = (float)onnx_element(vector, i);
        matters |= values[i] != neutral;
    }
    const int32_t number = matters ? add_floats(builder, values, count, tensor.rank - 1 - tensor.axis) : 0;
    free(values);
    return number;
}

int32_t node_for(struct builder *builder, struct tensor tensor) {
    if (!tensor.scale) return tensor.number;
    const int32_t zero = add_along_axis(builder, tensor, tensor.zero, 0),
                  scale = add_along_axis(builder, tensor, tensor.scale, 1);
    const int32_t centered =
        zero ? ADD_NODE(builder, NODE(SUBTRACT, .dtype = CONVOY_F32), tensor.number, zero) : tensor.number;
    return scale ? ADD_NODE(builder, NODE(MULTIPLY, .dtype = CONVOY_F32), centered, scale)
                 : ADD_NODE(builder, NODE(CAST, .dtype = CONVOY_F32), centered);
}

int32_t input(struct builder *builder, int index) {
    return node_for(builder, tensor_of(builder, onnx_input(builder->node, index)));
}

int known_rank(struct builder *builder, int index) {
    const struct onnx_value *value = onnx_input(builder->node, index);
    const bool is_known =
        require(builder, value, "it lacks input %d", index) && require_tensor(builder, value) &&
        require(builder, value->shape.rank >= 0, "the rank of \"%s\" is unknown", value->name);
    return is_known ? value->shape.rank : 0;
}

int64_t known_extent(struct builder *builder, int index, int axis) {
    const int rank = known_rank(builder, index);
    const bool is_known = axis >= 0 && axis < rank && builder->node->inputs[index]->shape.of[axis] > 0;
    return require(builder, is_known, "axis %d of input %d has no fixed extent", axis, index)
               ? builder->node->inputs[index]->shape.of[axis]
               : 1;
}

int64_t certain_extent(struct builder *builder, int index, int axis) {
    (void)require(builder, is_certain(builder, index), "it needs a size that may vary");
    return known_extent(builder, index, axis);
}

struct onnx_list known_list(struct builder *builder, const char *attribute, int input) {
    const struct onnx_list list = onnx_list(builder->node, attribute, input);
    if (require(builder, list.count >= 0, "%s is not a short list of constants", attribute)) return list;
    return (struct onnx_list){0};
}

double known_number(struct builder *builder, int index, double otherwise) {
    const struct onnx_value *value = onnx_input(builder->node, index);
    if (!value || !require(builder, onnx_is_scalar(value), "\"%s\" is no constant scalar", value->name))
        return otherwise;
    return onnx_element(value, 0);
}

int checked_axis(struct builder *builder, int64_t axis, int rank) {
    if (!require(builder, axis >= -rank && axis < rank, "an axis is not one of %d", rank)) return 0;
    return (int)(axis < 0 ? axis + rank : axis);
}
