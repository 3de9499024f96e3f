/* What the libFuzzer targets share. They run in a sandbox, and a failed assertion of cmocka aborts. */
#ifndef CONVOY_TEST_FUZZ_FUZZ_H
#define CONVOY_TEST_FUZZ_FUZZ_H

#include "test/support/fixtures.h"

/* The bytes that are left. After the last come zeros. */
struct input {
    const uint8_t *data;
    size_t size;
};

/* Each target defines this. */
void fuzz_one(struct input *input);

/* From 0 to `count` - 1, which is at most 255. */
int take_choice(struct input *input, int count);

uint64_t take_bytes(struct input *input, int count);

/* Mostly `least` or a little more, often a neighbour of a power of two of either sign, and else anything. */
int64_t take_number(struct input *input, int64_t least);

/* Puts all that is left into a file, and gives its path. */
const char *take_file(struct input *input);

/* Caps on the instruction set, which between them give every family of kernels that the machine runs. */
enum { FUZZ_ISAS = 3 };

/* Plans for three threads but uses one, so that an input always takes the same path. It times nothing,
 * compiles nothing and caches no plan. Each has its own find-db, and lasts as long as the process. */
convoy_context *fuzz_context(int isa);

#endif
