/* A float64 convolution written from the public API's definition. It shares no code with the library, so it
 * checks the canonical form as well as the solvers. */
#ifndef CONVOY_TEST_SUPPORT_REFERENCE_H
#define CONVOY_TEST_SUPPORT_REFERENCE_H

#include <convoy.h>

/* The bound on the relative L2 error, and on each element's error over the sum of its terms' magnitudes. */
#define NORM_TOLERANCE 1e-5
#define ELEMENT_TOLERANCE 2e-6
/* A transform mixes a whole tile, so there an element is held to the largest such sum in the tensor. */
#define TRANSFORMED_ELEMENT_TOLERANCE 1e-5
/* The norm of fewer elements may cancel to almost nothing. */
enum { FEWEST_FOR_A_NORM = 16 };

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

/* The same for one element alone, which needs no memory however large the tensors are. */
struct exact reference_element(const convoy_problem *layer, const float *const tensors[ROLES],
                               const float *bias, int64_t index);

#endif
