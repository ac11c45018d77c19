/* The calls on a snapshot. As in reading.c, each is done with the library's memory before it makes
 * an object that can run the garbage collector. */
#include "handle.h"

/* From this size on, a value is taken from the snapshot, so that the process holds it once. */
enum { LARGE = 64 << 10 };

/* A value that was taken, as a read-only buffer. */
typedef struct {
    PyObject base;
    void *data;
    Py_ssize_t size;
} Memory;

static int get_buffer(PyObject *self, Py_buffer *view, int flags)
{
    const Memory *memory = (Memory *)self;
    return PyBuffer_FillInfo(view, self, memory->data, memory->size, true, flags);
}

static Py_ssize_t get_size(PyObject *self)
{
    return ((Memory *)self)->size;
}

static void free_memory(PyObject *self)
{
    free(((Memory *)self)->data);
    PyObject_Free(self);
}

/* It is pickled and copied as bytes. */
static PyObject *reduce(PyObject *self, PyObject *unused)
{
    (void)unused;
    return Py_BuildValue("O(N)", &PyBytes_Type, PyBytes_FromObject(self));
}

PyTypeObject memory_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "snapbus._native.Memory",
    .tp_basicsize = sizeof(Memory),
    .tp_dealloc = free_memory,
    .tp_as_buffer = &(PyBufferProcs){.bf_getbuffer = get_buffer},
    .tp_as_sequence = &(PySequenceMethods){.sq_length = get_size},
    .tp_methods = (PyMethodDef[]){{"__reduce__", reduce, METH_NOARGS}, {NULL}},
};

snapbus_snapshot *snapshot_of(PyObject *parent, PyObject *patterns,
                              const struct snapbus_snapshot_options *options)
{
    snapbus_reader *reader = handle_get(parent, READER);
    const char **texts = reader ? texts_of(patterns) : NULL;
    if (!texts)
        return NULL;
    size_t count = (size_t)PyTuple_GET_SIZE(patterns);
    snapbus_snapshot *snapshot;
    int r = snapbus_snapshot_open(reader, texts, count, options, &snapshot);
    PyMem_Free(texts);
    if (r < 0)
        raise_result(r);
    return r < 0 ? NULL : snapshot;
}

static PyObject *open_snapshot(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *parent;
    PyObject *patterns;
    struct snapbus_snapshot_options options = {sizeof options};
    if (!PyArg_ParseTuple(arguments, "OO!I", &parent, &PyTuple_Type, &patterns, &options.flags))
        return NULL;
    snapbus_snapshot *snapshot = snapshot_of(parent, patterns, &options);
    if (!snapshot)
        return NULL;
    Handle *made = (Handle *)handle_new(0, SNAPSHOT, snapshot, (Handle *)parent);
    if (made)
        made->taken = PyDict_New();
    if (made && !made->taken)
        Py_CLEAR(made);
    return (PyObject *)made;
}

static PyObject *refresh(PyObject *module, PyObject *object)
{
    (void)module;
    snapbus_snapshot *snapshot = handle_get(object, SNAPSHOT);
    int r = snapshot ? snapbus_snapshot_refresh(snapshot) : -EBADF;
    if (r < 0)
        return raise_result(r);
    return Py_BuildValue("iK", r, snapbus_snapshot_generation(snapshot));
}

/* Whether any key of the bus may have been deleted or given a new type since the last call. */
static PyObject *has_lost_keys(PyObject *module, PyObject *object)
{
    (void)module;
    snapbus_snapshot *snapshot = handle_get(object, SNAPSHOT);
    if (!snapshot)
        return NULL;
    if (snapbus_snapshot_refresh(snapshot) < 0)
        Py_RETURN_TRUE;
    Handle *handle = (Handle *)object;
    uint64_t before = handle->first;
    handle->first = snapbus_snapshot_deleted_generation(snapshot) + 1;
    return PyBool_FromLong(handle->first != before);
}

/* Python's bytes and str cannot use memory that is not their own. */
static PyObject *holder_for(const struct snapbus_item *item)
{
    if (!strcmp(item->type, "bytes") || !strcmp(item->type, "text") || !strcmp(item->type, "json"))
        return PyBytes_FromStringAndSize(item->value, item->info.size);
    return PyType_GenericAlloc(&memory_type, 0);
}

/* It stays in `taken`, because its change can be asked for again. */
static PyObject *take(Handle *snapshot, PyObject *key, const struct snapbus_item *item)
{
    PyObject *data = holder_for(item);
    if (!data || PyDict_SetItem(snapshot->taken, key, data) < 0) {
        Py_XDECREF(data);
        return NULL;
    }
    void *value;
    int r = snapbus_snapshot_take(snapshot->native, item->key, &value);
    if (r < 0) {
        Py_DECREF(data);
        return raise_result(r);
    }
    if (PyBytes_CheckExact(data)) {
        free(value);
    } else {
        ((Memory *)data)->data = value;
        ((Memory *)data)->size = item->info.size;
    }
    return data;
}

/* None for a deleted key, and in a snapshot without values. */
static PyObject *data_of(Handle *snapshot, PyObject *key, const struct snapbus_item *item)
{
    bool is_large = item->info.size >= LARGE && !(item->info.flags & SNAPBUS_DELETED);
    if (is_large && item->value)
        return take(snapshot, key, item);
    PyObject *taken =
        PyDict_GET_SIZE(snapshot->taken) ? PyDict_GetItemWithError(snapshot->taken, key) : NULL;
    if (taken && is_large)
        return Py_NewRef(taken);
    if (taken && PyDict_DelItem(snapshot->taken, key) < 0)
        return NULL;
    if (!item->value)
        Py_RETURN_NONE;
    return PyBytes_FromStringAndSize(item->value, item->info.size);
}

/* (key, sample), where the sample is None for a deleted key. */
static PyObject *change(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *object;
    Py_ssize_t index;
    if (!PyArg_ParseTuple(arguments, "On", &object, &index) || !handle_get(object, SNAPSHOT))
        return NULL;
    Handle *snapshot = (Handle *)object;
    const struct snapbus_item *item = snapbus_snapshot_change(snapshot->native, (size_t)index);
    if (!item)
        return PyErr_Format(PyExc_RuntimeError, "another thread has refreshed the snapshot");
    PyObject *key = PyUnicode_FromString(item->key);
    PyObject *data = key ? data_of(snapshot, key, item) : NULL;
    if (!data || (item->info.flags & SNAPBUS_DELETED))
        return Py_BuildValue("NN", key, data);
    PyObject *type = PyUnicode_FromString(item->type);
    long long max_age_ns = item->max_age_ns;
    return Py_BuildValue(
        "N(NL)", key, sample_of(type, data, item->info, item->skipped, item->writer), max_age_ns);
}

PyMethodDef snapshot_functions[] = {
    {"open_snapshot", open_snapshot, METH_VARARGS},
    {"refresh", refresh, METH_O},
    {"has_lost_keys", has_lost_keys, METH_O},
    {"change", change, METH_VARARGS},
    {NULL},
};
