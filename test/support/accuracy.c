#include "test/support/accuracy.h"

#include <float.h>
#include <math.h>

#include "base/element.h"

/* The norm of fewer elements may cancel to almost nothing. */
enum { FEWEST_FOR_A_NORM = 16 };

/* On noise, rounding errors mostly cancel, and an element stays within these parts of the promise: of its own
 * terms in a direct sum, and of the tensor's largest under a transform. */
#define DIRECT_ON_NOISE (PROMISED_BOUND / 50)
#define TRANSFORMED_ON_NOISE (PROMISED_BOUND / 10)

/* The L2 error that a direct sum makes on noise, as a share of the norm of its terms. It is the wider bound
 * only for a result that is over forty times smaller than they are. */
#define ROUNDING_OF_TERMS (2 * FLT_EPSILON)

static const struct {
    int fraction_bits, least_exponent;
    double largest;
} formats[] = {[CONVOY_F32] = {23, -126, FLT_MAX},
               [CONVOY_F16] = {10, -14, 0x1.ffcp15},
               [CONVOY_BF16] = {7, -126, 0x1.fep127},
               [CONVOY_F64] = {52, -1022, DBL_MAX}};

double largest_of_type(enum convoy_dtype dtype) { return formats[dtype].largest; }

double least_normal_of_type(enum convoy_dtype dtype) { return ldexp(1, formats[dtype].least_exponent); }

double nearest_of_type(enum convoy_dtype dtype, double value) {
    if (dtype == CONVOY_F64 || value == 0 || !isfinite(value)) return value;
    const int exponent =
        ilogb(value) > formats[dtype].least_exponent ? ilogb(value) : formats[dtype].least_exponent;
    const double spacing = ldexp(1, exponent - formats[dtype].fraction_bits);
    const double nearest = rint(value / spacing) * spacing;
    return fabs(nearest) <= formats[dtype].largest ? nearest : copysign(INFINITY, value);
}

static bool is_f64(const struct accuracy *accuracy) { return accuracy->dtype == CONVOY_F64; }

/* The bound on the error of an element's sum, before it is rounded to a narrower type. */
static double sum_bound(const struct accuracy *accuracy, struct exact exact) {
    const double transformed = TRANSFORMED_ON_NOISE * accuracy->largest;
    if (isinf(accuracy->error_bound)) return transformed;
    if (accuracy->sums_are_exact || (accuracy->is_whole && exact.magnitude < 0x1p24)) return 0;
    double bound = accuracy->error_bound * exact.magnitude;
    if (accuracy->is_noise)
        bound = fmin(bound, accuracy->transforms ? transformed : DIRECT_ON_NOISE * exact.magnitude);
    if (is_f64(accuracy)) return F64_FACTOR * bound + exact.terms * DBL_MIN;
    return bound + exact.terms * FLT_MIN + exact.flushed;
}

static double quantized(const struct accuracy *accuracy, double value) {
    return fmin(fmax(rint(value) + accuracy->zero, dtype_least(accuracy->dtype)),
                dtype_most(accuracy->dtype));
}

/* Whether a part of the sum may overflow in one order of its terms and not in another. */
static bool depends_on_order(const struct accuracy *accuracy, struct exact exact) {
    const double limit = is_f64(accuracy) ? DBL_MAX : FLT_MAX;
    if (isinf(exact.peak)) return true;
    if (exact.peak <= limit || isnan(exact.value)) return false;
    return (exact.adds && exact.subtracts) || fabs(exact.value) < exact.peak * (1 - FLT_EPSILON);
}

bool accuracy_add(struct accuracy *accuracy, double result, struct exact exact) {
    const double bound = sum_bound(accuracy, exact);
    if (dtype_is_integer(accuracy->dtype))
        return result >= quantized(accuracy, exact.value - bound) &&
               result <= quantized(accuracy, exact.value + bound);

    if (isnan(result) && exact.pads_non_finite) return true;
    if (depends_on_order(accuracy, exact) || !isfinite(exact.flushed)) return true;
    if (!isfinite(exact.value)) return isnan(exact.value) ? isnan(result) : result == exact.value;
    const bool is_half = accuracy->dtype == CONVOY_F16 || accuracy->dtype == CONVOY_BF16;
    const bool rounds = is_half || fabs(exact.value) > 0x1p127;
    const double nearest = rounds ? nearest_of_type(accuracy->dtype, exact.value) : exact.value;
    if (isfinite(nearest)) {
        accuracy->count += !accuracy->may_cancel || exact.magnitude > 0;
        accuracy->errors += (result - exact.value) * (result - exact.value);
        accuracy->roundings += (nearest - exact.value) * (nearest - exact.value);
        accuracy->values += exact.value * exact.value;
        accuracy->terms += exact.slope * exact.slope * exact.squares;
    }

    /* Rounding keeps order, so a sum within its bound that is rounded once lies between these two. */
    if (!rounds) return fabs(result - exact.value) <= bound;
    return result >= nearest_of_type(accuracy->dtype, exact.value - bound) &&
           result <= nearest_of_type(accuracy->dtype, exact.value + bound);
}

bool accuracy_holds(const struct accuracy *accuracy) {
    if (!accuracy->is_noise || accuracy->count < FEWEST_FOR_A_NORM) return true;
    const double least = accuracy->may_cancel ? ROUNDING_OF_TERMS * sqrt(accuracy->terms) : 0;
    const double bound =
        fmax(PROMISED_NORM * sqrt(accuracy->values), least) * (is_f64(accuracy) ? F64_FACTOR : 1);
    const double lost = sqrt((double)accuracy->count) * (is_f64(accuracy) ? DBL_MIN : FLT_MIN);
    return sqrt(accuracy->errors) <= fmax(bound, 2 * sqrt(accuracy->roundings)) + lost;
}

double accuracy_error(const struct accuracy *accuracy) { return sqrt(accuracy->errors / accuracy->values); }
