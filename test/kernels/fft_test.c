/* The kernels of a correlation by fast Fourier transforms, against kernels/cpu/fft.h. */
#include <math.h>

#include "test/kernels/harness.h"

static double *new_signal(const char *name, int64_t length) {
    return scratch(name, 2 * (size_t)length * sizeof(double));
}

static struct fft new_fft(int64_t length) {
    const int64_t run = kernels->lanes / 2;
    double *roots = new_signal("the roots", length);
    for (int64_t half = 1; half < length; half *= 2)
        for (int64_t j = 0; j < half; j++) {
            const int64_t at = (half + j) / run * 2 * run + (half + j) % run;
            roots[at] = cos(M_PI * (double)j / (double)half);
            roots[at + run] = -sin(M_PI * (double)j / (double)half);
        }
    return (struct fft){roots, length};
}

/* The filter has a few taps anywhere, and is taken twice. A sum of 0 does not stand. */
static void check_correlation(int64_t length, int parts) {
    enum { TAPS = 5 };
    describe("a length of %d, %d parts", (int)length, parts);
    const struct fft fft = new_fft(length);
    struct array *x[2] = {NULL, NULL}, *y[2] = {NULL, NULL};
    for (int p = 0; p < parts; p++) {
        x[p] = noise("x", CONVOY_F32, 1, length, 0);
        y[p] = blank("y", CONVOY_F32, length);
    }
    float *w = scratch("w", (size_t)length * sizeof *w);
    int64_t taps[TAPS];
    for (int t = 0; t < TAPS; t++)
        w[taps[t] = t * (length / TAPS) + draw(0, length / TAPS - 1)] = (float)draw(-9, 9);

    double *x_spectrum = new_signal("X", length), *w_spectrum = new_signal("W", length),
           *sum = new_signal("Y", length);
    double squares[2];
    kernels->fft->transform(fft, (const float *[]){w, NULL}, w_spectrum, squares);
    kernels->fft->transform(fft, (const float *[]){data_of(x[0]), data_of(x[1])}, x_spectrum, squares);
    for (int i = 0; i < 2; i++) kernels->fft->correlate(x_spectrum, w_spectrum, sum, length, i == 0);
    kernels->fft->invert(fft, sum, (struct fft_trust){1e-9, 0.5}, (float *[]){data_of(y[0]), data_of(y[1])});
    for (int p = 0; p < parts; p++) {
        for (int64_t i = 0; i < length; i++) {
            double due = 0;
            for (int t = 0; t < TAPS; t++) due += 2 * w[taps[t]] * x[p]->values[(i + taps[t]) % length];
            const double result = take(y[p], i);
            if (due == 0 ? !isnan(result) : result != due)
                fail_msg("y[%d] of part %d is %g, not %g", (int)i, p, result, due);
            squares[p] -= x[p]->values[i] * x[p]->values[i];
        }
        assert_true(squares[p] == 0);
    }
    end_case();
}

static void correlations_are_exact_at_every_length(void **state) {
    (void)state;
    for (int64_t length = LEAST_SIGNAL; length <= 1 << 15; length *= 2)
        for (int parts = 1; parts <= 2; parts++) check_correlation(length, parts);
}

static void dot_products_take_any_count_and_steps(void **state) {
    (void)state;
    for (int64_t count = 1; count <= 3 * past_two_vectors(); count++) {
        const int64_t a_step = draw_step(1), b_step = draw_step(1);
        describe("%d terms, steps of %d and %d", (int)count, (int)a_step, (int)b_step);
        const struct array *a = noise("a", CONVOY_F32, count, 1, a_step),
                           *b = noise("b", CONVOY_F32, count, 1, b_step);
        double due = 0;
        for (int64_t i = 0; i < count; i++) due += a->values[i * a_step] * b->values[i * b_step];
        assert_true(kernels->fft->dot(a->data, a_step, b->data, b_step, count) == due);
        end_case();
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {KERNEL_TEST(correlations_are_exact_at_every_length),
                                       KERNEL_TEST(dot_products_take_any_count_and_steps)};
    return run_on_every_isa(tests, COUNT_OF(tests));
}
