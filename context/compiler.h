/* The system's C compiler, and the CPU kernels that it builds into the kernel cache. All of it is
 * thread-safe, and no lock is held, so a fork at any moment leaves the child a working compiler. */
#ifndef CONVOY_CONTEXT_COMPILER_H
#define CONVOY_CONTEXT_COMPILER_H

#include "context/context.h"

struct compiler;

/* Looks for CONVOY_CC, or else for cc, gcc and clang on PATH. Finding none is no error. Starts no process. */
convoy_status compiler_create(struct compiler **compiler);

/* Null is fine. */
void compiler_destroy(struct compiler *compiler);

/* Null if none was found. */
const char *compiler_path(const struct context *context);

/* Null, or a constant string that says why nothing can be compiled: there is no compiler, or it has failed
 * once for this context. */
const char *compiler_absence(const struct context *context);

/* Runs the compiler, which must have been found, and gives the first line that it prints of its version. */
convoy_status compiler_version(const struct context *context, char *text, size_t capacity);

/* Loaded code. All zeros is an empty module. */
struct module {
    void *library;
    void (*function)(void); /* to be cast to its real type */
};

/* Loads the function `name` of a C source that includes no header, built for the context's instruction set.
 * Compiles only if the kernel cache lacks it. CONVOY_UNSUPPORTED comes with the compiler's first line. */
convoy_status compiler_load(const struct context *context, const char *source, const char *name,
                            struct module *module);

/* Leaves the module empty. It may be so already, and may have outlived its context. */
void module_unload(struct module *module);

#endif
