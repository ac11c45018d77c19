#include "turns.h"

#include "ingest.h"
#include "standbys.h"
#include "syncs.h"

#define PARK_INTERVAL_NS (10 * SB_MILLISECOND)

enum { MOST_ROUNDS = 32, FEW_PRODUCERS = 16 };

void turns_activate(struct producers *all, struct producer *producer)
{
    producer->has_worked = true;
    if (producer->active_place || !producer->ring)
        return;
    producer_list_add(&all->active, producer);
    producer->active_place = (uint32_t)producer_count(&all->active);
}

static void deactivate(struct producers *all, struct producer *producer)
{
    struct producer *last = producer_list(&all->active)[producer_count(&all->active) - 1];
    producer_list(&all->active)[producer->active_place - 1] = last;
    last->active_place = producer->active_place;
    producer->active_place = 0;
    all->active.size -= sizeof(struct producer *);
}

void turns_remove(struct producers *all, struct producer *producer)
{
    if (producer->active_place)
        deactivate(all, producer);
    if (producer->left_at)
        producer_list_remove(&all->leaving, producer);
}

static bool is_blocked(const struct producers *all, const struct producer *producer)
{
    if (producer->awaits_pages)
        return true;
    return all->leaving.size && producer_list(&all->leaving)[0]->left_at < producer->came_at;
}

/* Up to the head at which it hung up, so that writing on in the ring keeps nobody waiting. */
static bool has_frames_left(const struct producer *producer)
{
    if (is_standby(producer))
        return false;
    return producer->has_frames ||
           (ingest_has_work(producer) && producer->taken < producer->last_head);
}

/* It gets its next turn when its way is free, or when it knocks to end its wait. */
static void park_standby(struct producers *all, struct producer *producer)
{
    sb_ring_set(&producer->ring->asleep);
    if (standby_since_ns(producer))
        deactivate(all, producer);
}

/* Returns whether it had work. The producer may be gone afterwards. */
static bool give_turn(struct producers *all, struct producer *producer, struct round *round)
{
    if (SB_UNLIKELY(is_blocked(all, producer)))
        return false;
    uint64_t taken_before = producer->taken;
    uint64_t done_before = producer->done;
    int r = ingest_turn(all, producer);
    round->bytes += producer->taken - taken_before;
    round->most_frames = SB_MAX(round->most_frames, producer->done - done_before);
    if (SB_UNLIKELY(r < 0 || (producer->left_at && !has_frames_left(producer)))) {
        ingest_disconnect(all, producer, SB_MIN(r, 0));
        return true;
    }
    if (SB_UNLIKELY(syncs_is_asked(producer))) {
        syncs_take_request(all, producer);
        r = 1;
    }
    if (SB_UNLIKELY(producer->standby.claim) && !producer->awaits_pages && !producer->left_at)
        park_standby(all, producer);
    producer->has_worked |= r > 0;
    return r > 0;
}

bool turns_linger(struct producers *all, struct producer *producer)
{
    if (!producer->ring || !ingest_has_work(producer) || is_standby(producer))
        return false;
    uint64_t head = sb_atomic_load(&producer->ring->head, relaxed);
    producer->last_head = SB_MIN(head, producer->taken + producer->ring_size);
    producer->left_at = ++all->comings_and_goings;
    producer_list_add(&all->leaving, producer);
    turns_activate(all, producer);
    give_turn(all, producer, &(struct round){0});
    return true;
}

void turns_finish_earlier(struct producers *all, const struct producer *producer)
{
    for (size_t i = 0; i < producer_count(&all->leaving);) {
        struct producer *other = producer_list(&all->leaving)[i++];
        if (other->left_at < producer->came_at && !other->in_turn) {
            ingest_disconnect(all, other, 0);
            i = 0;
        }
    }
}

static void pause_to_batch(struct producers *all, const struct round *round)
{
    int64_t pause_ns = batching_pause_ns(&all->batching, round);
    if (!pause_ns)
        return;
    for (int64_t until_ns = sb_now_ns() + pause_ns; sb_now_ns() < until_ns;)
        sb_pause();
}

/* Each turn with work reads the store's clock. */
static bool has_time(const struct producers *all, int64_t until_ns)
{
    return all->writer->store.clock.last_ns < until_ns;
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
    sb_ring_set(&producer->ring->asleep);
    return !ingest_has_work(producer) && !syncs_is_asked(producer);
}

static void park_idle_producers(struct producers *all)
{
    for (size_t i = producer_count(&all->active); i--;) {
        struct producer *producer = producer_list(&all->active)[i];
        bool is_idle = !producer->has_worked && !producer->left_at;
        producer->has_worked = false;
        if (is_idle && ask_to_knock(producer))
            deactivate(all, producer);
    }
}

bool turns_take(struct producers *all)
{
    int64_t now_ns = sb_store_now(&all->writer->store);
    size_t count = producer_count(&all->active);
    if (count > FEW_PRODUCERS && now_ns >= all->park_at_ns) {
        park_idle_producers(all);
        all->park_at_ns = now_ns + PARK_INTERVAL_NS;
    }
    bool worked = false;
    int rounds = count > FEW_PRODUCERS ? 1 : MOST_ROUNDS;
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
    for (size_t i = 0; i < producer_count(&all->active); i++) {
        struct producer *producer = producer_list(&all->active)[i];
        if (!is_blocked(all, producer) && (!ask_to_knock(producer) || producer->left_at))
            return false;
    }
    return true;
}

void turns_wake_up(struct producers *all)
{
    for (size_t i = 0; i < producer_count(&all->active); i++)
        sb_atomic_store(&producer_list(&all->active)[i]->ring->asleep, 0, relaxed);
}

void turns_resume(struct producers *all, bool pager_failed)
{
    all->pages_needed = 0;
    all->pages_wanted = 0;
    for (size_t i = 0; i < producer_count(&all->active); i++) {
        struct producer *producer = producer_list(&all->active)[i];
        producer->takes_pages_itself = producer->awaits_pages && pager_failed;
        producer->awaits_pages = false;
    }
}

void turns_tick(struct producers *all)
{
    for (struct producer *producer = all->first; producer; producer = producer->next) {
        if (producer->ring && (ingest_has_work(producer) || syncs_is_asked(producer)))
            turns_activate(all, producer);
        ingest_trim(producer);
    }
}
