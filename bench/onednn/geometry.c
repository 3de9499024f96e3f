#include "bench/onednn/geometry.h"

#include "base/arithmetic.h"
#include "problem/types.h"

static dnnl_data_type_t type_of(const convoy_problem *layer, int tensor) {
    static const dnnl_data_type_t types[] = {
        [CONVOY_F32] = dnnl_f32, [CONVOY_F16] = dnnl_f16, [CONVOY_BF16] = dnnl_bf16, [CONVOY_F64] = dnnl_f64,
        [CONVOY_I8] = dnnl_s8,   [CONVOY_U8] = dnnl_u8,   [CONVOY_I32] = dnnl_s32};
    return types[layer_dtype(layer, tensor)];
}

/* oneDNN names the tensors as the caller does. A filter's axes are (group, out, in, spatial...) whether or
 * not the layer is transposed, and without the first if there is one group. */
static dnnl_status_t describe(const struct task *task, enum tensor tensor, int axes, bool is_free,
                              struct geometry *geometry) {
    const bool transposed = task->layer.transposed, is_filter = tensor == TENSOR_W;
    const struct dense_shape shape = task_shape(task, transposed ? TENSOR_Y - tensor : tensor, axes);
    const int64_t groups = is_filter ? task->problem.groups : 1;
    const int first = groups > 1, rank = first + shape.rank;
    dnnl_dims_t extents = {groups}, strides = {shape.extents[0] / groups * shape.strides[0]};
    for (int i = 0; i < shape.rank; i++) {
        const int axis = first + (is_filter && transposed && i < 2 ? 1 - i : i);
        extents[axis] = shape.extents[i] / (i == 0 ? groups : 1);
        strides[axis] = shape.strides[i];
    }
    const dnnl_data_type_t type = type_of(&task->layer, tensor);
    const dnnl_status_t status =
        dnnl_memory_desc_create_with_strides(&geometry->plain[tensor], rank, extents, type, strides);
    if (status != dnnl_success) return status;
    if (!is_free) return dnnl_memory_desc_clone(&geometry->asked[tensor], geometry->plain[tensor]);
    return dnnl_memory_desc_create_with_tag(&geometry->asked[tensor], rank, extents, type,
                                            dnnl_format_tag_any);
}

dnnl_status_t geometry_create(const struct task *task, int skipped, const bool is_free[TENSORS],
                              struct geometry *geometry) {
    const convoy_problem *layer = &task->layer;
    *geometry = (struct geometry){.pass = (enum convoy_pass)layer->pass, .transposed = layer->transposed};
    if (!task_is_dense(task) || layer->has_w_zero) return dnnl_unimplemented;
    const int axes = layer->spatial_rank - skipped;
    for (int i = 0; i < axes; i++) {
        const int axis = skipped + i;
        geometry->stride[i] = max64(layer->stride[axis], 1);
        geometry->dilation[i] = max64(layer->dilation[axis], 1) - 1; /* oneDNN counts the gaps */
        geometry->pad_begin[i] = layer->pad_begin[axis];
        geometry->pad_end[i] = layer->pad_end[axis] - layer->output_padding[axis];
    }
    dnnl_status_t status = dnnl_primitive_attr_create(&geometry->attributes);
    if (status == dnnl_success)
        status = dnnl_primitive_attr_set_scratchpad_mode(geometry->attributes, dnnl_scratchpad_mode_user);
    for (enum tensor tensor = 0; tensor < TENSORS && status == dnnl_success; tensor++)
        status = describe(task, tensor, axes, is_free[tensor], geometry);
    const dnnl_dims_t channels = {layer->out_channels};
    if (status == dnnl_success && layer->has_bias && layer->pass != CONVOY_BACKWARD_DATA)
        status = dnnl_memory_desc_create_with_tag(&geometry->bias, 1, channels, type_of(layer, TYPED_BIAS),
                                                  dnnl_x);
    if (status != dnnl_success || !layer->has_scale) return status;
    const int scaled_axes = layer->groups > 1 ? 3 : 1; /* a mask of the filter's */
    status = dnnl_primitive_attr_set_scales_mask(geometry->attributes, DNNL_ARG_WEIGHTS, scaled_axes);
    if (status != dnnl_success) return status;
    return dnnl_memory_desc_create_with_tag(&geometry->scale, 1, channels, dnnl_f32, dnnl_x);
}

void geometry_destroy(struct geometry *geometry) {
    for (enum tensor tensor = 0; tensor < TENSORS; tensor++) {
        (void)dnnl_memory_desc_destroy(geometry->plain[tensor]);
        (void)dnnl_memory_desc_destroy(geometry->asked[tensor]);
    }
    (void)dnnl_memory_desc_destroy(geometry->bias);
    (void)dnnl_memory_desc_destroy(geometry->scale);
    (void)dnnl_primitive_attr_destroy(geometry->attributes);
}

dnnl_status_t geometry_choose(const struct geometry *geometry, dnnl_engine_t engine, bool winograd,
                              dnnl_primitive_desc_t *choice) {
    static const dnnl_alg_kind_t algorithms[2][2] = {
        {dnnl_convolution_direct, dnnl_convolution_winograd},
        {dnnl_deconvolution_direct, dnnl_deconvolution_winograd}};
    const dnnl_alg_kind_t algorithm = algorithms[geometry->transposed][winograd];
    const_dnnl_memory_desc_t x = geometry->asked[TENSOR_X], w = geometry->asked[TENSOR_W],
                             y = geometry->asked[TENSOR_Y];

    /* A backward pass takes the forward one as a hint. */
    const bool is_forward = geometry->pass == CONVOY_FORWARD;
    dnnl_primitive_desc_t hint = NULL;
    dnnl_status_t status = (geometry->transposed ? dnnl_deconvolution_forward_primitive_desc_create
                                                 : dnnl_convolution_forward_primitive_desc_create)(
        is_forward ? choice : &hint, engine, is_forward ? dnnl_forward_inference : dnnl_forward_training,
        algorithm, x, w, geometry->bias, y, geometry->stride, geometry->dilation, geometry->pad_begin,
        geometry->pad_end, geometry->attributes);
    if (status != dnnl_success || is_forward) return status;
    if (geometry->pass == CONVOY_BACKWARD_DATA)
        status = (geometry->transposed ? dnnl_deconvolution_backward_data_primitive_desc_create
                                       : dnnl_convolution_backward_data_primitive_desc_create)(
            choice, engine, algorithm, x, w, y, geometry->stride, geometry->dilation, geometry->pad_begin,
            geometry->pad_end, hint, geometry->attributes);
    else
        status = (geometry->transposed ? dnnl_deconvolution_backward_weights_primitive_desc_create
                                       : dnnl_convolution_backward_weights_primitive_desc_create)(
            choice, engine, algorithm, x, w, geometry->bias, y, geometry->stride, geometry->dilation,
            geometry->pad_begin, geometry->pad_end, hint, geometry->attributes);
    (void)dnnl_primitive_desc_destroy(hint);
    return status;
}
