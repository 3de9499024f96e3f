/* Fills the API's structs from Python's keyword arguments, which are named as the fields are. */
#ifndef CONVOY_PYTHON_FIELDS_H
#define CONVOY_PYTHON_FIELDS_H

#include <Python.h>

#include <convoy.h>
#include <stdbool.h>

/* `keywords` is a dict, or null for none. A pointer is given as an address, an array as a sequence, and None
 * is zero. Strings live as long as the dict. A failure sets Python's exception. */
bool read_problem(PyObject *keywords, convoy_problem *problem);
bool read_context_options(PyObject *keywords, convoy_context_options *options);
bool read_plan_options(PyObject *keywords, convoy_plan_options *options);
bool read_args(PyObject *keywords, convoy_args *args);

#endif
