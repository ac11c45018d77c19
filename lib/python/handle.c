#include "handle.h"

#include <structmember.h>

#include "rows.h"
#include "unlocked.h"

static const char *const kind_names[] = {"reader", "reader", "snapshot", "watch",
                                         "writer", "writer", "table",    "feed"};

/* It can wait for a daemon, until Ctrl-C. No other thread can reach the writer any more. */
static void close_writer(snapbus_writer *writer)
{
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    unlocked_begin(NULL);
    snapbus_writer_close(writer);
    unlocked_end();
    if (PyErr_Occurred())
        PyErr_WriteUnraisable(NULL);
    PyErr_Restore(type, value, traceback);
}

static void free_native(enum kind kind, void *native)
{
    switch (kind) {
    case READER:
        snapbus_reader_close(native);
        break;
    case KEY:
        snapbus_key_close(native);
        break;
    case SNAPSHOT:
        snapbus_snapshot_close(native);
        break;
    case WATCH:
        snapbus_watch_close(native);
        break;
    case WRITER:
        close_writer(native);
        break;
    case SLOT:
        snapbus_slot_close(native);
        break;
    case TABLE:
        table_free(native);
        break;
    case FEED:
        snapbus_feed_close(native);
        break;
    }
}

static void leave_parent(Handle *handle)
{
    if (handle->place)
        *handle->place = handle->next;
    if (handle->next)
        handle->next->place = handle->place;
}

void handle_free_orphans(Handle *writer)
{
    while (writer->orphans) {
        Handle *slot = writer->orphans;
        writer->orphans = slot->next;
        snapbus_slot_close(slot->native);
        PyObject_Free(slot);
    }
}

static void free_handle(Handle *handle)
{
    void *native = handle->native;
    handle->native = NULL;
    leave_parent(handle);
    free_native(handle->kind, native);
}

static void free_children(Handle *handle)
{
    while (handle->children)
        free_handle(handle->children);
}

/* Frees a closed handle, and its children first, unless it is in use. */
static void settle(Handle *handle)
{
    if (!handle->native || !handle->closed || handle->pins ||
        (handle->parent && handle->parent->busy))
        return;
    free_children(handle);
    free_handle(handle);
}

snapbus_writer *handle_take_writer(Handle *writer)
{
    free_children(writer);
    snapbus_writer *native = writer->native;
    writer->native = NULL;
    return native;
}

static void mark_closed(Handle *handle)
{
    if (!handle->closed && handle->kind == WATCH)
        snapbus_watch_interrupt(handle->native);
    if (!handle->closed && handle->kind == FEED)
        snapbus_feed_interrupt(handle->native);
    handle->closed = true;
}

void handle_close(Handle *handle)
{
    mark_closed(handle);
    for (Handle *child = handle->children; child; child = child->next)
        mark_closed(child);
    settle(handle);
}

static PyObject *close_handle(PyObject *self, PyObject *unused)
{
    (void)unused;
    handle_close((Handle *)self);
    Py_RETURN_NONE;
}

void handle_pin(Handle *handle)
{
    for (; handle; handle = handle->parent)
        handle->pins++;
}

void handle_unpin(Handle *handle)
{
    for (; handle; handle = handle->parent) {
        handle->pins--;
        settle(handle);
    }
}

PyThreadState *handle_release_gil(Handle *handle)
{
    Handle *reader = handle->parent ? handle->parent : handle;
    pid_t pid = getpid();
    reader->calls = reader->calls_pid == pid ? reader->calls + 1 : 1;
    reader->calls_pid = pid;
    handle->busy = handle != reader;
    return PyEval_SaveThread();
}

void handle_acquire_gil(Handle *handle, PyThreadState *thread)
{
    PyEval_RestoreThread(thread);
    Handle *reader = handle->parent ? handle->parent : handle;
    reader->calls--;
    handle->busy = false;
}

bool handle_pause(void)
{
    PyThreadState *thread = PyEval_SaveThread();
    usleep(100);
    PyEval_RestoreThread(thread);
    return PyErr_CheckSignals() == 0;
}

