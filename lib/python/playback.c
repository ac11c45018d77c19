/* The module snapbus._playback: a recording's versions, by the tools' decoder, in batches that have
 * a column for each key and type. */
#include "record.h"

#include "stream/playback.h"

enum { BATCH_BYTES = 4 << 20, FRAMES_A_BATCH = 1 << 18 };

/* As FACTS in _recording.py. */
struct facts {
    uint64_t version;
    int64_t time_ns;
    int64_t frame_ns;
    uint64_t skipped;
    uint32_t size;
    uint32_t order; /* within the batch */
    uint64_t follows_gap;
};

struct column {
    struct sb_named named;
    struct sb_buffer facts;
    struct sb_buffer values;
    char *type;
    char key[];
};

struct dated_gap {
    int64_t date_ns;
    struct sb_loss loss;
    char *key;
};

struct scan {
    struct sb_playback playback;
    const char *key;          /* the only one to take, or NULL */
    struct sb_table open;     /* each key's latest column */
    struct sb_buffer columns; /* pointers */
    size_t bytes;
    uint32_t count;
    uint64_t deletes;
    struct sb_buffer gaps; /* struct dated_gap */
    const char *lost_keys; /* the pattern of the frame's gap of whole commits, or NULL */
};

static struct column *add_column(struct scan *scan, const struct snapbus_item *item)
{
    size_t size = strlen(item->key);
    struct column *made = calloc(1, sizeof *made + size + strlen(item->type) + 2);
    if (!made || sb_buffer_append(&scan->columns, &made, sizeof(void *)) < 0) {
        free(made);
        return NULL;
    }
    made->type = stpcpy(made->key, item->key) + 1;
    stpcpy(made->type, item->type);
    return sb_table_insert(&scan->open, &made->named, made->key, size) < 0 ? NULL : made;
}

static int add_item(struct scan *scan, const struct snapbus_item *item)
{
    if (scan->key && strcmp(scan->key, item->key) != 0)
        return 0;
    if (item->info.flags & SNAPBUS_DELETED) {
        scan->deletes++;
        return 0;
    }
    struct column *column = (void *)sb_table_find(&scan->open, item->key, strlen(item->key));
    if (column && strcmp(column->type, item->type) != 0) {
        sb_table_remove(&scan->open, &column->named);
        column = NULL;
    }
    if (!column)
        column = add_column(scan, item);
    if (!column)
        return sb_fail_memory();
    const struct sb_playback *playback = &scan->playback;
    const char *lost = scan->lost_keys;
    bool follows_gap = item->skipped || (lost && strncmp(item->key, lost, strlen(lost) - 1) == 0);
    struct facts facts = {item->info.version,
                          sb_timeline_date(&playback->timeline, item->info.time_ns),
                          sb_timeline_date(&playback->timeline, playback->mark.wall_ns),
                          item->skipped,
                          item->info.size,
                          scan->count++,
                          follows_gap};
    scan->bytes += sizeof facts + item->info.size;
    int r = sb_buffer_append(&column->facts, &facts, sizeof facts);
    if (r < 0)
        return r;
    return sb_buffer_append(&column->values, item->value, item->info.size);
}

static int add_gaps(struct scan *scan)
{
    struct sb_playback *playback = &scan->playback;
    scan->lost_keys = NULL;
    for (struct sb_gap gap; sb_playback_next_gap(playback, &gap);) {
        if (!gap.loss.version)
            scan->lost_keys = gap.key;
        struct dated_gap dated = {sb_timeline_date(&playback->timeline, playback->mark.wall_ns),
                                  gap.loss, strdup(gap.key)};
        if (!dated.key || sb_buffer_append(&scan->gaps, &dated, sizeof dated) < 0) {
            free(dated.key);
            return sb_fail_memory();
        }
    }
    return 0;
}

static int add_frame(struct scan *scan)
{
    if (add_gaps(scan) < 0)
        return -ENOMEM;
    for (;;) {
        struct snapbus_item item;
        int r = sb_playback_next_item(&scan->playback, &item);
        if (r <= 0)
            return r;
        r = add_item(scan, &item);
        if (r < 0)
            return r;
    }
}

/* Returns 1 if there is more. It runs without the GIL. */
static int fill_batch(struct scan *scan)
{
    for (size_t frames = 0; frames < FRAMES_A_BATCH && scan->bytes < BATCH_BYTES; frames++) {
        int r = sb_playback_next_frame(&scan->playback);
        if (r <= 0)
            return r;
        r = add_frame(scan);
        if (r < 0)
            return r;
    }
    return 1;
}

