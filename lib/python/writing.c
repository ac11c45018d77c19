/* The calls on a writer and its slots. Those that can wait for the daemon release the GIL. */
#include "frame.h"
#include "slot.h"
#include "writer_lock.h"

static PyObject *new_writer(int result, snapbus_writer *native, bool is_owner)
{
    Handle *writer = (Handle *)handle_new(result, WRITER, native, NULL);
    if (!writer)
        return NULL;
    writer->pid = getpid();
    writer->is_owner = is_owner;
    writer->new_slots = PyList_New(0);
    if (!writer->new_slots)
        Py_CLEAR(writer);
    return (PyObject *)writer;
}

static PyObject *own(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *bus;
    long long group;
    struct snapbus_writer_options options = {.struct_size = sizeof options};
    if (!PyArg_ParseTuple(arguments, "zKIKILLs", &bus, &options.size, &options.max_slots,
                          &options.log_size, &options.mode, &group, &options.wake_interval_ns,
                          &options.name))
        return NULL;
    options.flags = group >= 0 ? SNAPBUS_SET_GROUP : 0;
    options.group = group >= 0 ? (uint32_t)group : 0;
    snapbus_writer *writer;
    writer_release_gil(NULL);
    int r = snapbus_writer_open(bus, &options, &writer);
    writer_acquire_gil();
    return new_writer(r, writer, true);
}

static PyObject *connect_writer(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *bus;
    int lazy;
    struct snapbus_connect_options options = {.struct_size = sizeof options,
                                              .interrupted = writer_is_interrupted};
    if (!PyArg_ParseTuple(arguments, "zpLs", &bus, &lazy, &options.timeout_ns, &options.name))
        return NULL;
    options.flags = lazy ? SNAPBUS_LAZY : 0;
    snapbus_writer *writer;
    writer_release_gil(NULL);
    int r = snapbus_writer_connect(bus, &options, &writer);
    writer_acquire_gil();
    return new_writer(r, writer, false);
}

/* The writer of a slot, or NULL with an exception. */
static Handle *writer_of(Handle *slot)
{
    if (slot->kind == SLOT)
        return slot->parent;
    PyErr_SetString(PyExc_TypeError, "not a slot");
    return NULL;
}

static PyObject *declare(PyObject *module, PyObject *arguments)
{
    (void)module;
    Handle *writer;
    const char *key;
    const char *type;
    PyObject *bus_key;
    struct snapbus_slot_options options = {.struct_size = sizeof options};
    if (!PyArg_ParseTuple(arguments, "O!szOIKLL", &handle_type, &writer, &key, &type, &bus_key,
                          &options.depth, &options.capacity, &options.max_age_ns, &options.ttl_ns))
        return NULL;
    if (bus_key != Py_None && !handle_get(bus_key, KEY))
        return NULL;
    /* Another producer can change the type after the slot was compared with the bus. */
    options.flags = bus_key != Py_None ? SNAPBUS_KEEP_TYPE : 0;
    snapbus_writer *native = writer_lock(writer);
    if (!native)
        return NULL;
    snapbus_slot *slot;
    int r = snapbus_declare(native, key, type, &options, &slot);
    PyObject *handle = handle_new(r, SLOT, slot, writer);
    if (handle)
        slot_init((Handle *)handle, PyTuple_GET_ITEM(arguments, 2), bus_key);
    writer_unlock(writer);
    return handle;
}

/* Returns False if the slot is outdated, and then has written nothing. */
static PyObject *put(PyObject *module, PyObject *arguments)
{
    (void)module;
    Handle *slot;
    Py_buffer value;
    if (!PyArg_ParseTuple(arguments, "O!y*", &handle_type, &slot, &value))
        return NULL;
    int r = writer_of(slot) ? frame_put(slot, value.buf, (size_t)value.len) : -1;
    PyBuffer_Release(&value);
    if (r < 0)
        return NULL;
    return PyBool_FromLong(r);
}

/* The worst state among the slots. */
static PyObject *state_of_slots(PyObject *module, PyObject *slots)
{
    (void)module;
    if (!PyTuple_Check(slots))
        return PyErr_Format(PyExc_TypeError, "not a tuple");
    enum slot_state worst = SLOT_AGREES;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(slots); i++) {
        PyObject *slot = PyTuple_GET_ITEM(slots, i);
        enum slot_state state = handle_is(slot, SLOT) ? slot_state((Handle *)slot) : SLOT_OUTDATED;
        worst = Py_MIN(worst, state);
    }
    return PyLong_FromLong(worst);
}

