/* The machine model: every constant of the CPU's estimates, and the arithmetic that they share. The rate of a
 * GEMM family is in its own row. Estimates only rank candidates, so ratios matter and the scale does not.
 *
 * Each constant says what it counts, and its letter says where it comes from:
 *   A  assumed for a typical server core
 *   C  counted from a kernel's loads, stores and multiply-adds, at two of each a cycle
 *   F  fitted by hand, until the estimates ranked the candidates of the layers in workloads/ as
 *      `convoy find --find-mode normal` times them */
#ifndef CONVOY_SOLVERS_CPU_ENGINE_MACHINE_H
#define CONVOY_SOLVERS_CPU_ENGINE_MACHINE_H

#include "context/context.h"
#include "problem/problem.h"

/* clang-format off */

/* The core, its caches and its threads. */
#define CYCLES_PER_SECOND 3e9       /* A */
#define MULTIPLY_ADD_UNITS 2.0      /* A  vectors a cycle */
#define MULTIPLY_ADD_LATENCY 4.0    /* A  cycles */
#define CACHE_BYTES_PER_CYCLE 16.0  /* A  from L3 */
#define MEMORY_BYTES_PER_CYCLE 4.5  /* A */
#define USABLE_SHARE_OF_L3 0.5      /* A */
#define UNHIDDEN_SHARE 0.25         /* F  of the shorter of arithmetic and traffic, which prefetching leaves */
#define READAHEAD_FACTOR 1.25       /* F  on the pace of prefetching, for what overshoots a span */
#define JOB_CYCLES 500.0            /* F  to start on one thread */
#define WAKING_CYCLES 4000.0        /* F  to start on several */
#define LEAST_ITEM_CYCLES 20000.0   /* F  that repay an item */
#define LEAST_SHARE_CYCLES 2500.0   /* A  that repay one more thread of a team that is woken anyway */
#define ITEM_CYCLES 400.0           /* A  to start an item */
#define LEAST_RECUT_GAIN 1.05       /* A  for which fewer items are worth less freedom to even out a load */
#define ITEMS_PER_THREAD 8.0        /* F  for threads to finish close together */
#define CONFLICT_CYCLES_8_WAYS 1.4  /* F  for a load whose lines all share a set of L1; Zen 4, depthwise layers */
#define CONFLICT_CYCLES_12_WAYS 0.3 /* F  likewise on Ice Lake */
#define CONFLICT_POWER 1.5          /* F  by which that falls as the lines spread over more sets */

/* Copies, in cycles. */
#define COPIED_ELEMENT 0.6     /* F  of a box, in any two layouts */
#define GATHERED_ELEMENT 0.25  /* F  of contiguous channels */
#define GATHERED_ROW 2.0       /* F  one run of those */
#define GATHERED_LINE 70.0     /* F  one tap of a line of pixels, however short */
#define PATCH_PIECE 1.5        /* F  one pixel's channels if they are contiguous, or else one element */
#define PATCH_LINE 40.0        /* F  one line of x, however short */
#define GATHERED_PATCH 8.0     /* F  one pixel's patch of narrow terms, beside its runs */
#define PATCH_ENDS 120.0       /* F  the ends of a line of those, for each tap along it */
#define PACKED_WEIGHT 0.5      /* F  along the filter's contiguous channels */
#define SCATTERED_WEIGHT 1.5   /* F  from any other filter, or into lanes */
#define SUMMED_WEIGHT 50.0     /* F  of work that repay one weight of a further partial sum */

/* The boxes of the rewrites that copy x and y. */
#define DOUBLED_BOX_LOSS 0.03        /* F  of the time, for each factor of two from the size that suits the cache */
#define OVERHANG_LOSS 0.03           /* F  for any overhang, since neither tensor can then be used in place */
#define MOST_OVERLAP_FACTOR 1.5      /* F  on the bytes copied, that a box which fits the cache may cost */
#define LEAST_PRIVATE_EFFICIENCY 0.9 /* F  of the threads, at which boxes of their own beat shared ones */

/* The overlap-add, in cycles. */
#define OVERLAPPED_VECTOR 7.0  /* F  of terms */
#define OVERLAPPED_PIECE 400.0 /* A  to find a piece of a line of x, and to store it */

