/* Copies a matrix between any two layouts, and converts it on the way. */
#include "base/arithmetic.h"
#include "base/element.h"
#include "kernels/cpu/instances.h"
#include "kernels/cpu/storage.h"

/* The types of the two sides, in literals. u8 stands for bytes of either sign, and i16 for any two bytes. */
struct types {
    enum convoy_dtype from, to;
};

/* A vector that is on its way to an integer type holds integers. */
ALWAYS_INLINE vector load(const struct copy *copy, struct types types, ptrdiff_t at, int lanes) {
    const void *from = element_at(types.from, copy->from, at);
    if (types.from == DTYPE_I16) return (vector)halves_widen(halves_load_some(from, lanes));
    if (types.from != CONVOY_U8) return stored_load(types.from, copy->from, at, lanes);
    const integers values = bytes_load(from, copy->from_type == CONVOY_I8, lanes) - copy->zero;
    return types.to == CONVOY_F32 ? __builtin_convertvector(values, vector) : (vector)values;
}

ALWAYS_INLINE void store(const struct copy *copy, struct types types, ptrdiff_t at, vector v, int lanes) {
    if (types.to == CONVOY_U8)
        bytes_store((char *)copy->to + at, (integers)v, lanes);
    else if (types.to == DTYPE_I16)
        halves_store_some((uint16_t *)copy->to + at, halves_narrow((integers)v), lanes);
    else
        stored_store(types.to, copy->to, at, v, lanes);
}

/* Along a row, narrow integers need no lanes of 32 bits on the way, so a register takes more of them. */
ALWAYS_INLINE int64_t register_elements(struct types types) {
    return dtype_is_integer(types.to) ? (int64_t)(sizeof(vector) / dtype_size(types.to)) : LANES;
}

ALWAYS_INLINE void copy_register(const struct copy *copy, struct types types, ptrdiff_t from, ptrdiff_t to) {
    typedef uint8_t all_bytes __attribute__((vector_size(sizeof(vector))));
    typedef uint16_t all_halves __attribute__((vector_size(sizeof(vector))));
    const void *source = element_at(types.from, copy->from, from);
    void *target = writable_element_at(types.to, copy->to, to);
    if (types.from == DTYPE_I16) {
        memcpy(target, source, sizeof(vector));
    } else if (types.to == DTYPE_I16) {
        const uint16_t sign = copy->from_type == CONVOY_I8 ? 0x80 : 0;
        const all_halves wide =
            ((all_halves)vector_load_byte_pairs(source) ^ sign) - (uint16_t)(sign + copy->zero);
        memcpy(target, &wide, sizeof wide);
    } else if (types.to == CONVOY_U8) {
        all_bytes bytes;
        memcpy(&bytes, source, sizeof bytes);
        bytes -= (uint8_t)copy->zero;
        memcpy(target, &bytes, sizeof bytes);
    } else {
        store(copy, types, to, load(copy, types, from, LANES), LANES);
    }
}

enum { SHORTEST_PIECE = 4 };

ALWAYS_INLINE bool has_short_rows(const struct copy *copy, struct types types) {
    const size_t bytes = (size_t)copy->columns * dtype_size(types.to);
    return types.from == types.to && copy->zero == 0 && bytes >= SHORTEST_PIECE && bytes < sizeof(vector);
}

/* Each goes in two pieces that may overlap. */
ALWAYS_INLINE void move_short_rows(const struct copy *copy, struct types types) {
    const size_t bytes = (size_t)copy->columns * dtype_size(types.to);
    UNROLL for (size_t piece = SHORTEST_PIECE; piece < sizeof(vector); piece *= 2) {
        if (bytes / piece != 1) continue;
        for (int64_t r = 0; r < copy->rows; r++) {
            const char *from = element_at(types.to, copy->from, r * copy->from_steps[0]);
            char *to = writable_element_at(types.to, copy->to, r * copy->to_steps[0]);
            memcpy(to, from, piece);
            memcpy(to + bytes - piece, from + bytes - piece, piece);
        }
    }
}

