/* The copies that round nothing: from bytes to the types that integer problems are computed in, and from bf16
 * to itself. */
#include "base/element.h"
#include "kernels/cpu/instances.h"

/* The bytes of an element on each side, in literals. Four stand for f32, and a source of two is bf16. */
struct form {
    int from, to;
    int32_t zero; /* not a literal */
};

ALWAYS_INLINE const char *source_at(const struct copy *copy, struct form form, int64_t row, int64_t column) {
    return (const char *)copy->from + (row * copy->from_steps[0] + column * copy->from_steps[1]) * form.from;
}

ALWAYS_INLINE char *target_at(const struct copy *copy, struct form form, int64_t row, int64_t column) {
    return (char *)copy->to + (row * copy->to_steps[0] + column * copy->to_steps[1]) * form.to;
}

ALWAYS_INLINE integers load(const struct copy *copy, struct form form, const char *from, int lanes) {
    if (form.from == 1) return bytes_load(from, copy->from_type == CONVOY_I8, lanes) - form.zero;
    return halves_widen(halves_load_some((const uint16_t *)(const void *)from, lanes));
}

ALWAYS_INLINE void store(struct form form, char *to, integers v, int lanes) {
    if (form.to == 1) bytes_store(to, v, lanes);
    if (form.to == 2) halves_store_some((uint16_t *)(void *)to, halves_narrow(v), lanes);
    if (form.to == 4) vector_store_some((float *)(void *)to, __builtin_convertvector(v, vector), lanes);
}

/* A whole register of the target, which needs no lanes of 32 bits on the way. */
ALWAYS_INLINE void copy_register(const struct copy *copy, struct form form, const char *from, char *to) {
    typedef uint8_t all_bytes __attribute__((vector_size(sizeof(vector))));
    typedef uint16_t all_halves __attribute__((vector_size(sizeof(vector))));
    if (form.to == 4) {
        store(form, to, load(copy, form, from, LANES), LANES);
    } else if (form.from == 2) {
        memcpy(to, from, sizeof(vector));
    } else if (form.to == 2) {
        const uint16_t sign = copy->from_type == CONVOY_I8 ? 0x80 : 0;
        const all_halves wide =
            ((all_halves)vector_load_byte_pairs(from) ^ sign) - (uint16_t)(sign + form.zero);
        memcpy(to, &wide, sizeof wide);
    } else {
        all_bytes bytes;
        memcpy(&bytes, from, sizeof bytes);
        bytes -= (uint8_t)form.zero;
        memcpy(to, &bytes, sizeof bytes);
    }
}

ALWAYS_INLINE void copy_elements(const struct copy *copy, struct form form) {
    for (int64_t r = 0; r < copy->rows; r++)
        for (int64_t c = 0; c < copy->columns; c++) {
            const void *from = source_at(copy, form, r, c);
            void *to = target_at(copy, form, r, c);
            const int32_t value = (form.from == 2                 ? *(const uint16_t *)from
                                   : copy->from_type == CONVOY_I8 ? *(const int8_t *)from
                                                                  : *(const uint8_t *)from) -
                                  form.zero;
            if (form.to == 1) *(uint8_t *)to = (uint8_t)value;
            if (form.to == 2) *(uint16_t *)to = (uint16_t)value;
            if (form.to == 4) *(float *)to = (float)value;
        }
}

/* For rows of a register or more. The last register overlaps the one before. */
ALWAYS_INLINE void copy_rows(const struct copy *copy, struct form form) {
    const int64_t count = (int64_t)sizeof(vector) / form.to;
    const int64_t last = copy->columns - count;
    for (int64_t r = 0; r < copy->rows; r++) {
        const char *from = source_at(copy, form, r, 0);
        char *to = target_at(copy, form, r, 0);
        for (int64_t c = 0; c < last; c += count)
            copy_register(copy, form, from + c * form.from, to + c * form.to);
        copy_register(copy, form, from + last * form.from, to + last * form.to);
    }
}

/* Rows are contiguous in `from` and columns in `to`, and there is a square or more. The last ones overlap. */
ALWAYS_INLINE void transpose(const struct copy *copy, struct form form) {
    for (int64_t r = 0; r < copy->rows; r += LANES)
        for (int64_t c = 0; c < copy->columns; c += LANES) {
            const int64_t row = r + LANES > copy->rows ? copy->rows - LANES : r;
            const int64_t column = c + LANES > copy->columns ? copy->columns - LANES : c;
            vector square[LANES];
            UNROLL for (int i = 0; i < LANES; i++) square[i] =
                (vector)load(copy, form, source_at(copy, form, row, column + i), LANES);
            vector_transpose(square);
            UNROLL for (int i = 0; i < LANES; i++)
                store(form, target_at(copy, form, row + i, column), (integers)square[i], LANES);
        }
}

/* Rows of three bytes that follow one another, each to a word of its own. The word's last byte means nothing.
 */
ALWAYS_INLINE void spread_triples(const struct copy *copy, struct form form) {
    typedef uint8_t word_bytes __attribute__((vector_size(sizeof(uint32_t))));
    for (int64_t r = 0; r < copy->rows - 1; r++) {
        word_bytes bytes;
        memcpy(&bytes, (const char *)copy->from + 3 * r, sizeof bytes);
        bytes -= (uint8_t)form.zero;
        memcpy((char *)copy->to + 4 * r, &bytes, sizeof bytes);
    }
    struct copy last = *copy;
    last.from = source_at(copy, form, copy->rows - 1, 0);
    last.to = target_at(copy, form, copy->rows - 1, 0);
    last.rows = 1;
    copy_elements(&last, form);
}

ALWAYS_INLINE bool has_triples(const struct copy *copy) {
    return copy->to_type == DTYPE_COPIED_U8 && copy->columns == 3 && copy->from_steps[0] == 3 &&
           copy->from_steps[1] == 1 && copy->to_steps[0] == 4 && copy->to_steps[1] == 1;
}

ALWAYS_INLINE void copy_matrix(const struct copy *given, struct form form) {
    const struct copy copy = *given; /* a copy, which the compiler knows that no store changes */
    if (copy.to_steps[1] == 1 && copy.from_steps[1] == 1 && copy.columns * form.to >= (int64_t)sizeof(vector))
        copy_rows(&copy, form);
    else if (copy.to_steps[1] == 1 && copy.from_steps[0] == 1 && copy.rows >= LANES && copy.columns >= LANES)
        transpose(&copy, form);
    else if (form.to == 1 && has_triples(&copy))
        spread_triples(&copy, form);
    else
        copy_elements(&copy, form);
}

void KERNEL(copy_narrow)(const struct copy *copy, int32_t zero) {
    if (copy->from_type == CONVOY_BF16)
        copy_matrix(copy, (struct form){2, 2, zero});
    else if (copy->to_type == DTYPE_I16)
        copy_matrix(copy, (struct form){1, 2, zero});
    else if (dtype_size(copy->to_type) == 1)
        copy_matrix(copy, (struct form){1, 1, zero});
    else
        copy_matrix(copy, (struct form){1, 4, zero});
}
