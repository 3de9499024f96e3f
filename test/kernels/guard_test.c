/* The guard's kernels, against kernels/cpu/guard/guard.h. */
#include "kernels/cpu/gemm/families.h"
#include "kernels/cpu/gemm/family.h"
#include "test/kernels/harness.h"

static const double ROUNDING = 1e-5;

static int64_t panel_columns(void) { return kernels->families[FAMILY_f32]->tile_columns; }

static struct array *magnitudes(const char *name, int64_t rows, int64_t columns, int64_t step) {
    struct array *array = blank(name, CONVOY_F32, extent(rows, columns, step));
    for (int64_t r = 0; r < rows; r++)
        for (int64_t k = 0; k < columns; k++) put(array, r * step + k, (double)draw(0, 100));
    return array;
}

static void a_fraction_is_seen_at_any_place(void **state) {
    (void)state;
    static const double whole[] = {0x1p23 + 1, -0x1p23 + 1, 3e38}, fractions[] = {0x1p22 + 0.5, -0.5, 1e-30};
    for (int64_t count = 1; count <= past_two_vectors(); count++)
        for (int64_t at = 0; at < count; at++) {
            describe("%d values, the odd one at %d", (int)count, (int)at);
            struct array *values = noise("values", CONVOY_F32, 1, count, count);
            put(values, at, whole[draw(0, 2)]);
            assert_true(kernels->guard->are_whole(values->data, count));
            put(values, at, fractions[draw(0, 2)]);
            assert_false(kernels->guard->are_whole(values->data, count));
            end_case();
        }
}

static void check_profile(int64_t steps, int64_t width) {
    describe("%d steps, %d wide", (int)steps, (int)width);
    struct array *panel = noise("panel", CONVOY_F32, steps, width, width);
    struct array *rms = blank("rms", CONVOY_F32, width), *levels = blank("level", CONVOY_F32, width);
    struct array *shortfall = blank("shortfall", CONVOY_F32, width);
    struct array *caution = blank("caution", CONVOY_F32, width);
    kernels->guard->profile_panel(
        panel->data, steps, width,
        (struct filter_profile){rms->data, levels->data, shortfall->data, caution->data});
    for (int64_t k = 0; k < width; k++) {
        const double level = take(levels, k);
        double squares = 0, lacks = 0;
        for (int64_t s = 0; s < steps; s++) {
            squares += pow(panel->values[s * width + k], 2);
            lacks += pow(fmax(level - fabs(panel->values[s * width + k]), 0), 2);
        }
        const double due = sqrt(squares / (double)steps);
        assert_true(level > 0 && (level < due || due == 0));
        expect_within(rms, k, around(due, ROUNDING * due));
        expect_within(shortfall, k, around(sqrt(lacks), ROUNDING * level * sqrt((double)steps)));
        expect_within(caution, k, (struct interval){1, 5 * sqrt((double)steps)});
    }
    end_case();
}

static void panels_of_every_width_are_profiled(void **state) {
    (void)state;
    for (int64_t width = kernels->lanes; width <= panel_columns(); width += kernels->lanes)
        for (int64_t steps = 1; steps <= 243; steps *= 3) check_profile(steps, width);
}

static void check_line(int64_t count, int64_t channels) {
    const int64_t taps = draw(1, MAX_WEIGHED_TAPS), pixels = count + taps - 1, step = draw_step(channels);
    const int64_t begin = one_in(2) ? 0 : draw(0, pixels - 1),
                  end = one_in(2) ? pixels : draw(begin + 1, pixels);
    const int64_t rows = draw(1, 3), row_step = count + kernels->lanes;
    describe("%d windows of %d taps, %d channels, pixels %d to %d", (int)count, (int)taps, (int)channels,
             (int)begin, (int)end);
    const struct array *x = noise("x", CONVOY_F32, end - begin, channels, step);
    struct array *sums = magnitudes("sums", rows, row_step, row_step);
    struct array *squares = magnitudes("squares", rows, row_step, row_step);
    kernels->guard->weigh_line(&(struct weighed_line){x->data, -begin * step, step, begin, end, channels,
                                                      taps, count,
                                                      (struct windows){sums->data, squares->data, row_step},
                                                      shuffled_offsets("rows", rows, row_step, 0), rows});
    for (int64_t o = 0; o < count; o++) {
        double sum = 0, square = 0;
        for (int64_t pixel = max64(o, begin); pixel < min64(o + taps, end); pixel++)
            for (int64_t c = 0; c < channels; c++) {
                sum += fabs(x->values[(pixel - begin) * step + c]);
                square += pow(x->values[(pixel - begin) * step + c], 2);
            }
        for (int64_t at = o; at < rows * row_step; at += row_step) {
            expect(sums, at, sums->values[at] + sum);
            expect(squares, at, squares->values[at] + square);
        }
    }
    end_case();
}

