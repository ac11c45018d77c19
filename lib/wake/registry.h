/* The watches that are connected: the server's service for them, and the writer of the waker's
 * table. It belongs to the thread that serves the socket. */
#pragma once

#include "control/server.h"
#include "wake/waker.h"

struct sb_registry {
    struct sb_server *server;
    struct sb_waker *waker;
    struct sb_header *header;
    struct sb_watcher *watchers;
    struct sb_watcher *of_viewers; /* those with SNAPBUS_VIEWERS, which are not in the table */
    uint64_t count;                /* of all that have not gone */
    struct sb_watcher *arriving;   /* in the table, and not yet answered */
    struct sb_watcher *gone;       /* out of the table, though a commit may still be using them */
};

/* Makes the server take watches. `registry` must stay in place. */
void sb_registry_init(struct sb_registry *registry, struct sb_server *server,
                      struct sb_waker *waker, struct sb_header *header);

/* Makes the table's changes count, and then answers the watches that are new in it. */
void sb_registry_publish(struct sb_registry *registry);

/* For an event that may concern any watch. The second returns how many bells were armed. */
void sb_registry_note_deletion(const struct sb_registry *registry);
uint32_t sb_registry_wake_all(const struct sb_registry *registry, struct sb_ringing ringing);
