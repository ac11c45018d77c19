#include "writer_lock.h"

enum { LOCK_WAIT_US = 100000 };

static bool acquire(Handle *writer)
{
    while (writer_may_go_on(writer)) {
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
    /* In a forked child, the holder is a thread that does not exist. */
    if (writer->pid != getpid()) {
        PyErr_SetString(PyExc_ChildProcessError, "a writer does not work in a forked child");
        return false;
    }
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

void writer_begin_call(Handle *writer)
{
    writer->busy = true;
    handle_pin(writer);
}

void writer_end_call(Handle *writer)
{
    writer->busy = false;
    if (writer->must_abort)
        snapbus_abort(writer->native);
    writer->must_abort = false;
    handle_free_orphans(writer);
    handle_unpin(writer);
}

void writer_release_gil(Handle *writer)
{
    if (writer)
        writer_begin_call(writer);
    unlocked_begin(writer);
}

void writer_acquire_gil(void)
{
    Handle *writer = unlocked_end();
    if (writer)
        writer_end_call(writer);
}
