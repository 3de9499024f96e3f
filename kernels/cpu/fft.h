/* The kernels of a correlation by fast Fourier transforms in f64, and their contracts.
 *
 * A *signal* is `length` complex numbers, a power of two from LEAST_SIGNAL on. It lies in runs of half as
 * many as a vector has floats: the real parts of a run, and then its imaginary parts. A spectrum lies
 * likewise, in an order of frequencies that only these kernels know. */
#ifndef CONVOY_KERNELS_CPU_FFT_H
#define CONVOY_KERNELS_CPU_FFT_H

#include <stdbool.h>
#include <stdint.h>

enum { LEAST_SIGNAL = 64 };

/* `roots` is a signal that has exp(-pi i j / h) at h + j, for each power of two h and j < h. */
struct fft {
    const double *roots;
    int64_t length;
};

/* What an inverse transform's numbers may be off by, and how large one must be to stand. */
struct fft_trust {
    double noise, least;
};

struct fft_kernels {
    /* Makes the spectrum of parts[0] + i * parts[1], and gives the sum of the squares of each. The second may
     * be null. */
    void (*transform)(struct fft fft, const float *const parts[2], double *spectrum, double squares[2]);

    /* Adds a times the conjugate of b to `sum`, or to zero if it `starts`. */
    void (*correlate)(const double *a, const double *b, double *sum, int64_t length, bool starts);

    /* The inverse, which uses the spectrum up. A number within the noise of a whole one becomes that, and one
     * that does not stand becomes NaN. The second part may be null. */
    void (*invert)(struct fft fft, double *spectrum, struct fft_trust trust, float *const parts[2]);

    /* The sum over i < count of a[i * a_step] * b[i * b_step]. */
    double (*dot)(const float *a, int64_t a_step, const float *b, int64_t b_step, int64_t count);
};

#endif
