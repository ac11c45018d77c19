#include "producers/queues.h"

#include "cli/log.h"

void queues_activate(struct producers *all, struct producer *producer)
{
    producer->turn.has_worked = true;
    if (producer->turn.place || !producer->intake.ring || producer->departure.is_finished)
        return;
    producer_list_add(&all->active, producer);
    producer->turn.place = (uint32_t)producer_count(&all->active);
}

void queues_deactivate(struct producers *all, struct producer *producer)
{
    if (!producer->turn.place)
        return;
    struct producer *last = producer_list(&all->active)[producer_count(&all->active) - 1];
    producer_list(&all->active)[producer->turn.place - 1] = last;
    last->turn.place = producer->turn.place;
    producer->turn.place = 0;
    all->active.size -= sizeof(struct producer *);
}

/* Up to the head at which the ring was closed, so that writing on in it keeps nobody waiting. A
 * standby's frame stays undone. If the daemon is stopping, the next daemon gets that frame. */
static bool has_frames_left(const struct producer *producer)
{
    const struct intake *intake = &producer->intake;
    if (!intake->ring || producer->departure.is_broken)
        return false;
    if (producer->claimant.awaited && producer_standby_since_ns(producer))
        return false;
    return intake->has_frames ||
           (producer_has_work(producer) && intake->taken < producer->departure.last_head);
}

bool queues_finish_if_done(struct producers *all, struct producer *producer)
{
    if (producer->departure.is_finished)
        return true;
    if (has_frames_left(producer))
        return false;
    producer->departure.is_finished = true;
    producer->turn.behind = NULL;
    queues_deactivate(all, producer);
    producer_list_add(&all->finished, producer);
    return true;
}

void queues_close(struct producers *all, struct producer *producer)
{
    struct intake *intake = &producer->intake;
    if (producer->departure.at)
        return;
    producer->departure.at = ++all->comings_and_goings;
    if (intake->ring) {
        sb_ring_set(&intake->ring->closed);
        uint64_t head = sb_atomic_load(&intake->ring->head, relaxed);
        producer->departure.last_head = SB_MIN(head, intake->taken + intake->ring_size);
    }
    producer_list_add(&all->leaving, producer);
    if (!queues_finish_if_done(all, producer))
        queues_activate(all, producer);
}

void queues_expel(struct producers *all, struct producer *producer, int error)
{
    sb_log("disconnected pid %d: %s", producer->client->pid, snapbus_error());
    sb_count(&producers_header(all)->lost_frames, 1);
    sb_client_refuse(producer->client, error);
    producer->departure.is_broken = true;
    queues_close(all, producer);
    queues_finish_if_done(all, producer);
}

void queues_remove(struct producers *all, struct producer *producer)
{
    queues_deactivate(all, producer);
    producer_list_remove(&all->leaving, producer);
    producer_list_remove(&all->finished, producer);
    if (!producer->departure.is_awaited)
        return;
    for (struct producer *other = all->first; other; other = other->next)
        if (other->turn.behind == producer)
            other->turn.behind = NULL;
}

/* A circle that does not pass through `last` ends the walk after as many steps as there are
 * producers. */
static bool leads_to(const struct producer *producer, const struct producer *last)
{
    for (size_t steps = last->all->count; producer && steps; steps--) {
        if (producer == last)
            return true;
        producer = producer->departure.is_finished ? NULL : queues_ahead_of(producer);
    }
    return false;
}

bool queues_is_in_circle(const struct producer *producer)
{
    return leads_to(producer->turn.behind, producer);
}

bool queues_goes_first(const struct claimant *other, const struct claimant *asking)
{
    const struct producer *producer = producer_of(other);
    return producer_has_hung_up(producer) && !leads_to(producer, producer_of(asking));
}

void queues_put_behind(struct producers *all, struct producer *producer,
                       const struct claimant *departing)
{
    struct producer *other = producer_of(departing);
    queues_close(all, other);
    for (size_t i = 0; i < producer_count(&all->leaving); i++) {
        struct producer *each = producer_list(&all->leaving)[i];
        if (each == other || each->departure.at < other->claimant.connection)
            each->departure.is_awaited = true;
    }
    producer->turn.behind = other;
}

void queues_heed_claims(struct producers *all)
{
    for (;;) {
        struct claimant *claimant = claims_take_notified(all->claims);
        if (!claimant)
            return;
        struct producer *producer = producer_of(claimant);
        if (claimant_is_fenced(claimant)) {
            producer->intake.fenced = true;
            sb_atomic_store(&producer->intake.ring->fenced, 1, relaxed);
        }
        if (claimant->awaited)
            queues_activate(all, producer);
    }
}
