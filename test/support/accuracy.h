/* How far a result may be from the exact one: the contract of doc/numerics.md. */
#ifndef CONVOY_TEST_SUPPORT_ACCURACY_H
#define CONVOY_TEST_SUPPORT_ACCURACY_H

#include <stdbool.h>

#include "solvers/solver.h"
#include "test/support/reference.h"

/* The nearest number of a type, by the definition: ties go to even, and what is too large to infinity. */
double nearest_of_type(enum convoy_dtype dtype, double value);

/* Of a floating type. */
double largest_of_type(enum convoy_dtype dtype);
double least_normal_of_type(enum convoy_dtype dtype);

/* The account of one result tensor. Set the fields down to `largest`, and add the elements one by one. */
struct accuracy {
    enum convoy_dtype dtype;
    int32_t zero;       /* of an 8-bit result */
    double error_bound; /* the plan's */
    bool transforms;
    bool is_noise;       /* the data */
    bool may_cancel;     /* so far that no sum in f32 could keep the bound on the norm */
    bool sums_are_exact; /* in integers */
    bool is_whole;       /* every term, so that a sum is exact while its magnitude is under 2^24 */
    double largest;      /* magnitude among the elements */
    int64_t count;       /* of elements; with may_cancel, only of those that have terms */
    double errors, roundings, values, terms; /* sums of squares */
};

/* Whether the element is within its own bound. One whose nearest number is not finite must be just that. */
bool accuracy_add(struct accuracy *accuracy, double result, struct exact exact);

/* Whether the relative L2 error on noise is within the promise or, for a 16-bit type, within twice that of
 * rounding the exact result. What lies below the least normal number may be lost. */
bool accuracy_holds(const struct accuracy *accuracy);

double accuracy_error(const struct accuracy *accuracy);

#endif
