#include "graph/operations.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "base/arithmetic.h"
#include "base/text/append.h"
#include "base/text/printable.h"
#include "graph/array.h"
#include "graph/types.h"
#include "problem/activation.h"

#define MOST_OF_A_WINDOW (INT64_C(1) << 30)

enum { MOST_PARTS = 1 << 16, NAME_CAPACITY = 200 };

struct operation {
    const char *name;
    const char *inputs; /* a letter for each: r if it is required, and o if not. Null for any number */
    convoy_status (*check)(const convoy_node *node);
};

static convoy_status check_number(const char *name, int64_t value, int64_t least, int64_t most) {
    if (value >= least && value <= most) return CONVOY_OK;
    return FAIL(CONVOY_INVALID, "%s has %" PRId64 ", but takes %" PRId64 " to %" PRId64, name, value, least,
                most);
}

static convoy_status check_numbers(const char *name, const int64_t *values, int count, int64_t least,
                                   int64_t most) {
    convoy_status status = CONVOY_OK;
    for (int i = 0; i < count && status == CONVOY_OK; i++)
        status = check_number(name, values[i], least, most);
    return status;
}

static convoy_status check_shape(const convoy_node *node, int64_t least) {
    const convoy_status status = check_number("rank", node->rank, 0, RANK);
    return status == CONVOY_OK ? check_numbers("shape", node->shape, node->rank, least, MAX_ELEMENTS)
                               : status;
}

static convoy_status check_constant(const convoy_node *node) {
    convoy_status status = check_shape(node, 1);
    int64_t count = 1;
    for (int a = 0; status == CONVOY_OK && a < node->rank; a++)
        count = saturating_multiply(count, node->shape[a]);
    if (count > MAX_ELEMENTS) status = FAIL(CONVOY_INVALID, "its shape overflows the limit of 2^48 elements");
    return status;
}

static convoy_status check_reshape(const convoy_node *node) { return check_shape(node, -1); }

static convoy_status check_padding(const convoy_node *node, int rank, int64_t least) {
    const convoy_status status = check_numbers("pad_begin", node->pad_begin, rank, least, MOST_OF_A_WINDOW);
    return status == CONVOY_OK ? check_numbers("pad_end", node->pad_end, rank, least, MOST_OF_A_WINDOW)
                               : status;
}

static convoy_status check_sliding(const convoy_node *node, int rank) {
    convoy_status status =
        check_number("mode", node->mode, 0, node->transposed ? 0 : CONVOY_PADDING_SAME_LOWER);
    if (status == CONVOY_OK) status = check_numbers("stride", node->stride, rank, 0, MOST_OF_A_WINDOW);
    if (status == CONVOY_OK) status = check_numbers("dilation", node->dilation, rank, 0, MOST_OF_A_WINDOW);
    return status == CONVOY_OK ? check_padding(node, rank, 0) : status;
}

static convoy_status check_groups(const convoy_node *node) {
    return check_number("groups", node->groups, 0, MAX_ELEMENTS);
}

static convoy_status check_convolution(const convoy_node *node) {
    convoy_status status = check_number("transposed", node->transposed, 0, 1);
    if (status == CONVOY_OK) status = check_groups(node);
    if (status == CONVOY_OK)
        status = check_numbers("output_padding", node->output_padding, AXES, 0,
                               node->transposed ? MOST_OF_A_WINDOW : 0);
    return status == CONVOY_OK ? check_sliding(node, AXES) : status;
}

static convoy_status check_pool(const convoy_node *node) {
    convoy_status status = check_number("rank", node->rank, 1, AXES);
    if (status == CONVOY_OK) status = check_numbers("window", node->window, node->rank, 1, MOST_OF_A_WINDOW);
    if (status == CONVOY_OK) status = check_number("rounding", node->rounding, 0, CONVOY_ROUND_TO_ZERO);
    if (status == CONVOY_OK) status = check_number("counts_padding", node->counts_padding, 0, 1);
    return status == CONVOY_OK ? check_sliding(node, node->rank) : status;
}

static convoy_status check_pad(const convoy_node *node) {
    convoy_status status = check_number("rank", node->rank, 1, AXES);
    if (status == CONVOY_OK) status = check_number("mode", node->mode, 0, CONVOY_PAD_WRAP);
    return status == CONVOY_OK ? check_padding(node, node->rank, -MOST_OF_A_WINDOW) : status;
}

