/* What the warps of wgmma_gemm.c share: the tasks of a block, and the ring of stages that feeds them.
 *
 *                     rows                     columns          terms
 *     forward         rows of the walk         channels of y    taps and channels of x
 *     backward data   rows of the walk         channels of x    taps and channels of y
 *     filter          taps and channels of x   channels of y    rows of the walk
 *
 * So the rows always come from the source. Its channels go in *strips* that fill a line, and each tap starts
 * a new strip. */
#ifndef CONVOY_KERNELS_GPU_RING_H
#define CONVOY_KERNELS_GPU_RING_H

#include "kernels/gpu/descriptor.h"
#include "kernels/gpu/device_hopper.h"
#include "kernels/gpu/walk.h"

/* wgmma cannot transpose TF32, so three warps do that between TMA and the consumers. */
#define HAS_TRANSPOSERS (ELEMENT == TYPE_F32 && PASS != PASS_FORWARD && !GATHERS)

enum {
    WARP = 32,
    GROUP_WARPS = 4,
    CONSUMER_WARPS = WGMMA_THREADS / WARP - GROUP_WARPS,
    STEP_TERMS = LINE_BYTES / ELEMENT_BYTES,
    PANEL_BYTES = STEP_TERMS * LINE_BYTES,
    STAGE_BYTES = (ROWS + COLUMNS) * LINE_BYTES,

    /* After the stages, each consumer warp has room for its results. Then each stage has three mbarriers. */
    RESULTS = STAGES * STAGE_BYTES,
    TABLES = RESULTS + CONSUMER_WARPS * WGMMA_ROUND_BYTES,
    EMPTY = TABLES + CONSUMER_WARPS * WGMMA_TABLE_BYTES,
    FILLED = EMPTY + STAGES * 8,
    READY = HAS_TRANSPOSERS ? FILLED + STAGES * 8 : FILLED
};

DEVICE int lane_index(void) { return thread_index() % WARP; }

/* By a shuffle, from which the compiler knows that all lanes agree. */
DEVICE int warp_index(void) { return (int)word_of_thread((unsigned)thread_index() / WARP, 0); }

/* A warp's place in the ring, which goes on from one task to the next. */
struct cursor {
    int stage, parity;
};

DEVICE int mbarrier_of(int kind, int stage) { return kind + stage * 8; }

DEVICE void advance(struct cursor *cursor) {
    if (++cursor->stage < STAGES) return;
    cursor->stage = 0;
    cursor->parity ^= 1;
}

/* The blocks of a cluster have neighbouring rows, and the same columns and steps. */
struct task {
    struct phase phase;
    int first_row, first_column, group, part;
    int first_step, end_step;
};

DEVICE int own_rank(void) { return CLUSTER > 1 ? cluster_rank() : 0; }
DEVICE int first_task(void) { return (int)block_x() / CLUSTER; }

/* Phases differ in their taps, so they change slowly: each block then gets its share of each. */
DEVICE struct task task_of(const struct wgmma_shape *shape, int number) {
    const struct walk *walk = &shape->walk;
    struct task task;
    task.first_column = take_digit(&number, shape->column_tiles) * COLUMNS;
    task.group = take_digit(&number, shape->groups);
    task.first_row = (take_digit(&number, shape->row_tiles) * CLUSTER + own_rank()) * ROWS;
    task.phase = phase_of(walk, PASS == PASS_DATA, PASS == PASS_DATA ? take_digit(&number, walk->phases) : 0);
    task.part = number;
    task.first_step = task.part * shape->part_steps;
    task.end_step = least(task.first_step + shape->part_steps,
                          PASS == PASS_FILTER ? (walk->rows + STEP_TERMS - 1) / STEP_TERMS
                                              : phase_taps(&task.phase) * shape->strips.value);
    return task;
}

struct strip {
    int tap, channel; /* in the phase, and in the group */
};

DEVICE struct strip strip_of(const struct wgmma_shape *shape, int number) {
    const int channel = take_digit(&number, shape->strips) * STEP_TERMS;
    const struct strip strip = {number, channel};
    return strip;
}

#endif
