/* The guard of a forward pass; guard.h has the method.
 *
 * A result's evidence is its own size, or else the bound that its window of x and the filter's profile give.
 * What stays in doubt goes to cpu.gemm, a pixel of a slab at a time. So a guarded plan's packed filter starts
 * with that solver's panels, which the profile follows. */
#ifndef CONVOY_SOLVERS_CPU_GUARD_FORWARD_H
#define CONVOY_SOLVERS_CPU_GUARD_FORWARD_H

#include "solvers/cpu/direct/direct.h"
#include "solvers/cpu/guard/guard.h"

enum { MAX_WITNESS_TAPS = 32 };

_Static_assert((int)SLAB_WIDTH <= (int)DOUBT_BITS, "the doubts of a slab share a word");

struct forward_guard {
    const struct guard_kernels *kernels;
    const struct gemm_plan *direct; /* whose slabs the algorithm must have too */
    int64_t profile_offset, profile_floats;
    int64_t floats; /* of the panels and the profile */
    /* The taps that a doubt is put to, from the middle outwards, and their positions in the filter. */
    int tap_count;
    struct tap taps[MAX_WITNESS_TAPS];
    int64_t positions[MAX_WITNESS_TAPS][AXES];
    struct range interior[AXES];
    double allowance; /* the share of the direct way's work that doubts may cost */
};

static inline const struct problem *forward_guard_problem(const struct forward_guard *guard) {
    return &guard->direct->base.problem;
}

/* `saving` is the share of the direct way's work that the algorithm saves. */
convoy_status forward_guard_plan(struct forward_guard *guard, struct plan *plan,
                                 const struct request *request, double saving);

/* Packs the panels and the profile. */
void forward_guard_pack(const struct forward_guard *guard, const void *w, float *packed,
                        const struct team *team);

/* The profile from one output channel of one group on. */
struct filter_profile forward_guard_filter(const struct forward_guard *guard, const float *packed,
                                           int64_t group, int64_t column);

/* Does the whole run directly if the inputs are whole numbers, and says whether it did. */
bool forward_guard_runs_exactly(const struct forward_guard *guard, const struct operands *operands);

/* The settling of the doubts in a block of pixels, for some slabs. */
struct review {
    const struct forward_guard *guard;
    const struct operands *operands;
    struct range slabs;
    struct slab slab; /* the first */
    int64_t pixels;   /* of the block */
    /* Steps on a vector: those that the direct way takes for a pixel, and those spent. */
    int64_t pixel_steps, steps;
    bool has_given_up; /* the doubts cost more than the algorithm saves */
    /* What waits to be computed. */
    int64_t spacing, line_count, waiting;
    struct out_line lines[MAX_BLOCK_ROWS];
};

/* The pixels of a line will lie `spacing` apart. */
void review_open(struct review *review, const struct forward_guard *guard, const struct operands *operands,
                 struct range slabs, int64_t pixels, int64_t spacing);

/* A pixel with results in doubt, in a review of one slab. */
struct doubtful_pixel {
    struct pixel pixel;
    int64_t number;     /* of the block's pixels that come before it */
    uint64_t doubts;    /* a bit for each channel of the slab */
    const float *needs; /* for each of those, and this pixel has `share` of them */
    float share;
    const float *addends; /* its residual, which the results may have replaced */
};

void review_pixel(struct review *review, const struct doubtful_pixel *doubtful);

/* Has some pixels computed directly. Their residual must be intact. */
void review_compute(struct review *review, struct out_line line);

/* Computes what still waits. */
void review_close(struct review *review);

#endif
