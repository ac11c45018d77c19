/* `writer[key] = value`, with no Python code where the key has a slot and the value is a plain one
 * of its type. The package's _assign() and _delete() do the rest. */
#include <math.h>

#include "frame.h"

typedef struct {
    PyObject base;
    Handle *writer;
    PyObject *slots; /* a dict: (type, slot) by key */
} Assigner;

struct encoded {
    const void *data;
    Py_ssize_t size;
    union {
        int64_t integer; /* little-endian, so its first bytes are the narrower integers */
        float single;
        double real;
    } number;
};

void slot_learn_type(Handle *slot, const char *type, bool converts)
{
    snapbus_type *parsed;
    slot->value_kind = SNAPBUS_KIND_JSON; /* which is never written here */
    slot->converts = converts;
    if (!type || snapbus_type_open(type, &parsed) < 0)
        return;
    slot->value_kind = snapbus_type_layout(parsed)->kind;
    slot->value_size = snapbus_type_layout(parsed)->size;
    snapbus_type_close(parsed);
}

static bool encode_float(const Handle *slot, double value, struct encoded *out)
{
    out->number.real = value;
    if (slot->value_size == sizeof(double))
        return true;
    out->number.single = (float)value;
    return out->number.single == value || (slot->converts && isfinite(out->number.single));
}

static bool encode_integer(const Handle *slot, PyObject *object, struct encoded *out)
{
    int overflow;
    long long value = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (overflow)
        return false;
    if (slot->value_kind == SNAPBUS_KIND_FLOAT)
        return value > -(1LL << 53) && value < 1LL << 53 && encode_float(slot, (double)value, out);
    out->number.integer = value;
    unsigned bits = 8 * slot->value_size;
    if (slot->value_kind == SNAPBUS_KIND_UNSIGNED)
        return value >= 0 && (bits == 64 || value < 1LL << bits);
    if (slot->value_kind != SNAPBUS_KIND_SIGNED)
        return false;
    return bits == 64 || (value >= -(1LL << (bits - 1)) && value < 1LL << (bits - 1));
}

static bool encode(const Handle *slot, PyObject *value, struct encoded *out)
{
    out->data = &out->number;
    out->size = slot->value_size;
    if (PyFloat_CheckExact(value))
        return slot->value_kind == SNAPBUS_KIND_FLOAT &&
               encode_float(slot, PyFloat_AS_DOUBLE(value), out);
    if (PyLong_CheckExact(value))
        return encode_integer(slot, value, out);
    if (PyBool_Check(value)) {
        out->number.integer = value == Py_True;
        return slot->value_kind == SNAPBUS_KIND_BOOL;
    }
    if (PyBytes_CheckExact(value)) {
        out->data = PyBytes_AS_STRING(value);
        out->size = PyBytes_GET_SIZE(value);
        return slot->value_kind == SNAPBUS_KIND_BYTES;
    }
    if (!PyUnicode_CheckExact(value) || slot->value_kind != SNAPBUS_KIND_TEXT)
        return false;
    out->data = PyUnicode_AsUTF8AndSize(value, &out->size);
    if (!out->data)
        PyErr_Clear();
    return out->data;
}

/* A new reference, or NULL without an exception. */
static Handle *find_slot(const Assigner *assigner, PyObject *key)
{
    if (!assigner->slots || !PyUnicode_CheckExact(key))
        return NULL;
    PyObject *entry = PyDict_GetItemWithError(assigner->slots, key);
    if (!entry || !PyTuple_CheckExact(entry) || PyTuple_GET_SIZE(entry) != 2)
        return NULL;
    PyObject *slot = PyTuple_GET_ITEM(entry, 1);
    return Py_IS_TYPE(slot, &handle_type) ? (Handle *)Py_NewRef(slot) : NULL;
}

static PyObject *put(Handle *writer, Handle *slot, const struct encoded *value)
{
    if (!frame_begin_write(writer))
        return NULL;
    snapbus_slot *native = handle_get(&slot->base, SLOT);
    int r = native ? snapbus_stage(native, value->data, (size_t)value->size) : -EBADF;
    return frame_end_write(writer, r);
}

static int assign(PyObject *self, PyObject *key, PyObject *value)
{
    Assigner *assigner = (Assigner *)self;
    Handle *slot = value ? find_slot(assigner, key) : NULL;
    struct encoded encoded;
    PyObject *answer;
    if (slot && encode(slot, value, &encoded))
        answer = put(assigner->writer, slot, &encoded);
    else if (value)
        answer = PyObject_CallMethod(self, "_assign", "OO", key, value);
    else
        answer = PyObject_CallMethod(self, "_delete", "(O)", key);
    Py_XDECREF(slot);
    Py_XDECREF(answer);
    return answer ? 0 : -1;
}

static int init(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    (void)keywords;
    Assigner *assigner = (Assigner *)self;
    PyObject *writer;
    PyObject *slots;
    if (assigner->slots)
        return 0;
    if (!PyArg_ParseTuple(arguments, "O!O!", &handle_type, &writer, &PyDict_Type, &slots))
        return -1;
    assigner->writer = (Handle *)Py_NewRef(writer);
    assigner->slots = Py_NewRef(slots);
    return 0;
}

static void deallocate(PyObject *self)
{
    Py_XDECREF(((Assigner *)self)->slots);
    Py_XDECREF(((Assigner *)self)->writer);
    Py_TYPE(self)->tp_free(self);
}

PyTypeObject assigner_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "snapbus._native.Assigner",
    .tp_basicsize = sizeof(Assigner),
    .tp_flags = Py_TPFLAGS_BASETYPE,
    .tp_new = PyType_GenericNew,
    .tp_init = init,
    .tp_dealloc = deallocate,
    .tp_as_mapping = &(PyMappingMethods){.mp_ass_subscript = assign},
};
