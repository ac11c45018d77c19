/* The calls on a table, which copy its snapshot into columns. The package owns the columns.
 *
 * While the keys and their type stay the same, refresh_table() writes the changed rows in place.
 * Otherwise it writes nothing, and the package calls sort_table() and fill_table() for new columns.
 */
#include "handle.h"
#include "rows.h"

struct columns {
    Py_buffer values;
    Py_buffer facts;   /* a struct facts for each row */
    Py_buffer changed; /* room for an int64_t for each row */
};

struct facts {
    uint64_t version;
    int64_t time_ns;
    int64_t max_age_ns;
};

static void write_row(const struct table *table, const struct columns *columns, int64_t row,
                      const struct snapbus_item *item)
{
    size_t size = (size_t)columns->values.len / table->count;
    char *to = (char *)columns->values.buf + (size_t)row * size;
    memcpy(to, item->value, Py_MIN(size, (size_t)item->info.size));
    ((struct facts *)columns->facts.buf)[row] =
        (struct facts){item->info.version, item->info.time_ns, item->max_age_ns};
}

/* Lists the rows of the last refresh's changes. Returns false if one has none. */
static bool find_changed(const struct table *table, int64_t *rows, size_t count)
{
    if (count > table->count)
        return false;
    /* Backwards, so that this pass and the next each start with what is still in the cache. */
    for (size_t i = count; i--;) {
        rows[i] = row_of(table, snapbus_snapshot_change(table->snapshot, i));
        if (rows[i] == NO_ROW)
            return false;
    }
    return true;
}

static void release_columns(struct columns *columns)
{
    PyBuffer_Release(&columns->values);
    PyBuffer_Release(&columns->facts);
    PyBuffer_Release(&columns->changed);
}

/* Returns NULL with an exception, and then has released the columns. */
static Handle *parse_columns(PyObject *arguments, struct columns *columns)
{
    PyObject *object;
    if (!PyArg_ParseTuple(arguments, "Ow*w*w*", &object, &columns->values, &columns->facts,
                          &columns->changed))
        return NULL;
    struct table *table = handle_get(object, TABLE);
    if (!table) {
        release_columns(columns);
        return NULL;
    }
    /* Reopening the reader clears this: first versions of two buses do not compare. */
    if (!((Handle *)object)->first)
        forget_rows(table);
    return (Handle *)object;
}

static bool columns_fit(const struct table *table, const struct columns *columns)
{
    return (size_t)columns->facts.len == table->count * sizeof(struct facts) &&
           (size_t)columns->changed.len == table->count * sizeof(int64_t);
}

/* Returns (changes, whether they are written, generation). */
static PyObject *refresh_table(PyObject *module, PyObject *arguments)
{
    (void)module;
    struct columns columns;
    Handle *handle = parse_columns(arguments, &columns);
    if (!handle)
        return NULL;
    const struct table *table = handle->native;
    int64_t *rows = columns.changed.buf;
    handle->first = 1;
    handle_pin(handle);
    PyThreadState *thread = handle_release_gil(handle);
    int r = snapbus_snapshot_refresh(table->snapshot);
    bool is_written =
        r >= 0 && columns_fit(table, &columns) && find_changed(table, rows, (size_t)r);
    for (int i = 0; is_written && i < r; i++)
        write_row(table, &columns, rows[i], snapbus_snapshot_change(table->snapshot, (size_t)i));
    unsigned long long generation = snapbus_snapshot_generation(table->snapshot);
    handle_acquire_gil(handle, thread);
    PyObject *answer =
        r < 0 ? raise_result(r) : Py_BuildValue("iNK", r, PyBool_FromLong(is_written), generation);
    handle_unpin(handle);
    release_columns(&columns);
    return answer;
}

