/* Large mappings of which only a part is in use.
 *
 * After mlockall(MCL_FUTURE), the kernel counts all of a new mapping against RLIMIT_MEMLOCK. So
 * these start unlocked, and their users lock what they use. No core dump holds them.
 */
#pragma once

#include <sys/mman.h>

#include "base/base.h"

/* Whether this process locks its new mappings. */
bool sb_memory_is_locked(void);

/* Shares a file, or with -1 maps private zeros. Returns NULL with errno set. */
void *sb_map_sparse(size_t size, int protection, int fd);

/* Locks the pages, and faults them in. */
int sb_lock_memory(const void *address, size_t size);

/* For a call that has failed to make or lock memory. Names the limit, if that may be why. */
int sb_fail_mapping(const char *what);

/* Linux has had them since 5.14, but musl does not name them. */
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif
