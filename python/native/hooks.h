/* Gives a context a framework's threads and its GPU allocator. */
#ifndef CONVOY_PYTHON_HOOKS_H
#define CONVOY_PYTHON_HOOKS_H

#include <Python.h>

#include <convoy.h>

/* GOMP_parallel, which GCC's, LLVM's and Intel's OpenMP runtimes all export. */
typedef void (*openmp_parallel)(void (*body)(void *data), void *data, unsigned threads, unsigned flags);

struct hooks {
    openmp_parallel parallel; /* null for the runtime that Convoy is linked with */
    unsigned threads;
    PyObject *allocator; /* None for the driver's, or has allocate(bytes, stream) and release(address) */
};

/* Points the options at the hooks, which must then outlive the context and its plans. */
void hooks_install(struct hooks *hooks, convoy_context_options *options);

#endif
