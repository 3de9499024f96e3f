/* Finding one's way in a `struct walk`: its phases, its rows, and the terms of a row's sum. */
#ifndef CONVOY_KERNELS_GPU_WALK_H
#define CONVOY_KERNELS_GPU_WALK_H

#include "kernels/gpu/elements.h"

/* Unless the option HAS_LONG_STRIDES is set, the offset of every element fits 32 bits. */
#if HAS_LONG_STRIDES
typedef index64 near_offset;
DEVICE index64 near_sum(index64 a, index64 b) { return a + b; }
#else
typedef int near_offset;
/* It wraps, which keeps the compiler from widening both terms first. */
DEVICE int near_sum(int a, int b) { return (int)((unsigned)a + (unsigned)b); }
#endif

DEVICE const char *near_address(const void *tensor, near_offset a, near_offset b) {
    return element_address(tensor, near_sum(a, b));
}

enum { WIDTH_AXIS = SPATIAL_AXES - 1 };

/* A phase's taps run forward through the source, and so for backward data backward through the filter. */
struct phase {
    struct divisor taps[SPATIAL_AXES]; /* a value may be 0 */
    int origin[SPATIAL_AXES];          /* of row 0's window */
    int first[SPATIAL_AXES];           /* row 0's position in the target */
    near_offset filter_start, filter_steps[SPATIAL_AXES];
};

DEVICE struct phase phase_of(const struct walk *walk, bool is_backward, int number) {
    struct phase phase;
    phase.filter_start = 0;
    UNROLL for (int a = WIDTH_AXIS; a >= 0; a--) {
        const struct walk_axis *axis = &walk->axes[a];
        phase.taps[a] = axis->taps[0];
        phase.origin[a] = axis->origin;
        phase.first[a] = 0;
        phase.filter_steps[a] = (near_offset)axis->filter_stride;
        if (!is_backward) continue;

        /* If the stride and the dilation have a common factor, most phases miss every tap. */
        int miss = take_digit(&number, axis->phases);
        const int first_tap = take_digit(&miss, axis->tap_step);
        if (first_tap >= axis->long_phases) phase.taps[a] = axis->taps[1];
        if (miss > 0) phase.taps[a].value = 0;
        const int last_tap = first_tap + most(phase.taps[a].value - 1, 0) * axis->tap_step.value;
        int reach = last_tap * axis->dilation + miss + axis->remainder;
        phase.first[a] = take_digit(&reach, axis->phases);
        phase.origin[a] -= reach;
        phase.filter_start += last_tap * phase.filter_steps[a];
        phase.filter_steps[a] *= -axis->tap_step.value;
    }
    return phase;
}

DEVICE int phase_taps(const struct phase *phase) {
    return phase->taps[0].value * phase->taps[1].value * phase->taps[2].value;
}

/* Along the width, a row may stand for a strip of `strip` positions. All is that of the first. */
struct row {
    int source_at[SPATIAL_AXES], target_at[SPATIAL_AXES];
    near_offset source, target; /* offsets; the window may start outside the source */
    bool exists;
};

DEVICE struct row row_of(const struct walk *walk, const struct phase *phase, int number, int strip_height,
                         int strip_width) {
    struct row row;
    row.source = row.target = 0;
    row.exists = number < walk->rows;
    UNROLL for (int a = WIDTH_AXIS; a >= 0; a--) {
        const struct walk_axis *axis = &walk->axes[a];
        const int at = take_digit(&number, axis->rows) * (a == WIDTH_AXIS ? strip_width
                                                          : a             ? strip_height
                                                                          : 1);
        row.source_at[a] = phase->origin[a] + at * axis->step;
        row.target_at[a] = phase->first[a] + at * axis->phases.value;
        row.source += row.source_at[a] * (near_offset)axis->source_stride;
        row.target += row.target_at[a] * (near_offset)axis->target_stride;
        row.exists &= row.target_at[a] < axis->target_extent;
    }
    row.source += number * (near_offset)walk->source_batch;
    row.target += number * (near_offset)walk->target_batch;
    return row;
}

DEVICE bool is_in_source(const struct walk_axis *axis, int position) {
    return (unsigned)position < (unsigned)axis->source_extent;
}

/* A window says which of a row's taps fall inside the source, in a form that tests all three axes with one
 * addition. Each axis has a field in either half of the word, from the bit `window_unit` to a guard bit G.
 * The lower holds G - (the first tap inside), and the upper G + (the last). A tap adds its number to the one
 * and takes it from the other, so it is inside if all guard bits are then set. A window of 0 has no tap
 * inside. */
DEVICE unsigned window_of(const struct walk *walk, const struct phase *phase, const struct row *row) {
    unsigned window = walk->window_guards;
    UNROLL for (int a = 0; a < SPATIAL_AXES; a++) {
        const struct walk_axis *axis = &walk->axes[a];
        const int round_up = axis->spacing.value - 1;
        const int first = divide(most(-row->source_at[a], 0) + round_up, axis->spacing);
        const int end = divide(most(axis->source_extent - row->source_at[a], 0) + round_up, axis->spacing);
        const int taps = phase->taps[a].value;
        window +=
            (((unsigned)least(end, taps) - 1) * 0x10000 - (unsigned)least(first, taps)) * axis->window_unit;
    }
    return row->exists ? window : 0;
}

/* A tap and a channel of the source, as offsets from a row's first. */
struct term {
    near_offset source, filter;
    unsigned tap; /* to add to a window */
};

DEVICE struct term term_at(const struct walk *walk, const struct phase *phase, int number, int channel) {
    struct term term = {channel * (near_offset)walk->source_channel,
                        channel * (near_offset)walk->filter_source, 0};
    UNROLL for (int a = WIDTH_AXIS; a >= 0; a--) {
        const struct walk_axis *axis = &walk->axes[a];
        const int tap = a > 0 ? take_digit(&number, phase->taps[a]) : number;
        term.source += tap * (axis->spacing.value * (near_offset)axis->source_stride);
        term.filter += tap * phase->filter_steps[a];
        term.tap += (unsigned)tap * (axis->window_unit - (axis->window_unit << 16));
    }
    return term;
}

/* Terms count through the channels first. */
DEVICE struct term term_of(const struct walk *walk, const struct phase *phase, int number) {
    const int channel = take_digit(&number, walk->source_channels);
    return term_at(walk, phase, number, channel);
}

DEVICE bool is_in_window(const struct walk *walk, unsigned window, unsigned tap) {
    return (~(window + tap) & walk->window_guards) == 0;
}

#endif
