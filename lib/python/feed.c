/* The calls on a feed, which take its events as tuples, or as the rows of an array.
 *
 * The library gives each event once. So these calls append to lists that the package keeps, where
 * an exception such as Ctrl-C cannot lose what was taken. If there is no memory for an event, they
 * close the feed, which would otherwise go on without that event.
 */
#include "handle.h"

/* The package can handle a signal after this many events of one commit. */
enum { EVENTS_A_CALL = 4096 };

/* The value follows it. _batches.py has the same layout as a dtype. */
struct row_head {
    uint32_t key; /* an index into `keys` */
    bool is_stale;
    uint64_t version;
    int64_t time_ns;
    uint64_t generation;
};

struct batch {
    const char *type;
    Py_ssize_t value_size;
    Py_ssize_t row_size;
    Py_ssize_t most_rows;
    PyObject *keys;    /* a list of the keys that any row has had */
    PyObject *numbers; /* a dict of their indexes */

    PyObject *rows; /* a bytearray */
    Py_ssize_t count;
    Py_ssize_t whole_count; /* the rows up to the last end of a commit */
    unsigned long long bus_id, generation;
};

static PyObject *open_feed(PyObject *module, PyObject *arguments)
{
    (void)module;
    Handle *parent;
    PyObject *patterns;
    struct snapbus_feed_options options = {sizeof options};
    if (!PyArg_ParseTuple(arguments, "O!O!IIKK", &handle_type, &parent, &PyTuple_Type, &patterns,
                          &options.flags, &options.from, &options.bus_id, &options.generation))
        return NULL;
    options.flags |= SNAPBUS_POLLABLE;
    snapbus_reader *reader = handle_get(&parent->base, READER);
    const char **texts = reader ? texts_of(patterns) : NULL;
    if (!texts)
        return NULL;
    size_t count = (size_t)PyTuple_GET_SIZE(patterns);
    snapbus_feed *feed;
    handle_pin(parent);
    PyThreadState *thread = handle_release_gil(parent);
    int r = snapbus_feed_open(reader, texts, count, &options, &feed);
    handle_acquire_gil(parent, thread);
    PyMem_Free(texts);
    PyObject *made = handle_new(r, FEED, feed, parent);
    handle_unpin(parent);
    return made;
}

/* Making a tuple can run the garbage collector, and so any code. That must not move the feed. */
static Handle *begin_taking(PyObject *object)
{
    if (!handle_get(object, FEED))
        return NULL;
    Handle *feed = (Handle *)object;
    handle_pin(feed);
    feed->busy = true;
    return feed;
}

/* `result` is the library's last. An exception that is set means that an event was lost. */
static PyObject *end_taking(Handle *feed, int result, bool has_taken)
{
    feed->busy = false;
    if (PyErr_Occurred())
        handle_close(feed);
    PyObject *answer =
        result < 0 || PyErr_Occurred() ? raise_result(result) : PyBool_FromLong(has_taken);
    handle_unpin(feed);
    return answer;
}

/* Takes over `item`, which is NULL after an exception. */
static bool append(PyObject *list, PyObject *item)
{
    bool is_appended = item && PyList_Append(list, item) == 0;
    Py_XDECREF(item);
    return is_appended;
}

static PyObject *fields_of(const struct snapbus_event *event)
{
    if (event->kind != SNAPBUS_EVENT_PUT)
        Py_RETURN_NONE;
    PyObject *data = PyBytes_FromStringAndSize(event->value, event->info.size);
    if (!data)
        return NULL;
    return sample_of(PyUnicode_FromString(event->type), data, event->info, 0, event->writer);
}

/* The order is that of _Event in _native.pyi. */
static bool append_event(PyObject *events, const struct snapbus_event *event)
{
    PyObject *ends_commit = event->flags & SNAPBUS_ENDS_COMMIT ? Py_True : Py_False;
    return append(events,
                  Py_BuildValue("OIzNKKKKLKN", ends_commit, event->kind, event->key,
                                fields_of(event), event->info.version, event->info.first_version,
                                event->bus_id, event->generation, event->time_ns, event->gap_start,
                                identity_of(event->writer)));
}

/* Appends events, but none beyond the end of a commit. False means that there was no event, and
 * that the descriptor is armed. */
static PyObject *take_events(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *object;
    PyObject *events;
    if (!PyArg_ParseTuple(arguments, "OO!", &object, &PyList_Type, &events))
        return NULL;
    Handle *feed = begin_taking(object);
    if (!feed)
        return NULL;
    const struct snapbus_event *event;
    int count = 0;
    int r;
    while ((r = snapbus_feed_next(feed->native, &event, 0)) > 0 && append_event(events, event)) {
        count++;
        if (count == EVENTS_A_CALL || (event->flags & SNAPBUS_ENDS_COMMIT))
            break;
    }
    return end_taking(feed, r, count > 0);
}

static bool is_row(const struct batch *batch, const struct snapbus_event *event)
{
    return event->kind == SNAPBUS_EVENT_PUT && (Py_ssize_t)event->info.size == batch->value_size &&
           strcmp(event->type, batch->type) == 0;
}

static Py_ssize_t add_key(const struct batch *batch, PyObject *key)
{
    Py_ssize_t index = PyList_GET_SIZE(batch->keys);
    PyObject *number = PyLong_FromSsize_t(index);
    bool is_added = number && PyList_Append(batch->keys, key) == 0 &&
                    PyDict_SetItem(batch->numbers, key, number) == 0;
    Py_XDECREF(number);
    return is_added ? index : -1;
}

