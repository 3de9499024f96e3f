/* Fills the API's structs from Python's keyword arguments, which are named as the fields are. */
#ifndef CONVOY_PYTHON_FIELDS_H
#define CONVOY_PYTHON_FIELDS_H

#include <Python.h>

#include <convoy_graph.h>
#include <stdbool.h>

struct field {
    const char *name;
    enum { INT32, INT64, SIZE, REAL, TEXT, ADDRESS, INT64_ARRAY, REAL_ARRAY } kind;
    size_t offset, size;
};

/* Of convoy_problem, convoy_context_options, convoy_plan_options and convoy_args. */
extern const struct field problem_fields[], context_fields[], plan_fields[], args_fields[];

/* Of convoy_node, but for its inputs, and of convoy_tensor. */
extern const struct field node_fields[], tensor_fields[];

/* `keywords` is a dict, or null for none. A pointer is given as an address, an array as a sequence, and None
 * leaves a field as it is. Strings live as long as the dict. A failure sets Python's exception. */
bool read_fields(PyObject *keywords, const struct field *fields, void *result);

#endif
