#include "python/native/fields.h"

/* The kind comes from the header, so the two cannot disagree. */
/* clang-format off */
#define KIND_OF(member) _Generic((member), \
    int32_t: INT32, int64_t: INT64, size_t: SIZE, double: REAL, const char *: TEXT, \
    void *: ADDRESS, const void *: ADDRESS, int64_t *: INT64_ARRAY, double *: REAL_ARRAY)
#define FIELD(type, name) {#name, KIND_OF(((type *)0)->name), offsetof(type, name), sizeof(((type *)0)->name)}
#define PROBLEM(name) FIELD(convoy_problem, name)
#define CONTEXT(name) FIELD(convoy_context_options, name)
#define PLAN(name) FIELD(convoy_plan_options, name)
#define ARG(name) FIELD(convoy_args, name)
#define NODE(name) FIELD(convoy_node, name)
#define TENSOR(name) FIELD(convoy_tensor, name)

const struct field problem_fields[] = {
    PROBLEM(pass), PROBLEM(dtype), PROBLEM(spatial_rank), PROBLEM(transposed), PROBLEM(batch),
    PROBLEM(in_channels), PROBLEM(out_channels), PROBLEM(groups), PROBLEM(in_size), PROBLEM(filter_size),
    PROBLEM(stride), PROBLEM(dilation), PROBLEM(pad_begin), PROBLEM(pad_end), PROBLEM(output_padding),
    PROBLEM(x_strides), PROBLEM(w_strides), PROBLEM(y_strides), PROBLEM(x_layout), PROBLEM(w_layout),
    PROBLEM(y_layout), PROBLEM(has_bias), PROBLEM(activation), PROBLEM(has_scale), PROBLEM(has_residual),
    PROBLEM(x_dtype), PROBLEM(w_dtype), PROBLEM(y_dtype), PROBLEM(bias_dtype), PROBLEM(has_w_zero),
    PROBLEM(leaky_slope), {0}};

const struct field context_fields[] = {
    CONTEXT(device), CONTEXT(max_isa), CONTEXT(solvers), CONTEXT(cache_dir), CONTEXT(user_db),
    CONTEXT(system_db), CONTEXT(threads), CONTEXT(find_mode), CONTEXT(deterministic),
    CONTEXT(allow_winograd), CONTEXT(allow_tf32), CONTEXT(log_commands), {0}};

const struct field plan_fields[] = {
    PLAN(stream), PLAN(deterministic), PLAN(allow_tf32), {0}};

const struct field args_fields[] = {
    ARG(x), ARG(w), ARG(out), ARG(workspace), ARG(workspace_size), ARG(stream), ARG(bias),
    ARG(scale), ARG(residual), ARG(dy), ARG(bias_gradient), ARG(x_zero), ARG(y_zero), ARG(w_zero), {0}};

const struct field node_fields[] = {
    NODE(operation), NODE(dtype), NODE(name), NODE(activation), NODE(mode), NODE(coordinates), NODE(transposed),
    NODE(rounding), NODE(counts_padding), NODE(rank), NODE(values), NODE(shape), NODE(order), NODE(axis),
    NODE(begin), NODE(end), NODE(step), NODE(groups), NODE(window), NODE(stride), NODE(dilation), NODE(pad_begin),
    NODE(pad_end), NODE(output_padding), NODE(scales), NODE(alpha), NODE(beta), NODE(epsilon), {0}};

const struct field tensor_fields[] = {TENSOR(rank), TENSOR(layout), TENSOR(shape), TENSOR(strides), {0}};
/* clang-format on */

static void read_int32(const struct field *field, PyObject *value, int32_t *number) {
    const long long wide = PyLong_AsLongLong(value);
    if (wide < INT32_MIN || wide > INT32_MAX)
        PyErr_Format(PyExc_OverflowError, "%s is %lld, which does not fit in 32 bits", field->name, wide);
    else
        *number = (int32_t)wide;
}

/* Both kinds of number have one size. */
static void read_array(const struct field *field, PyObject *sequence, void *numbers) {
    const Py_ssize_t count = PySequence_Size(sequence),
                     capacity = (Py_ssize_t)(field->size / sizeof(int64_t));
    if (count > capacity)
        PyErr_Format(PyExc_ValueError, "%s has %zd values, but holds only %zd", field->name, count, capacity);
    for (Py_ssize_t i = 0; i < count && !PyErr_Occurred(); i++) {
        PyObject *item = PySequence_GetItem(sequence, i);
        if (item && field->kind == INT64_ARRAY) ((int64_t *)numbers)[i] = PyLong_AsLongLong(item);
        if (item && field->kind == REAL_ARRAY) ((double *)numbers)[i] = PyFloat_AsDouble(item);
        Py_XDECREF(item);
    }
}

static bool read_field(const struct field *field, PyObject *value, void *place) {
    switch (field->kind) {
    case INT32: read_int32(field, value, place); break;
    case INT64: *(int64_t *)place = PyLong_AsLongLong(value); break;
    case SIZE: *(size_t *)place = PyLong_AsSize_t(value); break;
    case REAL: *(double *)place = PyFloat_AsDouble(value); break;
    case TEXT: return PyArg_Parse(value, "s", (const char **)place);
    case ADDRESS: *(void **)place = PyLong_AsVoidPtr(value); break;
    case INT64_ARRAY:
    case REAL_ARRAY: read_array(field, value, place); break;
    }
    return !PyErr_Occurred();
}

bool read_fields(PyObject *keywords, const struct field *fields, void *result) {
    PyObject *key = NULL, *value = NULL;
    for (Py_ssize_t position = 0; keywords && PyDict_Next(keywords, &position, &key, &value);) {
        if (value == Py_None) continue;
        const char *name = PyUnicode_AsUTF8AndSize(key, NULL);
        if (!name) return false;
        const struct field *field = fields;
        while (field->name && strcmp(field->name, name) != 0) field++;
        if (!field->name) {
            PyErr_Format(PyExc_TypeError, "there is no field called %s", name);
            return false;
        }
        if (!read_field(field, value, (char *)result + field->offset)) return false;
    }
    return true;
}
