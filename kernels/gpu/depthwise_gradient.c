/* A part of a depthwise layer's filter gradient. A thread sums one piece of the filter over its share of the
 * block's strips, and threads with the other pieces read the same strips at the same time. The parts are
 * (part, tap, channel). */
#include "kernels/gpu/strip.h"

/* An input that only a position past the strip's end would meet may be NaN, so those positions are left out.
 */
DEVICE void add_strip(struct run *sums, const struct depthwise_arguments *job, const struct row *row,
                      int channel, const int *tap) {
    const struct walk *walk = &job->walk;
    const int count = job->channels - channel;
    const int length = strip_length(walk, row);
    const struct place source = {channel * walk->source_channel, walk->source_channel, count};
    const struct piece piece = load_piece(job->source, walk, source, row, tap[0], tap[1], tap[2]);
    const char *target = element_address(job->other, row->target + channel * walk->target_channel);
    struct chunk gradients[STRIP];
    UNROLL for (int i = 0; i < STRIP; i++) {
        const struct place place = {i * (near_offset)walk->axes[WIDTH_AXIS].target_stride,
                                    walk->target_channel, i < length ? (IS_VECTOR ? RUN : count) : 0};
        gradients[i] = load_chunk(target, place, IS_VECTOR);
    }

    struct run inputs[PIECE_INPUTS];
    UNROLL for (int i = 0; i < PIECE_INPUTS; i++) inputs[i] = widen(piece.inputs[i]);
    UNROLL for (int i = 0; i < STRIP; i++) {
        if (i >= length) break;
        const struct run gradient = widen(gradients[i]);
        UNROLL for (int j = 0; j < PIECE; j++) add_products(&sums[j], &inputs[i * STEP + j], &gradient);
    }
}

KERNEL(depthwise_gradient, struct depthwise_arguments, DEPTHWISE_THREADS, RESIDENT) {
    const struct walk *walk = &arguments.walk;
    const struct phase phase = phase_of(walk, false, 0);
    int part = (int)block_x();
    int worker = thread_index();
    const int lane = take_digit(&worker, arguments.lanes);
    const int channel = (take_digit(&part, arguments.slabs) * arguments.lanes.value + lane) * RUN;
    int line = take_digit(&part, arguments.piece_groups) * arguments.pieces.value;
    line += take_digit(&worker, arguments.pieces);
    const int width = take_digit(&line, arguments.line_pieces) * PIECE;
    int depth = line;
    const int height = take_digit(&depth, phase.taps[1]);
    const int tap[SPATIAL_AXES] = {depth, height, width};
    const bool has_work = channel < arguments.channels && depth < phase.taps[0].value;

    struct run sums[PIECE];
    UNROLL for (int j = 0; j < PIECE; j++) sums[j] = run_of(0);
    const int first = part * arguments.block_rows;
    const int end =
        has_work && worker < arguments.workers ? least(first + arguments.block_rows, walk->rows) : 0;
    NO_UNROLL for (int number = first + worker; number < end; number += arguments.workers) {
        const struct row row = row_of(walk, &phase, number, 1, STRIP);
        if (is_line_inside(walk, &row, depth, height)) add_strip(sums, &arguments, &row, channel, tap);
    }

    const int widths = phase.taps[WIDTH_AXIS].value;
    UNROLL for (int j = 0; j < PIECE; j++) {
        if (j > 0) barrier();
        const struct run sum = sum_over_threads(
            &sums[j], DEPTHWISE_THREADS, arguments.lanes.value * arguments.pieces.value, arguments.workers);
        const index64 row = (index64)part * phase_taps(&phase) + line * widths + width + j;
        const struct place to = {row * arguments.channels + channel, 1, arguments.channels - channel};
        if (worker == 0 && has_work && width + j < widths)
            store_run(REAL, arguments.epilogue.out, to, IS_VECTOR, &sum);
    }
}
