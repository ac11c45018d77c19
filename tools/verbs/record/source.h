/* One bus of a recording. Each pull is taken apart into the commits that made it, as far as history
 * allows.
 *
 * The horizon is the generation from which on every version of every changed key is at hand. What
 * lies at or below it goes into one frame, and each later generation into its own. So the recording
 * passes only through states that the bus really had.
 */
#pragma once

#include "stream/items.h"
#include "support/follower.h"

struct source {
    struct command command; /* with this bus alone */
    struct follower follower;
    char prefix[SNAPBUS_NAME_MAX + 2]; /* of its keys in the recording */
    const struct sb_table *recorded;   /* the recording's keys */
    struct sb_buffer versions;         /* those of one pull, by frame */
    uint64_t generation;               /* the bus's, at the last pull */
    bool has_begun;                    /* a bus that is found from now on counts from its start */
    uint64_t skipped;
    uint64_t merged; /* frames that may stand for several commits */
};

/* A span of a source's versions. */
struct frame {
    struct source *source;
    size_t from;
    size_t to;
    uint64_t generation;
    int64_t time_ns;
    size_t order; /* among frames of the same time */
};

/* Appends what is new to `frames`, without waiting. Those are valid until the next call. */
int source_pull(struct source *source, bool without_event, struct sb_buffer *frames);
void source_close(struct source *source);
