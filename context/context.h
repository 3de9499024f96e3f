/* The execution context: a device, its threads, and the flags that solvers answer to.
 *
 * A context is a plain value. Find sets flags on a copy that lasts one call; all copies share what the
 * pointers lead to, which only context_close frees. */
#ifndef CONVOY_CONTEXT_CONTEXT_H
#define CONVOY_CONTEXT_CONTEXT_H

#include <stdatomic.h>
#include <stdbool.h>

#include "base/log.h"
#include "context/backend.h"
#include "context/cpu.h"
#include "context/gpu.h"
#include "context/team.h"

struct flags {
    bool skip_slow_narrow_solvers, dynamic_solvers_only, deterministic, allow_winograd, allow_tf32;
    bool general_kernels_only; /* find's own: compile only kernels that suit many layers */
};

/* CONVOY_NCCL. */
enum nccl_demand { NCCL_IF_FOUND, NCCL_NEVER, NCCL_REQUIRED, NCCL_REQUIRED_WITH_OFI };

/* As convoy_counters describes them. */
struct counters {
    atomic_uint_fast64_t searches, timed, compiles, db_hits, plan_cache_hits, neighbour_hits;
    atomic_uint_fast64_t loading_nanoseconds; /* spent on compiling kernels and opening libraries */
};

struct context {
    struct flags flags;
    struct device device;
    struct cpu cpu;
    struct gpu gpu;
    enum nccl_demand nccl;
    int threads;
    convoy_parallel_for parallel_for; /* null for OpenMP */
    void *parallel_for_data;
    bool is_one_worker; /* in a copy that plans what a single worker will run */
    struct log log;
    char *cache_dir; /* null if neither the options nor the environment lead to one */
    struct counters *counters;
    struct kernel_cache *kernel_cache;
    struct compiler *compiler;
};

/* Reads the options, which have this version's size, and the environment. Starts no process, and opens no
 * file but a GPU's libraries. */
convoy_status context_open(const convoy_context_options *options, struct context *context);
void context_close(struct context *context);

/* Applies an enum convoy_switch to a flag. `name` is for the error. */
convoy_status flag_override(bool *flag, int32_t value, const char *name);

/* All of the context's threads. */
struct team context_team(const struct context *context);

/* The number of threads that solvers shape their work and their estimates for. Under `deterministic` it is a
 * constant, so that neither the choice of solver nor the order of a sum depends on the machine's. */
int context_planning_threads(const struct context *context);

#endif
