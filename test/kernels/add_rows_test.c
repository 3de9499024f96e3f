/* `add_rows`, against kernels/cpu/kernels.h. */
#include "test/kernels/harness.h"

enum { STRIP_VECTORS = 8 };

static void check(int64_t rows, int64_t columns, bool accumulate) {
    const int64_t step = draw_step(columns);
    const bool is_in_place = rows > 0 && one_in(2);
    describe("%d rows, %d columns%s%s", (int)rows, (int)columns, accumulate ? ", accumulated" : "",
             is_in_place ? ", in place" : "");
    struct array *from = noise("from", CONVOY_F32, rows, columns, step);
    struct array *to = is_in_place ? from : blank("to", CONVOY_F32, columns);
    const int64_t first = is_in_place ? draw(0, rows - 1) * step : 0;
    if (accumulate) fill(to, first, columns);
    kernels->add_rows(
        &(struct row_sum){from->data, (float *)to->data + first, rows, columns, step, accumulate});
    for (int64_t k = 0; k < columns; k++) {
        double sum = accumulate ? to->values[first + k] : 0;
        for (int64_t r = 0; r < rows; r++) sum += from->values[r * step + k];
        expect(to, first + k, sum);
    }
    end_case();
}

static void rows_of_every_length_add_up(void **state) {
    (void)state;
    for (int64_t columns = 1; columns <= 2 * STRIP_VECTORS * kernels->lanes + 1; columns++) {
        check(draw(0, 5), columns, false);
        check(draw(0, 5), columns, true);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {KERNEL_TEST(rows_of_every_length_add_up)};
    return run_on_every_isa(tests, COUNT_OF(tests));
}
