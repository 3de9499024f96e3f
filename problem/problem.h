/* The canonical form of a problem, which is all that solvers see.
 *
 * It is always 3-D and never transposed. Along each axis
 *
 *     y[o] = sum over t of x[o * stride + t * dilation - pad] * w[t]
 *
 * where an index outside x adds nothing. The pass says which of the three tensors is the result: the
 * backward passes are this sum's two adjoints. A transposed layer is the plain layer that has its x and y
 * exchanged, so its forward pass is a backward-data pass with an epilogue. */
#ifndef CONVOY_PROBLEM_PROBLEM_H
#define CONVOY_PROBLEM_PROBLEM_H

#include <convoy.h>
#include <stdbool.h>

#include "base/names.h"

enum { DEPTH, HEIGHT, WIDTH, AXES };

/* `out` is free of the other fields, and a child problem's `pad` may be negative. */
struct axis {
    int64_t in, out, taps, stride, dilation, pad;
};

/* In elements. The stride of an axis of extent 1 is 0, or 1 for channels, so that equal problems match. */
struct strides {
    int64_t batch, channel, axis[AXES];
};

struct filter_strides {
    int64_t group, out, in, axis[AXES];
};

/* The tensor whose channels have a bias. The filter pass sums that tensor to get the bias gradient. */
enum bias { BIAS_NONE, BIAS_ON_Y, BIAS_ON_X };

/* Has no padding, so it can be compared and hashed as bytes. */
struct problem {
    enum convoy_pass pass;
    enum convoy_dtype dtype;
    enum bias bias;
    enum convoy_activation activation;
    int64_t constant_filter; /* runs get the filter packed */
    int64_t batch, groups;
    int64_t in_channels, out_channels; /* of one group */
    struct axis axes[AXES];
    struct strides x, y;
    struct filter_strides w;
};

enum tensor { TENSOR_X, TENSOR_W, TENSOR_Y, TENSORS };

extern const struct name pass_names[];  /* "forward", "backward-data", "backward-filter" */
extern const struct name dtype_names[]; /* "f32", ... */

/* Checks a caller's problem, which must have this version's size, and makes it canonical. */
convoy_status problem_from_public(const convoy_problem *layer, struct problem *problem);

/* The spatial extents of the caller's y, for a layer that gave `problem`. */
void problem_public_output_size(const convoy_problem *layer, const struct problem *problem, int64_t *size);

/* Resets what has no effect, as the structs above describe. Call it after deriving a child problem. */
void problem_normalize(struct problem *problem);

size_t dtype_size(enum convoy_dtype dtype);

/* The tensor that the pass writes. */
enum tensor problem_result(const struct problem *problem);

int64_t problem_taps(const struct problem *problem);
int64_t problem_in_pixels(const struct problem *problem);  /* of the whole batch */
int64_t problem_out_pixels(const struct problem *problem); /* of the whole batch */

/* The multiply-adds of a direct convolution, those with padding included. */
double problem_products(const struct problem *problem);

/* A range of indices, `end` excluded. */
struct range {
    int64_t begin, end;
};

static inline int64_t range_count(struct range range) { return range.end - range.begin; }

/* The taps that fall inside x for one output. */
struct range axis_taps_inside(const struct axis *axis, int64_t output);

/* The outputs for which one tap falls inside x. */
struct range axis_outputs_inside(const struct axis *axis, int64_t tap);

#endif
