/* The forward pass or backward data of narrow groups, with the filter in registers.
 *
 * A warp keeps COLUMN_TILES tiles of one group's filter, all SLICES of their terms. UNITS warps make up the
 * slab, whose results are at most COLUMNS wide; the other warps repeat them for other positions. */
#define USES_MATRIX 1
#define THREADS HALO_THREADS
#define ROUND_ROWS HALO_ROUND_PIXELS
/* The longest filters leave no registers for more. */
#define MOST_RUNS_IN_FLIGHT (SLICES > 32 ? 2 : 4)

#include "kernels/gpu/box.h"
#include "kernels/gpu/results.h"
#include "kernels/gpu/stem.h"

/* The filter lies in the place of the sums and the boxes until it has been loaded. */
enum {
    TABLE = HALO_START,
    SUMS = TABLE + ROUND_ROWS * sizeof(index64),
    BOXES = SUMS + ROUND_ROWS * COLUMNS * REAL_BYTES,
    UNIT_COLUMNS = COLUMN_TILES * SIDE,
    COLUMN_RUNS = SLICES * SLICE_BYTES / CHUNK_BYTES,
    COLUMN_BYTES = (COLUMN_RUNS + 1) * CHUNK_BYTES,
    ROW_TILES = ROUND_ROWS / SIDE / (THREADS / TEAM / UNITS)
};

/* A unit's group in the slab, and its first channel of the target in that. */
struct unit {
    int group, channel;
};

DEVICE struct unit unit_of(const struct halo_arguments *job, int number) {
    const int channel = take_digit(&number, job->group_units) * UNIT_COLUMNS;
    const struct unit unit = {number, channel};
    return unit;
}

DEVICE int own_unit(void) { return thread_index() / TEAM % UNITS; }
DEVICE int first_own_row(void) { return thread_index() / TEAM / UNITS * ROW_TILES * SIDE; }

struct weights {
    struct factor slices[SLICES][COLUMN_TILES];
    int terms[SLICES]; /* the address of the lane's run in each slice */
    bool has_last;     /* that of the last slice exists */
};

/* `first` is the offset of a channel of the target. */
DEVICE struct chunk load_weight_run(const struct halo_arguments *job, const struct share *share,
                                    index64 first, int term, bool exists, bool is_vector) {
    const struct walk *walk = &job->walk;
#if STEM_CHANNELS
    (void)is_vector;
    struct chunk chunk = zero_chunk();
    UNROLL for (int e = 0; e < RUN; e++) {
        const int own = own_term(job, share, term + e);
        const struct chunk one = load_global(
            element_address(job->other, first + term_of(walk, &share->phase, most(own, 0)).filter),
            ELEMENT_BYTES, exists && own >= 0);
        chunk_move(&chunk, e, &one, 0);
    }
    return chunk;
#else
    const struct place place = {first + term_of(walk, &share->phase, term).filter, walk->filter_source,
                                exists && term < window_terms(job, share) ? RUN : 0};
    return load_chunk(job->other, place, is_vector);
#endif
}

DEVICE void stage_filter(const struct halo_arguments *job, const struct share *share, bool is_vector) {
    const struct walk *walk = &job->walk;
    UNROLL_SOME for (int i = thread_index(); i < UNITS * UNIT_COLUMNS * COLUMN_RUNS; i += THREADS) {
        const int column = i / COLUMN_RUNS;
        const int term = i % COLUMN_RUNS * RUN;
        const struct unit unit = unit_of(job, column / UNIT_COLUMNS);
        const int channel = unit.channel + column % UNIT_COLUMNS;
        const index64 first = (share->first_group + unit.group) * walk->filter_group +
                              channel * walk->filter_target + share->phase.filter_start;
        store_shared(SUMS + column * COLUMN_BYTES + term * ELEMENT_BYTES, CHUNK_BYTES,
                     load_weight_run(job, share, first, term, channel < walk->target_channels, is_vector));
    }
}

