/* Which Python code is inside a `with` block, and which has only cut into it on the same thread:
 * another task or the caller of a generator while the block is suspended, another greenlet, a
 * signal handler, or a finalizer. */
#pragma once

#include "handle.h"

struct scope {
    PyFrameObject *block;     /* the call that has the `with` statement */
    PyFrameObject *generator; /* the innermost generator or coroutine that is running it, if any */
    PyObject *greenlet;       /* the one that is running it, if the program uses greenlets */
};

/* For the block whose __enter__ is running. */
void scope_init(struct scope *scope);
void scope_clear(struct scope *scope);

/* Whether the code that has called the package's running method is inside the block. It can return
 * false with an exception. */
bool scope_has_caller(const struct scope *scope);
