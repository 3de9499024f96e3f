/* A depthwise layer's forward pass, or its backward data. A block has a slab of the channels and one phase.
 * It keeps their weights in shared memory, widened, and works through its share of the strips. */
#include "kernels/gpu/strip.h"

/* A line of taps is summed by itself, where the sums have no more bits than the inputs. */
enum { FOLDS = ELEMENT == TYPE_F32 };

/* The runs of a tap lie side by side, a chunk at a time, so that a warp's loads meet in no bank. */
DEVICE int weight_address(int tap, int lanes, int lane, int element) {
    const int chunk = (tap * (RUN / CHUNK_REALS) + element / CHUNK_REALS) * lanes + lane;
    return chunk * CHUNK_BYTES + element % CHUNK_REALS * REAL_BYTES;
}

DEVICE void stage_weights(const struct depthwise_arguments *job, const struct phase *phase,
                          int first_channel) {
    const int lanes = job->lanes.value;
    const int count = phase_taps(phase) * lanes * RUN;
    UNROLL_SOME for (int i = thread_index(); i < count; i += DEPTHWISE_THREADS) {
        int tap = i / RUN;
        const int lane = take_digit(&tap, job->lanes);
        const int channel = least(first_channel + lane * RUN + i % RUN, job->channels - 1);
        const index64 offset = channel * job->walk.filter_group + phase->filter_start +
                               term_at(&job->walk, phase, tap, 0).filter;
        const real weight = load_real(job->filter_type, job->other, offset);
        store_shared_reals(weight_address(tap, lanes, lane, i % RUN), &weight, 1);
    }
    barrier();
}

/* `weights` is the address of the first tap's, of which `taps` exist. */
DEVICE void multiply_piece(struct run *sums, const struct piece *piece, int weights, int lanes, int taps) {
    struct run inputs[PIECE_INPUTS];
    UNROLL for (int i = 0; i < PIECE_INPUTS; i++) inputs[i] = widen(piece->inputs[i]);
    UNROLL for (int tap = 0; tap < PIECE; tap++) {
        if (tap >= taps) break;
        const struct run weight =
            load_shared_run(weights + weight_address(tap, lanes, 0, 0), lanes * CHUNK_BYTES);
        UNROLL for (int i = 0; i < STRIP; i++) add_products(&sums[i], &inputs[i * STEP + tap], &weight);
    }
}

DEVICE void sum_strip(struct run *sums, const struct depthwise_arguments *job, const struct phase *phase,
                      const struct row *row, struct place channels, int lane) {
    const int lanes = job->lanes.value;
    const int heights = phase->taps[1].value;
    const int widths = phase->taps[WIDTH_AXIS].value;
    NO_UNROLL for (int depth = 0; depth < phase->taps[0].value; depth++) {
        NO_UNROLL for (int height = 0; height < heights; height++) {
            if (!is_line_inside(&job->walk, row, depth, height)) continue;
            struct run line[STRIP];
            UNROLL for (int i = 0; i < STRIP; i++) line[i] = FOLDS ? run_of(0) : sums[i];
            NO_UNROLL for (int width = 0; width < widths; width += PIECE) {
                const struct piece piece =
                    load_piece(job->source, &job->walk, channels, row, depth, height, width);
                const int tap = (depth * heights + height) * widths + width;
                multiply_piece(line, &piece, weight_address(tap, lanes, lane, 0), lanes, widths - width);
            }
            UNROLL for (int i = 0; i < STRIP; i++) {
                if (FOLDS) add_run(&line[i], sums[i]);
                sums[i] = line[i];
            }
        }
    }
}

KERNEL(depthwise, struct depthwise_arguments, DEPTHWISE_THREADS, RESIDENT) {
    const struct walk *walk = &arguments.walk;
    int block = (int)block_x();
    const int first_channel = take_digit(&block, arguments.slabs) * arguments.lanes.value * RUN;
    const struct phase phase = phase_of(walk, walk->is_backward, take_digit(&block, walk->phases));
    stage_weights(&arguments, &phase, first_channel);

    int worker = thread_index();
    const int lane = take_digit(&worker, arguments.lanes);
    const int channel = first_channel + lane * RUN;
    const int count = arguments.channels - channel;
    if (count <= 0 || worker >= arguments.workers) return;
    const struct place source = {channel * walk->source_channel, walk->source_channel, count};
    const struct walk_axis *width = &walk->axes[WIDTH_AXIS];
    const int first = block * arguments.block_rows;
    const int end = least(first + arguments.block_rows, walk->rows);
    NO_UNROLL for (int number = first + worker; number < end; number += arguments.workers) {
        const struct row row = row_of(walk, &phase, number, 1, STRIP);
        if (!row.exists) continue;
        struct run sums[STRIP];
        UNROLL for (int i = 0; i < STRIP; i++) sums[i] = run_of(0);
        sum_strip(sums, &arguments, &phase, &row, source, lane);
        const struct factors factors = load_factors(&arguments.epilogue, channel, count);
        const struct place target = {row.target + channel * walk->target_channel, walk->target_channel,
                                     count};
        finish_strip(&arguments.epilogue, &factors, target, width->phases.value * width->target_stride, sums,
                     STRIP, strip_length(walk, &row));
    }
}
