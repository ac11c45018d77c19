/* A handle of the library as a Python object, which raises rather than crashes once it is closed.
 *
 * The GIL guards every field, and every call on a reader's handles runs under it with no Python
 * code in between. Only calls on a writer release it: see writer_lock.h.
 * Closing marks a handle and its children at once; each is freed when nothing pins it. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdbool.h>

#include <snapbus.h>

enum kind { READER, KEY, SNAPSHOT, WATCH, WRITER, SLOT };

typedef struct Handle {
    PyObject base;
    void *native; /* NULL once it is freed */
    enum kind kind;
    bool closed;
    bool busy;
    unsigned pins;         /* waits and calls in progress on it or on its children */
    struct Handle *parent; /* a strong reference */
    struct Handle *children, *next, **place;

    /* For a writer. */
    PyThread_type_lock lock;
    unsigned long lock_thread;
    unsigned lock_depth;
    struct Frame *frame;    /* the innermost one that is open */
    bool spoiled;           /* a part of the open frame has failed */
    bool must_abort;        /* a frame ended while the writer was busy */
    struct Handle *orphans; /* slots that were dropped while it was busy */

    /* For a key: what its last value was like. */
    uint64_t first;
    uint32_t size;
    bool writable;     /* `decoder` wants a bytearray */
    PyObject *type;    /* a str */
    PyObject *decoder; /* a function of the bytes, or None */
} Handle;

extern PyTypeObject handle_type;
extern PyMethodDef reading_functions[], writing_functions[];

/* Raises the exception for a failed call of the library, unless one is set. Returns NULL. */
PyObject *raise_result(int result);

/* None for a success, unless a signal handler has raised during the call. */
PyObject *none_or_raise(int result);

/* Takes over what a call of the library made, or raises for its `result`. */
PyObject *handle_new(int result, enum kind kind, void *native, Handle *parent);

/* The library's handle, or NULL with an exception if it is closed, busy or of another kind. */
void *handle_get(PyObject *object, enum kind kind);

/* Frees the slots that were dropped while the writer was busy. */
void handle_free_orphans(Handle *writer);

void handle_pin(Handle *handle);
void handle_unpin(Handle *handle);

PyObject *key_value(PyObject *self, PyObject *unused);
