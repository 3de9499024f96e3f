/* What the depthwise kernels share. A thread has a run of channels at STRIP neighbouring positions along the
 * width, and takes the taps along the width a PIECE at a time, so that one load serves several of them.
 *
 * STEP is how far apart the positions' windows start, in the inputs that a piece loads. With a PIECE of 1
 * those inputs lie as far apart as the windows, which suits any stride and dilation. IS_VECTOR says that the
 * source, and the target if it is read, have aligned runs. */
#ifndef CONVOY_KERNELS_GPU_STRIP_H
#define CONVOY_KERNELS_GPU_STRIP_H

#include "kernels/gpu/epilogue.h"
#include "kernels/gpu/walk.h"

enum { PIECE_INPUTS = (STRIP - 1) * STEP + PIECE };

struct piece {
    struct chunk inputs[PIECE_INPUTS];
};

/* Whether a line of taps, along the width, falls inside the source. */
DEVICE bool is_line_inside(const struct walk *walk, const struct row *row, int depth, int height) {
    return is_in_source(&walk->axes[0], row->source_at[0] + depth * walk->axes[0].spacing.value) &
           is_in_source(&walk->axes[1], row->source_at[1] + height * walk->axes[1].spacing.value);
}

/* The inputs of the piece that starts at a tap. `channels` is the thread's run at position 0. */
DEVICE struct piece load_piece(const void *source, const struct walk *walk, struct place channels,
                               const struct row *row, int depth, int height, int width) {
    const int taps[SPATIAL_AXES] = {depth, height, width};
    const struct walk_axis *axis = &walk->axes[WIDTH_AXIS];
    near_offset offset = row->source;
    UNROLL for (int a = 0; a < SPATIAL_AXES; a++) offset +=
        taps[a] * walk->axes[a].spacing.value * (near_offset)walk->axes[a].source_stride;
    const char *start = near_address(source, offset, (near_offset)channels.offset);
    const int first = row->source_at[WIDTH_AXIS] + width * axis->spacing.value;
    const int apart = PIECE == 1 ? axis->step : 1;
    struct piece piece;
    UNROLL for (int i = 0; i < PIECE_INPUTS; i++) {
        const struct place place = {i * apart * (near_offset)axis->source_stride, channels.stride,
                                    is_in_source(axis, first + i * apart) ? (IS_VECTOR ? RUN : channels.count)
                                                                          : 0};
        piece.inputs[i] = load_chunk(start, place, IS_VECTOR);
    }
    return piece;
}

/* The positions of a strip that exist, if its row does. */
DEVICE int strip_length(const struct walk *walk, const struct row *row) {
    const struct walk_axis *axis = &walk->axes[WIDTH_AXIS];
    return divide(axis->target_extent - row->target_at[WIDTH_AXIS] + axis->phases.value - 1, axis->phases);
}

DEVICE void add_products(struct run *sum, const struct run *a, const struct run *b) {
    UNROLL for (int i = 0; i < RUN; i++) sum->values[i] += a->values[i] * b->values[i];
}

#endif
