#include "producers/horizon.h"

#include "claims/leases.h"
#include "producers/queues.h"

/* The rings are looked at no more often than this for each producer, to keep that cheap. */
#define REST_NS (2 * SB_MICROSECOND)

/* A frame that the daemon has only a part of is not committed. */
static bool has_passed_note(const struct intake *intake)
{
    uint64_t waiting = intake->has_frames ? intake->inbox.size : 0;
    return intake->taken - waiting >= intake->noted_head;
}

/* `now_ns` was read before this call. A standby's frame is not committed either. */
static int64_t part_of(struct producers *all, struct producer *producer, int64_t now_ns)
{
    struct intake *intake = &producer->intake;
    if (!intake->ring || producer->departure.is_finished || producer->claimant.awaited ||
        !producer_has_work(producer))
        return now_ns;
    queues_activate(all, producer);
    if (has_passed_note(intake)) {
        uint64_t head = sb_atomic_load(&intake->ring->head, relaxed);
        intake->reached_ns = SB_MAX(intake->reached_ns, intake->noted_ns);
        intake->noted_head = SB_MIN(head, intake->taken + intake->ring_size);
        intake->noted_ns = now_ns;
    }
    return intake->reached_ns;
}

static void advance(struct producers *all, int64_t now_ns)
{
    if (now_ns < all->horizon.look_at_ns)
        return;
    int64_t time_ns = now_ns;
    for (struct producer *producer = all->first; producer; producer = producer->next) {
        int64_t part_ns = part_of(all, producer, now_ns);
        time_ns = SB_MIN(time_ns, part_ns);
    }
    all->horizon.time_ns = SB_MAX(all->horizon.time_ns, time_ns);
    all->horizon.look_at_ns = now_ns + (int64_t)all->count * REST_NS;
}

void horizon_catch_up(struct producers *all)
{
    int64_t now_ns = sb_writer_now(all->writer);
    while (expiry_next_ns(&all->expiry) <= now_ns)
        expiry_step(&all->expiry, now_ns);
}

void horizon_await_return(struct producers *all)
{
    all->horizon.look_at_ns = sb_writer_now(all->writer) + RETURN_NS;
}

int64_t horizon_expire(struct producers *all, int64_t now_ns)
{
    if (expiry_next_ns(&all->expiry) <= now_ns)
        advance(all, now_ns);
    expiry_step(&all->expiry, all->horizon.time_ns);
    int64_t next_ns = expiry_next_ns(&all->expiry);
    if (next_ns <= all->horizon.time_ns)
        return next_ns;
    return SB_MAX(next_ns, all->horizon.look_at_ns);
}

bool horizon_await_room(const struct producers *all, struct producer *producer)
{
    const struct intake *intake = &producer->intake;
    struct turn *turn = &producer->turn;
    if (turn->room_made_for == intake->done + 1 ||
        expiry_next_ns(&all->expiry) > intake->reached_ns)
        return false;
    turn->room_made_for = intake->done + 1;
    turn->awaits_room = true;
    return true;
}

/* While producers are leaving, others may wait for them, and so must not be waited for. */
bool horizon_make_room(struct producers *all, struct producer *producer)
{
    int64_t until_ns = producer->intake.reached_ns;
    advance(all, sb_writer_now(all->writer));
    expiry_step(&all->expiry, all->leaving.size ? until_ns : all->horizon.time_ns);
    if (expiry_next_ns(&all->expiry) <= until_ns)
        return false;
    producer->turn.awaits_room = false;
    sb_writer_allow_search(all->writer);
    return true;
}
