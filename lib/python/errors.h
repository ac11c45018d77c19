/* The library's failures as Python's exceptions. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdbool.h>

/* Raises the exception for a failed call of the library, unless one is set. Returns NULL. */
PyObject *raise_result(int result);

/* None for a success, unless a signal handler has raised during the call. */
PyObject *none_or_raise(int result);

/* Adds the package's own exception classes. Returns false with an exception. */
bool add_errors(PyObject *module);
