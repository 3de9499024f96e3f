#include "find/verify/trial.h"

#include <math.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "base/room.h"
#include "find/verify/random.h"
#include "problem/view.h"

enum { BIAS = TENSORS, SCALE, RESIDUAL, W_ZERO };

struct buffer {
    bool is_used, is_result;
    enum convoy_dtype dtype;
    struct range span;
};

static struct buffer tensor_buffer(const struct problem *problem, enum tensor tensor, bool is_used,
                                   bool is_result) {
    const struct view view = view_of(problem, tensor);
    return (struct buffer){is_used, is_result, problem->types[tensor], view_span(&view)};
}

static struct buffer buffer_of(const struct problem *problem, int index) {
    const enum tensor result = problem_result(problem);
    const struct range channels = {0, problem_epilogue_channels(problem)};
    switch (index) {
    case BIAS:
        return (struct buffer){problem->bias != BIAS_NONE, result == TENSOR_W, problem->bias_type, channels};
    case SCALE: return (struct buffer){problem->has_scale, false, problem_sum_type(problem), channels};
    case W_ZERO: return (struct buffer){problem->has_w_zero, false, problem->types[TENSOR_W], channels};
    case RESIDUAL: return tensor_buffer(problem, result, problem->has_residual, false);
    default: return tensor_buffer(problem, (enum tensor)index, true, index == (int)result);
    }
}

static size_t buffer_bytes(const struct buffer *buffer) {
    return buffer->is_used ? (size_t)range_count(buffer->span) * dtype_size(buffer->dtype) : 0;
}

/* Bytes take their whole range, and the scale brings a typical sum into that range. */
static double integer_amplitude(const struct problem *problem, int index, enum convoy_dtype dtype) {
    if (dtype_is_byte(dtype)) return 128;
    if (index != SCALE) return dtype == CONVOY_I32 ? 1e4 : 10;
    return 0.01 / sqrt((double)(problem_taps(problem) * max64(problem->in_channels, problem->out_channels)));
}

/* The bound on a floating input's values. It is 1, except that where a result is f16, one input that is in
 * every sum is made so small that no sum can pass half of that type's range. */
static double amplitude_of(const struct problem *problem, int index) {
    const enum tensor result = problem_result(problem);
    const bool is_filter = result == TENSOR_W;
    if (problem->types[result] != CONVOY_F16 && !(is_filter && problem->bias_type == CONVOY_F16)) return 1;
    const enum tensor summed = problem->bias == BIAS_ON_X ? TENSOR_X : TENSOR_Y;
    if (index != (int)(is_filter ? summed : TENSOR_W)) return 1;
    const int64_t terms = is_filter
                              ? max64(problem_in_pixels(problem), problem_out_pixels(problem))
                              : problem_taps(problem) * max64(problem->in_channels, problem->out_channels);
    return 0x1p15 / fmax((double)terms, 0x1p15);
}

/* Uniform within `amplitude` of the middle of the type's range. */
static void fill_randomly(const struct buffer *buffer, void *values, double amplitude, uint64_t seed) {
    const int64_t count = range_count(buffer->span);
    const double middle = buffer->dtype == CONVOY_U8 ? 128 : 0;
    for (int64_t i = 0; i < min64(count, TRIAL_PERIOD); i++) {
        const double value = amplitude * ((double)(splitmix_next(&seed) >> 11) * 0x1p-52 - 1);
        element_store(buffer->dtype, values, i, middle + value);
    }
    for (int64_t i = TRIAL_PERIOD; i < count; i += TRIAL_PERIOD)
        memcpy(writable_element_at(buffer->dtype, values, i), values,
               (size_t)min64(TRIAL_PERIOD, count - i) * dtype_size(buffer->dtype));
}

static convoy_status add_buffer(const struct problem *problem, int index, const struct buffer *buffer,
                                struct trial *trial) {
    if (!buffer->is_used) return CONVOY_OK;
    trial->sizes[index] = buffer_bytes(buffer);
    void *values = trial->allocations[index] = memory_allocate_buffer(trial->sizes[index]);
    if (!values) return CONVOY_OUT_OF_MEMORY;
    if (buffer->is_result) {
        memset(values, 0xFF, trial->sizes[index]); /* NaN in every floating type */
    } else {
        const double amplitude = problem_is_integer(problem)
                                     ? integer_amplitude(problem, index, buffer->dtype)
                                     : amplitude_of(problem, index);
        fill_randomly(buffer, values, amplitude, (uint64_t)index);
    }
    return CONVOY_OK;
}

