/* The calls on a writer and its slots. Those that can wait for the daemon release the GIL. */
#include "frame.h"
#include "writer_lock.h"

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
    writer_release_gil(NULL);
    int r = snapbus_writer_open(bus, &options, &writer);
    writer_acquire_gil();
    PyObject *made = handle_new(r, WRITER, writer, NULL);
    if (made)
        ((Handle *)made)->is_owner = true;
    return made;
}

static PyObject *connect_writer(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *bus;
    int lazy;
    struct snapbus_connect_options options = {.struct_size = sizeof options,
                                              .interrupted = writer_is_interrupted};
    if (!PyArg_ParseTuple(arguments, "zpL", &bus, &lazy, &options.timeout_ns))
        return NULL;
    options.flags = lazy ? SNAPBUS_LAZY : 0;
    snapbus_writer *writer;
    writer_release_gil(NULL);
    int r = snapbus_writer_connect(bus, &options, &writer);
    writer_acquire_gil();
    return handle_new(r, WRITER, writer, NULL);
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
    struct snapbus_slot_options options = {.struct_size = sizeof options};
    int converts;
    if (!PyArg_ParseTuple(arguments, "O!szpIKLL", &handle_type, &writer, &key, &type, &converts,
                          &options.depth, &options.capacity, &options.max_age_ns, &options.ttl_ns))
        return NULL;
    snapbus_writer *native = writer_lock(writer);
    if (!native)
        return NULL;
    snapbus_slot *slot;
    int r = snapbus_declare(native, key, type, &options, &slot);
    PyObject *handle = handle_new(r, SLOT, slot, writer);
    if (handle)
        slot_learn_type((Handle *)handle, type, converts);
    writer_unlock(writer);
    return handle;
}

static PyObject *put(PyObject *module, PyObject *arguments)
{
    (void)module;
    Handle *slot;
    Py_buffer value;
    if (!PyArg_ParseTuple(arguments, "O!y*", &handle_type, &slot, &value))
        return NULL;
    Handle *writer = writer_of(slot);
    PyObject *answer = NULL;
    if (writer && frame_begin_write(writer)) {
        snapbus_slot *native = handle_get(&slot->base, SLOT);
        int r = native ? snapbus_stage(native, value.buf, (size_t)value.len) : -EBADF;
        answer = frame_end_write(writer, r);
    }
    PyBuffer_Release(&value);
    return answer;
}

static int stage_rows(const Handle *writer, PyObject *slots, const Py_buffer *rows)
{
    Py_ssize_t count = PyTuple_GET_SIZE(slots);
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *slot = PyTuple_GET_ITEM(slots, i);
        snapbus_slot *native = handle_get(slot, SLOT);
        if (!native || ((Handle *)slot)->parent != writer)
            return -EBADF;
        size_t size = (size_t)(rows->len / count);
        int r = snapbus_stage(native, (const char *)rows->buf + (size_t)i * size, size);
        if (r < 0)
            return r;
    }
    return 0;
}

/* Each slot gets an equal part of the buffer. */
static PyObject *put_rows(PyObject *module, PyObject *arguments)
{
    (void)module;
    Handle *writer;
    PyObject *slots;
    Py_buffer rows;
    if (!PyArg_ParseTuple(arguments, "O!O!y*", &handle_type, &writer, &PyTuple_Type, &slots, &rows))
        return NULL;
    PyObject *answer = NULL;
    if (frame_begin_write(writer))
        answer = frame_end_write(writer, stage_rows(writer, slots, &rows));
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

/* While it is set, the writer's waits raise InterruptedError. */
static PyObject *set_interrupted(PyObject *module, PyObject *arguments)
{
    (void)module;
    Handle *writer;
    int is_interrupted;
    if (!PyArg_ParseTuple(arguments, "O!p", &handle_type, &writer, &is_interrupted))
        return NULL;
    writer->is_interrupted = is_interrupted;
    Py_RETURN_NONE;
}

PyMethodDef writing_functions[] = {
    {"own", own, METH_VARARGS},
    {"connect", connect_writer, METH_VARARGS},
    {"declare", declare, METH_VARARGS},
    {"put", put, METH_VARARGS},
    {"put_rows", put_rows, METH_VARARGS},
    {"watched_key", watched_key, METH_VARARGS},
    {"set_interrupted", set_interrupted, METH_VARARGS},
    {"delete", delete_keys, METH_VARARGS},
    {"expect", expect, METH_VARARGS},
    {"claim", claim, METH_VARARGS},
    {"release", release, METH_VARARGS},
    {"spoil", spoil, METH_VARARGS},
    {"flush", flush, METH_VARARGS},
    {"watched", watched, METH_VARARGS},
    {NULL},
};