ALWAYS_INLINE void copy_rows(const struct copy *copy, struct types types) {
    for (int64_t r = 0; r < copy->rows; r++) {
        const ptrdiff_t from = r * copy->from_steps[0];
        const ptrdiff_t to = r * copy->to_steps[0];
        const int64_t last = copy->columns - register_elements(types); /* this one overlaps the one before */
        if (last < 0) {
            const int lanes = (int)((uint64_t)copy->columns % LANES);
            store(copy, types, to, load(copy, types, from, lanes), lanes);
            continue;
        }
        for (int64_t c = 0; c < last; c += register_elements(types))
            copy_register(copy, types, from + c, to + c);
        copy_register(copy, types, from + last, to + last);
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

/* Rows are contiguous in `from`, and columns in `to`. The last squares overlap the ones before. */
ALWAYS_INLINE void transpose(const struct copy *copy, struct types types, int rows, int columns) {
    for (int64_t row = 0; row < copy->rows; row += LANES)
        for (int64_t column = 0; column < copy->columns; column += LANES)
            transpose_square(copy, types, min64(row, copy->rows - rows),
                             min64(column, copy->columns - columns), rows, columns);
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

ALWAYS_INLINE void convert_bytes(const struct copy *copy, struct types types, const void *from, void *to) {
    for (int64_t c = 0; c < copy->columns; c++) {
        const uint8_t byte = ((const uint8_t *)from)[c * copy->from_steps[1]];
        const int32_t value = (copy->from_type == CONVOY_I8 ? (int8_t)byte : byte) - copy->zero;
        if (types.to == CONVOY_U8) ((uint8_t *)to)[c * copy->to_steps[1]] = (uint8_t)value;
        if (types.to == DTYPE_I16) ((uint16_t *)to)[c * copy->to_steps[1]] = (uint16_t)value;
        if (types.to == CONVOY_F32) ((float *)to)[c * copy->to_steps[1]] = (float)value;
    }
}

ALWAYS_INLINE void copy_elements(const struct copy *copy, struct types types) {
    for (int64_t r = 0; r < copy->rows; r++) {
        const void *from = element_at(types.from, copy->from, r * copy->from_steps[0]);
        void *to = writable_element_at(types.to, copy->to, r * copy->to_steps[0]);
        if (types.from == CONVOY_U8)
            convert_bytes(copy, types, from, to);
        else if (types.from == types.to)
            move(from, copy->from_steps[1], to, copy->to_steps[1], copy->columns,
                 (ptrdiff_t)dtype_size(types.to));
        else
            convert_elements(from, copy->from_steps[1], to, copy->to_steps[1], copy->columns, types);
    }
}

ALWAYS_INLINE bool has_triples(const struct copy *copy) {
    return copy->to_type == DTYPE_COPIED_U8 && copy->columns == 3 && copy->from_steps[0] == 3 &&
           copy->from_steps[1] == 1 && copy->to_steps[0] == 4 && copy->to_steps[1] == 1;
}

/* Rows of three bytes that follow one another, each to a word of its own, whose last byte means nothing. */
ALWAYS_INLINE void spread_triples(const struct copy *copy, struct types types) {
    typedef uint8_t word_bytes __attribute__((vector_size(sizeof(uint32_t))));
    const int64_t last = copy->rows - 1;
    for (int64_t r = 0; r < last; r++) {
        word_bytes bytes;
        memcpy(&bytes, (const char *)copy->from + 3 * r, sizeof bytes);
        bytes -= (uint8_t)copy->zero;
        memcpy((char *)copy->to + 4 * r, &bytes, sizeof bytes);
    }
    convert_bytes(copy, types, (const char *)copy->from + 3 * last, (char *)copy->to + 4 * last);
}

/* So that a step of 1 in `to` is between columns, and a single column becomes a row. */
ALWAYS_INLINE struct copy oriented(const struct copy *given) {
    const bool turns =
        given->columns == 1 || (given->rows > 1 && given->to_steps[1] != 1 && given->to_steps[0] == 1);
    if (!turns) return *given;
    return (struct copy){given->from,
                         given->to,
                         given->columns,
                         given->rows,
                         {given->from_steps[1], given->from_steps[0]},
                         {given->to_steps[1], given->to_steps[0]},
                         given->from_type,
                         given->to_type,
                         given->zero};
}

/* Part of a vector of narrow integers is slow to load, so those go by vectors only where they fill them. */
ALWAYS_INLINE void copy_matrix(const struct copy *given, struct types types) {
    const struct copy copy = oriented(given);
    const bool takes_parts = !dtype_is_integer(types.from);
    const bool fills_vectors = copy.to_steps[1] == 1 && copy.columns >= LANES;
    const bool transposes = copy.to_steps[1] == 1 && copy.from_steps[0] == 1 && copy.rows > 1;
    const bool is_contiguous = copy.to_steps[1] == 1 && copy.from_steps[1] == 1;
    if (is_contiguous && has_short_rows(&copy, types))
        move_short_rows(&copy, types);
    else if (is_contiguous && copy.columns >= (takes_parts ? 1 : register_elements(types)))
        copy_rows(&copy, types);
    else if (fills_vectors && copy.from_steps[1] == 2)
        copy_evens(&copy, types);
    else if (fills_vectors && copy.from_steps[1] == 0)
        repeat_first_column(&copy, types);
    else if (transposes && fills_vectors && copy.rows >= LANES)
        transpose(&copy, types, LANES, LANES);
    else if (transposes && takes_parts)
        transpose(&copy, types, lanes_of(copy.rows), lanes_of(copy.columns));
    else if (types.to == CONVOY_U8 && has_triples(&copy))
        spread_triples(&copy, types);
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

#define DEFINE(name, from, to) \
    static __attribute__((noinline)) void name(const struct copy *copy) { \
        copy_matrix(copy, (struct types){from, to}); \
    }
DEFINE(move_floats, CONVOY_F32, CONVOY_F32)
DEFINE(move_halves, DTYPE_I16, DTYPE_I16)
DEFINE(from_f16, CONVOY_F16, CONVOY_F32)
DEFINE(from_bf16, CONVOY_BF16, CONVOY_F32)
DEFINE(to_f16, CONVOY_F32, CONVOY_F16)
DEFINE(to_bf16, CONVOY_F32, CONVOY_BF16)
DEFINE(bytes_to_bytes, CONVOY_U8, CONVOY_U8)
DEFINE(bytes_to_i16, CONVOY_U8, DTYPE_I16)
DEFINE(bytes_to_floats, CONVOY_U8, CONVOY_F32)

void KERNEL(copy)(const struct copy *copy) {
    const enum convoy_dtype from = copy->from_type, to = copy->to_type;
    if (dtype_is_byte(from))
        (to == DTYPE_I16 ? bytes_to_i16 : dtype_size(to) == 1 ? bytes_to_bytes : bytes_to_floats)(copy);
    else if (from == CONVOY_F16 || from == CONVOY_BF16 || from == DTYPE_I16)
        (from == to ? move_halves : from == CONVOY_F16 ? from_f16 : from_bf16)(copy);
    else if (to == CONVOY_F16 || to == CONVOY_BF16)
        (to == CONVOY_F16 ? to_f16 : to_bf16)(copy);
    else
        (to == CONVOY_F64 ? move_doubles : move_floats)(copy);
}
