/* The module snapbus._native: its contents, and the calls that need no handle. */
#include "frame.h"
#include "slot.h"

static PyObject *names_of(const struct snapbus_layout *layout)
{
    PyObject *names = PyDict_New();
    for (uint32_t i = 0; names && i < layout->enumerator_count; i++) {
        PyObject *value = PyLong_FromLongLong(layout->enumerators[i].value);
        if (!value || PyDict_SetItemString(names, layout->enumerators[i].name, value) < 0)
            Py_CLEAR(names);
        Py_XDECREF(value);
    }
    return names;
}

/* (kind, size, count, parts, names, align, spanned, name), where the parts are the element, or
 * (name, offset, field) each; the names are an enum's; and `spanned` is the fixed size if it has
 * spans. */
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
    return Py_BuildValue("sIINNIIz", kinds[layout->kind], layout->size, layout->count, parts,
                         names_of(layout), layout->align,
                         layout->has_spans ? layout->fixed_size : 0, layout->type_name);
}

/* Returns NULL with an exception. */
static snapbus_type *parse_type(PyObject *arguments)
{
    const char *description;
    if (!PyArg_ParseTuple(arguments, "s", &description))
        return NULL;
    snapbus_type *type;
    int r = snapbus_type_open(description, &type);
    if (r < 0)
        raise_result(r);
    return r < 0 ? NULL : type;
}

static PyObject *layout(PyObject *module, PyObject *arguments)
{
    (void)module;
    snapbus_type *type = parse_type(arguments);
    PyObject *result = type ? describe(snapbus_type_layout(type)) : NULL;
    snapbus_type_close(type);
    return result;
}

static PyObject *canonical(PyObject *module, PyObject *arguments)
{
    (void)module;
    snapbus_type *type = parse_type(arguments);
    PyObject *text = type ? PyUnicode_FromString(snapbus_type_text(type)) : NULL;
    snapbus_type_close(type);
    return text;
}

static void close_type(PyObject *capsule)
{
    snapbus_type_close(PyCapsule_GetPointer(capsule, "snapbus_type"));
}

static PyObject *open_type(PyObject *module, PyObject *arguments)
{
    (void)module;
    snapbus_type *type = parse_type(arguments);
    PyObject *capsule = type ? PyCapsule_New(type, "snapbus_type", close_type) : NULL;
    if (!capsule)
        snapbus_type_close(type);
    return capsule;
}

static PyObject *check_value(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *capsule;
    Py_buffer value;
    if (!PyArg_ParseTuple(arguments, "Oy*", &capsule, &value))
        return NULL;
    const snapbus_type *type = PyCapsule_GetPointer(capsule, "snapbus_type");
    int r = type ? snapbus_type_check(type, value.buf, (size_t)value.len) : -EINVAL;
    PyBuffer_Release(&value);
    if (r < 0)
        return raise_result(-EINVAL);
    return Py_NewRef(Py_None);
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
    {"layout", layout, METH_VARARGS},       {"canonical", canonical, METH_VARARGS},
    {"open_type", open_type, METH_VARARGS}, {"check_value", check_value, METH_VARARGS},
    {"remove", remove_bus, METH_VARARGS},   {NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "snapbus._native", NULL, -1, functions};

#define FLAG(name)                                                                                 \
    {                                                                                              \
#name, SNAPBUS_##name                                                                      \
    }

static bool add_flags(PyObject *module)
{
    static const struct {
        const char *name;
        long value;
    } flags[] = {FLAG(NO_VALUES),
                 FLAG(PASSIVE),
                 FLAG(NOTICE_STALE),
                 FLAG(VIEWERS),
                 FLAG(TAKE_OVER),
                 FLAG(EPHEMERAL),
                 FLAG(WAIT),
                 FLAG(FROM_STATE),
                 FLAG(FROM_NOW),
                 FLAG(FROM_GENERATION),
                 FLAG(FROM_OLDEST),
                 FLAG(EVENT_DELETE),
                 FLAG(EVENT_STATE),
                 FLAG(EVENT_GAP),
                 {"SLOT_OUTDATED", SLOT_OUTDATED},
                 {"SLOT_AGREES", SLOT_AGREES}};
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++)
        if (PyModule_AddIntConstant(module, flags[i].name, flags[i].value) < 0)
            return false;
    return true;
}

PyMODINIT_FUNC PyInit__native(void);
PyMODINIT_FUNC PyInit__native(void)
{
    PyObject *module = PyModule_Create(&definition);
    if (module &&
        (PyModule_AddType(module, &handle_type) < 0 || PyModule_AddType(module, &frame_type) < 0 ||
         PyModule_AddType(module, &assigner_type) < 0 || PyType_Ready(&memory_type) < 0 ||
         PyModule_AddFunctions(module, snapshot_functions) < 0 || PyType_Ready(&loan_type) < 0 ||
         PyModule_AddFunctions(module, loan_functions) < 0 ||
         PyModule_AddFunctions(module, table_functions) < 0 ||
         PyModule_AddFunctions(module, feed_functions) < 0 ||
         PyModule_AddFunctions(module, reading_functions) < 0 ||
         PyModule_AddFunctions(module, writing_functions) < 0 || !add_errors(module) ||
         !add_flags(module) ||
         PyModule_AddStringConstant(module, "version", snapbus_version()) < 0))
        Py_CLEAR(module);
    return module;
}
