/* How the depthwise solvers walk a problem: in boxes of outputs, and through each box a row at a time.
 *
 * A small filter is bound by memory, so a box takes all channels and reads x in place, in order. A large one
 * reads each input many times, and pixels that lie a whole row of channels apart crowd into a few sets of the
 * cache. So a staged box takes a few channels, and first copies their inputs to where they are contiguous. */
#ifndef CONVOY_SOLVERS_CPU_DEPTHWISE_BOXES_H
#define CONVOY_SOLVERS_CPU_DEPTHWISE_BOXES_H

#include "solvers/solver.h"

enum { MAX_LINES = 256 }; /* of a filter */

/* Their one parameter is the channels of a staged box, or 0 to read in place. */
extern const struct configuration depthwise_configurations[];

struct boxes {
    const struct cpu_kernels *kernels;
    int64_t size[AXES], channels;
    int64_t places, channel_blocks; /* there is a box for each pair of these */
    size_t stage_size;              /* for each worker; 0 if x is read in place */
    int64_t readahead_bytes;
    double cycles; /* of all boxes */
};

/* Why a problem is not a depthwise one of this pass, or null. */
const char *boxes_unsuited(const struct context *context, const struct problem *problem,
                           enum convoy_pass pass);

/* What a vector costs beside one in f32, for the conversions. */
double boxes_type_cost(const struct problem *problem);

/* Sets a row's `out`, at an offset in the result, and its epilogue from a channel on. */
void row_aim(struct depthwise_row *row, const struct problem *problem, const struct operands *operands,
             ptrdiff_t offset, int64_t channel);

/* How much a row may prefetch: nothing where the tensors are near enough without. */
int64_t boxes_readahead_bytes(const struct context *context, const struct problem *problem);

/* Why the configuration does not suit the problem, or null. */
const char *boxes_declined(const struct request *request);

struct boxes boxes_of(const struct request *request);

struct box {
    int64_t place, channel_block;
    const void *x, *y;
    float *stage;
};

/* Gets a row that lacks only `factors`, `out` and the epilogue, with the offset of its outputs in y and its
 * first channel. The row's first tap is the filter's, and its stride may be any. */
typedef void (*row_visitor)(const void *data, struct depthwise_row *row, ptrdiff_t y_offset, int64_t channel);

void box_walk(const struct boxes *boxes, const struct problem *problem, struct box box, row_visitor visit,
              const void *data);

#endif
