#include "python/native/hooks.h"

#include <stdatomic.h>

struct region {
    convoy_task task;
    void *task_data;
    int32_t count;
    atomic_int next;
};

/* A runtime may start fewer threads than it was asked for, so no task belongs to a thread. */
static void take_tasks(void *data) {
    struct region *region = data;
    for (int32_t index; (index = atomic_fetch_add(&region->next, 1)) < region->count;)
        region->task(region->task_data, index);
}

/* The region always has the framework's size: libgomp ends the threads that a smaller one leaves out. */
static void parallel_for(void *data, int32_t count, convoy_task task, void *task_data) {
    const struct hooks *hooks = data;
    struct region region = {.task = task, .task_data = task_data, .count = count};
    hooks->parallel(take_tasks, &region, hooks->threads, 0);
}

static void *allocate(void *allocator, size_t bytes, void *stream) {
    const PyGILState_STATE state = PyGILState_Ensure();
    PyObject *address = PyObject_CallMethod(allocator, "allocate", "KK", (unsigned long long)bytes,
                                            (unsigned long long)(uintptr_t)stream);
    void *memory = address ? PyLong_AsVoidPtr(address) : NULL;
    if (PyErr_Occurred()) PyErr_WriteUnraisable(allocator);
    Py_XDECREF(address);
    PyGILState_Release(state);
    return memory;
}

static void release(void *allocator, void *memory, void *stream) {
    (void)stream;
    const PyGILState_STATE state = PyGILState_Ensure();
    PyObject *result = PyObject_CallMethod(allocator, "release", "K", (unsigned long long)(uintptr_t)memory);
    if (!result) PyErr_WriteUnraisable(allocator);
    Py_XDECREF(result);
    PyGILState_Release(state);
}

void hooks_install(struct hooks *hooks, convoy_context_options *options) {
    if (hooks->parallel) {
        hooks->threads = (unsigned)options->threads;
        options->parallel_for = parallel_for;
        options->parallel_for_data = hooks;
    }
    if (hooks->allocator != Py_None) {
        options->allocate = allocate;
        options->release = release;
        options->allocator_data = hooks->allocator;
    }
}
