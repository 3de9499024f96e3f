/* A part of the filter gradient of narrow groups, which a block keeps whole in its registers.
 *
 * A warp has ROW_TILES tiles of one group's channels of y, which is all of them, by COLUMN_TILES tiles of its
 * taps and channels of x. The parts are dense and channels-last. The sums are folded into totals after at
 * most STRETCH_TERMS, which no box exceeds. */
#define USES_MATRIX 1

#include "kernels/gpu/stem.h"

struct sums {
    real tiles[ROW_TILES][COLUMN_TILES][TILE_SUMS];
};

/* The addresses of a lane's runs, from that of its position. */
struct runs {
    int rows[ROW_TILES], columns[COLUMN_TILES];
};

DEVICE void fetch_boxes(const struct halo_arguments *job, const struct share *share, int box, int to) {
    const struct walk_axis *axes = job->walk.axes;
    if (box >= job->walk.rows) return;
    const struct row row = box_at(job, share, box);
    const struct window source = source_window(job, share, &row);
    const struct window target = {job->other,
                                  row.target + share->first_group * job->walk.target_channels,
                                  (near_offset)axes[HEIGHT_AXIS].target_stride,
                                  (near_offset)axes[WIDTH_AXIS].target_stride,
                                  row.target_at[HEIGHT_AXIS],
                                  row.target_at[WIDTH_AXIS],
                                  axes[HEIGHT_AXIS].target_extent,
                                  axes[WIDTH_AXIS].target_extent};
    fetch_box(&job->target_box, &target, job->is_other_vector, to + job->source_box.bytes);
    fetch_source_box(job, &source, to);
}

/* Both operands are transposed. At a position that does not exist both are zeros, as x may be NaN there. */
DEVICE void add_box(struct sums *sums, const struct halo_arguments *job, const struct row *box,
                    const struct runs *runs, int from) {
    NO_UNROLL for (int first = 0; first < job->box_pixels; first += SLICE_TERMS) {
        const struct position in_y = position_of(job, box, first + transposed_fragment_term(false));
        const struct position in_x = position_of(job, box, first + transposed_fragment_term(true));
        const int y = from + job->source_box.bytes + position_address(&job->target_box, in_y);
        const int x = from + position_address(&job->source_box, in_x);
        struct factor rows[ROW_TILES];
        UNROLL for (int i = 0; i < ROW_TILES; i++) rows[i] =
            factor_of(load_matrices(in_y.exists ? y + runs->rows[i] : ZEROS, true));
        UNROLL for (int j = 0; j < COLUMN_TILES; j++) {
            const struct factor columns =
                factor_of(load_matrices(in_x.exists ? x + runs->columns[j] : ZEROS, true));
            UNROLL for (int i = 0; i < ROW_TILES; i++) multiply_tile(sums->tiles[i][j], &rows[i], &columns);
        }
    }
}

DEVICE void fold_sums(struct sums *totals, struct sums *sums) {
    UNROLL for (int i = 0; i < ROW_TILES; i++) UNROLL for (int j = 0; j < COLUMN_TILES; j++)
        fold_tile(totals->tiles[i][j], sums->tiles[i][j]);
}

DEVICE void write_part(const struct sums *sums, const struct halo_arguments *job, const struct share *share,
                       int group, int first_term) {
    const int channels = job->walk.target_channels;
    const int terms = phase_taps(&share->phase) * job->walk.source_channels.value;
    const index64 groups =
        (index64)share->box * job->slabs.value * job->slab_groups + share->first_group + group;
    const char *part = address_of(job->epilogue.out, REAL, groups * channels * terms);
    UNROLL for (int i = 0; i < ROW_TILES; i++) UNROLL for (int j = 0; j < COLUMN_TILES; j++)
        UNROLL for (int sum = 0; sum < TILE_SUMS; sum += 2) {
        const int channel = i * SIDE + sum_row(sum);
        const int term = first_term + j * SIDE + sum_column(sum);
#if STEM_CHANNELS
        UNROLL for (int e = 0; e < 2; e++) {
            const int own = own_term(job, share, term + e);
            if (channel < channels && own >= 0)
                store_as(REAL, (void *)part, channel * terms + own, sums->tiles[i][j][sum + e]);
        }
#else
        struct chunk pair = zero_chunk();
        memcpy(&pair, &sums->tiles[i][j][sum], 2 * REAL_BYTES);
        if (channel < channels && term < terms)
            store_global((void *)address_of(part, REAL, channel * terms + term), 2 * REAL_BYTES, pair);
#endif
    }
}

KERNEL(halo_gradient, struct halo_arguments, THREADS, RESIDENT) {
    const struct halo_arguments *job = &arguments;
    const struct share share = share_of(job, false);
    const int channels = job->walk.target_channels;
    int group = thread_index() / TEAM;
    const int first_term = take_digit(&group, job->group_units) * COLUMN_TILES * SIDE;
    struct runs runs;
    UNROLL for (int i = 0; i < ROW_TILES; i++) runs.rows[i] =
        (group * channels + least(i * SIDE + transposed_fragment_line(false), channels - RUN)) *
        ELEMENT_BYTES;
    UNROLL for (int j = 0; j < COLUMN_TILES; j++) runs.columns[j] =
        term_address(job, &share, group, first_term + j * SIDE + transposed_fragment_line(true));

    struct sums sums = {{{{0}}}};
    struct sums totals = sums;
    int reading = HALO_START;
    fetch_boxes(job, &share, share.box, reading);
    store_zeros();
    NO_UNROLL for (int number = share.box; number < job->walk.rows;) {
        NO_UNROLL for (int terms = job->box_pixels; terms <= STRETCH_TERMS && number < job->walk.rows;
                       terms += job->box_pixels, number += job->box_step) {
            const int writing = 2 * HALO_START + job->source_box.bytes + job->target_box.bytes - reading;
            await_boxes();
            fetch_boxes(job, &share, number + job->box_step, writing);
            const struct row box = box_at(job, &share, number);
            add_box(&sums, job, &box, &runs, reading);
            reading = writing;
        }
        fold_sums(&totals, &sums);
    }
    write_part(&totals, job, &share, group, first_term);
}
