/* Prepares the lines of paired products: scales them, and makes their notes. paired.h has the method. */
#include "kernels/cpu/gemm/paired_lines.h"

#include <math.h>

/* Lines are scaled up to this norm and never down, so that scaling is exact and loses no small term. */
#define SCALED_NORM 0x1p50F

/* Of a smaller line, the products of two terms may underflow. */
#define LEAST_PAIRED_NORM 0x1p-40F

/* The level, over the line's root mean square. This one lets the sparsest rows meet trained filters. */
#define LEVEL 0.08F

/* The largest *peak* that is paired, over the size of a typical result. The peak is how far a line's own
 * products take a running sum, which rounds at that size. */
#define MOST_PEAK 3.0F

/* A row, or a vector of columns. */
struct line {
    const float *from;
    float *to;
    ptrdiff_t step; /* from vector to vector */
    int64_t terms;
    int lanes;
    bool is_row; /* a literal */
};

/* Of a row, each is in parts across the lanes at first. */
struct measures {
    vector sizes, squares; /* sums over the terms, unscaled */
    vector correction,
        its_squares; /* the sum of the pairs' products, scaled; and of their squares, in norms */
    vector lacks;    /* the sum of the squares of what the terms lack of the level, scaled */
};

ALWAYS_INLINE int64_t whole_vectors(struct line line) {
    return line.is_row ? line.terms / LANES : line.terms;
}
ALWAYS_INLINE int last_lanes(struct line line) { return line.is_row ? (int)(line.terms % LANES) : 0; }

ALWAYS_INLINE vector load_terms(struct line line, int64_t index) {
    return vector_load_some(line.from + index * line.step, line.lanes);
}

ALWAYS_INLINE void add_sizes(struct measures *measures, vector terms) {
    measures->sizes += vector_abs(terms);
    measures->squares = vector_fma(terms, terms, measures->squares);
}

ALWAYS_INLINE struct measures measure(struct line line) {
    const int64_t count = whole_vectors(line);
    struct measures parts[4] = {0};
    int64_t i = 0;
    for (; i + 4 <= count; i += 4) {
        UNROLL for (int p = 0; p < 4; p++) add_sizes(&parts[p], load_terms(line, i + p));
    }
    for (; i < count; i++) add_sizes(&parts[0], load_terms(line, i));
    if (last_lanes(line)) add_sizes(&parts[1], vector_load_part(line.from + i * LANES, last_lanes(line)));
    return (struct measures){(parts[0].sizes + parts[1].sizes) + (parts[2].sizes + parts[3].sizes),
                             (parts[0].squares + parts[1].squares) + (parts[2].squares + parts[3].squares),
                             .correction = vector_zero()};
}

ALWAYS_INLINE integers is_scalable(vector squares) {
    return (squares >= LEAST_PAIRED_NORM * LEAST_PAIRED_NORM) & (squares <= SCALED_NORM * SCALED_NORM);
}

/* It leaves a norm within a factor of the root of 2. */
ALWAYS_INLINE vector scale_of(vector squares) {
    const integers exponent = ((integers)squares >> 24) - 63; /* of the norm, to the nearest */
    const vector scale = (vector)((((integers)vector_broadcast(SCALED_NORM) >> 23) - exponent) << 23);
    return vector_choose(is_scalable(squares), scale, vector_broadcast(1));
}

ALWAYS_INLINE vector scale_terms(struct line line, int64_t index, vector scale, vector level, vector *lacks) {
    const vector terms = load_terms(line, index) * scale;
    vector_store(line.to + index * line.step, terms);
    if (line.is_row) return terms;
    const vector lack = vector_relu(level - vector_abs(terms));
    *lacks = vector_fma(lack, lack, *lacks);
    return terms;
}

/* Every other group has its first run negated, in both operands, so that the products of terms of one sign do
 * not pile up. */
ALWAYS_INLINE void scale_line(struct line line, vector scale, vector level, struct measures *measures) {
    const int run = line.is_row ? 1 : LANES; /* in vectors */
    vector correction = vector_zero(), its_squares = vector_zero(), lacks[2] = {vector_zero(), vector_zero()};
    vector signed_scale = scale;
    int64_t i = 0;
    for (int64_t groups = line.terms / GROUP; groups > 0; groups--, i += RUNS * run) {
        for (int t = 0; t < run * RUNS; t += RUNS) {
            const vector product = scale_terms(line, i + t, signed_scale, level, &lacks[0]) *
                                   scale_terms(line, i + t + 1, scale, level, &lacks[1]);
            const vector in_norms = product * (1 / SCALED_NORM / SCALED_NORM);
            correction += product;
            its_squares = vector_fma(in_norms, in_norms, its_squares);
            UNROLL for (int r = 2; r < RUNS; r++) scale_terms(line, i + t + r, scale, level, &lacks[r % 2]);
        }
        signed_scale = -signed_scale;
    }
    for (; i < whole_vectors(line); i++) scale_terms(line, i, scale, level, &lacks[0]);
    if (last_lanes(line))
        vector_store_part(line.to + i * LANES,
                          vector_load_part(line.from + i * LANES, last_lanes(line)) * scale,
                          last_lanes(line));
    measures->correction = correction;
    measures->its_squares = its_squares;
    measures->lacks = lacks[0] + lacks[1];
}

/* The error is a model. Forming the two factors rounds at most twice at the size of the norms. Each addition
 * rounds at the peak, and a tenth of those roundings are taken to agree. */
