/* Wakes on a timer, for an owner whose commits make no system call.
 *
 * The serving thread follows the log as a reader does, and wakes the watches of the keys that
 * it names. Where that cannot tell, because a key was deleted or the log was lapped, it wakes
 * them all. After a deletion each of them reports a change, since one of its keys may have gone.
 * While there are no watches it does nothing.
 */
#pragma once

#include "region/log.h"
#include "wake/registry.h"

struct sb_wake_timer {
    int64_t interval_ns; /* 0 if commits do their own wakes */
    int64_t due_ns;
    struct sb_log_place done; /* the wakes are done up to it */
};

/* Before the writer is announced. */
void sb_wake_timer_init(struct sb_wake_timer *timer, const struct sb_region *region,
                        int64_t interval_ns);

/* Call it before each sb_registry_publish(). Returns the time by which it must be called again. */
int64_t sb_wake_timer_run(struct sb_wake_timer *timer, const struct sb_registry *registry,
                          int64_t now_ns);