DEVICE void load_weights(struct weights *weights, const struct halo_arguments *job,
                         const struct share *share) {
    if (!STEM_CHANNELS && job->is_other_vector)
        stage_filter(job, share, true);
    else
        stage_filter(job, share, false);
    barrier();
    const int first = SUMS + (own_unit() * UNIT_COLUMNS + fragment_line(true)) * COLUMN_BYTES +
                      fragment_chunk(true) * CHUNK_BYTES;
    UNROLL for (int i = 0; i < SLICES; i++) {
        const int term = i * SLICE_TERMS + fragment_chunk(false) * RUN;
        weights->terms[i] = term_address(job, share, unit_of(job, own_unit()).group, term);
        weights->has_last = term < window_terms(job, share);
        UNROLL for (int j = 0; j < COLUMN_TILES; j++) weights->slices[i][j] =
            factor_of(load_fragment(first + j * SIDE * COLUMN_BYTES + i * SLICE_BYTES));
    }
    barrier();
}

struct sums {
    real tiles[ROW_TILES][COLUMN_TILES][TILE_SUMS];
};

/* `rows` has the address of the lane's position in each tile. */
DEVICE void multiply_round(struct sums *sums, const struct weights *weights, const int *rows) {
    UNROLL for (int i = 0; i < SLICES; i++) UNROLL for (int tile = 0; tile < ROW_TILES; tile++) {
        const bool exists = i < SLICES - 1 || weights->has_last;
        const struct factor pixels =
            factor_of(trim_fragment(load_fragment(exists ? rows[tile] + weights->terms[i] : ZEROS), i));
        UNROLL for (int j = 0; j < COLUMN_TILES; j++)
            multiply_tile(sums->tiles[tile][j], &pixels, &weights->slices[i][j]);
    }
}

DEVICE void stage_round(const struct sums *sums, const struct halo_arguments *job, const struct row *box,
                        int first) {
    const struct walk *walk = &job->walk;
    const struct unit unit = unit_of(job, own_unit());
    UNROLL for (int j = 0; j < COLUMN_TILES; j++) UNROLL for (int sum = 0; sum < TILE_SUMS; sum += 2) {
        const int channel = unit.channel + j * SIDE + sum_column(sum);
        if (channel >= walk->target_channels) continue;
        UNROLL for (int tile = 0; tile < ROW_TILES; tile++)
            store_shared_reals(SUMS + sum_address(first_own_row() + tile * SIDE + sum_row(sum),
                                                  unit.group * walk->target_channels + channel),
                               &sums->tiles[tile][j][sum], 2);
    }
    if (thread_index() >= ROUND_ROWS) return;
    const struct position position = position_of(job, box, first + thread_index());
    note_result_row(TABLE, thread_index(), position.exists,
                    box->target + position.line * (near_offset)walk->axes[HEIGHT_AXIS].target_stride +
                        position.column * (near_offset)walk->axes[WIDTH_AXIS].target_stride);
}

DEVICE void fetch_source(const struct halo_arguments *job, const struct share *share, int box, int to) {
    if (box >= job->walk.rows) return;
    const struct row row = box_at(job, share, box);
    const struct window window = source_window(job, share, &row);
    fetch_source_box(job, &window, to);
}

KERNEL(halo, struct halo_arguments, THREADS, RESIDENT) {
    const struct halo_arguments *job = &arguments;
    const struct walk *walk = &job->walk;
    const struct share share = share_of(job, walk->is_backward);
    struct weights weights;
    load_weights(&weights, job, &share);
    const int channel = share.first_group * walk->target_channels + own_column();
    const struct place column = {channel * walk->target_channel, walk->target_channel,
                                 job->slab_groups * walk->target_channels - own_column()};
    const struct factors factors = load_factors(&job->epilogue, channel, column.count);

    int reading = BOXES;
    fetch_source(job, &share, share.box, reading);
    store_zeros();
    NO_UNROLL for (int number = share.box; number < walk->rows; number += job->box_step) {
        const int writing = 2 * BOXES + job->source_box.bytes - reading;
        await_boxes();
        fetch_source(job, &share, number + job->box_step, writing);
        const struct row box = box_at(job, &share, number);
        NO_UNROLL for (int first = 0; first < job->box_pixels; first += ROUND_ROWS) {
            int rows[ROW_TILES];
            UNROLL for (int tile = 0; tile < ROW_TILES; tile++) rows[tile] =
                reading +
                position_address(
                    &job->source_box,
                    position_of(job, &box, first + first_own_row() + tile * SIDE + fragment_line(false)));
            struct sums sums = {{{{0}}}};
            multiply_round(&sums, &weights, rows);
            barrier();
            stage_round(&sums, job, &box, first);
            barrier();
            write_round(&job->epilogue, &factors, SUMS, TABLE, column);
        }
        reading = writing;
    }
}
