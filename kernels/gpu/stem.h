/* The halo kernels' source in a first layer, which has a stride, and too few channels for a run.
 *
 * With the option STEM_CHANNELS, a pixel is filled up with zeros to so many channels in shared memory, 4
 * or 8. A chunk then holds the next two taps along the width, or one, and LINE_RUNS chunks hold a line of the
 * filter. HAS_ODD_TAPS says that the last of those has a pixel too many. */
#ifndef CONVOY_KERNELS_GPU_STEM_H
#define CONVOY_KERNELS_GPU_STEM_H

#include "kernels/gpu/box.h"

#if STEM_CHANNELS

enum { CHUNK_PIXELS = RUN / STEM_CHANNELS };

DEVICE int window_terms(const struct halo_arguments *job, const struct share *share) {
    (void)job;
    return share->phase.taps[HEIGHT_AXIS].value * LINE_RUNS * RUN;
}

DEVICE int term_address(const struct halo_arguments *job, const struct share *share, int group, int term) {
    (void)group;
    const struct walk_axis *axes = job->walk.axes;
    const int run = least(term, window_terms(job, share) - RUN) / RUN;
    return run / LINE_RUNS * axes[HEIGHT_AXIS].spacing.value * job->source_box.line_bytes +
           run % LINE_RUNS * axes[WIDTH_AXIS].spacing.value * CHUNK_BYTES;
}

/* The term's number among the filter's own taps and channels, or -1 if it is only filling. */
DEVICE int own_term(const struct halo_arguments *job, const struct share *share, int term) {
    const int width = share->phase.taps[WIDTH_AXIS].value, channels = job->walk.source_channels.value;
    const int tap = term % (LINE_RUNS * RUN) / STEM_CHANNELS, channel = term % STEM_CHANNELS;
    const bool exists = term < window_terms(job, share) && tap < width && channel < channels;
    return exists ? (term / (LINE_RUNS * RUN) * width + tap) * channels + channel : -1;
}

DEVICE void fetch_source_box(const struct halo_arguments *job, const struct window *window, int to) {
    const struct halo_box *box = &job->source_box;
    UNROLL_SOME for (int i = thread_index(); i < box->chunks; i += THREADS) {
        int line = i;
        const int first = take_digit(&line, box->width) * CHUNK_PIXELS;
        struct chunk chunk = zero_chunk();
        UNROLL for (int e = 0; e < RUN; e++) {
            const int column = first + e / STEM_CHANNELS, channel = e % STEM_CHANNELS;
            const near_offset offset = line * window->height_stride + column * window->width_stride +
                                       channel * (near_offset)job->walk.source_channel;
            const struct chunk one =
                load_global(near_address(window->tensor, window->first, offset), ELEMENT_BYTES,
                            is_in_box(window, line, column) & (channel < job->walk.source_channels.value));
            chunk_move(&chunk, e, &one, 0);
        }
        store_shared(to + line * box->line_bytes + first / CHUNK_PIXELS * CHUNK_BYTES, CHUNK_BYTES, chunk);
    }
}

/* Clears the pixel too many in a slice of the source, since a weight of 0 would not cancel its NaN. */
DEVICE struct chunk trim_fragment(struct chunk fragment, int slice) {
    UNROLL for (int i = 0; i < 4; i++) if (HAS_ODD_TAPS && (2 * slice + i / 2) % LINE_RUNS == LINE_RUNS - 1 &&
                                           lane_index() % 4 >= 2) fragment.words[i] = 0;
    return fragment;
}

#endif
#endif
