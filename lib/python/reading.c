/* The calls on a reader, its keys and its watches.
 *
 * Making a tuple can run the garbage collector, and so any Python code. Making bytes or a str
 * cannot. So each call here has finished with the library's memory before it makes a tuple. */
#include "handle.h"

enum { NEWEST, BY_VERSION, BY_TIME, AFTER_VERSION };

/* Counts reopenings, after which a first version may stand for another type. */
static unsigned reopenings;

struct query {
    int by;
    long long which;
    Py_buffer *into;
};

static PyObject *open_reader(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *bus;
    int lazy;
    long long owner;
    const char *name = NULL;
    if (!PyArg_ParseTuple(arguments, "zpL|s", &bus, &lazy, &owner, &name))
        return NULL;
    struct snapbus_reader_options options = {
        sizeof options, (lazy ? SNAPBUS_LAZY : 0) | (owner >= 0 ? SNAPBUS_CHECK_OWNER : 0),
        (uint32_t)owner, name};
    snapbus_reader *reader;
    int r = snapbus_reader_open(bus, &options, &reader);
    return handle_new(r, READER, reader, NULL);
}

int handle_reopen(Handle *reader)
{
    int r = snapbus_reader_reopen(reader->native);
    if (r < 0)
        return r;
    reopenings++;
    for (Handle *child = reader->children; child; child = child->next)
        child->first = 0;
    Py_CLEAR(reader->taken);
    return 0;
}

static PyObject *reopen(PyObject *module, PyObject *object)
{
    (void)module;
    if (!handle_get(object, READER) || !handle_await_calls((Handle *)object))
        return NULL;
    return none_or_raise(handle_get(object, READER) ? handle_reopen((Handle *)object) : -EBADF);
}

static PyObject *status(PyObject *module, PyObject *object)
{
    (void)module;
    snapbus_reader *reader = handle_get(object, READER);
    struct snapbus_status is = {.struct_size = sizeof is};
    int r = reader ? snapbus_reader_status(reader, &is) : -EBADF;
    if (r < 0)
        return raise_result(r);
    unsigned long long number = is.writer_release;
    PyObject *release = PyUnicode_FromFormat("%llu.%llu.%llu", number / 1000000,
                                             number / 1000 % 1000, number % 1000);
    return Py_BuildValue("NNKKKKKKKKKKKKKKLLLKKKKKN", PyBool_FromLong(is.flags & SNAPBUS_ALIVE),
                         PyBool_FromLong(is.flags & SNAPBUS_CRASHED), is.bus_id, is.generation,
                         is.writer_pid, is.size, is.used, is.max_slots, is.slots, is.epoch,
                         is.wakes, is.watches, is.producers, is.dropped_frames, is.refused_frames,
                         is.saved_generation, is.saved_time_ns, is.save_error, is.wall_offset_ns,
                         is.lost_frames, is.dropped_log_lines, is.log_size, is.failovers,
                         is.fencings, release);
}

static PyObject *open_key(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *parent;
    const char *name;
    snapbus_key *key;
    if (!PyArg_ParseTuple(arguments, "Os", &parent, &name) || !handle_get(parent, READER))
        return NULL;
    int r = snapbus_key_open(((Handle *)parent)->native, name, NULL, &key);
    return handle_new(r, KEY, key, (Handle *)parent);
}

/* Asks the package how to decode the key's present type. Other threads can run meanwhile. */
static int learn_type(Handle *handle)
{
    char text[SNAPBUS_TYPE_MAX + 1];
    uint64_t first;
    unsigned before = reopenings;
    int r = snapbus_key_type(handle->native, text, sizeof text, &first);
    if (r < 0)
        return r;
    PyObject *values = PyImport_ImportModule("snapbus._values");
    PyObject *answer = values ? PyObject_CallMethod(values, "decoder", "s", text) : NULL;
    PyObject *type, *decoder, *old_type = handle->type, *old_decoder = handle->decoder;
    int writable;
    r = answer && PyArg_ParseTuple(answer, "OOp", &type, &decoder, &writable) ? 0 : -EINVAL;
    if (r == 0) {
        handle->first = before == reopenings ? first : 0;
        handle->writable = writable;
        handle->type = Py_NewRef(type);
        handle->decoder = Py_NewRef(decoder);
        Py_XDECREF(old_type);
        Py_XDECREF(old_decoder);
    }
    Py_XDECREF(answer);
    Py_XDECREF(values);
    return r;
}

