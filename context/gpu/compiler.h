/* A vendor's run-time compiler, which needs neither a driver nor a device. */
#ifndef CONVOY_CONTEXT_GPU_COMPILER_H
#define CONVOY_CONTEXT_GPU_COMPILER_H

#include "context/gpu/vendors/vendor.h"

enum { MAX_TARGETS = 64 };

struct gpu_compiler {
    const struct vendor *vendor;
    struct library library;
    struct compiler_functions call;
    int major, minor;
    int targets[MAX_TARGETS], target_count; /* capabilities, in rising order; none if it does not say */
    char identity[640];                     /* its name, version, file and language */
};

/* If there is none, the library's text says why. */
bool gpu_compiler_open(struct gpu_compiler *compiler, const struct vendor *vendor,
                       struct library_query query);

bool gpu_compiler_builds_for(const struct gpu_compiler *compiler, int capability);

/* The caller frees both pointers, even after a failure. */
struct gpu_binary {
    char *bytes;
    size_t size;
    char *log;
};

/* CONVOY_UNSUPPORTED comes with the compiler's first error. Thread-safe. */
convoy_status gpu_compile(const struct gpu_compiler *compiler, const struct gpu_source *source,
                          const char *options, const char *architecture, struct gpu_binary *binary);

#endif
