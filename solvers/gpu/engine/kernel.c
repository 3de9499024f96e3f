#include "solvers/gpu/engine/kernel.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "base/text/append.h"

bool kernels_are_alike(const struct kernel *a, const struct kernel *b) {
    return a->source->text == b->source->text && !a->exact_shape && !b->exact_shape &&
           strcmp(a->options, b->options) == 0;
}

struct kernel *kernels_add(struct kernels *kernels, const struct gpu_source *source, const char *format,
                           ...) {
    struct kernel wanted = {.source = source};
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(wanted.options, sizeof wanted.options, format, arguments);
    va_end(arguments);
    for (struct kernel *each = kernels->items; each < kernels->items + kernels->count; each++)
        if (kernels_are_alike(each, &wanted)) return each;
    assert(kernels->count < MAX_KERNELS);
    kernels->items[kernels->count] = wanted;
    return &kernels->items[kernels->count++];
}

char *kernel_options(const struct kernel *kernel) {
    if (!kernel->exact_shape) return memory_format("%s", kernel->options);
    unsigned words[sizeof *kernel->exact_shape / sizeof(unsigned)];
    char text[COUNT_OF(words) * sizeof "4294967295,"] = "";
    memcpy(words, kernel->exact_shape, sizeof words);
    for (size_t i = 0; i < COUNT_OF(words); i++) APPEND(text, "%u,", words[i]);
    return memory_format("%s -DEXACT_SHAPE=%s", kernel->options, text);
}

convoy_status kernel_load(struct kernel *kernel, const struct context *context) {
    if (kernel->loaded) return CONVOY_OK;
    char *options = kernel_options(kernel);
    const convoy_status status =
        options ? gpu_kernel_load(context, kernel->source, options, &kernel->loaded) : CONVOY_OUT_OF_MEMORY;
    memory_free(options);
    return status;
}

convoy_status kernels_load(struct kernels *kernels, const struct context *context) {
    convoy_status status = CONVOY_OK;
    for (int i = 0; i < kernels->count && status == CONVOY_OK; i++)
        status = kernel_load(&kernels->items[i], context);
    return status;
}

void launch_run(const struct launch *launch, struct gpu_stream *stream, const void *arguments, size_t size) {
    gpu_launch(
        stream, launch->kernel->loaded,
        (struct gpu_grid){{launch->blocks}, launch->threads, launch->shared_bytes, launch->kernel->cluster},
        arguments, size);
}

const char *grid_unsuited(const struct gpu *gpu, int64_t blocks) {
    return blocks > min64(gpu->max_grid[0], INT32_MAX) ? "the grid would be too large" : NULL;
}

int shift_for(int64_t value) {
    int shift = 0;
    while (INT64_C(1) << shift < value) shift++;
    return shift;
}

struct divisor divisor_of(int64_t value) {
    if (value == 0) return (struct divisor){0, 0, 0};
    const int shift = shift_for(value);
    const uint64_t excess = (UINT64_C(1) << shift) - (uint64_t)value;
    return (struct divisor){(int)value, (unsigned)((excess << 32) / (uint64_t)value + 1), (unsigned)shift};
}
