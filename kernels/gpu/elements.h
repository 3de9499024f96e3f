/* Elements of the floating types, alone and in runs, and small arithmetic.
 *
 * The option ELEMENT is the type of a kernel's inputs, and decides that of its sums. A `type` that is a
 * literal costs nothing, and any other is the same for the whole grid. */
#ifndef CONVOY_KERNELS_GPU_ELEMENTS_H
#define CONVOY_KERNELS_GPU_ELEMENTS_H

#include "kernels/gpu/arguments.h"
#include "kernels/gpu/device.h"

#if ELEMENT == TYPE_F64
typedef double real;
#define REAL TYPE_F64
#define ELEMENT_BYTES 8
#else
typedef float real;
#define REAL TYPE_F32
#define ELEMENT_BYTES (ELEMENT == TYPE_F32 ? 4 : 2)
#endif

enum { REAL_BYTES = sizeof(real), RUN = CHUNK_BYTES / ELEMENT_BYTES, CHUNK_REALS = CHUNK_BYTES / REAL_BYTES };

DEVICE int least(int a, int b) { return a < b ? a : b; }
DEVICE int most(int a, int b) { return a > b ? a : b; }

DEVICE int divide(int number, struct divisor by) {
    return (int)((high_product((unsigned)number, by.multiplier) + (unsigned)number) >> by.shift);
}

/* Takes the fastest digit off a number. */
DEVICE int take_digit(int *number, struct divisor base) {
    const int rest = divide(*number, base);
    const int digit = *number - rest * base.value;
    *number = rest;
    return digit;
}

DEVICE int type_bytes(int type) { return type == TYPE_F64 ? 8 : type == TYPE_F32 ? 4 : 2; }

DEVICE const char *address_of(const void *tensor, int type, index64 offset) {
    return (const char *)tensor + offset * type_bytes(type);
}

DEVICE const char *element_address(const void *tensor, index64 offset) {
    return address_of(tensor, ELEMENT, offset);
}

DEVICE float word_to_float(unsigned word) {
    float value;
    memcpy(&value, &word, sizeof value);
    return value;
}

DEVICE unsigned word_from_float(float value) {
    unsigned word;
    memcpy(&word, &value, sizeof word);
    return word;
}

#ifndef HAS_MMA
DEVICE unsigned short bf16_from_float(float value) {
    const unsigned word = word_from_float(value);
    return (unsigned short)(value != value ? 0x7FFF : (word + 0x7FFF + (word >> 16 & 1)) >> 16);
}
#endif

DEVICE struct chunk zero_chunk(void) {
    const struct chunk chunk = {{0, 0, 0, 0}};
    return chunk;
}

DEVICE real chunk_get(const struct chunk *chunk, int type, int i) {
    if (type == TYPE_F32) return word_to_float(chunk->words[i]);
    if (type == TYPE_F16) return f16_to_float((unsigned short)(chunk->words[i / 2] >> i % 2 * 16));
    if (type == TYPE_BF16)
        return word_to_float(i % 2 ? chunk->words[i / 2] & ~0xFFFFU : chunk->words[i / 2] << 16);
    double value;
    memcpy(&value, &chunk->words[2 * i], sizeof value);
    return (real)value;
}

/* Rounds to the nearest. The element's bits must be 0. */
DEVICE void chunk_set(struct chunk *chunk, int type, int i, real value) {
    const double wide = value;
    if (type == TYPE_F32) chunk->words[i] = word_from_float((float)value);
    if (type == TYPE_F16) chunk->words[i / 2] |= (unsigned)f16_from_float((float)value) << i % 2 * 16;
    if (type == TYPE_BF16) chunk->words[i / 2] |= (unsigned)bf16_from_float((float)value) << i % 2 * 16;
    if (type == TYPE_F64) memcpy(&chunk->words[2 * i], &wide, sizeof wide);
}

