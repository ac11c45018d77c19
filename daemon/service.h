/* Serving a bus, from opening its socket until the daemon stops or needs another region.
 *
 * One loop owns all state. It takes turns on the rings while they have work, spins for a moment
 * when they have none, and then sleeps until a producer knocks.
 */
#pragma once

#include "bus.h"
#include "producers/producer.h"
#include "system/loop.h"
#include "system/pager.h"

enum ending { GO_ON, STOP, PUBLISH_AGAIN, RESIZE };

struct service {
    /* The caller sets these. */
    struct bus *bus;
    struct pager pager;
    int signals;
    int argc; /* for reloading the settings */
    char **argv;

    struct producers producers;
    struct loop loop;
    int64_t dispatch_at_ns;
    int64_t tick_at_ns;
};

/* Returns an ending other than GO_ON, or a failure. By then no producer is connected, and the state
 * file is current. */
int service_run(struct service *service);
