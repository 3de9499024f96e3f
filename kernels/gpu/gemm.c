/* Convolution as a matrix product whose operands are never written out: a loader, a main loop and an
 * epilogue.
 *
 * Options: PASS, ELEMENT and USES_MATRIX; the tile (ROWS, COLUMNS, DEPTH_BYTES, STAGES); its THREADS, whose
 * teams stand TEAMS_ACROSS in a row; RESIDENT blocks for each compute unit; ROUND_ROWS, of the sums that
 * shared memory takes at a time; GATHERS_ROWS and GATHERS_COLUMNS; HAS_LONG_STRIDES; REREADS_SOURCE.
 * EXACT_SHAPE, if there is one, has the words of the only `struct gemm_shape` that the build is to serve. */
#include "kernels/gpu/fragments.h"
#include "kernels/gpu/loaders.h"

enum {
    TEAM_ROWS = ROWS / (THREADS / TEAM / TEAMS_ACROSS),
    TEAM_COLUMNS = COLUMNS / TEAMS_ACROSS,
    ROW_TILES = TEAM_ROWS / SIDE,
    COLUMN_TILES = TEAM_COLUMNS / SIDE,
    SLICES = DEPTH_BYTES / SLICE_BYTES,
    /* A sum of single products in f32 starts afresh after this many, and those sums are added up. */
    FOLD_TERMS = 128,
    FOLDS = !USES_MATRIX && REAL == TYPE_F32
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

DEVICE void fold(struct sums *totals, struct sums *sums) {
    UNROLL for (int i = 0; i < ROW_TILES; i++) UNROLL for (int j = 0; j < COLUMN_TILES; j++) {
        totals->tiles[i][j][0] += sums->tiles[i][j][0];
        sums->tiles[i][j][0] = 0;
    }
}

DEVICE int stage_after(int stage) { return stage == (STAGES - 1) * STAGE_BYTES ? 0 : stage + STAGE_BYTES; }

/* Each step multiplies one stage while it fetches the one that is STAGES - 1 ahead, with a single barrier.
 * Past the last term it fetches zeros, which keeps the loop free of branches. */
DEVICE void sum_products(struct sums *sums, struct loader *loader, const struct walk *walk,
                         const struct task *task) {
    struct held held;
    NO_UNROLL for (int i = 0; i < STAGES - 1; i++) {
        fetch(loader, walk, task, task->first_term + i * STEP_TERMS, i * STAGE_BYTES, &held);
        deposit(i * STAGE_BYTES, &held);
    }
    await_stage();

    struct sums totals = {{{{0}}}};
    int reading = 0;
    int writing = (STAGES - 1) * STAGE_BYTES;
#if USES_MMA
    struct slice slice = load_slice(reading, 0);
#endif
    NO_UNROLL for (int term = task->first_term; term < task->end_term; term += STEP_TERMS) {
        const int ahead = term + (STAGES - 1) * STEP_TERMS;
#if USES_MMA
        /* Fragments are loaded a slice early, so the matrix unit has work while the warp is at the barrier.
         */
        UNROLL for (int i = 1; i < SLICES; i++) {
            const struct slice next = load_slice(reading, i);
            if (i == 1) fetch(loader, walk, task, ahead, writing, &held);
            multiply_slice(sums, &slice);
            slice = next;
        }
        deposit(writing, &held);
        await_stage();
        const struct slice next = load_slice(stage_after(reading), 0);
        multiply_slice(sums, &slice);
        slice = next;
#else
        fetch(loader, walk, task, ahead, writing, &held);
        UNROLL_SLICES for (int i = 0; i < SLICES; i++) {
            const struct slice slice = load_slice(reading, i);
            multiply_slice(sums, &slice);
            if (USES_MATRIX) end_slice(sums);
        }
        deposit(writing, &held);
        await_stage();
#endif
        writing = reading;
        reading = stage_after(reading);
        if (FOLDS && term % FOLD_TERMS == FOLD_TERMS - STEP_TERMS) fold(&totals, sums);
    }
    if (FOLDS) fold(sums, &totals);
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
    struct loader loader;
    start_loader(&loader, &arguments, shape, &task);
    struct sums sums = {{{{0}}}};
    sum_products(&sums, &loader, &shape->walk, &task);
    write_results(&sums, &arguments.epilogue, shape, &task);
}