ALWAYS_INLINE void make_notes(struct measures measures, vector scale, int64_t terms, bool may_pair,
                              vector notes[LINE_NOTES]) {
    const float root = sqrtf((float)terms);
    const vector over_norm = 1.0F / vector_sqrt(measures.squares);
    const vector over_scaled_norm = over_norm / scale;
    const vector peak =
        (vector_sqrt(measures.its_squares) * (SCALED_NORM * SCALED_NORM) + vector_abs(measures.correction)) *
        (over_scaled_norm * over_scaled_norm);
    const vector error = (1.0F + peak * (0.1F * (float)terms)) * (1.0F / PAIRING_ROUNDINGS);
    const integers is_zero = measures.sizes == 0.0F;
    const integers is_paired = is_scalable(measures.squares) & (peak < (may_pair ? MOST_PEAK / root : 0));
    const vector otherwise = vector_choose(is_zero, vector_broadcast(INFINITY), vector_broadcast(-INFINITY));

    notes[NOTE_UNIT] = vector_choose(is_zero, vector_zero(), 1.0F / scale);
    notes[NOTE_CORRECTION] = vector_choose(measures.squares > SCALED_NORM * SCALED_NORM,
                                           vector_broadcast(INFINITY), -measures.correction);
    notes[NOTE_OFFER] =
        vector_choose(is_paired, measures.sizes * over_norm * (LEVEL / root) - error, otherwise);
    notes[NOTE_DEMAND] =
        vector_choose(is_paired, vector_sqrt(measures.lacks) * over_scaled_norm + error, -otherwise);
}

/* Lane i is the sum of the lanes of parts[i]. */
ALWAYS_INLINE vector add_lanes(vector parts[LANES]) {
    UNROLL for (int left = LANES / 2; left > 0; left /= 2) {
        UNROLL for (int i = 0; i < left; i++) parts[i] =
            vector_evens(parts[2 * i], parts[2 * i + 1]) + vector_odds(parts[2 * i], parts[2 * i + 1]);
    }
    return parts[0];
}

ALWAYS_INLINE struct line row_at(const struct row_preparation *rows, int64_t row) {
    return (struct line){rows->from + (rows->from_rows ? rows->from_rows[row] : row * rows->step),
                         rows->to + row * rows->step,
                         LANES,
                         rows->terms,
                         LANES,
                         .is_row = true};
}

/* Up to LANES rows, whose notes are made side by side. */
ALWAYS_INLINE void prepare_some_rows(const struct row_preparation *rows, int64_t first, int count) {
    vector sums[LANES], squares[LANES];
    for (int r = 0; r < LANES; r++) {
        const struct measures row = r < count ? measure(row_at(rows, first + r)) : (struct measures){0};
        sums[r] = row.sizes;
        squares[r] = row.squares;
    }
    struct measures all = {add_lanes(sums), add_lanes(squares), .lacks = vector_zero()};
    const vector scales = scale_of(all.squares);
    for (int r = 0; r < count; r++) {
        struct measures row;
        scale_line(row_at(rows, first + r), vector_broadcast(scales[r]), vector_zero(), &row);
        sums[r] = row.correction;
        squares[r] = row.its_squares;
    }
    all.correction = add_lanes(sums);
    all.its_squares = add_lanes(squares);
    vector notes[LINE_NOTES];
    make_notes(all, scales, rows->terms, true, notes);
    for (int r = 0; r < count; r++) {
        UNROLL for (int n = 0; n < NOTE_DEMAND; n++) rows->notes[(first + r) * rows->step + n] = notes[n][r];
    }
}

/* A row makes no demand, since only an outer product turns the roles round. */
void KERNEL(paired_prepare_rows)(const struct row_preparation *given) {
    const struct row_preparation rows = *given; /* a copy, which the compiler knows that no store changes */
    for (int64_t first = 0; first < rows.count; first += LANES)
        prepare_some_rows(&rows, first, lanes_of(rows.count - first));
}

/* Whole numbers are promised their exact sum, so they are not paired. Nearly always the first term tells. */
ALWAYS_INLINE bool has_fraction(struct line line) {
    for (int64_t i = 0; i < line.terms; i++)
        if (lanes_with_fraction(load_terms(line, i))) return true;
    return false;
}

ALWAYS_INLINE void interleave_runs(struct line line) {
    for (int64_t first = 0; first + GROUP <= line.terms; first += GROUP) {
        vector terms[GROUP];
        for (int i = 0; i < GROUP; i++) terms[i] = load_terms(line, first + i);
        UNROLL for (int i = 0; i < GROUP; i++)
            vector_store(line.to + (first + i) * line.step, terms[term_of_step(i)]);
    }
}

/* The two sides of an outer product have their terms in one order, so any three neighbours will do. */
ALWAYS_INLINE void prepare_some_columns(const struct column_preparation *columns, int64_t first, int lanes) {
    float *values = columns->values + first;
    const struct line line = {values, values, columns->step, columns->terms, lanes, false};
    if (!columns->is_side) interleave_runs(line);
    const bool may_pair = has_fraction(line);
    struct measures measures = measure(line);
    const vector scale = scale_of(measures.squares);
    scale_line(line, scale, vector_sqrt(measures.squares / (float)line.terms) * scale * LEVEL, &measures);
    vector notes[LINE_NOTES];
    make_notes(measures, scale, line.terms, may_pair, notes);
    UNROLL for (int n = 0; n < LINE_NOTES; n++)
        vector_store(columns->notes + n * line.step + first, notes[n]);
}

void KERNEL(paired_prepare_columns)(const struct column_preparation *given) {
    const struct column_preparation columns = *given;
    int64_t first = 0;
    for (; first + LANES <= columns.count; first += LANES) prepare_some_columns(&columns, first, LANES);
    if (first < columns.count) prepare_some_columns(&columns, first, (int)(columns.count - first) % LANES);
}