/* The GEMM engine. A step is on one granule of columns. */
#define NARROW_PANEL_STEPS 0.38    /* F  more for a panel of one granule, whose sums hide no latency */
#define TAP_STEPS 0.5              /* F  to start a tap */
#define MISSING_TAP 11.0           /* F  cycles for each tap of a pixel that misses x, for the small regions there */
#define LISTED_ROW 5.0             /* F  cycles to find where a row lies */
#define STORED_PART 10.0           /* F  and to store a part of a vector of its results */
#define STORED_VECTOR 1.5          /* C  cycles to finish a vector of sums */
#define REQUANTIZED_VECTOR 6.0     /* C  likewise to bytes */
#define PREPARED_VECTOR 4.0        /* F  cycles to prepare a vector of terms */
#define PREPARED_ROW 35.0          /* F  and to make the notes of a row */
#define NOTED_STEPS 10.0           /* F  to apply the notes to a sum */
#define PREPARED_PANEL_ROWS 2.0    /* F  that such a family takes to bring a panel in, with no loads to spare */
#define OUTER_STEPS 4.0            /* F  to load and store the sums of an outer product */
#define OUTER_PART_STEPS 0.8       /* F  more for the columns after its last whole vector */
#define OUTER_CALL 200.0           /* F  cycles */
#define DOT_ROW 4.0                /* C  cycles to finish a row of dot products */
#define DOT_SUM 3.0                /* C  and to add up the lanes of each */
#define GROUPED_LONE_STEP 1.3      /* F  cycles of a step in groups of one, where no load is shared */
#define GROUPED_STORE 2.0          /* C  cycles to finish a vector of small groups, beside one for each channel */

/* Winograd and its guard. */
#define POINT_ON_ONE_AXIS 4.0      /* F  cycles to transform a vector at one point */
#define POINT_ON_TWO_AXES 4.5      /* F */
#define GUARDED_FACTOR 1.3         /* F  on the transforms of x and y */
#define GRADIENT_FACTOR 1.7        /* F  on those of a gradient, which have no arithmetic to hide their traffic */
#define LATE_PRODUCT_FACTOR 1.1    /* F  on the products with a filter that is transformed late */
#define LATE_TRANSFORM_FACTOR 2.0  /* F  on that transform */
#define POINT_CHUNK_STEPS 4.0      /* F  steps to start and finish a chunk at one point */
#define POINT_CALL 150.0           /* F  cycles to start a product at one point */
#define WEIGHED_PIXEL 12.0         /* F  cycles to weigh one pixel of a group, beside its vectors */
#define POINT_OUTER_STEPS 6.0      /* F  likewise for a block of a gradient */
#define PROFILED_WEIGHT 0.15       /* F  cycles */
#define REVIEW_STEPS 120           /* F  of a product, that take as long as getting to a doubtful pixel's terms */
#define WITNESS_STEPS 3            /* C  that a witness's step costs, since no rows share its load */
#define DOUBTS_SHARE_OF_SAVING 0.75 /* F  that doubts may cost before the guard gives up */
#define LEAST_DOUBTS_SHARE 0.25    /* F  of the direct way, that they may cost in any case */
#define DOUBT_VECTORS 200.0        /* F  of terms, that take as long as listing a gradient's doubt */
#define UNEVEN_SHARE 0.25          /* F  of the cycles, that a trained network's tensors add to a gradient */
#define UNEVEN_RESULT 20.0         /* F  and cycles for each result */

/* The gradient that skips zeros, in cycles. */
#define SPARSE_NEAR_VECTOR 0.75    /* F  to add a vector of terms from L1 */
#define SPARSE_FAR_VECTOR 1.5      /* F  and from L2 */
#define SPARSE_LISTED_TERM 6.0     /* F */
#define SPARSE_LISTED_PIXEL 25.0   /* F */
#define SPARSE_ADDED_RUNS 60.0     /* F  to add a row's runs to its sums */
#define SPARSE_STAGED_VECTOR 4.0   /* F */
#define SPARSE_WRITTEN_VECTOR 12.0 /* F */

/* Depthwise layers, in cycles for a vector of channels. */
#define DEPTHWISE_TAP 0.55         /* C */
#define DEPTHWISE_PHASE_TAP 0.6    /* F  of backward data under a stride */
#define DEPTHWISE_RESULT 2.0       /* F */
#define DEPTHWISE_STAGED 3.0       /* F  to stage an input */
#define NARROW_FACTOR 1.3          /* F  on all those, for the conversions of bf16 or bytes */
#define TURNS_FACTOR 1.45          /* F  and if the taps take several turns */
#define CONVERTING_TURNS_FACTOR 2.0 /* F  in place of that, if each turn converts its inputs again; Zen 5 */
#define LONE_TAPS_FACTOR 3.0       /* F  on a gradient whose taps share no loads */

