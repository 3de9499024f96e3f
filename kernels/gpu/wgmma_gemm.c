/* The implicit GEMM on Hopper's wgmma. A block stays on its compute unit, and works through tasks. Its first
 * warpgroup fills a ring of stages, also while the results of the last task are leaving. The two others each
 * multiply half of the rows, and their warps write their own results, so no barrier holds the whole block.
 *
 * Options: PASS and ELEMENT; the tile (ROWS, COLUMNS) and its STAGES; the blocks of a CLUSTER; MAP_AXES, the
 * spatial axes of the images' maps; GATHERS; STRETCH_TERMS, as in gemm.c. */
#include "kernels/gpu/producer.h"

/* A warp's 16 rows leave in rounds of so many columns. A filter's gradient is turned on the way, since the
 * channels of x are neighbours in it. */
#define ROUND_SPAN (PASS == PASS_FILTER ? 32 : 64)
#define ROUND_ROWS (PASS == PASS_FILTER ? ROUND_SPAN : 16)
#define ROUND_COLUMNS (PASS == PASS_FILTER ? 16 : ROUND_SPAN)
#define WRITERS WARP
#include "kernels/gpu/results.h"

#if ELEMENT == TYPE_F32
#define product_start(...) product_start_tf32(COLUMNS, __VA_ARGS__)
#else
#if ELEMENT == TYPE_F16
#define product_start_halves product_start_f16
#else
#define product_start_halves product_start_bf16
#endif
#if PASS == PASS_FORWARD
#define product_start(...) product_start_halves(COLUMNS, 0, 0, __VA_ARGS__)
#elif PASS == PASS_DATA
#define product_start(...) product_start_halves(COLUMNS, 0, 1, __VA_ARGS__)
#else
#define product_start(...) product_start_halves(COLUMNS, 1, 1, __VA_ARGS__)
#endif
#endif

enum {
    PRODUCT_ROWS = 64,
    PRODUCTS = ROWS / PRODUCT_ROWS / (CONSUMER_WARPS / GROUP_WARPS), /* of each consumer, for one slice */
    PRODUCT_SUMS = COLUMNS / 2,
    PRODUCT_ROUNDS = COLUMNS / ROUND_SPAN,

    /* The three warpgroups can only trade those that they start with. */
    PRODUCER_REGISTERS = GATHERS || HAS_TRANSPOSERS ? 72 : 56,
    CONSUMER_REGISTERS = (3 * WGMMA_REGISTERS - PRODUCER_REGISTERS) / 2
};

struct sums {
    real of[PRODUCTS][PRODUCT_SUMS];
};

/* ---- Multiplying. `warp` counts among the consumers. ---- */

DEVICE int product_row(int warp, int product) {
    return (warp / GROUP_WARPS * PRODUCTS + product) * PRODUCT_ROWS;
}

DEVICE void keep_sums(struct sums *sums) {
    UNROLL for (int p = 0; p < PRODUCTS; p++) UNROLL for (int i = 0; i < PRODUCT_SUMS; i++)
        keep_sum(&sums->of[p][i]);
}

DEVICE void multiply_stage(struct sums *sums, int warp, int stage) {
    const unsigned start = shared_address(stage * STAGE_BYTES);
    const bool are_halves = ELEMENT_BYTES == 2;
    products_fence();
    UNROLL for (int slice = 0; slice < SLICES; slice++) UNROLL for (int p = 0; p < PRODUCTS; p++)
        product_start(sums->of[p],
                      descriptor_of(start + product_row(warp, p) * LINE_BYTES,
                                    are_halves && PASS == PASS_FILTER, slice),
                      descriptor_of(start + ROWS * LINE_BYTES, are_halves && PASS != PASS_FORWARD, slice));
    products_commit();
}

/* Every producer of the cluster writes to it. */
DEVICE void release_stage(int stage) {
    if (CLUSTER == 1 && lane_index() == 0) mbarrier_arrive(mbarrier_of(EMPTY, stage));
    if (CLUSTER > 1 && lane_index() < CLUSTER) mbarrier_arrive_at(mbarrier_of(EMPTY, stage), lane_index());
}

/* A step's products are started before those of the last are awaited, so the matrix unit never runs dry. */
DEVICE void sum_stretch(struct sums *sums, int warp, struct cursor *cursor, int steps) {
    int held = -1;
    keep_sums(sums);
    NO_UNROLL for (; steps > 0; steps--, advance(cursor)) {
        mbarrier_wait(mbarrier_of(READY, cursor->stage), cursor->parity);
        multiply_stage(sums, warp, cursor->stage);
        products_wait(1);
        if (held >= 0) release_stage(held);
        held = cursor->stage;
    }
    products_wait(0);
    keep_sums(sums);
    if (held >= 0) release_stage(held);
}

DEVICE struct sums sum_products(int warp, struct cursor *cursor, int steps) {
    struct sums sums = {{{0}}};
    if (!STRETCH_TERMS) {
        sum_stretch(&sums, warp, cursor, steps);
        return sums;
    }
    struct sums totals = {{{0}}};
    NO_UNROLL for (; steps > 0; steps -= STRETCH_TERMS / STEP_TERMS) {
        sum_stretch(&sums, warp, cursor, least(steps, STRETCH_TERMS / STEP_TERMS));
        UNROLL for (int p = 0; p < PRODUCTS; p++) UNROLL for (int i = 0; i < PRODUCT_SUMS; i++)
            fold(&totals.of[p][i], &sums.of[p][i]);
    }
    return totals;
}

/* ---- Writing ---- */

