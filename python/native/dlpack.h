/* Reads the capsules that __dlpack__ returns. */
#ifndef CONVOY_PYTHON_DLPACK_H
#define CONVOY_PYTHON_DLPACK_H

#include <Python.h>

/* Gives (address, shape, strides or None, (type code, bits, lanes), is writable). The capsule is not
 * consumed: the memory stays valid while the caller holds it, and its producer releases it afterwards. */
PyObject *dlpack_describe(PyObject *module, PyObject *capsule);

#endif
