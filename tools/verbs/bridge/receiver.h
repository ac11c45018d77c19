/* The importer's end of its delivery: it joins the stream's bytes into frames, and relates the
 * exporter's clock to its own. All zero is a new one. */
#pragma once

#include "verbs/bridge/mirror.h"
#include "verbs/bridge/wire.h"

struct receiver {
    uint64_t stream;
    uint64_t offset;          /* of the first byte that it lacks */
    struct sb_buffer pending; /* the start of a frame */
    struct sb_buffer expanded;
    bool has_state; /* the mirror has had a full frame of this stream */

    /* This clock minus the exporter's is at least this, so no value seems younger than it is. */
    int64_t clock_offset_ns;
    int64_t clock_at_ns; /* when that was worked out; 0 for never */
};

/* Takes a message, and applies the frames that it completes. Returns 1 if bytes before it are
 * missing. After a failure, only receiver_deinit() may follow. */
int receiver_take(struct receiver *receiver, struct mirror *mirror, const struct wire_head *head,
                  const uint8_t *bytes, size_t size);
void receiver_deinit(struct receiver *receiver);
