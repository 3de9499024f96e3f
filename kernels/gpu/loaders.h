/* What differs between the passes of an implicit GEMM: where its operands come from and its results go.
 *
 *                     rows                   columns                terms
 *     forward         rows of the walk       channels of y          taps and channels of x
 *     backward data   rows of the walk       channels of x          taps and channels of y
 *     filter          channels of y          taps and channels of x rows of the walk */
#ifndef CONVOY_KERNELS_GPU_LOADERS_H
#define CONVOY_KERNELS_GPU_LOADERS_H

#include "kernels/gpu/results.h"
#include "kernels/gpu/tile.h"
#include "kernels/gpu/walk.h"

/* Two tables have an entry for each row. The one lies in the last stage until that is fetched, and the other
 * after the sums. */
enum { SOURCE_TABLE = (STAGES - 1) * STAGE_BYTES, RESULT_TABLE = ROUND_ROWS * COLUMNS * REAL_BYTES };

/* A block's share. */
struct task {
    struct phase phase;
    int first_row, first_column, group, part;
    int columns;              /* from its first to the result's last */
    int first_term, end_term; /* of its part of the sum */
};

DEVICE struct task task_of(const struct gemm_shape *shape, int block) {
    const struct walk *walk = &shape->walk;
    struct task task;
    task.first_column = take_digit(&block, shape->column_tiles) * COLUMNS;
    task.group = take_digit(&block, shape->groups);
    task.phase = phase_of(walk, PASS == PASS_DATA, PASS == PASS_DATA ? take_digit(&block, walk->phases) : 0);
    task.first_row = take_digit(&block, shape->row_tiles) * ROWS;
    task.part = block;
    const int window_terms = phase_taps(&task.phase) * walk->source_channels.value;
    task.columns = (PASS == PASS_FILTER ? window_terms : walk->target_channels) - task.first_column;
    task.first_term = task.part * shape->part_depth;
    task.end_term =
        least(task.first_term + shape->part_depth, PASS == PASS_FILTER ? walk->rows : window_terms);
    return task;
}

DEVICE near_offset group_source(const struct walk *walk, int group) {
    return group * walk->source_channels.value * (near_offset)walk->source_channel;
}

#if PASS != PASS_FILTER

struct loader {
    const void *source, *filter;
    near_offset rows[ROW_SLOTS], column;
    unsigned windows[ROW_SLOTS];
};

struct source_entry {
    index64 offset;
    unsigned window, unused;
};

/* The threads that share a row would each work it out, so one does it for all. */
DEVICE void fill_source_table(const struct gemm_shape *shape, const struct task *task) {
    for (int i = thread_index(); i < ROWS; i += THREADS) {
        const struct row row = row_of(&shape->walk, &task->phase, task->first_row + i, 1, 1);
        const struct source_entry entry = {row.source + group_source(&shape->walk, task->group),
                                           window_of(&shape->walk, &task->phase, &row), 0};
        struct chunk chunk;
        memcpy(&chunk, &entry, sizeof chunk);
        store_shared(SOURCE_TABLE + i * CHUNK_BYTES, CHUNK_BYTES, chunk);
    }
    barrier();
}

DEVICE void start_loader(struct loader *loader, const struct gemm_arguments *job,
                         const struct gemm_shape *shape, const struct task *task) {
    const struct walk *walk = &shape->walk;
    fill_source_table(shape, task);
    UNROLL for (int slot = 0; slot < ROW_SLOTS; slot++) {
        const struct chunk chunk =
            load_shared(SOURCE_TABLE + slot_line(row_operand(), slot) % ROWS * CHUNK_BYTES, CHUNK_BYTES);
        struct source_entry entry;
        memcpy(&entry, &chunk, sizeof entry);
        loader->rows[slot] = (near_offset)entry.offset;
        loader->windows[slot] = entry.window;
    }
    const int column = task->first_column + first_slot_line(column_operand());
    loader->column = (near_offset)(task->group * walk->filter_group + column * walk->filter_target) +
                     task->phase.filter_start;
    loader->source = job->source;
    loader->filter = job->other;
}

