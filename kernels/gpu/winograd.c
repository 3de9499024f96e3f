/* The three transforms of F(4x4, 3x3) in f32, of which STAGE picks one. A thread has a run of channels, of a
 * tile or of the filter.
 *
 * The points are 0, A, -A, B, -B and infinity, which lose less accuracy than 1 and 2 do. Each transform along
 * an axis works out the even and the odd powers once for both signs. */
#include "kernels/gpu/epilogue.h"
#include "kernels/gpu/walk.h"

#define A 0.625F
#define B 1.5F

enum { POINTS = WINOGRAD_POINTS, OUTPUTS = WINOGRAD_OUTPUTS, TAPS = POINTS + 1 - OUTPUTS };

/* Each works in place, on one channel of a line whose runs lie `step` apart. */

DEVICE void transform_inputs(struct run *line, int step, int i) {
    real d[POINTS];
    UNROLL for (int p = 0; p < POINTS; p++) d[p] = line[p * step].values[i];
    const real even[] = {d[4] - B * B * d[2], d[4] - A * A * d[2]};
    const real odd[] = {A * (d[3] - B * B * d[1]), B * (d[3] - A * A * d[1])};
    line[0].values[i] = even[0] - A * A * (d[2] - B * B * d[0]);
    UNROLL for (int pair = 0; pair < 2; pair++) {
        line[(1 + 2 * pair) * step].values[i] = even[pair] + odd[pair];
        line[(2 + 2 * pair) * step].values[i] = even[pair] - odd[pair];
    }
    line[5 * step].values[i] = d[5] - B * B * d[3] - A * A * (d[3] - B * B * d[1]);
}

DEVICE void transform_taps(struct run *line, int step, int i) {
    real g[TAPS];
    UNROLL for (int t = 0; t < TAPS; t++) g[t] = line[t * step].values[i];
    const real even[] = {g[0] + A * A * g[2], g[0] + B * B * g[2]};
    const real odd[] = {A * g[1], B * g[1]};
    const real scales[] = {1 / (2 * A * A * (A * A - B * B)), 1 / (2 * B * B * (B * B - A * A))};
    line[0].values[i] = g[0] * (1 / (A * A * B * B));
    UNROLL for (int pair = 0; pair < 2; pair++) {
        line[(1 + 2 * pair) * step].values[i] = (even[pair] + odd[pair]) * scales[pair];
        line[(2 + 2 * pair) * step].values[i] = (even[pair] - odd[pair]) * scales[pair];
    }
    line[5 * step].values[i] = g[2];
}

DEVICE void transform_sums(struct run *line, int step, int i) {
    real m[POINTS];
    UNROLL for (int p = 0; p < POINTS; p++) m[p] = line[p * step].values[i];
    const real even[] = {m[1] + m[2], m[3] + m[4]};
    const real odd[] = {A * (m[1] - m[2]), B * (m[3] - m[4])};
    line[0].values[i] = m[0] + even[0] + even[1];
    line[step].values[i] = odd[0] + odd[1];
    line[2 * step].values[i] = A * A * even[0] + B * B * even[1];
    line[3 * step].values[i] = A * A * odd[0] + B * B * odd[1] + m[5];
}

/* What a thread works on. `offset` is that of its first sample. */
struct item {
    int channel, group, line;
    index64 offset;
};

DEVICE struct item item_of(const struct winograd_arguments *job, int number) {
    struct item item;
    item.channel = take_digit(&number, job->runs) * RUN;
    item.group = take_digit(&number, job->groups);
    item.line = number;
    item.offset = item.line * job->line_stride + item.group * job->group_stride + item.channel;
    return item;
}

DEVICE void store_samples(const struct winograd_arguments *job, struct item item, const struct run *samples) {
    UNROLL for (int s = 0; s < POINTS * POINTS; s++)
        store_vector(REAL, job->epilogue.out, item.offset + s * job->sample_stride, &samples[s]);
}

