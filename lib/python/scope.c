#include "scope.h"

/* Returns a borrowed reference, which the running call keeps alive. */
static PyFrameObject *caller_of(PyFrameObject *frame)
{
    PyFrameObject *caller = PyFrame_GetBack(frame);
    Py_XDECREF(caller);
    return caller;
}

static PyCodeObject *code_of(PyFrameObject *frame)
{
    PyCodeObject *code = PyFrame_GetCode(frame);
    Py_DECREF(code);
    return code;
}

static bool can_suspend(PyFrameObject *frame)
{
    return code_of(frame)->co_flags & (CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR);
}

static bool is_entering(PyFrameObject *frame)
{
    static const char *const names[] = {"__enter__", "__aenter__", "enter_context",
                                        "enter_async_context", NULL};
    for (const char *const *name = names; frame && *name; name++)
        if (PyUnicode_CompareWithASCIIString(code_of(frame)->co_name, *name) == 0)
            return true;
    return false;
}

/* A context manager that opens a frame, as with contextlib, does so for its user's block. */
static bool is_context_manager(PyFrameObject *frame)
{
    return is_entering(frame) || (can_suspend(frame) && is_entering(caller_of(frame)));
}

/* A new reference, or NULL without an exception if the program has not imported greenlet. */
static PyObject *current_greenlet(void)
{
    static PyObject *name;
    if (!name)
        name = PyUnicode_InternFromString("greenlet");
    PyObject *module = name ? PyDict_GetItem(PyImport_GetModuleDict(), name) : NULL;
    PyObject *greenlet = module ? PyObject_CallMethod(module, "getcurrent", NULL) : NULL;
    if (!greenlet)
        PyErr_Clear();
    return greenlet;
}

static bool is_on_other_greenlet(const struct scope *scope)
{
    if (!scope->greenlet)
        return false;
    PyObject *greenlet = current_greenlet();
    bool is_other = greenlet != scope->greenlet;
    Py_XDECREF(greenlet);
    return is_other;
}

void scope_init(struct scope *scope)
{
    *scope = (struct scope){.greenlet = current_greenlet()};
    for (PyFrameObject *frame = PyEval_GetFrame(); frame; frame = caller_of(frame)) {
        if (scope->block && !can_suspend(frame))
            continue;
        if (is_context_manager(frame))
            continue;
        if (!scope->block)
            scope->block = (PyFrameObject *)Py_NewRef(frame);
        if (can_suspend(frame)) {
            scope->generator = (PyFrameObject *)Py_NewRef(frame);
            return;
        }
    }
}

void scope_clear(struct scope *scope)
{
    Py_CLEAR(scope->block);
    Py_CLEAR(scope->generator);
    Py_CLEAR(scope->greenlet);
}

static bool is_or_ends_with(PyObject *value, const PyObject *wanted)
{
    Py_ssize_t size = PyTuple_CheckExact(value) ? PyTuple_GET_SIZE(value) : 0;
    return value == wanted || (size && PyTuple_GET_ITEM(value, size - 1) == wanted);
}

static bool lacks_an_argument(PyCodeObject *code, PyObject *locals)
{
    PyObject *names = PyCode_GetVarnames(code);
    int count = code->co_argcount + code->co_kwonlyargcount + !!(code->co_flags & CO_VARARGS);
    bool lacks = false;
    for (int i = 0; names && i < count; i++)
        lacks |= !PyMapping_HasKey(locals, PyTuple_GET_ITEM(names, i));
    Py_XDECREF(names);
    return lacks;
}

static bool is_installed_as_handler(PyCodeObject *code)
{
    PyObject *module = PyImport_ImportModule("snapbus._writer");
    PyObject *answer = module ? PyObject_CallMethod(module, "_handles_a_signal", "O", code) : NULL;
    bool installed = answer == Py_True;
    Py_XDECREF(answer);
    Py_XDECREF(module);
    return installed;
}

/* Python marks no call as a signal handler's, but passes a handler the call that it has cut into.
 * Only if that argument may have been deleted is it worth looking through the installed handlers.
 */
static bool is_signal_handler(PyFrameObject *frame)
{
    PyCodeObject *code = code_of(frame);
    const PyObject *interrupted = (PyObject *)caller_of(frame);
    if (!interrupted || (code->co_argcount < 2 && !(code->co_flags & CO_VARARGS)))
        return false;
    PyObject *locals = PyFrame_GetLocals(frame);
    PyObject *values = locals ? PyMapping_Values(locals) : NULL;
    bool found = false;
    for (Py_ssize_t i = 0; values && i < PyList_GET_SIZE(values); i++)
        found |= is_or_ends_with(PyList_GET_ITEM(values, i), interrupted);
    if (values && !found && lacks_an_argument(code, locals))
        found = is_installed_as_handler(code);
    Py_XDECREF(values);
    Py_XDECREF(locals);
    return found || PyErr_Occurred();
}

static bool is_finalizer(PyFrameObject *frame)
{
    const PyCodeObject *code = code_of(frame);
    return PyUnicode_CompareWithASCIIString(code->co_name, "__del__") == 0 ||
           PyUnicode_CompareWithASCIIString(code->co_qualname, "finalize.__call__") == 0;
}

bool scope_has_caller(const struct scope *scope)
{
    for (PyFrameObject *frame = PyEval_GetFrame(); frame; frame = caller_of(frame)) {
        if (frame == scope->block || frame == scope->generator)
            return true;
        if (is_finalizer(frame) || is_signal_handler(frame))
            return false;
    }
    /* The call that opened the frame has returned, and left it open for its caller. */
    return !scope->generator && !is_on_other_greenlet(scope);
}
