/* The guard's passes over magnitudes: those of a filter, of the windows of x, and of a result's terms. */
#include <math.h>

#include "kernels/cpu/gemm/tile.h"
#include "kernels/cpu/guard/noise.h"

ALWAYS_INLINE integers lane_indices(void) {
    integers indices;
    UNROLL for (int i = 0; i < LANES; i++) indices[i] = i;
    return indices;
}

static bool are_whole(const float *values, int64_t count) {
    for (int64_t i = 0; i < count; i += LANES)
        if (lanes_with_fraction(vector_load_some(values + i, lanes_of(count - i)))) return false;
    return true;
}

/* A higher level would prove more of an even window, and less of one that has few large values. The need is a
 * fixed part of a typical result, which grows as the root of the steps, while the sum of a window grows as
 * the steps do. */
ALWAYS_INLINE float level_over_mean(int64_t steps) { return fminf(4.5F / sqrtf((float)steps), 0.5F); }

/* Equal weights on equal inputs round alike, step after step, so the errors add up instead of averaging out.
 * A negligible weight hides a large input from the test of contrast. And where a few weights dwarf the rest,
 * their terms can be far larger than the rms suggests, and cancel unseen. */
ALWAYS_INLINE vector caution_of(vector share_repeated, vector share_negligible, vector rms_over_mean) {
    return (1.0F + 2.0F * (share_repeated + share_negligible)) *
           vector_max(vector_broadcast(1), rms_over_mean / 1.5F);
}

ALWAYS_INLINE void profile_vectors(const float *panel, int64_t steps, int vectors,
                                   struct filter_profile profile) {
    const float *end = panel + steps * vectors * LANES;
    const float level = level_over_mean(steps);
    struct {
        vector mean, scale, size, squares, lacks, repeats;
    } sums[TILE_VECTORS] = {0};
    for (const float *w = panel; w < end; w += vectors * LANES) {
        UNROLL for (int v = 0; v < vectors; v++) sums[v].mean += vector_abs(vector_load(w + v * LANES));
    }
    UNROLL for (int v = 0; v < vectors; v++) {
        sums[v].mean = noise_unit(sums[v].mean / (float)steps);
        sums[v].scale = 1.0F / sums[v].mean;
    }
    for (const float *w = panel; w < end; w += vectors * LANES) {
        UNROLL for (int v = 0; v < vectors; v++) {
            const vector size = vector_abs(vector_load(w + v * LANES)) * sums[v].scale;
            const vector lack = vector_relu(level - size);
            sums[v].squares = vector_fma(size, size, sums[v].squares);
            sums[v].lacks = vector_fma(lack, lack, sums[v].lacks);
            sums[v].repeats += (vector)((size == sums[v].size) & (integers)size);
            sums[v].size = size;
        }
    }
    UNROLL for (int v = 0; v < vectors; v++) {
        const vector rms_over_mean = vector_sqrt(sums[v].squares / (float)steps);
        vector_store(profile.rms + v * LANES,
                     sums[v].mean * rms_over_mean + noise_of_subnormals(rms_over_mean));
        vector_store(profile.level + v * LANES, sums[v].mean * level);
        vector_store(profile.shortfall + v * LANES, sums[v].mean * vector_sqrt(sums[v].lacks));
        vector_store(profile.caution + v * LANES,
                     caution_of(sums[v].repeats / (float)steps,
                                sums[v].lacks / (level * level * (float)steps), rms_over_mean));
    }
}

static void profile_panel(const float *panel, int64_t steps, int64_t width, struct filter_profile profile) {
    UNROLL for (int vectors = 1; vectors <= TILE_VECTORS; vectors++) {
        if (width == vectors * LANES) profile_vectors(panel, steps, vectors, profile);
    }
}

struct weights {
    vector sums, squares;
};

ALWAYS_INLINE struct weights no_weights(void) { return (struct weights){vector_zero(), vector_zero()}; }