static PyObject *bytes_of(const struct sb_buffer *buffer)
{
    return PyBytes_FromStringAndSize((const char *)buffer->data, (Py_ssize_t)buffer->size);
}

/* Empties the batch into a list of (key, type, facts, values). */
static PyObject *take_batch(struct scan *scan)
{
    PyObject *list = PyList_New(0);
    sb_table_clear(&scan->open, NULL);
    for (size_t i = 0; i < SB_LENGTH(void *, &scan->columns); i++) {
        struct column *column = SB_ARRAY(struct column *, &scan->columns)[i];
        PyObject *entry = NULL;
        if (list)
            entry = Py_BuildValue("ssNN", column->key, column->type, bytes_of(&column->facts),
                                  bytes_of(&column->values));
        if (!entry || PyList_Append(list, entry) < 0)
            Py_CLEAR(list);
        Py_XDECREF(entry);
        sb_buffer_free(&column->facts);
        sb_buffer_free(&column->values);
        free(column);
    }
    sb_buffer_free(&scan->columns);
    scan->bytes = 0;
    scan->count = 0;
    return list;
}

static PyObject *decode(const char *message)
{
    return PyUnicode_DecodeUTF8(message, (Py_ssize_t)strlen(message), "backslashreplace");
}

/* A list of (date, key, version, from, to). */
static PyObject *list_gaps(const struct scan *scan)
{
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < SB_LENGTH(struct dated_gap, &scan->gaps); i++) {
        const struct dated_gap *gap = &SB_ARRAY(struct dated_gap, &scan->gaps)[i];
        PyObject *entry = Py_BuildValue("LsKKK", gap->date_ns, gap->key, gap->loss.version,
                                        gap->loss.from, gap->loss.to);
        if (!entry || PyList_Append(list, entry) < 0)
            Py_CLEAR(list);
        Py_XDECREF(entry);
    }
    return list;
}

static PyObject *outcome(const struct scan *scan, int result, const char *cause)
{
    if (PyErr_Occurred())
        return NULL;
    if (result == 0)
        return Py_BuildValue("KON", scan->deletes, Py_None, list_gaps(scan));
    if (result == -ENODATA && !scan->playback.is_state_file)
        return Py_BuildValue("KNN", scan->deletes, decode(cause), list_gaps(scan));
    if (result == -ENOMEM)
        return PyErr_NoMemory();
    PyObject *arguments = Py_BuildValue("iN", -result, decode(cause));
    if (arguments)
        PyErr_SetObject(PyExc_OSError, arguments);
    Py_XDECREF(arguments);
    return NULL;
}

/* scan(path, key, take) calls take(batch), and returns (deletes, the cut or None, gaps). */
static PyObject *scan_file(PyObject *module, PyObject *arguments)
{
    (void)module;
    struct scan scan = {0};
    const char *path;
    PyObject *take;
    if (!PyArg_ParseTuple(arguments, "yzO", &path, &scan.key, &take))
        return NULL;
    char cause[SB_MESSAGE_MAX];
    int r = sb_playback_open(&scan.playback, path);
    snprintf(cause, sizeof cause, "%s", snapbus_error());
    for (bool has_more = r == 0; has_more;) {
        PyThreadState *thread = PyEval_SaveThread();
        r = fill_batch(&scan);
        PyEval_RestoreThread(thread);
        snprintf(cause, sizeof cause, "%s", snapbus_error());
        PyObject *batch = take_batch(&scan);
        PyObject *taken = batch && r != -ENOMEM ? PyObject_CallOneArg(take, batch) : NULL;
        has_more = r > 0 && taken && PyErr_CheckSignals() == 0;
        Py_XDECREF(taken);
        Py_XDECREF(batch);
    }
    PyObject *result = outcome(&scan, r, cause);
    for (size_t i = 0; i < SB_LENGTH(struct dated_gap, &scan.gaps); i++)
        free(SB_ARRAY(struct dated_gap, &scan.gaps)[i].key);
    sb_buffer_free(&scan.gaps);
    sb_playback_close(&scan.playback);
    return result;
}

static PyMethodDef functions[] = {
    {"scan", scan_file, METH_VARARGS}, {"record", record_rows, METH_VARARGS}, {NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "snapbus._playback", NULL, -1, functions};

PyMODINIT_FUNC PyInit__playback(void);
PyMODINIT_FUNC PyInit__playback(void)
{
    return PyModule_Create(&definition);
}
