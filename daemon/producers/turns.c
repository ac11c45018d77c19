#include "producers/turns.h"

#include "claims/leases.h"
#include "claims/standbys.h"
#include "producers/horizon.h"
#include "producers/ingest.h"
#include "producers/queues.h"
#include "producers/syncs.h"

#define PARK_INTERVAL_NS (10 * SB_MILLISECOND)

enum { MOST_ROUNDS = 32, FEW_PRODUCERS = 16 };

static bool is_blocked(struct producer *producer)
{
    if (producer->turn.behind && queues_is_in_circle(producer))
        producer->turn.behind = NULL;
    return (producer->turn.awaits_pages && producer_uses_pager(producer)) ||
           queues_ahead_of(producer);
}

/* It gets its next turn when its way is free, or when it knocks to end its wait. */
static void park_standby(struct producers *all, struct producer *producer)
{
    const struct turn *turn = &producer->turn;
    sb_atomic_store(&producer->intake.ring->parked_since_ns, (uint64_t)producer->claimant.since_ns,
                    relaxed);
    if (turn->awaits_pages || turn->awaits_room || turn->behind || producer->departure.at)
        return;
    sb_ring_set(&producer->intake.ring->asleep);
    if (producer_standby_since_ns(producer))
        queues_deactivate(all, producer);
}

/* Returns whether it had work. */
static bool give_turn(struct producers *all, struct producer *producer, struct round *round)
{
    const struct intake *intake = &producer->intake;
    if (SB_UNLIKELY(is_blocked(producer)))
        return false;
    if (SB_UNLIKELY(producer->turn.awaits_room) && !horizon_make_room(all, producer))
        return true;
    producer->turn.awaits_pages = false;
    uint64_t taken_before = intake->taken;
    uint64_t done_before = intake->done;
    int r = ingest_turn(all, producer);
    round->bytes += intake->taken - taken_before;
    round->most_frames = SB_MAX(round->most_frames, intake->done - done_before);
    if (SB_UNLIKELY(r < 0))
        queues_expel(all, producer, r);
    if (SB_UNLIKELY(producer->departure.at) && queues_finish_if_done(all, producer))
        return true;
    if (SB_UNLIKELY(syncs_is_asked(producer)) && syncs_take_request(all, producer))
        r = 1;
    if (SB_UNLIKELY(producer->claimant.awaited))
        park_standby(all, producer);
    producer->turn.has_worked |= r > 0;
    return r > 0;
}

void turns_give(struct producers *all, struct producer *producer)
{
    give_turn(all, producer, &(struct round){0});
}

static void pause_to_batch(struct producers *all, const struct round *round)
{
    int64_t pause_ns = batching_pause_ns(&all->batching, round);
    if (!pause_ns)
        return;
    for (int64_t until_ns = sb_now_ns() + pause_ns; sb_now_ns() < until_ns;)
        sb_pause();
}

/* Each turn with work reads the writer's clock. Others may wait for a producer that is finished. */
static bool has_time(const struct producers *all, int64_t until_ns)
{
    return sb_writer_last_ns(all->writer) < until_ns && !all->finished.size;
}

static bool give_round(struct producers *all, int64_t until_ns)
{
    bool worked = false;
    struct round round = {0};
    size_t left = producer_count(&all->active);
    for (; left && all->active.size && has_time(all, until_ns); left--) {
        if (all->next_turn >= producer_count(&all->active))
            all->next_turn = 0;
        worked |= give_turn(all, producer_list(&all->active)[all->next_turn++], &round);
    }
    pause_to_batch(all, &round);
    return worked;
}

/* Returns false if the producer has work already. */
static bool ask_to_knock(struct producer *producer)
{
    sb_ring_set(&producer->intake.ring->asleep);
    return !producer_has_work(producer) && !syncs_is_asked(producer);
}

static void park_idle_producers(struct producers *all)
{
    for (size_t i = producer_count(&all->active); i--;) {
        struct producer *producer = producer_list(&all->active)[i];
        bool is_idle = !producer->turn.has_worked && !producer->departure.at;
        producer->turn.has_worked = false;
        if (is_idle && ask_to_knock(producer))
            queues_deactivate(all, producer);
    }
}

bool turns_take(struct producers *all)
{
    int64_t now_ns = sb_writer_now(all->writer);
    size_t count = producer_count(&all->active);
    if (count > FEW_PRODUCERS && now_ns >= all->park_at_ns) {
        park_idle_producers(all);
        all->park_at_ns = now_ns + PARK_INTERVAL_NS;
    }
    bool worked = false;
    int rounds = count > FEW_PRODUCERS || syncs_are_waiting(all) ? 1 : MOST_ROUNDS;
    for (; rounds && has_time(all, now_ns + TURN_NS); rounds--) {
        if (give_round(all, now_ns + TURN_NS))
            worked = true;
        else
            sb_pause();
    }
    if (!worked)
        all->batching = (struct batching){0};
    return worked;
}

bool turns_fall_asleep(struct producers *all)
{
    if (all->finished.size)
        return false;
    for (size_t i = 0; i < producer_count(&all->active); i++) {
        struct producer *producer = producer_list(&all->active)[i];
        if (!is_blocked(producer) && (!ask_to_knock(producer) || producer->departure.at))
            return false;
    }
    return true;
}

void turns_wake_up(struct producers *all)
{
    for (size_t i = 0; i < producer_count(&all->active); i++)
        sb_atomic_store(&producer_list(&all->active)[i]->intake.ring->asleep, 0, relaxed);
}

void turns_resume(struct producers *all, bool pager_failed)
{
    all->pages_needed = 0;
    all->pages_wanted = 0;
    for (size_t i = 0; i < producer_count(&all->active); i++) {
        struct producer *producer = producer_list(&all->active)[i];
        producer->turn.takes_pages_itself = producer->turn.awaits_pages && pager_failed;
        producer->turn.awaits_pages = false;
    }
}

static bool is_waiting(const struct claimant *claimant)
{
    const struct producer *producer = producer_of(claimant);
    return producer_has_work(producer) || syncs_is_asked(producer) || producer->sync.is_waiting;
}

int64_t turns_keep_time(struct producers *all, int64_t now_ns)
{
    if (now_ns >= leases_next_ns(all->claims))
        leases_check(all->claims, now_ns, is_waiting);
    int64_t offset_ns = sb_writer_clock_offset_ns(all->writer);
    int64_t expiry_ns = horizon_expire(all, now_ns - offset_ns);
    standbys_check(all->claims);
    queues_heed_claims(all);
    int64_t next_ns = leases_next_ns(all->claims);
    if (expiry_ns == INT64_MAX)
        return next_ns;
    return SB_MIN(next_ns, expiry_ns + offset_ns);
}

void turns_tick(struct producers *all)
{
    for (struct producer *producer = all->first; producer; producer = producer->next) {
        if (producer->intake.ring && (producer_has_work(producer) || syncs_is_asked(producer)))
            queues_activate(all, producer);
        ingest_trim(&producer->intake);
    }
}