/* Each lane of the result adds up two neighbours: first those of a, and then those of b. */
ALWAYS_INLINE struct weights add_pairs(struct weights a, struct weights b) {
    return (struct weights){vector_evens(a.sums, b.sums) + vector_odds(a.sums, b.sums),
                            vector_evens(a.squares, b.squares) + vector_odds(a.squares, b.squares)};
}

/* Adds the lanes of each of `count` vectors down to LANES / count. */
ALWAYS_INLINE struct weights add_across(struct weights *parts, int count) {
    UNROLL for (int left = count / 2; left > 0; left /= 2) {
        UNROLL for (int i = 0; i < left; i++) parts[i] = add_pairs(parts[2 * i], parts[2 * i + 1]);
    }
    return parts[0];
}

enum { PIXELS_AT_ONCE = 4 };

ALWAYS_INLINE void weigh_channels(const float *x, const ptrdiff_t *pixels, int lanes, struct weights *parts) {
    UNROLL for (int i = 0; i < PIXELS_AT_ONCE; i++) {
        const vector values = vector_load_some(x + pixels[i], lanes);
        parts[i].sums += vector_abs(values);
        parts[i].squares = vector_fma(values, values, parts[i].squares);
    }
}

/* A few pixels, each in LANES / PIXELS_AT_ONCE lanes. */
ALWAYS_INLINE struct weights weigh_group(const float *x, const ptrdiff_t *pixels, int64_t channels) {
    struct weights parts[PIXELS_AT_ONCE];
    UNROLL for (int i = 0; i < PIXELS_AT_ONCE; i++) parts[i] = no_weights();
    for (; channels >= LANES; channels -= LANES, x += LANES) weigh_channels(x, pixels, LANES, parts);
    if (__builtin_expect(channels > 0, 0)) weigh_channels(x, pixels, (int)channels, parts);
    return add_across(parts, PIXELS_AT_ONCE);
}

/* A lane for each of 1 to LANES pixels, and zeros in the others. */
ALWAYS_INLINE struct weights weigh_pixels(const struct weighed_line *line, const float *x, int count) {
    struct weights groups[LANES / PIXELS_AT_ONCE];
    UNROLL for (int group = 0; group < LANES / PIXELS_AT_ONCE; group++) {
        const int left = count - group * PIXELS_AT_ONCE;
        groups[group] = no_weights();
        if (left <= 0) continue;
        ptrdiff_t pixels[PIXELS_AT_ONCE];
        UNROLL for (int i = 0; i < PIXELS_AT_ONCE; i++) pixels[i] = i < left ? i * line->step : 0;
        groups[group] = weigh_group(x + group * PIXELS_AT_ONCE * line->step, pixels, line->channels);
    }
    const struct weights all = add_across(groups, LANES / PIXELS_AT_ONCE);
    const integers exists = lane_indices() < count;
    return (struct weights){(vector)(exists & (integers)all.sums), (vector)(exists & (integers)all.squares)};
}

ALWAYS_INLINE void store_weights(float *sums, float *squares, int64_t at, struct weights weights) {
    vector_store(sums + at, weights.sums);
    vector_store(squares + at, weights.squares);
}

enum { STRETCH = 256 };

/* For `count` windows from `first` on, STRETCH at most. */
ALWAYS_INLINE void weigh_stretch(const struct weighed_line *line, int64_t first, int64_t count) {
    float sums[STRETCH + MAX_WEIGHED_TAPS + 2 * LANES], squares[STRETCH + MAX_WEIGHED_TAPS + 2 * LANES];
    const int64_t pixels = count + line->taps - 1;
    const int64_t begin = line->begin > first ? line->begin - first : 0;
    const int64_t end = line->end - first < pixels ? line->end - first : pixels;
    if (begin >= end) return;
    int64_t done = 0;
    for (; done < begin; done += LANES) store_weights(sums, squares, done, no_weights());
    for (done = begin; done < end; done += LANES) {
        const float *x = line->x + (line->origin + (first + done) * line->step);
        store_weights(sums, squares, done,
                      end - done >= LANES ? weigh_pixels(line, x, LANES)
                                          : weigh_pixels(line, x, (int)(end - done)));
    }
    for (; done < pixels + LANES; done += LANES) store_weights(sums, squares, done, no_weights());
    for (int64_t i = 0; i < count; i += LANES) {
        struct weights window = no_weights();
        for (int64_t tap = 0; tap < line->taps; tap++) {
            window.sums += vector_load(sums + i + tap);
            window.squares += vector_load(squares + i + tap);
        }
        const integers exists = lane_indices() < lanes_of(count - i);
        for (int64_t row = 0; row < line->row_count; row++) {
            float *sum = line->windows.sums + line->rows[row] + first + i;
            float *square = line->windows.norms + line->rows[row] + first + i;
            vector_store(sum, vector_load(sum) + (vector)(exists & (integers)window.sums));
            vector_store(square, vector_load(square) + (vector)(exists & (integers)window.squares));
        }
    }
}

