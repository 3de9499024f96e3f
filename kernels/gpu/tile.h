/* A GEMM's tile in shared memory, and the share of it that each thread brings there.
 *
 * A block sums ROWS x COLUMNS results, DEPTH_BYTES of terms in a step. A stage holds a step's two operands.
 * One is *turned* if its terms run down the rows in shared memory, as they do in the tensor that it comes
 * from. */
#ifndef CONVOY_KERNELS_GPU_TILE_H
#define CONVOY_KERNELS_GPU_TILE_H

#include "kernels/gpu/elements.h"
#include "kernels/gpu/swizzle.h"

enum {
    STEP_TERMS = DEPTH_BYTES / ELEMENT_BYTES,
    STAGE_BYTES = (ROWS + COLUMNS) * DEPTH_BYTES,
    ROW_SLOTS = (ROWS * DEPTH_BYTES / CHUNK_BYTES + THREADS - 1) / THREADS,
    COLUMN_SLOTS = (COLUMNS * DEPTH_BYTES / CHUNK_BYTES + THREADS - 1) / THREADS
};

/* Its fields are literals. One that is gathered comes an element at a time. */
struct operand {
    int start, width, slots;
    bool is_turned, is_gathered, is_columns;
};

DEVICE struct operand row_operand(void) {
    const struct operand operand = {0, ROWS, ROW_SLOTS, PASS == PASS_FILTER, GATHERS_ROWS, false};
    return operand;
}

DEVICE struct operand column_operand(void) {
    const struct operand operand = {ROWS * DEPTH_BYTES,   COLUMNS,         COLUMN_SLOTS,
                                    PASS != PASS_FORWARD, GATHERS_COLUMNS, true};
    return operand;
}

/* Of a term of one row, or column, from the operand's start in a stage. */
DEVICE int operand_offset(struct operand operand, int line, int term) {
    return operand.is_turned ? swizzled(term, line * ELEMENT_BYTES, operand.width * ELEMENT_BYTES)
                             : swizzled(line, term * ELEMENT_BYTES, DEPTH_BYTES);
}

/* The two `more` are literals that share no bit with the line and the term. So all of a thread's addresses
 * follow from one register. */
DEVICE int operand_address(struct operand operand, int stage, int line, int more_lines, int term,
                           int more_terms) {
    return swizzled_sum(stage + operand.start + operand_offset(operand, line, term),
                        operand_offset(operand, more_lines, more_terms));
}

/* A thread's slots are chunks that all start at the same term of a step, so it works out only one. */
DEVICE int slot_term(struct operand operand) {
    return operand.is_turned ? thread_index() / (THREADS / STEP_TERMS)
                             : thread_index() % (STEP_TERMS / RUN) * RUN;
}

DEVICE int first_slot_line(struct operand operand) {
    return operand.is_turned ? thread_index() % (THREADS / STEP_TERMS) * RUN
                             : thread_index() / (STEP_TERMS / RUN);
}

enum { SLOT_STEP = THREADS * RUN / STEP_TERMS };

DEVICE int slot_line(struct operand operand, int slot) { return first_slot_line(operand) + slot * SLOT_STEP; }

/* A narrow operand has nothing for some threads. */
DEVICE bool has_slots(struct operand operand) {
    return operand.width >= SLOT_STEP || first_slot_line(operand) < operand.width;
}

DEVICE int slot_address(struct operand operand, int stage, int slot) {
    return operand_address(operand, stage, first_slot_line(operand), slot * SLOT_STEP, slot_term(operand), 0);
}

/* A slot is fetched in this many pieces. */
DEVICE int slot_pieces(struct operand operand) { return operand.is_gathered ? RUN : 1; }

/* What has been fetched into registers, while the step before is multiplied. */
struct held {
    struct chunk rows[ROW_SLOTS], columns[COLUMN_SLOTS];
};

/* Starts to bring a piece to a stage. One that is not wanted is zeros. */
DEVICE void fetch_piece(struct operand operand, int stage, struct chunk *held, int slot, int piece,
                        const char *from, bool is_wanted) {
    if (!has_slots(operand)) return;
    if (operand.is_gathered) {
        const struct chunk element = load_global(from, ELEMENT_BYTES, is_wanted);
        if (piece == 0) held[slot] = zero_chunk();
        chunk_move(&held[slot], piece, &element, 0);
        return;
    }
#ifdef HAS_MMA
    const bool is_source = operand.is_columns == (PASS == PASS_FILTER);
    copy_start(slot_address(operand, stage, slot), from, is_wanted, is_source && REREADS_SOURCE);
#else
    (void)stage;
    held[slot] = load_global(from, CHUNK_BYTES, is_wanted);
#endif
}

DEVICE void deposit_operand(struct operand operand, int stage, const struct chunk *held) {
#ifdef HAS_MMA
    if (!operand.is_gathered) return;
#endif
    UNROLL for (int slot = 0; slot < operand.slots; slot++) if (has_slots(operand))
        store_shared(slot_address(operand, stage, slot), CHUNK_BYTES, held[slot]);
}

/* Ends the fetching of a stage. The source comes first, as it does there, since every thread has some. */
DEVICE void deposit(int stage, const struct held *held) {
    if (PASS != PASS_FILTER) deposit_operand(row_operand(), stage, held->rows);
    deposit_operand(column_operand(), stage, held->columns);
    if (PASS == PASS_FILTER) deposit_operand(row_operand(), stage, held->rows);
#ifdef HAS_MMA
    copies_commit();
#endif
}

/* Lets the whole block read the oldest stage that has been fetched. */
DEVICE void await_stage(void) {
#ifdef HAS_MMA
    copies_wait(STAGES - 2);
#endif
    barrier();
}

/* Frees the stages for another use. */
DEVICE void await_all_stages(void) {
#ifdef HAS_MMA
    copies_wait(0);
#endif
    barrier();
}

#endif
