/* The module's functions for convoy_graph.h. */
#ifndef CONVOY_PYTHON_GRAPHS_H
#define CONVOY_PYTHON_GRAPHS_H

#include <Python.h>

PyObject *graph_check_node(PyObject *module, PyObject *arguments, PyObject *keywords);
PyObject *graph_create(PyObject *module, PyObject *context);
PyObject *graph_add(PyObject *module, PyObject *arguments, PyObject *keywords);
PyObject *graph_finish(PyObject *module, PyObject *arguments);
PyObject *graph_set_constant(PyObject *module, PyObject *arguments);
PyObject *graph_plan_create(PyObject *module, PyObject *arguments, PyObject *keywords);
PyObject *graph_plan_steps(PyObject *module, PyObject *plan);
PyObject *graph_plan_run(PyObject *module, PyObject *arguments);

#endif