static void weigh_line(const struct weighed_line *given) {
    const struct weighed_line line = *given; /* a copy, which the compiler knows that no store changes */
    for (int64_t first = 0; first < line.count; first += STRETCH)
        weigh_stretch(&line, first, line.count - first < STRETCH ? line.count - first : STRETCH);
}

/* Where squares may have underflowed, the sum stands in for the norm, which it is never less than. */
static void finish_windows(struct windows windows, int64_t rows, int64_t count, int span) {
    const struct windows extremes = windows_from(windows, rows * windows.row_step);
    for (int64_t i = 0; i < count; i += LANES) {
        vector least = vector_broadcast(INFINITY);
        vector largest = vector_zero();
        for (ptrdiff_t at = i; at < rows * windows.row_step; at += windows.row_step) {
            const vector sums = vector_load(windows.sums + at);
            const vector squares = vector_load(windows.norms + at);
            const vector norms =
                vector_choose(squares < 0x1p-100F, sums + noise_of_subnormals(sums), vector_sqrt(squares));
            vector_store(windows.norms + at, norms);
            least = vector_min(least, sums);
            largest = vector_max(largest, norms);
        }
        vector_store(extremes.sums + i, least);
        vector_store(extremes.norms + i, largest);
    }
    for (int64_t i = 0; i < count; i += LANES) {
        vector least = vector_load(extremes.sums + i);
        vector largest = vector_load(extremes.norms + i);
        for (int j = 1; j < span; j++) {
            least = vector_min(least, vector_load(extremes.sums + i + j));
            largest = vector_max(largest, vector_load(extremes.norms + i + j));
        }
        vector_store(extremes.sums + i, least);
        vector_store(extremes.norms + i, largest);
    }
}

enum { PANEL_COLUMNS = TILE_VECTORS * LANES, WITNESS_ROUND = 64, STEPS_PER_ROUND = 4 };

/* What one vector of a panel's results lacks before any term: below zero where there is no doubt. */
ALWAYS_INLINE vector first_lacks(const struct witness *witness, int64_t column) {
    const vector needs = vector_load_some(witness->needs + column, lanes_of(witness->columns - column));
    const integers is_doubted = ((int32_t)(witness->doubts >> column & ALL_LANES) >> lane_indices() & 1) != 0;
    return vector_choose(is_doubted, needs * witness->share, vector_broadcast(-1));
}

/* It skips the zeros of x. Its vectors go together, since each loop's end is a branch that is hard to
 * predict. */
ALWAYS_INLINE bool witness_panel(const struct witness *witness, int64_t first, int vectors, int64_t *steps) {
    const float *panel = witness->w + first / PANEL_COLUMNS * witness->panel_stride;
    vector lacks[TILE_VECTORS];
    UNROLL for (int v = 0; v < vectors; v++) {
        lacks[v] = first_lacks(witness, first + v * LANES);
        if (lanes_above(vector_broadcast(INFINITY), lacks[v]) != ALL_LANES) return false;
    }
    for (const struct tap *tap = witness->taps; tap < witness->taps + witness->tap_count; tap++)
        for (int64_t i = 0; i < witness->depth; i += WITNESS_ROUND) {
            const float *x = witness->x + (tap->x + i);
            const float *w = panel + (tap->w + i) * vectors * LANES;
            uint64_t rest = witness->depth - i >= WITNESS_ROUND ? nonzero_bits(x, WITNESS_ROUND)
                                                                : nonzero_bits(x, witness->depth - i);
            for (*steps += STEPS_PER_ROUND; rest != 0; rest &= rest - 1, *steps += vectors) {
                const int s = __builtin_ctzll(rest);
                const vector size = -vector_abs(vector_broadcast(x[s]));
                vector largest = vector_broadcast(-1);
                UNROLL for (int v = 0; v < vectors; v++) {
                    lacks[v] =
                        vector_fma(size, vector_abs(vector_load(w + (s * vectors + v) * LANES)), lacks[v]);
                    largest = v == 0 ? lacks[v] : vector_max(largest, lacks[v]);
                }
                if (lanes_above(vector_zero(), largest) == ALL_LANES) return true;
            }
        }
    return false;
}

