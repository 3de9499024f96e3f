/* Writes each row's terms one after another, a run for each thread, with zeros after the last. */
#include "kernels/gpu/walk.h"

KERNEL(im2col, struct patch_arguments, BLOCK_THREADS, 4) {
    const struct walk *walk = &arguments.walk;
    const int item = (int)block_x() * BLOCK_THREADS + thread_index();
    if (item >= arguments.items) return;
    int number = item;
    const int first = take_digit(&number, arguments.runs) * RUN;
    const struct phase phase = phase_of(walk, false, 0);
    const struct row row = row_of(walk, &phase, number, 1, 1);
    const unsigned window = window_of(walk, &phase, &row);
    const int terms = phase_taps(&phase) * walk->source_channels.value;
    const char *source = element_address(arguments.from, row.source);

    struct chunk chunk = zero_chunk();
    if (arguments.is_vector) {
        const struct term term = term_of(walk, &phase, first);
        chunk = load_global(element_address(source, term.source), CHUNK_BYTES,
                            is_in_window(walk, window, term.tap));
    } else {
        UNROLL for (int i = 0; i < RUN; i++) {
            const struct term term = term_of(walk, &phase, first + i);
            const struct chunk one = load_global(element_address(source, term.source), ELEMENT_BYTES,
                                                 (first + i < terms) & is_in_window(walk, window, term.tap));
            chunk_move(&chunk, i, &one, 0);
        }
    }
    store_global((char *)arguments.epilogue.out + (index64)item * CHUNK_BYTES, CHUNK_BYTES, chunk);
}
