/* Adds up the parts of a split sum in a fixed order, and applies the epilogue. ELEMENT is the type of the
 * sums. */
#include "kernels/gpu/epilogue.h"

KERNEL(reduce, struct reduce_arguments, BLOCK_THREADS, 2) {
    const int team = 1 << arguments.team_shift;
    const int block_runs = BLOCK_THREADS >> arguments.team_shift;
    int line = (int)block_x() * block_runs + (thread_index() & (block_runs - 1));
    const bool exists = line < arguments.runs;
    const int channel = take_digit(&line, arguments.extents[TENSOR_AXES - 1]) * RUN;
    struct place from = {(index64)line * arguments.channels + channel, 1,
                         exists ? arguments.channels - channel : 0};

    struct kahan_run running = {run_of(0), run_of(0)};
    const int first_part = thread_index() * team / BLOCK_THREADS;
    from.offset += first_part * arguments.part_stride;
    for (int part = first_part; part < arguments.part_count; part += team) {
        kahan_add_run(&running, widen(load_chunk(arguments.parts, from, arguments.channels % RUN == 0)));
        from.offset += team * arguments.part_stride;
    }
    const struct run sum =
        team > 1 ? sum_over_threads(&running.total, BLOCK_THREADS, block_runs, team) : running.total;
    if (first_part > 0) return;

    const index64 stride = arguments.strides[TENSOR_AXES - 1];
    struct place to = {channel * stride, stride, from.count};
    UNROLL for (int a = TENSOR_AXES - 2; a >= 0; a--) to.offset +=
        take_digit(&line, arguments.extents[a]) * arguments.strides[a];
    const struct factors factors = load_factors(&arguments.epilogue, channel, to.count);
    finish(&arguments.epilogue, &factors, to, sum);
}
