#include "bench/cudnn/operation.h"

#include "base/arithmetic.h"

/* The most that an engine asks for, and what frameworks declare. */
static const int64_t ALIGNMENT = 32;

/* clang-format off */
static const struct form {
    int kind, alpha, beta, convolution, tensors[TENSORS];
} forms[] = {
    [CONVOY_FORWARD] = {
        CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
        {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
         CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
         CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y}},
    [CONVOY_BACKWARD_DATA] = {
        CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
        {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY}},
    [CONVOY_BACKWARD_FILTER] = {
        CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
        {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY}},
};
/* clang-format on */

/* Negative if cuDNN is not given that type. */
static int type_code(enum convoy_dtype dtype) {
    switch (dtype) {
    case CONVOY_F32: return CUDNN_DATA_FLOAT;
    case CONVOY_F64: return CUDNN_DATA_DOUBLE;
    case CONVOY_F16: return CUDNN_DATA_HALF;
    case CONVOY_BF16: return CUDNN_DATA_BFLOAT16;
    default: return -1;
    }
}

/* The layer's word counts rather than the strides, which fit both layouts where there is one channel. */
static int32_t layout_of(const convoy_problem *layer, enum tensor tensor) {
    if (tensor == TENSOR_W) return layer->w_layout;
    return (tensor == TENSOR_X) == !layer->transposed ? layer->x_layout : layer->y_layout;
}

/* cuDNN has no convolutions in one dimension. */
static int first_axis(const convoy_problem *layer) { return layer->spatial_rank == AXES ? DEPTH : HEIGHT; }

bool operation_is_possible(const convoy_problem *layer, const struct problem *problem) {
    for (enum tensor tensor = 0; tensor < TENSORS; tensor++)
        if (problem->types[tensor] != problem->types[TENSOR_X] || layout_of(layer, tensor) == CONVOY_STRIDED)
            return false;
    return type_code(problem->types[TENSOR_X]) >= 0 && !problem_has_epilogue(problem);
}

/* cuDNN works out the groups from the channels of x and w. */
static void *create_tensor(struct batch *batch, const convoy_problem *layer, const struct problem *problem,
                           enum tensor tensor) {
    const int64_t ins = problem->groups * problem->in_channels,
                  outs = problem->groups * problem->out_channels;
    const int64_t channels[TENSORS] = {ins, problem->in_channels, outs};
    int64_t extents[2 + AXES] = {tensor == TENSOR_W ? outs : problem->batch, channels[tensor]};
    int rank = 2;
    for (const struct axis *axis = problem->axes + first_axis(layer); axis < problem->axes + AXES; axis++)
        extents[rank++] = (const int64_t[TENSORS]){axis->in, axis->taps, axis->out}[tensor];

    const bool channels_last = layout_of(layer, tensor) == CONVOY_CHANNELS_LAST;
    int64_t strides[2 + AXES], step = channels_last ? extents[1] : 1;
    for (int i = rank - 1; i >= 2; step *= extents[i--]) strides[i] = step;
    strides[1] = channels_last ? 1 : step;
    strides[0] = channels_last ? step : step * extents[1];

    const int type = type_code(problem->types[tensor]);
    const int64_t id = tensor;
    void *made = batch_create(batch, CUDNN_BACKEND_TENSOR_DESCRIPTOR);
    batch_set(batch, made, CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &type);
    batch_set(batch, made, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, rank, extents);
    batch_set(batch, made, CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, rank, strides);
    batch_set(batch, made, CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 1, &id);
    batch_set(batch, made, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, 1, &ALIGNMENT);
    return batch_finalize(batch, made);
}

/* Of those that give y its size, the nearest to the padding before, since many engines need the two equal. */
static int64_t padding_after(const struct axis *axis) {
    const int64_t least = axis_input(axis, axis->out - 1, axis->taps - 1) + 1 - axis->in;
    return clamp64(axis->pad, least, least + axis->stride - 1);
}

static void *create_convolution(struct batch *batch, const convoy_problem *layer,
                                const struct problem *problem) {
    int64_t before[AXES], after[AXES], strides[AXES], dilations[AXES], rank = 0;
    for (const struct axis *axis = problem->axes + first_axis(layer); axis < problem->axes + AXES; axis++) {
        before[rank] = axis->pad;
        after[rank] = padding_after(axis);
        strides[rank] = axis->stride;
        dilations[rank++] = axis->dilation;
    }
    const int sum_type = type_code(problem_sum_type(problem)), mode = CUDNN_CROSS_CORRELATION;
    void *made = batch_create(batch, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
    batch_set(batch, made, CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &sum_type);
    batch_set(batch, made, CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, 1, &mode);
    batch_set(batch, made, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, 1, &rank);
    batch_set(batch, made, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, rank, before);
    batch_set(batch, made, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, rank, after);
    batch_set(batch, made, CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, rank, dilations);
    batch_set(batch, made, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, rank, strides);
    return batch_finalize(batch, made);
}

static void set_factor(struct batch *batch, void *operation, int attribute, enum convoy_dtype type,
                       double value) {
    if (type == CONVOY_F64)
        batch_set(batch, operation, attribute, CUDNN_TYPE_DOUBLE, 1, &value);
    else
        batch_set(batch, operation, attribute, CUDNN_TYPE_FLOAT, 1, &(float){(float)value});
}

void *operation_create(struct batch *batch, const convoy_problem *layer, const struct problem *problem) {
    const struct form *form = &forms[problem->pass];
    void *made = batch_create(batch, form->kind);
    for (enum tensor tensor = 0; tensor < TENSORS; tensor++)
        batch_set_descriptor(batch, made, form->tensors[tensor],
                             create_tensor(batch, layer, problem, tensor));
    batch_set_descriptor(batch, made, form->convolution, create_convolution(batch, layer, problem));
    set_factor(batch, made, form->alpha, problem_sum_type(problem), 1);
    set_factor(batch, made, form->beta, problem_sum_type(problem), 0);
    return batch_finalize(batch, made);
}