/* Returns 1, or 0 at the first slot that is retired. */
static int stage_rows(const Handle *writer, PyObject *slots, const Py_buffer *rows)
{
    Py_ssize_t count = PyTuple_GET_SIZE(slots);
    for (Py_ssize_t i = 0; i < count; i++) {
        Handle *slot = (Handle *)PyTuple_GET_ITEM(slots, i);
        if (!handle_get(&slot->base, SLOT) || slot->parent != writer)
            return -EBADF;
        if (!slot->type)
            return 0;
        size_t size = (size_t)(rows->len / count);
        int r = slot_stage(slot, (const char *)rows->buf + (size_t)i * size, size);
        if (r < 0)
            return r;
    }
    return 1;
}

/* Each slot gets an equal part of the buffer. The caller has a frame open, and has compared the
 * slots with the bus. After False, it must put all the rows again in that frame. */
static PyObject *put_rows(PyObject *module, PyObject *arguments)
{
    (void)module;
    Handle *writer;
    PyObject *slots;
    Py_buffer rows;
    if (!PyArg_ParseTuple(arguments, "O!O!y*", &handle_type, &writer, &PyTuple_Type, &slots, &rows))
        return NULL;
    PyObject *answer = NULL;
    if (frame_begin_write(writer)) {
        int r = stage_rows(writer, slots, &rows);
        answer = frame_end_write(writer, r);
        if (answer)
            Py_SETREF(answer, PyBool_FromLong(r));
    }
    PyBuffer_Release(&rows);
    return answer;
}

static PyObject *write_pattern(PyObject *arguments, int (*call)(snapbus_writer *, const char *))
{
    Handle *writer;
    const char *pattern;
    if (!PyArg_ParseTuple(arguments, "O!s", &handle_type, &writer, &pattern))
        return NULL;
    snapbus_writer *native = frame_begin_write(writer);
    if (!native)
        return NULL;
    return frame_end_write(writer, call(native, pattern));
}

static PyObject *delete_keys(PyObject *module, PyObject *arguments)
{
    (void)module;
    return write_pattern(arguments, snapbus_delete);
}

static PyObject *release(PyObject *module, PyObject *arguments)
{
    (void)module;
    return write_pattern(arguments, snapbus_release);
}

static PyObject *expect(PyObject *module, PyObject *arguments)
{
    (void)module;
    Handle *writer;
    const char *key;
    unsigned long long version;
    if (!PyArg_ParseTuple(arguments, "O!sK", &handle_type, &writer, &key, &version))
        return NULL;
    snapbus_writer *native = frame_begin_write(writer);
    if (!native)
        return NULL;
    return frame_end_write(writer, snapbus_expect(native, key, version));
}

static PyObject *set_time(PyObject *module, PyObject *arguments)
{
    (void)module;
    Handle *writer;
    long long time_ns;
    if (!PyArg_ParseTuple(arguments, "O!L", &handle_type, &writer, &time_ns))
        return NULL;
    snapbus_writer *native = frame_begin_write(writer);
    if (!native)
        return NULL;
    if (writer->frame)
        return frame_end_write(writer, snapbus_set_time(native, time_ns));
    writer_unlock(writer);
    return PyErr_Format(PyExc_RuntimeError, "set_time() needs an open frame: or use put()");
}

static PyObject *claim(PyObject *module, PyObject *arguments)
{
    (void)module;
    Handle *writer;
    const char *pattern;
    struct snapbus_claim_options options = {.struct_size = sizeof options};
    if (!PyArg_ParseTuple(arguments, "O!sILL", &handle_type, &writer, &pattern, &options.flags,
                          &options.lease_ns, &options.timeout_ns))
        return NULL;
    snapbus_writer *native = frame_begin_write(writer);
    if (!native)
        return NULL;
    return frame_end_write(writer, snapbus_claim_with(native, pattern, &options));
}

static PyObject *spoil(PyObject *module, PyObject *arguments)
{
    (void)module;
    Handle *writer;
    if (!PyArg_ParseTuple(arguments, "O!", &handle_type, &writer))
        return NULL;
    frame_spoil(writer);
    return none_or_raise(0);
}

static PyObject *flush(PyObject *module, PyObject *arguments)
{
    (void)module;
    Handle *writer;
    int durable;
    if (!PyArg_ParseTuple(arguments, "O!p", &handle_type, &writer, &durable))
        return NULL;
    snapbus_writer *native = writer_lock(writer);
    if (!native)
        return NULL;
    writer_release_gil(writer);
    int r = snapbus_flush(native, durable ? SNAPBUS_DURABLE : 0, NULL);
    writer_acquire_gil();
    writer_unlock(writer);
    return none_or_raise(r);
}

