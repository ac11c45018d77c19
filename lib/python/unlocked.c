#include "unlocked.h"

/* This thread's call that has released the GIL. */
static _Thread_local struct call {
    PyThreadState *thread; /* NULL if there is none */
    Handle *writer;
} call;

bool writer_may_go_on(const Handle *writer)
{
    if (PyErr_Occurred() || PyErr_CheckSignals() < 0)
        return false;
    if (!writer || !writer->closed)
        return true;
    PyErr_SetString(PyExc_ValueError, "the writer is closed");
    return false;
}

void unlocked_begin(Handle *writer)
{
    call = (struct call){PyEval_SaveThread(), writer};
}

Handle *unlocked_end(void)
{
    PyEval_RestoreThread(call.thread);
    call.thread = NULL;
    return call.writer;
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
    bool interrupted =
        !writer_may_go_on(outer.writer) || (outer.writer && outer.writer->is_interrupted);
    call = (struct call){PyEval_SaveThread(), outer.writer};
    return interrupted;
}
