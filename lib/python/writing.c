/* The calls on a writer and its slots. Those that can wait for the daemon release the GIL. */
#include "handle.h"

struct absence {
    PyThreadState *thread; /* NULL while this thread has the GIL */
    Handle *writer;
};

static _Thread_local struct absence absence;

static void release_gil(Handle *writer)
{
    if (writer) {
        writer->busy = true;
        handle_pin(writer);
    }
    absence = (struct absence){PyEval_SaveThread(), writer};
}

static void acquire_gil(void)
{
    Handle *writer = absence.writer;
    PyEval_RestoreThread(absence.thread);
    absence.thread = NULL;
    if (writer) {
        writer->busy = false;
        handle_unpin(writer);
    }
}

/* Lets a wait for the daemon yield to Ctrl-C and to a close. */
static int is_interrupted(void *context)
{
    (void)context;
    struct absence outer = absence;
    if (!outer.thread)
        return false;
    PyEval_RestoreThread(outer.thread);
    absence.thread = NULL;
    if (!PyErr_Occurred() && PyErr_CheckSignals() == 0 && outer.writer && outer.writer->closed)
        PyErr_SetString(PyExc_ValueError, "the writer is closed");
    bool raised = PyErr_Occurred();
    absence = (struct absence){PyEval_SaveThread(), outer.writer};
    return raised;
}

static PyObject *none_or_raise(int result)
{
    if (result < 0 || PyErr_Occurred())
        return raise_result(result);
    return Py_NewRef(Py_None);
}

static PyObject *own(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *bus;
    long long group;
    struct snapbus_writer_options options = {.struct_size = sizeof options};
    if (!PyArg_ParseTuple(arguments, "zKIIL", &bus, &options.size, &options.max_slots,
                          &options.mode, &group))
        return NULL;
    options.flags = group >= 0 ? SNAPBUS_SET_GROUP : 0;
    options.group = group >= 0 ? (uint32_t)group : 0;
    snapbus_writer *writer;
    release_gil(NULL);
    int r = snapbus_writer_open(bus, &options, &writer);
    acquire_gil();
    return handle_new(r, WRITER, writer, NULL);
}

static PyObject *connect_writer(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *bus;
    int lazy;
    struct snapbus_connect_options options = {.struct_size = sizeof options,
                                              .interrupted = is_interrupted};
    if (!PyArg_ParseTuple(arguments, "zpL", &bus, &lazy, &options.timeout_ns))
        return NULL;
    options.flags = lazy ? SNAPBUS_LAZY : 0;
    snapbus_writer *writer;
    release_gil(NULL);
    int r = snapbus_writer_connect(bus, &options, &writer);
    acquire_gil();
    return handle_new(r, WRITER, writer, NULL);
}

static PyObject *declare(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *writer;
    const char *key, *type;
    struct snapbus_slot_options options = {.struct_size = sizeof options};
    if (!PyArg_ParseTuple(arguments, "OszIKL", &writer, &key, &type, &options.depth,
                          &options.capacity, &options.max_age_ns) ||
        !handle_get(writer, WRITER))
        return NULL;
    snapbus_slot *slot;
    int r = snapbus_declare(((Handle *)writer)->native, key, type, &options, &slot);
    return handle_new(r, SLOT, slot, (Handle *)writer);
}

static PyObject *stage(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *object;
    Py_buffer value;
    if (!PyArg_ParseTuple(arguments, "Oy*", &object, &value))
        return NULL;
    snapbus_slot *slot = handle_get(object, SLOT);
    int r = slot ? snapbus_stage(slot, value.buf, (size_t)value.len) : -EBADF;
    PyBuffer_Release(&value);
    return none_or_raise(r);
}

static PyObject *delete_keys(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *writer;
    const char *pattern;
    if (!PyArg_ParseTuple(arguments, "Os", &writer, &pattern) || !handle_get(writer, WRITER))
        return NULL;
    return none_or_raise(snapbus_delete(((Handle *)writer)->native, pattern));
}

static PyObject *expect(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *writer;
    const char *key;
    unsigned long long version;
    if (!PyArg_ParseTuple(arguments, "OsK", &writer, &key, &version) || !handle_get(writer, WRITER))
        return NULL;
    return none_or_raise(snapbus_expect(((Handle *)writer)->native, key, version));
}

static PyObject *claim(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *writer;
    const char *pattern;
    int take_over;
    if (!PyArg_ParseTuple(arguments, "Osp", &writer, &pattern, &take_over) ||
        !handle_get(writer, WRITER))
        return NULL;
    return none_or_raise(
        snapbus_claim(((Handle *)writer)->native, pattern, take_over ? SNAPBUS_TAKE_OVER : 0));
}

static PyObject *commit(PyObject *module, PyObject *object)
{
    (void)module;
    snapbus_writer *writer = handle_get(object, WRITER);
    if (!writer)
        return NULL;
    release_gil((Handle *)object);
    int r = snapbus_commit(writer);
    acquire_gil();
    return none_or_raise(r);
}

/* A closed writer has nothing left to abort. */
static PyObject *abort_frame(PyObject *module, PyObject *object)
{
    (void)module;
    snapbus_writer *writer = handle_get(object, WRITER);
    if (writer)
        snapbus_abort(writer);
    PyErr_Clear();
    Py_RETURN_NONE;
}

static PyObject *flush(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *object;
    int durable;
    if (!PyArg_ParseTuple(arguments, "Op", &object, &durable) || !handle_get(object, WRITER))
        return NULL;
    snapbus_writer *writer = ((Handle *)object)->native;
    release_gil((Handle *)object);
    int r = snapbus_flush(writer, durable ? SNAPBUS_DURABLE : 0, NULL);
    acquire_gil();
    return none_or_raise(r);
}

static PyObject *watched(PyObject *module, PyObject *object)
{
    (void)module;
    snapbus_slot *slot = handle_get(object, SLOT);
    if (!slot)
        return NULL;
    release_gil(((Handle *)object)->parent);
    int r = snapbus_watched(slot);
    acquire_gil();
    if (r < 0 || PyErr_Occurred())
        return raise_result(r);
    return PyBool_FromLong(r);
}

PyMethodDef writing_functions[] = {
    {"own", own, METH_VARARGS},
    {"connect", connect_writer, METH_VARARGS},
    {"declare", declare, METH_VARARGS},
    {"stage", stage, METH_VARARGS},
    {"delete", delete_keys, METH_VARARGS},
    {"expect", expect, METH_VARARGS},
    {"claim", claim, METH_VARARGS},
    {"commit", commit, METH_O},
    {"abort", abort_frame, METH_O},
    {"flush", flush, METH_VARARGS},
    {"watched", watched, METH_O},
    {NULL},
};
