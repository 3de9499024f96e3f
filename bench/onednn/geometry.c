#include "bench/onednn/geometry.h"

#include "base/arithmetic.h"
#include "problem/types.h"

static dnnl_data_type_t type_of(const convoy_problem *layer, int tensor) {
    static const dnnl_data_type_t types[] = {
        [CONVOY_F32] = dnnl_f32, [CONVOY_F16] = dnnl_f16, [CONVOY_BF16] = dnnl_bf16, [CONVOY_F64] = dnnl_f64,
        [CONVOY_I8] = dnnl_s8,   [CONVOY_U8] = dnnl_u8,   [CONVOY_I32] = dnnl_s32};
    return types[layer_dtype(layer, tensor)];
}

static dnnl_status_t describe_image(const convoy_problem *layer, enum tensor tensor, const int64_t *size,
                                    int rank, struct geometry *geometry) {
    static const dnnl_format_tag_t tags[][1 + AXES] = {
        [CONVOY_CHANNELS_FIRST] = {[1] = dnnl_ncw, dnnl_nchw, dnnl_ncdhw},
        [CONVOY_CHANNELS_LAST] = {[1] = dnnl_nwc, dnnl_nhwc, dnnl_ndhwc}};
    dnnl_dims_t dims = {layer->batch, tensor == TENSOR_X ? layer->in_channels : layer->out_channels};
    for (int i = 0; i < rank; i++) dims[2 + i] = size[i];
    const dnnl_status_t status =
        dnnl_memory_desc_create_with_tag(&geometry->plain[tensor], 2 + rank, dims, type_of(layer, tensor),
                                         tags[tensor == TENSOR_X ? layer->x_layout : layer->y_layout][rank]);
    if (status != dnnl_success) return status;
    return dnnl_memory_desc_create_with_tag(&geometry->any[tensor], 2 + rank, dims, type_of(layer, tensor),
                                            dnnl_format_tag_any);
}

/* oneDNN's axes are (group, out, in, spatial...) whether or not the layer is transposed, and without the
 * first if there is one group. The caller's second axis is `in`, or `out` if it is transposed. */
static dnnl_status_t describe_filter(const convoy_problem *layer, int skipped, struct geometry *geometry) {
    enum { GROUP, OUT, IN, SPATIAL };
    const int rank = layer->spatial_rank - skipped;
    const int64_t groups = max64(layer->groups, 1);
    const int outer = layer->transposed ? IN : OUT;
    const int inner = layer->transposed ? OUT : IN;
    const bool is_channels_last = layer->w_layout == CONVOY_CHANNELS_LAST;

    dnnl_dims_t dims = {groups, layer->out_channels / groups, layer->in_channels / groups};
    dnnl_dims_t strides = {0};
    int64_t taps = 1;
    for (int i = rank - 1; i >= 0; i--) {
        dims[SPATIAL + i] = layer->filter_size[skipped + i];
        strides[SPATIAL + i] = is_channels_last ? taps * dims[inner] : taps;
        taps *= dims[SPATIAL + i];
    }
    strides[inner] = is_channels_last ? 1 : taps;
    strides[outer] = taps * dims[inner];
    strides[GROUP] = strides[outer] * dims[outer];

    const int first = groups > 1 ? GROUP : OUT;
    const int count = SPATIAL + rank - first;
    dnnl_dims_t kept_dims = {0};
    dnnl_dims_t kept_strides = {0};
    for (int i = 0; i < count; i++) {
        kept_dims[i] = dims[first + i];
        kept_strides[i] = strides[first + i];
    }
    const dnnl_status_t status = dnnl_memory_desc_create_with_strides(
        &geometry->plain[TENSOR_W], count, kept_dims, type_of(layer, TENSOR_W), kept_strides);
    if (status != dnnl_success) return status;
    return dnnl_memory_desc_create_with_tag(&geometry->any[TENSOR_W], count, kept_dims,
                                            type_of(layer, TENSOR_W), dnnl_format_tag_any);
}

dnnl_status_t geometry_create(const convoy_problem *layer, const int64_t *out_size, int skipped,
                              struct geometry *geometry) {
    *geometry = (struct geometry){.pass = (enum convoy_pass)layer->pass, .transposed = layer->transposed};
    if (layer->x_layout == CONVOY_STRIDED || layer->w_layout == CONVOY_STRIDED ||
        layer->y_layout == CONVOY_STRIDED || layer->has_w_zero)
        return dnnl_unimplemented;
    const int rank = layer->spatial_rank - skipped;
    for (int i = 0; i < rank; i++) {
        const int axis = skipped + i;
        geometry->stride[i] = max64(layer->stride[axis], 1);
        geometry->dilation[i] = max64(layer->dilation[axis], 1) - 1; /* oneDNN counts the gaps */
        geometry->pad_begin[i] = layer->pad_begin[axis];
        geometry->pad_end[i] = layer->pad_end[axis] - layer->output_padding[axis];
    }
    dnnl_status_t status = describe_image(layer, TENSOR_X, layer->in_size + skipped, rank, geometry);
    if (status == dnnl_success) status = describe_image(layer, TENSOR_Y, out_size + skipped, rank, geometry);
    if (status == dnnl_success) status = describe_filter(layer, skipped, geometry);
    if (status == dnnl_success && layer->has_bias && layer->pass != CONVOY_BACKWARD_DATA)
        status = dnnl_memory_desc_create_with_tag(&geometry->bias, 1, (dnnl_dims_t){layer->out_channels},
                                                  type_of(layer, TYPED_BIAS), dnnl_x);
    if (status == dnnl_success && layer->has_scale)
        status = dnnl_memory_desc_create_with_tag(&geometry->scale, 1, (dnnl_dims_t){layer->out_channels},
                                                  dnnl_f32, dnnl_x);
    geometry->scale_axes = layer->groups > 1 ? 3 : 1;
    return status;
}

