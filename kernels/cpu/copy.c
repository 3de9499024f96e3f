/* Copies a matrix between any two layouts, and between f32 and the 16-bit types. */
#include "base/element.h"
#include "kernels/cpu/instances.h"

/* The types of the two sides, in literals. */
struct types {
    enum convoy_dtype from, to;
};

typedef uint16_t halves __attribute__((vector_size(LANES * sizeof(uint16_t))));
typedef uint32_t words __attribute__((vector_size(sizeof(vector))));

ALWAYS_INLINE vector load(const struct copy *copy, struct types types, ptrdiff_t at, int lanes) {
    if (types.from == CONVOY_F32) return vector_load_some((const float *)copy->from + at, lanes);
    const uint16_t *from = (const uint16_t *)copy->from + at;
    uint16_t part[LANES] = {0};
    if (lanes < LANES) from = memcpy(part, from, (size_t)lanes * sizeof *from);
    if (types.from == CONVOY_F16) return vector_load_f16(from);
    halves narrow;
    memcpy(&narrow, from, sizeof narrow);
    return (vector)(__builtin_convertvector(narrow, words) << 16);
}

ALWAYS_INLINE void store(const struct copy *copy, struct types types, ptrdiff_t at, vector v, int lanes) {
    if (types.to == CONVOY_F32) {
        vector_store_some((float *)copy->to + at, v, lanes);
        return;
    }
    uint16_t part[LANES];
    uint16_t *to = lanes < LANES ? part : (uint16_t *)copy->to + at;
    if (types.to == CONVOY_F16) {
        vector_store_f16(to, v);
    } else { /* as bf16_narrow does */
        const words bits = (words)v;
        const words is_nan = (words)((bits & INT32_MAX) > 0x7F800000);
        const words rounded = (is_nan & (bits | 0x400000)) | (~is_nan & (bits + 0x7FFF + (bits >> 16 & 1)));
        const halves narrow = __builtin_convertvector(rounded >> 16, halves);
        memcpy(to, &narrow, sizeof narrow);
    }
    if (lanes < LANES) memcpy((uint16_t *)copy->to + at, part, (size_t)lanes * sizeof *part);
}

ALWAYS_INLINE void copy_short_rows(const struct copy *copy, int columns) {
    for (int64_t r = 0; r < copy->rows; r++)
        memcpy((float *)copy->to + r * copy->to_steps[0], (const float *)copy->from + r * copy->from_steps[0],
               columns * sizeof(float));
}

ALWAYS_INLINE void copy_rows(const struct copy *copy, struct types types) {
    switch (types.from == types.to ? copy->columns : 0) {
    case 1: copy_short_rows(copy, 1); return;
    case 2: copy_short_rows(copy, 2); return;
    case 3: copy_short_rows(copy, 3); return;
    case 4: copy_short_rows(copy, 4); return;
    default: break;
    }
    for (int64_t r = 0; r < copy->rows; r++) {
        const ptrdiff_t from = r * copy->from_steps[0];
        const ptrdiff_t to = r * copy->to_steps[0];
        int64_t c = 0;
        for (; c <= copy->columns - LANES; c = opaque(c + LANES))
            store(copy, types, to + c, load(copy, types, from + c, LANES), LANES);
        const int rest = (int)((uint64_t)copy->columns % LANES);
        if (rest > 0) store(copy, types, to + c, load(copy, types, from + c, rest), rest);
    }
}

ALWAYS_INLINE void transpose_square(const struct copy *copy, struct types types, int64_t row, int64_t column,
                                    int rows, int columns) {
    vector square[LANES];
    ptrdiff_t at = row + column * copy->from_steps[1];
    UNROLL for (int c = 0; c < LANES; c++, at = opaque(at + copy->from_steps[1])) square[c] =
        c < columns ? load(copy, types, at, rows) : vector_zero();
    vector_transpose(square);
    at = row * copy->to_steps[0] + column;
    UNROLL for (int r = 0; r < LANES; r++, at = opaque(at + copy->to_steps[0])) if (r < rows)
        store(copy, types, at, square[r], columns);
}

/* Rows are contiguous in `from`, and columns in `to`. */
ALWAYS_INLINE void transpose(const struct copy *copy, struct types types) {
    for (int64_t row = 0; row < copy->rows; row += LANES)
        for (int64_t column = 0; column < copy->columns; column += LANES) {
            if (row + LANES <= copy->rows && column + LANES <= copy->columns)
                transpose_square(copy, types, row, column, LANES, LANES);
            else
                transpose_square(copy, types, row, column, lanes_of(copy->rows - row),
                                 lanes_of(copy->columns - column));
        }
}

ALWAYS_INLINE void copy_elements(const struct copy *copy, struct types types) {
    for (int64_t r = 0; r < copy->rows; r++)
        for (int64_t c = 0; c < copy->columns; c++) {
            const ptrdiff_t to = r * copy->to_steps[0] + c * copy->to_steps[1];
            const float value = (float)element_load(types.from, copy->from,
                                                    r * copy->from_steps[0] + c * copy->from_steps[1]);
            element_store(types.to, copy->to, to, value);
        }
}

ALWAYS_INLINE void copy_matrix(const struct copy *given, struct types types) {
    struct copy copy = *given;
    if (copy.to_steps[1] != 1 && copy.to_steps[0] == 1) /* so that a step of 1 in `to` is between columns */
        copy = (struct copy){.from = given->from,
                             .to = given->to,
                             .rows = given->columns,
                             .columns = given->rows,
                             .from_steps = {given->from_steps[1], given->from_steps[0]},
                             .to_steps = {given->to_steps[1], given->to_steps[0]}};
    if (copy.columns == 1 ? types.from == types.to : copy.to_steps[1] == 1 && copy.from_steps[1] == 1)
        copy_rows(&copy, types);
    else if (copy.to_steps[1] == 1 && copy.from_steps[0] == 1 && copy.rows > 1 && copy.columns > 1)
        transpose(&copy, types);
    else
        copy_elements(&copy, types);
}

#define CONVERSIONS(X) X(F32, F32) X(F16, F32) X(BF16, F32) X(F32, F16) X(F32, BF16)

#define DEFINE(from, to) \
    static __attribute__((noinline)) void from##_to_##to(const struct copy *copy) { \
        copy_matrix(copy, (struct types){CONVOY_##from, CONVOY_##to}); \
    }
CONVERSIONS(DEFINE)

void KERNEL(copy)(const struct copy *copy) {
    if (copy->from_type == CONVOY_F16 || copy->from_type == CONVOY_BF16)
        (copy->from_type == CONVOY_F16 ? F16_to_F32 : BF16_to_F32)(copy);
    else if (copy->to_type == CONVOY_F16 || copy->to_type == CONVOY_BF16)
        (copy->to_type == CONVOY_F16 ? F32_to_F16 : F32_to_BF16)(copy);
    else
        F32_to_F32(copy);
}
