#include "test/kernels/harness.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_ARRAYS = 32, MAX_OFFSETS = 256 };

extern const struct cpu_kernels cpu_kernels_emulated_avx512;

const struct cpu_kernels *kernels;

static uint64_t seed;

/* Of the case. */
static char description[512];
static struct array arrays[MAX_ARRAYS];
static int array_count;

static bool fails_on(const struct cpu_kernels *set, const struct CMUnitTest *tests, size_t count) {
    kernels = set;
    print_message("%s\n", set->name);
    return _cmocka_run_group_tests(set->name, tests, count, NULL, NULL) != 0;
}

int run_on_every_isa(const struct CMUnitTest *tests, size_t count) {
    bool fails = fails_on(&cpu_kernels_portable, tests, count);
#if HAS_NEON
    fails |= fails_on(&cpu_kernels_neon, tests, count);
#endif
#if HAS_AVX2
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        fails |= fails_on(&cpu_kernels_avx2, tests, count);
#endif
#if HAS_AVX512
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
        fails |= fails_on(&cpu_kernels_avx512, tests, count);
#endif
#if HAS_EMULATED_AVX512
    fails |= fails_on(&cpu_kernels_emulated_avx512, tests, count);
#endif
    return fails;
}

static void forget_case(void) {
    for (; array_count > 0; array_count--) {
        free(arrays[array_count - 1].values);
        guarded_destroy(&arrays[array_count - 1].memory);
    }
    description[0] = '\0';
}

int harness_enter(void **state) {
    (void)state;
    seed = 1;
    return 0;
}

int harness_leave(void **state) {
    (void)state;
    if (description[0]) print_error("The case, on %s: %s\n", kernels->name, description);
    forget_case();
    return 0;
}

void describe(const char *format, ...) {
    const size_t length = strlen(description);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(description + length, sizeof description - length, format, arguments);
    va_end(arguments);
}

static bool are_same(double a, double b) { return a == b || (isnan(a) && isnan(b)); }

void end_case(void) {
    for (const struct array *array = arrays; array < arrays + array_count; array++) {
        if (!guarded_is_intact(&array->memory)) fail_msg("memory beside %s was written", array->name);
        for (int64_t at = 0; array->values && at < array->count; at++)
            if (!are_same(load(array->type, array->data, at), array->values[at]))
                fail_msg("%s[%" PRId64 "] was written, and is no result", array->name, at);
    }
    forget_case();
}

int64_t draw(int64_t low, int64_t high) {
    seed = seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return low + (int64_t)((seed >> 32) * (uint64_t)(high - low + 1) >> 32);
}

double load(enum convoy_dtype type, const void *data, int64_t at) {
    if (type == DTYPE_I16) return ((const int16_t *)data)[at];
    return element_load(type, data, at);
}

static void store(enum convoy_dtype type, void *data, int64_t at, double value) {
    if (type == DTYPE_I16)
        ((int16_t *)data)[at] = (int16_t)value;
    else
        element_store(type, data, at, value);
}

/* Without `values`, nothing checks what it holds. */
static struct array *unwatched(const char *name, enum convoy_dtype type, int64_t count) {
    assert_true(array_count < MAX_ARRAYS);
    const struct guarded memory = guarded_create((size_t)count * dtype_size(type), !one_in(4));
    arrays[array_count] = (struct array){name, type, count, memory.data, NULL, memory};
    return &arrays[array_count++];
}

static struct array *watched(struct array *array) {
    array->values = malloc((size_t)(array->count + 1) * sizeof *array->values);
    assert_non_null(array->values);
    for (int64_t at = 0; at < array->count; at++) array->values[at] = load(array->type, array->data, at);
    return array;
}

struct array *blank(const char *name, enum convoy_dtype type, int64_t count) {
    return watched(unwatched(name, type, count));
}

const void *constant(const char *name, const void *data, size_t size) {
    struct array *array = unwatched(name, CONVOY_U8, (int64_t)size);
    memcpy(array->data, data, size);
    return watched(array)->data;
}

void *scratch(const char *name, size_t size) {
    return memset(unwatched(name, CONVOY_U8, (int64_t)size)->data, 0, size);
}

double take(struct array *array, int64_t at) {
    if (at < 0 || at >= array->count) fail_msg("the test has no %s[%" PRId64 "]", array->name, at);
    return array->values[at] = load(array->type, array->data, at);
}

void put(struct array *array, int64_t at, double value) {
    store(array->type, array->data, at, value);
    take(array, at);
}

double draw_element(enum convoy_dtype type) {
    if (dtype_is_byte(type)) return (double)draw(0, UINT8_MAX) + dtype_least(type);
    if (type == DTYPE_I16 || type == CONVOY_I32 || type == CONVOY_F64)
        return (double)draw(INT16_MIN, INT16_MAX);
    return (double)draw(-8, 8);
}

void fill(struct array *array, int64_t at, int64_t count) {
    for (int64_t i = 0; i < count; i++) put(array, at + i, draw_element(array->type));
}

struct array *noise(const char *name, enum convoy_dtype type, int64_t rows, int64_t columns, int64_t step) {
    struct array *array = blank(name, type, extent(rows, columns, step));
    for (int64_t r = 0; r < rows; r++) fill(array, r * step, columns);
    return array;
}

const ptrdiff_t *shuffled_offsets(const char *name, int64_t count, ptrdiff_t step, ptrdiff_t shift) {
    ptrdiff_t offsets[MAX_OFFSETS] = {0};
    assert_true(count <= MAX_OFFSETS);
    for (int64_t i = 0; i < count; i++) {
        const int64_t other = draw(0, i);
        offsets[i] = offsets[other];
        offsets[other] = i * step + shift;
    }
    return constant(name, offsets, (size_t)count * sizeof *offsets);
}

/* The spans are the last of the list, and short, so that many kernels come to its end. */
struct readahead *draw_readahead(void) {
    if (one_in(2)) return NULL;
    describe(", a readahead");
    struct readahead *list = scratch("the readahead", sizeof *list);
    list->count = MAX_SPANS;
    list->next = MAX_SPANS - (int)draw(0, 3);
    list->bytes_per_product = (float)draw(0, 16) / 4;
    for (int i = list->next; i < list->count; i++) {
        const uintptr_t length = (uintptr_t)draw(1, 500);
        list->spans[i] = (struct span){64, 64 + length, length, 512, draw(0, 2)};
    }
    return list;
}

static double rounded(enum convoy_dtype type, double value) {
    if (type == CONVOY_F16) return f16_widen(f16_narrow(float_rounded_to_odd(value)));
    if (type == CONVOY_BF16) return bf16_widen(bf16_narrow(float_rounded_to_odd(value)));
    return dtype_is_integer(type) ? integer_narrow(type, value) : type == CONVOY_F32 ? (float)value : value;
}

void expect_within(struct array *array, int64_t at, struct interval due) {
    const double value = take(array, at);
    const double low = rounded(array->type, due.low);
    const double high = rounded(array->type, due.high);
    if (!are_same(value, low) && !(value >= low && value <= high))
        fail_msg("%s[%" PRId64 "] is %.17g, not from %.17g to %.17g", array->name, at, value, low, high);
}
