/* The exporter's heartbeats, and from the first request on the frames for importers of release 0.1.
 * Those acknowledge nothing, so only the server sets their pace. */
#pragma once

#include "verbs/bridge/feed.h"

struct broadcast {
    struct feed feed;
    struct wire_head head; /* of the last frame */
    size_t unconfirmed_bytes;
    size_t unconfirmed_messages;
    int64_t beat_at_ns;
    int64_t asks_from_ns; /* a request before this is one that the last full frame has answered */
    bool is_wanted;
};

/* For each new connection. */
void broadcast_begin(struct broadcast *broadcast, const struct origin *origin);
void broadcast_take_request(struct broadcast *broadcast);

/* Sends a frame and a heartbeat, if they are due. */
int broadcast_send(struct broadcast *broadcast, const struct origin *origin);
void broadcast_end(struct broadcast *broadcast, const struct origin *origin);
