/* The planar kernels in f32 and in f64, against kernels/cpu/planar/planar.h. */
#include "test/kernels/epilogues.h"

/* Past two of the widest tiles. */
enum { MOST_RUNS = 17, MOST_STEPS = 19 };

static const enum convoy_dtype types[] = {CONVOY_F32, CONVOY_F64};

static const struct planar_kernels *kernels_for(enum convoy_dtype type) {
    return type == CONVOY_F32 ? kernels->planar_f32 : kernels->planar_f64;
}

struct operands {
    struct planes planes;
    struct array *x, *y; /* y is blank */
};

/* Completes planes that have their counts. x has a plane for each step, in which the last run is followed by
 * `last_reach` elements from its start on, and any other by `reach`, or by as many as it has. */
static struct operands make_operands(enum convoy_dtype type, struct planes planes, int64_t longest,
                                     int64_t reach, int64_t last_reach) {
    describe("type %d, %d rows, %d steps, runs of", type, (int)planes.rows, (int)planes.steps);
    struct pixel_run runs[MOST_RUNS] = {0};
    struct pixel_run next = {0};
    int64_t plane = 0;
    int64_t row = 0;
    for (int64_t i = 0; i < planes.run_count; i++) {
        next.count = (int32_t)(one_in(3) ? kernels_for(type)->lanes : draw(1, longest));
        describe(" %d", next.count);
        runs[i] = next;
        plane = max64(plane, next.x + max64(next.count, i + 1 < planes.run_count ? reach : last_reach));
        row = next.y + next.count;
        next.x += (int32_t)draw_step(next.count);
        next.y += draw_step(next.count);
    }
    const int64_t plane_step = draw_step(plane);
    struct array *x = blank("x", type, extent(planes.steps, plane, plane_step));
    int32_t offsets[MOST_STEPS] = {0};
    for (int64_t s = 0; s < planes.steps; s++) {
        offsets[s] = (int32_t)((planes.steps - 1 - s) * plane_step);
        for (int64_t i = 0; i < planes.run_count; i++) fill(x, offsets[s] + runs[i].x, runs[i].count);
    }
    planes.x = x->data;
    planes.offsets = constant("the offsets", offsets, (size_t)planes.steps * sizeof *offsets);
    planes.runs = constant("the runs", runs, (size_t)planes.run_count * sizeof *runs);
    planes.y_step = draw_step(row);
    planes.w_step = draw_step(planes.steps);
    return (struct operands){planes, x, blank("y", type, extent(planes.rows, row, planes.y_step))};
}

static void fill_pixels(struct array *y, const struct planes *planes) {
    for (int64_t r = 0; r < planes->rows; r++)
        for (int64_t i = 0; i < planes->run_count; i++)
            fill(y, r * planes->y_step + planes->runs[i].y, planes->runs[i].count);
}

static void check_product(enum convoy_dtype type, struct planes counts) {
    const int lanes = kernels_for(type)->lanes;
    const bool ends_exactly = one_in(2);
    const struct operands operands = make_operands(type, counts, lanes, lanes, ends_exactly ? 0 : lanes);
    const struct planes *planes = &operands.planes;
    const struct array *w = noise("w", type, planes->rows, planes->steps, planes->w_step);
    if (ends_exactly) describe(", ending exactly");
    struct drawn_epilogue epilogue = draw_epilogue(type, planes->rows, CONVOY_HARD_SWISH);
    epilogue.addend = draw_addend(operands.y);
    if (epilogue.addend) fill_pixels(epilogue.addend, planes);
    kernels_for(type)->product(&(struct planar_product){
        *planes, w->data, operands.y->data, data_of(epilogue.scale), data_of(epilogue.bias),
        data_of(epilogue.addend), epilogue.activation, SLOPE, ends_exactly, draw_readahead()});
    for (int64_t r = 0; r < planes->rows; r++)
        for (const struct pixel_run *run = planes->runs; run < planes->runs + planes->run_count; run++)
            for (int64_t i = 0, at = r * planes->y_step + run->y; i < run->count; i++, at++) {
                double sum = 0;
                for (int64_t s = 0; s < planes->steps; s++)
                    sum += operands.x->values[planes->offsets[s] + run->x + i] *
                           w->values[r * planes->w_step + s];
                struct interval due = epilogue_result(&epilogue, r, at, sum, 0);
                if (type == CONVOY_F64) due = around((due.low + due.high) / 2, (due.high - due.low) * 1e-8);
                expect_within(operands.y, at, due);
            }
    end_case();
}

static void check_gradient(enum convoy_dtype type, struct planes counts) {
    const struct operands operands = make_operands(type, counts, 2 * kernels_for(type)->lanes + 1, 0, 0);
    const struct planes *planes = &operands.planes;
    struct array *w = noise("w", CONVOY_F64, planes->rows, planes->steps, planes->w_step);
    fill_pixels(operands.y, planes);
    kernels_for(type)->gradient(planes, operands.y->data, w->data);
    for (int64_t r = 0; r < planes->rows; r++)
        for (int64_t s = 0; s < planes->steps; s++) {
            double sum = w->values[r * planes->w_step + s];
            for (const struct pixel_run *run = planes->runs; run < planes->runs + planes->run_count; run++)
                for (int64_t i = 0; i < run->count; i++)
                    sum += operands.x->values[planes->offsets[s] + run->x + i] *
                           operands.y->values[r * planes->y_step + run->y + i];
            expect(w, r * planes->w_step + s, sum);
        }
    end_case();
}

static void products_are_right_at_every_edge_of_a_tile(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(types); i++)
        for (int64_t rows = 1; rows <= 2 * kernels_for(types[i])->rows + 1; rows++)
            for (int64_t runs = 1; runs <= MOST_RUNS; runs++)
                check_product(types[i],
                              (struct planes){.rows = rows, .steps = draw(1, MOST_STEPS), .run_count = runs});
}

static void gradients_are_right_at_every_edge_of_a_tile(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(types); i++)
        for (int64_t rows = 1; rows <= 2 * kernels_for(types[i])->gradient_rows + 1; rows++)
            for (int64_t steps = 1; steps <= MOST_STEPS; steps++)
                check_gradient(types[i],
                               (struct planes){.rows = rows, .steps = steps, .run_count = draw(1, 4)});
}

static void totals_of_every_length_are_right(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(types); i++)
        for (int64_t count = 0; count <= 9 * kernels_for(types[i])->lanes; count++) {
            describe("type %d, %d values", types[i], (int)count);
            const struct array *values = noise("the values", types[i], 1, count, 0);
            double sum = 0;
            for (int64_t at = 0; at < count; at++) sum += values->values[at];
            assert_true(kernels_for(types[i])->total(values->data, count) == sum);
            end_case();
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        KERNEL_TEST(products_are_right_at_every_edge_of_a_tile),
        KERNEL_TEST(gradients_are_right_at_every_edge_of_a_tile),
        KERNEL_TEST(totals_of_every_length_are_right),
    };
    return run_on_every_isa(tests, COUNT_OF(tests));
}
