/* Copies a matrix between any two layouts, and between f32 and the 16-bit types. f64 is only moved. */
#include "base/arithmetic.h"
#include "base/element.h"
#include "kernels/cpu/instances.h"
#include "kernels/cpu/storage.h"

/* The types of the two sides, in literals. */
struct types {
    enum convoy_dtype from, to;
};

ALWAYS_INLINE vector load(const struct copy *copy, struct types types, ptrdiff_t at, int lanes) {
    return stored_load(types.from, copy->from, at, lanes);
}

ALWAYS_INLINE void store(const struct copy *copy, struct types types, ptrdiff_t at, vector v, int lanes) {
    stored_store(types.to, copy->to, at, v, lanes);
}

ALWAYS_INLINE void copy_short_rows(const struct copy *copy, int columns) {
    for (int64_t r = 0; r < copy->rows; r++)
        memcpy((float *)copy->to + r * copy->to_steps[0], (const float *)copy->from + r * copy->from_steps[0],
               columns * sizeof(float));
}

ALWAYS_INLINE void copy_rows(const struct copy *copy, struct types types) {
    switch (types.from == types.to ? copy->columns : 0) {
    case 2: copy_short_rows(copy, 2); return;
    case 3: copy_short_rows(copy, 3); return;
    case 4: copy_short_rows(copy, 4); return;
    default: break;
    }
    for (int64_t r = 0; r < copy->rows; r++) {
        const ptrdiff_t from = r * copy->from_steps[0];
        const ptrdiff_t to = r * copy->to_steps[0];
        const int64_t last = copy->columns - LANES; /* this vector overlaps the one before */
        if (last < 0) {
            const int lanes = (int)((uint64_t)copy->columns % LANES);
            store(copy, types, to, load(copy, types, from, lanes), lanes);
            continue;
        }
        for (int64_t c = 0; c < last; c = opaque(c + LANES))
            store(copy, types, to + c, load(copy, types, from + c, LANES), LANES);
        store(copy, types, to + last, load(copy, types, from + last, LANES), LANES);
    }
}

/* For rows of a vector or more. The last load starts one element early, so as to end with the row. */
ALWAYS_INLINE void copy_evens(const struct copy *copy, struct types types) {
    const int64_t last = copy->columns - LANES;
    for (int64_t r = 0; r < copy->rows; r++) {
        const ptrdiff_t from = r * copy->from_steps[0];
        const ptrdiff_t to = r * copy->to_steps[0];
        for (int64_t c = 0; c < last; c = opaque(c + LANES))
            store(copy, types, to + c,
                  vector_evens(load(copy, types, from + 2 * c, LANES),
                               load(copy, types, from + 2 * c + LANES, LANES)),
                  LANES);
        const vector end = vector_exchange(load(copy, types, from + 2 * last + LANES - 1, LANES), 1);
        store(copy, types, to + last, vector_evens(load(copy, types, from + 2 * last, LANES), end), LANES);
    }
}

