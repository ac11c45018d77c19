/* Which producers are active, leaving or finished, and which of them waits for which.
 *
 * A producer that has hung up is leaving: its ring is closed, and it keeps its turns until that is
 * empty. It is then finished, and the loop disconnects it. So no frame is applied within another.
 *
 * Two kinds of producer wait for one that is leaving. Those that connect later do, so that programs
 * which run one after the other commit in that order. And one whose frame runs into its claim does.
 */
#pragma once

#include "producers/producer.h"

/* For a producer that has brought its ring, or has knocked. */
void queues_activate(struct producers *all, struct producer *producer);
void queues_deactivate(struct producers *all, struct producer *producer);

/* Closes the producer's ring, and makes it leaving or finished. It does nothing a second time. */
void queues_close(struct producers *all, struct producer *producer);

/* For a producer that sent garbage. It logs snapbus_error() and tells it to the producer. */
void queues_expel(struct producers *all, struct producer *producer, int error);

/* Makes a leaving producer finished if it has no frames left. Returns whether it is finished. */
bool queues_finish_if_done(struct producers *all, struct producer *producer);

/* For a producer that is gone. */
void queues_remove(struct producers *all, struct producer *producer);

/* Puts a producer behind a claimant for which queues_goes_first() has held. */
void queues_put_behind(struct producers *all, struct producer *producer,
                       const struct claimant *departing);
claimant_goes_first queues_goes_first;

/* The producer that this one waits for, or NULL. */
static inline const struct producer *queues_ahead_of(const struct producer *producer)
{
    const struct sb_buffer *leaving = &producer->all->leaving;
    if (SB_LIKELY(!leaving->size) || producer->turn.behind)
        return producer->turn.behind;
    const struct producer *earliest = producer_list(leaving)[0];
    return earliest->departure.at < producer->claimant.connection ? earliest : NULL;
}

/* Whether the producer waits for itself, by way of others. Its frame must then be tried again. */
bool queues_is_in_circle(const struct producer *producer);

/* Fences the producers, and activates the standbys, that the claims have notified. */
void queues_heed_claims(struct producers *all);
