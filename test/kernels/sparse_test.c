/* The kernels of a sparse product, against kernels/cpu/guard/sparse.h. */
#include "test/kernels/harness.h"

enum { LINES = 2, PIXELS = 3, MOST_TERMS = LINES * PIXELS };

/* Its places leave gaps, and have room for whole vectors. */
static struct pixel_rectangle draw_rectangle(int64_t channels, struct array **image) {
    const int64_t step = draw_step(channels), place = round_up(channels, kernels->lanes);
    describe("%d channels", (int)channels);
    *image = noise("image", CONVOY_F32, MOST_TERMS, channels, step);
    return (struct pixel_rectangle){(*image)->data,
                                    LINES,
                                    PIXELS,
                                    channels,
                                    {PIXELS * step, step},
                                    draw(0, 3),
                                    {(PIXELS + 1) * place, place}};
}

static ptrdiff_t place_of(const struct pixel_rectangle *rectangle, int64_t pixel) {
    return rectangle->at + pixel / PIXELS * rectangle->at_steps[0] + pixel % PIXELS * rectangle->at_steps[1];
}

static void spoil(struct array *image, const struct pixel_rectangle *rectangle) {
    const int64_t channel = one_in(2) ? rectangle->channels - 1 : draw(0, rectangle->channels - 1);
    put(image, draw(0, MOST_TERMS - 1) * rectangle->steps[1] + channel, one_in(2) ? NAN : -INFINITY);
}

static void every_factor_but_the_zeros_is_listed(void **state) {
    (void)state;
    for (int64_t channels = 1; channels <= MAX_SPARSE_ROWS; channels++) {
        struct array *image = NULL;
        const struct pixel_rectangle rectangle = draw_rectangle(channels, &image);
        struct sparse_term terms[MAX_SPARSE_ROWS][2 * MOST_TERMS], *ends[MAX_SPARSE_ROWS] = {0};
        for (int64_t c = 0; c < channels; c++) ends[c] = terms[c];
        assert_true(kernels->sparse->list_terms(&rectangle, ends));
        for (int64_t c = 0; c < channels; c++) {
            const struct sparse_term *term = terms[c];
            for (int64_t pixel = 0; pixel < MOST_TERMS; pixel++) {
                const double factor = image->values[pixel * rectangle.steps[1] + c];
                if (factor == 0) continue;
                assert_true(term < ends[c] && term->factor == factor);
                assert_int_equal(term++->offset, place_of(&rectangle, pixel));
            }
            assert_ptr_equal(term, ends[c]);
        }
        spoil(image, &rectangle);
        assert_false(kernels->sparse->list_terms(&rectangle, ends));
        end_case();
    }
}

static void pixels_of_every_depth_are_staged(void **state) {
    (void)state;
    for (int64_t channels = 1; channels <= past_two_vectors(); channels++) {
        struct array *image = NULL;
        const struct pixel_rectangle rectangle = draw_rectangle(channels, &image);
        const int64_t size = place_of(&rectangle, MOST_TERMS - 1) + rectangle.at_steps[1];
        struct array *stage = blank("stage", CONVOY_F32, size);
        assert_true(kernels->sparse->stage(&rectangle, stage->data));
        for (int64_t pixel = 0; pixel < MOST_TERMS; pixel++)
            for (int64_t c = 0; c < rectangle.at_steps[1]; c++)
                expect(stage, place_of(&rectangle, pixel) + c,
                       c < channels ? image->values[pixel * rectangle.steps[1] + c] : 0);
        spoil(image, &rectangle);
        assert_false(
            kernels->sparse->stage(&rectangle, scratch("another stage", (size_t)size * sizeof(float))));
        end_case();
    }
}

static void check_product(int rows, int run_count) {
    enum { FARTHEST = 20 };
    describe("%d rows, %d runs", rows, run_count);
    const int64_t width = kernels->sparse->width, step = draw_step(run_count * width);
    const struct array *stage = noise("stage", CONVOY_F32, 1, width + FARTHEST + FARTHEST, 0);
    struct array *sums = noise("sums", CONVOY_F32, rows, run_count * width, step);
    struct tap runs[MAX_SPARSE_RUNS];
    for (int i = 0; i < run_count; i++) runs[i] = (struct tap){draw(0, FARTHEST), i * width};
    struct sparse_term terms[MAX_SPARSE_ROWS][MOST_TERMS], *ends[MAX_SPARSE_ROWS];
    for (int r = 0; r < rows; r++) {
        ends[r] = terms[r] + draw(0, MOST_TERMS);
        for (struct sparse_term *term = terms[r]; term < ends[r]; term++)
            *term = (struct sparse_term){(int32_t)draw(0, FARTHEST), (float)draw_element(CONVOY_F32)};
    }
    kernels->sparse->multiply(&(struct sparse_product){*terms, ends, stage->data, runs, sums->data,
                                                       MOST_TERMS, step, rows, run_count});
    for (int r = 0; r < rows; r++)
        for (int64_t k = 0; k < run_count * width; k++) {
            double sum = sums->values[r * step + k];
            for (const struct sparse_term *term = terms[r]; term < ends[r]; term++)
                sum += term->factor * stage->values[term->offset + runs[k / width].x + k % width];
            expect(sums, r * step + k, sum);
        }
    end_case();
}

static void every_number_of_runs_is_multiplied(void **state) {
    (void)state;
    for (int runs = 1; runs <= MAX_SPARSE_RUNS; runs++) {
        check_product(1, runs);
        check_product(MAX_SPARSE_ROWS, runs);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {KERNEL_TEST(every_factor_but_the_zeros_is_listed),
                                       KERNEL_TEST(pixels_of_every_depth_are_staged),
                                       KERNEL_TEST(every_number_of_runs_is_multiplied)};
    return run_on_every_isa(tests, COUNT_OF(tests));
}
