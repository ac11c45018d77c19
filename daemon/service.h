/* Serving a bus, from opening its socket until the daemon stops or must publish the bus again.
 *
 * One loop owns all state. It takes turns on the rings while they have work, spins for a moment
 * when they have none, and then sleeps until a producer knocks.
 */
#pragma once

#include "claims/absences.h"
#include "resize.h"
#include "system/loop.h"

enum ending { GO_ON, STOP, PUBLISH_AGAIN };

struct service {
    /* The caller sets these. */
    struct bus *bus;
    struct pager pager;
    struct resize resize;
    struct absences absences;
    int signals;
    int argc; /* for reloading the settings */
    char **argv;

    struct producers producers;
    struct loop loop;
    int64_t dispatch_at_ns;
    int64_t reloaded_at_ns; /* bus time; 0 once the new measures have been looked at */
    bool was_reloaded;      /* or else that time is of the start */
    int64_t tick_at_ns;
};

/* Returns an ending other than GO_ON, or a failure. By then no producer is connected, and the state
 * file is current. */
int service_run(struct service *service);
