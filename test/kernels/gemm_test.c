/* Every family of GEMM microkernels, against kernels/cpu/gemm/family.h. All that the tests know of a family
 * is its row, so a new one needs no change here. */
#include "kernels/cpu/gemm/family.h"
#include "test/kernels/epilogues.h"

enum { MAX_TAPS = 3, PAST_UNROLLING = 9 /* groups */ };

/* Under test, and its place in the list, which starts at 1. */
static const struct gemm_family *family;
static int family_number;

enum data {
    NOISE, /* whose sums are exact, so it gets an epilogue too */
    EQUAL, /* positive terms with all their bits in use, whose roundings agree */
    FADING /* a term of 1, and then equal ones so small that each addition loses nearly all that it can */
};

struct shape {
    int64_t rows, columns, taps, groups; /* an outer product has one tap */
    enum data data;
};

static void describe_shape(const char *kernel, struct shape shape) {
    describe("%s of family %d in families.h, %d rows, %d columns, %d taps of %d groups, data %d", kernel,
             family_number, (int)shape.rows, (int)shape.columns, (int)shape.taps, (int)shape.groups,
             shape.data);
}

/* The factors of one operand. */
struct factors {
    enum data data;
    double equal;
};

static struct factors draw_factors(enum data data) {
    const double fraction = (double)draw(1, 1 << 23) * 0x1p-23;
    return (struct factors){data, data == EQUAL ? 1 + fraction : (1 - fraction / 16) * 0x1p-12};
}

static void put_factor(struct array *array, int64_t at, struct factors factors, bool is_first) {
    if (factors.data == NOISE)
        put(array, at, draw_element(array->type));
    else
        put(array, at, factors.data == FADING && is_first ? 1 : factors.equal);
}

/* The most that the declared roundings can do to a sum of positive terms. */
static double error_bound(struct shape shape, double sum) {
    if (shape.data == NOISE) return 0;
    const int lanes = family->sums_across_lanes ? kernels->lanes : 1;
    const int64_t roundings = shape.taps * ceil_div(shape.groups, lanes) * family->roundings + lanes - 1;
    return sum * (pow(1 + 0x1p-24, (double)roundings) - 1);
}

static bool has_integer_sums(void) { return family->sum_type == CONVOY_I32; }

/* The operands of a product. Each row of x has a piece of its own for each tap. */
struct operands {
    struct shape shape;
    int64_t terms, steps; /* of a word, and of a whole panel */
    struct array *x, *w;
    struct product product;
};

/* Where W(step, column) has its first term. */
static int64_t packed_at(const struct operands *operands, int64_t step, int64_t column) {
    const int64_t panel = column / family->tile_columns;
    const int64_t left = operands->shape.columns - panel * family->tile_columns;
    const int64_t width = min64(round_up(left, family->granule), family->tile_columns);
    return (panel * operands->product.panel_stride + step * width + column % family->tile_columns) *
           operands->terms;
}

static void make_filter(struct operands *operands) {
    struct product *product = &operands->product;
    const int64_t terms = operands->terms;
    const int64_t padded = round_up(product->columns, family->granule);
    const struct factors factors = draw_factors(operands->shape.data);
    product->panel_stride = draw_step(operands->steps * family->tile_columns);
    operands->w =
        blank("W", family->w_type,
              operands->steps > 0 ? packed_at(operands, operands->steps - 1, padded - 1) + terms : 0);
    product->w = operands->w->data;
    for (int64_t t = 0; t < product->tap_count; t++)
        for (int64_t step = 0; step < product->depth; step++)
            for (int64_t k = 0; k < padded; k++) {
                const int64_t at = packed_at(operands, product->taps[t].w + step, k);
                for (int64_t i = 0; i < terms; i++)
                    if (k < product->columns)
                        put_factor(operands->w, at + i, factors, t + step + i == 0);
                    else
                        put(operands->w, at + i, 0);
            }
}

static struct operands make_operands(struct shape shape) {
    const int64_t depth = shape.groups * family_steps(family);
    const int64_t piece = family->spans_groups ? shape.columns : shape.groups * family->group;
    const int64_t x_step = draw_step(piece);
    const int64_t w_step = draw_step(depth);
    const ptrdiff_t shift = draw(-50, 50); /* so that either offset can be negative */
    const int64_t first_piece = draw(0, MAX_TAPS);
    struct tap taps[MAX_TAPS] = {0};
    for (int64_t t = 0; t < shape.taps; t++)
        taps[t] =
            (struct tap){(first_piece + t) % shape.taps * x_step - shift, (shape.taps - 1 - t) * w_step};

