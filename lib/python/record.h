/* The part of snapbus._playback that writes a recording. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

/* record(path, rows) writes a commit for each (key, type, value, date, version, depth). */
PyObject *record_rows(PyObject *module, PyObject *arguments);