/* For rows of a vector or more. */
ALWAYS_INLINE void repeat_first_column(const struct copy *copy, struct types types) {
    const int64_t last = copy->columns - LANES;
    for (int64_t r = 0; r < copy->rows; r++) {
        const vector value = vector_broadcast(load(copy, types, r * copy->from_steps[0], 1)[0]);
        for (int64_t c = 0; c < last; c = opaque(c + LANES))
            store(copy, types, r * copy->to_steps[0] + c, value, LANES);
        store(copy, types, r * copy->to_steps[0] + last, value, LANES);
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

/* Elements of `size` bytes, at any steps. */
ALWAYS_INLINE void move(const void *from, ptrdiff_t from_step, void *to, ptrdiff_t to_step, int64_t count,
                        ptrdiff_t size) {
    enum { ROUND = 4 };
    int64_t i = 0;
    for (; i <= count - ROUND; i += ROUND) {
        const char *source = (const char *)from + i * from_step * size;
        char *target = (char *)to + i * to_step * size;
        UNROLL for (int j = 0; j < ROUND; j++)
            memcpy(target + j * to_step * size, source + j * from_step * size, (size_t)size);
    }
    for (; i < count; i++)
        memcpy((char *)to + i * to_step * size, (const char *)from + i * from_step * size, (size_t)size);
}

/* Gathers some of a row, converts that by vectors, and scatters it. */
ALWAYS_INLINE void convert_elements(const void *from, ptrdiff_t from_step, void *to, ptrdiff_t to_step,
                                    int64_t count, struct types types) {
    enum { PIECE = 64 };
    float wide[PIECE] = {0};
    uint16_t narrow[PIECE] = {0};
    void *gathered = types.from == CONVOY_F32 ? (void *)wide : narrow;
    const struct copy piece = {.from = gathered, .to = types.from == CONVOY_F32 ? (void *)narrow : wide};
    for (int64_t done = 0; done < count; done += PIECE) {
        const int64_t length = min64(count - done, PIECE);
        move(element_at(types.from, from, done * from_step), from_step, gathered, 1, length,
             (ptrdiff_t)dtype_size(types.from));
        for (int64_t c = 0; c < length; c = opaque(c + LANES))
            store(&piece, types, c, load(&piece, types, c, LANES), LANES);
        move(piece.to, 1, writable_element_at(types.to, to, done * to_step), to_step, length,
             (ptrdiff_t)dtype_size(types.to));
    }
}

ALWAYS_INLINE void copy_elements(const struct copy *copy, struct types types) {
    for (int64_t r = 0; r < copy->rows; r++) {
        const void *from = element_at(types.from, copy->from, r * copy->from_steps[0]);
        void *to = writable_element_at(types.to, copy->to, r * copy->to_steps[0]);
        if (types.from == types.to)
            move(from, copy->from_steps[1], to, copy->to_steps[1], copy->columns,
                 (ptrdiff_t)dtype_size(types.to));
        else
            convert_elements(from, copy->from_steps[1], to, copy->to_steps[1], copy->columns, types);
    }
}

/* So that a step of 1 in `to` is between columns, and a single column becomes a row. */
ALWAYS_INLINE struct copy oriented(const struct copy *given) {
    struct copy copy = *given;
    if (copy.columns == 1 || (copy.rows > 1 && copy.to_steps[1] != 1 && copy.to_steps[0] == 1))
        copy = (struct copy){.from = given->from,
                             .to = given->to,
                             .rows = given->columns,
                             .columns = given->rows,
                             .from_steps = {given->from_steps[1], given->from_steps[0]},
                             .to_steps = {given->to_steps[1], given->to_steps[0]}};
    return copy;
}

ALWAYS_INLINE void copy_matrix(const struct copy *given, struct types types) {
    const struct copy copy = oriented(given);
    const bool fills_vectors = copy.to_steps[1] == 1 && copy.columns >= LANES;
    if (copy.to_steps[1] == 1 && copy.from_steps[1] == 1 && copy.columns > 0)
        copy_rows(&copy, types);
    else if (fills_vectors && copy.from_steps[1] == 2)
        copy_evens(&copy, types);
    else if (fills_vectors && copy.from_steps[1] == 0)
        repeat_first_column(&copy, types);
    else if (copy.to_steps[1] == 1 && copy.from_steps[0] == 1 && copy.rows > 1)
        transpose(&copy, types);
    else
        copy_elements(&copy, types);
}

/* A transposition takes a few columns at a time, whose lines then stay in the cache from row to row. */
static void move_doubles(const struct copy *given) {
    enum { STRIP = 8 };
    const struct copy copy = oriented(given);
    const bool is_contiguous = copy.to_steps[1] == 1 && copy.from_steps[1] == 1;
    const int64_t strip = copy.from_steps[0] == 1 && copy.rows > 1 ? STRIP : copy.columns;
    for (int64_t c = 0; c < copy.columns; c += strip)
        for (int64_t r = 0; r < copy.rows; r++) {
            const double *from = (const double *)copy.from + r * copy.from_steps[0] + c * copy.from_steps[1];
            double *to = (double *)copy.to + r * copy.to_steps[0] + c * copy.to_steps[1];
            const int64_t count = min64(strip, copy.columns - c);
            if (is_contiguous)
                memcpy(to, from, (size_t)count * sizeof *to);
            else
                move(from, copy.from_steps[1], to, copy.to_steps[1], count, sizeof *to);
        }
}

#define CONVERSIONS(X) X(F32, F32) X(F16, F32) X(BF16, F32) X(F32, F16) X(F32, BF16)

#define DEFINE(from, to) \
    static __attribute__((noinline)) void from##_to_##to(const struct copy *copy) { \
        copy_matrix(copy, (struct types){CONVOY_##from, CONVOY_##to}); \
    }
CONVERSIONS(DEFINE)

void KERNEL(copy)(const struct copy *copy) {
    if (dtype_is_byte(copy->from_type) || (copy->from_type == CONVOY_BF16 && copy->to_type == CONVOY_BF16))
        KERNEL(copy_narrow)(copy, 0);
    else if (copy->from_type == CONVOY_F16 || copy->from_type == CONVOY_BF16)
        (copy->from_type == CONVOY_F16 ? F16_to_F32 : BF16_to_F32)(copy);
    else if (copy->to_type == CONVOY_F16 || copy->to_type == CONVOY_BF16)
        (copy->to_type == CONVOY_F16 ? F32_to_F16 : F32_to_BF16)(copy);
    else if (copy->to_type == CONVOY_F64)
        move_doubles(copy);
    else
        F32_to_F32(copy);
}
