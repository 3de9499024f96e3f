/* The warpgroup of wgmma_gemm.c that fills the ring. One of its threads asks TMA for boxes. With the option
 * GATHERS, for tensors that are not aligned, all of them fetch the same boxes an element at a time. */
#ifndef CONVOY_KERNELS_GPU_PRODUCER_H
#define CONVOY_KERNELS_GPU_PRODUCER_H

#include "kernels/gpu/ring.h"

enum { FROM_SOURCE, FROM_TARGET, FROM_FILTER };

/* Lines of neighbouring channels: of pixels, which are rows of the walk, or of the filter's channels of y. */
struct box {
    int tensor, lines; /* literals, like the next */
    bool is_transposed;
    int to, first_line;
    struct strip strip;
};

/* Among all of the filter's. */
DEVICE int filter_tap(const struct walk *walk, const struct task *task, int tap) {
    return task->phase.filter_start + term_at(walk, &task->phase, tap, 0).filter;
}

#if GATHERS

DEVICE struct place gathered_place(const struct wgmma_shape *shape, const struct task *task, struct box box,
                                   int line, int channel) {
    const struct walk *walk = &shape->walk;
    const int sources = walk->source_channels.value, targets = walk->target_channels;
    if (box.tensor == FROM_FILTER) {
        const bool is_forward = PASS == PASS_FORWARD;
        const struct place place = {
            task->group * walk->filter_group + filter_tap(walk, task, box.strip.tap) * shape->tap_stride +
                line * (is_forward ? walk->filter_target : walk->filter_source) + channel,
            1, line < (is_forward ? targets : sources) ? (is_forward ? sources : targets) - channel : 0};
        return place;
    }
    const struct row row = row_of(walk, &task->phase, line, 1, 1);
    const struct term term = term_at(walk, &task->phase, box.strip.tap, task->group * sources + channel);
    const bool is_inside = is_in_window(walk, window_of(walk, &task->phase, &row), term.tap);
    const struct place source = {near_sum(row.source, term.source), 1, is_inside ? sources - channel : 0};
    const struct place target = {row.target + task->group * targets + channel, 1,
                                 row.exists ? targets - channel : 0};
    return box.tensor == FROM_SOURCE ? source : target;
}

DEVICE void fetch_box(const struct wgmma_arguments *job, const struct task *task, struct box box,
                      int filled) {
    (void)filled;
    const int runs = LINE_BYTES / CHUNK_BYTES;
    NO_UNROLL for (int i = thread_index(); i < box.lines * runs; i += GROUP_WARPS * WARP) {
        const int line = i / runs, first = i % runs * RUN;
        const struct chunk chunk = load_chunk(
            box.tensor == FROM_SOURCE ? job->source : job->other,
            gathered_place(&job->shape, task, box, box.first_line + line, box.strip.channel + first), false);
#if ELEMENT == TYPE_F32
        UNROLL for (int e = 0; e < RUN; e++) {
            const struct chunk one = {{tf32_to_even(word_to_float(chunk.words[e])), 0, 0, 0}};
            const int offset = box.is_transposed ? line_offset(first + e, line * ELEMENT_BYTES)
                                                 : line_offset(line, (first + e) * ELEMENT_BYTES);
            store_shared(box.to + offset, ELEMENT_BYTES, one);
        }
#else
        store_shared(box.to + line_offset(line, first * ELEMENT_BYTES), CHUNK_BYTES, chunk);
#endif
    }
}

#else

/* The blocks of a cluster share the columns. */
DEVICE void fetch_box(const struct wgmma_arguments *job, const struct task *task, struct box box,
                      int filled) {
    const struct walk *walk = &job->shape.walk;
    const bool is_source = box.tensor == FROM_SOURCE;
    const struct tensor_map *map = is_source ? &job->source_map : &job->other_map;
    const int ranks = is_source || CLUSTER == 1 ? 0 : (1 << CLUSTER) - 1;
    if (box.tensor == FROM_FILTER) {
        const int at[] = {box.strip.channel, filter_tap(walk, task, box.strip.tap), box.first_line,
                          task->group};
        box_start(box.to, map, filled, ranks, at);
        return;
    }
    const int channels = is_source ? walk->source_channels.value : walk->target_channels;
    int at[2 + SPATIAL_AXES] = {task->group * channels + box.strip.channel, 0, 0, 0, 0};
    int offsets[SPATIAL_AXES] = {0, 0, 0};
    UNROLL for (int i = 0; i < MAP_AXES; i++) {
        const int a = WIDTH_AXIS - i, corner = job->shape.corner[a];
        at[1 + i] = take_digit(&box.first_line, walk->axes[a].rows);
        if (!is_source) continue;
        at[1 + i] = corner + at[1 + i] * walk->axes[a].step;
        offsets[i] = task->phase.origin[a] - corner +
                     take_digit(&box.strip.tap, task->phase.taps[a]) * walk->axes[a].spacing.value;
    }
    at[1 + SPATIAL_AXES] = box.first_line;
    pixels_start(box.to, map, filled, ranks, MAP_AXES, at, offsets);
}

#endif

#if GATHERS
#define UNROLL_BOXES NO_UNROLL
#else
#define UNROLL_BOXES UNROLL
#endif

