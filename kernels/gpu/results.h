/* Writing a tile of sums out of shared memory, a run for each thread, so that a warp's stores are whole lines
 * however the matrix unit has dealt the sums. A table in shared memory has the offset of each row. */
#ifndef CONVOY_KERNELS_GPU_RESULTS_H
#define CONVOY_KERNELS_GPU_RESULTS_H

#include "kernels/gpu/epilogue.h"
#include "kernels/gpu/swizzle.h"

#ifndef MOST_RUNS_IN_FLIGHT
#define MOST_RUNS_IN_FLIGHT 4
#endif

/* The neighbouring threads that write a round together, and its width. */
#ifndef WRITERS
#define WRITERS THREADS
#define ROUND_COLUMNS COLUMNS
#endif

enum {
    RUNS_ACROSS = ROUND_COLUMNS / RUN,
    ROWS_AT_ONCE = WRITERS / RUNS_ACROSS,
    /* Their residuals are loaded together, or each would wait for memory by itself. */
    RUNS_IN_FLIGHT = ROUND_ROWS / ROWS_AT_ONCE >= 4 ? MOST_RUNS_IN_FLIGHT : 1
};

#define NO_ROW (-0x7FFFFFFFFFFFFFFFLL)

DEVICE void note_result_row(int table, int row, bool exists, index64 offset) {
    struct chunk chunk = zero_chunk();
    if (!exists) offset = NO_ROW;
    memcpy(&chunk, &offset, sizeof offset);
    store_shared(table + row * (int)sizeof offset, sizeof offset, chunk);
}

/* The first column of the run that a thread writes in each row. */
DEVICE int own_column(void) { return thread_index() % RUNS_ACROSS * RUN; }

DEVICE int sum_address(int row, int column) {
    return swizzled(row, column * REAL_BYTES, ROUND_COLUMNS * REAL_BYTES);
}

DEVICE struct run staged_run(int sums, int row) {
    const int first = sum_address(row, own_column());
    return load_shared_run(sums + first, (first ^ CHUNK_BYTES) - first);
}

DEVICE struct place result_place(int table, int row, struct place column) {
    index64 offset;
    const struct chunk chunk = load_shared(table + row * (int)sizeof offset, sizeof offset);
    memcpy(&offset, &chunk, sizeof offset);
    column.offset += offset == NO_ROW ? 0 : offset;
    if (offset == NO_ROW) column.count = 0;
    return column;
}

/* Writes the ROUND_ROWS rows that lie at `sums`, and whose entries start at `table`. */
DEVICE void write_round(const struct gpu_epilogue *epilogue, const struct factors *factors, int sums,
                        int table, struct place column) {
    int row = (WRITERS < 64 ? thread_index() % WRITERS : thread_index()) / RUNS_ACROSS;
    if (!is_usual(epilogue)) {
        NO_UNROLL for (; row < ROUND_ROWS; row += ROWS_AT_ONCE)
            finish(epilogue, factors, result_place(table, row, column), staged_run(sums, row));
        return;
    }
    NO_UNROLL for (; row < ROUND_ROWS; row += RUNS_IN_FLIGHT * ROWS_AT_ONCE) {
        struct place places[RUNS_IN_FLIGHT];
        struct chunk residuals[RUNS_IN_FLIGHT];
        UNROLL for (int i = 0; i < RUNS_IN_FLIGHT; i++) {
            places[i] = result_place(table, row + i * ROWS_AT_ONCE, column);
            residuals[i] = load_usual_residual(epilogue, places[i]);
        }
        UNROLL for (int i = 0; i < RUNS_IN_FLIGHT; i++) finish_usual(
            epilogue, factors, places[i], staged_run(sums, row + i * ROWS_AT_ONCE), residuals[i]);
    }
}

#endif