static void lines_of_every_length_and_depth_are_weighed(void **state) {
    (void)state;
    for (int64_t count = 1; count <= past_two_vectors(); count++)
        for (int64_t channels = 1; channels <= past_two_vectors(); channels++) check_line(count, channels);
    for (int64_t count = 250; count <= 530; count += 7) check_line(count, draw(1, past_two_vectors()));
}

static void check_finish(int64_t rows, int64_t count, int span) {
    describe("%d rows of %d windows, in spans of %d", (int)rows, (int)count, span);
    const int64_t step = round_up(count, kernels->lanes) + span - 1, last = rows * step;
    struct array *sums = magnitudes("sums", rows + 1, step, step);
    struct array *norms = magnitudes("norms", rows + 1, step, step);
    for (int64_t at = 0; at < last; at++) put(norms, at, pow(sums->values[at], 2));
    kernels->guard->finish_windows((struct windows){sums->data, norms->data, step}, rows, count, span);
    for (int64_t i = 0; i < step; i++) {
        double least = INFINITY, largest = 0;
        for (int64_t at = i; at < last; at += step) {
            const double norm = take(norms, at);
            assert_true(i >= count || norm == sums->values[at]);
            for (int j = 0; j < span && i + j < count; j++) {
                least = fmin(least, sums->values[at + j]);
                largest = fmax(largest, sums->values[at + j]);
            }
        }
        const bool is_whole = i + span <= count;
        expect(sums, last + i, is_whole ? least : take(sums, last + i));
        expect(norms, last + i, is_whole ? largest : take(norms, last + i));
    }
    end_case();
}

static void windows_get_their_norms_and_extremes(void **state) {
    (void)state;
    for (int64_t count = 1; count <= past_two_vectors(); count++)
        for (int span = 1; span <= 6; span++) check_finish(draw(1, 6), count, span);
}

static void a_norm_whose_square_underflows_is_not_too_small(void **state) {
    (void)state;
    struct array *sums = magnitudes("sums", 2, kernels->lanes, kernels->lanes);
    float *norms = scratch("norms", 2 * (size_t)kernels->lanes * sizeof *norms);
    put(sums, 0, 1e-25);
    kernels->guard->finish_windows((struct windows){sums->data, norms, kernels->lanes}, 1, 1, 1);
    assert_true(norms[0] >= 1e-25F && norms[0] < 2e-25F);
    for (int64_t i = 0; i < kernels->lanes; i++) take(sums, kernels->lanes + i);
    end_case();
}

static void check_witness(int64_t columns, int64_t depth) {
    describe("%d columns, %d deep", (int)columns, (int)depth);
    const struct tap taps[] = {{depth + 1, 0}, {0, depth}};
    const int64_t whole = panel_columns(), stride = 2 * depth * whole, last = (columns - 1) / whole;
    const int64_t last_width = round_up(columns - last * whole, kernels->lanes);
    const int64_t weights = last * stride + 2 * depth * last_width;
    const struct array *x = noise("x", CONVOY_F32, 2, depth, depth + 1);
    const struct array *w = noise("w", CONVOY_F32, 1, weights, weights);
    struct array *needs = blank("needs", CONVOY_F32, columns);
    struct witness witness = {x->data, w->data, needs->data, taps, COUNT_OF(taps),
                              depth,   columns, stride,      0,    0.5F};
    int64_t hardest = -1, steps = 0;
    for (int64_t k = 0; k < columns; k++) {
        const int64_t width = k / whole == last ? last_width : whole;
        double sum = 0;
        for (const struct tap *tap = taps; tap < taps + COUNT_OF(taps); tap++)
            for (int64_t i = 0; i < depth; i++)
                sum += fabs(x->values[tap->x + i] *
                            w->values[k / whole * stride + (tap->w + i) * width + k % whole]);
        if (sum == 0 || (k < columns - 1 && one_in(2))) continue;
        put(needs, k, 2 * sum - 1);
        witness.doubts |= UINT64_C(1) << k;
        if (hardest < 0 || one_in(3)) hardest = k;
    }
    assert_true(kernels->guard->witness(&witness, &steps));
    assert_int_equal(steps > 0, hardest >= 0);
    const double unmet[] = {hardest < 0 ? 0 : needs->values[hardest] + 1, INFINITY, NAN};
    for (size_t i = 0; i < COUNT_OF(unmet) && hardest >= 0; i++) {
        put(needs, hardest, unmet[i]);
        assert_false(kernels->guard->witness(&witness, &steps));
    }
    end_case();
}

