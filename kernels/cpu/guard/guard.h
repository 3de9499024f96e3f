/* The kernels that tell whether a fast algorithm's results can be trusted, and their contracts.
 * solvers/cpu/guard/guard.h has the method and its terms. */
#ifndef CONVOY_KERNELS_CPU_GUARD_GUARD_H
#define CONVOY_KERNELS_CPU_GUARD_GUARD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct tap;

/* A running sum that grows and then cancels leaves no trace in the mixed sum, but rounds at its peak. Over a
 * few hundred steps that can be this many times its expected size. */
enum { HIDDEN_GROWTH = 16 };

/* The channels whose doubts share one word, a bit each. */
enum { DOUBT_BITS = 64 };

static inline int64_t words_for(int64_t channels) { return (channels + DOUBT_BITS - 1) / DOUBT_BITS; }

/* A filter's magnitudes, for each output channel. `shortfall` is the L2 norm of what the weights that are
 * smaller than `level` lack of it. `caution` multiplies the noise. */
struct filter_profile {
    float *rms, *level, *shortfall, *caution;
};

/* The magnitudes of x under each of some results: their sum, and their L2 norm or more. Both are rows of
 * floats, with room for a vector past the last. */
struct windows {
    float *sums, *norms;
    ptrdiff_t row_step;
};

static inline struct windows windows_from(struct windows windows, ptrdiff_t offset) {
    return (struct windows){windows.sums + offset, windows.norms + offset, windows.row_step};
}

enum { MAX_WEIGHED_TAPS = 16 };

/* Adds a line of x to the windows that it is a part of. In each of the rows, window o gets the pixels o to
 * o + taps - 1; for now `norms` gets their squares. Only the pixels in [begin, end) exist. */
struct weighed_line {
    const float *x;
    ptrdiff_t origin, step; /* the offset of pixel 0, and from one pixel to the next */
    int64_t begin, end, channels;
    int64_t taps, count; /* of the windows in a row */
    struct windows windows;
    const ptrdiff_t *rows; /* their offsets */
    int64_t row_count;
};

/* Adds up |x| * |w| over the taps, in their order, for the columns whose bit is set in `doubts`, until each
 * has more than `share` of its need. x, the taps and the panels are as for the f32 family. */
struct witness {
    const float *x, *w, *needs;
    const struct tap *taps;
    int64_t tap_count, depth, columns;
    ptrdiff_t panel_stride;
    uint64_t doubts;
    float share;
};

/* What Winograd's transforms back need to tell their noise. */
struct tile_guard {
    float tolerance; /* the need for each unit of noise */

    /* `output` also judges its results. The windows of a row of tiles lie side by side, and have been through
     * `finish_windows`. Each tile has a word of doubts for each result, row by row, in which channel c sets
     * bit first_bit + c. Beside it is the largest share of the tile's need that the result was held to. */
    struct filter_profile filter;
    struct windows windows;
    uint64_t *doubts;
    float *shares;
    int first_bit;
    /* The transform's `from`, once more. A tile's last point gets its need if there are doubts, and those
     * from the first on get the addend of each result that exists, since the result may replace it. */
    float *notes;

    /* For `filter_gradient`, by channel. The variance covers the addend too, and the excess noise is added to
     * if there is one. `floor` times the level is known to be evidence for every result. */
    const float *levels;
    float floor;
    float *excess;
    /* Its results are taps, which lie `tap_steps` apart from row to row and from column to column. Each has a
     * row of `doubts`, in whole words, and one of evidence, which sums its sizes over the calls before the
     * last. Where the last leaves a doubt, it puts the need there instead. Evidence that is only just enough
     * has no margin, so that need allows for HIDDEN_GROWTH. */
    ptrdiff_t tap_steps[2];
    float *evidence;
    bool is_last;
};

/* Some channels at some pixels, and a level for each channel. */
struct sampled_channels {
    const float *values;
    const ptrdiff_t *offsets;
    int count;
    int64_t channels;
    float *levels;
};

enum { POOLED_ROWS = 4 };

/* Rows of sums in the making, `step` apart, which is a whole number of vectors and at most 64 of them. A
 * sum's lack is its need less the magnitudes of its terms so far. Only the vectors that are *open*, since
 * some lack is above zero, hold anything. */
struct tallies {
    float *sums, *lacks;
    float *errors;     /* what rounding has added to each sum */
    uint64_t *vectors; /* for each row, a bit for each open one */
    uint64_t *rows;    /* a bit for each row that has any */
    int64_t row_count, columns;
    ptrdiff_t step;
};

enum { MAX_TALLIED_STEPS = 128 };

/* Gives column k of row r the terms a[a_offsets[s] + r] * b[b_offsets[s] + k], where the first factor is not
 * zero. All that it multiplies must be finite. */
struct tallied_product {
    const float *a, *b;
    const ptrdiff_t *a_offsets, *b_offsets;
    int steps;
    struct tallies tallies;
};

struct guard_kernels {
    bool (*are_whole)(const float *values, int64_t count);

    /* Of a panel of `steps` steps that is `width` wide, a multiple of the lanes. */
    void (*profile_panel)(const float *panel, int64_t steps, int64_t width, struct filter_profile profile);

    void (*weigh_line)(const struct weighed_line *line);

    /* Makes norms of the squares. One more row gets the least sum and the largest norm of all rows, in the
     * `span` columns from each on. */
    void (*finish_windows)(struct windows windows, int64_t rows, int64_t count, int span);

    /* Returns whether all were met, and adds the steps that it took, on a vector each, to `steps`. */
    bool (*witness)(const struct witness *witness, int64_t *steps);

    /* Makes each level half the mean of the channel's sizes. */
    void (*find_levels)(const struct sampled_channels *samples);

    /* A channel's lack is the sum of what its sizes fall short of its level, in units of that. */
    float (*largest_lack)(const struct sampled_channels *samples);

    /* Makes a row of the sum, or of the largest, of each POOLED_ROWS rows that follow one another, in place.
     */
    void (*pool)(float *values, int64_t rows, int64_t columns, ptrdiff_t step, bool takes_largest);

    /* Returns how many vectors of terms it added. */
    int64_t (*tally)(const struct tallied_product *product);
};

#endif
