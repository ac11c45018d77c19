/* Tells a handle, without a system call, that it is being used in a forked child. */
#pragma once

#include "base/base.h"

/* Written only in a new child, while that has one thread. */
extern __attribute__((visibility("hidden"))) unsigned sb_fork_depth;

/* The value for a new handle to keep. */
unsigned sb_fork_mark(void);

static inline bool sb_forked(unsigned mark)
{
    return mark != sb_fork_depth;
}

static inline int sb_fork_check(unsigned mark)
{
    if (SB_UNLIKELY(sb_forked(mark)))
        return sb_fail_constant(ECHILD, "this handle belongs to the parent process");
    return 0;
}
