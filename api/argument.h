/* Pointers, sized structs and their fields, as they cross the API. `name` is what an error calls the
 * argument. */
#ifndef CONVOY_API_ARGUMENT_H
#define CONVOY_API_ARGUMENT_H

#include <convoy_graph.h>
#include <convoy_group.h>

#include <convoy_ranks.h>
#include <stdbool.h>

#include "base/error.h"

static inline convoy_status fail_null(const char *name) { return FAIL(CONVOY_INVALID, "%s is null", name); }

/* For a field that says yes or no. CONVOY_OFF is not zero, so it would say yes. Other values stay free for
 * later use. */
static inline convoy_status check_truth(const char *name, int32_t value) {
    if (value == 0 || value == 1) return CONVOY_OK;
    return FAIL(CONVOY_INVALID, "%s is %d, but must be 0 or 1%s", name, value,
                value == CONVOY_OFF ? "; it is no convoy_switch" : "");
}

/* For an index among so many things of a plan's. */
static inline convoy_status check_index(size_t index, size_t count, const char *things) {
    if (index < count) return CONVOY_OK;
    return FAIL(CONVOY_INVALID, "index is %zu, but the plan has %zu %s", index, count, things);
}

/* For the zero points among a run's arguments. */
convoy_status zero_points_check(const convoy_problem *layer, int32_t x_zero, int32_t y_zero, bool has_w_zero);

/* A struct's size in the first release, below which a caller's is an error, and in this version. */
struct sizes {
    size_t least, own;
};

#define END_OF(type, field) (offsetof(type, field) + sizeof(((type *)NULL)->field))

/* Where each struct ended in its first release. No row changes when a struct grows. */
/* clang-format off */
#define LEAST_SIZE(object) \
    _Generic((object), \
        convoy_problem: END_OF(convoy_problem, leaky_slope), \
        convoy_context_options: END_OF(convoy_context_options, reserved), \
        convoy_counters: END_OF(convoy_counters, plan_cache_hits), \
        convoy_plan_options: END_OF(convoy_plan_options, allow_tf32), \
        convoy_args: END_OF(convoy_args, w_zero), \
        convoy_node: END_OF(convoy_node, epsilon), \
        convoy_tensor: END_OF(convoy_tensor, strides), \
        convoy_graph_args: END_OF(convoy_graph_args, seconds), \
        convoy_step: END_OF(convoy_step, convolutions), \
        convoy_group_options: END_OF(convoy_group_options, streams), \
        convoy_group_args: END_OF(convoy_group_args, y_zero), \
        convoy_traffic: END_OF(convoy_traffic, nccl_sums), \
        convoy_ranks_options: END_OF(convoy_ranks_options, timeout_seconds), \
        convoy_values: END_OF(convoy_values, on_device), \
        convoy_transport: END_OF(convoy_transport, test), \
        convoy_candidate: END_OF(convoy_candidate, reserved), \
        convoy_decline: END_OF(convoy_decline, reason))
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
