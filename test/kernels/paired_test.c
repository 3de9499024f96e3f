/* The family of paired products: its preparation and its two products together, against family.h and
 * paired.h. */
#include "kernels/cpu/gemm/paired.h"

#include <math.h>
#include <string.h>

#include "kernels/cpu/gemm/families.h"
#include "test/kernels/harness.h"

enum { MAX_LINES = 2 * MAX_TILE_COLUMNS + 1, MAX_TERMS = 256 };

enum kind { NOISE, RECTIFIED, ZERO, SPARSE, SPIKED, EQUAL, LARGE, SMALL, WHOLE, KINDS };

/* The lines of one operand, as they were before they were prepared. */
struct lines {
    int64_t count, terms;
    float values[MAX_LINES][MAX_TERMS];
};

static struct lines x, w;
static const struct gemm_family *family;

static double draw_noise(void) {
    return (double)(draw(-(1 << 22), 1 << 22) + draw(-(1 << 22), 1 << 22)) * 0x1p-23;
}

static double draw_term(enum kind kind, double unit, double equal) {
    switch (kind) {
    case RECTIFIED: return unit * fmax(draw_noise(), 0);
    case ZERO: return 0;
    case SPARSE: return one_in(8) ? unit * draw_noise() : 0;
    case SPIKED: return unit * draw_noise() * (one_in(20) ? 100 : 1);
    case EQUAL: return unit * equal;
    case LARGE: return 0x1p90 * draw_noise();
    case SMALL: return 0x1p-50 * draw_noise();
    case WHOLE: return (double)draw(-250, 250);
    default: return unit * draw_noise();
    }
}

/* Each line has a size of its own. If there is an `odd` kind, some are of that. */
static void draw_lines(struct lines *lines, int64_t count, int64_t terms, enum kind usual, enum kind odd) {
    *lines = (struct lines){count, terms, {{0}}};
    for (int64_t i = 0; i < count; i++) {
        const enum kind kind = one_in(6) ? odd : usual;
        const double unit = ldexp(1, (int)draw(-20, 10)), equal = 1 + draw_noise() / 2;
        for (int64_t t = 0; t < terms; t++) lines->values[i][t] = (float)draw_term(kind, unit, equal);
    }
}

static struct interval sum_of(int64_t row, int64_t column, bool is_exact) {
    double sum = 0, magnitudes = 0;
    for (int64_t t = 0; t < x.terms; t++) {
        sum += (double)x.values[row][t] * w.values[column][t];
        magnitudes += fabs((double)x.values[row][t] * w.values[column][t]);
    }
    return around(sum, is_exact ? 0 : magnitudes * (double)(x.terms + family->mixing_roundings) * 0x1p-24);
}

/* The rows are `step` apart, and their notes follow them. */
static const float *prepare_rows(int64_t step) {
    float *rows = scratch("the rows", (size_t)extent(x.count, x.terms + LINE_NOTES, step) * sizeof(float));
    struct row_preparation preparation = {rows, NULL, rows, rows + x.terms, x.count, x.terms, step};
    float *from = rows;
    if (one_in(2)) {
        preparation.from = from = scratch("x", (size_t)(x.count * x.terms) * sizeof(float));
        preparation.from_rows = shuffled_offsets("from_rows", x.count, x.terms, 0);
    }
    for (int64_t r = 0; r < x.count; r++)
        memcpy(from + (preparation.from_rows ? preparation.from_rows[r] : r * step), x.values[r],
               (size_t)x.terms * sizeof(float));
    family->prepare_rows(&preparation);
    return rows;
}

/* Some of the lines. The lanes after the last hold NaN, unless they are a panel's. */
static void prepare_columns(const struct lines *lines, int64_t first, struct column_preparation columns) {
    for (int64_t t = 0; t < lines->terms; t++)
        for (int64_t k = 0; k < round_up(columns.count, kernels->lanes); k++)
            columns.values[t * columns.step + k] = first + k < lines->count ? lines->values[first + k][t]
                                                   : columns.is_side        ? NAN
                                                                            : 0;
    family->prepare_columns(&columns);
}

static void prepare_panels(struct product *product) {
    const int64_t padded = round_up(w.count, family->granule);
    float *panels = scratch("W", (size_t)(padded * w.terms) * sizeof(float));
    float *notes = scratch("the notes of W", (size_t)(padded * LINE_NOTES) * sizeof(float));
    for (int64_t k = 0; k < padded; k += family->tile_columns) {
        const int64_t width = min64(padded - k, family->tile_columns);
        prepare_columns(&w, k,
                        (struct column_preparation){panels + k * w.terms, notes + k * LINE_NOTES, width,
                                                    w.terms, width, false});
    }
    product->w = panels;
    product->w_notes = notes;
    product->panel_stride = family->tile_columns * w.terms;
}

static void check_product(bool is_exact) {
    const int64_t x_step = draw_step(x.terms + LINE_NOTES), y_step = draw_step(w.count);
    struct array *y = blank("y", CONVOY_F32, extent(x.count, w.count, y_step));
    const float *rows = prepare_rows(x_step);
    struct product product = {rows,
                              shuffled_offsets("x_rows", x.count, x_step, 0),
                              y->data,
                              shuffled_offsets("y_rows", x.count, y_step, 0),
                              x.count,
                              w.count,
                              &(struct tap){0, 0},
                              1,
                              x.terms,
                              .x_notes = rows + x.terms,
                              .lookahead = draw(0, 10000),
                              .readahead = draw_readahead()};
    prepare_panels(&product);
    family->product(&product);
    for (int64_t r = 0; r < x.count; r++)
        for (int64_t k = 0; k < w.count; k++)
            expect_within(y, product.y_rows[r] + k, sum_of(product.x_rows[r] / x_step, k, is_exact));
}

