#include "bench/onednn/geometry.h"

#include "base/arithmetic.h"

static dnnl_status_t describe_image(int64_t batch, int64_t channels, const int64_t *size, int rank,
                                    dnnl_memory_desc_t *image) {
    static const dnnl_format_tag_t channels_last[] = {[1] = dnnl_nwc, dnnl_nhwc, dnnl_ndhwc};
    dnnl_dims_t dims = {batch, channels};
    for (int i = 0; i < rank; i++) dims[2 + i] = size[i];
    return dnnl_memory_desc_create_with_tag(image, 2 + rank, dims, dnnl_f32, channels_last[rank]);
}

/* oneDNN's axes are (group, out, in, spatial...) whether or not the layer is transposed, and without the
 * first if there is one group. In the caller's memory `in` runs fastest, or `out` if it is transposed. */
static dnnl_status_t describe_filter(const convoy_problem *layer, int skipped, struct geometry *geometry) {
    enum { GROUP, OUT, IN, SPATIAL };
    const int rank = layer->spatial_rank - skipped;
    const int64_t groups = max64(layer->groups, 1);
    const int fastest = layer->transposed ? OUT : IN;
    const int slowest = layer->transposed ? IN : OUT;

    dnnl_dims_t dims = {groups, layer->out_channels / groups, layer->in_channels / groups};
    dnnl_dims_t strides = {0};
    strides[fastest] = 1;
    strides[slowest] = dims[fastest];
    for (int i = rank - 1; i >= 0; i--) {
        dims[SPATIAL + i] = layer->filter_size[skipped + i];
        strides[SPATIAL + i] = strides[slowest];
        strides[slowest] *= dims[SPATIAL + i];
    }
    strides[GROUP] = strides[slowest] * dims[slowest];

    const int first = groups > 1 ? GROUP : OUT;
    const int count = SPATIAL + rank - first;
    dnnl_dims_t kept_dims = {0};
    dnnl_dims_t kept_strides = {0};
    for (int i = 0; i < count; i++) {
        kept_dims[i] = dims[first + i];
        kept_strides[i] = strides[first + i];
    }
    const dnnl_status_t status =
        dnnl_memory_desc_create_with_strides(&geometry->plain_w, count, kept_dims, dnnl_f32, kept_strides);
    if (status != dnnl_success) return status;
    return dnnl_memory_desc_create_with_tag(&geometry->any_w, count, kept_dims, dnnl_f32,
                                            dnnl_format_tag_any);
}

dnnl_status_t geometry_create(const convoy_problem *layer, const int64_t *out_size, int skipped,
                              struct geometry *geometry) {
    *geometry = (struct geometry){.pass = (enum convoy_pass)layer->pass, .transposed = layer->transposed};
    const int rank = layer->spatial_rank - skipped;
    for (int i = 0; i < rank; i++) {
        const int axis = skipped + i;
        geometry->stride[i] = max64(layer->stride[axis], 1);
        geometry->dilation[i] = max64(layer->dilation[axis], 1) - 1; /* oneDNN counts the gaps */
        geometry->pad_begin[i] = layer->pad_begin[axis];
        geometry->pad_end[i] = layer->pad_end[axis] - layer->output_padding[axis];
    }
    dnnl_status_t status =
        describe_image(layer->batch, layer->in_channels, layer->in_size + skipped, rank, &geometry->x);
    if (status == dnnl_success)
        status = describe_image(layer->batch, layer->out_channels, out_size + skipped, rank, &geometry->y);
    if (status == dnnl_success) status = describe_filter(layer, skipped, geometry);
    if (status == dnnl_success && layer->has_bias && layer->pass != CONVOY_BACKWARD_DATA)
        status = dnnl_memory_desc_create_with_tag(&geometry->bias, 1, (dnnl_dims_t){layer->out_channels},
                                                  dnnl_f32, dnnl_x);
    return status;
}

static void destroy_description(dnnl_memory_desc_t description) {
    if (description) (void)dnnl_memory_desc_destroy(description);
}

void geometry_destroy(struct geometry *geometry) {
    destroy_description(geometry->x);
    destroy_description(geometry->y);
    destroy_description(geometry->plain_w);
    destroy_description(geometry->any_w);
    destroy_description(geometry->bias);
}

/* What the three passes' calls have in common. */
struct request {
    dnnl_engine_t engine;
    dnnl_alg_kind_t algorithm;
    const_dnnl_memory_desc_t w;
    dnnl_primitive_attr_t attributes;
};

static dnnl_status_t choose_forward(const struct geometry *geometry, const struct request *request,
                                    dnnl_prop_kind_t purpose, dnnl_primitive_desc_t *choice) {
    return (geometry->transposed ? dnnl_deconvolution_forward_primitive_desc_create
                                 : dnnl_convolution_forward_primitive_desc_create)(
        choice, request->engine, purpose, request->algorithm, geometry->x, request->w, geometry->bias,
        geometry->y, geometry->stride, geometry->dilation, geometry->pad_begin, geometry->pad_end,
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
            choice, request->engine, request->algorithm, geometry->x, request->w, geometry->y,
            geometry->stride, geometry->dilation, geometry->pad_begin, geometry->pad_end, hint,
            request->attributes);
    else
        status = (geometry->transposed ? dnnl_deconvolution_backward_weights_primitive_desc_create
                                       : dnnl_convolution_backward_weights_primitive_desc_create)(
            choice, request->engine, request->algorithm, geometry->x, request->w, geometry->bias, geometry->y,
            geometry->stride, geometry->dilation, geometry->pad_begin, geometry->pad_end, hint,
            request->attributes);
    (void)dnnl_primitive_desc_destroy(hint);
    return status;
}

dnnl_status_t geometry_choose(const struct geometry *geometry, dnnl_engine_t engine, bool winograd,
                              const_dnnl_memory_desc_t w, dnnl_primitive_desc_t *choice) {
    static const dnnl_alg_kind_t algorithms[2][2] = {
        {dnnl_convolution_direct, dnnl_convolution_winograd},
        {dnnl_deconvolution_direct, dnnl_deconvolution_winograd}};
    struct request request = {
        .engine = engine, .algorithm = algorithms[geometry->transposed][winograd], .w = w};
    dnnl_status_t status = dnnl_primitive_attr_create(&request.attributes);
    if (status != dnnl_success) return status;
    status = dnnl_primitive_attr_set_scratchpad_mode(request.attributes, dnnl_scratchpad_mode_user);
    if (status == dnnl_success)
        status = geometry->pass == CONVOY_FORWARD
                     ? choose_forward(geometry, &request, dnnl_forward_inference, choice)
                     : choose_backward(geometry, &request, choice);
    (void)dnnl_primitive_attr_destroy(request.attributes);
    return status;
}
