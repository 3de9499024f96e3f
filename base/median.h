/* The median, which a few disturbed measurements do not move. */
#ifndef CONVOY_BASE_MEDIAN_H
#define CONVOY_BASE_MEDIAN_H

#include <stddef.h>

/* Sorts `values`, of which there is at least one. */
double median(double *values, size_t count);

/* The standard error of their median, by their spread around it. Overwrites them. */
double median_error(double *values, size_t count);

#endif
