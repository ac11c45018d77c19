/* Producers that wait for their commits to be in the state file, and so when the daemon saves. */
#pragma once

#include "producers/producer.h"

static inline bool syncs_is_asked(const struct producer *producer)
{
    return sb_atomic_load(&producer->intake.ring->saves_wanted, relaxed) != producer->sync.wanted;
}

static inline bool syncs_are_waiting(const struct producers *all)
{
    return all->syncing.size;
}

/* Returns false while frames from before the request may be left. */
bool syncs_take_request(struct producers *all, struct producer *producer);

/* Answers those who wait for a state up to this one to be on disk. `error` is 0 or an errno
 * value. */
void syncs_answer(struct producers *all, struct state_version saved, int error);

struct saver;

/* Takes the saver's event if it `has_event`, and starts a save if somebody waits for one or the
 * interval is over. Returns when it wants to be called again. */
int64_t syncs_drive_saver(struct producers *all, struct saver *saver, bool has_event,
                          int64_t interval_ns, int64_t now_ns);
