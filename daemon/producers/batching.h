/* When the daemon pauses, so that a stream comes in batches.
 *
 * A daemon that keeps up with a stream frame by frame takes cache lines from the producer for each,
 * which slows both several times over. So a streak of small rounds leads to a short pause. If that
 * gathers several frames from one producer, there is a stream, and every small round is followed by
 * a pause until one gathers less. Producers that wait for each commit never count as a stream.
 */
#pragma once

#include "base/clock.h"

/* What one turn for each producer has taken. */
struct round {
    uint64_t bytes;
    uint64_t most_frames; /* of one producer */
};

/* All zero is the start. */
struct batching {
    unsigned streak; /* small rounds in a row */
    bool has_paused; /* after the last round */
    bool has_stream;
};

/* Returns how long to pause after a round, or 0. */
int64_t batching_pause_ns(struct batching *batching, const struct round *round);