static convoy_status check_resize(const convoy_node *node) {
    for (int a = 0; a < AXES; a++)
        if (!(node->scales[a] >= 0 && node->scales[a] <= (double)MOST_OF_A_WINDOW))
            return FAIL(CONVOY_INVALID, "scales has %g, but takes 0 to 2^30", node->scales[a]);
    convoy_status status = check_shape(node, 0);
    if (status == CONVOY_OK) status = check_number("mode", node->mode, 0, CONVOY_RESIZE_AREA);
    return status == CONVOY_OK ? check_number("coordinates", node->coordinates, 0, CONVOY_ALIGN_CORNERS)
                               : status;
}

static convoy_status check_axis(const convoy_node *node) {
    return check_number("axis", node->axis, -RANK, RANK - 1);
}

static convoy_status check_slice(const convoy_node *node) {
    const convoy_status status = check_axis(node);
    return status == CONVOY_OK ? check_number("step", node->step, 0, MAX_ELEMENTS) : status;
}

static convoy_status check_transpose(const convoy_node *node) {
    convoy_status status = check_number("rank", node->rank, 0, RANK);
    if (status == CONVOY_OK) status = check_numbers("order", node->order, node->rank, 0, node->rank - 1);
    unsigned seen = 0;
    for (int a = 0; status == CONVOY_OK && a < node->rank; seen |= 1U << node->order[a++])
        if (seen >> node->order[a] & 1)
            status = FAIL(CONVOY_INVALID, "order has the axis %" PRId64 " twice", node->order[a]);
    return status;
}

static convoy_status check_activation(const convoy_node *node) {
    if (!name_of(activation_names, node->activation))
        return FAIL(CONVOY_INVALID, "activation is %d, but must be one such as CONVOY_RELU",
                    node->activation);
    return isfinite(node->alpha) ? CONVOY_OK : FAIL(CONVOY_INVALID, "alpha must be finite");
}

static convoy_status check_quantize(const convoy_node *node) {
    const enum convoy_dtype type = (enum convoy_dtype)node->dtype;
    if (!(node->alpha >= FLT_MIN && node->alpha <= FLT_MAX))
        return FAIL(CONVOY_INVALID, "alpha is %g, but must be a positive scale that f32 holds", node->alpha);
    if (dtype_is_byte(type) && integer_narrow(type, node->beta) == node->beta) return CONVOY_OK;
    return FAIL(CONVOY_INVALID, "dtype must be i8 or u8, and beta, which is %g, one of its values",
                node->beta);
}

static const struct operation operations[] = {
    [CONVOY_OP_INPUT] = {"input", "", NULL},
    [CONVOY_OP_CONSTANT] = {"constant", "", check_constant},
    [CONVOY_OP_CONVOLUTION] = {"convolution", "rrooo", check_convolution},
    [CONVOY_OP_MATRIX_PRODUCT] = {"matrix product", "rrooo", NULL},
    [CONVOY_OP_SCALE_SHIFT] = {"scale and shift", "roo", NULL},
    [CONVOY_OP_BATCH_NORM] = {"batch norm", "roorr", NULL},
    [CONVOY_OP_LAYER_NORM] = {"layer norm", "roo", check_axis},
    [CONVOY_OP_GROUP_NORM] = {"group norm", "roo", check_groups},
    [CONVOY_OP_ACTIVATION] = {"activation", "r", check_activation},
    [CONVOY_OP_SIGMOID] = {"sigmoid", "r", NULL},
    [CONVOY_OP_TANH] = {"tanh", "r", NULL},
    [CONVOY_OP_HARD_SIGMOID] = {"hard sigmoid", "r", NULL},
    [CONVOY_OP_CLIP] = {"clip", "r", NULL},
    [CONVOY_OP_CAST] = {"cast", "r", NULL},
    [CONVOY_OP_ADD] = {"sum", "rr", NULL},
    [CONVOY_OP_SUBTRACT] = {"difference", "rr", NULL},
    [CONVOY_OP_MULTIPLY] = {"product", "rr", NULL},
    [CONVOY_OP_MAX_POOL] = {"max pool", "r", check_pool},
    [CONVOY_OP_AVERAGE_POOL] = {"average pool", "r", check_pool},
    [CONVOY_OP_GLOBAL_MAX_POOL] = {"global max pool", "r", NULL},
    [CONVOY_OP_GLOBAL_AVERAGE_POOL] = {"global average pool", "r", NULL},
    [CONVOY_OP_PAD] = {"padding", "r", check_pad},
    [CONVOY_OP_RESIZE] = {"resizing", "ro", check_resize},
    [CONVOY_OP_CONCATENATE] = {"concatenation", NULL, check_axis},
    [CONVOY_OP_SLICE] = {"slice", "r", check_slice},
    [CONVOY_OP_TRANSPOSE] = {"transposition", "r", check_transpose},
    [CONVOY_OP_RESHAPE] = {"reshaping", "ro", check_reshape},
    [CONVOY_OP_MOMENTS] = {"moments", "r", NULL},
    [CONVOY_OP_ACTIVATION_GRADIENT] = {"activation's gradient", "rr", check_activation},
    [CONVOY_OP_NORM_PARAMETER_GRADIENTS] = {"norm's parameter gradients", "rrr", NULL},
    [CONVOY_OP_NORM_GRADIENT] = {"norm's gradient", "rrrro", NULL},
    [CONVOY_OP_QUANTIZE] = {"quantization", "r", check_quantize},
};

