/* convoy._native: the C API. Handles are capsules, and tensors are addresses.
 *
 * It uses Python's stable ABI and nothing of a framework's, so one build serves all their versions. The GIL
 * is released for whatever may take long. _native.pyi has the signatures. */
#include "python/native/calls.h"
#include "python/native/changes.h"
#include "python/native/dlpack.h"
#include "python/native/fields.h"
#include "python/native/graphs.h"

#include <sys/mman.h>
#include <unistd.h>

static const char PLAN[] = "convoy_plan";

/* Converters for PyArg_ParseTuple. */

static int as_plan(PyObject *capsule, void *plan) {
    *(convoy_plan **)plan = PyCapsule_GetPointer(capsule, PLAN);
    return *(convoy_plan **)plan != NULL;
}

static int as_problem(PyObject *fields, void *problem) {
    *(convoy_problem *)problem = (convoy_problem){.size = sizeof(convoy_problem)};
    return (PyDict_Check(fields) || PyErr_BadArgument()) && read_fields(fields, problem_fields, problem);
}

static void context_free(struct context *context) {
    convoy_context_destroy(context->handle);
    Py_DECREF(context->hooks.allocator);
    PyMem_Free(context);
}

static void context_destroy(PyObject *capsule) {
    context_free(PyCapsule_GetPointer(capsule, CONTEXT_CAPSULE));
}

static PyObject *context_create(PyObject *module, PyObject *arguments, PyObject *keywords) {
    (void)module;
    struct hooks hooks = {.allocator = Py_None};
    convoy_context_options options = {.size = sizeof options};
    if (!PyArg_ParseTuple(arguments, "|O&O", as_address, &hooks.parallel, &hooks.allocator) ||
        !read_fields(keywords, context_fields, &options))
        return NULL;
    struct context *context = PyMem_Malloc(sizeof *context);
    if (!context) return PyErr_NoMemory();
    *context = (struct context){.hooks = hooks};
    Py_INCREF(hooks.allocator);
    hooks_install(&context->hooks, &options);

    /* This reads the environment, which only the GIL keeps other threads from changing. */
    const convoy_status status = convoy_context_create(&options, &context->handle);
    PyObject *capsule =
        status == CONVOY_OK ? PyCapsule_New(context, CONTEXT_CAPSULE, context_destroy) : raise_error(status);
    if (!capsule) context_free(context);
    return capsule;
}

static PyObject *context_choices(PyObject *module, PyObject *capsule) {
    (void)module;
    convoy_context *context = NULL;
    if (!as_context(capsule, &context)) return NULL;
    return Py_BuildValue("si", convoy_context_device(context), (int)convoy_context_find_mode(context));
}

static PyObject *context_counters(PyObject *module, PyObject *capsule) {
    (void)module;
    convoy_context *context = NULL;
    if (!as_context(capsule, &context)) return NULL;
    convoy_counters counters = {.size = sizeof counters};
    const convoy_status status = convoy_context_counters(context, &counters);
    if (status != CONVOY_OK) return raise_error(status);
    return Py_BuildValue(
        "{sKsKsKsKsK}", "searches", (unsigned long long)counters.searches, "timed",
        (unsigned long long)counters.timed, "compiles", (unsigned long long)counters.compiles, "db_hits",
        (unsigned long long)counters.db_hits, "neighbour_hits", (unsigned long long)counters.neighbour_hits);
}

static PyObject *output_size(PyObject *module, PyObject *fields) {
    (void)module;
    convoy_problem problem;
    if (!as_problem(fields, &problem)) return NULL;
    int64_t size[3] = {0};
    const convoy_status status = convoy_problem_output_size(&problem, size);
    if (status != CONVOY_OK) return raise_error(status);
    return Py_BuildValue("LLL", (long long)size[0], (long long)size[1], (long long)size[2]);
}

static void plan_destroy(PyObject *capsule) {
    convoy_plan_destroy(PyCapsule_GetPointer(capsule, PLAN));
    Py_XDECREF((PyObject *)PyCapsule_GetContext(capsule));
}

