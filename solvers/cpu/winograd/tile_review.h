/* Winograd's tiles before the guard of a forward pass: what their windows weigh, and which pixels their
 * results are. */
#ifndef CONVOY_SOLVERS_CPU_WINOGRAD_TILE_REVIEW_H
#define CONVOY_SOLVERS_CPU_WINOGRAD_TILE_REVIEW_H

#include "solvers/cpu/guard/forward.h"
#include "solvers/cpu/winograd/tiling.h"

/* The windows of some tiles lie side by side, in one plane of rows for each of some depths. */
static inline ptrdiff_t window_plane_step(const struct tiling *tiling, struct windows windows) {
    return (tiling->height.outputs + 1) * windows.row_step;
}

enum { MAX_WINDOW_PLANES = 8 };

/* Weighs the windows that some tiles have in one group of x, at no more than MAX_WINDOW_PLANES depths. */
void tiles_weigh(const struct tiling *tiling, const struct forward_guard *guard, const float *x,
                 struct range tiles, struct range depths, struct windows windows);

/* Some tiles at one depth, as their guarded transform back left them. */
struct judged_tiles {
    struct range tiles;
    int64_t depth;
    struct points notes;
    const uint64_t *doubts;
    const float *shares;
    int64_t first_number; /* of their pixels in the review */
};

void tiles_review(const struct tiling *tiling, struct judged_tiles judged, struct review *review);

#endif
