/* Producers that wait for their commits to be in the state file. */
#pragma once

#include "producer.h"

static inline bool syncs_is_asked(const struct producer *producer)
{
    return sb_atomic_load(&producer->ring->saves_wanted, relaxed) != producer->saves_wanted;
}

/* Sets `wants_save`. */
void syncs_take_request(struct producers *all, struct producer *producer);

/* Answers those who wait for a state up to this one to be on disk. `error` is 0 or an errno
 * value. Sets `wants_save` if others still wait. */
void syncs_answer(struct producers *all, struct state_version saved, int error);
