#include "test/support/accuracy.h"

#include <math.h>

#include "base/element.h"

/* The norm of fewer elements may cancel to almost nothing. */
enum { FEWEST_FOR_A_NORM = 16 };

double nearest_of_type(enum convoy_dtype dtype, double value) {
    static const struct {
        int fraction_bits, least_exponent;
        double limit; /* the first power of two that is too large */
    } formats[] = {[CONVOY_F32] = {23, -126, 0x1p128},
                   [CONVOY_F16] = {10, -14, 0x1p16},
                   [CONVOY_BF16] = {7, -126, 0x1p128}};
    if (dtype == CONVOY_F64 || value == 0 || !isfinite(value)) return value;
    const int exponent =
        ilogb(value) > formats[dtype].least_exponent ? ilogb(value) : formats[dtype].least_exponent;
    const double spacing = ldexp(1, exponent - formats[dtype].fraction_bits);
    const double nearest = rint(value / spacing) * spacing;
    return fabs(nearest) < formats[dtype].limit ? nearest : copysign(INFINITY, value);
}

/* The bound on the error of an element's sum, before it is rounded to a narrower type. */
static double sum_bound(const struct accuracy *accuracy, struct exact exact) {
    if (accuracy->transforms) return TRANSFORMED_ELEMENT_TOLERANCE * accuracy->largest;
    if (accuracy->sums_are_exact) return 0;
    return (accuracy->dtype == CONVOY_F64 ? F64_TOLERANCE : ELEMENT_TOLERANCE) * exact.magnitude;
}

static double quantized(const struct accuracy *accuracy, double value) {
    return fmin(fmax(rint(value) + accuracy->zero, dtype_least(accuracy->dtype)),
                dtype_most(accuracy->dtype));
}

bool accuracy_add(struct accuracy *accuracy, double result, struct exact exact) {
    const double bound = sum_bound(accuracy, exact);
    if (dtype_is_integer(accuracy->dtype))
        return result >= quantized(accuracy, exact.value - bound) &&
               result <= quantized(accuracy, exact.value + bound);

    const bool is_half = accuracy->dtype == CONVOY_F16 || accuracy->dtype == CONVOY_BF16;
    const double nearest =
        is_half || fabs(exact.value) > 0x1p127 ? nearest_of_type(accuracy->dtype, exact.value) : exact.value;
    if (!isfinite(nearest)) return isnan(nearest) ? isnan(result) : result == nearest;
    accuracy->count++;
    accuracy->errors += (result - exact.value) * (result - exact.value);
    accuracy->roundings += (nearest - exact.value) * (nearest - exact.value);
    accuracy->values += exact.value * exact.value;
    accuracy->terms += exact.squares;
    accuracy->slopes += exact.slope * exact.slope;
    accuracy->sloped_terms += exact.slope * exact.slope * exact.squares;

    /* Rounding keeps order, so a sum within its bound that is rounded once lies between these two. */
    if (!is_half) return fabs(result - exact.value) <= bound;
    return result >= nearest_of_type(accuracy->dtype, exact.value - bound) &&
           result <= nearest_of_type(accuracy->dtype, exact.value + bound);
}

bool accuracy_holds(const struct accuracy *accuracy) {
    const double tolerance = accuracy->dtype == CONVOY_F64 ? F64_TOLERANCE : NORM_TOLERANCE;
    return accuracy->count < FEWEST_FOR_A_NORM ||
           sqrt(accuracy->errors) <= fmax(tolerance * sqrt(accuracy->values), 2 * sqrt(accuracy->roundings));
}

/* With random signs, the result's norm is about that of its terms, and errors go with the latter. A
 * transform's are about a quarter of the tolerance at worst, and a direct sum's a tenth of that. */
bool accuracy_is_ill_conditioned(const struct accuracy *accuracy) {
    if (accuracy->count < FEWEST_FOR_A_NORM) return false;
    if (!accuracy->transforms) return sqrt(accuracy->sloped_terms) > 40 * sqrt(accuracy->values);
    /* An element also shares the errors of its tile, even one that lies in the padding and has no terms. */
    const double shared = accuracy->slopes * accuracy->terms / (double)accuracy->count;
    return sqrt(fmax(accuracy->sloped_terms, shared)) > 4 * sqrt(accuracy->values);
}

double accuracy_error(const struct accuracy *accuracy) { return sqrt(accuracy->errors / accuracy->values); }
