/* The definition, one element of the result for each thread: any pass, types, strides and sizes. It is built
 * with an ELEMENT of f64. */
#include "kernels/gpu/epilogue.h"

enum { OUTER, MIDDLE, INNER, FIRST_SPATIAL };

/* A position in each tensor, as offsets. */
struct offsets {
    index64 x, w, y;
};

/* Moves along an axis to term `i` of the result at `at`. False if that term lies in the padding. */
DEVICE bool reach_term(const struct naive_arguments *job, int a, index64 at, index64 i,
                       struct offsets *offsets) {
    const struct naive_axis *axis = &job->axes[a];
    const index64 tap = job->pass == PASS_FILTER ? at : i;
    index64 output = job->pass == PASS_FORWARD ? at : i;
    if (job->pass == PASS_DATA) output = (at + axis->pad - tap * axis->dilation) / axis->stride;
    const index64 input = output * axis->stride + tap * axis->dilation - axis->pad;
    if (input < 0 || input >= axis->in || output < 0 || output >= axis->out) return false;
    offsets->x += input * job->x.strides[FIRST_SPATIAL + a];
    offsets->w += tap * job->w.strides[FIRST_SPATIAL + a];
    offsets->y += output * job->y.strides[FIRST_SPATIAL + a];
    return job->pass != PASS_DATA || input == at;
}

DEVICE real product_at(const struct naive_arguments *job, struct offsets at) {
    const real x = job->pass == PASS_DATA ? 1 : load_real(job->x.type, job->x.data, at.x);
    const real w = job->pass == PASS_FILTER ? 1 : load_real(job->w.type, job->w.data, at.w);
    return x * w * (job->pass == PASS_FORWARD ? 1 : load_real(job->y.type, job->y.data, at.y));
}

/* Over the one axis that is not spatial. */
DEVICE real sum_along_outer_axis(const struct naive_arguments *job, const index64 *at, struct offsets base) {
    const bool is_filter = job->pass == PASS_FILTER;
    const index64 group = is_filter ? at[OUTER] : at[MIDDLE];
    const index64 count =
        is_filter ? job->x.extents[OUTER] : job->w.extents[job->pass == PASS_DATA ? MIDDLE : INNER];
    const index64 *x = job->x.strides;
    const index64 *w = job->w.strides;
    const index64 *y = job->y.strides;
    struct kahan_sum sum = {0, 0};
    for (index64 i = 0; i < count; i++) {
        const index64 image = is_filter ? i : at[OUTER];
        const index64 in = job->pass == PASS_FORWARD ? i : at[INNER];
        const index64 out = job->pass == PASS_DATA ? i : is_filter ? at[MIDDLE] : at[INNER];
        const struct offsets term = {base.x + image * x[OUTER] + group * x[MIDDLE] + in * x[INNER],
                                     base.w + group * w[OUTER] + out * w[MIDDLE] + in * w[INNER],
                                     base.y + image * y[OUTER] + group * y[MIDDLE] + out * y[INNER]};
        kahan_add(&sum, product_at(job, term));
    }
    return sum.total;
}

DEVICE index64 terms_along(const struct naive_arguments *job, int a) {
    return job->pass == PASS_FILTER ? job->axes[a].out : job->axes[a].taps;
}

DEVICE real sum_terms(const struct naive_arguments *job, const index64 *at) {
    struct kahan_sum sum = {0, 0};
    for (index64 d = 0; d < terms_along(job, 0); d++) {
        struct offsets plane = {0, 0, 0};
        if (!reach_term(job, 0, at[FIRST_SPATIAL], d, &plane)) continue;
        for (index64 h = 0; h < terms_along(job, 1); h++) {
            struct offsets line = plane;
            if (!reach_term(job, 1, at[FIRST_SPATIAL + 1], h, &line)) continue;
            for (index64 w = 0; w < terms_along(job, 2); w++) {
                struct offsets point = line;
                if (reach_term(job, 2, at[FIRST_SPATIAL + 2], w, &point))
                    kahan_add(&sum, sum_along_outer_axis(job, at, point));
            }
        }
    }
    return sum.total;
}

DEVICE void write_element(const struct naive_arguments *job, index64 index) {
    index64 at[TENSOR_AXES];
    index64 offset = 0;
    UNROLL for (int i = TENSOR_AXES - 1; i >= 0; i--) {
        at[i] = index % job->result.extents[i];
        index /= job->result.extents[i];
        offset += at[i] * job->result.strides[i];
    }
    const struct gpu_epilogue *epilogue = &job->epilogue;
    const index64 channel = at[MIDDLE] * job->result.extents[INNER] + at[INNER];
    real sum = sum_terms(job, at);
    if (epilogue->scale)
        sum *= load_real(epilogue->type == TYPE_F64 ? TYPE_F64 : TYPE_F32, epilogue->scale, channel);
    if (epilogue->bias) sum += load_real(epilogue->bias_type, epilogue->bias, channel);
    if (epilogue->residual) sum += load_real(epilogue->type, epilogue->residual, offset);
    store_real(epilogue->type, epilogue->out, offset, activate(epilogue->activation, epilogue->slope, sum));
}

DEVICE void write_bias_gradient(const struct naive_arguments *job, index64 channel) {
    const index64 *extents = job->summed.extents;
    const index64 *strides = job->summed.strides;
    const index64 first =
        channel / extents[INNER] * strides[MIDDLE] + channel % extents[INNER] * strides[INNER];
    struct kahan_sum sum = {0, 0};
    for (index64 n = 0; n < extents[OUTER]; n++)
        for (index64 d = 0; d < extents[FIRST_SPATIAL]; d++)
            for (index64 h = 0; h < extents[FIRST_SPATIAL + 1]; h++)
                for (index64 w = 0; w < extents[FIRST_SPATIAL + 2]; w++)
                    kahan_add(&sum,
                              load_real(job->summed.type, job->summed.data,
                                        first + n * strides[OUTER] + d * strides[FIRST_SPATIAL] +
                                            h * strides[FIRST_SPATIAL + 1] + w * strides[FIRST_SPATIAL + 2]));
    store_real(job->epilogue.bias_type, job->bias_gradient, channel, sum.total);
}

KERNEL(naive, struct naive_arguments, BLOCK_THREADS, 1) {
    const index64 first = (index64)block_x() * BLOCK_THREADS + thread_index();
    for (index64 i = first; i < arguments.elements; i += arguments.threads) write_element(&arguments, i);
    for (index64 i = first; i < arguments.bias_channels; i += arguments.threads)
        write_bias_gradient(&arguments, i);
}
