/* Convolution as a matrix product whose operands are never written out: a loader, a main loop and an
 * epilogue.
 *
 * Options: PASS, ELEMENT and USES_MATRIX; the tile (ROWS, COLUMNS, DEPTH_BYTES, STAGES); its THREADS, whose
 * teams stand TEAMS_ACROSS in a row; RESIDENT blocks for each compute unit; ROUND_ROWS, of the sums that
 * shared memory takes at a time; GATHERS_ROWS and GATHERS_COLUMNS; HAS_LONG_STRIDES; REREADS_SOURCE;
 * STRETCH_TERMS, after which the sums are folded into totals, or 0 if none is long enough to need that.
 * EXACT_SHAPE, if there is one, has the words of the only `struct gemm_shape` that the build is to serve. */
#include "kernels/gpu/fragments.h"
#include "kernels/gpu/loaders.h"

enum {
    TEAM_ROWS = ROWS / (THREADS / TEAM / TEAMS_ACROSS),
    TEAM_COLUMNS = COLUMNS / TEAMS_ACROSS,
    ROW_TILES = TEAM_ROWS / SIDE,
    COLUMN_TILES = TEAM_COLUMNS / SIDE,
    SLICES = DEPTH_BYTES / SLICE_BYTES
};

/* Gathering leaves no registers for the fragments of several slices. */
#if GATHERS_COLUMNS
#define UNROLL_SLICES NO_UNROLL
#else
#define UNROLL_SLICES UNROLL
#endif

struct sums {
    real tiles[ROW_TILES][COLUMN_TILES][TILE_SUMS];
};

struct slice {
    struct chunk rows[ROW_TILES], columns[COLUMN_TILES];
};

DEVICE int team_row(void) { return thread_index() / TEAM / TEAMS_ACROSS * TEAM_ROWS; }
DEVICE int team_column(void) { return thread_index() / TEAM % TEAMS_ACROSS * TEAM_COLUMNS; }

DEVICE struct slice load_slice(int stage, int number) {
    struct slice slice;
    load_fragments(row_operand(), stage, team_row(), ROW_TILES, number, slice.rows);
    load_fragments(column_operand(), stage, team_column(), COLUMN_TILES, number, slice.columns);
    return slice;
}

DEVICE void multiply_slice(struct sums *sums, const struct slice *slice) {
    struct factor columns[COLUMN_TILES];
    UNROLL for (int j = 0; j < COLUMN_TILES; j++) columns[j] = factor_of(slice->columns[j]);
    UNROLL for (int i = 0; i < ROW_TILES; i++) {
        const struct factor rows = factor_of(slice->rows[i]);
        UNROLL for (int j = 0; j < COLUMN_TILES; j++) multiply_tile(sums->tiles[i][j], &rows, &columns[j]);
    }
}

/* Left alone, AMD's compiler waits for the fetch before it multiplies, or loads more fragments than the
 * registers hold. */
DEVICE void end_slice(const struct sums *sums) {
    UNROLL for (int i = 0; i < ROW_TILES; i++) UNROLL for (int j = 0; j < COLUMN_TILES; j++)
        keep_word(word_from_float((float)sums->tiles[i][j][0]));
    keep_order();
}

/* A tile at a time, or AMD's compiler loads more totals than the registers hold. */
DEVICE void fold_sums(struct sums *totals, struct sums *sums) {
    UNROLL for (int i = 0; i < ROW_TILES; i++) UNROLL for (int j = 0; j < COLUMN_TILES; j++) {
        fold_tile(totals->tiles[i][j], sums->tiles[i][j]);
        UNROLL for (int sum = 0; sum < TILE_SUMS; sum++)
            keep_word(word_from_float((float)sums->tiles[i][j][sum]));
        keep_order();
    }
}

DEVICE int stage_after(int stage) { return stage == (STAGES - 1) * STAGE_BYTES ? 0 : stage + STAGE_BYTES; }

/* The stages that a step reads and fills, and what it keeps in registers for the next. */
struct pipeline {
    int reading, writing;
    struct held held;
#if USES_MMA
    struct slice slice;
#endif
};

DEVICE void start_pipeline(struct pipeline *pipeline, struct loader *loader, const struct walk *walk,
                           const struct task *task) {
    NO_UNROLL for (int i = 0; i < STAGES - 1; i++) {
        fetch(loader, walk, task, task->first_term + i * STEP_TERMS, i * STAGE_BYTES, &pipeline->held);
        deposit(i * STAGE_BYTES, &pipeline->held);
    }
    await_stage();
    pipeline->reading = 0;
    pipeline->writing = (STAGES - 1) * STAGE_BYTES;
#if USES_MMA
    pipeline->slice = load_slice(0, 0);
#endif
}

/* Multiplies one stage while it fetches the one that is STAGES - 1 ahead, with a single barrier. Past the
 * last term it fetches zeros, which keeps the loop free of branches. */