double trial_bytes(const struct problem *problem) {
    double bytes = 0;
    for (int i = 0; i < TRIAL_BUFFERS; i++) {
        const struct buffer buffer = buffer_of(problem, i);
        bytes += (double)buffer_bytes(&buffer);
    }
    return bytes;
}

static int32_t zero_point_of(enum convoy_dtype dtype) {
    return dtype == CONVOY_U8 ? 121 : dtype == CONVOY_I8 ? -7 : 0;
}

bool trial_is_result(const struct problem *problem, int index) { return buffer_of(problem, index).is_result; }

void trial_measure(const struct problem *problem, struct trial *trial) {
    *trial = (struct trial){0};
    for (int i = 0; i < TRIAL_BUFFERS; i++) {
        const struct buffer buffer = buffer_of(problem, i);
        trial->sizes[i] = buffer_bytes(&buffer);
    }
}

typedef struct buffer (*buffer_describer)(const struct problem *problem, int index);

static void point(const struct problem *problem, buffer_describer describe, struct trial *trial) {
    struct operands *operands = &trial->operands;
    const void **inputs[TRIAL_BUFFERS] = {&operands->x,     &operands->w,     &operands->y,
                                          &operands->bias,  &operands->scale, &operands->residual,
                                          &operands->w_zero};
    for (int i = 0; i < TRIAL_BUFFERS; i++) {
        if (!trial->allocations[i]) continue;
        const struct buffer buffer = describe(problem, i);
        void *first = writable_element_at(buffer.dtype, trial->allocations[i], -buffer.span.begin);
        if (buffer.is_result)
            *(i == BIAS ? &operands->bias_gradient : &operands->out) = first;
        else
            *inputs[i] = first;
    }
    operands->source_zero = zero_point_of(problem->types[problem_source(problem)]);
    operands->result_zero = zero_point_of(problem->types[problem_result(problem)]);
}

void trial_point(const struct problem *problem, struct trial *trial) { point(problem, buffer_of, trial); }

static convoy_status create(const struct problem *problem, buffer_describer describe, struct trial *trial) {
    for (int i = 0; i < TRIAL_BUFFERS; i++) {
        const struct buffer buffer = describe(problem, i);
        if (add_buffer(problem, i, &buffer, trial) != CONVOY_OK) {
            trial_destroy(trial);
            return CONVOY_OUT_OF_MEMORY;
        }
    }
    point(problem, describe, trial);
    return CONVOY_OK;
}

convoy_status trial_create(const struct problem *problem, struct trial *trial) {
    *trial = (struct trial){0};
    const convoy_status status = room_check(trial_bytes(problem));
    return status == CONVOY_OK ? create(problem, buffer_of, trial) : status;
}

/* Two periods hold one that starts anywhere. */
static struct buffer pattern_of(const struct problem *problem, int index) {
    const struct buffer whole = buffer_of(problem, index);
    return (struct buffer){whole.is_used && !whole.is_result, false, whole.dtype, {0, 2 * TRIAL_PERIOD}};
}

convoy_status trial_create_patterns(const struct problem *problem, struct trial *patterns) {
    *patterns = (struct trial){0};
    return create(problem, pattern_of, patterns);
}

const void *trial_first_period(const struct problem *problem, const struct trial *patterns, int index,
                               size_t *bytes) {
    const struct buffer buffer = buffer_of(problem, index);
    *bytes = (size_t)min64(range_count(buffer.span), TRIAL_PERIOD) * dtype_size(buffer.dtype);
    return element_at(buffer.dtype, patterns->allocations[index], floor_mod(buffer.span.begin, TRIAL_PERIOD));
}

void trial_destroy(struct trial *trial) {
    for (size_t i = 0; i < COUNT_OF(trial->allocations); i++) memory_free(trial->allocations[i]);
    *trial = (struct trial){0};
}

convoy_args trial_args(const struct trial *trial, const convoy_problem *layer) {
    const struct operands *operands = &trial->operands;
    return (convoy_args){.size = sizeof(convoy_args),
                         .x = layer->transposed ? operands->y : operands->x,
                         .w = operands->w,
                         .dy = layer->transposed ? operands->x : operands->y,
                         .scale = operands->scale,
                         .bias = operands->bias,
                         .residual = operands->residual,
                         .x_zero = operands->source_zero,
                         .y_zero = operands->result_zero,
                         .w_zero = operands->w_zero,
                         .out = operands->out,
                         .bias_gradient = operands->bias_gradient};
}
