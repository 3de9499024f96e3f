/* Epilogues for the tests of the microkernels: drawing one, and what it makes of a sum. On the harness's data
 * every part is exact but the smooth activations. */
#ifndef CONVOY_TEST_KERNELS_EPILOGUES_H
#define CONVOY_TEST_KERNELS_EPILOGUES_H

#include "test/kernels/harness.h"

/* Any array may be null. */
struct drawn_epilogue {
    struct array *scale, *bias, *addend;
    enum convoy_activation activation;
};

#define SLOPE 0.25F

/* Of f32 or f64, without an addend, and with any activation up to `last`. */
struct drawn_epilogue draw_epilogue(enum convoy_dtype type, int64_t columns, enum convoy_activation last);

/* Null, an array like `results`, or that itself. The caller fills it where there are results. */
struct array *draw_addend(struct array *results);

/* For a kernel. */
struct epilogue epilogue_of(const struct drawn_epilogue *drawn);

/* The result at `at`, from a sum that may be off by `error`. */
struct interval epilogue_result(const struct drawn_epilogue *drawn, int64_t column, int64_t at, double sum,
                                double error);

/* How exact sums become results. Its scales bring sums of products of bytes to about the range of a byte. */
struct drawn_requantize {
    struct drawn_epilogue epilogue; /* whose addend is the residual */
    struct array *integer_bias;
    enum convoy_dtype out_type;
    int32_t zero;
};

struct drawn_requantize draw_requantize(enum convoy_dtype out_type, int64_t columns,
                                        enum convoy_activation last);

static inline struct drawn_requantize draw_plain_requantize(int64_t columns) {
    return draw_requantize(one_in(2) ? CONVOY_I8 : CONVOY_U8, columns, CONVOY_RELU6);
}

/* Without its sums, its windows and its `out`. */
struct requantize requantize_of(const struct drawn_requantize *drawn);

struct interval requantize_result(const struct drawn_requantize *drawn, int64_t column, int64_t at,
                                  double sum);

#endif
