#include "base/median.h"

#include <math.h>
#include <stdlib.h>

static int compare_doubles(const void *left, const void *right) {
    const double a = *(const double *)left;
    const double b = *(const double *)right;
    return (a > b) - (a < b);
}

double median(double *values, size_t count) {
    qsort(values, count, sizeof *values, compare_doubles);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

/* For a normal distribution, the deviation is 1.48 median distances, and a median errs 1.25 times as a mean
 * does. */
double median_error(double *values, size_t count) {
    const double middle = median(values, count);
    for (size_t i = 0; i < count; i++) values[i] = fabs(values[i] - middle);
    return 1.48 * 1.25 * median(values, count) / sqrt((double)count);
}