static bool witness(const struct witness *given, int64_t *steps) {
    int64_t taken = 0;
    bool are_met = true;
    for (int64_t first = 0; first < given->columns && are_met; first += PANEL_COLUMNS) {
        if ((given->doubts >> first & UINT64_MAX >> (DOUBT_BITS - PANEL_COLUMNS)) == 0) continue;
        const int64_t left = (given->columns - first + LANES - 1) / LANES;
        UNROLL for (int vectors = 1; vectors <= TILE_VECTORS; vectors++) {
            if (vectors == (left < TILE_VECTORS ? left : TILE_VECTORS))
                are_met = witness_panel(given, first, vectors, &taken);
        }
    }
    *steps += taken;
    return are_met;
}

enum { SAMPLE_SUMS = 4 };

/* Of the sizes of one vector of channels, or with a level, of what they lack of it. */
ALWAYS_INLINE vector sum_samples(const struct sampled_channels *samples, int64_t channel, int lanes,
                                 const vector *level) {
    vector sums[SAMPLE_SUMS] = {0};
    for (int first = 0; first < samples->count; first += SAMPLE_SUMS) {
        UNROLL for (int s = 0; s < SAMPLE_SUMS; s++) {
            if (first + s == samples->count) break;
            const vector size =
                vector_abs(vector_load_some(samples->values + samples->offsets[first + s] + channel, lanes));
            sums[s] += level ? vector_relu(*level - size) : size;
        }
    }
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

static void find_levels(const struct sampled_channels *samples) {
    for (int64_t c = 0; c < samples->channels; c += LANES) {
        const int lanes = lanes_of(samples->channels - c);
        vector_store_some(samples->levels + c,
                          sum_samples(samples, c, lanes, NULL) / (float)(2 * samples->count), lanes);
    }
}

static float largest_lack(const struct sampled_channels *samples) {
    vector largest = vector_zero();
    for (int64_t c = 0; c < samples->channels; c += LANES) {
        const int lanes = lanes_of(samples->channels - c);
        const vector level = vector_load_some(samples->levels + c, lanes);
        const vector sums =
            lanes == LANES ? sum_samples(samples, c, LANES, &level) : sum_samples(samples, c, lanes, &level);
        const vector lacks = vector_min(sums / level, vector_broadcast((float)samples->count));
        largest = vector_max(largest, (vector)((lane_indices() < lanes) & (integers)lacks));
    }
    UNROLL for (int distance = 1; distance < LANES; distance *= 2) largest =
        vector_max(largest, vector_exchange(largest, distance));
    return largest[0];
}

/* The largest is taken of bits, which keeps a NaN. */
static void pool(float *values, int64_t rows, int64_t columns, ptrdiff_t step, bool takes_largest) {
    for (int64_t first = 0; first < rows; first += POOLED_ROWS)
        for (int64_t c = 0; c < columns; c += LANES) {
            const int lanes = lanes_of(columns - c);
            vector pooled = vector_zero();
            for (int64_t r = first; r < first + POOLED_ROWS && r < rows; r++) {
                const vector row = vector_load_some(values + r * step + c, lanes);
                pooled =
                    takes_largest ? vector_choose((words)row > (words)pooled, row, pooled) : pooled + row;
            }
            vector_store_some(values + first / POOLED_ROWS * step + c, pooled, lanes);
        }
}

enum { WORD_STEPS = 32, STEP_WORDS = MAX_TALLIED_STEPS / WORD_STEPS };

/* For each of `lanes` rows, a bit for each step at which its factor is not zero. */
ALWAYS_INLINE void find_nonzeros(const struct tallied_product *product, int64_t row, int lanes,
                                 words *nonzeros) {
    for (int first = 0; first < product->steps; first += WORD_STEPS) {
        words bits = {0};
        for (int s = (product->steps - first < WORD_STEPS ? product->steps : first + WORD_STEPS) - 1;
             s >= first; s--)
            bits = bits + bits -
                   (words)(vector_load_some(product->a + product->a_offsets[s] + row, lanes) != 0.0F);
        nonzeros[first / WORD_STEPS] = bits;
    }
}

/* Returns whether the vector stays open. */
ALWAYS_INLINE bool tally_vector(const struct tallied_product *product, int64_t row, int64_t column, int lanes,
                                const words *nonzeros, int64_t *added) {
    const struct tallies *tallies = &product->tallies;
    const ptrdiff_t at = row * tallies->step + column;
    const vector lacks = vector_load(tallies->lacks + at);
    vector sums = -vector_load(tallies->errors + at);
    vector sizes = vector_zero();
    bool is_open = true;
    for (int first = 0; first < product->steps && is_open; first += WORD_STEPS) {
        uint32_t rest = nonzeros[first / WORD_STEPS][row % LANES];
        for (*added += __builtin_popcount(rest); rest != 0; rest &= rest - 1) {
            const int s = first + __builtin_ctz(rest);
            const vector terms = vector_load_some(product->b + product->b_offsets[s] + column, lanes) *
                                 product->a[product->a_offsets[s] + row];
            sums += terms;
            sizes += vector_abs(terms);
        }
        is_open = lanes_above(lacks, sizes) != 0;
    }
    const vector before = vector_load(tallies->sums + at);
    const vector after = before + sums;
    vector_store(tallies->sums + at, after);
    vector_store(tallies->errors + at, (after - before) - sums);
    vector_store(tallies->lacks + at, lacks - sizes);
    return is_open;
}

ALWAYS_INLINE void tally_row(const struct tallied_product *product, int64_t row, const words *nonzeros,
                             int64_t *added) {
    const struct tallies *tallies = &product->tallies;
    uint64_t open = tallies->vectors[row];
    for (uint64_t rest = open; rest != 0; rest &= rest - 1) {
        const int64_t column = __builtin_ctzll(rest) * LANES;
        const int64_t left = tallies->columns - column;
        const bool stays = left >= LANES ? tally_vector(product, row, column, LANES, nonzeros, added)
                                         : tally_vector(product, row, column, (int)left, nonzeros, added);
        if (!stays) open ^= rest & -rest;
    }
    tallies->vectors[row] = open;
    tallies->rows[row / DOUBT_BITS] ^= (uint64_t)(open == 0) << row % DOUBT_BITS;
}

static int64_t tally(const struct tallied_product *given) {
    const struct tallied_product product =
        *given; /* a copy, which the compiler knows that no store changes */
    int64_t added = 0;
    for (int64_t first = 0; first < product.tallies.row_count; first += LANES) {
        unsigned rows = product.tallies.rows[first / DOUBT_BITS] >> first % DOUBT_BITS & ALL_LANES;
        if (rows == 0) continue;
        words nonzeros[STEP_WORDS];
        const int64_t left = product.tallies.row_count - first;
        if (left >= LANES)
            find_nonzeros(&product, first, LANES, nonzeros);
        else
            find_nonzeros(&product, first, (int)left, nonzeros);
        for (added += product.steps; rows != 0; rows &= rows - 1)
            tally_row(&product, first + __builtin_ctz(rows), nonzeros, &added);
    }
    return added;
}

const struct guard_kernels KERNEL(guard) = {are_whole,   profile_panel, weigh_line, finish_windows, witness,
                                            find_levels, largest_lack,  pool,       tally};
