#include "writer_lock.h"

enum { LOCK_WAIT_US = 100000 };

/* This thread's call that has released the GIL. */
static _Thread_local struct call {
    PyThreadState *thread; /* NULL if there is none */
    Handle *writer;
} call;

/* Returns false, with an exception, if the wait must end. */
static bool may_go_on(const Handle *writer)
{
    if (PyErr_Occurred() || PyErr_CheckSignals() < 0)
        return false;
    if (!writer || !writer->closed)
        return true;
    PyErr_SetString(PyExc_ValueError, "the writer is closed");
    return false;
}

static bool acquire(Handle *writer)
{
    while (may_go_on(writer)) {
        PyThreadState *thread = PyEval_SaveThread();
        PyLockStatus status = PyThread_acquire_lock_timed(writer->lock, LOCK_WAIT_US, 1);
        PyEval_RestoreThread(thread);
        if (status == PY_LOCK_ACQUIRED)
            return true;
    }
    return false;
}

/* The GIL guards `lock_depth`, so a thread that has no rival leaves `lock` alone. The first rival
 * acquires `lock` on the holder's behalf, and sleeps until the holder releases it. */
static bool await_lock(Handle *writer)
{
    if (!writer->lock_depth && !writer->lock_waiters)
        return true;
    if (writer->lock_depth && !writer->has_lock)
        writer->has_lock = PyThread_acquire_lock(writer->lock, NOWAIT_LOCK);
    writer->lock_waiters++;
    bool is_acquired = acquire(writer);
    writer->lock_waiters--;
    if (is_acquired)
        writer->has_lock = true;
    return is_acquired;
}

snapbus_writer *writer_lock(Handle *writer)
{
    if (!writer->lock)
        writer->lock = PyThread_allocate_lock();
    if (!writer->lock) {
        PyErr_NoMemory();
        return NULL;
    }
    unsigned long thread = PyThread_get_thread_ident();
    bool is_held = writer->lock_depth && writer->lock_thread == thread;
    if (!is_held && !await_lock(writer))
        return NULL;
    writer->lock_thread = thread;
    writer->lock_depth++;
    snapbus_writer *native = handle_get(&writer->base, WRITER);
    if (!native)
        writer_unlock(writer);
    return native;
}

void writer_unlock(Handle *writer)
{
    writer->lock_depth--;
    if (writer->lock_depth || !writer->has_lock)
        return;
    writer->has_lock = false;
    PyThread_release_lock(writer->lock);
}

void writer_release_gil(Handle *writer)
{
    if (writer) {
        writer->busy = true;
        handle_pin(writer);
    }
    call = (struct call){PyEval_SaveThread(), writer};
}

void writer_acquire_gil(void)
{
    Handle *writer = call.writer;
    PyEval_RestoreThread(call.thread);
    call.thread = NULL;
    if (!writer)
        return;
    writer->busy = false;
    if (writer->must_abort)
        snapbus_abort(writer->native);
    writer->must_abort = false;
    handle_free_orphans(writer);
    handle_unpin(writer);
}

int writer_is_interrupted(void *context)
{
    (void)context;
    /* A signal handler can make a call of its own, on another writer. */
    struct call outer = call;
    if (!outer.thread)
        return 0;
    PyEval_RestoreThread(outer.thread);
    call.thread = NULL;
    bool interrupted = !may_go_on(outer.writer) || (outer.writer && outer.writer->is_interrupted);
    call = (struct call){PyEval_SaveThread(), outer.writer};
    return interrupted;
}
