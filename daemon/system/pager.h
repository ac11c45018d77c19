/* Puts pages behind the region on a thread of its own, and answers the loop with an event.
 *
 * That thread writes only `reached`, which the loop reads after it has joined the thread. The loop
 * alone raises `backed`, and may take a few pages itself meanwhile.
 */
#pragma once

#include <pthread.h>
#include <sched.h>

#include "region/region.h"

struct pager {
    int event;
    cpu_set_t cpus; /* those of the process before the loop was pinned */
    struct sb_region *region;
    int fd; /* the region's */
    bool running;
    bool has_thread;
    pthread_t thread;
    uint64_t needed; /* these three are lengths of the region */
    uint64_t wanted;
    uint64_t reached;
    atomic_bool cancelled;
};

int pager_init(struct pager *pager);

/* It goes on from the `needed` length to the `wanted` one if it can. */
void pager_start(struct pager *pager, struct sb_region *region, int fd, uint64_t needed,
                 uint64_t wanted);

/* Whether the event is there, and so is not that of a thread which was cancelled. */
bool pager_has_ended(const struct pager *pager);

/* After the event. Returns whether the region now has the length that was needed. */
bool pager_finish(struct pager *pager);

/* Ends the thread, if there is one. */
void pager_cancel(struct pager *pager);