/* Likewise for two, from an even element on. */
DEVICE void chunk_set_pair(struct chunk *chunk, int type, int i, const real *values) {
#ifdef HAS_MMA
    if (type_bytes(type) == 2) {
        chunk->words[i / 2] = halves_from_floats(type == TYPE_BF16, (float)values[0], (float)values[1]);
        return;
    }
#endif
    chunk_set(chunk, type, i, values[0]);
    chunk_set(chunk, type, i + 1, values[1]);
}

/* Copies element `j` of an input's chunk to element `i` of another, whose bits must be 0. */
DEVICE void chunk_move(struct chunk *to, int i, const struct chunk *from, int j) {
    if (ELEMENT_BYTES == 2) to->words[i / 2] |= (from->words[j / 2] >> j % 2 * 16 & 0xFFFF) << i % 2 * 16;
    UNROLL for (int word = 0; word < ELEMENT_BYTES / 4; word++) to->words[i * (ELEMENT_BYTES / 4) + word] =
        from->words[j * (ELEMENT_BYTES / 4) + word];
}

/* Whether a tensor has a literal type. It is false at once for one that never goes with these inputs. */
DEVICE bool has_type(int type, int literal) {
    const bool may_occur =
        literal == ELEMENT || literal == TYPE_F32 || (ELEMENT_BYTES > 2 && literal != TYPE_F64);
    return may_occur && type == literal;
}

DEVICE real load_as(int literal, const void *tensor, index64 offset) {
    const struct chunk chunk = load_global(address_of(tensor, literal, offset), type_bytes(literal), true);
    return chunk_get(&chunk, literal, 0);
}

DEVICE void store_as(int literal, void *tensor, index64 offset, real value) {
    struct chunk chunk = zero_chunk();
    chunk_set(&chunk, literal, 0, value);
    store_global((void *)address_of(tensor, literal, offset), type_bytes(literal), chunk);
}

DEVICE real load_real(int type, const void *tensor, index64 offset) {
    if (has_type(type, TYPE_F16)) return load_as(TYPE_F16, tensor, offset);
    if (has_type(type, TYPE_BF16)) return load_as(TYPE_BF16, tensor, offset);
    return has_type(type, TYPE_F64) ? load_as(TYPE_F64, tensor, offset) : load_as(TYPE_F32, tensor, offset);
}

DEVICE void store_real(int type, void *tensor, index64 offset, real value) {
    if (has_type(type, TYPE_F16))
        store_as(TYPE_F16, tensor, offset, value);
    else if (has_type(type, TYPE_BF16))
        store_as(TYPE_BF16, tensor, offset, value);
    else if (has_type(type, TYPE_F64))
        store_as(TYPE_F64, tensor, offset, value);
    else
        store_as(TYPE_F32, tensor, offset, value);
}

/* Moves a sum into a total, but for what that addition rounds off, with which the next sum then starts. So
 * the total's error does not grow with the number of sums. */
DEVICE void fold(real *total, real *sum) {
    const real before = *total;
    *total += *sum;
    const real rest = *sum - (*total - before);
    *sum = rest * 0 == 0 ? rest : 0;
}

/* Kahan's compensated sum, of any length. Start from zeros. */
struct kahan_sum {
    real total, rest;
};

DEVICE void kahan_add(struct kahan_sum *running, real term) {
    running->rest += term;
    fold(&running->total, &running->rest);
}

/* ---- Runs: as many neighbouring channels as a chunk of the inputs holds ---- */

struct run {
    real values[RUN];
};

/* Where a run lies in a tensor. Only the first `count` elements exist, and there may be none. */
struct place {
    index64 offset, stride;
    int count;
};

DEVICE struct run run_of(real value) {
    struct run run;
    UNROLL for (int i = 0; i < RUN; i++) run.values[i] = value;
    return run;
}

DEVICE struct run widen(struct chunk chunk) {
    struct run run;
    UNROLL for (int i = 0; i < RUN; i++) run.values[i] = chunk_get(&chunk, ELEMENT, i);
    return run;
}

