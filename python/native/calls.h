/* What the module's functions share: errors, and converters for PyArg_ParseTuple. */
#ifndef CONVOY_PYTHON_CALLS_H
#define CONVOY_PYTHON_CALLS_H

#include "python/native/hooks.h"

#define CONTEXT_CAPSULE "convoy_context"

struct context {
    convoy_context *handle;
    struct hooks hooks;
};

/* Both give null for an error. */
PyObject *raise_error(convoy_status status);
PyObject *none_or_error(convoy_status status);

int as_context(PyObject *capsule, void *handle);
int as_address(PyObject *number, void *address);

#endif
