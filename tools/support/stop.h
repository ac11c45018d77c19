/* Ending a verb in good order when a signal asks for it. */
#pragma once

#include <poll.h>

#include "base/base.h"

/* From now on SIGINT, SIGTERM and SIGHUP only make stop_requested() true. */
void stop_on_signals(void);
bool stop_requested(void);
void stop_request(void);

/* Makes those signals also end the waits of this watch, or of none. */
void stop_interrupts(snapbus_watch *watch);

/* Sleeps until a time, or until a stop is requested. */
void sleep_until(int64_t time_ns);

/* Polls until a time or a signal, and for at most a second. Returns whether any is ready. */
bool poll_until(struct pollfd *fds, size_t count, int64_t time_ns);