DEVICE void fetch_source(const struct loader *loader, const struct walk *walk, const struct task *task,
                         int first_term, int stage, struct chunk *held) {
    const struct operand rows = row_operand();
    UNROLL for (int piece = 0; piece < slot_pieces(rows); piece++) {
        const int number = first_term + slot_term(rows) + piece;
        const struct term term = term_of(walk, &task->phase, number);
        UNROLL for (int slot = 0; slot < ROW_SLOTS; slot++) fetch_piece(
            rows, stage, held, slot, piece, near_address(loader->source, loader->rows[slot], term.source),
            (number < task->end_term) & is_in_window(walk, loader->windows[slot], term.tap));
    }
}

/* `first` is the offset of the slot's first term. Where channels come in runs, its layers have one tap. */
DEVICE void fetch_filter(const struct loader *loader, const struct walk *walk, const struct task *task,
                         int first_term, near_offset first, int stage, struct chunk *held, int layer) {
    const struct operand columns = column_operand();
    const bool is_contiguous = columns.is_transposed && !columns.is_gathered;
    UNROLL for (int piece = 0; piece < slot_pieces(columns); piece++) {
        const int number = first_term + slot_term(columns) + (columns.is_transposed ? layer : piece);
        const near_offset term = columns.is_gathered
                                     ? term_of(walk, &task->phase, number).filter
                                     : near_sum(first, layer * (near_offset)walk->filter_source);
        UNROLL for (int slot = 0; slot < COLUMN_SLOTS; slot++) {
            const int further = slot_distance(columns, slot) + (columns.is_transposed ? piece : 0);
            const char *from =
                is_contiguous ? element_address(near_address(loader->filter, loader->column, term), further)
                              : near_address(loader->filter, loader->column + term,
                                             further * (near_offset)walk->filter_target);
            fetch_piece(columns, stage, held, slot, piece, from,
                        (number < task->end_term) & (first_slot_line(columns) + further < task->columns));
        }
    }
}

DEVICE void fetch(struct loader *loader, const struct walk *walk, const struct task *task, int first_term,
                  int stage, struct held *held) {
    /* AMD's compiler may multiply in a register that a load is to fill, and wait. So this comes first. */
    const near_offset first = term_of(walk, &task->phase, first_term + slot_term(column_operand())).filter;
    keep_word((unsigned)first);
    fetch_source(loader, walk, task, first_term, stage, held->rows);
    UNROLL for (int layer = 0; layer < COLUMN_LAYERS; layer++) fetch_filter(
        loader, walk, task, first_term, first, stage, held->columns + layer * COLUMN_SLOTS, layer);
}

DEVICE void fill_result_table(const struct walk *walk, const struct task *task) {
    for (int i = thread_index(); i < ROWS; i += THREADS) {
        const struct row row = row_of(walk, &task->phase, task->first_row + i, 1, 1);
        note_result_row(RESULT_TABLE, i, row.exists, row.target);
    }
}

/* Of a run of columns, from the offset of its row. */
DEVICE struct place column_place(const struct gemm_shape *shape, const struct task *task, int column) {
    const struct walk *walk = &shape->walk;
    const index64 channel = task->group * walk->target_channels + task->first_column + column;
    const struct place place = {task->part * shape->part_stride + channel * walk->target_channel,
                                walk->target_channel, task->columns - column};
    return place;
}

#else

/* A term of the sum. */
struct pixel {
    near_offset source, target;
    unsigned window;
};

struct loader {
    const void *source, *target;
    near_offset row;
    struct pixel own;
    struct term terms[COLUMN_SLOTS][GATHERS_COLUMNS ? RUN : 1];
};

DEVICE void start_loader(struct loader *loader, const struct gemm_arguments *job,
                         const struct gemm_shape *shape, const struct task *task) {
    const struct walk *walk = &shape->walk;
    const struct operand columns = column_operand();

    /* A column past the last repeats that one, and its sums are not written. */
    const int last = task->columns - (columns.is_gathered ? 1 : RUN);
    UNROLL for (int slot = 0; slot < COLUMN_SLOTS; slot++)
        UNROLL for (int piece = 0; piece < slot_pieces(columns); piece++) loader->terms[slot][piece] =
        term_of(walk, &task->phase, task->first_column + least(slot_line(columns, slot) + piece, last));
    const int channel =
        task->group * walk->target_channels + task->first_row + first_slot_line(row_operand());
    loader->row = channel * (near_offset)walk->target_channel;
    loader->source = job->source;
    loader->target = job->other;
    loader->own.source = loader->own.target = loader->own.window = 0;
}

