/* `finish`, against kernels/cpu/kernels.h. */
#include "test/kernels/epilogues.h"

static void check(int64_t rows, int64_t columns) {
    const int64_t step = draw_step(columns);
    const bool has_offsets = one_in(2);
    const bool starts_from_zero = one_in(4);
    describe("%d rows%s, %d columns%s", (int)rows, has_offsets ? " at offsets" : "", (int)columns,
             starts_from_zero ? ", from zero" : "");
    struct array *values = blank("values", CONVOY_F32, extent(rows, columns, step));
    struct drawn_epilogue epilogue = draw_epilogue(CONVOY_F32, columns, CONVOY_HARD_SWISH);
    epilogue.addend = draw_addend(values);
    for (int64_t r = 0; r < rows; r++) {
        if (!starts_from_zero) fill(values, r * step, columns);
        if (epilogue.addend) fill(epilogue.addend, r * step, columns);
    }
    kernels->finish(
        &(struct finish){.values = values->data,
                         .offsets = has_offsets ? shuffled_offsets("offsets", rows, step, 0) : NULL,
                         .rows = rows,
                         .columns = columns,
                         .step = has_offsets ? 0 : step,
                         .starts_from_zero = starts_from_zero,
                         .epilogue = epilogue_of(&epilogue)});
    for (int64_t r = 0; r < rows; r++)
        for (int64_t c = 0, at = r * step; c < columns; c++, at++)
            expect_within(values, at,
                          epilogue_result(&epilogue, c, at, starts_from_zero ? 0 : values->values[at], 0));
    end_case();
}

static void rows_of_every_length_are_finished(void **state) {
    (void)state;
    for (int64_t columns = 1; columns <= past_two_vectors(); columns++)
        for (int round = 0; round < 16; round++) check(draw(1, 4), columns);
}

int main(void) {
    const struct CMUnitTest tests[] = {KERNEL_TEST(rows_of_every_length_are_finished)};
    return run_on_every_isa(tests, COUNT_OF(tests));
}
