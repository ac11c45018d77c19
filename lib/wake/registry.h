/* The watches that are connected: the server's service for them, and the source of the waker's
 * tables. It belongs to the thread that serves the socket. */
#pragma once

#include "control/server.h"
#include "wake/waker.h"

struct sb_registry {
    struct sb_server *server;
    struct sb_waker *waker;
    struct sb_header *header;
    struct sb_watcher *watchers;
    struct sb_watcher *gone; /* those that have left, but are in the published table */
    int64_t publish_at_ns;   /* the next table comes no sooner */
    bool changed;            /* the published table is out of date */
};

/* Makes the server take watches. `registry` must stay in place. */
void sb_registry_init(struct sb_registry *registry, struct sb_server *server,
                      struct sb_waker *waker, struct sb_header *header);

/* Publishes a new table if one is due, and then answers the watches that are new in it. Returns
 * the time by which it must be called again. */
int64_t sb_registry_publish(struct sb_registry *registry, int64_t now_ns);

/* For a writer that has just cleared its liveness word. */
void sb_registry_wake_all(struct sb_registry *registry);

/* After the server has dropped every client. */
void sb_registry_deinit(struct sb_registry *registry);
