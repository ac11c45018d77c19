/* A slot and its type, which keep an assignment from changing the type of a key.
 *
 * A slot writes values of one type, and the library gives the key that type. So a slot is used only
 * while that is the key's type too. It is retired for good when another slot replaces it, or when
 * the frame with its first value fails. A slot that has a `bus_key` is also compared with the bus
 * before each value, because another producer may have changed the key's type. The daemon
 * refuses the value of such a slot if the type changes after that comparison.
 */
#pragma once

#include "handle.h"

enum slot_state {
    SLOT_OUTDATED,
    SLOT_KEY_ABSENT, /* the key is new, was deleted or has expired: the slot's type holds */
    SLOT_AGREES,
};

/* For a new slot. `type` is a str or None, and `bus_key` is a reader's key or None. */
void slot_init(Handle *slot, PyObject *type, PyObject *bus_key);

/* The slot then has no type, like one that was opened without a type. */
void slot_retire(Handle *slot);

enum slot_state slot_state(const Handle *slot);

/* As snapbus_stage() and snapbus_reserve(), under the writer's lock. A failure may have set an
 * exception. */
int slot_stage(Handle *slot, const void *value, size_t size);
int slot_reserve(Handle *slot, size_t size, void **place);

/* Call it at the end of each of the writer's frames. */
void slot_end_frame(Handle *writer, bool is_committed);