    struct operands operands = {
        .shape = shape,
        .terms = family_terms(family),
        .steps = extent(shape.taps, depth, w_step),
        .x = blank("x", family->x_type, extent(shape.rows * shape.taps, piece, x_step)),
        .product = {.x_rows = shuffled_offsets("x_rows", shape.rows, shape.taps * x_step, shift),
                    .rows = shape.rows,
                    .columns = shape.columns,
                    .taps = constant("the taps", taps, (size_t)shape.taps * sizeof *taps),
                    .tap_count = shape.taps,
                    .depth = depth,
                    .lookahead = draw(0, 10000),
                    .readahead = draw_readahead()}};
    operands.product.x = operands.x->data;
    const struct factors factors = draw_factors(shape.data);
    for (int64_t r = 0; r < shape.rows; r++)
        for (int64_t t = 0; t < shape.taps; t++)
            for (int64_t i = 0; i < piece; i++)
                put_factor(operands.x, operands.product.x_rows[r] + taps[t].x + i, factors,
                           t == 0 && (i == 0 || family->spans_groups));
    make_filter(&operands);
    return operands;
}

static double product_sum(const struct operands *operands, int64_t row, int64_t column) {
    const struct product *product = &operands->product;
    const int64_t step = packed_at(operands, 1, column) - packed_at(operands, 0, column);
    double sum = 0;
    for (const struct tap *tap = product->taps; tap < product->taps + product->tap_count; tap++) {
        const double *x = operands->x->values + (product->x_rows[row] + tap->x);
        const double *w = operands->w->values + packed_at(operands, tap->w, column);
        for (int64_t s = 0; s < product->depth; s++, w += step) {
            if (family->spans_groups)
                sum += x[column ^ s] * w[(column ^ s) - column];
            else
                for (int64_t i = 0; i < operands->terms; i++)
                    sum += (x[s * operands->terms + i] - family->x_offset) * w[i];
        }
    }
    return sum;
}

/* Where the sums go, and what happens to them on the way. */
struct results {
    struct array *y;
    struct drawn_epilogue epilogue;
    struct drawn_requantize rounding;
    struct requantize requantize;
};

static void make_results(struct shape shape, struct product *product, struct results *results) {
    const bool narrows = shape.data == NOISE && family->narrows && one_in(2);
    const bool requantizes = narrows && has_integer_sums();
    const int64_t step = draw_step(shape.columns);
    struct drawn_epilogue *epilogue = &results->epilogue;
    if (narrows) describe(", narrowed");
    if (requantizes) results->rounding = draw_plain_requantize(shape.columns);
    const enum convoy_dtype narrow_type = requantizes ? results->rounding.out_type : CONVOY_BF16;
    results->y =
        blank("y", narrows ? narrow_type : family->sum_type, extent(shape.rows, shape.columns, step));
    product->y_rows = shuffled_offsets("y_rows", shape.rows, step, 0);

    if (shape.data == NOISE && !has_integer_sums())
        *epilogue = draw_epilogue(CONVOY_F32, shape.columns, narrows ? CONVOY_RELU6 : CONVOY_HARD_SWISH);
    if (has_integer_sums() && one_in(2)) epilogue->bias = noise("the bias", CONVOY_I32, 1, shape.columns, 0);
    if (shape.data == NOISE && !requantizes) epilogue->addend = draw_addend(results->y);
    for (int64_t r = 0; epilogue->addend && r < shape.rows; r++)
        fill(epilogue->addend, r * step, shape.columns);
    product->epilogue = epilogue_of(epilogue);
    if (epilogue->activation > CONVOY_RELU6)
        epilogue->activation = CONVOY_IDENTITY; /* the kernel ignores it */

    if (requantizes) {
        results->requantize = requantize_of(&results->rounding);
        results->requantize.out = results->y->data;
        product->requantize = &results->requantize;
    } else if (narrows) {
        product->narrow_y = results->y->data;
        product->narrow_addend = data_of(epilogue->addend);
        product->epilogue.addend = NULL;
    } else {
        product->y = results->y->data;
    }
}

static void check_product(struct shape shape) {
    describe_shape("the product", shape);
    struct operands operands = make_operands(shape);
    struct product *product = &operands.product;
    struct results results = {0};
    make_results(shape, product, &results);
    family->product(product);
    for (int64_t r = 0; r < shape.rows; r++)
        for (int64_t k = 0; k < shape.columns; k++) {
            const int64_t at = product->y_rows[r] + k;
            const double sum = product_sum(&operands, r, k);
            struct interval due = epilogue_result(&results.epilogue, k, at, sum, error_bound(shape, sum));
            if (has_integer_sums()) due = around(wrapped_to_i32(due.low), 0);
            if (product->requantize) due = requantize_result(&results.rounding, k, at, due.low);
            expect_within(results.y, at, due);
        }
    end_case();
}

