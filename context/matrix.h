/* Matrices as a BLAS takes them. */
#ifndef CONVOY_CONTEXT_MATRIX_H
#define CONVOY_CONTEXT_MATRIX_H

#include <stdbool.h>
#include <stdint.h>

/* The shape of a matrix, and the distances between its elements. */
struct matrix {
    int64_t rows, columns, row_step, column_step;
};

static inline struct matrix matrix_transpose(struct matrix matrix) {
    return (struct matrix){matrix.columns, matrix.rows, matrix.column_step, matrix.row_step};
}

/* The leading dimension of a matrix read row by row, or 0 if it cannot be. The step along an extent of 1
 * means nothing, but BLAS checks it all the same. */
static inline int matrix_leading_dimension(struct matrix matrix) {
    const int64_t step = matrix.rows == 1 ? matrix.columns : matrix.row_step;
    const bool contiguous = matrix.columns == 1 || matrix.column_step == 1;
    return contiguous && step >= matrix.columns && step <= INT32_MAX && matrix.rows <= INT32_MAX ? (int)step
                                                                                                 : 0;
}

/* Whether BLAS can describe a matrix: its rows or its columns are contiguous and do not overlap, and every
 * number fits 32 bits. That stays so if rows are dropped. */
static inline bool blas_takes(struct matrix matrix) {
    return matrix_leading_dimension(matrix) || matrix_leading_dimension(matrix_transpose(matrix));
}

struct matrix_storage {
    bool by_rows;
    int leading;
};

/* BLAS must take the matrix. */
static inline struct matrix_storage matrix_storage_of(struct matrix matrix) {
    const int leading = matrix_leading_dimension(matrix);
    return leading ? (struct matrix_storage){true, leading}
                   : (struct matrix_storage){false, matrix_leading_dimension(matrix_transpose(matrix))};
}

#endif
