#include "python/native/dlpack.h"

#include <stdbool.h>

/* DLTensor, with which the unversioned DLManagedTensor begins. */
struct tensor {
    void *data;
    int32_t device_type, device_index;
    int32_t rank;
    uint8_t type_code, bits;
    uint16_t lanes;
    const int64_t *shape, *strides;
    uint64_t byte_offset;
};

/* DLManagedTensorVersioned. All but the version may move in another major one. */
struct versioned_tensor {
    uint32_t major, minor;
    void *manager;
    void (*deleter)(struct versioned_tensor *self);
    uint64_t flags;
    struct tensor tensor;
};

enum { MAJOR_VERSION = 1, IS_READ_ONLY = 1, IS_COPY = 2 };

static PyObject *tuple_or_none(const int64_t *numbers, int32_t count) {
    if (!numbers && count > 0) Py_RETURN_NONE;
    PyObject *tuple = PyTuple_New(count);
    for (int32_t i = 0; tuple && i < count; i++) {
        PyObject *number = PyLong_FromLongLong(numbers[i]);
        if (!number || PyTuple_SetItem(tuple, i, number) != 0) Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *describe(const struct tensor *tensor, bool is_writable) {
    const unsigned long long address = (uintptr_t)tensor->data + tensor->byte_offset;
    return Py_BuildValue("KNN(iii)N", address, tuple_or_none(tensor->shape, tensor->rank),
                         tuple_or_none(tensor->strides, tensor->rank), tensor->type_code, tensor->bits,
                         tensor->lanes, PyBool_FromLong(is_writable));
}

PyObject *dlpack_describe(PyObject *module, PyObject *capsule) {
    (void)module;
    if (PyCapsule_IsValid(capsule, "dltensor"))
        return describe(PyCapsule_GetPointer(capsule, "dltensor"), true);
    if (!PyCapsule_IsValid(capsule, "dltensor_versioned"))
        return PyErr_Format(PyExc_TypeError, "__dlpack__ gave %R, which is not an unused DLPack capsule",
                            capsule);
    const struct versioned_tensor *versioned = PyCapsule_GetPointer(capsule, "dltensor_versioned");
    if (versioned->major != MAJOR_VERSION)
        return PyErr_Format(PyExc_BufferError, "__dlpack__ gave version %u of DLPack, but %d was asked for",
                            (unsigned)versioned->major, MAJOR_VERSION);
    return describe(&versioned->tensor, !(versioned->flags & (IS_READ_ONLY | IS_COPY)));
}
