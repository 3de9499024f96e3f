/* `requantize`, against kernels/cpu/kernels.h. */
#include "test/kernels/epilogues.h"

enum { MOST_ROWS = 17 };

static const struct kind {
    enum convoy_dtype out_type;
    bool is_plain, stays_integer;
} kinds[] = {{CONVOY_U8, true, false},  {CONVOY_I8, true, false},   {CONVOY_U8, false, false},
             {CONVOY_I8, false, false}, {CONVOY_F32, false, false}, {CONVOY_I32, false, false},
             {CONVOY_I32, false, true}};

/* Whole numbers, whatever the type. */
static struct array *make_sums(const char *name, bool are_floats, int64_t rows, int64_t columns, int64_t step,
                               int64_t most) {
    struct array *sums = blank(name, are_floats ? CONVOY_F32 : CONVOY_I32, extent(rows, columns, step));
    for (int64_t r = 0; r < rows; r++)
        for (int64_t c = 0; c < columns; c++) put(sums, r * step + c, (double)draw(-most, most));
    return sums;
}

static void check(struct kind kind, int64_t rows, int64_t columns) {
    describe("%d rows, %d columns%s", (int)rows, (int)columns, kind.stays_integer ? ", in integers" : "");
    const int64_t step = draw_step(columns);
    struct array *out = blank("out", kind.out_type, extent(rows, columns, step));
    struct drawn_requantize drawn = draw_requantize(
        kind.out_type, columns, kind.is_plain || kind.stays_integer ? CONVOY_RELU6 : CONVOY_HARD_SWISH);
    if (kind.stays_integer) drawn.epilogue.scale = drawn.epilogue.bias = NULL;
    if (!kind.is_plain) drawn.epilogue.addend = draw_addend(out);
    for (int64_t r = 0; drawn.epilogue.addend && r < rows; r++)
        fill(drawn.epilogue.addend, r * step, columns);

    struct requantize given = requantize_of(&drawn);
    given.rows = rows;
    given.columns = columns;
    given.stays_integer = kind.stays_integer;
    given.out = out->data;
    given.out_rows = one_in(2) ? shuffled_offsets("out_rows", rows, step, 0) : NULL;
    given.out_step = given.out_rows ? 0 : step;
    given.sums_are_floats = one_in(2);
    given.sum_step = draw_step(columns);
    /* Sums that stay integers have more bits than f32 could keep. */
    const int64_t most = kind.stays_integer && !given.sums_are_floats ? 1 << 30 : 50000;
    const struct array *sums =
        make_sums("the sums", given.sums_are_floats, rows, columns, given.sum_step, most);
    given.sums = sums->data;

    const struct array *windows = NULL;
    const struct array *w_zero = NULL;
    if (!kind.is_plain && one_in(2)) {
        given.row_has_one_window = one_in(2);
        const int64_t count = given.row_has_one_window ? 1 : columns;
        describe(", %d windows a row", (int)count);
        given.window_step = draw_step(count);
        given.w_type = one_in(2) ? CONVOY_I8 : CONVOY_U8;
        windows = make_sums("the windows", given.sums_are_floats, rows, count, given.window_step, 200);
        w_zero = noise("w_zero", given.w_type, 1, columns, 0);
        given.windows = windows->data;
        given.w_zero = w_zero->data;
    }

    kernels->requantize(&given);
    for (int64_t r = 0; r < rows; r++)
        for (int64_t c = 0; c < columns; c++) {
            const int64_t at = (given.out_rows ? given.out_rows[r] : r * step) + c;
            const double window =
                value_or(windows, r * given.window_step + (given.row_has_one_window ? 0 : c), 0);
            const double sum = sums->values[r * given.sum_step + c] - value_or(w_zero, c, 0) * window;
            expect_within(out, at, requantize_result(&drawn, c, at, sum));
        }
    end_case();
}

static void every_kind_of_result_is_right_at_every_size(void **state) {
    (void)state;
    for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        for (int64_t rows = 1; rows <= MOST_ROWS; rows++) check(*kind, rows, draw(1, past_two_vectors()));
        for (int64_t columns = 1; columns <= past_two_vectors(); columns++)
            for (int round = 0; round < 3; round++) check(*kind, draw(1, MOST_ROWS), columns);
    }
}

static void results_in_i32_saturate(void **state) {
    (void)state;
    static const int32_t sums[] = {1 << 29, -(1 << 29), (1 << 29) - 32, INT32_MAX, INT32_MIN};
    static const float scale[] = {4, 4, 4, 4, 4};
    describe("sums at the ends of the range");
    struct array *out = blank("out", CONVOY_I32, COUNT_OF(sums));
    kernels->requantize(&(struct requantize){.rows = 1,
                                             .columns = out->count,
                                             .sums = constant("the sums", sums, sizeof sums),
                                             .epilogue.scale = constant("the scale", scale, sizeof scale),
                                             .out = out->data,
                                             .out_type = CONVOY_I32});
    for (int64_t c = 0; c < out->count; c++) expect(out, c, (double)sums[c] * scale[c]);
    end_case();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        KERNEL_TEST(every_kind_of_result_is_right_at_every_size),
        KERNEL_TEST(results_in_i32_saturate),
    };
    return run_on_every_isa(tests, COUNT_OF(tests));
}
