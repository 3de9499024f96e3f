/* A GEMM's tile in shared memory, and the share of it that each thread brings there.
 *
 * A block sums ROWS x COLUMNS results, DEPTH_BYTES of terms in a step. A stage holds a step's two operands.
 * One is *transposed* if its terms run down the rows in shared memory, as they do in the tensor that it comes
 * from.
 *
 * AMD's matrix units want two neighbouring terms in each word, and no load of theirs transposes. So there a
 * thread fetches a run of lines at two terms, the *layers* of its slot, and zips them on the way in: the even
 * row gets the first four lines' words and the odd row the others'. Fragments then need no shuffling. */
#ifndef CONVOY_KERNELS_GPU_TILE_H
#define CONVOY_KERNELS_GPU_TILE_H

#include "kernels/gpu/matrix.h"
#include "kernels/gpu/swizzle.h"

#define ZIPS_TERMS (USES_MATRIX && !USES_MMA && ELEMENT_BYTES == 2)

enum {
    STEP_TERMS = DEPTH_BYTES / ELEMENT_BYTES,
    STAGE_BYTES = (ROWS + COLUMNS) * DEPTH_BYTES,
    TRANSPOSED_LAYERS = ZIPS_TERMS ? 2 : 1,
    ROW_LAYERS = PASS == PASS_FILTER ? TRANSPOSED_LAYERS : 1,
    COLUMN_LAYERS = PASS != PASS_FORWARD ? TRANSPOSED_LAYERS : 1,
    SWEEP_LINES = THREADS * RUN / STEP_TERMS, /* that the block fetches with a chunk for each thread */
    ROW_SLOTS = (ROWS - 1) / (SWEEP_LINES * ROW_LAYERS) + 1,
    COLUMN_SLOTS = (COLUMNS - 1) / (SWEEP_LINES * COLUMN_LAYERS) + 1
};

/* Its fields are literals. One that is gathered comes an element at a time. */
struct operand {
    int start, width, slots, layers;
    bool is_transposed, is_gathered, is_columns;
};

DEVICE struct operand row_operand(void) {
    const struct operand operand = {0, ROWS, ROW_SLOTS, ROW_LAYERS, PASS == PASS_FILTER, GATHERS_ROWS, false};
    return operand;
}

DEVICE struct operand column_operand(void) {
    const struct operand operand = {ROWS * DEPTH_BYTES,   COLUMNS,         COLUMN_SLOTS, COLUMN_LAYERS,
                                    PASS != PASS_FORWARD, GATHERS_COLUMNS, true};
    return operand;
}

/* The lines that share a chunk of a transposed operand. */
enum { CHUNK_LINES = RUN / TRANSPOSED_LAYERS };

/* Of a term of one row, or column, from the operand's start in a stage. The term is of a first layer. */
DEVICE int operand_offset(struct operand operand, int line, int term) {
    if (!operand.is_transposed) return swizzled(line, term * ELEMENT_BYTES, DEPTH_BYTES);
    const int in_run = line & (RUN - 1);
    const int element = line - in_run + in_run % CHUNK_LINES * TRANSPOSED_LAYERS;
    return swizzled(term + in_run / CHUNK_LINES, element * ELEMENT_BYTES, operand.width * ELEMENT_BYTES);
}

/* The two `more` are literals that share no bit with the line and the term. So all of a thread's addresses
 * follow from one register. */
DEVICE int operand_address(struct operand operand, int stage, int line, int more_lines, int term,
                           int more_terms) {
    return swizzled_sum(stage + operand.start + operand_offset(operand, line, term),
                        operand_offset(operand, more_lines, more_terms));
}

/* A thread's slots all start at the same term of a step, so it works out only one. This many neighbouring
 * threads have the same term of a transposed operand. */
enum { TERM_THREADS = THREADS * TRANSPOSED_LAYERS / STEP_TERMS };

DEVICE int slot_term(struct operand operand) {
    return operand.is_transposed ? thread_index() / TERM_THREADS * TRANSPOSED_LAYERS
                                 : thread_index() % (STEP_TERMS / RUN) * RUN;
}

DEVICE int first_slot_line(struct operand operand) {
    return operand.is_transposed ? thread_index() % TERM_THREADS * RUN : thread_index() / (STEP_TERMS / RUN);
}

/* The lines from a thread's first slot to another. */
DEVICE int slot_distance(struct operand operand, int slot) { return slot * SWEEP_LINES * operand.layers; }

DEVICE int slot_line(struct operand operand, int slot) {
    return first_slot_line(operand) + slot_distance(operand, slot);
}

/* A narrow operand has nothing for some threads. */
DEVICE bool has_slots(struct operand operand) {
    return operand.width >= slot_distance(operand, 1) || first_slot_line(operand) < operand.width;
}

/* Of one of the slot's chunks, which are as many as its layers. */
DEVICE int slot_address(struct operand operand, int stage, int slot, int chunk) {
    return operand_address(operand, stage, first_slot_line(operand),
                           slot_distance(operand, slot) + chunk * CHUNK_LINES, slot_term(operand), 0);
}

/* A layer of a slot is fetched in this many pieces. */
DEVICE int slot_pieces(struct operand operand) { return operand.is_gathered ? RUN : 1; }

/* What has been fetched into registers, while the step before is multiplied, one layer after another. */
struct held {
    struct chunk rows[ROW_LAYERS * ROW_SLOTS], columns[COLUMN_LAYERS * COLUMN_SLOTS];
};

/* Starts to bring a piece to a stage. One that is not wanted is zeros. `held` is its layer's. */
DEVICE void fetch_piece(struct operand operand, int stage, struct chunk *held, int slot, int piece,
                        const char *from, bool is_wanted) {
    is_wanted &= has_slots(operand);
    if (operand.is_gathered) {
        const struct chunk element = load_global(from, ELEMENT_BYTES, is_wanted);
        if (piece == 0) held[slot] = zero_chunk();
        chunk_move(&held[slot], piece, &element, 0);
        return;
    }
#ifdef HAS_MMA
    const bool is_source = operand.is_columns == (PASS == PASS_FILTER);
    if (has_slots(operand))
        copy_start(slot_address(operand, stage, slot, 0), from, is_wanted, is_source && REREADS_SOURCE);
#else
    (void)stage;
    held[slot] = load_global(from, CHUNK_BYTES, is_wanted);
#endif
}

/* `held` starts at the slot's first layer. */
DEVICE struct chunk slot_chunk(struct operand operand, const struct chunk *held, int chunk) {
    struct chunk zipped = held[0];
#if ZIPS_TERMS
    UNROLL for (int i = 0; i < CHUNK_LINES && operand.is_transposed; i++) {
        const int line = chunk * CHUNK_LINES + i;
        zipped.words[i] = zip_halves(held[0].words[line / 2], held[operand.slots].words[line / 2], line % 2);
    }
#else
    (void)operand, (void)chunk;
#endif
    return zipped;
}

DEVICE void deposit_operand(struct operand operand, int stage, const struct chunk *held) {
#ifdef HAS_MMA
    if (!operand.is_gathered) return;
#endif
    /* Loads that are awaited only past a branch count as pending, and hold up those of the next step. */
    UNROLL for (int i = 0; i < operand.slots * operand.layers; i++) keep_word(held[i].words[0]);
    if (!has_slots(operand)) return;
    UNROLL for (int slot = 0; slot < operand.slots; slot++) UNROLL for (int i = 0; i < operand.layers; i++)
        store_shared(slot_address(operand, stage, slot, i), CHUNK_BYTES, slot_chunk(operand, held + slot, i));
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