DEVICE void take_step(struct sums *sums, struct pipeline *pipeline, struct loader *loader,
                      const struct walk *walk, const struct task *task, int term) {
    const int ahead = term + (STAGES - 1) * STEP_TERMS;
    const int reading = pipeline->reading;
    const int writing = pipeline->writing;
#if USES_MMA
    /* Fragments are loaded a slice early, so the matrix unit has work while the warp is at the barrier. */
    UNROLL for (int i = 1; i < SLICES; i++) {
        const struct slice next = load_slice(reading, i);
        if (i == 1) fetch(loader, walk, task, ahead, writing, &pipeline->held);
        multiply_slice(sums, &pipeline->slice);
        pipeline->slice = next;
    }
    deposit(writing, &pipeline->held);
    await_stage();
    const struct slice next = load_slice(stage_after(reading), 0);
    multiply_slice(sums, &pipeline->slice);
    pipeline->slice = next;
#else
    fetch(loader, walk, task, ahead, writing, &pipeline->held);
    UNROLL_SLICES for (int i = 0; i < SLICES; i++) {
        const struct slice slice = load_slice(reading, i);
        multiply_slice(sums, &slice);
        if (USES_MATRIX) end_slice(sums);
    }
    deposit(writing, &pipeline->held);
    await_stage();
#endif
    pipeline->writing = reading;
    pipeline->reading = stage_after(reading);
}

/* Neither the inner loop nor a sum of one stretch touches the totals, so where registers are short those can
 * stay in memory. */
DEVICE void sum_products(struct sums *sums, struct loader *loader, const struct walk *walk,
                         const struct task *task) {
    struct pipeline pipeline;
    start_pipeline(&pipeline, loader, walk, task);
    const bool is_long = STRETCH_TERMS && task->end_term - task->first_term > STRETCH_TERMS;
    struct sums totals __attribute__((aligned(CHUNK_BYTES)));
    if (is_long) totals = *sums;
    const bool is_large = STRETCH_TERMS && sizeof totals >= 128 * sizeof(float);
    if (is_large) keep_in_memory(&totals);
    NO_UNROLL for (int term = task->first_term;;) {
        const int end = is_long ? least(term + STRETCH_TERMS, task->end_term) : task->end_term;
        NO_UNROLL for (; term < end; term += STEP_TERMS) take_step(sums, &pipeline, loader, walk, task, term);
        if (!is_long) return;
        fold_sums(&totals, sums);
        if (term >= task->end_term) break;
    }
    if (is_large) keep_in_memory(&totals); /* or the last fold would hold both in registers */
    *sums = totals;
}

/* Puts those of a thread's sums that belong to a round into shared memory. Each lies a literal number of rows
 * and columns from the first, or the compiler would keep an address for each, and spill those. */
DEVICE void stage_sums(const struct sums *sums, int first_row) {
    const int together = USES_MMA && !is_interleaved(column_operand()) ? 2 : 1;
    const int row = team_row() + team_line(row_operand(), ROW_TILES, 0, sum_row(0));
    const int column = team_column() + team_line(column_operand(), COLUMN_TILES, 0, sum_column(0));
    const int first = sum_address(row % ROUND_ROWS, column);
    UNROLL for (int i = 0; i < ROW_TILES; i++) UNROLL for (int sum = 0; sum < TILE_SUMS; sum += together) {
        const int down = team_line(row_operand(), ROW_TILES, i, sum_row(sum) - sum_row(0));
        if (ROUND_ROWS < ROWS &&
            (unsigned)((ROUND_ROWS < TEAM_ROWS ? row + down : team_row()) - first_row) >= ROUND_ROWS)
            continue;
        UNROLL for (int j = 0; j < COLUMN_TILES; j++) {
            const int across = team_line(column_operand(), COLUMN_TILES, j, sum_column(sum) - sum_column(0));
            store_shared_reals(swizzled_sum(first, sum_address(down % ROUND_ROWS, across)),
                               &sums->tiles[i][j][sum], together);
        }
    }
}

DEVICE void write_results(const struct sums *sums, const struct gpu_epilogue *epilogue,
                          const struct gemm_shape *shape, const struct task *task) {
    const struct place column = column_place(shape, task, own_column());
    const int channel = task->group * shape->walk.target_channels + task->first_column + own_column();
    const struct factors factors = load_factors(epilogue, channel, PASS == PASS_FILTER ? 0 : column.count);
    await_all_stages();
    fill_result_table(&shape->walk, task);
    NO_UNROLL for (int first_row = 0; first_row < ROWS; first_row += ROUND_ROWS) {
        if (first_row > 0) barrier();
        stage_sums(sums, first_row);
        barrier();
        write_round(epilogue, &factors, 0, RESULT_TABLE + first_row * (int)sizeof(index64), column);
    }
}

KERNEL(gemm, struct gemm_arguments, THREADS, RESIDENT) {
#ifdef EXACT_SHAPE
    const unsigned words[sizeof(struct gemm_shape) / sizeof(unsigned)] = {EXACT_SHAPE};
    struct gemm_shape exact;
    memcpy(&exact, words, sizeof exact);
    const struct gemm_shape *shape = &exact;
#else
    const struct gemm_shape *shape = &arguments.shape;
#endif
    const struct task task = task_of(shape, (int)block_x());
    struct sums sums = {{{{0}}}};
    /* Three of the four phases of a 1x1 layer with a stride of 2 have no tap. */
    if (PASS != PASS_DATA || task.first_term < task.end_term) {
        struct loader loader;
        start_loader(&loader, &arguments, shape, &task);
        sum_products(&sums, &loader, &shape->walk, &task);
    }
    struct gpu_epilogue epilogue = arguments.epilogue;
    if (PASS == PASS_FILTER) epilogue.activation = ACT_IDENTITY; /* as it always is, but now with no code */
    write_results(&sums, &epilogue, shape, &task);
}
