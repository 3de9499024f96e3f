/* How the planar solvers cut y into boxes, and what a worker keeps in its cache for one.
 *
 * The part of x that a box reads is staged, a channel after another, in the type of the sums and with zeros
 * for the padding. Along each axis the stage has one copy for each phase of the stride, so that every tap
 * finds the inputs of neighbouring outputs side by side. Where a copy for each tap is smaller, as under a
 * large dilation, it has those. y is used where it lies if it has that type and contiguous lines, and is
 * otherwise staged too. */
#ifndef CONVOY_SOLVERS_CPU_PLANAR_BOXES_H
#define CONVOY_SOLVERS_CPU_PLANAR_BOXES_H

#include "solvers/cpu/engine/box.h"
#include "solvers/cpu/engine/common.h"

enum { BOX_AXES = 1 + AXES, BOX_WIDTH = AXES }; /* the batch comes first */

struct planar_axis {
    struct axis axis;
    int64_t x_step, y_step; /* in the tensors */
    int64_t size, count;    /* of the boxes */

    /* Tap t is in copy t % copies, and t / copies shifts further on. A copy is `halo` longer than the box. */
    int64_t copies, shift, halo;
    int64_t copy_step, x_stage_step;
    int64_t y_stage_step; /* y_step if y is not staged */
};

/* What a solver does with the boxes, from which their shape follows. */
struct box_use {
    int64_t channels, rows;     /* of one group's x and y, that are worked on together */
    int64_t x_passes, y_passes; /* how many times each is staged */
    double cycles_per_vector;   /* of pixels, for all channels */
    double cycles_per_run, cycles_per_box;
    int64_t most_bytes; /* of the stages */
    int64_t most_vectors;
    bool reads_x_in_place; /* only if planar_reaches_x */
};

struct planar_boxes {
    const struct cpu_kernels *kernels;
    const struct planar_kernels *planar;
    enum convoy_dtype type;
    struct box_use use;
    int64_t groups; /* that are staged together; 1 unless `use` has all of a group */
    bool stages_y;
    bool copies_each_tap; /* along the width, which lets a vector go on from one line to the next */
    struct planar_axis axes[BOX_AXES];

    int64_t count, pixels;
    int64_t x_pitch, y_pitch;                  /* from channel to channel, in a stage or else in the tensor */
    int64_t run_length;                        /* in a whole box */
    size_t y_offset, runs_offset, worker_size; /* in bytes */
    double cycles;                             /* of the whole problem */
};

/* One box, in one worker's scratch. */
struct planar_box {
    struct range outputs[BOX_AXES];
    void *x_stage, *y_stage;
    struct pixel_run *runs;
    int64_t run_count;
    int64_t x_offset, y_offset; /* of its first pixel, in a tensor that is not staged */
};

/* Why a planar solver of one pass cannot take a problem, or null. */
const char *planar_unsuited(const struct context *context, const struct problem *problem,
                            enum convoy_pass pass);

/* Whether a tensor could be used where it lies. x must be long lines that the filter does not mix. */
bool planar_reaches_x(const struct problem *problem);
bool planar_reaches_y(const struct problem *problem);

/* The boxes that cost least, of those that fit. */
struct planar_boxes planar_boxes_of(const struct context *context, const struct problem *problem,
                                    struct box_use use);

/* Makes them smaller. False if they are single pixels. */
bool planar_boxes_shrink(struct planar_boxes *boxes, const struct problem *problem);

/* Where each step of a filter starts in the stage, for `use.channels` channels with all their taps. */
size_t planar_offsets_size(const struct planar_boxes *boxes, const struct problem *problem);
void planar_list_offsets(const struct planar_boxes *boxes, int32_t *offsets);

/* Lists a box's pixels in runs of `longest` at most, and writes its padding, which all channels share. */
struct planar_box planar_box_open(const struct planar_boxes *boxes, int64_t index, int64_t longest,
                                  void *scratch);

/* Channels are counted through all groups. Returns where the kernels find them. */
const void *planar_stage_x(const struct planar_boxes *boxes, const struct problem *problem,
                           const struct planar_box *box, const void *x, struct range channels);

/* What moves between y, or a residual, and its stage. */
struct box planar_box_of_y(const struct planar_boxes *boxes, const struct problem *problem,
                           const struct planar_box *box, struct range channels);

/* Lists what planar_stage_x will read for the box of an index, if the lines of x are contiguous. */
void planar_read_ahead(const struct planar_boxes *boxes, const struct problem *problem, int64_t index,
                       const void *x, struct range channels, struct readahead *ahead);

/* The channels of `groups`, if `within` is all of a group's `each`, or else that part of its one group. */
static inline struct range planar_channels(struct range groups, int64_t each, struct range within) {
    return (struct range){groups.begin * each + within.begin, (groups.end - 1) * each + within.end};
}

#endif
