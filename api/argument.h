/* Pointers and sized structs, as they cross the API. `name` is what an error calls the argument. */
#ifndef CONVOY_API_ARGUMENT_H
#define CONVOY_API_ARGUMENT_H

#include <convoy_group.h>

#include <convoy_ranks.h>

#include "base/error.h"

static inline convoy_status fail_null(const char *name) { return FAIL(CONVOY_INVALID, "%s is null", name); }

/* A struct's size in the first release, below which a caller's is an error, and in this version. */
struct sizes {
    size_t least, own;
};

/* Until there is a release, the least is the whole struct. A struct that grows after one gets the offset of
 * its first new field here. */
/* clang-format off */
#define LEAST_SIZE(object) \
    _Generic((object), \
        convoy_problem: sizeof(convoy_problem), \
        convoy_context_options: sizeof(convoy_context_options), \
        convoy_counters: sizeof(convoy_counters), \
        convoy_plan_options: sizeof(convoy_plan_options), \
        convoy_args: sizeof(convoy_args), \
        convoy_group_options: sizeof(convoy_group_options), \
        convoy_group_args: sizeof(convoy_group_args), \
        convoy_traffic: sizeof(convoy_traffic), \
        convoy_ranks_options: sizeof(convoy_ranks_options), \
        convoy_values: sizeof(convoy_values), \
        convoy_transport: sizeof(convoy_transport), \
        convoy_candidate: sizeof(convoy_candidate), \
        convoy_decline: sizeof(convoy_decline))
/* clang-format on */

#define SIZES_OF(object) ((struct sizes){LEAST_SIZE(object), sizeof(object)})

/* Copies a caller's struct into one of this version's size. Fields that an older caller lacks become zero,
 * and those of a newer caller that this version lacks must be zero. */
convoy_status sized_read(const char *name, const void *given, void *copy, struct sizes sizes);

/* Likewise, but null gives all zeros. */
convoy_status sized_read_options(const void *given, void *copy, struct sizes sizes);

/* Fills a caller's struct from one of this version's size, keeping its `size` field. Fields that this
 * version lacks become zero. */
convoy_status sized_write(const char *name, void *given, const void *result, struct sizes sizes);

#endif
