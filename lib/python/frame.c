#include "frame.h"

#include "scope.h"
#include "slot.h"
#include "writer_lock.h"

typedef struct Frame {
    PyObject base;
    Handle *writer;
    PyObject *result; /* of __enter__ */
    struct Frame *outer;
    struct scope scope;
    bool open;
} Frame;

/* This can run the garbage collector, and so end the frame or close its writer. */
static bool is_in_block(const Frame *frame)
{
    struct scope scope = frame->scope;
    return scope_has_caller(&scope);
}

snapbus_writer *frame_begin_write(Handle *writer)
{
    if (!writer_lock(writer))
        return NULL;
    if (writer->frame && !is_in_block(writer->frame) && !PyErr_Occurred())
        PyErr_SetString(PyExc_RuntimeError,
                        "this write cuts into a frame that a task, a greenlet, a generator or code "
                        "under a signal "
                        "handler has open: end that frame first, or use another writer");
    snapbus_writer *native = PyErr_Occurred() ? NULL : handle_get(&writer->base, WRITER);
    if (!native)
        writer_unlock(writer);
    return native;
}

static void abort_frame(Handle *writer)
{
    writer->spoiled = false;
    if (writer->busy)
        writer->must_abort = true;
    else if (writer->native)
        snapbus_abort(writer->native);
    slot_end_frame(writer, false);
}

static int commit_without_gil(Handle *writer)
{
    writer_release_gil(writer);
    int r = snapbus_commit(writer->native);
    writer_acquire_gil();
    return r;
}

/* Otherwise a producer that needs no more types would keep the memory of a resized bus. */
static void leave_old_region(const Handle *writer)
{
    Handle *probe = (Handle *)writer->probe;
    if (!probe || !handle_is(&probe->base, KEY) || probe->closed || probe->parent->calls)
        return;
    if (snapbus_key_type(probe->native, &(char){0}, 1, NULL) == -ESTALE)
        handle_reopen(probe->parent);
}

static PyObject *commit(Handle *writer)
{
    snapbus_writer *native = handle_get(&writer->base, WRITER);
    if (!native) {
        abort_frame(writer);
        return NULL;
    }
    int r = writer->is_owner ? snapbus_commit(native) : commit_without_gil(writer);
    PyObject *answer = none_or_raise(r);
    slot_end_frame(writer, r >= 0);
    leave_old_region(writer);
    return answer;
}

PyObject *frame_end_write(Handle *writer, int result)
{
    if (result < 0 && writer->frame)
        writer->spoiled = true;
    else if (result < 0)
        abort_frame(writer);
    PyObject *answer = result < 0 || writer->frame ? none_or_raise(result) : commit(writer);
    writer_unlock(writer);
    return answer;
}

int frame_put(Handle *slot, const void *value, size_t size)
{
    Handle *writer = slot->parent;
    if (!frame_begin_write(writer))
        return -1;
    if (slot_state(slot) == SLOT_OUTDATED) {
        writer_unlock(writer);
        return 0;
    }
    PyObject *answer = frame_end_write(writer, slot_stage(slot, value, size));
    if (!answer)
        return -1;
    Py_DECREF(answer);
    return 1;
}

void frame_spoil(Handle *writer)
{
    bool is_this_thread = writer->lock_thread == PyThread_get_thread_ident();
    if (writer->frame && is_this_thread && is_in_block(writer->frame))
        writer->spoiled = writer->frame != NULL;
}

static PyObject *enter(PyObject *self, PyObject *unused)
{
    (void)unused;
    Frame *frame = (Frame *)self;
    if (frame->open)
        return PyErr_Format(PyExc_RuntimeError, "the frame is open already");
    scope_clear(&frame->scope);
    scope_init(&frame->scope);
    if (!frame_begin_write(frame->writer)) {
        scope_clear(&frame->scope);
        return NULL;
    }
    frame->outer = frame->writer->frame;
    frame->writer->frame = frame;
    frame->open = true;
    return Py_NewRef(frame->result);
}

/* Takes the frame off its writer, and still holds the lock for it. Frames inside it that are
 * suspended go with it, and spoil it. */
static void pop(Frame *frame)
{
    Handle *writer = frame->writer;
    for (Frame *inner = writer->frame; inner != frame; inner = inner->outer) {
        inner->open = false;
        writer->spoiled = true;
        writer_unlock(writer);
    }
    writer->frame = frame->outer;
    frame->open = false;
}

static void end_with_failure(Frame *frame)
{
    Handle *writer = frame->writer;
    pop(frame);
    writer->spoiled = true;
    if (!writer->frame)
        abort_frame(writer);
    writer_unlock(writer);
}

static PyObject *fail_aborted(void)
{
    return PyErr_Format(PyExc_RuntimeError,
                        "the frame was aborted, because a part of it failed or was left open");
}

static PyObject *end_with_success(Frame *frame)
{
    Handle *writer = frame->writer;
    pop(frame);
    PyObject *answer;
    if (writer->frame) {
        answer = Py_NewRef(Py_None);
    } else if (writer->spoiled) {
        abort_frame(writer);
        answer = fail_aborted();
    } else {
        answer = commit(writer);
    }
    writer_unlock(writer);
    return answer;
}

static PyObject *leave(PyObject *self, PyObject *arguments)
{
    Frame *frame = (Frame *)self;
    bool failed = PyTuple_GET_SIZE(arguments) && PyTuple_GET_ITEM(arguments, 0) != Py_None;
    PyObject *answer;
    if (failed && frame->open)
        end_with_failure(frame);
    if (failed)
        answer = Py_NewRef(Py_None);
    else
        answer = frame->open ? end_with_success(frame) : fail_aborted();
    scope_clear(&frame->scope);
    return answer;
}

static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    (void)keywords;
    PyObject *writer;
    PyObject *result;
    if (!PyArg_ParseTuple(arguments, "O!O", &handle_type, &writer, &result))
        return NULL;
    Frame *frame = (Frame *)type->tp_alloc(type, 0);
    if (!frame)
        return NULL;
    frame->writer = (Handle *)Py_NewRef(writer);
    frame->result = Py_NewRef(result);
    return &frame->base;
}

static void deallocate(PyObject *self)
{
    Frame *frame = (Frame *)self;
    if (frame->open)
        end_with_failure(frame);
    scope_clear(&frame->scope);
    Py_DECREF(frame->writer);
    Py_DECREF(frame->result);
    Py_TYPE(self)->tp_free(self);
}

static PyMethodDef methods[] = {
    {"__enter__", enter, METH_NOARGS},
    {"__exit__", leave, METH_VARARGS},
    {NULL},
};

PyTypeObject frame_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "snapbus._native.OpenFrame",
    .tp_basicsize = sizeof(Frame),
    .tp_flags = Py_TPFLAGS_BASETYPE,
    .tp_new = create,
    .tp_dealloc = deallocate,
    .tp_methods = methods,
};