/* The planar solvers, in cycles. A vector is one of pixels. */
#define PLANAR_STEP 0.54           /* C  one weight on one vector */
#define PLANAR_LONE_ROW 0.3        /* F  more for a tile of one row, which waits for its loads */
#define PLANAR_TWO_ROWS 0.1        /* F  and for one of two */
#define PLANAR_VECTOR 2.0          /* F  to start a vector */
#define PLANAR_CALL 60.0           /* F */
#define PLANAR_ROW 10.0            /* F  to start a row of results in a box */
#define PLANAR_WEIGHT 0.1          /* F  to fetch a weight for a box */
#define PLANAR_GRADIENT_STEP 0.58  /* F */
#define PLANAR_GRADIENT_RUN 0.3    /* F  for each weight, to start a run of pixels */
#define PLANAR_GRADIENT_TOTAL 4.0  /* F  for each weight, to add up its lanes */
#define PLANAR_COPY 200.0          /* F  to start a box or a copy of one */
#define PLANAR_LINE 5.0            /* F  to start a line of it */
#define PLANAR_STREAM 40.0         /* F  until the processor prefetches a new stream */
#define PLANAR_COPIED 1.2          /* F  a vector, or an element that is moved alone */
#define PLANAR_HALVED 2.5          /* F  a vector of every other element */
#define PLANAR_TRANSPOSED 9.0      /* F  a vector of a square */

/* Fast Fourier transforms. */
#define FFT_STAGE 2.3              /* F  cycles of one stage on a vector of complex numbers */
#define FFT_END_STAGES 4.0         /* F  that take as long as converting and judging them */
#define FFT_PRODUCT 1.5            /* F  cycles for each number of two spectra, which lie in the outer caches */
#define FFT_SCATTERED_ELEMENT 1.0  /* F  cycles to stage one from a tensor whose lines are not dense */
#define FFT_SHARING_PAIRS 8.0      /* A  of boxes, for each transform of a filter */
#define FFT_LONGER_GAIN 1.05       /* F  that repays a signal twice as long, which leaves a cache sooner */

/* Graphs, in cycles. */
#define MAPPED_VECTOR 1.0          /* F  for each vector that a step between convolutions reads or writes */
#define CHAINED_BYTE 0.05          /* F  saved on each byte that passes from step to step within a core */

/* The solvers outside the engine. */
#define BLAS_SHARE_OF_PEAK 0.65    /* F */
#define BLAS_CALL 1000.0           /* F  cycles */
#define BLAS_PATCH_ELEMENT 1.0     /* F  cycles for our copy */
#define BLAS_PACKED_ELEMENT 0.25   /* F  and for OpenBLAS's own, or the epilogue */
#define BLAS_TRAFFIC_FACTOR 2.0    /* F  since it fetches nothing ahead, and clears its result first */
#define COMPILED_SHARE_OF_PEAK 0.8 /* F */
#define COMPILED_LOAD 0.125        /* F  cycles beyond what the multiply-adds hide */
#define COMPILED_TILE 20.0         /* F  cycles */
#define NAIVE_PRODUCT 8.0          /* A  cycles */

/* clang-format on */

/* The work of a run, as if on one core. */
struct cost {
    double cycles; /* of arithmetic, and of traffic that stays in the core's caches */
    double bytes;  /* of the memory that it reads or writes, each byte counted once */
    int64_t items; /* that threads can share out */
};

double cpu_seconds(const struct context *context, struct cost cost);

/* The cycles that one core takes to stream so many bytes, from whichever level holds them. */
double cpu_traffic_cycles(const struct context *context, double bytes);

/* The cycles of arithmetic and of traffic that go on together. */
double cpu_overlapped(double cycles, double traffic);

/* What a tap costs in L1's conflicts, for a kernel that reads one vector from each of many pixels of x. The
 * larger the power of two that divides their distance, the fewer sets those lines share, down to one. */
double cpu_conflict_cycles(const struct context *context, const struct problem *problem);

/* The bytes of x, w and y together. */
double cpu_tensor_bytes(const struct problem *problem);

/* The number of items to cut a job into at least, so that threads finish close together. */
int64_t cpu_items_wanted(const struct context *context, double cycles);

/* The cycles of one step of a family's `product` for one row, and of its `outer` for all. */
double cpu_product_cycles(const struct context *context, const struct gemm_family *family, int64_t columns);
double cpu_outer_cycles(const struct context *context, const struct gemm_family *family, int64_t rows,
                        int64_t columns);

/* Those of preparing so many terms for it, if it needs that. */
double cpu_preparing_cycles(const struct gemm_family *family, double terms);

/* The factor on its products in blocks of so many rows. */
double cpu_block_factor(const struct gemm_family *family, int64_t rows);

#endif