/* A row of words for each step. */
static struct array *make_words(const char *name, enum convoy_dtype type, struct shape shape, int64_t words,
                                int64_t step) {
    const int64_t terms = family_terms(family);
    const int64_t steps = shape.groups * family_steps(family);
    const struct factors factors = draw_factors(shape.data);
    struct array *array = blank(name, type, extent(steps, words, step) * terms);
    for (int64_t s = 0; s < steps; s++)
        for (int64_t i = 0; i < words * terms; i++)
            put_factor(array, s * step * terms + i, factors, s == 0 && i % terms == 0);
    return array;
}

static void check_outer(struct shape shape) {
    describe_shape("the outer product", shape);
    const int64_t terms = family_terms(family);
    struct outer_product product = {.rows = shape.rows,
                                    .columns = shape.columns,
                                    .steps = shape.groups * family_steps(family),
                                    .a_step = draw_step(shape.rows),
                                    .b_step = draw_step(shape.columns),
                                    .c_step = draw_step(shape.columns),
                                    .readahead = draw_readahead(),
                                    .accumulate = shape.data == NOISE && one_in(2)};
    const struct array *a = make_words("a", family->x_type, shape, shape.rows, product.a_step);
    const struct array *b = make_words("b", family->w_type, shape, shape.columns, product.b_step);
    struct array *c = blank("c", family->sum_type, extent(shape.rows, shape.columns, product.c_step));
    if (product.accumulate) describe(", accumulated");
    for (int64_t r = 0; product.accumulate && r < shape.rows; r++) fill(c, r * product.c_step, shape.columns);
    product.a = a->data;
    product.b = b->data;
    product.c = c->data;
    family->outer(&product);
    for (int64_t r = 0; r < shape.rows; r++)
        for (int64_t k = 0; k < shape.columns; k++) {
            const int64_t at = r * product.c_step + k;
            double sum = product.accumulate ? c->values[at] : 0;
            for (int64_t s = 0; s < product.steps; s++)
                for (int64_t i = 0; i < terms; i++)
                    sum += a->values[(s * product.a_step + r) * terms + i] *
                           b->values[(s * product.b_step + k) * terms + i];
            expect_within(c, at,
                          around(has_integer_sums() ? wrapped_to_i32(sum) : sum, error_bound(shape, sum)));
        }
    end_case();
}

static void check_fold(int64_t rows, int64_t columns, bool is_in_place) {
    describe("the fold of family %d in families.h, %d rows, %d columns%s", family_number, (int)rows,
             (int)columns, is_in_place ? ", in place" : "");
    const int64_t terms = family_terms(family);
    const int64_t padded = round_up(columns, kernels->lanes);
    const int64_t step = draw_step(padded);
    struct array *from = blank("from", CONVOY_F32, extent(rows * terms, padded, step));
    struct array *to = is_in_place ? from : blank("to", CONVOY_F32, extent(rows, padded, step));
    for (int64_t r = 0; r < rows * terms; r++)
        for (int64_t c = 0; c < padded; c++) put(from, r * step + c, draw_element(family->w_type));
    family->fold(&(struct fold){from->data, to->data, rows, columns, step});
    for (int64_t r = 0; r < rows; r++)
        for (int64_t c = 0; c < padded; c++) {
            for (int64_t i = 0; i < terms; i++)
                if (load(family->w_type, to->data, (r * step + c) * terms + i) !=
                    from->values[(r * terms + i) * step + c])
                    fail_msg("term %d of to[%d][%d] is wrong", (int)i, (int)r, (int)c);
            take(to, r * step + c);
        }
    end_case();
}

static void require(bool holds, const char *rule) {
    if (!holds) fail_msg("in the row of family %d in families.h, %s", family_number, rule);
}

static void check_row(void) {
    const size_t term_bytes = dtype_size(family->w_type);
    require(term_bytes <= sizeof(float) && dtype_size(family->x_type) == term_bytes,
            "x_type and w_type must have one size, of a word at most");
    require(family->sum_type == (dtype_is_integer(family->w_type) ? CONVOY_I32 : CONVOY_F32) &&
                dtype_is_integer(family->x_type) == has_integer_sums(),
            "sum_type must be i32 for two integer types, and f32 for two others");
    require(family->tile_rows >= 1 && family->tile_rows <= MAX_TILE_ROWS,
            "tile_rows must be from 1 to MAX_TILE_ROWS");
    require(family->tile_columns >= 1 && family->tile_columns <= MAX_TILE_COLUMNS,
            "tile_columns must be from 1 to MAX_TILE_COLUMNS");
    require(family->group >= 1 && family->group <= MAX_GROUP, "group must be from 1 to MAX_GROUP");
    require(family->group % family_terms(family) == 0, "group must be a whole number of words");
    require(family->granule >= 1 && family->tile_columns % family->granule == 0,
            "granule must divide tile_columns");
    require(family->granule % kernels->lanes == 0 || family->sums_across_lanes,
            "granule must be a multiple of the lanes");
    require(family->fold || family_terms(family) == 1, "a word of several terms needs a fold");
    require(family->cycles > 0 && isfinite(family->cycles), "cycles must be positive");
    require(has_integer_sums() ? family->roundings == 0 : family->roundings > 0,
            "roundings must be 0 for sums in i32, and positive for sums in f32");
    require(!family->prepare_rows == !family->prepare_columns,
            "prepare_rows and prepare_columns go together");
    require(!family->prepare_rows || (family->x_type == CONVOY_F32 && family->group == 1),
            "only f32 in groups of 1 can be prepared");
    require(!family->feature == !family->is_supported, "feature and is_supported go together");
}

