/* Convoy's graphs: a network of convolutions in one call.
 *
 * Add a graph's nodes, finish it, make a convoy_graph_plan for the shapes of its inputs, and run the plan any
 * number of times. The rules at the top of convoy.h hold here too. */
#ifndef CONVOY_GRAPH_H
#define CONVOY_GRAPH_H

#include "convoy.h"

#ifdef __cplusplus
extern "C" {
#endif

#define CONVOY_MAX_RANK 6

/* ---- Nodes ---- */

/* Each comment has the node's inputs, of which those in brackets may be 0 or missing, and then the fields
 * that it reads. An *image* has the axes (batch, channel, spatial...), and the arrays of three hold a value
 * for each spatial axis. A *vector* has a value for each channel. A negative `axis` counts from the end. */
enum convoy_op {
    CONVOY_OP_INPUT = 1,
    CONVOY_OP_CONSTANT = 2, /* rank, shape, values; it cannot be empty */

    /* (x, w, [bias], [x_zero], [w_zero]); groups, transposed, stride, dilation, pad_begin, pad_end and
     * output_padding, as in a convoy_problem; mode. If x and w have 8 bits, x_zero is one value of x's type
     * and w_zero a vector of w's. The result is then in f32, or else the exact sum in i32, with no bias. */
    CONVOY_OP_CONVOLUTION = 3,
    /* With the same inputs. The product of x's last axis with a matrix of the shape (out, in), on up to 5
     * axes. */
    CONVOY_OP_MATRIX_PRODUCT = 4,

    /* (x, [scale], [shift]), with vectors for x's second axis. */
    CONVOY_OP_SCALE_SHIFT = 5,
    /* (x, [scale], [shift], mean, variance), likewise; epsilon. With constants it is one scale, s, and one
     * shift, which is `shift - mean * s`, both in f32. */
    CONVOY_OP_BATCH_NORM = 6,
    /* (x, [scale], [shift]); epsilon, axis. Over the axes from `axis` on, whose shape the other two have. */
    CONVOY_OP_LAYER_NORM = 7,
    /* (x, [scale], [shift]); epsilon, groups. With 0 groups it is instance norm: each channel is one. */
    CONVOY_OP_GROUP_NORM = 8,

    CONVOY_OP_ACTIVATION = 9, /* (x); activation, and the leaky slope in alpha */
    CONVOY_OP_SIGMOID = 10,
    CONVOY_OP_TANH = 11,
    CONVOY_OP_HARD_SIGMOID = 12, /* alpha * x + beta, held within 0 and 1 */
    CONVOY_OP_CLIP = 13,         /* x, held within alpha and beta, which may be infinite */
    CONVOY_OP_CAST = 14,

    /* (a, b), which broadcast as in NumPy. */
    CONVOY_OP_ADD = 15,
    CONVOY_OP_SUBTRACT = 16,
    CONVOY_OP_MULTIPLY = 17,

    /* (image); rank of the window, window, stride, dilation, pad_begin, pad_end, mode, rounding. Every
     * window must meet the image. An average also reads counts_padding. */
    CONVOY_OP_MAX_POOL = 18,
    CONVOY_OP_AVERAGE_POOL = 19,
    /* (image). The spatial axes stay, with an extent of 1. */
    CONVOY_OP_GLOBAL_MAX_POOL = 20,
    CONVOY_OP_GLOBAL_AVERAGE_POOL = 21,
    /* (image); rank of the padding, pad_begin, pad_end, mode, and the constant in alpha. Less than 0 crops.
     */
    CONVOY_OP_PAD = 22,
    /* (image, [like]); mode, coordinates, scales. The result has the last extents of `like`, whose values are
     * not read; or else the last of rank and shape; or else those of the image times the scales, rounded
     * down. */
    CONVOY_OP_RESIZE = 23,

    CONVOY_OP_CONCATENATE = 24, /* (any number of parts, all of the result's type); axis */
    CONVOY_OP_SLICE = 25,       /* (x); axis, begin, end and step, as in Python. The step is positive */
    CONVOY_OP_TRANSPOSE = 26,   /* (x); rank, order. Axis i of the result is axis order[i] of x */
    /* (x, [like]). To the shape of `like`, whose values are not read. Or else to rank and shape, where 0
     * keeps x's extent and one -1 takes what is left. */
    CONVOY_OP_RESHAPE = 27,

    /* For training. The first gives a batch norm's statistics, and the last two are the gradients of such a
     * norm, with dy that of its result. */

    /* (x). The vectors of the mean and of the biased variance, as the rows of one matrix. */
    CONVOY_OP_MOMENTS = 28,
    /* (x, dy); activation, alpha. The gradient of x. */
    CONVOY_OP_ACTIVATION_GRADIENT = 29,
    /* (x, dy, moments); epsilon. Those of the scale and of the shift, as the rows of one matrix. */
    CONVOY_OP_NORM_PARAMETER_GRADIENTS = 30,
    /* (x, dy, moments, parameter gradients, [scale]); epsilon. That of x. */
    CONVOY_OP_NORM_GRADIENT = 31,

    /* (x); the scale in alpha, and the zero point in beta. x / alpha, rounded to even, plus beta, and held
     * within the node's type, which is i8 or u8. The way back is a difference and a product. */
    CONVOY_OP_QUANTIZE = 32
};

/* Of a pool, or of a convolution that is not transposed. The last two ignore pad_begin and pad_end. They pad
 * as little as gives the image's extent over the stride, rounded up, with an odd pixel at the end or at the
 * start. */
enum convoy_padding {
    CONVOY_PADDING_GIVEN = 0,
    CONVOY_PADDING_SAME_UPPER = 1,
    CONVOY_PADDING_SAME_LOWER = 2
};

/* Of a pool's number of strides, and so which of its windows may reach past the padding. */
enum convoy_rounding {
    CONVOY_ROUND_DOWN = 0,   /* none */
    CONVOY_ROUND_UP = 1,     /* the last, if it starts before the end's padding */
    CONVOY_ROUND_TO_ZERO = 2 /* the only one, by less than the stride */
};

enum convoy_pad_mode {
    CONVOY_PAD_CONSTANT = 0,
    CONVOY_PAD_REFLECT = 1, /* without repeating the edge */
    CONVOY_PAD_EDGE = 2,
    CONVOY_PAD_WRAP = 3
};

enum convoy_resize_mode {
    CONVOY_RESIZE_NEAREST = 0,
    CONVOY_RESIZE_LINEAR = 1,
    CONVOY_RESIZE_AREA = 2 /* the mean of all that a result's pixel touches, or adaptive average pooling */
};

/* Where position i of a resized axis lies in the image, computed in f32. `step` is 1 over the scale if that
 * is given, and otherwise the image's extent over the result's. The nearest pixel is found by rounding down,
 * after adding 0.5 unless the coordinates are asymmetric. */
enum convoy_coordinates {
    CONVOY_ASYMMETRIC = 0,   /* i * step */
    CONVOY_HALF_PIXEL = 1,   /* (i + 0.5) * step - 0.5 */
    CONVOY_ALIGN_CORNERS = 2 /* the first and the last pixels of both coincide */
};

/* One operation, with one result. Nodes are numbered from 1 as they are added, and a node's inputs are the
 * numbers of earlier ones. */
typedef struct convoy_node {
    size_t size;
    const char *name; /* optional, for messages */
    const int32_t *inputs;
    int32_t input_count;
    int32_t operation; /* enum convoy_op */
    /* Of the result: CONVOY_F32, CONVOY_BF16 or CONVOY_F16. Only a cast or an output is sure to be rounded to
     * it. The arithmetic is in f32, and inputs may have other types. But views keep their type, and a
     * convolution's mix is that of a convoy_problem.
     *
     * Inputs, constants, views and max pools may also be in CONVOY_I8 or CONVOY_U8, and all but the pools in
     * CONVOY_I32. Casts, sums, differences and products read those types, and pools the first two. */
    int32_t dtype;
    int32_t activation; /* enum convoy_activation */
    int32_t mode;       /* enum convoy_padding, convoy_pad_mode or convoy_resize_mode */
    int32_t coordinates;
    int32_t transposed;
    int32_t rounding;       /* enum convoy_rounding */
    int32_t counts_padding; /* in what an average divides by */
    int32_t rank;
    const void *values; /* dense, in the host's memory, with the last axis running fastest */
    int64_t shape[CONVOY_MAX_RANK];
    int64_t order[CONVOY_MAX_RANK];
    int64_t axis, begin, end, step; /* a step of 0 means 1 */
    int64_t groups;
    int64_t window[3], stride[3], dilation[3]; /* a stride or a dilation of 0 means 1 */
    int64_t pad_begin[3], pad_end[3], output_padding[3];
    double scales[3];
    double alpha, beta, epsilon;
} convoy_node;

/* Whether a graph on this context would take a node: if not, the error says why. In place of the node's
 * `inputs` and `values` it reads `sources`, which has the operation that gives each input, or 0 for none.
 *
 * A GPU takes convolutions and their epilogues: constant scales and shifts, one sum, and one activation, in
 * that order. Each must be the only reader of the one before and keep its shape, or planning fails. So it
 * does if a scale follows a bias that is no constant, or could move a NaN. */
CONVOY_API convoy_status convoy_graph_check_node(const convoy_context *context, const convoy_node *node,
                                                 const int32_t *sources);

/* ---- Graphs ---- */

/* It has no shapes but those of its constants. Once it is finished, any number of threads may make plans of
 * it at once. A call that changes it must have it alone. */
typedef struct convoy_graph convoy_graph;

/* The graph keeps the context alive. */
CONVOY_API convoy_status convoy_graph_create(convoy_context *context, convoy_graph **graph);

/* Its plans live on. Null is fine. */
CONVOY_API void convoy_graph_destroy(convoy_graph *graph);

/* Gives the node's number, and copies a constant's values. A failure leaves the graph as it was. The graph's
 * inputs are its nodes of CONVOY_OP_INPUT, in their order. */
CONVOY_API convoy_status convoy_graph_add(convoy_graph *graph, const convoy_node *node, int32_t *number);

/* Names the nodes that are its outputs. No node can be added afterwards. */
CONVOY_API convoy_status convoy_graph_finish(convoy_graph *graph, const int32_t *outputs, int32_t count);

/* Gives a constant other values of its type and shape, for the plans that are made from now on. Only what
 * depends on it is packed again. */
CONVOY_API convoy_status convoy_graph_set_constant(convoy_graph *graph, int32_t number, const void *values);

/* ---- Plans ---- */

/* The shape and the layout of an input or an output. Its type is its node's. */
typedef struct convoy_tensor {
    size_t size;
    int32_t rank;
    int32_t layout; /* enum convoy_layout */
    int64_t shape[CONVOY_MAX_RANK];
    int64_t strides[CONVOY_MAX_RANK]; /* in elements; read under CONVOY_STRIDED */
} convoy_tensor;

/* It is immutable: any number of threads may run it at once, each with a workspace of its own. */
typedef struct convoy_graph_plan convoy_graph_plan;

/* `inputs` has a tensor for each input of the graph. `outputs` is null for channels-first, or has one for
 * each output, whose shape is not read: an output is dense, and strides only give the order of its axes.
 *
 * The options apply to each convolution, and so does the limit on the workspace, which the tensors between
 * them come on top of. constant_filter, packed_filter_id and solver must not be set. On a GPU it waits for
 * options.stream, which must not be in a capture. The plan keeps the context alive. */
CONVOY_API convoy_status convoy_graph_plan_create(convoy_graph *graph, const convoy_tensor *inputs,
                                                  const convoy_tensor *outputs,
                                                  const convoy_plan_options *options,
                                                  convoy_graph_plan **plan);

/* On a GPU, its runs must have ended, and no capture of them be launched again. Null is fine. */
CONVOY_API void convoy_graph_plan_destroy(convoy_graph_plan *plan);

/* Gives an output's shape and strides. */
CONVOY_API convoy_status convoy_graph_plan_output(const convoy_graph_plan *plan, size_t index,
                                                  convoy_tensor *tensor);

/* The bytes of workspace that a run needs, at any alignment. */
CONVOY_API size_t convoy_graph_plan_workspace_size(const convoy_graph_plan *plan);

/* The fields that convoy_args has too mean the same. No output overlaps an input or another output. */
typedef struct convoy_graph_args {
    size_t size;
    const void *const *inputs; /* one whose values are not read may be null */
    void *const *outputs;
    void *workspace;
    size_t workspace_size;
    void *stream;
    convoy_parallel_for parallel_for;
    void *parallel_for_data;
    int32_t threads;
    int32_t reserved; /* must be 0 */
    double *seconds;  /* optional: receives the time of each step, for which a GPU's stream is waited for */
} convoy_graph_args;

/* Has the contract of convoy_plan_run. */
CONVOY_API convoy_status convoy_graph_plan_run(const convoy_graph_plan *plan, const convoy_graph_args *args);

/* What a plan does in one sweep over memory. The pointers last as long as the plan. */
typedef struct convoy_step {
    size_t size;
    const char *solver; /* such as "cpu.winograd", "map" or "chain(cpu.gemm, cpu.depthwise, cpu.gemm)" */
    const int32_t
        *nodes; /* that it computes; a view needs no step unless it must copy, and a norm may have several */
    int32_t node_count;
    int32_t convolutions; /* how many of them are convolutions or matrix products */
} convoy_step;

CONVOY_API size_t convoy_graph_plan_step_count(const convoy_graph_plan *plan);
CONVOY_API convoy_status convoy_graph_plan_step(const convoy_graph_plan *plan, size_t index,
                                                convoy_step *step);

#ifdef __cplusplus
}
#endif

#endif
