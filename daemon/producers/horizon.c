#include "producers/horizon.h"

#include "claims/leases.h"
#include "producers/queues.h"

/* The rings are looked at no more often than this for each producer, to keep that cheap. */
#define REST_NS (2 * SB_MICROSECOND)

enum { MOST_EXTENSIONS = 50 };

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

/* The time for returning starts again if the daemon was held up in it, or if a producer is in the
 * middle of its old frames. That producer's ring can be empty for a moment. */
static bool extends_return(struct producers *all, int64_t now_ns)
{
    uint64_t old_frames = 0;
    for (const struct producer *each = all->first; each; each = each->next)
        if (each->intake.reached_ns && each->intake.reached_ns < all->horizon.started_ns)
            old_frames += each->intake.done;
    bool is_late = now_ns - all->horizon.look_at_ns > LATE_NS;
    bool has_news = old_frames && old_frames != all->horizon.old_frames;
    all->horizon.old_frames = old_frames;
    all->horizon.extensions_left = is_late || has_news ? all->horizon.extensions_left - 1 : 0;
    return all->horizon.extensions_left > 0;
}

static void advance(struct producers *all, int64_t now_ns)
{
    if (now_ns < all->horizon.look_at_ns)
        return;
    if (all->horizon.extensions_left && extends_return(all, now_ns)) {
        all->horizon.look_at_ns = now_ns + RETURN_NS;
        return;
    }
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
    if (expiry_next_ns(&all->expiry) == INT64_MAX)
        return;
    all->horizon.started_ns = sb_writer_now(all->writer);
    all->horizon.look_at_ns = all->horizon.started_ns + RETURN_NS;
    all->horizon.extensions_left = MOST_EXTENSIONS;
}

int64_t horizon_expire(struct producers *all, int64_t now_ns)
{
    if (all->horizon.extensions_left || expiry_next_ns(&all->expiry) <= now_ns)
        advance(all, now_ns);
    expiry_step(&all->expiry, all->horizon.time_ns);
    int64_t next_ns = expiry_next_ns(&all->expiry);
    if (next_ns <= all->horizon.time_ns)
        return next_ns;
    if (all->horizon.extensions_left)
        return all->horizon.look_at_ns;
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

/* Such a producer holds the horizon back, and may be waiting for the one that needs room. */
static bool is_any_behind(const struct producers *all)
{
    for (const struct producer *each = all->first; all->leaving.size && each; each = each->next)
        if (queues_ahead_of(each) && each->intake.ring && producer_has_work(each))
            return true;
    return false;
}

bool horizon_make_room(struct producers *all, struct producer *producer)
{
    advance(all, sb_writer_now(all->writer));
    expiry_step(&all->expiry, all->horizon.time_ns);
    int64_t next_ns = expiry_next_ns(&all->expiry);
    bool is_stuck = next_ns > all->horizon.time_ns && is_any_behind(all);
    if (next_ns <= producer->intake.reached_ns && !is_stuck)
        return false;
    producer->turn.awaits_room = false;
    sb_writer_allow_search(all->writer);
    return true;
}