static int read_into(Handle *handle, const struct query *query, void *buffer, size_t size,
                     struct snapbus_info *info)
{
    snapbus_key *key = handle->native;
    if (query->by == AFTER_VERSION) {
        struct snapbus_cursor cursor = {.version = (uint64_t)query->which};
        int r = snapbus_read_next(key, &cursor, buffer, size, info);
        return r == 0 ? -ENODATA : r == 1 ? 0 : r;
    }
    if (query->by == BY_VERSION)
        return snapbus_read_version(key, (uint64_t)query->which, buffer, size, info);
    if (query->by == BY_TIME)
        return snapbus_read_at(key, query->which, buffer, size, info);
    return snapbus_read(key, buffer, size, info);
}

/* Reads straight into a new object of the last value's size. */
static int read_new(Handle *handle, const struct query *query, PyObject **data,
                    struct snapbus_info *info)
{
    bool writable = handle->writable;
    /* Python shares its empty bytes, which can therefore not be resized. */
    Py_ssize_t size = handle->size < 2 ? 2 : handle->size;
    *data = writable ? PyByteArray_FromStringAndSize(NULL, size)
                     : PyBytes_FromStringAndSize(NULL, size);
    if (!*data)
        return -ENOMEM;
    char *buffer = writable ? PyByteArray_AS_STRING(*data) : PyBytes_AS_STRING(*data);
    int r = read_into(handle, query, buffer, (size_t)size, info);
    if (r == -EMSGSIZE) /* with some slack, so that a value that keeps growing is caught */
        handle->size = info->size + info->size / 8;
    if (r < 0)
        return r;
    handle->size = info->size;
    if (info->size == size)
        return 0;
    r = writable ? PyByteArray_Resize(*data, info->size) : _PyBytes_Resize(data, info->size);
    if (r < 0)
        return -ENOMEM;
    return 0;
}

/* Returns the bytes, or None if they went into the caller's buffer. They are of handle->type. */
static PyObject *read_typed(Handle *handle, const struct query *query, struct snapbus_info *info)
{
    int r = 0;
    while (r == 0 && handle_get(&handle->base, KEY)) {
        PyObject *data = query->into ? Py_NewRef(Py_None) : NULL;
        if (query->into)
            r = read_into(handle, query, query->into->buf, (size_t)query->into->len, info);
        else
            r = read_new(handle, query, &data, info);
        if (r == 0 && info->first_version == handle->first)
            return data;
        Py_XDECREF(data);
        if (r == 0)
            r = learn_type(handle);
        else if (r == -EMSGSIZE && !query->into)
            r = 0;
    }
    return raise_result(r);
}

static PyObject *newest_value(PyObject *module, PyObject *object)
{
    (void)module;
    Handle *handle = (Handle *)object;
    struct snapbus_info info;
    PyObject *data = read_typed(handle, &(struct query){NEWEST}, &info);
    if (!data || handle->decoder == Py_None)
        return data;
    PyObject *decoder = Py_NewRef(handle->decoder);
    PyObject *value = PyObject_CallOneArg(decoder, data);
    Py_DECREF(decoder);
    Py_DECREF(data);
    return value;
}

PyObject *identity_of(const struct snapbus_identity *writer)
{
    if (!writer)
        Py_RETURN_NONE;
    return PyBytes_FromStringAndSize((const char *)writer, sizeof *writer);
}

PyObject *sample_of(PyObject *type, PyObject *data, struct snapbus_info info, uint64_t skipped,
                    const struct snapbus_identity *writer)
{
    return Py_BuildValue("NNKKLINKN", type, data, info.version, info.generation, info.time_ns,
                         info.size, PyBool_FromLong(info.flags & SNAPBUS_STALE), skipped,
                         identity_of(writer));
}

