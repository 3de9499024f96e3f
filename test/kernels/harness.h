/* What the tests of the microkernels share. A *case* is one call or a few: it describes itself, makes its
 * operands, calls the kernel, says what it expects of each result, and ends. Every operand lies against a
 * page that faults, and whatever a case has not put in it is NaN. */
#ifndef CONVOY_TEST_KERNELS_HARNESS_H
#define CONVOY_TEST_KERNELS_HARNESS_H

#include "base/arithmetic.h"
#include "base/element.h"
#include "kernels/cpu/kernels.h"
#include "test/support/guarded.h"
#include "test/support/sandbox.h"

/* The instruction set under test. */
extern const struct cpu_kernels *kernels;

/* Runs the tests on each that this processor has, and on the emulated AVX-512. Returns an exit status. */
int run_on_every_isa(const struct CMUnitTest *tests, size_t count);

/* Every test starts from the same seed, and one that fails or faults prints the case that it was in. */
#define KERNEL_TEST(test) cmocka_unit_test_setup_teardown(test, harness_enter, harness_leave)
int harness_enter(void **state);
int harness_leave(void **state);

/* Adds to the description of the case. */
__attribute__((format(printf, 1, 2))) void describe(const char *format, ...);

/* Fails if anything was written of which nothing was expected, and frees the operands. */
void end_case(void);

int64_t draw(int64_t low, int64_t high);
static inline bool one_in(int64_t count) { return draw(1, count) == 1; }

/* A step for rows of some length, which half of the time leaves a gap. */
static inline int64_t draw_step(int64_t length) { return length + (one_in(2) ? 0 : draw(1, 3)); }

/* A count that ends with a third vector at most. */
static inline int64_t past_two_vectors(void) { return 2 * kernels->lanes + 1; }

struct array {
    const char *name;
    enum convoy_dtype type;
    int64_t count;
    void *data;
    double *values; /* as they were put, whatever a kernel has done since, or as they were last taken */
    struct guarded memory;
};

/* The elements from the first of a matrix to its last. */
static inline int64_t extent(int64_t rows, int64_t columns, int64_t step) {
    return rows > 0 ? (rows - 1) * step + columns : 0;
}

struct array *blank(const char *name, enum convoy_dtype type, int64_t count);

/* Rounds the value to the array's type. */
void put(struct array *array, int64_t at, double value);

/* An integer type gets its whole range, but for i32. The others get whole numbers so small that sums of their
 * products are exact in any order, though those of f64 would not be in f32. */
double draw_element(enum convoy_dtype type);
void fill(struct array *array, int64_t at, int64_t count);
struct array *noise(const char *name, enum convoy_dtype type, int64_t rows, int64_t columns, int64_t step);

/* For an array that may be null. */
static inline void *data_of(const struct array *array) { return array ? array->data : NULL; }
static inline double value_or(const struct array *array, int64_t at, double otherwise) {
    return array ? array->values[at] : otherwise;
}

/* A copy that must not change, and zeros that may. */
const void *constant(const char *name, const void *data, size_t size);
void *scratch(const char *name, size_t size);

/* The multiples of `step` from the 0th to the (count - 1)th, plus `shift`, in any order. */
const ptrdiff_t *shuffled_offsets(const char *name, int64_t count, ptrdiff_t step, ptrdiff_t shift);

/* Null, or a list of addresses that cannot be read. */
struct readahead *draw_readahead(void);

/* An element of any type that a kernel has. */
double load(enum convoy_dtype type, const void *data, int64_t at);

/* Allows a kernel to have written an element, and returns it. */
double take(struct array *array, int64_t at);

struct interval {
    double low, high;
};

static inline struct interval around(double value, double error) {
    return (struct interval){value - error, value + error};
}

/* Take an element, and fail unless it is what rounding a due value to its type gives. */
void expect_within(struct array *array, int64_t at, struct interval due);
static inline void expect(struct array *array, int64_t at, double due) {
    expect_within(array, at, (struct interval){due, due});
}

#endif
