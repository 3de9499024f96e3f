#include "find/verify/check.h"

#include <math.h>

#include "context/gpu/stream.h"

/* On noise, errors follow the terms' scale, which in a long sum is far below their magnitude. This share of
 * it leaves room for Winograd's rounding, yet one term lost from a hundred thousand exceeds it. */
#define SHARE_OF_SCALE (50 * PROMISED_NORM)

/* For a method that has no bound, such as another library's. */
#define UNBOUNDED_NORM (5 * PROMISED_NORM)

/* The errors of fewer samples may all be large by chance. */
enum { FEWEST_FOR_A_NORM = 16 };

static void spoil(const struct samples *samples, void *result) {
    const double middle = (dtype_least(samples->dtype) + dtype_most(samples->dtype)) / 2;
    for (const struct sample *sample = samples->items; sample < samples->items + samples->count; sample++) {
        const double far = sample->value < middle ? INFINITY : -INFINITY;
        element_store(samples->dtype, result, sample->offset, dtype_is_integer(samples->dtype) ? far : NAN);
    }
}

void check_spoil(const struct reference *reference, const struct operands *operands) {
    spoil(&reference->out, operands->out);
    spoil(&reference->bias_gradient, operands->bias_gradient);
}

static double rounded_to(enum convoy_dtype dtype, double value) {
    union {
        uint16_t half;
        int32_t i32;
        float f32;
        double f64;
    } element;
    element_store(dtype, &element, 0, value);
    return element_load(dtype, &element, 0);
}

/* How much farther from the exact value a result is than the nearest number of its type. This is mostly 0 for
 * a narrow type, and never over twice the error of the sum before it was rounded. */
static double excess_error(enum convoy_dtype dtype, double result, double exact) {
    const double nearest = rounded_to(dtype, exact);
    return result == nearest ? 0 : fabs(fabs(result - exact) - fabs(nearest - exact));
}

/* Copies the sampled elements, one after another. */
static void gather(const struct samples *samples, const void *result, struct gpu_stream *stream,
                   void *gathered) {
    const size_t size = dtype_size(samples->dtype);
    for (int s = 0; s < samples->count; s++) {
        void *to = writable_element_at(samples->dtype, gathered, s);
        const void *from = element_at(samples->dtype, result, samples->items[s].offset);
        if (stream)
            gpu_download(stream, to, from, size);
        else
            memcpy(to, from, size);
    }
}

/* Every comparison is written so that NaN fails it. */
static struct check compare(const struct samples *samples, const void *gathered, double error_bound) {
    const double factor = samples->dtype == CONVOY_F64 ? F64_FACTOR : 1;
    const double norm = isinf(error_bound) ? UNBOUNDED_NORM : PROMISED_NORM;
    double scales = 0;
    for (int s = 0; s < samples->count; s++) scales += samples->items[s].scale * samples->items[s].scale;
    /* A transform spreads the rounding of a tile's large sums over its small ones. */
    const double typical_scale = sqrt(scales / fmax(samples->count, 1));

    bool passed = true;
    double excesses = 0, errors = 0, values = 0;
    for (int s = 0; s < samples->count; s++) {
        const struct sample *sample = &samples->items[s];
        const double result = element_load(samples->dtype, gathered, s);
        const double on_noise = SHARE_OF_SCALE * fmax(sample->scale, typical_scale);
        const double allowed =
            factor * (isinf(error_bound) ? on_noise : fmin(on_noise, error_bound * sample->magnitude));
        passed = passed && result >= rounded_to(samples->dtype, sample->value - allowed) &&
                 result <= rounded_to(samples->dtype, sample->value + allowed);
        const double excess = excess_error(samples->dtype, result, sample->value);
        excesses += excess * excess;
        errors += (result - sample->value) * (result - sample->value);
        values += sample->value * sample->value;
    }
    if (samples->count >= FEWEST_FOR_A_NORM)
        passed = passed && sqrt(excesses) <= factor * norm * sqrt(scales);
    return (struct check){passed, sqrt(values > 0 ? errors / values : errors)};
}

struct check check_compare(const struct reference *reference, const struct operands *operands,
                           double error_bound) {
    struct gpu_stream *stream = operands->team.stream;
    double outs[MAX_SAMPLES] = {0}, biases[MAX_SAMPLES] = {0}; /* room for any type */
    gather(&reference->out, operands->out, stream, outs);
    gather(&reference->bias_gradient, operands->bias_gradient, stream, biases);
    if (stream) (void)gpu_wait(stream);
    const struct check out = compare(&reference->out, outs, error_bound);
    const struct check bias = compare(&reference->bias_gradient, biases, error_bound);
    return (struct check){out.passed && bias.passed,
                          isnan(bias.error) || bias.error > out.error ? bias.error : out.error};
}