#if STAGE == WINOGRAD_SOURCE
DEVICE void load_tile(struct run *tile, const struct winograd_arguments *job, struct item item,
                      bool is_vector) {
    const struct walk *walk = &job->walk;
    const struct walk_axis *axes = walk->axes;
    const struct phase phase = phase_of(walk, walk->is_backward, 0);
    const struct row row = row_of(walk, &phase, job->first_row + item.line, OUTPUTS, OUTPUTS);
    const int channels = walk->source_channels.value;
    const index64 first = row.source + (item.group * channels + item.channel) * walk->source_channel;
    UNROLL for (int h = 0; h < POINTS; h++) UNROLL for (int w = 0; w < POINTS; w++) {
        const bool is_inside = row.exists & is_in_source(&axes[0], row.source_at[0]) &
                               is_in_source(&axes[1], row.source_at[1] + h) &
                               is_in_source(&axes[2], row.source_at[2] + w);
        const struct place place = {first + h * axes[1].source_stride + w * axes[2].source_stride,
                                    walk->source_channel, is_inside ? channels - item.channel : 0};
        tile[h * POINTS + w] = widen(load_chunk(job->from, place, is_vector));
    }
}

/* A tile past the last is zeros. */
DEVICE void transform(const struct winograd_arguments *job, struct item item) {
    struct run tile[POINTS * POINTS];
    if (job->is_vector)
        load_tile(tile, job, item, true);
    else
        load_tile(tile, job, item, false);
    UNROLL for (int i = 0; i < RUN; i++) {
        UNROLL for (int w = 0; w < POINTS; w++) transform_inputs(tile + w, POINTS, i);
        UNROLL for (int h = 0; h < POINTS; h++) transform_inputs(tile + h * POINTS, 1, i);
    }
    store_samples(job, item, tile);
}
#elif STAGE == WINOGRAD_FILTER
/* A line is a channel of the target. */
DEVICE void transform(const struct winograd_arguments *job, struct item item) {
    const struct walk *walk = &job->walk;
    const struct phase phase = phase_of(walk, walk->is_backward, 0);
    const index64 first = item.group * walk->filter_group + item.line * walk->filter_target +
                          item.channel * walk->filter_source + phase.filter_start;
    const int count = item.line < walk->target_channels ? walk->source_channels.value - item.channel : 0;
    struct run tile[POINTS * POINTS];
    UNROLL for (int h = 0; h < TAPS; h++) UNROLL for (int w = 0; w < TAPS; w++) {
        const struct place place = {first + h * phase.filter_steps[1] + w * phase.filter_steps[2],
                                    walk->filter_source, count};
        tile[h * POINTS + w] = load_run(job->filter_type, job->from, place);
    }
    UNROLL for (int i = 0; i < RUN; i++) {
        UNROLL for (int w = 0; w < TAPS; w++) transform_taps(tile + w, POINTS, i);
        UNROLL for (int h = 0; h < POINTS; h++) transform_taps(tile + h * POINTS, 1, i);
    }
    store_samples(job, item, tile);
}
#else
DEVICE void transform(const struct winograd_arguments *job, struct item item) {
    const struct walk *walk = &job->walk;
    const struct walk_axis *axes = walk->axes;
    const struct phase phase = phase_of(walk, walk->is_backward, 0);
    const struct row row = row_of(walk, &phase, job->first_row + item.line, OUTPUTS, OUTPUTS);
    if (!row.exists) return;
    struct run tile[POINTS * POINTS];
    UNROLL for (int s = 0; s < POINTS * POINTS; s++) tile[s] = widen(
        load_global(element_address(job->from, item.offset + s * job->sample_stride), CHUNK_BYTES, true));
    UNROLL for (int i = 0; i < RUN; i++) {
        UNROLL for (int w = 0; w < POINTS; w++) transform_sums(tile + w, POINTS, i);
        UNROLL for (int h = 0; h < OUTPUTS; h++) transform_sums(tile + h * POINTS, 1, i);
    }

    const int channel = item.group * walk->target_channels + item.channel;
    struct place place = {row.target + channel * walk->target_channel, walk->target_channel,
                          walk->target_channels - item.channel};
    const struct factors factors = load_factors(&job->epilogue, channel, place.count);
    const int heights = least(axes[1].target_extent - row.target_at[1], OUTPUTS);
    NO_UNROLL for (int h = 0; h < heights; h++, place.offset += axes[1].target_stride) {
        finish_strip(&job->epilogue, &factors, place, axes[2].target_stride, tile, OUTPUTS,
                     axes[2].target_extent - row.target_at[2]);
        UNROLL for (int s = 0; s < (OUTPUTS - 1) * POINTS; s++) tile[s] = tile[s + POINTS];
    }
}
#endif

KERNEL(winograd, struct winograd_arguments, WINOGRAD_THREADS, 2) {
    const int number = (int)block_x() * WINOGRAD_THREADS + thread_index();
    if (number < arguments.items) transform(&arguments, item_of(&arguments, number));
}
