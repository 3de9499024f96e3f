/* The kernels' arguments, as both the host and the GPU compile them. Offsets and strides count elements. */
#ifndef CONVOY_KERNELS_GPU_ARGUMENTS_H
#define CONVOY_KERNELS_GPU_ARGUMENTS_H

/* The values of convoy.h, in a form that the preprocessor can compare. */
#define TYPE_F32 1
#define TYPE_F16 2
#define TYPE_BF16 3
#define TYPE_F64 4
#define PASS_FORWARD 0
#define PASS_DATA 1
#define PASS_FILTER 2

enum { ACT_IDENTITY, ACT_RELU, ACT_RELU6, ACT_LEAKY_RELU, ACT_GELU, ACT_GELU_TANH, ACT_SILU, ACT_HARD_SWISH };

enum {
    CHUNK_BYTES = 16,
    BLOCK_THREADS = 256, /* of every kernel that does not say otherwise */
    MAX_STRIP = 16,      /* the most positions that a kernel looks past a row or a tap */
    SPATIAL_AXES = 3,
    TENSOR_AXES = 6
};

/* The run-time compilers have no <stdint.h>. */
typedef long long index64;

/* For a number n below 2^31, n / value is ((n * multiplier >> 32) + n) >> shift. */
struct divisor {
    int value;
    unsigned multiplier, shift;
};

/* out = activation(sum * scale + bias + residual). A part that is absent is null. */
struct gpu_epilogue {
    void *out;
    const void *scale, *bias, *residual;
    double slope;
    int type, bias_type, activation;
    int is_vector; /* each run of channels is whole, contiguous and aligned, in `out` and in the residual */
};

/* ---- The walk: a convolution as its kernels see it ----
 *
 * Each position of the *target* gathers from a window of the *source*. Those are y and x, or for backward
 * data x and y. There, an axis falls into as many phases as the stride, each with its own taps, and `rows`
 * counts the positions of one phase. The other passes have a single phase. */

struct walk_axis {
    index64 source_stride, target_stride, filter_stride;
    struct divisor rows, phases;
    struct divisor tap_step; /* between the filter's taps that one phase has */
    struct divisor spacing;  /* between those, in the source */
    struct divisor taps[2];  /* of the first `long_phases` phases, and of the others */
    int long_phases;
    int source_extent, target_extent;
    int step;                /* between neighbouring rows, in the source */
    int origin;              /* where the window of row 0 starts, but for what its phase moves it */
    int dilation, remainder; /* which place a phase */
    unsigned window_unit;    /* see walk.h */
};

struct walk {
    struct walk_axis axes[SPATIAL_AXES];
    index64 source_batch, target_batch, source_channel, target_channel;
    index64 filter_group, filter_source, filter_target; /* along the channels of those two */
    struct divisor source_channels;                     /* of one group */
    struct divisor phases;                              /* of all axes */
    int target_channels;
    int rows; /* of one phase, in the whole batch */
    int is_backward;
    unsigned window_guards;
};

/* ---- gemm.c ---- */

/* Blocks count through these four and then the parts, the first fastest. */
struct gemm_shape {
    struct walk walk;
    index64 part_stride; /* in the result */
    struct divisor column_tiles, groups, row_tiles;
    int part_depth; /* the terms of each part of the sum */
};

struct gemm_arguments {
    const void *source, *other; /* the filter or, for its gradient, the target */
    struct gpu_epilogue epilogue;
    struct gemm_shape shape;
};

/* ---- wgmma_gemm.c ---- */

enum {
    LINE_BYTES = 128,
    WGMMA_THREADS = 384,
    WGMMA_REGISTERS = 168,    /* that a thread starts with */
    WGMMA_ROUND_BYTES = 4096, /* in shared memory, for each of the eight warps that write results */
    WGMMA_TABLE_BYTES = 256,  /* likewise */
    WGMMA_MOST_STAGES = 8,
    WGMMA_FIXED_BYTES = 8 * (WGMMA_ROUND_BYTES + WGMMA_TABLE_BYTES) + 3 * 8 * WGMMA_MOST_STAGES
};

/* What gpu_map_tensor writes. */
struct __attribute__((aligned(64))) tensor_map {
    unsigned long long words[16];
};

/* Tasks count through the three kinds of tiles, the phases and the parts, the first fastest. Where the filter
 * is read, the walk's strides along it count taps. */
struct wgmma_shape {
    struct walk walk;
    index64 part_stride, tap_stride;
    struct divisor column_tiles, groups, row_tiles; /* the last are those of a whole cluster */
    struct divisor strips;                          /* of one tap */
    int corner[SPATIAL_AXES]; /* of the source's map, before every phase's first window */
    int part_steps, tasks, clusters;
};

