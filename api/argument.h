/* Pointers and sized structs, as they cross the API. `name` is what an error calls the argument. */
#ifndef CONVOY_API_ARGUMENT_H
#define CONVOY_API_ARGUMENT_H

#include "base/error.h"

static inline convoy_status fail_null(const char *name) { return FAIL(CONVOY_INVALID, "%s is null", name); }

/* Copies a caller's struct into one of this version's `size`. Fields that an older caller lacks become zero,
 * and those of a newer caller that this version lacks must be zero. */
convoy_status sized_read(const char *name, const void *given, void *copy, size_t size);

/* Likewise, but null gives all zeros. */
convoy_status sized_read_options(const void *given, void *copy, size_t size);

/* Fills a caller's struct from one of this version's `size`, keeping its `size` field. Fields that this
 * version lacks become zero. */
convoy_status sized_write(const char *name, void *given, const void *result, size_t size);

#endif
