#include "ingest.h"

#include "apply.h"
#include "cli/log.h"
#include "syncs.h"

enum { TURN_BYTES = 16 << 10, STREAK = 4, STREAK_BYTES = 4 << 10 };

static int copy_out(struct producer *producer, size_t size)
{
    uint8_t *to = sb_buffer_extend(&producer->inbox, size);
    if (!to)
        return -ENOMEM;
    const uint8_t *data = sb_ring_data(producer->ring);
    size_t at = producer->tail & (producer->ring_size - 1);
    size_t first = SB_MIN(size, producer->ring_size - at);
    memcpy(to, data + at, first);
    if (first < size)
        memcpy(to + first, data, size - first);
    producer->tail += size;
    return 0;
}

static int apply_frames(struct producers *all, struct producer *producer)
{
    uint64_t limit = all->writer->store.region.size + SB_FRAME_SLACK;
    const uint8_t *at = producer->inbox.data;
    const uint8_t *end = at + producer->inbox.size;
    for (uint64_t size; (size_t)(end - at) >= SB_FRAME_HEAD; at += SB_FRAME_HEAD + size) {
        memcpy(&size, at, sizeof size);
        if (SB_UNLIKELY(size > limit || size % 8))
            return sb_fail(EBADMSG, "a frame has the impossible size %" PRIu64, size);
        if (size > (size_t)(end - at) - SB_FRAME_HEAD)
            break;
        int r = apply_frame(all, producer,
                            (struct sb_records){at + SB_FRAME_HEAD, at + SB_FRAME_HEAD + size});
        if (SB_UNLIKELY(r < 0))
            return r;
        producer->done++;
    }
    sb_buffer_consume(&producer->inbox, (size_t)(at - producer->inbox.data));
    return 0;
}

/* Takes up to `most` bytes. Returns whether there were any. */
static int take(struct producers *all, struct producer *producer, size_t most)
{
    struct sb_ring *ring = producer->ring;
    /* Acquire: pairs with the release store in sb_channel_push(). */
    uint64_t queued = sb_atomic_load(&ring->head, acquire) - producer->tail;
    if (!queued)
        return 0;
    if (SB_UNLIKELY(queued > producer->ring_size))
        return sb_fail(EBADMSG, "the ring's head is impossible");
    int r = copy_out(producer, (size_t)SB_MIN(queued, most));
    if (r == 0)
        r = apply_frames(all, producer);
    /* Release: both pair with the acquire load in has_reached(). */
    sb_atomic_store(&ring->tail, producer->tail, release);
    sb_atomic_store(&ring->done, producer->done, release);
    producer_wake(producer);
    if (r < 0)
        return r;
    return 1;
}

void ingest_disconnect(struct producers *all, struct producer *producer, int error)
{
    producer->broken = error < 0;
    if (error < 0)
        sb_log("disconnected pid %d: %s", producer->client->pid, snapbus_error());
    sb_server_drop(&all->writer->host->server, producer->client, error);
}

/* A daemon that keeps up with a stream frame by frame takes the head's cache line from the producer
 * for each, which slows both several times over. Falling behind once gets them into batches. */
static void pause_to_batch(struct producers *all, uint64_t taken)
{
    all->streak = taken && taken < STREAK_BYTES ? all->streak + 1 : 0;
    if (all->streak < STREAK)
        return;
    for (int64_t until_ns = sb_now_ns() + SB_MICROSECOND; sb_now_ns() < until_ns;)
        sb_pause();
    all->streak = 0;
}

bool ingest_turn(struct producers *all)
{
    bool worked = false;
    uint64_t taken = 0;
    for (struct producer *producer = all->first, *next; producer; producer = next) {
        next = producer->next;
        if (!producer->ring)
            continue;
        uint64_t tail = producer->tail;
        int r = take(all, producer, TURN_BYTES);
        taken += producer->tail - tail;
        worked |= r != 0;
        if (SB_UNLIKELY(r < 0)) {
            ingest_disconnect(all, producer, r);
        } else if (SB_UNLIKELY(syncs_is_asked(producer))) {
            syncs_take_request(all, producer);
            worked = true;
        }
    }
    pause_to_batch(all, taken);
    return worked;
}

bool ingest_fall_asleep(struct producers *all)
{
    for (struct producer *producer = all->first; producer; producer = producer->next) {
        if (!producer->ring)
            continue;
        sb_ring_set(&producer->ring->asleep);
        if (sb_atomic_load(&producer->ring->head, relaxed) != producer->tail ||
            syncs_is_asked(producer))
            return false;
    }
    return true;
}

void ingest_wake_up(struct producers *all)
{
    for (struct producer *producer = all->first; producer; producer = producer->next)
        if (producer->ring)
            sb_atomic_store(&producer->ring->asleep, 0, relaxed);
}

void ingest_trim(struct producers *all)
{
    for (struct producer *producer = all->first; producer; producer = producer->next)
        if (!producer->inbox.size && producer->inbox.capacity > (size_t)2 * TURN_BYTES)
            sb_buffer_free(&producer->inbox);
}

void ingest_close_ring(struct producers *all, struct producer *producer)
{
    sb_ring_set(&producer->ring->closed);
    if (!producer->broken && take(all, producer, producer->ring_size) < 0)
        sb_log("pid %d left garbage in its ring: %s", producer->client->pid, snapbus_error());
    producer_wake(producer);
}
