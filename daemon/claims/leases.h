/* Fencing the holders that have not committed within their lease. Times are on CLOCK_MONOTONIC, so
 * a suspend of the machine does not count.
 *
 * A commit only notes its time. Each holder is looked at when its lease could be over. Time in
 * which the daemon was away or held up does not count against it.
 */
#pragma once

#include "claims/claims.h"

/* How long producers have to notice a new daemon, and to send it what is pending. */
#define RETURN_NS (2 * SB_TICK_NS)

/* A daemon that comes this late to a deadline was held up, and may have held up its producers. */
#define LATE_NS (20 * SB_MILLISECOND)

/* For a daemon that is about to serve. Its holders have yet to notice it, and to connect. */
void leases_start(struct claims *claims);

/* For a holder that may have got a lease, or a shorter one. */
void leases_note(struct claims *claims, struct holder *holder);

/* Whether a claimant waits for the daemon, to apply its commits or to save them. That renews its
 * lease. */
typedef bool claimant_is_waiting(const struct claimant *claimant);

/* No frame is open. */
void leases_check(struct claims *claims, int64_t now_ns, claimant_is_waiting *is_waiting);

static inline int64_t leases_next_ns(const struct claims *claims)
{
    return deadlines_next_ns(&claims->lease_looks);
}

/* From the last reading of the writer's clock on. */
static inline void leases_renew(const struct claims *claims, struct holder *holder)
{
    holder->renewed_ns =
        sb_writer_last_ns(claims->writer) + sb_writer_clock_offset_ns(claims->writer);
    holder->is_excused = false;
}
