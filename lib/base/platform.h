/* What every build of the library must define, whichever tool runs the compiler. Processes from
 * different builds share one bus, so a build that differs must not compile.
 *
 * meson.build and lib/rust/build.rs give these definitions. They cannot be given here, because a
 * file may have included a system header already. */
#pragma once

#include <sys/types.h>

#ifndef _GNU_SOURCE
#error "build libsnapbus with -D_GNU_SOURCE"
#endif

/* A 64-bit machine does not need it. Asking there too finds the mistake on every machine. */
#if !defined(_FILE_OFFSET_BITS) || _FILE_OFFSET_BITS != 64
#error "build libsnapbus with -D_FILE_OFFSET_BITS=64"
#endif

_Static_assert(sizeof(off_t) == 8, "a producer locks the byte at its 64-bit session number");
_Static_assert(sizeof(ino_t) == 8, "a reader tells two buses apart by their inodes");
