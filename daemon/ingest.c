#include "ingest.h"

#include "apply.h"
#include "cli/log.h"
#include "leases.h"
#include "standbys.h"

enum { TURN_BYTES = 16 << 10, TURN_PAGE_BYTES = 512 << 10, PUTS_A_CLOCK_READ = 16 };

static int copy_out(struct producer *producer, size_t size)
{
    uint8_t *to = sb_buffer_extend(&producer->inbox, size);
    if (!to)
        return -ENOMEM;
    sb_ring_read(producer->ring, producer->ring_size, producer->taken, to, size);
    producer->taken += size;
    return 0;
}

/* Lets the producer work out, after this daemon's death, whether the frame was committed. */
SB_INLINE void note_beginning(const struct producers *all, const struct producer *producer)
{
    struct sb_ring *ring = producer->ring;
    uint64_t number = producer->done + 1;
    sb_atomic_store(&ring->generation_before[number % 2], all->writer->store.generation, relaxed);
    sb_compiler_fence();
    sb_atomic_store(&ring->begun, number, relaxed);
    sb_compiler_fence();
}

static uint64_t page_budget(const struct producers *all, const struct producer *producer)
{
    bool can_wait = all->has_pager && !producer->drained && !producer->takes_pages_itself;
    return can_wait ? TURN_PAGE_BYTES : UINT64_MAX;
}

SB_INLINE bool turn_is_over(struct producers *all, const struct producer *producer,
                            struct frame *frame)
{
    if (SB_LIKELY(!frame->took_steps && producer->done % PUTS_A_CLOCK_READ))
        return false;
    frame->took_steps = false;
    return !producer->drained && sb_store_now(&all->writer->store) - frame->now_ns > TURN_NS;
}

/* Applies the whole frames in the inbox, until the turn is over or one has to wait. */
static int apply_frames(struct producers *all, struct producer *producer, struct frame *last)
{
    uint64_t limit = all->writer->store.region.size + SB_FRAME_SLACK;
    size_t head_size = producer->head_size;
    const uint8_t *at = producer->inbox.data;
    const uint8_t *end = at + producer->inbox.size;
    struct frame frame = {.now_ns = sb_store_now(&all->writer->store),
                          .page_budget = page_budget(all, producer)};
    bool is_over = false;
    while ((size_t)(end - at) >= head_size && !is_over) {
        struct sb_timed_head head = {0};
        memcpy(&head.size, at, sizeof head.size);
        if (SB_LIKELY(head_size == sizeof head))
            memcpy(&head.time_ns, at + sizeof head.size, sizeof head.time_ns);
        if (SB_UNLIKELY(head.size > limit || head.size % 8))
            return sb_fail(EBADMSG, "a frame has the impossible size %" PRIu64, head.size);
        if (head.size > (size_t)(end - at) - head_size)
            break;
        frame.records = (struct sb_records){at + head_size, at + head_size + head.size};
        frame.time_ns = SB_MIN(head.time_ns, frame.now_ns);
        note_beginning(all, producer);
        int r = apply_frame(all, producer, &frame);
        if (SB_UNLIKELY(r < 0))
            return r;
        if (SB_UNLIKELY(must_wait(&frame)))
            break;
        producer->done++;
        at = frame.records.end;
        is_over = turn_is_over(all, producer, &frame) || SB_UNLIKELY(all->claims->ended);
    }
    producer->has_frames = (is_over && at != end) || must_wait(&frame);
    if (producer->holder && at != producer->inbox.data)
        leases_renew(producer->holder, frame.now_ns);
    producer->awaits_pages = frame.needs_pages;
    producer->takes_pages_itself = false;
    *last = frame;
    sb_buffer_consume(&producer->inbox, (size_t)(at - producer->inbox.data));
    return 0;
}

/* A frame that fits in the ring stays there until it is done, so that it can be sent again.
 * Of a larger one the last word stays, so that the next large one does not begin before that. */
static uint64_t tail_of(const struct producer *producer)
{
    uint64_t size = 0;
    if (producer->inbox.size >= sizeof size)
        memcpy(&size, producer->inbox.data, sizeof size);
    uint64_t start = producer->taken - producer->inbox.size;
    if (size <= producer->ring_size - producer->head_size)
        return start;
    return SB_MIN(producer->taken, start + producer->head_size + size - sizeof size);
}

static void publish_progress(struct producer *producer)
{
    struct sb_ring *ring = producer->ring;
    /* Release: these pair with the acquire loads in has_reached(), await_room() and
     * sb_session_pending(). */
    sb_atomic_store(&ring->done, producer->done, release);
    sb_compiler_fence();
    sb_atomic_store(&ring->begun, producer->done, relaxed);
    sb_atomic_store(&ring->tail, tail_of(producer), release);
    producer_wake(producer);
}

/* Progress is published before the keys of ended claims are deleted. Otherwise the producer would
 * take that commit for its own frame's, if the daemon died. */
static int apply_inbox(struct producers *all, struct producer *producer)
{
    for (;;) {
        struct frame last = {0};
        int r = apply_frames(all, producer, &last);
        publish_progress(producer);
        bool must_reap = all->claims->ended;
        if (SB_UNLIKELY(must_reap))
            claims_reap(all->claims, false);
        if (SB_UNLIKELY(last.departed))
            ingest_disconnect(all, last.departed, 0);
        else if (SB_LIKELY(!must_reap) || r < 0)
            return r;
    }
}

/* Takes up to `most` bytes. Returns whether there was work. */
static int take(struct producers *all, struct producer *producer, size_t most)
{
    struct sb_ring *ring = producer->ring;
    /* Acquire: pairs with the release store in sb_channel_push(). */
    uint64_t queued = sb_atomic_load(&ring->head, acquire) - producer->taken;
    if (!queued && !producer->has_frames)
        return 0;
    if (SB_UNLIKELY(queued > producer->ring_size))
        return sb_fail(EBADMSG, "the ring's head is impossible");
    int r = copy_out(producer, (size_t)SB_MIN(queued, most));
    if (r < 0)
        return r;
    all->writer->store.is_behind = queued > most;
    producer->in_turn = true;
    r = apply_inbox(all, producer);
    producer->in_turn = false;
    if (r < 0)
        return r;
    return 1;
}

void ingest_disconnect(struct producers *all, struct producer *producer, int error)
{
    producer->broken = error < 0;
    if (error < 0) {
        sb_log("disconnected pid %d: %s", producer->client->pid, snapbus_error());
        sb_count(&producers_header(all)->lost_frames, 1);
    }
    sb_server_drop(&all->writer->host->server, producer->client, error);
}

int ingest_turn(struct producers *all, struct producer *producer)
{
    return take(all, producer, producer->has_frames ? 0 : TURN_BYTES);
}

void ingest_trim(struct producer *producer)
{
    if (!producer->inbox.size && producer->inbox.capacity > (size_t)2 * TURN_BYTES)
        sb_buffer_free(&producer->inbox);
}

void ingest_close_ring(struct producers *all, struct producer *producer)
{
    if (producer->drained)
        return;
    producer->drained = true;
    sb_ring_set(&producer->ring->closed);
    /* A standby's frame stays undone. If the daemon is stopping, the next one gets it. */
    if (!producer->broken && !is_standby(producer) && take(all, producer, producer->ring_size) < 0)
        sb_log("pid %d left garbage in its ring: %s", producer->client->pid, snapbus_error());
    producer_wake(producer);
}
