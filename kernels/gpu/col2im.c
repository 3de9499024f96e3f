/* The adjoint of im2col.c: each run of x adds up its places in the patches, in a fixed order. The walk is
 * that of backward data, and its filter's offsets are those within a patch. ELEMENT is the type of the sums.
 */
#include "kernels/gpu/epilogue.h"
#include "kernels/gpu/walk.h"

KERNEL(col2im, struct patch_arguments, BLOCK_THREADS, 2) {
    const struct walk *walk = &arguments.walk;
    int number = (int)block_x() * BLOCK_THREADS + thread_index();
    if (number >= arguments.items) return;
    const int channel = take_digit(&number, arguments.runs) * RUN;
    const struct phase phase = phase_of(walk, true, take_digit(&number, walk->phases));
    const struct row row = row_of(walk, &phase, number, 1, 1);
    if (!row.exists) return;
    const unsigned window = window_of(walk, &phase, &row);
    const int count = walk->target_channels - channel;

    struct kahan_run running = {run_of(0), run_of(0)};
    for (int tap = 0; tap < phase_taps(&phase); tap++) {
        const struct term term = term_at(walk, &phase, tap, 0);
        const struct place from = {row.source + term.source + phase.filter_start + term.filter + channel, 1,
                                   is_in_window(walk, window, term.tap) ? count : 0};
        kahan_add_run(&running, widen(load_chunk(arguments.from, from, walk->target_channels % RUN == 0)));
    }
    const struct factors factors = load_factors(&arguments.epilogue, channel, count);
    const struct place to = {row.target + channel * walk->target_channel, walk->target_channel, count};
    finish(&arguments.epilogue, &factors, to, running.total);
}