/* Of an input. What does not exist is 0. A vector is whole, contiguous and aligned, or else absent. */
DEVICE struct chunk load_chunk(const void *tensor, struct place place, bool is_vector) {
    if (is_vector) return load_global(element_address(tensor, place.offset), CHUNK_BYTES, place.count > 0);
    struct chunk chunk = zero_chunk();
    UNROLL for (int i = 0; i < RUN; i++) {
        const struct chunk one = load_global(element_address(tensor, place.offset + i * place.stride),
                                             ELEMENT_BYTES, i < place.count);
        chunk_move(&chunk, i, &one, 0);
    }
    return chunk;
}

DEVICE struct run load_run(int type, const void *tensor, struct place place) {
    struct run run = run_of(0);
    UNROLL for (int i = 0; i < RUN; i++) if (i < place.count) run.values[i] =
        load_real(type, tensor, place.offset + i * place.stride);
    return run;
}

DEVICE void store_vector(int literal, void *tensor, index64 offset, const struct run *run) {
    const int count = least(RUN, CHUNK_BYTES / type_bytes(literal));
    UNROLL for (int first = 0; first < RUN; first += count) {
        struct chunk chunk = zero_chunk();
        UNROLL for (int i = 0; i < count; i += 2) chunk_set_pair(&chunk, literal, i, &run->values[first + i]);
        store_global((void *)address_of(tensor, literal, offset + first), count * type_bytes(literal), chunk);
    }
}

DEVICE void store_run(int type, void *tensor, struct place place, bool is_vector, const struct run *run) {
    if (is_vector && type == REAL) {
        store_vector(REAL, tensor, place.offset, run);
    } else if (is_vector && has_type(type, TYPE_F16)) {
        store_vector(TYPE_F16, tensor, place.offset, run);
    } else if (is_vector && has_type(type, TYPE_BF16)) {
        store_vector(TYPE_BF16, tensor, place.offset, run);
    } else {
        UNROLL for (int i = 0; i < RUN; i++) if (i < place.count)
            store_real(type, tensor, place.offset + i * place.stride, run->values[i]);
    }
}

/* In shared memory a run is sums, in chunks that lie `step` bytes apart. */
DEVICE struct run load_shared_run(int from, int step) {
    struct run run;
    UNROLL for (int first = 0; first < RUN; first += CHUNK_REALS) {
        const struct chunk chunk = load_shared(from + first / CHUNK_REALS * step, CHUNK_BYTES);
        memcpy(&run.values[first], &chunk, CHUNK_BYTES);
    }
    return run;
}

DEVICE void store_shared_run(int to, int step, const struct run *run) {
    UNROLL for (int first = 0; first < RUN; first += CHUNK_REALS) {
        struct chunk chunk;
        memcpy(&chunk, &run->values[first], CHUNK_BYTES);
        store_shared(to + first / CHUNK_REALS * step, CHUNK_BYTES, chunk);
    }
}

DEVICE void store_shared_reals(int to, const real *values, int count) {
    struct chunk chunk = zero_chunk();
    UNROLL for (int i = 0; i < count; i++) chunk_set(&chunk, REAL, i, values[i]);
    store_shared(to, count * REAL_BYTES, chunk);
}

DEVICE void add_run(struct run *to, struct run term) {
    UNROLL for (int i = 0; i < RUN; i++) to->values[i] += term.values[i];
}

struct kahan_run {
    struct run total, rest;
};

DEVICE void kahan_add_run(struct kahan_run *running, struct run term) {
    add_run(&running->rest, term);
    UNROLL for (int i = 0; i < RUN; i++) fold(&running->total.values[i], &running->rest.values[i]);
}

/* The sum of the runs of `count` threads that lie `step` apart, in their order, for the first of them. The
 * whole block calls this, and it takes a run of shared memory for each thread. */
DEVICE struct run sum_over_threads(const struct run *own, int threads, int step, int count) {
    store_shared_run(thread_index() * CHUNK_BYTES, threads * CHUNK_BYTES, own);
    barrier();
    struct run sum = run_of(0);
    for (int i = 0; i < count && thread_index() < step; i++)
        add_run(&sum, load_shared_run((thread_index() + i * step) * CHUNK_BYTES, threads * CHUNK_BYTES));
    return sum;
}

#endif
