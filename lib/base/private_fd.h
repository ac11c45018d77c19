/* Descriptors that a forked child must not keep, because other processes take their closing for the
 * end of this one. In a child, each is replaced by a descriptor that refers to nothing. */
#pragma once

#include "base/base.h"

/* These two surround the call that creates one, so that no fork comes in between. The second takes
 * that call's result, and returns it as sb_fd_raise() does. */
void sb_private_fd_begin(void);
int sb_private_fd_end(int fd);

/* As sb_close(). No other call may close a private descriptor. */
void sb_private_fd_close(int *fd);