static const float *prepare_side(const char *name, const struct lines *lines, int64_t step) {
    const int64_t floats = extent(lines->terms + LINE_NOTES, round_up(lines->count, kernels->lanes), step);
    float *side = scratch(name, (size_t)floats * sizeof(float));
    prepare_columns(lines, 0,
                    (struct column_preparation){side, side + lines->terms * step, lines->count, lines->terms,
                                                step, true});
    return side;
}

static void check_outer(bool is_exact) {
    struct outer_product product = {.rows = x.count,
                                    .columns = w.count,
                                    .steps = x.terms,
                                    .a_step = draw_step(round_up(x.count, kernels->lanes)),
                                    .b_step = draw_step(round_up(w.count, kernels->lanes)),
                                    .c_step = draw_step(w.count),
                                    .readahead = draw_readahead(),
                                    .accumulate = is_exact && one_in(2)};
    struct array *c = blank("c", CONVOY_F32, extent(x.count, w.count, product.c_step));
    for (int64_t r = 0; product.accumulate && r < x.count; r++) fill(c, r * product.c_step, w.count);
    product.a = prepare_side("a", &x, product.a_step);
    product.b = prepare_side("b", &w, product.b_step);
    product.c = c->data;
    family->outer(&product);
    for (int64_t r = 0; r < x.count; r++)
        for (int64_t k = 0; k < w.count; k++) {
            const int64_t at = r * product.c_step + k;
            const struct interval sum = sum_of(r, k, is_exact);
            const double old = product.accumulate ? c->values[at] : 0;
            expect_within(c, at, (struct interval){sum.low + old, sum.high + old});
        }
}

/* The kinds are the usual and the odd one of x, and then those of W. */
static void check(int64_t rows, int64_t columns, int64_t terms, const enum kind kinds[4]) {
    describe("%d rows, %d columns, %d terms, kinds %d %d %d %d", (int)rows, (int)columns, (int)terms,
             kinds[0], kinds[1], kinds[2], kinds[3]);
    draw_lines(&x, rows, terms, kinds[0], kinds[1]);
    draw_lines(&w, columns, terms, kinds[2], kinds[3]);
    const bool is_exact = kinds[0] == WHOLE && kinds[1] == WHOLE && kinds[2] == WHOLE && kinds[3] == WHOLE;
    check_product(is_exact);
    check_outer(is_exact);
    end_case();
}

static void take_family(void) {
    family = kernels->families[FAMILY_paired];
    if (family->product) return;
    print_message("no processor with %s has spare adders\n", kernels->name);
    skip();
}

static int64_t most_rows(void) { return max64(2 * family->tile_rows, kernels->lanes) + 1; }
static int64_t most_columns(void) { return 2 * family->tile_columns + 1; }

static void products_are_right_at_every_edge_of_a_tile_and_of_a_group(void **state) {
    (void)state;
    take_family();
    static const enum kind kinds[4] = {NOISE, RECTIFIED, NOISE, NOISE};
    for (int64_t rows = 1; rows <= most_rows(); rows++)
        for (int64_t columns = 1; columns <= most_columns(); columns++)
            if (columns % family->granule == 0 || columns % most_rows() == rows - 1)
                check(rows, columns, draw(48, 70), kinds);
    for (int64_t terms = 1; terms <= 150; terms++)
        check(draw(1, most_rows()), draw(1, most_columns()), terms, kinds);
}

static void lines_of_any_two_kinds_keep_the_bound(void **state) {
    (void)state;
    take_family();
    for (enum kind first = 0; first < KINDS; first++)
        for (enum kind second = 0; second < KINDS; second++) {
            if (first == LARGE && second == LARGE) continue; /* whose products overflow */
            check(most_rows(), most_columns(), draw(48, MAX_TERMS),
                  (enum kind[]){first, first, second, second});
            check(most_rows(), most_columns(), draw(48, MAX_TERMS),
                  (enum kind[]){NOISE, first, NOISE, second});
        }
}

/* Or else the family would be right, and slow. */
static void nearly_all_rows_after_a_relu_are_paired_with_noise(void **state) {
    (void)state;
    take_family();
    for (int64_t terms = 128; terms <= MAX_TERMS; terms *= 2) {
        const int64_t width = family->tile_columns, step = terms + LINE_NOTES;
        draw_lines(&x, MAX_LINES, terms, RECTIFIED, ZERO);
        draw_lines(&w, width, terms, NOISE, ZERO);
        struct product product;
        prepare_panels(&product);
        const float *notes = prepare_rows(step) + terms;
        int64_t paired = 0;
        for (int64_t r = 0; r < x.count; r++)
            for (int64_t k = 0; k < width; k++)
                paired += notes[r * step + NOTE_OFFER] > product.w_notes[NOTE_DEMAND * width + k];
        assert_true(paired >= x.count * width * 95 / 100);
        end_case();
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        KERNEL_TEST(products_are_right_at_every_edge_of_a_tile_and_of_a_group),
        KERNEL_TEST(lines_of_any_two_kinds_keep_the_bound),
        KERNEL_TEST(nearly_all_rows_after_a_relu_are_paired_with_noise),
    };
    return run_on_every_isa(tests, COUNT_OF(tests));
}