/* Also those that this processor cannot run. */
static void every_row_is_consistent(void **state) {
    (void)state;
    int count = 0;
    for (family_number = 0; family_number < MAX_FAMILIES; family_number++) {
        family = kernels->families[family_number];
        if (!family || !family->product) continue;
        check_row();
        count++;
    }
    assert_true(count > 0);
}

/* One that prepares its operands has a test of its own, as paired_test.c is. */
static void for_each_family(void (*check)(void)) {
    for (family_number = 0; family_number < MAX_FAMILIES; family_number++) {
        family = kernels->families[family_number];
        if (!family || !family->product || family->prepare_rows ||
            (family->is_supported && !family->is_supported()))
            continue;
        check_row(); /* since the sizes of the operands follow from it */
        check();
    }
}

static int64_t most_rows(void) { return 2 * family->tile_rows + 1; }
static int64_t most_columns(void) { return max64(2 * family->tile_columns + 1, past_two_vectors()); }

/* A family that spans groups takes only a depth that divides both the lanes and the columns. */
static void check_both(struct shape shape) {
    if (family->outer)
        check_outer((struct shape){shape.rows, shape.columns, 1, shape.taps * shape.groups, shape.data});
    if (family->spans_groups) shape.groups = gcd64(shape.groups, gcd64(shape.columns, kernels->lanes));
    check_product(shape);
}

/* Every count of rows meets those of columns at the ends of a granule, and each other count meets one. */
static void check_edges(void) {
    for (int64_t rows = 1; rows <= most_rows(); rows++)
        for (int64_t columns = 1; columns <= most_columns(); columns++)
            if (columns % family->granule <= 1 || (columns + 1) % family->granule == 0 ||
                columns % most_rows() == rows - 1)
                check_both((struct shape){rows, columns, draw(1, 2),
                                          draw(1, ceil_div(6, family_steps(family))), NOISE});
}

static void check_depths(void) {
    const int64_t most =
        family->sums_across_lanes || family->spans_groups ? past_two_vectors() : PAST_UNROLLING;
    for (int64_t groups = 1; groups <= most; groups++)
        for (int64_t taps = 0; taps <= MAX_TAPS; taps++)
            for (int round = 0; round < 4; round++) {
                const int64_t multiple = family->spans_groups ? gcd64(groups, kernels->lanes) : 1;
                const int64_t columns = round_up(draw(1, most_columns()), multiple);
                check_both((struct shape){draw(1, most_rows()), columns, taps, groups, NOISE});
            }
    check_both((struct shape){most_rows(), most_columns(), 2, ceil_div(150, family_steps(family)), NOISE});
}

static void check_roundings(void) {
    if (has_integer_sums()) return; /* which every other test holds to be exact */
    for (int64_t groups = 1; groups * family->group <= 1024; groups *= 2)
        for (int64_t taps = 1; taps <= MAX_TAPS; taps++) {
            check_both((struct shape){2, kernels->lanes, taps, groups, EQUAL});
            check_both((struct shape){2, kernels->lanes, taps, groups, FADING});
        }
}

static void check_folds(void) {
    for (int64_t columns = 1; family->fold && columns <= past_two_vectors(); columns++) {
        check_fold(draw(1, 5), columns, false);
        check_fold(draw(1, 5), columns, true);
    }
}

static void products_are_right_at_every_edge_of_a_tile(void **state) {
    (void)state;
    for_each_family(check_edges);
}

static void products_are_right_at_every_depth_and_with_no_taps(void **state) {
    (void)state;
    for_each_family(check_depths);
}

static void the_declared_roundings_bound_the_error(void **state) {
    (void)state;
    for_each_family(check_roundings);
}

static void a_fold_makes_words(void **state) {
    (void)state;
    for_each_family(check_folds);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        KERNEL_TEST(every_row_is_consistent),
        KERNEL_TEST(products_are_right_at_every_edge_of_a_tile),
        KERNEL_TEST(products_are_right_at_every_depth_and_with_no_taps),
        KERNEL_TEST(the_declared_roundings_bound_the_error),
        KERNEL_TEST(a_fold_makes_words),
    };
    return run_on_every_isa(tests, COUNT_OF(tests));
}
