/* The kernels that a GPU plan needs, and their launches. */
#ifndef CONVOY_SOLVERS_GPU_ENGINE_KERNEL_H
#define CONVOY_SOLVERS_GPU_ENGINE_KERNEL_H

#include "base/error.h"
#include "context/context.h"
#include "kernels/gpu/arguments.h"
#include "solvers/gpu/engine/machine.h"

enum { MAX_KERNELS = 10, OPTIONS_CAPACITY = 320 };

/* The most that a kernel counts in an int, which leaves it room to round up and to look ahead. */
#define MAX_COUNT (INT64_C(1) << 30)

/* Declares a file of kernels/gpu/, as `name`_source. */
#define KERNEL_SOURCE(name) KERNEL_SOURCE_FOR(name, false, 0)
#define KERNEL_SOURCE_FOR(name, one_architecture, registers) \
    extern const char gpu_##name##_source[]; \
    static const struct gpu_source name##_source = {#name ".c", #name, gpu_##name##_source, \
                                                    one_architecture, registers}

struct kernel {
    const struct gpu_source *source;
    char options[OPTIONS_CAPACITY];
    const struct gemm_shape *exact_shape; /* in the plan; null for a build that serves all shapes */
    int cluster;                          /* as in a gpu_grid */
    const struct gpu_kernel *loaded;
};

struct kernels {
    struct kernel items[MAX_KERNELS];
    int count;
};

/* Whether one build serves both. */
bool kernels_are_alike(const struct kernel *a, const struct kernel *b);

/* Lists a build, unless it is listed already. Nothing is compiled before kernels_load. */
struct kernel *kernels_add(struct kernels *kernels, const struct gpu_source *source, const char *format, ...)
    PRINTF_LIKE(3);

/* All of a build's options as a new string, or null if memory ran out. */
char *kernel_options(const struct kernel *kernel);

convoy_status kernel_load(struct kernel *kernel, const struct context *context);
convoy_status kernels_load(struct kernels *kernels, const struct context *context);

struct launch {
    const struct kernel *kernel;
    int64_t blocks;
    int threads;
    size_t shared_bytes;
    double seconds; /* an estimate */
};

void launch_run(const struct launch *launch, struct gpu_stream *stream, const void *arguments, size_t size);

/* Null, or why there cannot be so many blocks. */
const char *grid_unsuited(const struct gpu *gpu, int64_t blocks);

/* For a value from 0 to 2^31 - 1. Dividing by 0 gives a number that means nothing. */
struct divisor divisor_of(int64_t value);

/* The least shift for which 2^shift is no less than the value. */
int shift_for(int64_t value);

#endif
