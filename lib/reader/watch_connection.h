/* A watch's connection to the writer, and the bell that it brings. Nothing here waits unless it is
 * given a timeout. Without a connection the bell is a page that nobody else has. */
#pragma once

#include "reader/reader.h"
#include "wake/bell.h"

struct sb_watch_connection {
    sb_atomic32 *bell; /* at one address for good, because a signal handler may use it */
    int socket;
    int wakes;      /* the writer's epoll descriptor, once a pollable watch is connected */
    int poller;     /* the watch's descriptor, to which the two above are added; or -1 */
    uint32_t flags; /* those of the watch's that the writer must know */
    bool connected;
    char trouble[SB_MESSAGE_MAX]; /* why not */
};

int sb_watch_connection_init(struct sb_watch_connection *connection, int poller, uint32_t flags);

/* In a forked child, `owned` is false: the connection is left alone. */
void sb_watch_connection_deinit(struct sb_watch_connection *connection, bool owned);

/* Connects, takes the writer's answer, or notices that the connection has ended. */
void sb_watch_connection_check(struct sb_watch_connection *connection, const snapbus_reader *reader,
                               const struct sb_filter *filter, int64_t timeout_ns);
void sb_watch_connection_end(struct sb_watch_connection *connection, const char *why);