static void destroy_description(dnnl_memory_desc_t description) {
    if (description) (void)dnnl_memory_desc_destroy(description);
}

void geometry_destroy(struct geometry *geometry) {
    for (enum tensor tensor = 0; tensor < TENSORS; tensor++) {
        destroy_description(geometry->plain[tensor]);
        destroy_description(geometry->any[tensor]);
    }
    destroy_description(geometry->bias);
    destroy_description(geometry->scale);
}

/* What the three passes' calls have in common. */
struct request {
    dnnl_engine_t engine;
    dnnl_alg_kind_t algorithm;
    const_dnnl_memory_desc_t x, w, y;
    dnnl_primitive_attr_t attributes;
};

static dnnl_status_t choose_forward(const struct geometry *geometry, const struct request *request,
                                    dnnl_prop_kind_t purpose, dnnl_primitive_desc_t *choice) {
    return (geometry->transposed ? dnnl_deconvolution_forward_primitive_desc_create
                                 : dnnl_convolution_forward_primitive_desc_create)(
        choice, request->engine, purpose, request->algorithm, request->x, request->w, geometry->bias,
        request->y, geometry->stride, geometry->dilation, geometry->pad_begin, geometry->pad_end,
        request->attributes);
}

static dnnl_status_t choose_backward(const struct geometry *geometry, const struct request *request,
                                     dnnl_primitive_desc_t *choice) {
    dnnl_primitive_desc_t hint = NULL;
    dnnl_status_t status = choose_forward(geometry, request, dnnl_forward_training, &hint);
    if (status != dnnl_success) return status;
    if (geometry->pass == CONVOY_BACKWARD_DATA)
        status = (geometry->transposed ? dnnl_deconvolution_backward_data_primitive_desc_create
                                       : dnnl_convolution_backward_data_primitive_desc_create)(
            choice, request->engine, request->algorithm, request->x, request->w, request->y, geometry->stride,
            geometry->dilation, geometry->pad_begin, geometry->pad_end, hint, request->attributes);
    else
        status = (geometry->transposed ? dnnl_deconvolution_backward_weights_primitive_desc_create
                                       : dnnl_convolution_backward_weights_primitive_desc_create)(
            choice, request->engine, request->algorithm, request->x, request->w, geometry->bias, request->y,
            geometry->stride, geometry->dilation, geometry->pad_begin, geometry->pad_end, hint,
            request->attributes);
    (void)dnnl_primitive_desc_destroy(hint);
    return status;
}

dnnl_status_t geometry_choose(const struct geometry *geometry, dnnl_engine_t engine, bool winograd,
                              const bool is_free[TENSORS], dnnl_primitive_desc_t *choice) {
    static const dnnl_alg_kind_t algorithms[2][2] = {
        {dnnl_convolution_direct, dnnl_convolution_winograd},
        {dnnl_deconvolution_direct, dnnl_deconvolution_winograd}};
    const_dnnl_memory_desc_t layouts[TENSORS];
    for (enum tensor t = 0; t < TENSORS; t++) layouts[t] = is_free[t] ? geometry->any[t] : geometry->plain[t];
    struct request request = {.engine = engine,
                              .algorithm = algorithms[geometry->transposed][winograd],
                              .x = layouts[TENSOR_X],
                              .w = layouts[TENSOR_W],
                              .y = layouts[TENSOR_Y]};
    dnnl_status_t status = dnnl_primitive_attr_create(&request.attributes);
    if (status != dnnl_success) return status;
    status = dnnl_primitive_attr_set_scratchpad_mode(request.attributes, dnnl_scratchpad_mode_user);
    if (status == dnnl_success && geometry->scale)
        status =
            dnnl_primitive_attr_set_scales_mask(request.attributes, DNNL_ARG_WEIGHTS, geometry->scale_axes);
    if (status == dnnl_success)
        status = geometry->pass == CONVOY_FORWARD
                     ? choose_forward(geometry, &request, dnnl_forward_inference, choice)
                     : choose_backward(geometry, &request, choice);
    (void)dnnl_primitive_attr_destroy(request.attributes);
    return status;
}
