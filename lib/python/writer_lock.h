/* Who may use a writer: one thread at a time, and nobody during a call that has released the GIL.
 *
 * The lock is recursive. A thread holds it for each call, and for as long as its frame is open. It
 * is taken and released in C alone, so no exception can come between that and its use.
 */
#pragma once

#include "unlocked.h"

/* Waits for the lock without the GIL. Returns the library's writer, or NULL with an exception. */
snapbus_writer *writer_lock(Handle *writer);
void writer_unlock(Handle *writer);

/* These two surround a call that can wait. `writer` is locked, or NULL while it is being made or
 * finished. */
void writer_release_gil(Handle *writer);
void writer_acquire_gil(void);

/* Between these two the writer is busy: it takes no call, and is neither aborted nor freed. */
void writer_begin_call(Handle *writer);
void writer_end_call(Handle *writer);