static void a_witness_meets_exactly_the_needs_below_the_magnitudes(void **state) {
    (void)state;
    for (int64_t columns = 1; columns <= DOUBT_BITS; columns++) {
        check_witness(columns, draw(1, past_two_vectors()));
        check_witness(columns, draw(62, 130));
    }
}

static void check_levels(int64_t channels, int count) {
    describe("%d channels at %d pixels", (int)channels, count);
    const int64_t step = draw_step(channels);
    const struct array *values = noise("values", CONVOY_F32, count, channels, step);
    struct array *levels = blank("levels", CONVOY_F32, channels);
    const struct sampled_channels samples = {values->data, shuffled_offsets("pixels", count, step, 0), count,
                                             channels, levels->data};
    kernels->guard->find_levels(&samples);
    double largest = 0;
    for (int64_t c = 0; c < channels; c++) {
        double level = 0, lack = 0;
        for (int i = 0; i < count; i++) level += fabs(values->values[i * step + c]) / (2 * count);
        for (int i = 0; i < count; i++)
            lack += level > 0 ? fmax(1 - fabs(values->values[i * step + c]) / level, 0) : 1;
        expect_within(levels, c, around(level, ROUNDING * level));
        largest = fmax(largest, lack);
    }
    assert_true(fabs(kernels->guard->largest_lack(&samples) - largest) <= ROUNDING * count);
    end_case();
}

static void channels_get_their_levels_and_lacks(void **state) {
    (void)state;
    for (int64_t channels = 1; channels <= past_two_vectors(); channels++)
        for (int count = 1; count <= 9; count++) check_levels(channels, count);
}

static void check_pool(int64_t rows, int64_t columns, bool takes_largest) {
    describe("the %s of %d rows, %d columns", takes_largest ? "largest" : "sums", (int)rows, (int)columns);
    const int64_t step = draw_step(columns);
    struct array *values = magnitudes("values", rows, columns, step);
    put(values, draw(0, rows - 1) * step + draw(0, columns - 1), NAN);
    kernels->guard->pool(values->data, rows, columns, step, takes_largest);
    for (int64_t first = 0; first < rows; first += POOLED_ROWS)
        for (int64_t k = 0; k < columns; k++) {
            double sum = 0, largest = 0;
            for (int64_t r = first; r < min64(first + POOLED_ROWS, rows); r++) {
                sum += values->values[r * step + k];
                largest = fmax(largest, values->values[r * step + k]);
            }
            expect(values, first / POOLED_ROWS * step + k, takes_largest && !isnan(sum) ? largest : sum);
        }
    end_case();
}

static void rows_are_pooled_and_keep_a_nan(void **state) {
    (void)state;
    for (int64_t rows = 1; rows <= 2 * POOLED_ROWS + 1; rows++)
        for (int64_t columns = 1; columns <= past_two_vectors(); columns++)
            check_pool(rows, columns, one_in(2));
}

struct tally_case {
    struct array *a, *b, *sums, *lacks, *errors;
    struct tallied_product product;
};

