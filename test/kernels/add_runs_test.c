/* `add_runs`, against kernels/cpu/kernels.h. */
#include "test/kernels/harness.h"

static double sum_at(const struct run_sum *call, const double *row, int64_t position) {
    double sum = 0;
    for (int64_t n = 0; n < call->runs; n++) {
        const int64_t j = position - n * call->advance;
        for (int64_t l = 0; l < call->line_count && j >= 0 && j < call->length; l++)
            sum += row[call->lines[l] + n * call->run_step + j];
    }
    return sum;
}

/* What lies between the runs, and the vector at each end, is NaN. */
static void check(int64_t length, int64_t advance) {
    struct run_sum call = {.line_count = draw(0, 3),
                           .rows = draw(1, 9),
                           .runs = draw(1, 12),
                           .run_step = draw_step(length),
                           .length = length,
                           .advance = advance,
                           .count = draw(1, past_two_vectors())};
    call.first = draw(-kernels->lanes, call.runs * advance + length);
    const int64_t line_step = call.runs * call.run_step;
    call.row_step = max64(call.line_count, 1) * line_step;
    call.lines = shuffled_offsets("lines", call.line_count, line_step, 0);
    describe("%d rows of %d lines of %d runs, %d long and %d apart; %d results from %d on", (int)call.rows,
             (int)call.line_count, (int)call.runs, (int)length, (int)advance, (int)call.count,
             (int)call.first);

    const int64_t runs = call.rows * call.row_step / call.run_step;
    const int64_t margin = kernels->lanes;
    struct array *from = blank("from", CONVOY_F32, extent(runs, length, call.run_step) + 2 * margin);
    struct array *to = blank("to", CONVOY_F32, call.rows * call.count);
    for (int64_t n = 0; n < runs; n++) fill(from, margin + n * call.run_step, length);
    call.from = (const float *)from->data + margin;
    call.to = to->data;
    kernels->add_runs(&call);
    for (int64_t r = 0; r < call.rows; r++)
        for (int64_t i = 0; i < call.count; i++)
            expect(to, r * call.count + i,
                   sum_at(&call, from->values + margin + r * call.row_step, call.first + i));
    end_case();
}

static void runs_add_up_whether_they_overlap_or_leave_gaps(void **state) {
    (void)state;
    for (int64_t length = 1; length <= past_two_vectors(); length++)
        for (int64_t advance = 1; advance <= past_two_vectors(); advance++) check(length, advance);
}

int main(void) {
    const struct CMUnitTest tests[] = {KERNEL_TEST(runs_add_up_whether_they_overlap_or_leave_gaps)};
    return run_on_every_isa(tests, COUNT_OF(tests));
}
