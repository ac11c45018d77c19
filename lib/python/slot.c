#include "slot.h"

void slot_init(Handle *slot, PyObject *type, PyObject *bus_key)
{
    if (type == Py_None)
        return;
    snapbus_type *parsed;
    slot->value_kind = SNAPBUS_KIND_JSON; /* which assign.c leaves to the package */
    if (snapbus_type_open(PyUnicode_AsUTF8(type), &parsed) == 0) {
        slot->value_kind = snapbus_type_layout(parsed)->kind;
        slot->value_size = snapbus_type_layout(parsed)->size;
        snapbus_type_close(parsed);
    }
    slot->type = Py_NewRef(type);
    if (bus_key != Py_None)
        slot->bus_key = (Handle *)Py_NewRef(bus_key);
}

void slot_retire(Handle *slot)
{
    Py_CLEAR(slot->type);
}

enum slot_state slot_state(const Handle *slot)
{
    if (!slot->type)
        return SLOT_OUTDATED;
    if (!slot->bus_key)
        return SLOT_AGREES;
    if (slot->bus_key->closed)
        return SLOT_OUTDATED;
    char present[SNAPBUS_TYPE_MAX + 1];
    int r = snapbus_key_type(slot->bus_key->native, present, sizeof present, NULL);
    if (r == -ENOENT)
        return SLOT_KEY_ABSENT;
    /* The package asks again, and so follows a new bus or raises the error. */
    if (r < 0 || strcmp(present, PyUnicode_AsUTF8(slot->type)) != 0)
        return SLOT_OUTDATED;
    return SLOT_AGREES;
}

static int note_staged(Handle *slot)
{
    if (!handle_get(&slot->base, SLOT))
        return -EBADF;
    if (!slot->was_staged && PyList_Append(slot->parent->new_slots, &slot->base) < 0)
        return -ENOMEM;
    slot->was_staged = true;
    return 0;
}

int slot_stage(Handle *slot, const void *value, size_t size)
{
    int r = note_staged(slot);
    return r < 0 ? r : snapbus_stage(slot->native, value, size);
}

int slot_reserve(Handle *slot, size_t size, void **place)
{
    int r = note_staged(slot);
    return r < 0 ? r : snapbus_reserve(slot->native, size, place);
}

void slot_end_frame(Handle *writer, bool is_committed)
{
    Py_ssize_t count = PyList_GET_SIZE(writer->new_slots);
    if (!count)
        return;
    for (Py_ssize_t i = 0; !is_committed && i < count; i++)
        slot_retire((Handle *)PyList_GET_ITEM(writer->new_slots, i));
    PyList_SetSlice(writer->new_slots, 0, count, NULL);
}
