#include "graph/types.h"

#include "base/element.h"
#include "base/error.h"
#include "graph/operations.h"
#include "problem/problem.h"

static bool is_view(int32_t operation) {
    return operation == CONVOY_OP_CONCATENATE || operation == CONVOY_OP_SLICE ||
           operation == CONVOY_OP_TRANSPOSE || operation == CONVOY_OP_RESHAPE;
}

static bool is_maximum(int32_t operation) {
    return operation == CONVOY_OP_MAX_POOL || operation == CONVOY_OP_GLOBAL_MAX_POOL;
}

bool operation_gives(int32_t operation, int32_t type) {
    if (!dtype_is_integer(type) || operation == CONVOY_OP_INPUT || operation == CONVOY_OP_CONSTANT ||
        is_view(operation))
        return true;
    if (type == CONVOY_I32)
        return operation == CONVOY_OP_CONVOLUTION || operation == CONVOY_OP_MATRIX_PRODUCT;
    return operation == CONVOY_OP_QUANTIZE || is_maximum(operation);
}

static bool reads(const convoy_node *node, int32_t type) {
    if (is_view(node->operation) || (is_maximum(node->operation) && dtype_is_integer(node->dtype)))
        return type == node->dtype;
    switch (node->operation) {
    case CONVOY_OP_CAST:
    case CONVOY_OP_ADD:
    case CONVOY_OP_SUBTRACT:
    case CONVOY_OP_MULTIPLY: return true;
    case CONVOY_OP_MAX_POOL:
    case CONVOY_OP_AVERAGE_POOL:
    case CONVOY_OP_GLOBAL_MAX_POOL:
    case CONVOY_OP_GLOBAL_AVERAGE_POOL: return type != CONVOY_I32;
    default: return !dtype_is_integer(type);
    }
}

/* The mix of floating types is left to the problem. */
static bool layer_reads(const convoy_node *node, const int32_t *types, int index) {
    if (!dtype_is_byte(types[LAYER_X]))
        return index <= LAYER_BIAS && !dtype_is_integer(types[index]) && node->dtype != CONVOY_I32;
    switch (index) {
    case LAYER_X: return node->dtype == CONVOY_F32 || node->dtype == CONVOY_I32;
    case LAYER_W: return dtype_is_byte(types[index]);
    case LAYER_BIAS: return node->dtype == CONVOY_F32 && !dtype_is_integer(types[index]);
    default: return types[index] == types[index == LAYER_X_ZERO ? LAYER_X : LAYER_W];
    }
}

convoy_status types_check_inputs(const convoy_node *node, const int32_t *types) {
    for (int i = 0; i < node->input_count; i++) {
        if (!types[i] || !node_reads(node, i)) continue;
        if (node_is_convolution(node) ? layer_reads(node, types, i) : reads(node, types[i])) continue;
        const char *type = name_of(dtype_names, types[i]);
        if (is_view(node->operation))
            return FAIL(CONVOY_INVALID, "inputs[%d] is in %s, but must have the node's own type", i, type);
        return FAIL(CONVOY_INVALID, "inputs[%d] is in %s, which it does not take there for a result in %s", i,
                    type, name_of(dtype_names, node->dtype));
    }
    return CONVOY_OK;
}