DEVICE struct pixel pixel_of(const struct walk *walk, const struct task *task, int number) {
    struct row row = row_of(walk, &task->phase, number, 1, 1);
    row.exists = number < task->end_term;
    const struct pixel pixel = {row.source + group_source(walk, task->group), row.target,
                                window_of(walk, &task->phase, &row)};
    return pixel;
}

/* The threads that fetch a pixel are neighbours. Each works out that of a different step or layer, for all.
 */
DEVICE struct pixel pixel_of_step(struct loader *loader, const struct walk *walk, const struct task *task,
                                  int first_term, int layer) {
    const int first = first_term + slot_term(row_operand());
    if (HAS_LONG_STRIDES) return pixel_of(walk, task, first + layer);
    const unsigned step = (unsigned)(first_term - task->first_term) / STEP_TERMS;
    const int turn = (int)(step * TRANSPOSED_LAYERS % TERM_THREADS) + layer;
    const int place = thread_index() % TERM_THREADS;
    if (turn == 0)
        loader->own =
            pixel_of(walk, task, first + place / TRANSPOSED_LAYERS * STEP_TERMS + place % TRANSPOSED_LAYERS);
    const int owner = thread_index() - place + turn;
    const struct pixel pixel = {(int)word_of_thread((unsigned)loader->own.source, owner),
                                (int)word_of_thread((unsigned)loader->own.target, owner),
                                word_of_thread(loader->own.window, owner)};
    return pixel;
}

DEVICE void fetch_source(const struct loader *loader, const struct walk *walk, struct pixel pixel, int stage,
                         struct chunk *held) {
    const struct operand columns = column_operand();
    UNROLL for (int slot = 0; slot < COLUMN_SLOTS; slot++)
        UNROLL for (int piece = 0; piece < slot_pieces(columns); piece++) {
        const struct term *term = &loader->terms[slot][piece];
        fetch_piece(columns, stage, held, slot, piece,
                    near_address(loader->source, pixel.source, term->source),
                    is_in_window(walk, pixel.window, term->tap));
    }
}

DEVICE void fetch_target(const struct loader *loader, const struct walk *walk, const struct task *task,
                         struct pixel pixel, bool exists, int stage, struct chunk *held) {
    const struct operand rows = row_operand();
    const char *target = near_address(loader->target, loader->row, pixel.target);
    const int channels = walk->target_channels - task->first_row - first_slot_line(rows);
    UNROLL for (int slot = 0; slot < ROW_SLOTS; slot++)
        UNROLL for (int piece = 0; piece < slot_pieces(rows); piece++) {
        const int further = slot_distance(rows, slot) + piece;
        fetch_piece(rows, stage, held, slot, piece,
                    element_address(target, further * (rows.is_gathered ? walk->target_channel : 1)),
                    exists & (further < channels));
    }
}

DEVICE void fetch(struct loader *loader, const struct walk *walk, const struct task *task, int first_term,
                  int stage, struct held *held) {
    UNROLL for (int layer = 0; layer < TRANSPOSED_LAYERS; layer++) {
        const struct pixel pixel = pixel_of_step(loader, walk, task, first_term, layer);
        const bool exists = first_term + slot_term(row_operand()) + layer < task->end_term;
        fetch_source(loader, walk, pixel, stage, held->columns + layer * COLUMN_SLOTS);
        fetch_target(loader, walk, task, pixel, exists, stage, held->rows + layer * ROW_SLOTS);
    }
}

DEVICE void fill_result_table(const struct walk *walk, const struct task *task) {
    for (int i = thread_index(); i < ROWS; i += THREADS)
        note_result_row(RESULT_TABLE, i, task->first_row + i < walk->target_channels,
                        (task->first_row + i) * walk->filter_target);
}

/* A run must lie within one tap, unless the taps continue the channels. */
DEVICE struct place column_place(const struct gemm_shape *shape, const struct task *task, int column) {
    const struct walk *walk = &shape->walk;
    const struct place place = {task->part * shape->part_stride + task->group * walk->filter_group +
                                    term_of(walk, &task->phase, task->first_column + column).filter,
                                walk->filter_source, task->columns - column};
    return place;
}

#endif
#endif