static PyObject *plan_create(PyObject *module, PyObject *arguments, PyObject *keywords) {
    (void)module;
    convoy_context *context = NULL;
    convoy_problem problem;
    convoy_plan_options options = {.size = sizeof options};
    if (!PyArg_ParseTuple(arguments, "O&O&", as_context, &context, as_problem, &problem) ||
        !read_fields(keywords, plan_fields, &options))
        return NULL;
    convoy_plan *plan = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    const convoy_status status = convoy_plan_create(context, &problem, &options, &plan);
    PyEval_RestoreThread(thread);
    if (status != CONVOY_OK) return raise_error(status);

    PyObject *capsule = PyCapsule_New(plan, PLAN, plan_destroy);
    if (!capsule) {
        convoy_plan_destroy(plan);
        return NULL;
    }
    PyCapsule_SetContext(capsule, Py_NewRef(PyTuple_GetItem(arguments, 0))); /* which owns the hooks */
    return Py_BuildValue("NK", capsule, (unsigned long long)convoy_plan_workspace_size(plan));
}

static PyObject *plan_run(PyObject *module, PyObject *arguments, PyObject *keywords) {
    (void)module;
    convoy_plan *plan = NULL;
    convoy_args args = {.size = sizeof args};
    if (!PyArg_ParseTuple(arguments, "O&", as_plan, &plan) || !read_fields(keywords, args_fields, &args))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    const convoy_status status = convoy_plan_run(plan, &args);
    PyEval_RestoreThread(thread);
    return none_or_error(status);
}

static PyObject *convolve(PyObject *module, PyObject *arguments, PyObject *keywords) {
    (void)module;
    convoy_context *context = NULL;
    convoy_problem problem;
    convoy_args args = {.size = sizeof args};
    if (!PyArg_ParseTuple(arguments, "O&O&", as_context, &context, as_problem, &problem) ||
        !read_fields(keywords, args_fields, &args))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    const convoy_status status = convoy_convolve(context, &problem, NULL, &args);
    PyEval_RestoreThread(thread);
    return none_or_error(status);
}

/* A large tensor often has fresh pages, and a fault for each 4 KiB can cost more than the convolution. */
static PyObject *prefer_huge_pages(PyObject *module, PyObject *arguments) {
    (void)module;
    char *memory = NULL;
    Py_ssize_t size = 0;
    if (!PyArg_ParseTuple(arguments, "O&n", as_address, &memory, &size)) return NULL;
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), gap = -(uintptr_t)memory % page;
    if (size > (Py_ssize_t)gap)
        (void)madvise(memory + gap, ((size_t)size - gap) / page * page, MADV_HUGEPAGE);
    Py_RETURN_NONE;
}

static PyObject *version(PyObject *module, PyObject *nothing) {
    (void)module, (void)nothing;
    return PyUnicode_FromString(convoy_version());
}

#define METHOD(function, flags) \
    { #function, (PyCFunction)(void (*)(void))(function), flags, NULL }

static PyMethodDef methods[] = {
    METHOD(context_create, METH_VARARGS | METH_KEYWORDS),
    METHOD(context_choices, METH_O),
    METHOD(context_counters, METH_O),
    METHOD(output_size, METH_O),
    METHOD(plan_create, METH_VARARGS | METH_KEYWORDS),
    METHOD(plan_run, METH_VARARGS | METH_KEYWORDS),
    METHOD(convolve, METH_VARARGS | METH_KEYWORDS),
    METHOD(graph_check_node, METH_VARARGS | METH_KEYWORDS),
    METHOD(graph_create, METH_O),
    METHOD(graph_add, METH_VARARGS | METH_KEYWORDS),
    METHOD(graph_finish, METH_VARARGS),
    METHOD(graph_set_constant, METH_VARARGS),
    METHOD(graph_plan_create, METH_VARARGS | METH_KEYWORDS),
    METHOD(graph_plan_steps, METH_O),
    METHOD(graph_plan_run, METH_VARARGS),
    METHOD(dlpack_describe, METH_O),
    METHOD(prefer_huge_pages, METH_VARARGS),
    METHOD(holds_bytes, METH_VARARGS),
    METHOD(holds_items, METH_VARARGS),
    METHOD(version, METH_NOARGS),
    {0},
};

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "convoy._native", .m_methods = methods};
    return PyModuleDef_Init(&definition);
}
