/* Some of a filter gradient, as a fast algorithm hands it to the guard. */
#ifndef CONVOY_SOLVERS_CPU_GUARD_GRADIENT_BLOCK_H
#define CONVOY_SOLVERS_CPU_GUARD_GRADIENT_BLOCK_H

#include <math.h>

#include "solvers/cpu/direct/regions.h"

enum { MAX_TILE_LINES = 8, SAMPLED_PIXELS = 32 };

/* The places of the samples are in step with no size of image. */
static inline struct pixel sampled_pixel(const struct problem *problem, int sample) {
    const double turns = (sample + 1) * M_SQRT2;
    return problem_out_pixel(problem,
                             (int64_t)((turns - floor(turns)) * (double)problem_out_pixels(problem)));
}

/* The pixels of y that some sums run over, in numbered tiles. Those at an edge may lack some. */
struct summed_pixels {
    int64_t tiles;
    int height, width; /* of a tile */
    int64_t spacing;   /* of its pixels along the width */
    /* Gives the `height` lines of as many of the tiles as follow one another, and returns their number. */
    int64_t (*lines_of)(const void *data, struct range tiles, struct out_line *lines);
    const void *data;
};

static inline int64_t summed_pixel_count(const struct summed_pixels *pixels) {
    return pixels->tiles * pixels->height * pixels->width;
}

/* Some outputs and inputs of one group, at one depth tap. Its taps are those along the height and the width.
 * Each pointer is to its first output and input. */
struct gradient_block {
    const struct cpu_kernels *kernels;
    const struct problem *problem;
    const float *x, *y;
    int64_t outputs, inputs, depth_tap;
    struct summed_pixels pixels;
    float *sums;            /* channels-last, so taps lie in_channels apart */
    ptrdiff_t sums_step;    /* from output to output */
    const uint64_t *doubts; /* by output, tap and then input; each tap's start a word */
    const float *needs;     /* of those, in the same order and with no gaps */
};

static inline int64_t block_taps(const struct problem *problem) {
    return problem->axes[HEIGHT].taps * problem->axes[WIDTH].taps;
}

/* In x, from the first tap's. */
static inline ptrdiff_t block_tap_offset(const struct problem *problem, int64_t tap) {
    const struct axis *width = &problem->axes[WIDTH];
    return tap / width->taps * problem->axes[HEIGHT].dilation * problem->x.axis[HEIGHT] +
           tap % width->taps * width->dilation * problem->x.axis[WIDTH];
}

static inline int64_t block_results(const struct gradient_block *block) {
    return block->outputs * block->inputs * block_taps(block->problem);
}

/* The pixel of x, or of its padding, that a pixel of y meets at the block's first tap. */
static inline struct pixel block_input(const struct gradient_block *block, struct pixel pixel) {
    const int64_t tap[AXES] = {block->depth_tap, 0, 0};
    for (int a = 0; a < AXES; a++) pixel.at[a] = axis_input(&block->problem->axes[a], pixel.at[a], tap[a]);
    return pixel;
}

/* Where a pixel lies in y, and has its first tap in x. */
struct block_pixel {
    int64_t row, column; /* in x or its padding */
    ptrdiff_t x, y;
};

/* Lists the pixels of some tiles, and returns their number. */
static inline int block_list_pixels(const struct gradient_block *block, struct range tiles,
                                    struct block_pixel *list) {
    const struct summed_pixels *pixels = &block->pixels;
    struct out_line lines[MAX_TILE_LINES];
    int count = 0;
    while (tiles.begin < tiles.end) {
        tiles.begin += pixels->lines_of(pixels->data, tiles, lines);
        for (struct out_line *line = lines; line < lines + pixels->height; line++)
            for (; line->count > 0; line->count--, line->first.at[WIDTH] += pixels->spacing) {
                const struct pixel input = block_input(block, line->first);
                list[count++] = (struct block_pixel){input.at[HEIGHT], input.at[WIDTH],
                                                     pixel_offset(&block->problem->x, input),
                                                     pixel_offset(&block->problem->y, line->first)};
            }
    }
    return count;
}

#endif