static bool check_one_type(snapbus_snapshot *snapshot)
{
    const struct snapbus_item *first = snapbus_snapshot_item(snapshot, 0);
    const struct snapbus_item *item;
    for (size_t i = 1; (item = snapbus_snapshot_item(snapshot, i)); i++) {
        if (strcmp(item->type, first->type) != 0) {
            PyErr_Format(PyExc_TypeError,
                         "a table has one type, but '%s' is %.100s and '%s' is %.100s", first->key,
                         first->type, item->key, item->type);
            return false;
        }
    }
    return true;
}

static PyObject *list_keys(const struct table *table, const struct place *rows)
{
    PyObject *keys = PyTuple_New((Py_ssize_t)table->count);
    for (size_t row = 0; keys && row < table->count; row++) {
        PyObject *key = PyUnicode_FromString(rows[row].item->key);
        if (key)
            PyTuple_SET_ITEM(keys, row, key);
        else
            Py_CLEAR(keys);
    }
    return keys;
}

/* Returns (keys, type or None). */
static PyObject *sort_table(PyObject *module, PyObject *object)
{
    (void)module;
    struct table *table = handle_get(object, TABLE);
    if (!table)
        return NULL;
    forget_rows(table);
    if (!check_one_type(table->snapshot))
        return NULL;
    Handle *handle = (Handle *)object;
    handle_pin(handle);
    PyThreadState *thread = handle_release_gil(handle);
    struct place *rows = sort_rows(table);
    handle_acquire_gil(handle, thread);
    /* The garbage collector can run other code from here on. */
    handle->busy = true;
    const char *type = rows && table->count ? rows->item->type : NULL;
    PyObject *answer = rows ? Py_BuildValue("Nz", list_keys(table, rows), type) : PyErr_NoMemory();
    free(rows);
    handle->busy = false;
    handle_unpin(handle);
    return answer;
}

/* Writes every row, and returns how many the last refresh changed; or -1 if the reader has been
 * reopened since. */
static PyObject *fill_table(PyObject *module, PyObject *arguments)
{
    (void)module;
    struct columns columns;
    Handle *handle = parse_columns(arguments, &columns);
    if (!handle)
        return NULL;
    const struct table *table = handle->native;
    int64_t *rows = columns.changed.buf;
    size_t written = 0;
    size_t changed = 0;
    handle_pin(handle);
    PyThreadState *thread = handle_release_gil(handle);
    const struct snapbus_item *item;
    bool fits = columns_fit(table, &columns);
    for (size_t i = 0; fits && (item = snapbus_snapshot_item(table->snapshot, i)); i++) {
        int64_t row = row_of(table, item);
        if (row != NO_ROW)
            write_row(table, &columns, row, item);
        written += row != NO_ROW;
    }
    for (size_t i = 0; fits && (item = snapbus_snapshot_change(table->snapshot, i)); i++) {
        int64_t row = row_of(table, item);
        if (row != NO_ROW)
            rows[changed++] = row;
    }
    bool is_whole = fits && written == table->count;
    handle_acquire_gil(handle, thread);
    handle_unpin(handle);
    release_columns(&columns);
    return PyLong_FromLong(is_whole ? (long)changed : NO_ROW);
}

static PyObject *open_table(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *parent;
    PyObject *patterns;
    struct snapbus_snapshot_options options = {sizeof options};
    if (!PyArg_ParseTuple(arguments, "OO!z", &parent, &PyTuple_Type, &patterns, &options.type))
        return NULL;
    snapbus_snapshot *snapshot = snapshot_of(parent, patterns, &options);
    if (!snapshot)
        return NULL;
    struct table *table = calloc(1, sizeof *table);
    if (!table) {
        snapbus_snapshot_close(snapshot);
        return PyErr_NoMemory();
    }
    table->snapshot = snapshot;
    return handle_new(0, TABLE, table, (Handle *)parent);
}

PyMethodDef table_functions[] = {
    {"open_table", open_table, METH_VARARGS},
    {"refresh_table", refresh_table, METH_VARARGS},
    {"sort_table", sort_table, METH_O},
    {"fill_table", fill_table, METH_VARARGS},
    {NULL},
};
