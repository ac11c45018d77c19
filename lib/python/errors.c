#include "errors.h"

#include <snapbus.h>

static PyObject *version_conflict;
static PyObject *fenced;
static PyObject *claimed;
static PyObject *claimed_write;

static PyObject *class_of(int result)
{
    if (result == -ECANCELED)
        return version_conflict;
    if (result == -EKEYREVOKED)
        return fenced;
    bool is_claimed = strstr(snapbus_error(), " claimed by ");
    if (is_claimed && result == -EBUSY)
        return claimed;
    return is_claimed && result == -EPERM ? claimed_write : PyExc_OSError;
}

PyObject *raise_result(int result)
{
    if (PyErr_Occurred())
        return NULL;
    const char *text = snapbus_error();
    PyObject *message = PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace");
    if (!message)
        return NULL;
    if (result == -EINVAL || result == -EMSGSIZE || result == -ENAMETOOLONG) {
        PyErr_SetObject(PyExc_ValueError, message);
    } else if (result == -ENOMEM) {
        PyErr_SetObject(PyExc_MemoryError, message);
    } else {
        PyObject *kind = class_of(result);
        PyObject *arguments = Py_BuildValue("iO", -result, message);
        if (arguments)
            PyErr_SetObject(kind, arguments);
        Py_XDECREF(arguments);
    }
    Py_DECREF(message);
    return NULL;
}

PyObject *none_or_raise(int result)
{
    if (result < 0 || PyErr_Occurred())
        return raise_result(result);
    return Py_NewRef(Py_None);
}

static bool add_error(PyObject *module, PyObject **made, const char *name, const char *text,
                      PyObject *bases)
{
    *made = bases ? PyErr_NewExceptionWithDoc(name, text, bases, NULL) : NULL;
    return *made && PyModule_AddObjectRef(module, strrchr(name, '.') + 1, *made) == 0;
}

bool add_errors(PyObject *module)
{
    if (!add_error(module, &version_conflict, "snapbus.VersionConflict",
                   "A key lacks the version that a frame expected.", PyExc_OSError) ||
        !add_error(
            module, &fenced, "snapbus.Fenced",
            "This producer's claim was taken over, its lease has lapsed, or a rule forbids it.",
            PyExc_OSError) ||
        !add_error(module, &claimed, "snapbus.Claimed", "Another producer has claimed these keys.",
                   PyExc_OSError))
        return false;
    PyObject *bases = PyTuple_Pack(2, claimed, PyExc_PermissionError);
    bool added = add_error(module, &claimed_write, "snapbus.ClaimedWrite",
                           "A write to keys that another producer has claimed.", bases);
    Py_XDECREF(bases);
    return added;
}
