/* The filter at Winograd's points, in the order in which a run reads it:
 * [slab][group][chunk of pieces and input channels][point][depth tap][panel][step][width].
 * What one chunk of one group of one slab holds is a block. Each point of a block is followed by the
 * notes of its panels, if the family has any, and by one unused line, or the transform's stores to all the
 * points would meet in one set of the cache. */
#ifndef CONVOY_SOLVERS_CPU_WINOGRAD_FILTER_H
#define CONVOY_SOLVERS_CPU_WINOGRAD_FILTER_H

#include "solvers/cpu/winograd/tiling.h"

/* The plan's chunks have the pieces for taps. */
struct filter_block {
    int64_t group;
    struct range columns;
    struct chunk chunk;
    int64_t matrix;           /* its floats for one point and one depth tap */
    int64_t notes, tap_notes; /* where a point's start, and their floats for one depth tap */
    int64_t point_step;
    int64_t offset; /* in the whole */
};

struct filter_block filter_block_of(const struct tiled_plan *plan, int64_t group, struct range columns,
                                    struct chunk chunk);

/* Transforms one block of the filter's plain panels. */
void filter_block_transform(const struct tiled_plan *plan, const float *plain,
                            const struct filter_block *block, float *to);

/* The floats of the whole, or INT64_MAX if that overflows. */
int64_t winograd_filter_floats(const struct tiled_plan *plan);

/* The cycles that transforming the whole takes, apart from storing it in memory. */
double winograd_filter_cycles(const struct tiled_plan *plan);

void winograd_filter_pack(const struct tiled_plan *plan, const float *plain, float *packed,
                          const struct team *team);

#endif
