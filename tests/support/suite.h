/* What every Criterion test includes. A test of a SUITE has a bus directory of its own, and fails
 * if it leaks a descriptor or leaves a daemon that does not stop cleanly. */
#pragma once

#include <criterion/criterion.h>

#include "support/process.h"

#define SUITE(name) TestSuite(name, .init = suite_begin, .fini = suite_end)

void suite_begin(void);
void suite_end(void);

/* Each skips the test, and says why, if this machine does not allow it. */
void need_root(void);
void need_namespaces(int flags);

/* Makes this process root of a new user namespace, in other new namespaces. */
int enter_namespaces(int flags);

/* Puts a file system with these options over a directory, for this process and its children. */
void mount_tmpfs(const char *directory, const char *options);
