#include "producers/ingest.h"

#include "claims/leases.h"
#include "producers/apply.h"
#include "producers/syncs.h"

enum { TURN_BYTES = 16 << 10, TURN_PAGE_BYTES = 512 << 10, PUTS_A_CLOCK_READ = 16 };

/* So many keys stay in the cache. */
enum { CACHED_SLOTS = 1024 };

static int copy_out(struct intake *intake, size_t size)
{
    uint8_t *to = sb_buffer_extend(&intake->inbox, size);
    if (!to)
        return -ENOMEM;
    sb_ring_read(intake->ring, intake->ring_size, intake->taken, to, size);
    intake->taken += size;
    return 0;
}

/* Lets the producer work out, after this daemon's death, whether the frame was committed. */
SB_INLINE void note_beginning(const struct producers *all, const struct intake *intake)
{
    struct sb_ring *ring = intake->ring;
    uint64_t number = intake->done + 1;
    sb_atomic_store(&ring->generation_before[number % 2], sb_writer_generation(all->writer),
                    relaxed);
    sb_compiler_fence();
    sb_atomic_store(&ring->begun, number, relaxed);
    sb_compiler_fence();
}

static uint64_t page_budget(const struct producer *producer)
{
    bool can_wait = producer_uses_pager(producer) && !producer->turn.takes_pages_itself;
    return can_wait ? TURN_PAGE_BYTES : UINT64_MAX;
}

SB_INLINE bool turn_is_over(struct producers *all, const struct intake *intake, struct frame *frame)
{
    if (SB_LIKELY(!frame->took_steps && intake->done % PUTS_A_CLOCK_READ))
        return false;
    frame->took_steps = false;
    return sb_writer_now(all->writer) - frame->now_ns > TURN_NS;
}

/* Prefetching takes one pass over the inbox for each link from a number to its slot. A pass
 * for the cells gains nothing, since a publish asks for its cell and does not wait for it. */
enum link { NUMBER, SLOT, LINKS };

SB_INLINE void prefetch_put(const struct decoder *decoder, struct sb_record_head record,
                            enum link link)
{
    uint32_t id = record.op_and_id >> 8;
    if ((record.op_and_id & UINT8_MAX) != SB_OP_PUT || id >= decoder_count(decoder))
        return;
    const struct numbered_slot *numbered = &SB_ARRAY(struct numbered_slot, &decoder->slots)[id];
    if (link == NUMBER)
        __builtin_prefetch(numbered);
    else if (numbered->slot)
        sb_slot_prefetch(numbered->slot);
}

/* Among many keys each link is a cache miss. Those of different frames can overlap. */
SB_NOINLINE static void prefetch_frames(const struct producer *producer)
{
    const struct sb_buffer *inbox = &producer->intake.inbox;
    struct sb_timed_head head;
    struct sb_record_head record;
    for (enum link link = NUMBER; link < LINKS; link++) {
        size_t end = SB_MIN(inbox->size, (size_t)TURN_BYTES);
        for (size_t at = 0; at + sizeof head + sizeof record <= end; at += sizeof head) {
            memcpy(&head, inbox->data + at, sizeof head);
            memcpy(&record, inbox->data + at + sizeof head, sizeof record);
            prefetch_put(&producer->decoder, record, link);
            at += (size_t)SB_MIN(head.size, (uint64_t)end);
        }
    }
}

