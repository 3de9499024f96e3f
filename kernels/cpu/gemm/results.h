/* What the file of a GEMM family includes: the contract, the vectors, and the way from sums to results. */
#ifndef CONVOY_KERNELS_CPU_GEMM_RESULTS_H
#define CONVOY_KERNELS_CPU_GEMM_RESULTS_H

#include "kernels/cpu/epilogue.h"
#include "kernels/cpu/gemm/family.h"

/* Finishes and stores the f32 sums of 1 to LANES columns from `column` on: a vector for each of `rows` rows
 * from `row` on. `rows` is a literal. */
ALWAYS_INLINE void product_store(const struct product *product, int64_t row, int64_t column, int lanes,
                                 vector *sums, int rows) {
    const struct epilogue *epilogue = &product->epilogue;
    const ptrdiff_t *y_rows = product->y_rows + row;
    epilogue_begin(epilogue, column, lanes, sums, rows);
    if (epilogue->addend) {
        UNROLL for (int r = 0; r < rows; r++) sums[r] +=
            vector_load_some(epilogue->addend + column + y_rows[r], lanes);
    }
    epilogue_end(epilogue, sums, rows);
    UNROLL for (int r = 0; r < rows; r++) vector_store_some(product->y + column + y_rows[r], sums[r], lanes);
}

/* The standard families' ways to make words, for any family of the same types. */
void KERNEL(fold_bf16)(const struct fold *fold);
void KERNEL(fold_i16)(const struct fold *fold);
void KERNEL(fold_bytes)(const struct fold *fold);

#endif
