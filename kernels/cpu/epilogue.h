/* The one place where a vector of finished sums becomes a result. */
#ifndef CONVOY_KERNELS_CPU_EPILOGUE_H
#define CONVOY_KERNELS_CPU_EPILOGUE_H

#include "kernels/cpu/vector.h"

/* Applies the epilogue to `count` vectors that all hold the `lanes` channels from `channel` on. */
ALWAYS_INLINE void epilogue_apply(struct epilogue epilogue, int64_t channel, int lanes, vector *sums,
                                  int count) {
    if (epilogue.bias) {
        const vector bias = vector_load_some(epilogue.bias + channel, lanes);
        UNROLL for (int i = 0; i < count; i++) sums[i] += bias;
    }
    if (epilogue.relu) {
        UNROLL for (int i = 0; i < count; i++) sums[i] = vector_relu(sums[i]);
    }
}

/* Finishes and stores `lanes` columns of a product, for `rows` rows from `row` on. */
ALWAYS_INLINE void product_store(const struct product *product, int64_t row, int64_t column, int lanes,
                                 vector *sums, int rows) {
    float *y = product->y + column;
    const ptrdiff_t *y_rows = product->y_rows + row;
    if (product->accumulate) {
        UNROLL for (int r = 0; r < rows; r++) sums[r] += vector_load_some(y + y_rows[r], lanes);
    }
    epilogue_apply(product->epilogue, column, lanes, sums, rows);
    UNROLL for (int r = 0; r < rows; r++) vector_store_some(y + y_rows[r], sums[r], lanes);
}

#endif
