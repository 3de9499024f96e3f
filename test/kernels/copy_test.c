/* `copy`, against kernels/cpu/kernels.h. */
#include "test/kernels/harness.h"

/* Which axis is the inner one, and the step along it. */
struct layout {
    int inner, step;
};

static const struct layout layouts[][2] = {
    {{1, 1}, {1, 1}}, {{0, 1}, {0, 1}}, {{0, 1}, {1, 1}}, {{1, 1}, {0, 1}},
    {{1, 2}, {1, 1}}, {{0, 2}, {0, 1}}, {{1, 0}, {1, 1}}, {{1, 3}, {0, 2}},
};

struct conversion {
    enum convoy_dtype from, to;
    int32_t zero;
};

static struct array *make_side(const char *name, enum convoy_dtype type, const struct copy *copy,
                               struct layout layout, ptrdiff_t steps[2]) {
    steps[layout.inner] = layout.step;
    steps[!layout.inner] = draw_step(extent(layout.inner ? copy->columns : copy->rows, 1, layout.step));
    describe(", %s at steps %td and %td", name, steps[0], steps[1]);
    return blank(name, type ? type : CONVOY_F32,
                 (copy->rows - 1) * steps[0] + (copy->columns - 1) * steps[1] + 1);
}

/* Few are exact in a narrower type, and in f16 some are subnormal and some overflow. */
static double draw_source(enum convoy_dtype type) {
    if (dtype_is_byte(type)) return draw_element(type);
    return ldexp((double)draw(-(1 << 30), 1 << 30), (int)draw(-56, -12));
}

static void check(struct conversion conversion, const struct layout layout[2], int64_t rows,
                  int64_t columns) {
    describe("type %d less %d to type %d, %d rows, %d columns", conversion.from, conversion.zero,
             conversion.to, (int)rows, (int)columns);
    struct copy copy = {.rows = rows,
                        .columns = columns,
                        .from_type = conversion.from,
                        .to_type = conversion.to,
                        .zero = conversion.zero};
    struct array *from = make_side("from", conversion.from, &copy, layout[0], copy.from_steps);
    struct array *to = make_side("to", conversion.to, &copy, layout[1], copy.to_steps);
    for (int64_t r = 0; r < rows; r++)
        for (int64_t c = 0; c < columns; c++)
            put(from, r * copy.from_steps[0] + c * copy.from_steps[1], draw_source(from->type));
    copy.from = from->data;
    copy.to = to->data;
    kernels->copy(&copy);
    for (int64_t r = 0; r < rows; r++)
        for (int64_t c = 0; c < columns; c++)
            expect(to, r * copy.to_steps[0] + c * copy.to_steps[1],
                   from->values[r * copy.from_steps[0] + c * copy.from_steps[1]] - conversion.zero);
    end_case();
}

/* A register holds more of a narrow type, and a conversion at any steps goes by pieces of 64. */
static void check_sizes(struct conversion conversion) {
    enum { LONGEST = 2 * 64 + 1 };
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        for (int64_t count = 1; count <= past_two_vectors(); count++) {
            const int64_t other = draw(1, past_two_vectors());
            check(conversion, layouts[i], i % 2 ? count : other, i % 2 ? other : count);
        }
        check(conversion, layouts[i], 2, LONGEST);
        check(conversion, layouts[i], LONGEST, 2);
    }
    for (int64_t columns = past_two_vectors(); columns <= LONGEST; columns++)
        check(conversion, layouts[0], 2, columns);
}

static void copy_takes_every_layout_and_size(void **state) {
    (void)state;
    static const struct conversion conversions[] = {{0, 0, 0},
                                                    {CONVOY_F16, CONVOY_F32, 0},
                                                    {CONVOY_BF16, 0, 0},
                                                    {CONVOY_F32, CONVOY_F16, 0},
                                                    {0, CONVOY_BF16, 0},
                                                    {CONVOY_F64, CONVOY_F64, 0},
                                                    {CONVOY_BF16, CONVOY_BF16, 0},
                                                    {CONVOY_I8, 0, 0}};
    for (size_t i = 0; i < COUNT_OF(conversions); i++) check_sizes(conversions[i]);
}

static void bytes_lose_their_zero_in_every_layout_and_size(void **state) {
    (void)state;
    static const struct conversion conversions[] = {{CONVOY_U8, CONVOY_F32, 77},
                                                    {CONVOY_U8, DTYPE_I16, 200},
                                                    {CONVOY_I8, DTYPE_I16, -5},
                                                    {CONVOY_I8, CONVOY_U8, -128},
                                                    {CONVOY_U8, CONVOY_I8, 128}};
    for (size_t i = 0; i < COUNT_OF(conversions); i++) check_sizes(conversions[i]);
}

/* In a copy, the byte after three channels may be anything, but for the last pixel's. */
static void three_bytes_are_copied_to_each_word(void **state) {
    (void)state;
    for (int64_t rows = 1; rows <= past_two_vectors(); rows++) {
        describe("%d rows", (int)rows);
        const struct array *from = noise("from", CONVOY_I8, rows, 3, 3);
        struct array *to = blank("to", CONVOY_U8, extent(rows, 3, 4));
        kernels->copy(
            &(struct copy){from->data, to->data, rows, 3, {3, 1}, {4, 1}, CONVOY_I8, DTYPE_COPIED_U8, -128});
        for (int64_t at = 0; at < to->count; at++)
            if (at % 4 < 3)
                expect(to, at, from->values[at / 4 * 3 + at % 4] + 128);
            else
                take(to, at);
        end_case();
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        KERNEL_TEST(copy_takes_every_layout_and_size),
        KERNEL_TEST(bytes_lose_their_zero_in_every_layout_and_size),
        KERNEL_TEST(three_bytes_are_copied_to_each_word),
    };
    return run_on_every_isa(tests, COUNT_OF(tests));
}
