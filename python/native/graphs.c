#include "python/native/graphs.h"

#include "python/native/calls.h"
#include "python/native/fields.h"

static const char GRAPH[] = "convoy_graph", PLAN[] = "convoy_graph_plan";

/* ---- Sequences ---- */

static int as_int32(PyObject *number, void *place) { return PyArg_Parse(number, "i", place); }

static int as_tensor(PyObject *fields, void *tensor) {
    *(convoy_tensor *)tensor = (convoy_tensor){.size = sizeof(convoy_tensor)};
    return (PyDict_Check(fields) || PyErr_BadArgument()) && read_fields(fields, tensor_fields, tensor);
}

/* For PyMem_Free. Null after an error, also an earlier one. */
static void *read_tuple(PyObject *tuple, size_t size, int (*convert)(PyObject *, void *)) {
    if (PyErr_Occurred()) return NULL;
    char *items = PyMem_Calloc((size_t)PyTuple_Size(tuple) + 1, size);
    if (!items) return PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < PyTuple_Size(tuple); i++)
        if (!convert(PyTuple_GetItem(tuple, i), items + (size_t)i * size)) {
            PyMem_Free(items);
            return NULL;
        }
    return items;
}

typedef PyObject *(*item_maker)(const void *items, size_t index);

static PyObject *make_tuple(const void *items, size_t count, item_maker make) {
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; tuple && i < count; i++) {
        PyObject *item = make(items, i);
        if (!item || PyTuple_SetItem(tuple, (Py_ssize_t)i, item) != 0) Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *make_int32(const void *items, size_t i) {
    return PyLong_FromLong(((const int32_t *)items)[i]);
}
static PyObject *make_int64(const void *items, size_t i) {
    return PyLong_FromLongLong(((const int64_t *)items)[i]);
}
static PyObject *make_double(const void *items, size_t i) {
    return PyFloat_FromDouble(((const double *)items)[i]);
}

/* ---- Graphs. A capsule holds that of the context, which owns the hooks ---- */

struct graph {
    convoy_graph *handle;
    Py_ssize_t inputs, outputs;
};

static int as_graph(PyObject *capsule, void *graph) {
    *(struct graph **)graph = PyCapsule_GetPointer(capsule, GRAPH);
    return *(struct graph **)graph != NULL;
}

static void graph_destroy(PyObject *capsule) {
    struct graph *graph = PyCapsule_GetPointer(capsule, GRAPH);
    convoy_graph_destroy(graph->handle);
    PyMem_Free(graph);
    Py_XDECREF((PyObject *)PyCapsule_GetContext(capsule));
}

PyObject *graph_create(PyObject *module, PyObject *context) {
    (void)module;
    convoy_context *handle = NULL;
    if (!as_context(context, &handle)) return NULL;
    struct graph *graph = PyMem_Calloc(1, sizeof *graph);
    PyObject *capsule = graph ? PyCapsule_New(graph, GRAPH, graph_destroy) : PyErr_NoMemory();
    if (!capsule) {
        PyMem_Free(graph);
        return NULL;
    }
    PyCapsule_SetContext(capsule, Py_NewRef(context));
    const convoy_status status = convoy_graph_create(handle, &graph->handle);
    if (status == CONVOY_OK) return capsule;
    raise_error(status);
    Py_DECREF(capsule);
    return NULL;
}

/* Its `inputs` are for PyMem_Free, and null after an error. */
static convoy_node read_node(PyObject *inputs, PyObject *keywords) {
    convoy_node node = {.size = sizeof node, .input_count = (int32_t)PyTuple_Size(inputs)};
    if (read_fields(keywords, node_fields, &node))
        node.inputs = read_tuple(inputs, sizeof(int32_t), as_int32);
    return node;
}

PyObject *graph_check_node(PyObject *module, PyObject *arguments, PyObject *keywords) {
    (void)module;
    convoy_context *context = NULL;
    PyObject *sources = NULL;
    if (!PyArg_ParseTuple(arguments, "O&O!", as_context, &context, &PyTuple_Type, &sources)) return NULL;
    const convoy_node node = read_node(sources, keywords);
    if (!node.inputs) return NULL;
    const convoy_status status = convoy_graph_check_node(context, &node, node.inputs);
    PyMem_Free((void *)node.inputs);
    return none_or_error(status);
}

PyObject *graph_add(PyObject *module, PyObject *arguments, PyObject *keywords) {
    (void)module;
    struct graph *graph = NULL;
    PyObject *inputs = NULL;
    if (!PyArg_ParseTuple(arguments, "O&O!", as_graph, &graph, &PyTuple_Type, &inputs)) return NULL;
    const convoy_node node = read_node(inputs, keywords);
    if (!node.inputs) return NULL;
    int32_t number = 0;
    const convoy_status status = convoy_graph_add(graph->handle, &node, &number);
    PyMem_Free((void *)node.inputs);
    if (status != CONVOY_OK) return raise_error(status);
    graph->inputs += node.operation == CONVOY_OP_INPUT;
    return PyLong_FromLong(number);
}

PyObject *graph_finish(PyObject *module, PyObject *arguments) {
    (void)module;
    struct graph *graph = NULL;
    PyObject *given = NULL;
    if (!PyArg_ParseTuple(arguments, "O&O!", as_graph, &graph, &PyTuple_Type, &given)) return NULL;
    int32_t *outputs = read_tuple(given, sizeof *outputs, as_int32);
    if (!outputs) return NULL;
    const convoy_status status = convoy_graph_finish(graph->handle, outputs, (int32_t)PyTuple_Size(given));
    PyMem_Free(outputs);
    if (status == CONVOY_OK) graph->outputs = PyTuple_Size(given);
    return none_or_error(status);
}

PyObject *graph_set_constant(PyObject *module, PyObject *arguments) {
    (void)module;
    struct graph *graph = NULL;
    int number = 0;
    void *values = NULL;
    if (!PyArg_ParseTuple(arguments, "O&iO&", as_graph, &graph, &number, as_address, &values)) return NULL;
    return none_or_error(convoy_graph_set_constant(graph->handle, number, values));
}

/* ---- Plans ---- */

struct plan {
    convoy_graph_plan *handle;
    Py_ssize_t inputs, outputs;
};

static int as_plan(PyObject *capsule, void *plan) {
    *(struct plan **)plan = PyCapsule_GetPointer(capsule, PLAN);
    return *(struct plan **)plan != NULL;
}

static void plan_destroy(PyObject *capsule) {
    struct plan *plan = PyCapsule_GetPointer(capsule, PLAN);
    convoy_graph_plan_destroy(plan->handle);
    PyMem_Free(plan);
    Py_XDECREF((PyObject *)PyCapsule_GetContext(capsule));
}

static bool has_counts(PyObject *inputs, PyObject *outputs, Py_ssize_t input_count, Py_ssize_t output_count) {
    if (PyTuple_Size(inputs) == input_count && PyTuple_Size(outputs) == output_count) return true;
    PyErr_Format(PyExc_ValueError, "the graph has %zd inputs and %zd outputs", input_count, output_count);
    return false;
}

static PyObject *make_output(const void *plan, size_t index) {
    convoy_tensor tensor = {.size = sizeof tensor};
    const convoy_status status = convoy_graph_plan_output(plan, index, &tensor);
    if (status != CONVOY_OK) return raise_error(status);
    return Py_BuildValue("NN", make_tuple(tensor.shape, (size_t)tensor.rank, make_int64),
                         make_tuple(tensor.strides, (size_t)tensor.rank, make_int64));
}

static bool make_plan(const struct graph *graph, PyObject *inputs, PyObject *outputs,
                      const convoy_plan_options *options, struct plan *plan) {
    convoy_tensor *given = read_tuple(inputs, sizeof *given, as_tensor);
    convoy_tensor *wanted = read_tuple(outputs, sizeof *wanted, as_tensor);
    if (wanted) {
        PyThreadState *thread = PyEval_SaveThread();
        const convoy_status status =
            convoy_graph_plan_create(graph->handle, given, wanted, options, &plan->handle);
        PyEval_RestoreThread(thread);
        if (status != CONVOY_OK) raise_error(status);
    }
    PyMem_Free(given);
    PyMem_Free(wanted);
    return plan->handle != NULL;
}

PyObject *graph_plan_create(PyObject *module, PyObject *arguments, PyObject *keywords) {
    (void)module;
    struct graph *graph = NULL;
    PyObject *inputs = NULL, *outputs = NULL;
    convoy_plan_options options = {.size = sizeof options};
    if (!PyArg_ParseTuple(arguments, "O&O!O!", as_graph, &graph, &PyTuple_Type, &inputs, &PyTuple_Type,
                          &outputs) ||
        !has_counts(inputs, outputs, graph->inputs, graph->outputs) ||
        !read_fields(keywords, plan_fields, &options))
        return NULL;
    struct plan *plan = PyMem_Malloc(sizeof *plan);
    if (plan) *plan = (struct plan){NULL, graph->inputs, graph->outputs};
    PyObject *capsule = plan ? PyCapsule_New(plan, PLAN, plan_destroy) : PyErr_NoMemory();
    if (!capsule) {
        PyMem_Free(plan);
        return NULL;
    }
    PyCapsule_SetContext(capsule, Py_NewRef((PyObject *)PyCapsule_GetContext(PyTuple_GetItem(arguments, 0))));
    if (!make_plan(graph, inputs, outputs, &options, plan)) {
        Py_DECREF(capsule);
        return NULL;
    }
    return Py_BuildValue("NKN", capsule, (unsigned long long)convoy_graph_plan_workspace_size(plan->handle),
                         make_tuple(plan->handle, (size_t)plan->outputs, make_output));
}

static PyObject *make_step(const void *plan, size_t index) {
    convoy_step step = {.size = sizeof step};
    const convoy_status status = convoy_graph_plan_step(plan, index, &step);
    if (status != CONVOY_OK) return raise_error(status);
    return Py_BuildValue("sNi", step.solver, make_tuple(step.nodes, (size_t)step.node_count, make_int32),
                         (int)step.convolutions);
}

PyObject *graph_plan_steps(PyObject *module, PyObject *plan) {
    (void)module;
    struct plan *own = NULL;
    if (!as_plan(plan, &own)) return NULL;
    return make_tuple(own->handle, convoy_graph_plan_step_count(own->handle), make_step);
}

PyObject *graph_plan_run(PyObject *module, PyObject *arguments) {
    (void)module;
    struct plan *plan = NULL;
    PyObject *inputs = NULL, *outputs = NULL, *result = NULL;
    convoy_graph_args args = {.size = sizeof args};
    Py_ssize_t workspace_size = 0;
    int measures = 0;
    if (!PyArg_ParseTuple(arguments, "O&O!O!O&nO&p", as_plan, &plan, &PyTuple_Type, &inputs, &PyTuple_Type,
                          &outputs, as_address, &args.workspace, &workspace_size, as_address, &args.stream,
                          &measures) ||
        !has_counts(inputs, outputs, plan->inputs, plan->outputs))
        return NULL;
    const size_t steps = measures ? convoy_graph_plan_step_count(plan->handle) : 0;
    args.workspace_size = (size_t)workspace_size;
    args.seconds = measures ? PyMem_Calloc(steps + 1, sizeof *args.seconds) : NULL;
    if (measures && !args.seconds) PyErr_NoMemory();
    args.inputs = read_tuple(inputs, sizeof(void *), as_address);
    args.outputs = read_tuple(outputs, sizeof(void *), as_address);
    if (args.outputs) {
        PyThreadState *thread = PyEval_SaveThread();
        const convoy_status status = convoy_graph_plan_run(plan->handle, &args);
        PyEval_RestoreThread(thread);
        result = status == CONVOY_OK ? make_tuple(args.seconds, steps, make_double) : raise_error(status);
    }
    PyMem_Free((void *)args.inputs);
    PyMem_Free((void *)args.outputs);
    PyMem_Free(args.seconds);
    return result;
}