/* Returns -1 with an exception. */
static Py_ssize_t index_of(const struct batch *batch, const char *name)
{
    PyObject *key = PyUnicode_FromString(name);
    if (!key)
        return -1;
    PyObject *number = PyDict_GetItem(batch->numbers, key);
    Py_ssize_t index = number ? PyLong_AsSsize_t(number) : add_key(batch, key);
    Py_DECREF(key);
    return index;
}

static struct row_head *row_at(const struct batch *batch, Py_ssize_t index)
{
    return (void *)(PyByteArray_AS_STRING(batch->rows) + index * batch->row_size);
}

static bool add_row(struct batch *batch, const struct snapbus_event *event)
{
    Py_ssize_t key = index_of(batch, event->key);
    if (key < 0 || PyByteArray_Resize(batch->rows, (batch->count + 1) * batch->row_size) < 0)
        return false;
    struct row_head *row = row_at(batch, batch->count++);
    memset(row, 0, (size_t)batch->row_size);
    row->key = (uint32_t)key;
    row->is_stale = event->info.flags & SNAPBUS_STALE;
    row->version = event->info.version;
    row->time_ns = event->info.time_ns;
    row->generation = event->info.generation;
    memcpy(row + 1, event->value, event->info.size);
    if (event->flags & SNAPBUS_ENDS_COMMIT) {
        batch->whole_count = batch->count;
        batch->bus_id = event->bus_id;
        batch->generation = event->generation;
    }
    return true;
}

/* The rows after the last whole commit become events again, because their commit is no batch's. */
static bool give_back_rows(const struct batch *batch, const struct snapbus_identity *writer,
                           PyObject *events)
{
    for (Py_ssize_t i = batch->whole_count; i < batch->count; i++) {
        const struct row_head *row = row_at(batch, i);
        PyObject *key = PyList_GetItem(batch->keys, (Py_ssize_t)row->key);
        if (!key)
            return false;
        struct snapbus_event event = {
            .kind = SNAPBUS_EVENT_PUT,
            .key = PyUnicode_AsUTF8(key),
            .type = batch->type,
            .value = row + 1,
            .info = {row->version, row->generation, row->time_ns, (uint32_t)batch->value_size,
                     row->is_stale ? SNAPBUS_STALE : 0},
            .writer = writer,
        };
        if (!event.key || !append_event(events, &event))
            return false;
    }
    return true;
}

/* Returns the library's last result. `other` is then the event that is no row, or NULL. */
static int fill(struct batch *batch, snapbus_feed *feed, const struct snapbus_event **other)
{
    *other = NULL;
    while (batch->whole_count < batch->most_rows) {
        const struct snapbus_event *event;
        int r = snapbus_feed_next(feed, &event, 0);
        if (r <= 0)
            return r;
        if (!is_row(batch, event)) {
            *other = event;
            break;
        }
        if (!add_row(batch, event))
            break;
    }
    return 1;
}

/* It sets an exception if it fails. */
static void hand_over(const struct batch *batch, const struct snapbus_event *other,
                      PyObject *batches, PyObject *events)
{
    if (!give_back_rows(batch, other ? other->writer : NULL, events) ||
        (other && !append_event(events, other)))
        return;
    if (!batch->whole_count ||
        PyByteArray_Resize(batch->rows, batch->whole_count * batch->row_size) < 0)
        return;
    append(batches, Py_BuildValue("OKK", batch->rows, batch->bus_id, batch->generation));
}

/* Call it between commits. It appends (rows, bus id, generation) to `batches` for the commits that
 * have only puts of the type. It stops in the first other commit, whose events so far it appends to
 * `events`. It returns as take_events() does. */
static PyObject *take_rows(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *object, *batches, *events;
    struct batch batch = {0};
    if (!PyArg_ParseTuple(arguments, "OO!O!snnnO!O!", &object, &PyList_Type, &batches, &PyList_Type,
                          &events, &batch.type, &batch.value_size, &batch.row_size,
                          &batch.most_rows, &PyList_Type, &batch.keys, &PyDict_Type,
                          &batch.numbers))
        return NULL;
    if (batch.row_size < (Py_ssize_t)sizeof(struct row_head) + batch.value_size)
        return PyErr_Format(PyExc_ValueError, "a row is too small for its value");
    batch.rows = PyByteArray_FromStringAndSize(NULL, 0);
    Handle *feed = batch.rows ? begin_taking(object) : NULL;
    if (!feed) {
        Py_XDECREF(batch.rows);
        return NULL;
    }
    const struct snapbus_event *other;
    int r = fill(&batch, feed->native, &other);
    if (!PyErr_Occurred())
        hand_over(&batch, other, batches, events);
    Py_DECREF(batch.rows);
    return end_taking(feed, r, batch.count || other);
}

/* Returns (bus id, generation), or None within a commit or a state. */
static PyObject *feed_position(PyObject *module, PyObject *object)
{
    (void)module;
    const snapbus_feed *feed = handle_get(object, FEED);
    if (!feed)
        return NULL;
    uint64_t bus_id, generation;
    if (snapbus_feed_position(feed, &bus_id, &generation) < 0)
        Py_RETURN_NONE;
    return Py_BuildValue("KK", (unsigned long long)bus_id, (unsigned long long)generation);
}

PyMethodDef feed_functions[] = {
    {"feed_position", feed_position, METH_O},
    {"open_feed", open_feed, METH_VARARGS},
    {"take_events", take_events, METH_VARARGS},
    {"take_rows", take_rows, METH_VARARGS},
    {NULL},
};
