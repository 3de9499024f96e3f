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

/* cuDNN has no convolutions in one dimension. */
static int axes_of(const struct task *task) { return task->layer.spatial_rank == AXES ? AXES : 2; }

bool operation_is_possible(const struct task *task) {
    const enum convoy_dtype *types = task->problem.types;
    return types[TENSOR_W] == types[TENSOR_X] && types[TENSOR_Y] == types[TENSOR_X] &&
           type_code(types[TENSOR_X]) >= 0 && task_is_dense(task) && !problem_has_epilogue(&task->problem);
}

/* cuDNN works out the groups from the channels of x and w. */
static void *create_tensor(struct batch *batch, const struct task *task, enum tensor tensor) {
    const struct dense_shape shape = task_shape(task, tensor, axes_of(task));
    const int type = type_code(task->problem.types[tensor]);
    const int64_t id = tensor;
    void *made = batch_create(batch, CUDNN_BACKEND_TENSOR_DESCRIPTOR);
    batch_set(batch, made, CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &type);
    batch_set(batch, made, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, shape.rank, shape.extents);
    batch_set(batch, made, CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, shape.rank, shape.strides);
    batch_set(batch, made, CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 1, &id);
    batch_set(batch, made, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, 1, &ALIGNMENT);
    return batch_finalize(batch, made);
}

/* Of those that give y its size, the nearest to the padding before, since many engines need the two equal. */
static int64_t padding_after(const struct axis *axis) {
    const int64_t least = axis_input(axis, axis->out - 1, axis->taps - 1) + 1 - axis->in;
    return clamp64(axis->pad, least, least + axis->stride - 1);
}

static void *create_convolution(struct batch *batch, const struct problem *problem, int64_t rank) {
    int64_t before[AXES], after[AXES], strides[AXES], dilations[AXES];
    for (int64_t i = 0; i < rank; i++) {
        const struct axis *axis = &problem->axes[AXES - rank + i];
        before[i] = axis->pad;
        after[i] = padding_after(axis);
        strides[i] = axis->stride;
        dilations[i] = axis->dilation;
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

void *operation_create(struct batch *batch, const struct task *task) {
    const struct problem *problem = &task->problem;
    const struct form *form = &forms[problem->pass];
    void *made = batch_create(batch, form->kind);
    for (enum tensor tensor = 0; tensor < TENSORS; tensor++)
        batch_set_descriptor(batch, made, form->tensors[tensor], create_tensor(batch, task, tensor));
    batch_set_descriptor(batch, made, form->convolution, create_convolution(batch, problem, axes_of(task)));
    set_factor(batch, made, form->alpha, problem_sum_type(problem), 1);
    set_factor(batch, made, form->beta, problem_sum_type(problem), 0);
    return batch_finalize(batch, made);
}
