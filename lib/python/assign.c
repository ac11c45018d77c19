/* `writer[key] = value`, with no Python code where the key has a slot and the value is a plain one
 * of its type. The package's _assign() and _delete() do the rest. */
#include <math.h>

#include "frame.h"
#include "slot.h"

#include <structmember.h>

typedef struct {
    PyObject base;
    PyObject *slots; /* a dict, by key */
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

static bool encode_float(const Handle *slot, double value, struct encoded *out)
{
    out->number.real = value;
    if (slot->value_size == sizeof(double))
        return true;
    out->number.single = (float)value;
    return !isinf(out->number.single) || isinf(value);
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
    if (!PyUnicode_CheckExact(key))
        return NULL;
    PyObject *slot = PyDict_GetItemWithError(assigner->slots, key);
    if (!slot || !handle_is(slot, SLOT))
        return NULL;
    return (Handle *)Py_NewRef(slot);
}

/* Returns as frame_put() does, and 0 also for a key or a value that needs the package. */
static int assign_plainly(const Assigner *assigner, PyObject *key, PyObject *value)
{
    Handle *slot = find_slot(assigner, key);
    if (!slot)
        return 0;
    struct encoded encoded;
    int r = 0;
    if (encode(slot, value, &encoded))
        r = frame_put(slot, encoded.data, (size_t)encoded.size);
    Py_DECREF(slot);
    return r;
}

static int assign(PyObject *self, PyObject *key, PyObject *value)
{
    int r = value ? assign_plainly((Assigner *)self, key, value) : 0;
    if (r != 0)
        return Py_MIN(r, 0);
    PyObject *answer;
    if (value)
        answer = PyObject_CallMethod(self, "_assign", "OO", key, value);
    else
        answer = PyObject_CallMethod(self, "_delete", "(O)", key);
    Py_XDECREF(answer);
    return answer ? 0 : -1;
}

/* _replace_slot(key, old, new) retires `old` and returns True. But if another thread or a signal
 * handler has replaced `old` first, it retires `new` and returns False. */
static PyObject *replace_slot(PyObject *self, PyObject *arguments)
{
    PyObject *slots = ((Assigner *)self)->slots;
    PyObject *key;
    PyObject *old;
    Handle *made;
    if (!PyArg_ParseTuple(arguments, "UOO!", &key, &old, &handle_type, &made))
        return NULL;
    PyObject *present = PyDict_GetItem(slots, key);
    if (present && present != old) {
        slot_retire(made);
        Py_RETURN_FALSE;
    }
    if (PyDict_SetItem(slots, key, &made->base) < 0)
        return NULL;
    if (handle_is(old, SLOT))
        slot_retire((Handle *)old);
    Py_RETURN_TRUE;
}

static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    Assigner *assigner = (Assigner *)PyType_GenericNew(type, arguments, keywords);
    if (!assigner)
        return NULL;
    assigner->slots = PyDict_New();
    if (!assigner->slots)
        Py_CLEAR(assigner);
    return (PyObject *)assigner;
}

static void deallocate(PyObject *self)
{
    Py_XDECREF(((Assigner *)self)->slots);
    Py_TYPE(self)->tp_free(self);
}

PyTypeObject assigner_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "snapbus._native.Assigner",
    .tp_basicsize = sizeof(Assigner),
    .tp_flags = Py_TPFLAGS_BASETYPE,
    .tp_new = create,
    .tp_methods = (PyMethodDef[]){{"_replace_slot", replace_slot, METH_VARARGS}, {NULL}},
    .tp_members =
        (PyMemberDef[]){{"_slots", T_OBJECT, offsetof(Assigner, slots), READONLY}, {NULL}},
    .tp_dealloc = deallocate,
    .tp_as_mapping = &(PyMappingMethods){.mp_ass_subscript = assign},
};
