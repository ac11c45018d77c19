/* Descriptors. None of ours is 0, 1 or 2: a program whose standard streams are closed would print
 * into it. */
#pragma once

#include <sys/types.h>

/* Takes the result of a call that makes a descriptor, and returns the same under a number above 2;
 * or -1 with errno set. */
int sb_fd_raise(int fd);

/* As open(), with O_CLOEXEC. The file never has a low number, not even for a moment. */
int sb_open(const char *path, int flags, mode_t mode);

/* Closes a descriptor unless it is negative, and sets it to -1. */
void sb_close(int *fd);
