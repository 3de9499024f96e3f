/* A float64 convolution written from the public API's definition. It shares no code with the library, so it
 * checks the canonical form as well as the solvers. */
#ifndef CONVOY_TEST_SUPPORT_REFERENCE_H
#define CONVOY_TEST_SUPPORT_REFERENCE_H

#include <convoy.h>

/* One of a layer's tensors, as (first axis, second axis, depth, height, width). */
struct shape {
    int64_t extent[5], stride[5];
};

enum role { ROLE_X, ROLE_W, ROLE_Y, ROLES };

struct shape reference_shape(const convoy_problem *layer, enum role role);
int64_t shape_elements(const struct shape *shape);

/* The offset of the element that comes `index`th in channels-first order. */
int64_t shape_offset(const struct shape *shape, int64_t index);

enum role reference_result(const convoy_problem *layer);

struct exact {
    double value;
    double magnitude; /* the sum of the terms' absolute values */
};

/* The pass's result in channels-first order, and after it the bias gradient if there is one. The result's own
 * entry in `tensors` is not read. The caller frees it. */
struct exact *reference_convolve(const convoy_problem *layer, const float *const tensors[ROLES],
                                 const float *bias);

#endif
