/* A call of a writer that runs without the GIL, and can be interrupted. */
#pragma once

#include "handle.h"

/* These surround the call. The second gives back `writer`, which may be NULL. */
void unlocked_begin(Handle *writer);
Handle *unlocked_end(void);

/* Returns false, with an exception, if a wait must end. */
bool writer_may_go_on(const Handle *writer);

/* Lets the call's wait yield to Ctrl-C and to a close. */
int writer_is_interrupted(void *context);