static PyObject *sample_of_read(const Handle *key, PyObject *data, struct snapbus_info info)
{
    struct snapbus_identity writer;
    bool is_known = snapbus_identify(key->parent->native, info.writer, &writer) == 0;
    return sample_of(Py_NewRef(key->type), data, info, 0, is_known ? &writer : NULL);
}

static PyObject *read_key(PyObject *module, PyObject *arguments)
{
    (void)module;
    Handle *handle;
    Py_buffer buffer;
    struct query query = {0};
    if (!PyArg_ParseTuple(arguments, "O!iL|w*", &handle_type, &handle, &query.by, &query.which,
                          &buffer))
        return NULL;
    query.into = PyTuple_GET_SIZE(arguments) > 3 ? &buffer : NULL;
    struct snapbus_info info;
    PyObject *data = read_typed(handle, &query, &info);
    PyObject *result = data ? sample_of_read(handle, data, info) : NULL;
    if (query.into)
        PyBuffer_Release(&buffer);
    return result;
}

const char **texts_of(PyObject *patterns)
{
    Py_ssize_t count = PyTuple_GET_SIZE(patterns);
    const char **texts = (const char **)PyMem_Calloc((size_t)count + 1, sizeof *texts);
    if (!texts)
        PyErr_NoMemory();
    for (Py_ssize_t i = 0; texts && i < count; i++)
        if (!PyArg_Parse(PyTuple_GET_ITEM(patterns, i), "s", &texts[i])) {
            PyMem_Free(texts);
            return NULL;
        }
    return texts;
}

static PyObject *open_watch(PyObject *module, PyObject *arguments)
{
    (void)module;
    Handle *parent;
    PyObject *patterns;
    struct snapbus_watch_options options = {sizeof options};
    if (!PyArg_ParseTuple(arguments, "O!O!IL", &handle_type, &parent, &PyTuple_Type, &patterns,
                          &options.flags, &options.interval_ns))
        return NULL;
    options.flags |= SNAPBUS_POLLABLE;
    snapbus_reader *reader = handle_get(&parent->base, READER);
    const char **texts = reader ? texts_of(patterns) : NULL;
    if (!texts)
        return NULL;
    size_t count = (size_t)PyTuple_GET_SIZE(patterns);
    snapbus_watch *watch;
    handle_pin(parent);
    PyThreadState *thread = handle_release_gil(parent);
    int r = snapbus_watch_open(reader, texts, count, &options, &watch);
    handle_acquire_gil(parent, thread);
    PyMem_Free(texts);
    PyObject *made = handle_new(r, WATCH, watch, parent);
    handle_unpin(parent);
    return made;
}

static PyObject *key_type(PyObject *module, PyObject *object)
{
    (void)module;
    char text[SNAPBUS_TYPE_MAX + 1];
    snapbus_key *key = handle_get(object, KEY);
    int r = key ? snapbus_key_type(key, text, sizeof text, NULL) : -EBADF;
    if (r == -ENOENT)
        Py_RETURN_NONE;
    if (r < 0)
        return raise_result(r);
    return PyUnicode_FromString(text);
}

static PyObject *events(PyObject *module, PyObject *object)
{
    (void)module;
    snapbus_watch *watch = handle_get(object, WATCH);
    int r = watch ? snapbus_watch_wait(watch, 0) : -EBADF;
    if (r < 0)
        return raise_result(r);
    return PyLong_FromLong(r);
}

PyMethodDef reading_functions[] = {
    {"open_reader", open_reader, METH_VARARGS},
    {"reopen", reopen, METH_O},
    {"status", status, METH_O},
    {"open_key", open_key, METH_VARARGS},
    {"read", read_key, METH_VARARGS},
    {"newest_value", newest_value, METH_O},
    {"key_type", key_type, METH_O},
    {"open_watch", open_watch, METH_VARARGS},
    {"events", events, METH_O},
    {NULL},
};
