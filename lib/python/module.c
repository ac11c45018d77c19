/* The module snapbus._native: its errors, and the calls that need no handle. */
#include "frame.h"

static PyObject *version_conflict;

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
        PyObject *arguments = Py_BuildValue("iO", -result, message);
        if (arguments)
            PyErr_SetObject(result == -ECANCELED ? version_conflict : PyExc_OSError, arguments);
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

/* (kind, size, count, parts), where the parts are the element, or (name, offset, field) each. */
static PyObject *describe(const struct snapbus_layout *layout)
{
    static const char *const kinds[] = {"bytes", "text", "json",  "bool",  "u",
                                        "i",     "f",    "chars", "array", "record"};
    PyObject *parts = PyList_New(0);
    for (const struct snapbus_layout *part = layout->child; parts && part; part = part->next) {
        PyObject *entry =
            Py_BuildValue("sIN", part->name ? part->name : "", part->offset, describe(part));
        if (!entry || PyList_Append(parts, entry) < 0)
            Py_CLEAR(parts);
        Py_XDECREF(entry);
    }
    return Py_BuildValue("sIIN", kinds[layout->kind], layout->size, layout->count, parts);
}

static PyObject *layout(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *description;
    if (!PyArg_ParseTuple(arguments, "s", &description))
        return NULL;
    snapbus_type *type;
    int r = snapbus_type_open(description, &type);
    if (r < 0)
        return raise_result(r);
    PyObject *result = describe(snapbus_type_layout(type));
    snapbus_type_close(type);
    return result;
}

static PyObject *remove_bus(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *bus;
    if (!PyArg_ParseTuple(arguments, "z", &bus))
        return NULL;
    int r = snapbus_remove(bus);
    if (r < 0)
        return raise_result(r);
    return Py_NewRef(Py_None);
}

static PyMethodDef functions[] = {
    {"layout", layout, METH_VARARGS},
    {"remove", remove_bus, METH_VARARGS},
    {NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "snapbus._native", NULL, -1, functions};

PyMODINIT_FUNC PyInit__native(void);
PyMODINIT_FUNC PyInit__native(void)
{
    version_conflict = PyErr_NewExceptionWithDoc("snapbus.VersionConflict",
                                                 "A key lacks the version that a frame expected.",
                                                 PyExc_OSError, NULL);
    PyObject *module = version_conflict ? PyModule_Create(&definition) : NULL;
    if (module &&
        (PyModule_AddType(module, &handle_type) < 0 || PyModule_AddType(module, &frame_type) < 0 ||
         PyModule_AddFunctions(module, reading_functions) < 0 ||
         PyModule_AddFunctions(module, writing_functions) < 0 ||
         PyModule_AddObjectRef(module, "VersionConflict", version_conflict) < 0 ||
         PyModule_AddStringConstant(module, "version", snapbus_version()) < 0))
        Py_CLEAR(module);
    return module;
}