bool handle_await_calls(Handle *reader)
{
    while (reader->calls && reader->calls_pid == getpid())
        if (!handle_pause())
            return false;
    return true;
}

void *handle_get(PyObject *object, enum kind kind)
{
    Handle *handle = (Handle *)object;
    if (!handle_is(object, kind))
        return PyErr_Format(PyExc_TypeError, "not a %s", kind_names[kind]);
    if (handle->closed)
        return PyErr_Format(PyExc_ValueError, "the %s is closed", kind_names[kind]);
    if ((handle->parent ? handle->parent : handle)->is_lent)
        return PyErr_Format(PyExc_BufferError,
                            "the writer cannot be used while an array of put_in_place() exists");
    if (handle->busy || (handle->parent && handle->parent->busy))
        return PyErr_Format(PyExc_RuntimeError, "the %s is in the middle of another call",
                            kind_names[kind]);
    return handle->native;
}

PyObject *handle_new(int result, enum kind kind, void *native, Handle *parent)
{
    if (result < 0)
        return raise_result(result);
    /* A signal handler that ran during the call may have raised, or closed the parent. */
    bool wanted = !PyErr_Occurred() && (!parent || handle_get(&parent->base, parent->kind));
    Handle *handle = wanted ? (Handle *)PyType_GenericAlloc(&handle_type, 0) : NULL;
    if (!handle) {
        free_native(kind, native);
        return NULL;
    }
    handle->native = native;
    handle->kind = kind;
    if (parent) {
        handle->parent = (Handle *)Py_NewRef(parent);
        handle->next = parent->children;
        handle->place = &parent->children;
        if (handle->next)
            handle->next->place = &handle->next;
        parent->children = handle;
    }
    return &handle->base;
}

static void deallocate(PyObject *self)
{
    Handle *handle = (Handle *)self;
    Handle *parent = handle->parent;
    if (handle->native && parent && parent->busy) {
        leave_parent(handle);
        handle->next = parent->orphans;
        parent->orphans = handle;
        Py_DECREF(parent);
        return;
    }
    if (handle->lock)
        PyThread_free_lock(handle->lock);
    if (handle->native)
        free_handle(handle);
    Py_XDECREF(handle->parent);
    Py_XDECREF(handle->type);
    Py_XDECREF(handle->decoder);
    Py_XDECREF(handle->taken);
    Py_XDECREF(handle->bus_key);
    Py_XDECREF(handle->probe);
    Py_XDECREF(handle->new_slots);
    PyObject_Free(handle);
}

/* Returns NULL with an exception. */
static PyObject *descriptor_of(PyObject *object)
{
    bool is_feed = handle_is(object, FEED);
    void *native = handle_get(object, is_feed ? FEED : WATCH);
    if (!native)
        return NULL;
    int fd = is_feed ? snapbus_feed_fd(native) : snapbus_watch_fd(native);
    if (fd < 0)
        return raise_result(fd);
    return PyLong_FromLong(fd);
}

/* `with` gives the descriptor of a watch or a feed, and keeps that open for the block. */
static PyObject *enter(PyObject *self, PyObject *unused)
{
    (void)unused;
    PyObject *fd = descriptor_of(self);
    if (fd)
        handle_pin((Handle *)self);
    return fd;
}

static PyObject *leave(PyObject *self, PyObject *arguments)
{
    (void)arguments;
    handle_unpin((Handle *)self);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"close", close_handle, METH_NOARGS},
    {"__enter__", enter, METH_NOARGS},
    {"__exit__", leave, METH_VARARGS},
    {NULL},
};

static PyMemberDef members[] = {
    {"type", T_OBJECT, offsetof(Handle, type), READONLY},
    {"lender", T_OBJECT, offsetof(Handle, taken)},
    {"probe", T_OBJECT, offsetof(Handle, probe)},
    {"was_staged", T_BOOL, offsetof(Handle, was_staged), READONLY},
    {"is_interrupted", T_BOOL, offsetof(Handle, is_interrupted)},
    {NULL},
};

PyTypeObject handle_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "snapbus._native.Handle",
    .tp_basicsize = sizeof(Handle),
    .tp_dealloc = deallocate,
    .tp_methods = methods,
    .tp_members = members,
};
