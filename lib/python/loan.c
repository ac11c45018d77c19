/* The bus's own memory as a Python buffer.
 *
 * Python cannot take a buffer back, so the memory stays valid for as long as anything refers to the
 * loan. A loan for reading holds a key of a reader that is never closed or reopened. A loan for
 * writing keeps its writer busy, so that the cell is neither committed nor used again. */
#include "frame.h"
#include "slot.h"
#include "writer_lock.h"

typedef struct {
    PyObject base;
    Handle *lender; /* a key or a writer */
    void *data;
    Py_ssize_t size;
} Loan;

static int get_buffer(PyObject *self, Py_buffer *view, int flags)
{
    const Loan *loan = (Loan *)self;
    return PyBuffer_FillInfo(view, self, loan->data, loan->size, loan->lender->kind == KEY, flags);
}

static void end_loan(PyObject *self)
{
    Handle *lender = ((Loan *)self)->lender;
    PyObject_Free(self);
    if (lender->kind == WRITER) {
        lender->is_lent = false;
        writer_end_call(lender);
    }
    Py_DECREF(lender);
}

PyTypeObject loan_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "snapbus._native.Loan",
    .tp_basicsize = sizeof(Loan),
    .tp_dealloc = end_loan,
    .tp_as_buffer = &(PyBufferProcs){.bf_getbuffer = get_buffer},
};

static PyObject *lend(Handle *lender, const void *data, size_t size)
{
    Loan *loan = PyObject_New(Loan, &loan_type);
    if (!loan)
        return NULL;
    loan->lender = (Handle *)Py_NewRef(lender);
    loan->data = (void *)data;
    loan->size = (Py_ssize_t)size;
    if (lender->kind == WRITER) {
        lender->is_lent = true;
        writer_begin_call(lender);
    }
    return &loan->base;
}

/* Returns a sample whose data is a loan. -EAGAIN also stands for a type that has just changed. */
static PyObject *borrow(PyObject *module, PyObject *object)
{
    (void)module;
    snapbus_key *key = handle_get(object, KEY);
    if (!key)
        return NULL;
    char type[SNAPBUS_TYPE_MAX + 1];
    uint64_t first;
    int r = snapbus_key_type(key, type, sizeof type, &first);
    if (r < 0)
        return raise_result(r);
    const void *value;
    struct snapbus_info info;
    r = snapbus_borrow(key, 0, &value, &info);
    if (r < 0)
        return raise_result(r);
    if (r == 0 || info.first_version != first)
        return raise_result(-EAGAIN);
    Handle *handle = (Handle *)object;
    struct snapbus_identity writer;
    bool is_known = snapbus_identify(handle->parent->native, info.writer, &writer) == 0;
    return sample_of(PyUnicode_FromString(type), lend(handle, value, info.size), info, 0,
                     is_known ? &writer : NULL);
}

static PyObject *is_intact(PyObject *module, PyObject *object)
{
    (void)module;
    snapbus_key *key = handle_get(object, KEY);
    return key ? PyBool_FromLong(snapbus_borrow_check(key) == 0) : NULL;
}

static PyObject *prefault(PyObject *module, PyObject *object)
{
    (void)module;
    snapbus_key *key = handle_get(object, KEY);
    return key ? none_or_raise(snapbus_key_prefault(key)) : NULL;
}

/* Stages a value, and returns its place as a loan; or None if the slot is outdated. The caller has
 * a frame open, and must spoil it unless the loan has ended before the frame does. */
static PyObject *reserve(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *object;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(arguments, "On", &object, &size) || !handle_get(object, SLOT))
        return NULL;
    Handle *slot = (Handle *)object;
    Handle *writer = slot->parent;
    if (!frame_begin_write(writer))
        return NULL;
    if (slot_state(slot) == SLOT_OUTDATED) {
        writer_unlock(writer);
        Py_RETURN_NONE;
    }
    void *place = NULL;
    int r = writer->frame ? slot_reserve(slot, (size_t)size, &place) : -EINVAL;
    PyObject *answer = frame_end_write(writer, r);
    if (!answer)
        return NULL;
    /* A producer's place can be fresh from malloc(), with this process's old data in it. */
    if (place && !writer->is_owner)
        memset(place, 0, (size_t)size);
    Py_SETREF(answer, lend(writer, place, (size_t)size));
    return answer;
}

/* Whether anything but the list refers to the loan in it. */
static PyObject *is_kept(PyObject *module, PyObject *holder)
{
    (void)module;
    PyObject *loan = PyList_GetItem(holder, 0);
    return loan ? PyBool_FromLong(Py_REFCNT(loan) > 1) : NULL;
}

PyMethodDef loan_functions[] = {
    {"borrow", borrow, METH_O},     {"is_intact", is_intact, METH_O},
    {"prefault", prefault, METH_O}, {"reserve", reserve, METH_VARARGS},
    {"is_kept", is_kept, METH_O},   {NULL},
};
