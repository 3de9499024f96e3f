/* How the depthwise solvers walk a problem: in boxes of outputs, and through each box a row at a time.
 *
 * A small filter is bound by memory, so a box takes all channels and reads x in place, in order. A large one
 * reads each input many times, and pixels that lie a whole row of channels apart crowd into a few sets of the
 * cache. So a staged box takes a few channels, and first copies their inputs to where they are contiguous. */
#ifndef CONVOY_SOLVERS_CPU_DEPTHWISE_BOXES_H
#define CONVOY_SOLVERS_CPU_DEPTHWISE_BOXES_H

#include "solvers/cpu/engine/common.h"
#include "solvers/cpu/engine/lane_filter.h"
#include "solvers/cpu/engine/readahead.h"

enum { MAX_LINES = 256 }; /* of a filter */

/* Their one parameter is the channels of a staged box, or 0 to read in place. */
extern const struct configuration depthwise_configurations[];

/* The first member of a plan that has boxes. */
struct boxes {
    struct plan base;
    int64_t size[AXES], channels;
    int64_t places, channel_blocks; /* there is a box for each pair of these */
    size_t stage_size;              /* which starts each worker's scratch; 0 if x is read in place */
    int64_t readahead_bytes;
    double cycles; /* of all boxes */
};

/* Why a problem is not a depthwise one of this pass, or null. */
const char *boxes_unsuited(const struct context *context, const struct problem *problem,
                           enum convoy_pass pass);

/* What a vector costs beside one of a short filter in f32. */
double boxes_type_cost(const struct problem *problem);

/* Sets a row's `out`, at an offset in the result, and its epilogue from a channel on. */
void row_aim(struct depthwise_row *row, const struct problem *problem, const struct operands *operands,
             ptrdiff_t offset, int64_t channel);

/* How much a row may prefetch: nothing where the tensors are near enough without. */
int64_t boxes_readahead_bytes(const struct context *context, const struct problem *problem);

/* The most outputs of a row that are done in one go, so that the lines of x in use stay in the cache. */
int64_t boxes_most_columns(const struct context *context, const struct problem *problem, int64_t channels);

/* Starts a plan of so many bytes, and chooses its boxes. */
convoy_status boxes_start(const struct request *request, size_t bytes, const struct plan_functions *functions,
                          struct plan **result);

/* Gets a row that lacks only `factors`, `out` and the epilogue, with the offset of its outputs in y and its
 * first channel. The row's first tap is the filter's, and its stride may be any. */
typedef void (*row_visitor)(const struct work *work, struct depthwise_row *row, ptrdiff_t y_offset,
                            int64_t channel);

void boxes_walk(const struct work *work, int64_t place, int64_t channel_block, row_visitor visit);

#endif
