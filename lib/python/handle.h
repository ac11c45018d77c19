/* A handle of the library as a Python object, which raises rather than crashes once it is closed.
 *
 * The GIL guards every field, and every call on a reader's handles runs under it with no Python
 * code in between, but for those between handle_release_gil() and handle_acquire_gil(). For
 * calls on a writer, see writer_lock.h.
 * Closing marks a handle and its children at once; each is freed when nothing pins it. */
#pragma once

#include "errors.h"

#include <snapbus.h>

enum kind { READER, KEY, SNAPSHOT, WATCH, WRITER, SLOT, TABLE, FEED };

typedef struct Handle {
    PyObject base;
    void *native; /* NULL once it is freed */
    enum kind kind;
    bool closed;
    bool busy;
    unsigned pins;         /* waits and calls in progress on it or on its children */
    struct Handle *parent; /* a strong reference */
    struct Handle *children, *next, **place;

    /* For a reader: calls on it that have released the GIL, in the process `calls_pid`. */
    unsigned calls;
    pid_t calls_pid;

    /* For a snapshot: by key, the large values that it has given away. For a reader: another that
     * lends values, and that it lets go of when it is reopened or closed. */
    PyObject *taken;

    /* For a slot: see slot.h. It also has a `type`. */
    uint32_t value_kind; /* enum snapbus_kind */
    uint32_t value_size;
    struct Handle *bus_key; /* a strong reference, if another program's type would prevail */
    bool was_staged;

    /* For a writer. */
    pid_t pid; /* of the process that opened it */
    bool is_owner;
    bool is_lent;        /* it is busy until a loan ends: see loan.c */
    bool is_interrupted; /* while it is set, the writer's waits raise InterruptedError */
    PyThread_type_lock lock;
    unsigned long lock_thread;
    unsigned lock_depth;
    unsigned lock_waiters;
    bool has_lock;          /* `lock` is acquired for `lock_thread` */
    struct Frame *frame;    /* the innermost one that is open */
    bool spoiled;           /* a part of the open frame has failed */
    bool must_abort;        /* a frame ended while the writer was busy */
    struct Handle *orphans; /* slots that were dropped while it was busy */
    PyObject *new_slots;    /* a list of the slots whose first value is in the open frame */
    PyObject *probe;        /* any key of the reader by which a producer finds types */

    /* For a key: what its last value was like. */
    uint64_t first; /* tables and snapshots use it too; reopening the reader clears it */
    uint32_t size;
    bool writable;     /* `decoder` wants a bytearray */
    PyObject *type;    /* a str */
    PyObject *decoder; /* a function of the bytes, or None */
} Handle;

extern PyTypeObject handle_type, assigner_type, memory_type, loan_type;
extern PyMethodDef reading_functions[], writing_functions[], snapshot_functions[],
    table_functions[], feed_functions[], loan_functions[];

/* Takes over what a call of the library made, or raises for its `result`. */
PyObject *handle_new(int result, enum kind kind, void *native, Handle *parent);

static inline bool handle_is(PyObject *object, enum kind kind)
{
    return Py_IS_TYPE(object, &handle_type) && ((Handle *)object)->kind == kind;
}

/* The library's handle, or NULL with an exception if it is closed, busy or of another kind. */
void *handle_get(PyObject *object, enum kind kind);

/* Frees the slots that were dropped while the writer was busy. */
void handle_free_orphans(Handle *writer);

void handle_close(Handle *handle);

/* For a reader that is open and has no calls in progress. In reading.c. */
int handle_reopen(Handle *reader);

/* Frees the slots of a writer that is closed and not busy. The caller must close the result. */
snapbus_writer *handle_take_writer(Handle *writer);

void handle_pin(Handle *handle);
void handle_unpin(Handle *handle);

/* These surround a long call on a reader or on its child, which is busy meanwhile. The reader is
 * neither reopened nor freed. The caller pins the handle for as long as it needs it. */
PyThreadState *handle_release_gil(Handle *handle);
void handle_acquire_gil(Handle *handle, PyThreadState *thread);

/* Lets other threads run for a moment. Returns false if a signal handler has raised. */
bool handle_pause(void);

/* Waits until the reader has no such call. Returns false with an exception. */
bool handle_await_calls(Handle *reader);

/* In reading.c. The first takes over `type` and `data`. */
PyObject *sample_of(PyObject *type, PyObject *data, struct snapbus_info info, uint64_t skipped,
                    const struct snapbus_identity *writer);

/* Its bytes, or None. */
PyObject *identity_of(const struct snapbus_identity *writer);

/* The tuple keeps the texts alive. Free the result with PyMem_Free(). */
const char **texts_of(PyObject *patterns);

/* In snapshot.c. Returns NULL with an exception. */
snapbus_snapshot *snapshot_of(PyObject *parent, PyObject *patterns,
                              const struct snapbus_snapshot_options *options);
