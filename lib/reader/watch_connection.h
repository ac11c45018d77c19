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

    /* Whom the bell is from: the bus's id, or 0, and the header's count of takeovers. It
     * has been told of every commit that began after `generation` was shown. */
    struct {
        uint64_t bus_id;
        uint64_t takeovers;
        uint64_t generation;
    } since;

    char trouble[SB_MESSAGE_MAX]; /* why not */
};

int sb_watch_connection_init(struct sb_watch_connection *connection, int poller, uint32_t flags);

/* In a forked child, `owned` is false: the connection is left alone. */
void sb_watch_connection_deinit(struct sb_watch_connection *connection, bool owned);

/* Connects, takes the writer's answer, or notices that the connection has ended. */
void sb_watch_connection_check(struct sb_watch_connection *connection, const snapbus_reader *reader,
                               const struct sb_filter *filter, int64_t timeout_ns);
void sb_watch_connection_end(struct sb_watch_connection *connection, const char *why);

/* For a feed, after it has acquired a generation. Returns true if the bell shows that the writer
 * has deleted none of the feed's keys which were created after `generation`. */
bool sb_watch_connection_rules_out_deletion(const struct sb_watch_connection *connection,
                                            const snapbus_reader *reader, uint64_t generation);
