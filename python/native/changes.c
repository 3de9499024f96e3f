#include "python/native/changes.h"

#include <stdbool.h>
#include <string.h>

enum { AHEAD = 16 }; /* dicts, which the model's last call has pushed out of the cache */

PyObject *holds_bytes(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *address = NULL;
    PyObject *bytes = NULL;
    /* Not "y#": built with the headers of Python 3.13 or later, that fails on earlier ones. */
    if (!PyArg_ParseTuple(arguments, "OS", &address, &bytes)) return NULL;
    const char *expected = PyBytes_AsString(bytes);
    const Py_ssize_t size = PyBytes_Size(bytes);
    const void *memory = PyLong_AsVoidPtr(address);
    if (PyErr_Occurred()) return NULL;
    return PyBool_FromLong(size == 0 || (memory && memcmp(memory, expected, (size_t)size) == 0));
}

static bool dict_holds(PyObject *dict, PyObject *items) {
    if (!items || 2 * PyDict_Size(dict) != PyTuple_Size(items)) return false;
    PyObject *key = NULL, *value = NULL;
    for (Py_ssize_t position = 0, i = 0; PyDict_Next(dict, &position, &key, &value); i += 2)
        if (key != PyTuple_GetItem(items, i) || value != PyTuple_GetItem(items, i + 1)) return false;
    return true;
}

PyObject *holds_items(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *dicts = NULL, *items = NULL;
    if (!PyArg_ParseTuple(arguments, "O!O!", &PyTuple_Type, &dicts, &PyTuple_Type, &items)) return NULL;
    const Py_ssize_t count = PyTuple_Size(dicts);
    bool holds = true;
    for (Py_ssize_t i = 0; holds && i < count; i++) {
        if (i + AHEAD < count) __builtin_prefetch(PyTuple_GetItem(dicts, i + AHEAD));
        holds = dict_holds(PyTuple_GetItem(dicts, i), PyTuple_GetItem(items, i));
    }
    return PyErr_Occurred() ? NULL : PyBool_FromLong(holds);
}