/* A forked child has no commits of its own. A signal handler cannot wait for the call that it has
 * cut into, which raises because the writer is closed. */
static bool can_finish(const Handle *writer)
{
    if (writer->closed || writer->is_lent || writer->pid != getpid())
        return false;
    return !writer->busy || writer->lock_thread != PyThread_get_thread_ident();
}

/* Closes the writer to other threads, and ends their waits. Returns NULL with an exception. */
static snapbus_writer *take_from_threads(Handle *writer)
{
    handle_pin(writer);
    handle_close(writer);
    bool may_go_on = true;
    while (writer->busy && may_go_on)
        may_go_on = handle_pause();
    snapbus_writer *native = may_go_on ? handle_take_writer(writer) : NULL;
    handle_unpin(writer);
    return native;
}

static PyObject *finish(PyObject *module, PyObject *object)
{
    (void)module;
    if (!handle_is(object, WRITER))
        return PyErr_Format(PyExc_TypeError, "not a writer");
    Handle *writer = (Handle *)object;
    if (!can_finish(writer)) {
        bool is_put_off = writer->is_lent && !writer->closed;
        handle_close(writer);
        if (is_put_off)
            return PyErr_Format(PyExc_BufferError, "the writer closes only when the array of "
                                                   "put_in_place() is gone, and reports nothing");
        Py_RETURN_NONE;
    }
    snapbus_writer *native = take_from_threads(writer);
    if (!native)
        return NULL;
    uint64_t lost;
    writer_release_gil(NULL);
    int r = snapbus_writer_finish(native, 0, &lost);
    writer_acquire_gil();
    /* A fenced producer fails for good, and must be able to close after it has heard of that. */
    if (r == -EKEYREVOKED && !lost)
        r = 0;
    return none_or_raise(r);
}

static PyObject *watched(PyObject *module, PyObject *arguments)
{
    (void)module;
    Handle *slot;
    if (!PyArg_ParseTuple(arguments, "O!", &handle_type, &slot))
        return NULL;
    Handle *writer = writer_of(slot);
    if (!writer || !writer_lock(writer))
        return NULL;
    snapbus_slot *native = handle_get(&slot->base, SLOT);
    int r = -EBADF;
    if (native) {
        writer_release_gil(writer);
        r = snapbus_watched(native);
        writer_acquire_gil();
    }
    writer_unlock(writer);
    if (r < 0 || PyErr_Occurred())
        return raise_result(r);
    return PyBool_FromLong(r);
}

/* For an owner, whose answer needs no wait. */
static PyObject *watched_key(PyObject *module, PyObject *arguments)
{
    (void)module;
    Handle *writer;
    const char *key;
    if (!PyArg_ParseTuple(arguments, "O!s", &handle_type, &writer, &key))
        return NULL;
    snapbus_writer *native = writer_lock(writer);
    if (!native)
        return NULL;
    int r = snapbus_watched_key(native, key);
    writer_unlock(writer);
    if (r < 0)
        return raise_result(r);
    return PyBool_FromLong(r);
}

/* Whether this thread has a frame open. */
static PyObject *has_frame(PyObject *module, PyObject *object)
{
    (void)module;
    if (!handle_is(object, WRITER))
        return PyErr_Format(PyExc_TypeError, "not a writer");
    const Handle *writer = (Handle *)object;
    return PyBool_FromLong(writer->frame && writer->lock_thread == PyThread_get_thread_ident());
}

PyMethodDef writing_functions[] = {
    {"has_frame", has_frame, METH_O},
    {"own", own, METH_VARARGS},
    {"connect", connect_writer, METH_VARARGS},
    {"declare", declare, METH_VARARGS},
    {"put", put, METH_VARARGS},
    {"state_of_slots", state_of_slots, METH_O},
    {"put_rows", put_rows, METH_VARARGS},
    {"watched_key", watched_key, METH_VARARGS},
    {"delete", delete_keys, METH_VARARGS},
    {"expect", expect, METH_VARARGS},
    {"set_time", set_time, METH_VARARGS},
    {"claim", claim, METH_VARARGS},
    {"release", release, METH_VARARGS},
    {"spoil", spoil, METH_VARARGS},
    {"flush", flush, METH_VARARGS},
    {"finish", finish, METH_O},
    {"watched", watched, METH_VARARGS},
    {NULL},
};
