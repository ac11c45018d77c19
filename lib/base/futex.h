/* Futexes in memory that processes share. */
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

/* Sleeps while `word` is `expected`. It may return early, so callers look again. */
static inline void sb_futex_wait(sb_atomic32 *word, uint32_t expected, int64_t timeout_ns)
{
    /* SYS_futex takes longs whatever the size of time_t. */
    long timeout[2] = {(long)(timeout_ns / SB_SECOND), (long)(timeout_ns % SB_SECOND)};
    syscall(SYS_futex, word, FUTEX_WAIT, expected, timeout, NULL, 0);
}

static inline void sb_futex_wake(sb_atomic32 *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, 1, NULL, NULL, 0);
}