static const struct operation *operation_of(const convoy_node *node) {
    const bool is_known = node->operation > 0 && (size_t)node->operation < COUNT_OF(operations);
    return is_known ? &operations[node->operation] : NULL;
}

static convoy_status check_inputs(const convoy_node *node, const char *roles, const int32_t *sources) {
    const int most = roles ? (int)strlen(roles) : MOST_PARTS;
    const convoy_status status = check_number("input_count", node->input_count, !roles, most);
    for (int i = 0; status == CONVOY_OK && i < (roles ? most : node->input_count); i++)
        if ((!roles || roles[i] == 'r') && (i >= node->input_count || !sources[i]))
            return FAIL(CONVOY_INVALID, "it needs inputs[%d]", i);
    return status;
}

static convoy_status check_common_fields(const convoy_node *node) {
    const char *type = name_of(dtype_names, node->dtype);
    if (!type) return FAIL(CONVOY_INVALID, "dtype is %d, but must be a type such as CONVOY_F32", node->dtype);
    if (node->dtype == CONVOY_F64)
        return FAIL(CONVOY_UNSUPPORTED, "its type is f64, which graphs do not have");
    if (!operation_gives(node->operation, node->dtype))
        return FAIL(CONVOY_UNSUPPORTED, "its type is %s, but it has only f32, bf16 and f16", type);
    if (isnan(node->epsilon) || node->epsilon < 0)
        return FAIL(CONVOY_INVALID, "epsilon is %g, but must be at least 0", node->epsilon);
    const bool is_bounded = node->operation == CONVOY_OP_CLIP || node->operation == CONVOY_OP_HARD_SIGMOID;
    if (is_bounded && (isnan(node->alpha) || isnan(node->beta)))
        return FAIL(CONVOY_INVALID, "alpha or beta is NaN");
    return CONVOY_OK;
}

static bool has_bare_sums(int32_t operation) {
    return operation == CONVOY_OP_CONVOLUTION || operation == CONVOY_OP_SCALE_SHIFT ||
           operation == CONVOY_OP_BATCH_NORM;
}

static bool suits_gpu(const convoy_node *node, const int32_t *sources) {
    switch (node->operation) {
    case CONVOY_OP_INPUT:
    case CONVOY_OP_CONSTANT:
    case CONVOY_OP_CONVOLUTION: return !dtype_is_integer(node->dtype);
    case CONVOY_OP_SCALE_SHIFT:
    case CONVOY_OP_BATCH_NORM:
        for (int i = 1; i < node->input_count; i++)
            if (sources[i] && sources[i] != CONVOY_OP_CONSTANT) return false;
        return has_bare_sums(sources[0]);
    case CONVOY_OP_ADD: return has_bare_sums(sources[0]) || has_bare_sums(sources[1]);
    case CONVOY_OP_ACTIVATION: return has_bare_sums(sources[0]) || sources[0] == CONVOY_OP_ADD;
    default: return false;
    }
}

convoy_status operation_check(const struct context *context, const convoy_node *node,
                              const int32_t *sources) {
    const struct operation *operation = operation_of(node);
    if (!operation)
        return FAIL(CONVOY_INVALID, "operation is %d, but must be one such as CONVOY_OP_CONVOLUTION",
                    node->operation);
    convoy_status status = check_inputs(node, operation->inputs, sources);
    if (status == CONVOY_OK && operation->check) status = operation->check(node);
    if (status == CONVOY_OK) status = check_common_fields(node);
    if (status == CONVOY_OK && context->gpu.session && !suits_gpu(node, sources))
        return FAIL(CONVOY_UNSUPPORTED, "a GPU's graphs have only convolutions and their epilogues");
    return status;
}

convoy_status node_blame(const convoy_node *node, int32_t number, convoy_status status) {
    if (status == CONVOY_OK) return status;
    char title[2 * NAME_CAPACITY] = "node";
    if (number) APPEND(title, " %d", number);
    if (node->name) APPEND(title, " \"%.*s\"", NAME_CAPACITY, node->name);
    if (operation_of(node)) APPEND(title, " (%s)", operation_of(node)->name);
    (void)text_sanitize(title);
    return FAIL(status, "%s: %s", title, error_text());
}
