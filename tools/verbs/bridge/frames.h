/* One importer's stream of frames: what it has of the source, and what it must not get. */
#pragma once

#include "stream/encoder.h"
#include "verbs/bridge/source.h"

/* The caller sets the first two, and the rest to zero. */
struct frames {
    struct sb_filter filter; /* the importer's */
    struct wire_call importer;

    struct sb_filter passed; /* of the keys that have been on the importer's bus; may be empty */
    struct sb_encoder encoder;
    uint64_t serial; /* the source's, at the last frame */
    bool is_full;    /* the last frame has every key, and numbers them again */
};

static inline bool frames_are_behind(const struct frames *frames, const struct source *source)
{
    return source->bus_id && (!source_is_copied(source) || frames->serial != source->serial);
}

/* Puts the changes since the last frame into the encoder, with times on the monotonic clock.
 * Returns 0 if there are none, or if the bus cannot be copied now. */
int frames_encode(struct frames *frames, struct source *source);
void frames_deinit(struct frames *frames);