/* Applies the whole frames in the inbox, until the turn is over or one has to wait. */
static int apply_frames(struct producers *all, struct producer *producer, bool is_behind)
{
    struct intake *intake = &producer->intake;
    uint64_t limit = all->largest_size + SB_FRAME_SLACK;
    const uint8_t *at = intake->inbox.data;
    const uint8_t *end = at + intake->inbox.size;
    struct frame frame = {.now_ns = sb_writer_now(all->writer),
                          .page_budget = page_budget(producer),
                          .is_behind = is_behind};
    struct sb_timed_head head;
    bool is_over = false;
    if (decoder_count(&producer->decoder) > CACHED_SLOTS)
        prefetch_frames(producer);
    while ((size_t)(end - at) >= sizeof head && !is_over) {
        memcpy(&head, at, sizeof head);
        if (SB_UNLIKELY(head.size > limit || head.size % 8))
            return sb_fail(EBADMSG, "a frame has the impossible size %" PRIu64, head.size);
        if (head.size > (size_t)(end - at) - sizeof head)
            break;
        frame.records = (struct sb_records){at + sizeof head, at + sizeof head + head.size};
        frame.time_ns = SB_MIN(head.time_ns, frame.now_ns);
        intake->reached_ns = SB_MAX(intake->reached_ns, frame.time_ns);
        note_beginning(all, intake);
        int r = apply_frame(all, producer, &frame);
        if (SB_UNLIKELY(r < 0))
            return r;
        if (SB_UNLIKELY(frame.must_wait))
            break;
        intake->done++;
        at = frame.records.end;
        is_over = turn_is_over(all, intake, &frame) || SB_UNLIKELY(all->claims->ended);
    }
    intake->has_frames = (is_over && at != end) || frame.must_wait;
    if (producer->claimant.holder && at != intake->inbox.data)
        leases_renew(all->claims, producer->claimant.holder);
    producer->turn.takes_pages_itself = false;
    sb_buffer_consume(&intake->inbox, (size_t)(at - intake->inbox.data));
    return 0;
}

/* A frame that fits in the ring stays there until it is done, so that it can be sent again.
 * Of a larger one the last word stays, so that the next large one does not begin before that. */
static uint64_t tail_of(const struct intake *intake)
{
    uint64_t size = 0;
    if (intake->inbox.size >= sizeof size)
        memcpy(&size, intake->inbox.data, sizeof size);
    uint64_t start = intake->taken - intake->inbox.size;
    if (size <= intake->ring_size - sizeof(struct sb_timed_head))
        return start;
    return SB_MIN(intake->taken, start + sizeof(struct sb_timed_head) + size - sizeof size);
}

static void publish_progress(struct producer *producer)
{
    const struct intake *intake = &producer->intake;
    struct sb_ring *ring = intake->ring;
    /* Release: pairs with the acquire loads in has_reached() and sb_session_pending(). */
    sb_atomic_store(&ring->done, intake->done, release);
    sb_compiler_fence();
    sb_atomic_store(&ring->begun, intake->done, relaxed);
    /* Release: pairs with the acquire loads in has_reached() and await_room(). */
    sb_atomic_store(&ring->tail, tail_of(intake), release);
    /* It would only go back to sleep until the save. */
    if (SB_LIKELY(!syncs_is_asked(producer)) || producer_has_work(producer) ||
        awaits_acknowledgement(intake))
        producer_wake(producer);
}

/* Progress is published before the keys of ended claims are deleted. Otherwise the producer would
 * take that commit for its own frame's, if the daemon died. */
static int apply_inbox(struct producers *all, struct producer *producer, bool is_behind)
{
    for (;;) {
        int r = apply_frames(all, producer, is_behind);
        publish_progress(producer);
        if (SB_LIKELY(!all->claims->ended))
            return r;
        claims_reap(all->claims, false);
        if (r < 0 || producer->turn.behind || producer->turn.awaits_pages ||
            producer->turn.awaits_room)
            return r;
    }
}

int ingest_turn(struct producers *all, struct producer *producer)
{
    struct intake *intake = &producer->intake;
    /* Acquire: pairs with the release store in sb_channel_push(). */
    uint64_t queued = sb_atomic_load(&intake->ring->head, acquire) - intake->taken;
    if (!queued && !intake->has_frames)
        return 0;
    if (SB_UNLIKELY(queued > intake->ring_size))
        return sb_fail(EBADMSG, "the ring's head is impossible");
    size_t most = intake->has_frames ? 0 : TURN_BYTES;
    int r = copy_out(intake, (size_t)SB_MIN(queued, most));
    if (r < 0)
        return r;
    r = apply_inbox(all, producer, queued > most);
    if (r < 0)
        return r;
    return 1;
}

void ingest_trim(struct intake *intake)
{
    if (!intake->inbox.size && intake->inbox.capacity > (size_t)2 * TURN_BYTES)
        sb_buffer_free(&intake->inbox);
}