/* A lane's sums lie in pairs: in its row and the one eight below, and then eight columns further. */
DEVICE void stage_round(const real *sums, int to) {
    const int row = lane_index() / 4, column = lane_index() % 4 * 2;
    const int first = to + (PASS == PASS_FILTER ? sum_address(column, row) : sum_address(row, column));
    UNROLL for (int i = 0; i < ROUND_SPAN / 2; i += PASS == PASS_FILTER ? 1 : 2) {
        const int down = i / 2 % 2 * 8, across = i / 4 * 8 + i % 2;
        store_shared_reals(
            swizzled_sum(first, PASS == PASS_FILTER ? sum_address(across, down) : sum_address(down, across)),
            sums + i, PASS == PASS_FILTER ? 1 : 2);
    }
}

/* These two note the offsets of a round's rows, and give the place of the lane's run from there. */
DEVICE struct place place_pixels(const struct walk *walk, const struct task *task, int row, int column,
                                 int table) {
    if (column == task->first_column && lane_index() < ROUND_ROWS) {
        const struct row pixel = row_of(walk, &task->phase, row + lane_index(), 1, 1);
        note_result_row(table, lane_index(), pixel.exists, pixel.target);
    }
    column += own_column();
    const struct place place = {(task->group * walk->target_channels + column) * walk->target_channel,
                                walk->target_channel, walk->target_channels - column};
    return place;
}

DEVICE struct place place_taps(const struct wgmma_shape *shape, const struct task *task, int row, int column,
                               int table) {
    const struct walk *walk = &shape->walk;
    column += lane_index();
    note_result_row(table, lane_index(), column < walk->target_channels, column * walk->filter_target);
    const struct strip strip = strip_of(shape, row / STEP_TERMS);
    const int channel = strip.channel + row % STEP_TERMS + own_column();
    const struct place place = {
        task->group * walk->filter_group + term_at(walk, &task->phase, strip.tap, channel).filter,
        walk->filter_source,
        strip.tap < phase_taps(&task->phase) ? walk->source_channels.value - channel : 0};
    return place;
}

DEVICE void write_results(const struct sums *sums, const struct wgmma_arguments *job, const struct task *task,
                          int warp) {
    const struct walk *walk = &job->shape.walk;
    const int staged = RESULTS + warp * WGMMA_ROUND_BYTES, table = TABLES + warp * WGMMA_TABLE_BYTES;
    struct gpu_epilogue epilogue = job->epilogue;
    if (PASS == PASS_FILTER) epilogue.activation = ACT_IDENTITY; /* as it always is, but now with no code */
    NO_UNROLL for (int round = 0; round < PRODUCTS * PRODUCT_ROUNDS; round++) {
        const int row = task->first_row + product_row(warp, round / PRODUCT_ROUNDS) + warp % GROUP_WARPS * 16;
        const int column = task->first_column + round % PRODUCT_ROUNDS * ROUND_SPAN;
        if (column >= walk->target_channels) continue;
        struct place place = PASS == PASS_FILTER ? place_taps(&job->shape, task, row, column, table)
                                                 : place_pixels(walk, task, row, column, table);
        place.offset += task->part * job->shape.part_stride;
        const struct factors factors =
            load_factors(&epilogue, task->group * walk->target_channels + column + own_column(),
                         PASS == PASS_FILTER ? 0 : place.count);
        UNROLL for (int i = 0; i < PRODUCTS * PRODUCT_ROUNDS; i++) /* registers cannot be indexed */
            if (i == round)
                stage_round(&sums->of[i / PRODUCT_ROUNDS][i % PRODUCT_ROUNDS * ROUND_SPAN / 2], staged);
        warp_barrier();
        write_round(&epilogue, &factors, staged, table, place);
        warp_barrier();
    }
}

DEVICE void consume(const struct wgmma_arguments *job, int warp) {
    struct cursor cursor = {0, 0};
    NO_UNROLL for (int number = first_task(); number < job->shape.tasks; number += job->shape.clusters) {
        const struct task task = task_of(&job->shape, number);
        const struct sums sums = sum_products(warp, &cursor, task.end_step - task.first_step);
        write_results(&sums, job, &task, warp);
    }
}

/* ---- The block ---- */

DEVICE void open_ring(const struct wgmma_arguments *job) {
    if (thread_index() == 0) {
        if (!GATHERS) map_prefetch(&job->source_map), map_prefetch(&job->other_map);
        UNROLL for (int stage = 0; stage < STAGES; stage++) {
            mbarrier_init(mbarrier_of(EMPTY, stage), CLUSTER * CONSUMER_WARPS);
            mbarrier_init(mbarrier_of(FILLED, stage), GATHERS ? GROUP_WARPS : 1);
            if (HAS_TRANSPOSERS) mbarrier_init(mbarrier_of(READY, stage), GROUP_WARPS - 1);
        }
        mbarriers_fence();
    }
    if (CLUSTER > 1)
        cluster_barrier();
    else
        barrier();
}

KERNEL(wgmma_gemm, struct wgmma_arguments, WGMMA_THREADS, 1) {
    const int warp = warp_index();
    open_ring(&arguments);
    if (warp < GROUP_WARPS) {
        registers_release(PRODUCER_REGISTERS);
        if (GATHERS || warp == 0)
            produce(&arguments, warp, false);
        else if (HAS_TRANSPOSERS)
            produce(&arguments, warp, true);
    } else {
        registers_claim(CONSUMER_REGISTERS);
        consume(&arguments, warp - GROUP_WARPS);
    }
    if (CLUSTER > 1) cluster_barrier(); /* a block must outlast the other's arrivals at its mbarriers */
}
