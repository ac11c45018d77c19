/* The module snapbus._native: its errors, and the calls that need no handle. */
#include "handle.h"

#include "codec/type.h"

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

/* (kind, size, count, parts), where the parts are the element, or (name, offset, field) each. */
static PyObject *describe(const struct sb_type *type, const struct sb_node *node)
{
    static const char *const kinds[] = {"bytes", "text", "json",  "bool",  "u",
                                        "i",     "f",    "chars", "array", "record"};
    PyObject *parts = PyList_New(0);
    bool nested = node->kind == SB_KIND_ARRAY || node->kind == SB_KIND_RECORD;
    for (const struct sb_node *part = nested ? sb_type_node(type, node->child) : NULL;
         parts && part;
         part = node->kind == SB_KIND_RECORD ? sb_type_node(type, part->next) : NULL) {
        PyObject *entry =
            Py_BuildValue("s#IN", sb_type_text(type) + part->name, (Py_ssize_t)part->name_size,
                          part->offset, describe(type, part));
        if (!entry || PyList_Append(parts, entry) < 0)
            Py_CLEAR(parts);
        Py_XDECREF(entry);
    }
    return Py_BuildValue("sIIN", kinds[node->kind], node->size, node->count, parts);
}

static PyObject *layout(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *description;
    if (!PyArg_ParseTuple(arguments, "s", &description))
        return NULL;
    struct sb_type type = {0};
    int r = sb_type_parse(&type, description);
    PyObject *result = r < 0 ? raise_result(r) : describe(&type, sb_type_root(&type));
    sb_type_deinit(&type);
    return result;
}

static PyObject *remove_bus(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *bus;
    if (!PyArg_ParseTuple(arguments, "z", &bus))
        return NULL;
    int r = snapbus_remove(bus);
    return r < 0 ? raise_result(r) : Py_NewRef(Py_None);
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
    sb_impatience = writing_gives_up;
    version_conflict = PyErr_NewExceptionWithDoc("snapbus.VersionConflict",
                                                 "A key lacks the version that a frame expected.",
                                                 PyExc_OSError, NULL);
    PyObject *module = version_conflict ? PyModule_Create(&definition) : NULL;
    if (module && (PyModule_AddType(module, &handle_type) < 0 ||
                   PyModule_AddFunctions(module, reading_functions) < 0 ||
                   PyModule_AddFunctions(module, writing_functions) < 0 ||
                   PyModule_AddObjectRef(module, "VersionConflict", version_conflict) < 0 ||
                   PyModule_AddStringConstant(module, "version", snapbus_version()) < 0))
        Py_CLEAR(module);
    return module;
}