/* In the filter's gradient, a strip past the last repeats that one, and its sums are not written. */
DEVICE void fetch_rows(const struct wgmma_arguments *job, const struct task *task, int step, int to,
                       int filled) {
    const struct wgmma_shape *shape = &job->shape;
    if (PASS != PASS_FILTER) {
        const struct box box = {FROM_SOURCE, ROWS, false, to, task->first_row, strip_of(shape, step)};
        fetch_box(job, task, box, filled);
        return;
    }
    const int last = phase_taps(&task->phase) * shape->strips.value - 1;
    UNROLL_BOXES for (int i = 0; i < ROWS / STEP_TERMS; i++) {
        const struct box box = {FROM_SOURCE,
                                STEP_TERMS,
                                true,
                                to + i * PANEL_BYTES,
                                step * STEP_TERMS,
                                strip_of(shape, least(task->first_row / STEP_TERMS + i, last))};
        fetch_box(job, task, box, filled);
    }
}

DEVICE void fetch_columns(const struct wgmma_arguments *job, const struct task *task, int step, int to,
                          int filled) {
    const int share = COLUMNS / CLUSTER, first = own_rank() * share;
    const struct strip terms = strip_of(&job->shape, step);
    if (PASS == PASS_FORWARD) {
        const struct box box = {
            FROM_FILTER, share, false, to + first * LINE_BYTES, task->first_column + first, terms};
        fetch_box(job, task, box, filled);
    }
    UNROLL_BOXES for (int i = 0; PASS != PASS_FORWARD && i < share; i += STEP_TERMS) {
        const struct box box = {PASS == PASS_DATA ? FROM_FILTER : FROM_TARGET,
                                STEP_TERMS,
                                true,
                                to + (first + i) * LINE_BYTES,
                                PASS == PASS_DATA ? terms.channel : step * STEP_TERMS,
                                {PASS == PASS_DATA ? terms.tap : 0, task->first_column + first + i}};
        fetch_box(job, task, box, filled);
    }
}

/* Tells those who wait that this warp's stores are done. */
DEVICE void hand_over(int mbarrier) {
    proxy_fence();
    warp_barrier();
    if (lane_index() == 0) mbarrier_arrive(mbarrier);
}

DEVICE void fill_stage(const struct wgmma_arguments *job, const struct task *task, int step,
                       struct cursor cursor) {
    const int to = cursor.stage * STAGE_BYTES, filled = mbarrier_of(FILLED, cursor.stage);
    mbarrier_wait(mbarrier_of(EMPTY, cursor.stage), cursor.parity ^ 1);
    if (GATHERS || is_elected()) {
        if (!GATHERS) mbarrier_arrive_expecting(filled, STAGE_BYTES);
        fetch_rows(job, task, step, to, filled);
        fetch_columns(job, task, step, to + ROWS * LINE_BYTES, filled);
    }
    if (GATHERS) hand_over(filled);
}

/* A lane has two squares of four by four. They lie on diagonals, so that neither access meets in a bank. Each
 * address differs from the first in literal bits, or the compiler would keep them all, and spill. */
DEVICE void transpose_panel(int panel) {
    const int across = lane_index() % 8, down = across ^ lane_index() / 8;
    const int from = panel + line_offset(4 * down, across * CHUNK_BYTES),
              to = panel + line_offset(4 * across, down * CHUNK_BYTES);
    struct chunk squares[2][4];
    UNROLL for (int i = 0; i < 2; i++) UNROLL for (int line = 0; line < 4; line++) squares[i][line] =
        load_shared(from ^ line_offset(16 * i + line, 0), CHUNK_BYTES);
    warp_barrier();
    UNROLL for (int i = 0; i < 2; i++) UNROLL for (int line = 0; line < 4; line++) {
        struct chunk chunk;
        UNROLL for (int e = 0; e < 4; e++) chunk.words[e] = squares[i][e].words[line];
        store_shared(to ^ line_offset(line, 4 * i * CHUNK_BYTES), CHUNK_BYTES, chunk);
    }
}

DEVICE void transpose_stage(int warp, struct cursor cursor) {
    mbarrier_wait(mbarrier_of(FILLED, cursor.stage), cursor.parity);
    NO_UNROLL for (int at = (PASS == PASS_FILTER ? 0 : ROWS * LINE_BYTES) + (warp - 1) * PANEL_BYTES;
                   at < STAGE_BYTES; at += (GROUP_WARPS - 1) * PANEL_BYTES)
        transpose_panel(cursor.stage * STAGE_BYTES + at);
    hand_over(mbarrier_of(READY, cursor.stage));
}

DEVICE void produce(const struct wgmma_arguments *job, int warp, bool transposes) {
    struct cursor cursor = {0, 0};
    NO_UNROLL for (int number = first_task(); number < job->shape.tasks; number += job->shape.clusters) {
        const struct task task = task_of(&job->shape, number);
        NO_UNROLL for (int step = task.first_step; step < task.end_step;
                       step++, advance(&cursor)) if (transposes) transpose_stage(warp, cursor);
        else fill_stage(job, &task, step, cursor);
    }
}

#endif
