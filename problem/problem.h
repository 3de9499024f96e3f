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

#include "base/element.h"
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

enum tensor { TENSOR_X, TENSOR_W, TENSOR_Y, TENSORS };

/* Has no padding, so it can be compared and hashed as bytes. */
struct problem {
    enum convoy_pass pass;
    enum convoy_dtype types[TENSORS];
    enum convoy_dtype bias_type; /* f32 if there is no bias */
    enum bias bias;
    enum convoy_activation activation;
    int32_t has_scale, has_residual;
    int32_t has_w_zero;
    double leaky_slope;      /* 0 for any other activation */
    int64_t constant_filter; /* runs get the filter packed */
    int64_t batch, groups;
    int64_t in_channels, out_channels; /* of one group */
    struct axis axes[AXES];
    struct strides x, y;
    struct filter_strides w;
};

extern const struct name pass_names[];  /* "forward", "backward-data", "backward-filter" */
extern const struct name dtype_names[]; /* "f32", ... */

/* Checks a caller's problem, which must have this version's size, and makes it canonical. */
convoy_status problem_from_public(const convoy_problem *layer, struct problem *problem);

/* Resets what has no effect, as the structs above describe. Call it after deriving a child problem. */
void problem_normalize(struct problem *problem);

/* Whether the caller's x and w are 8-bit. A child problem may hold x in another type. */
static inline bool problem_is_integer(const struct problem *problem) {
    return dtype_is_byte(problem->types[TENSOR_W]);
}

/* Whether an integer problem's whole epilogue is done in integers, and so exactly. */
bool problem_stays_integer(const struct problem *problem);

/* The type of the scale, and of floating arithmetic. */
static inline enum convoy_dtype problem_sum_type(const struct problem *problem) {
    return problem->types[TENSOR_X] == CONVOY_F64 ? CONVOY_F64 : CONVOY_F32;
}

/* Whether the result is anything but the bare sums of x times w. */
bool problem_has_epilogue(const struct problem *problem);

/* The channels that the scale and the bias have. */
int64_t problem_epilogue_channels(const struct problem *problem);

bool problem_equals(const struct problem *a, const struct problem *b);

/* The tensor that the pass writes. */
enum tensor problem_result(const struct problem *problem);

/* Of x and y, the one that a pass with a filter reads. */
static inline enum tensor problem_source(const struct problem *problem) {
    return problem->pass == CONVOY_BACKWARD_DATA ? TENSOR_Y : TENSOR_X;
}

int64_t problem_taps(const struct problem *problem);
int64_t problem_in_pixels(const struct problem *problem);  /* of the whole batch */
int64_t problem_out_pixels(const struct problem *problem); /* of the whole batch */

/* The multiply-adds of a direct convolution, those with padding included. */
double problem_products(const struct problem *problem);

/* Whether there are at most 2^60 of them. An empty batch counts as one image, which is what it is planned
 * for. Each tensor must be within its own limit. */
bool problem_products_fit(const struct problem *problem);

/* A position in y. */
struct pixel {
    int64_t image, at[AXES];
};

/* The pixel of a number, counted through the whole batch with the width running fastest. */
struct pixel problem_out_pixel(const struct problem *problem, int64_t number);

static inline int64_t pixel_offset(const struct strides *strides, struct pixel pixel) {
    return pixel.image * strides->batch + pixel.at[DEPTH] * strides->axis[DEPTH] +
           pixel.at[HEIGHT] * strides->axis[HEIGHT] + pixel.at[WIDTH] * strides->axis[WIDTH];
}

/* Moves on by `count` pixels, which reach at most the end of the line. */
static inline void problem_next_out_pixel(const struct problem *problem, struct pixel *pixel, int64_t count) {
    pixel->at[WIDTH] += count;
    for (int a = WIDTH; a >= 0 && pixel->at[a] == problem->axes[a].out; a--) {
        pixel->at[a] = 0;
        ++*(a > 0 ? &pixel->at[a - 1] : &pixel->image);
    }
}

/* A range of indices, `end` excluded. */
struct range {
    int64_t begin, end;
};

static inline int64_t range_count(struct range range) { return range.end - range.begin; }

static inline bool range_contains(struct range range, int64_t index) {
    return index >= range.begin && index < range.end;
}

/* Part `index` of [0, total), cut into parts of `size`. */
static inline struct range range_part(int64_t total, int64_t size, int64_t index) {
    const int64_t begin = index * size;
    return (struct range){begin, total - begin < size ? total : begin + size};
}

/* Part `index` of [0, total), cut into `parts` parts whose sizes differ by one at most. */
static inline struct range range_share(int64_t total, int64_t parts, int64_t index) {
    const int64_t size = total / parts;
    const int64_t larger = total % parts;
    const int64_t begin = index * size + (index < larger ? index : larger);
    return (struct range){begin, begin + size + (index < larger)};
}

/* The offset in w of a tap, when taps are numbered with the width running fastest. */
int64_t problem_tap_offset(const struct problem *problem, int64_t tap);

/* The share of an axis's pairs of an output and a tap that fall inside x. */
double axis_share_inside(const struct axis *axis);

/* The position in x, or in its padding, that one tap of one output reads. */
static inline int64_t axis_input(const struct axis *axis, int64_t output, int64_t tap) {
    return output * axis->stride + tap * axis->dilation - axis->pad;
}

static inline bool axis_contains(const struct axis *axis, int64_t input) {
    return input >= 0 && input < axis->in;
}

/* Taps this far apart meet the same phase of the stride, and outputs this far apart the same inputs. */
int64_t axis_tap_step(const struct axis *axis);
int64_t axis_output_step(const struct axis *axis);

/* The first pixel of a line of x, when lines are numbered through the whole batch. */
struct pixel problem_in_line(const struct problem *problem, int64_t line);

/* The part of x from the first position that some outputs read to the last. It starts inside x even if empty.
 */
struct range axis_inputs_read(const struct axis *axis, struct range outputs);

/* The most of x that so many neighbouring outputs span. */
int64_t axis_span(const struct axis *axis, int64_t outputs);

/* The taps that fall inside x for one output. */
struct range axis_taps_inside(const struct axis *axis, int64_t output);

/* The outputs for which one tap falls inside x. */
struct range axis_outputs_inside(const struct axis *axis, int64_t tap);

/* The outputs whose windows cover an input, between their taps or on one. */
struct range axis_outputs_reaching(const struct axis *axis, int64_t input);

/* The outputs for which every tap does. */
static inline struct range axis_interior(const struct axis *axis) {
    return (struct range){axis_outputs_inside(axis, 0).begin, axis_outputs_inside(axis, axis->taps - 1).end};
}

#endif
