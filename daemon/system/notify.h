/* Telling systemd how the service is, on systems that have it. */
#pragma once

#ifdef WITH_SYSTEMD
#include <systemd/sd-daemon.h>
#endif

static inline void notify_systemd(const char *state)
{
#ifdef WITH_SYSTEMD
    sd_notify(0, state);
#else
    (void)state;
#endif
}