/* Returns whether the vector is due to stay open. What a closed one holds is free. */
static bool expect_tallies(const struct tally_case *tally, int64_t row, int64_t first) {
    const struct tallied_product *product = &tally->product;
    const int64_t start = row * product->tallies.step;
    double sums[64] = {0}, lacks[64] = {0};
    bool is_open = false;
    for (int64_t i = 0, k = first; i < kernels->lanes; i++, k++) {
        lacks[i] = tally->lacks->values[start + k];
        for (int s = 0; s < product->steps && k < product->tallies.columns; s++) {
            const double term =
                tally->a->values[product->a_offsets[s] + row] * tally->b->values[product->b_offsets[s] + k];
            sums[i] += term;
            lacks[i] -= fabs(term);
        }
        is_open |= lacks[i] > 0;
    }
    for (int64_t i = 0, at = start + first; i < kernels->lanes; i++, at++) {
        const double sum = tally->sums->values[at] - tally->errors->values[at] + sums[i];
        expect(tally->sums, at, is_open ? sum : take(tally->sums, at));
        expect(tally->lacks, at, is_open ? lacks[i] : take(tally->lacks, at));
        expect(tally->errors, at, 0);
    }
    return is_open;
}

static void check_tally(int64_t rows, int64_t columns) {
    const int steps = (int)draw(1, MAX_TALLIED_STEPS);
    const int64_t step = round_up(columns, kernels->lanes), a_step = draw_step(rows),
                  b_step = draw_step(columns);
    describe("%d rows, %d columns, %d steps", (int)rows, (int)columns, steps);
    struct tally_case tally = {
        noise("a", CONVOY_F32, steps, rows, a_step), noise("b", CONVOY_F32, steps, columns, b_step),
        noise("sums", CONVOY_F32, rows, step, step), blank("lacks", CONVOY_F32, rows * step),
        .errors = noise("errors", CONVOY_F32, rows, step, step)};
    uint64_t before[2 * DOUBT_BITS] = {0}, *vectors = scratch("vectors", (size_t)rows * sizeof *vectors);
    uint64_t *open_rows = scratch("rows", (size_t)words_for(rows) * sizeof *open_rows);
    for (int64_t r = 0; r < rows; r++) {
        const int64_t most = draw(1, 30) * steps;
        for (int64_t k = 0; k < step; k++)
            put(tally.lacks, r * step + k, k < columns ? (double)draw(1, most) : 0);
        before[r] = vectors[r] = (uint64_t)draw(0, (1 << step / kernels->lanes) - 1);
        open_rows[r / DOUBT_BITS] |= (uint64_t)(before[r] != 0) << r % DOUBT_BITS;
    }
    tally.product = (struct tallied_product){
        tally.a->data,
        tally.b->data,
        shuffled_offsets("a's steps", steps, a_step, 0),
        shuffled_offsets("b's steps", steps, b_step, 0),
        steps,
        {tally.sums->data, tally.lacks->data, tally.errors->data, vectors, open_rows, rows, columns, step}};
    (void)kernels->guard->tally(&tally.product);
    for (int64_t r = 0; r < rows; r++) {
        for (int64_t v = 0; v < step / kernels->lanes; v++)
            assert_int_equal(vectors[r] >> v & 1,
                             (before[r] >> v & 1) && expect_tallies(&tally, r, v * kernels->lanes));
        assert_int_equal(open_rows[r / DOUBT_BITS] >> r % DOUBT_BITS & 1, vectors[r] != 0);
    }
    end_case();
}

static void sums_are_tallied_until_their_needs_are_met(void **state) {
    (void)state;
    for (int64_t count = 1; count <= past_two_vectors(); count++) {
        check_tally(count, draw(1, past_two_vectors()));
        check_tally(DOUBT_BITS - 2 + count, count);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        KERNEL_TEST(a_fraction_is_seen_at_any_place),
        KERNEL_TEST(panels_of_every_width_are_profiled),
        KERNEL_TEST(lines_of_every_length_and_depth_are_weighed),
        KERNEL_TEST(windows_get_their_norms_and_extremes),
        KERNEL_TEST(a_norm_whose_square_underflows_is_not_too_small),
        KERNEL_TEST(a_witness_meets_exactly_the_needs_below_the_magnitudes),
        KERNEL_TEST(channels_get_their_levels_and_lacks),
        KERNEL_TEST(rows_are_pooled_and_keep_a_nan),
        KERNEL_TEST(sums_are_tallied_until_their_needs_are_met),
    };
    return run_on_every_isa(tests, COUNT_OF(tests));
}
