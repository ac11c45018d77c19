/* A writer's frames. A write is committed or raises, whatever cuts into it.
 *
 * - A write outside a frame is one call into C, which stages and commits.
 * - A frame opens and ends in C, and one that is dropped without its end is aborted.
 * - A write from outside the block of an open frame raises, because that frame could take it along
 *   when it is aborted.
 */
#pragma once

#include "handle.h"

extern PyTypeObject frame_type;

/* These two surround one write. The first returns NULL with an exception, and then the second is
 * not called. The second takes the library's result, commits unless a frame is open, and returns
 * None or NULL. */
snapbus_writer *frame_begin_write(Handle *writer);
PyObject *frame_end_write(Handle *writer, int result);

/* A whole write of one value. Returns 1, or 0 if the slot is outdated and nothing was written, or
 * -1 with an exception. */
int frame_put(Handle *slot, const void *value, size_t size);

/* Makes the open frame fail, if the caller is in its block. */
void frame_spoil(Handle *writer);
