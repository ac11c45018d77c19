/* The exported bus, as the exporter's senders see it. The exporter's loop is its one writer. */
#pragma once

#include "stream/encoder.h"
#include "verbs/bridge/link.h"
#include "verbs/bridge/wire.h"

struct origin {
    struct link *link;
    snapbus_reader *reader;
    const char *const *patterns;
    size_t count;
    uint64_t exporter;
    int64_t beat_ns;
    uint64_t bus_id; /* 0 while there is no bus */
    enum source_state state;
    uint64_t events; /* rises when a key may have changed */
};

/* A copy of the bus that is as far as one stream of frames. All zero is a new one. */
struct feed {
    snapbus_snapshot *snapshot;
    struct sb_encoder encoder;
    uint64_t bus_id; /* of the last frame; set it to 0 to get a full one */
    uint64_t events; /* the origin's, at the last frame */
    bool is_full;    /* the last frame has every key, and numbers them again */
};

static inline bool feed_is_behind(const struct feed *feed, const struct origin *origin)
{
    return origin->bus_id && (feed->bus_id != origin->bus_id || feed->events != origin->events);
}

/* Puts the changes since the last frame into the encoder, with times on the monotonic clock.
 * Returns 0 if there are none, or if the bus cannot be copied now. */
int feed_encode(struct feed *feed, const struct origin *origin, const struct sb_filter *filter);
void feed_deinit(struct feed *feed);
