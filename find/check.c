#include "find/check.h"

#include <math.h>

/* Both are shares of the terms' scale. The bound on each element is what catches a wrong border. */
struct tolerance {
    double element, norm;
};

/* This leaves room for Winograd's rounding, yet one term lost from a hundred thousand exceeds it. */
static const struct tolerance F32_SUMS = {5e-4, 5e-5};

/* This leaves room for sums of a billion terms, yet a single step in f32 exceeds it. */
static const struct tolerance F64_SUMS = {1e-10, 1e-11};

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

/* How much farther from the exact value a result is than the nearest number of its type. This is at most
 * twice the error of the sum before it was rounded, so one tolerance serves every type that is summed in f32.
 */
static double excess_error(enum convoy_dtype dtype, double result, double exact) {
    const double nearest = rounded_to(dtype, exact);
    return result == nearest ? 0 : fabs(fabs(result - exact) - fabs(nearest - exact));
}

/* Every comparison is written so that NaN fails it. */
static struct check compare(const struct samples *samples, const void *results, bool gathered) {
    const struct tolerance usual = samples->dtype == CONVOY_F64 ? F64_SUMS : F32_SUMS;
    const struct tolerance tolerance = {usual.element + samples->drift, usual.norm + samples->drift};
    double scales = 0;
    for (int s = 0; s < samples->count; s++) scales += samples->items[s].scale * samples->items[s].scale;
    /* A transform spreads the rounding of a tile's large sums over its small ones. */
    const double typical_scale = sqrt(scales / fmax(samples->count, 1));

    bool passed = true;
    double excesses = 0, errors = 0, values = 0;
    for (int s = 0; s < samples->count; s++) {
        const struct sample *sample = &samples->items[s];
        const double result = element_load(samples->dtype, results, gathered ? s : sample->offset);
        const double excess = excess_error(samples->dtype, result, sample->value);
        passed = passed && excess <= tolerance.element * fmax(sample->scale, typical_scale);
        excesses += excess * excess;
        errors += (result - sample->value) * (result - sample->value);
        values += sample->value * sample->value;
    }
    return (struct check){passed && sqrt(excesses) <= tolerance.norm * sqrt(scales),
                          sqrt(values > 0 ? errors / values : errors)};
}

static struct check compare_both(const struct reference *reference, const void *results,
                                 const void *bias_gradient, bool gathered) {
    const struct check out = compare(&reference->out, results, gathered);
    const struct check bias = compare(&reference->bias_gradient, bias_gradient, gathered);
    return (struct check){out.passed && bias.passed,
                          isnan(bias.error) || bias.error > out.error ? bias.error : out.error};
}

struct check check_compare(const struct reference *reference, const struct operands *operands) {
    return compare_both(reference, operands->out, operands->bias_gradient, false);
}

struct check check_compare_gathered(const struct reference *reference, const void *out,
                                    const void *bias_gradient) {
    return compare_both(reference, out, bias_gradient, true);
}

struct check check_result(const struct problem *problem, const struct operands *operands) {
    struct reference reference;
    reference_compute(problem, operands, &reference);
    return check_compare(&reference, operands);
}
