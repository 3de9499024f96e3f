/* What the halo kernels share. A block has a slab of a few narrow groups, and works through boxes of the
 * target. It brings the source of a box to shared memory once, halo and all, and every tap then reads it
 * there.
 *
 * A pixel is an odd number of chunks long there, and a line is padded to continue the one before, so any
 * eight neighbouring positions of a box meet in no bank. The first chunk of shared memory is zeros. */
#ifndef CONVOY_KERNELS_GPU_BOX_H
#define CONVOY_KERNELS_GPU_BOX_H

#include "kernels/gpu/matrix.h"
#include "kernels/gpu/walk.h"

enum { HEIGHT_AXIS = 1, ZEROS = 0 };

/* A block's share. It does the boxes from `box` on, job->box_step apart. */
struct share {
    struct phase phase;
    int first_group, box;
};

DEVICE struct share share_of(const struct halo_arguments *job, bool is_backward) {
    struct share share;
    share.box = (int)block_x();
    share.first_group = take_digit(&share.box, job->slabs) * job->slab_groups;
    share.phase = phase_of(&job->walk, is_backward, 0);
    return share;
}

DEVICE struct row box_at(const struct halo_arguments *job, const struct share *share, int box) {
    return row_of(&job->walk, &share->phase, box, job->box_height, job->target_box.width.value);
}

/* A box's part of a tensor. */
struct window {
    const void *tensor;
    near_offset first, height_stride, width_stride;
    int top, left, height, width; /* where it starts, and the tensor's extents */
};

DEVICE struct window source_window(const struct halo_arguments *job, const struct share *share,
                                   const struct row *row) {
    const struct walk_axis *axes = job->walk.axes;
    const struct window window = {job->source,
                                  row->source + share->first_group * job->walk.source_channels.value,
                                  (near_offset)axes[HEIGHT_AXIS].source_stride,
                                  (near_offset)axes[WIDTH_AXIS].source_stride,
                                  row->source_at[HEIGHT_AXIS],
                                  row->source_at[WIDTH_AXIS],
                                  is_in_source(&axes[0], row->source_at[0]) ? axes[HEIGHT_AXIS].source_extent
                                                                            : 0,
                                  axes[WIDTH_AXIS].source_extent};
    return window;
}

DEVICE bool is_in_box(const struct window *window, int line, int column) {
    return ((unsigned)(window->top + line) < (unsigned)window->height) &
           ((unsigned)(window->left + column) < (unsigned)window->width);
}

/* Starts to copy a window, with zeros for what lies outside the tensor. */
DEVICE void fetch_box(const struct halo_box *box, const struct window *window, bool is_vector, int to) {
    NO_UNROLL for (int i = thread_index(); i < box->chunks; i += THREADS) {
        int line = i;
        const int run = take_digit(&line, box->runs);
        const int column = take_digit(&line, box->width);
        const bool is_inside = is_in_box(window, line, column);
        const char *from =
            near_address(window->tensor, window->first,
                         line * window->height_stride + column * window->width_stride + run * RUN);
        const int address = to + line * box->line_bytes + column * box->pixel_bytes + run * CHUNK_BYTES;
        const struct place place = {0, 1, is_inside ? RUN : 0};
        if (is_vector)
            copy_start(address, from, is_inside, false);
        else
            store_shared(address, CHUNK_BYTES, load_chunk(from, place, false));
    }
}

DEVICE void store_zeros(void) {
    if (thread_index() == 0) store_shared(ZEROS, CHUNK_BYTES, zero_chunk());
}

/* Lets the whole block read what has been fetched, and frees what it read before. */
DEVICE void await_boxes(void) {
    copies_commit();
    copies_wait(0);
    barrier();
}

/* A position of the target's box. One that does not exist has the place of one that does. */
struct position {
    int line, column;
    bool exists;
};

DEVICE struct position position_of(const struct halo_arguments *job, const struct row *row, int number) {
    const struct walk_axis *axes = job->walk.axes;
    struct position position;
    position.line = least(number, job->box_pixels - 1);
    position.column = take_digit(&position.line, job->target_box.width);
    position.exists = (number < job->box_pixels) &
                      (row->target_at[HEIGHT_AXIS] + position.line < axes[HEIGHT_AXIS].target_extent) &
                      (row->target_at[WIDTH_AXIS] + position.column < axes[WIDTH_AXIS].target_extent);
    return position;
}

DEVICE int position_address(const struct halo_box *box, struct position position) {
    return position.line * box->line_step + position.column * box->column_step;
}

/* ---- A source whose channels come in runs. stem.h has the other kind. ---- */

#if !STEM_CHANNELS

DEVICE void fetch_source_box(const struct halo_arguments *job, const struct window *window, int to) {
    fetch_box(&job->source_box, window, job->is_vector, to);
}

#define trim_fragment(fragment, slice) (fragment)

DEVICE int window_terms(const struct halo_arguments *job, const struct share *share) {
    return phase_taps(&share->phase) * job->walk.source_channels.value;
}

/* Of the run that starts at a term of one of the slab's groups, from its position's address. A run past the
 * last repeats that one. */
DEVICE int term_address(const struct halo_arguments *job, const struct share *share, int group, int term) {
    const struct walk *walk = &job->walk;
    int height = least(term, window_terms(job, share) - RUN);
    const int channel = group * walk->source_channels.value + take_digit(&height, walk->source_channels);
    const int width = take_digit(&height, share->phase.taps[WIDTH_AXIS]);
    return height * walk->axes[HEIGHT_AXIS].spacing.value * job->source_box.line_bytes +
           width * walk->axes[WIDTH_AXIS].spacing.value * job->source_box.pixel_bytes +
           channel * ELEMENT_BYTES;
}

#endif
#endif
