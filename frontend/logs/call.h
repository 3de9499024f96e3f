/* A convolution as other libraries tell of it. It differs from a driver command in that it may give the size
 * of y, from which the padding at the end then follows. */
#ifndef CONVOY_FRONTEND_LOGS_CALL_H
#define CONVOY_FRONTEND_LOGS_CALL_H

#include "frontend/logs/source.h"

enum { MAX_RANK = 2 + AXES };

struct call_axis {
    int64_t in, taps, stride, dilation, pad;
    int64_t out;            /* 0 if the log does not say */
    int64_t pad_end;        /* which must agree with `out`, unless the call lacks it */
    int64_t output_padding; /* where there is no `out` */
};

struct call_tensor {
    enum convoy_dtype type;
    enum convoy_layout layout;
    int64_t strides[MAX_RANK]; /* under CONVOY_STRIDED */
};

struct epilogue {
    bool has_scale, has_residual;
    enum convoy_activation activation;
    double leaky_slope;
};

struct call {
    unsigned passes; /* bit 1 << pass for each */
    int64_t count;   /* 0 for a search */
    bool transposed, allow_tf32;
    bool lacks_pad_end; /* each axis then has a guess, which serves if it fits */
    int64_t batch, groups, in_channels, out_channels;
    int rank;
    struct call_axis axes[AXES]; /* the first `rank` */
    enum pad_mode pad_mode;
    struct call_tensor tensors[TENSORS];
    enum convoy_dtype bias_type; /* 0 without a bias */
    struct epilogue epilogue;
};

/* Checks a call and adds its problems, under the workload's overrides. Errors speak of no tool's flags. */
convoy_status call_add(struct source *source, const struct call *call);

#endif