struct wgmma_arguments {
    struct tensor_map source_map, other_map;
    const void *source, *other; /* as in gemm.c */
    struct gpu_epilogue epilogue;
    struct wgmma_shape shape;
};

/* ---- depthwise.c and depthwise_gradient.c ---- */

/* A row of the walk is a strip of neighbouring positions here. A block has a slab of the channels. */
struct depthwise_arguments {
    const void *source, *other; /* as in a GEMM */
    struct gpu_epilogue epilogue;
    struct walk walk;
    struct divisor lanes; /* the threads that share a strip, a run of channels each */
    struct divisor slabs;
    struct divisor pieces, piece_groups; /* of the gradient: the filter's in a block, and such blocks */
    struct divisor line_pieces;          /* of the gradient: along the width */
    int channels, filter_type;
    int workers, block_rows; /* the strips that a block has at a time, and in all */
};

enum { DEPTHWISE_THREADS = 128 };

/* ---- halo.c and halo_gradient.c ---- */

enum { HALO_THREADS = 128, HALO_ROUND_PIXELS = 64, HALO_START = 128 /* of its data in shared memory */ };

/* A box of a slab's channels in shared memory. */
struct halo_box {
    struct divisor runs, width;
    int chunks, pixel_bytes, line_bytes, bytes;
    int column_step, line_step; /* in bytes, between the target's positions */
};

/* A row of the walk is a box here. */
struct halo_arguments {
    const void *source, *other; /* as in a GEMM */
    struct gpu_epilogue epilogue;
    struct walk walk;
    struct halo_box source_box, target_box;
    struct divisor slabs, group_units; /* the latter are the warps that share out a group's filter */
    int slab_groups, box_height, box_pixels, box_step;
    int is_vector, is_other_vector;
};

/* ---- copy.c ---- */

struct copy_axis {
    index64 extent, from, to;
    struct divisor blocks;
};

/* A block copies a tile of the first two axes, which is 2^shift long on the first. */
struct copy_arguments {
    const void *from;
    void *to;
    struct copy_axis axes[TENSOR_AXES];
    int shift;
    int reads_across; /* neighbouring threads read along the second axis; they always write along the first */
};

enum { COPY_TILE_SHIFT = 11 };

/* ---- reduce.c ---- */

/* Each part is a dense tensor of sums. The last axis is that of the scale and the bias, and counts runs. */
struct reduce_arguments {
    const void *parts;
    struct gpu_epilogue epilogue;
    index64 part_stride, strides[TENSOR_AXES];
    struct divisor extents[TENSOR_AXES];
    int runs, channels, part_count;
    int team_shift; /* 2^team_shift threads share the parts of a run */
};

/* ---- bias_gradient.c ---- */

struct bias_arguments {
    const void *image;
    struct gpu_epilogue epilogue;
    index64 batch_stride, channel_stride, strides[SPATIAL_AXES];
    struct divisor extents[SPATIAL_AXES], lanes, slabs;
    int channels, pixels, block_pixels, is_vector;
};

enum { BIAS_PIXELS_AT_ONCE = 8 }; /* for each thread */

/* ---- winograd.c ---- */

#define WINOGRAD_SOURCE 0
#define WINOGRAD_FILTER 1
#define WINOGRAD_TARGET 2

enum { WINOGRAD_POINTS = 6, WINOGRAD_OUTPUTS = 4, WINOGRAD_THREADS = 128 };

/* A line of samples belongs to a tile or, in the filter, to a channel of the target. */
struct winograd_arguments {
    const void *from;
    struct gpu_epilogue epilogue;
    struct walk walk;            /* whose rows are tiles */
    struct divisor runs, groups; /* the runs of a group's channels */
    index64 line_stride, sample_stride, group_stride;
    int first_row, items, filter_type;
    int is_vector; /* the source has runs */
};

/* ---- im2col.c and col2im.c ---- */

/* An item is a run: of the patches in the one, and of x in the other. */
struct patch_arguments {
    const void *from;
    struct gpu_epilogue epilogue;
    struct walk walk;
    struct divisor runs; /* of a row */
    int items;
    int is_vector; /* x has runs */
};

/* ---- naive.c ---- */

struct naive_tensor {
    const void *data;
    index64 extents[TENSOR_AXES], strides[TENSOR_AXES]; /* in the order of problem/view.h */
    int type;
};

struct naive_axis {
    index64 in, out, taps, stride, dilation, pad;
};

struct naive_arguments {
    struct naive_tensor x, w, y;
    struct naive_tensor result, summed; /* two of those again; the latter gives the bias gradient */
    struct gpu_epilogue epilogue;
    void *bias_gradient;
    struct naive_axis axes[SPATIAL_AXES];
    index64 elements, bias_channels, threads;
    int pass;
};

#endif
