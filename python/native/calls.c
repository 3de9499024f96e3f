#include "python/native/calls.h"

PyObject *raise_error(convoy_status status) {
    /* A message may quote bytes of the environment, or end within a character. */
    const char *text = convoy_last_error();
    PyObject *message = PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace");
    PyObject *errors = message ? PyImport_ImportModule("convoy._errors") : NULL;
    PyObject *type = errors ? PyObject_CallMethod(errors, "error_for", "i", (int)status) : NULL;
    if (type) PyErr_SetObject(type, message);
    Py_XDECREF(type);
    Py_XDECREF(errors);
    Py_XDECREF(message);
    return NULL;
}

PyObject *none_or_error(convoy_status status) {
    return status == CONVOY_OK ? Py_NewRef(Py_None) : raise_error(status);
}

int as_context(PyObject *capsule, void *handle) {
    const struct context *context = PyCapsule_GetPointer(capsule, CONTEXT_CAPSULE);
    if (context) *(convoy_context **)handle = context->handle;
    return context != NULL;
}

int as_address(PyObject *number, void *address) {
    *(void **)address = PyLong_AsVoidPtr(number);
    return !PyErr_Occurred();
}
