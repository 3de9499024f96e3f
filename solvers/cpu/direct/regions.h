/* Sorts a block of output pixels into regions, the pixels of each having the same taps inside x. A region is
 * then a plain product: it needs no padded copy of x, and multiplies no zeros. */
#ifndef CONVOY_SOLVERS_CPU_DIRECT_REGIONS_H
#define CONVOY_SOLVERS_CPU_DIRECT_REGIONS_H

#include "solvers/cpu/engine/gemm.h"

struct region {
    struct range taps[AXES];
    int first_row, rows;
};

struct regions {
    int count;
    struct region regions[MAX_BLOCK_ROWS];
};

/* Outputs along the width, and some such lines, in each of which they lie `spacing` apart. With a spacing of
 * 1, a line may go on into the next lines of y. */
struct out_line {
    struct pixel first;
    int64_t count;
};

struct out_lines {
    const struct out_line *lines;
    int64_t count, spacing;
};

/* For at most MAX_BLOCK_ROWS outputs. The largest region comes first. The task's rows get the offsets of the
 * input under their region's first tap, and of their output. */
void regions_find(struct gemm_task *task, struct out_lines lines, struct regions *regions);

/* Lists those of a chunk's taps that a region has, and returns their number. */
int64_t region_list_taps(const struct gemm_task *task, const struct region *region, struct tap *list);

#endif
