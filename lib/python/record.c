#include "record.h"

#include "base/names.h"
#include "stream/recording.h"

static int check_row(const char *key, Py_ssize_t size)
{
    if (sb_key_check(key) < 0)
        return -EINVAL;
    if (size > SNAPBUS_VALUE_MAX)
        return sb_fail(EINVAL, "a value of '%s' is over the limit of 1 GiB", key);
    return 0;
}

static int add_row(struct sb_recording *recording, PyObject *row)
{
    struct snapbus_item item = {0};
    Py_buffer value;
    if (!PyArg_ParseTuple(row, "ssy*LKI", &item.key, &item.type, &value, &item.info.time_ns,
                          &item.info.version, &item.depth))
        return -EINVAL;
    item.value = value.buf;
    item.info.size = item.capacity = (uint32_t)value.len;
    item.info.generation = recording->mark.generation + 1;
    item.info.first_version = 1;
    struct sb_origin mark = {0, item.info.generation,
                             SB_MAX(item.info.time_ns, recording->mark.wall_ns)};
    int r = check_row(item.key, value.len);
    if (r == 0)
        r = sb_recording_add(recording,
                             &(struct sb_recorded_frame){mark, .items = &item, .count = 1});
    PyBuffer_Release(&value);
    return r;
}

static int add_rows(struct sb_recording *recording, PyObject *rows)
{
    int r = 0;
    for (PyObject *row; r == 0 && (row = PyIter_Next(rows));) {
        r = add_row(recording, row);
        Py_DECREF(row);
    }
    return r < 0 || PyErr_Occurred() ? r : sb_recording_end(recording);
}

PyObject *record_rows(PyObject *module, PyObject *arguments)
{
    (void)module;
    struct sb_recording_options options = {0};
    PyObject *iterable;
    if (!PyArg_ParseTuple(arguments, "yO", &options.path, &iterable))
        return NULL;
    PyObject *rows = PyObject_GetIter(iterable);
    if (!rows)
        return NULL;
    struct sb_recording recording;
    int r = sb_recording_begin(&recording, &options);
    if (r == 0)
        r = add_rows(&recording, rows);
    if (r < 0 && !PyErr_Occurred())
        PyErr_Format(r == -EINVAL ? PyExc_ValueError : PyExc_OSError, "%s", snapbus_error());
    sb_recording_deinit(&recording);
    Py_DECREF(rows);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}
