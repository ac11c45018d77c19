/* The producers that wait for a claim, in the order in which they began to.
 *
 * A standby's frame stays undone in its inbox, and is tried again when nothing is in its way.
 * producer/standby.h has the other side.
 */
#pragma once

#include "producer.h"

/* It takes over the claim, which is not in force. */
void standbys_add(struct producers *all, struct producer *producer, struct claim *claim);

/* It does nothing unless the producer stands by. */
void standbys_remove(struct producers *all, struct producer *producer);

/* What the producer's ring says: 0 unless it wants to wait. */
static inline int64_t standby_since_ns(const struct producer *producer)
{
    return (int64_t)sb_atomic_load(&producer->ring->standby_since_ns, relaxed);
}

static inline bool is_standby(const struct producer *producer)
{
    return producer->standby.claim && standby_since_ns(producer);
}

/* A standby that comes before the producer for any of these keys, or NULL. One that waits for the
 * producer itself does not count. */
struct producer *standbys_find_earlier(const struct producers *all, const struct producer *producer,
                                       struct sb_pattern pattern);

/* Gives turns to the standbys whose way is free, while no frame is open. Returns the bus time by
 * which it must be called again. */
int64_t standbys_check(struct producers *all, int64_t now_ns);
