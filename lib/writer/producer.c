#include "writer/producer.h"

#include <stdlib.h>

#define DEFAULT_TIMEOUT_NS (10 * SB_SECOND)
#define RETRY_NS (5 * SB_MILLISECOND)

enum { DEFAULT_RING = 1 << 20 };

static snapbus_slot **slots_of(const struct sb_producer *producer)
{
    return SB_ARRAY(snapbus_slot *, &producer->slots);
}

static uint32_t slot_count(const struct sb_producer *producer)
{
    return (uint32_t)SB_LENGTH(snapbus_slot *, &producer->slots);
}

enum { SPARE_CLOSES = 256 };

static int announce(struct sb_producer *producer, uint32_t id, const snapbus_slot *slot)
{
    if (!slot)
        return sb_record_add_bytes(&producer->declarations, SB_OP_CLOSE, id, NULL, 0);
    const struct sb_shape *shape = &slot->shape;
    struct sb_declaration declaration = {shape->capacity, shape->max_age_ns, shape->depth, 0};
    return sb_record_add_declare(&producer->declarations, id, slot->key,
                                 shape->type ? shape->type : "", &declaration);
}

static int announce_everything(struct sb_producer *producer)
{
    int r = 0;
    producer->declarations.size = 0;
    for (uint32_t id = 0; r == 0 && id < slot_count(producer); id++)
        r = announce(producer, id, slots_of(producer)[id]);
    for (size_t at = 0; r == 0 && at < producer->claims_size;) {
        const char *pattern = (const char *)producer->claims.data + at;
        r = sb_record_add_text(&producer->declarations, SB_OP_CLAIM, SB_CLAIM_RENEW, pattern);
        at += strlen(pattern) + 1;
    }
    producer->must_redeclare = r < 0;
    return r;
}

int sb_producer_declare(struct sb_producer *producer, snapbus_slot *slot)
{
    struct sb_buffer *free_ids = &producer->free_ids;
    size_t room = (slot_count(producer) + 1) * sizeof(uint32_t);
    slot->id = free_ids->size ? SB_ARRAY(uint32_t, free_ids)[SB_LENGTH(uint32_t, free_ids) - 1]
                              : slot_count(producer);
    if (slot->id == SB_ID_LIMIT)
        return sb_fail(ENOSPC, "a producer is limited to %u open slots", SB_ID_LIMIT);
    if (sb_buffer_reserve(&producer->slots, sizeof(snapbus_slot *)) < 0 ||
        sb_buffer_reserve(free_ids, room - free_ids->size) < 0 ||
        sb_buffer_reserve(&producer->closing, room - producer->closing.size) < 0 ||
        announce(producer, slot->id, slot) < 0)
        return -ENOMEM;
    if (free_ids->size)
        free_ids->size -= sizeof(uint32_t);
    else
        producer->slots.size += sizeof(snapbus_slot *);
    slots_of(producer)[slot->id] = slot;
    return 0;
}

static void release_id(struct sb_producer *producer, uint32_t id)
{
    free(slots_of(producer)[id]);
    slots_of(producer)[id] = NULL;
    sb_buffer_append(&producer->free_ids, &id, sizeof id);
    producer->must_redeclare |= announce(producer, id, NULL) < 0;
    /* Slots that come and go with no commit between must not fill the declarations. */
    if (++producer->closes > slot_count(producer) + SPARE_CLOSES) {
        producer->declarations.size = producer->closes = 0;
        producer->must_redeclare = true;
    }
}

void sb_producer_close_slot(struct sb_producer *producer, snapbus_slot *slot)
{
    if (producer->frame.size > SB_FRAME_HEAD)
        sb_buffer_append(&producer->closing, &slot->id, sizeof slot->id);
    else
        release_id(producer, slot->id);
}

int sb_producer_expect(struct sb_producer *producer, const char *key, uint64_t version)
{
    producer->synchronous = true;
    return sb_record_add_expect(&producer->frame, key, version);
}

int sb_producer_claim(struct sb_producer *producer, const char *pattern, uint32_t flags)
{
    if (producer->frame.size > SB_FRAME_HEAD)
        return sb_fail(EINVAL, "a claim must be the first thing in its frame");
    producer->synchronous = true;
    int r = sb_buffer_append(&producer->claims, pattern, strlen(pattern) + 1);
    return r < 0 ? r : sb_record_add_text(&producer->frame, SB_OP_CLAIM, flags, pattern);
}

void sb_producer_abort(struct sb_producer *producer)
{
    producer->frame.size = SB_FRAME_HEAD;
    producer->claims.size = producer->claims_size;
    producer->synchronous = false;
    for (size_t i = 0; i < SB_LENGTH(uint32_t, &producer->closing); i++)
        release_id(producer, SB_ARRAY(uint32_t, &producer->closing)[i]);
    producer->closing.size = 0;
}

/* Takes note of what the daemon has said. Nothing is sent after a refusal, so `lost` is final. */
SB_INLINE void read_refusal(struct sb_producer *producer)
{
    const struct sb_ring *ring = producer->channel.ring;
    producer->fenced |= sb_atomic_load(&ring->fenced, relaxed);
    /* Acquire: pairs with the release store in daemon/ingest.c. */
    uint64_t refusals = sb_atomic_load(&ring->refusals, acquire);
    if (SB_LIKELY(refusals == sb_atomic_load(&ring->acknowledged, relaxed)) || producer->refusal)
        return;
    producer->refusal = ring->error;
    producer->lost = producer->channel.sent - ring->refused_frame + 1;
    memcpy(producer->cause, ring->cause, sizeof producer->cause - 1);
}

/* Returns whether the daemon had dealt with every frame. */
static bool disconnect(struct sb_producer *producer)
{
    struct sb_channel *channel = &producer->channel;
    if (!channel->ring)
        return true;
    uint64_t done = sb_atomic_load(&channel->ring->done, acquire);
    read_refusal(producer);
    producer->unknown += producer->refusal ? 0 : channel->sent - done;
    sb_channel_close(channel, true);
    return done == channel->sent;
}

static int connect_once(struct sb_producer *producer)
{
    int r = sb_channel_open(&producer->channel, &producer->paths, &producer->options);
    producer->connections += r == 0;
    producer->must_redeclare = true;
    return r;
}

static bool is_absence(int result)
{
    return result == -ENOENT || result == -ENOTCONN;
}

static int reconnect(struct sb_producer *producer)
{
    if (producer->once)
        return sb_fail_constant(ENOTCONN, "the daemon has ended");
    bool block = !(producer->options.flags & SNAPBUS_NONBLOCK);
    int64_t timeout_ns = producer->options.timeout_ns;
    int r = connect_once(producer);
    for (int64_t waited_ns = 0; is_absence(r); waited_ns += RETRY_NS) {
        if (!block || (timeout_ns >= 0 && waited_ns >= timeout_ns) || sb_given_up())
            return block ? -ENOTCONN : -EAGAIN;
        struct timespec pause = sb_timespec(RETRY_NS);
        while (nanosleep(&pause, &pause) < 0)
            continue;
        r = connect_once(producer);
    }
    return r;
}

static int fail_refused(const struct sb_producer *producer)
{
    if (producer->refusal)
        return sb_fail(-producer->refusal, "%s", producer->cause);
    return sb_fail(EKEYREVOKED, "another producer has taken over this one's claim");
}

/* Makes sure of a daemon that will take frames. */
SB_INLINE int get_ready(struct sb_producer *producer)
{
    if (SB_LIKELY(sb_channel_works(&producer->channel)))
        read_refusal(producer);
    else
        disconnect(producer);
    if (SB_UNLIKELY(producer->refusal || producer->fenced))
        return fail_refused(producer);
    int r = SB_LIKELY(producer->channel.ring) ? 0 : reconnect(producer);
    return SB_UNLIKELY(producer->must_redeclare) && r == 0 ? announce_everything(producer) : r;
}

/* The daemon commits no frame that it has only a part of, so a failure here sends nothing. */
SB_INLINE int send_frame(struct sb_producer *producer)
{
    struct sb_channel *channel = &producer->channel;
    struct sb_buffer *frame = &producer->frame;
    uint64_t size = producer->declarations.size + frame->size - SB_FRAME_HEAD;
    if (SB_UNLIKELY(size > channel->region.size + SB_FRAME_SLACK))
        return sb_fail(EMSGSIZE, "a frame of %" PRIu64 " bytes is too large for a bus of %" PRIu64,
                       size, channel->region.size);
    int r = 0;
    if (SB_UNLIKELY(sb_channel_room(channel) < SB_FRAME_HEAD + size) &&
        (r = sb_channel_await_room(channel, SB_FRAME_HEAD + size,
                                   !(producer->options.flags & SNAPBUS_NONBLOCK))) < 0)
        return r;
    memcpy(frame->data, &size, sizeof size);
    if (SB_LIKELY(!producer->declarations.size))
        r = sb_channel_write(channel, frame->data, frame->size);
    else if ((r = sb_channel_write(channel, frame->data, SB_FRAME_HEAD)) == 0 &&
             (r = sb_channel_write(channel, producer->declarations.data,
                                   producer->declarations.size)) == 0)
        r = sb_channel_write(channel, frame->data + SB_FRAME_HEAD, frame->size - SB_FRAME_HEAD);
    if (SB_UNLIKELY(r < 0)) {
        disconnect(producer);
        return r;
    }
    sb_channel_push(channel);
    channel->sent++;
    producer->declarations.size = producer->closes = 0;
    return 0;
}

/* Waits until the daemon has dealt with every frame. */
static int drain(struct sb_producer *producer)
{
    struct sb_channel *channel = &producer->channel;
    int r = channel->ring ? sb_channel_await(channel, &channel->ring->done, channel->sent) : 0;
    if (r == -ECONNRESET)
        return disconnect(producer) ? 0 : r;
    if (channel->ring)
        read_refusal(producer);
    return r;
}

static int report_refusal(struct sb_producer *producer)
{
    struct sb_ring *ring = producer->channel.ring;
    int r = fail_refused(producer);
    /* The release store of the next head orders this. */
    if (ring)
        sb_atomic_store(&ring->acknowledged, sb_atomic_load(&ring->refusals, relaxed), relaxed);
    producer->refusal = 0;
    producer->lost = 0;
    return r;
}

/* The outcome of the frame just sent. What befell earlier ones is left for the flush to report. */
static int await_outcome(struct sb_producer *producer)
{
    int r = drain(producer);
    if (producer->refusal && r != -ETIMEDOUT)
        return --producer->lost ? fail_refused(producer) : report_refusal(producer);
    if (r == 0)
        producer->claims_size = producer->claims.size;
    producer->unknown -= r == -ECONNRESET;
    return r == -ETIMEDOUT ? -ECONNRESET : r;
}

int sb_producer_commit(struct sb_producer *producer)
{
    int r = -ECONNRESET;
    for (int tries = 0; r == -ECONNRESET && tries < 3; tries++)
        if ((r = get_ready(producer)) == 0)
            r = send_frame(producer);
    if (SB_UNLIKELY(r == -ECONNRESET))
        r = -ENOTCONN;
    if (SB_UNLIKELY(producer->synchronous) && r == 0)
        r = await_outcome(producer);
    sb_producer_abort(producer);
    return r;
}

static int await_save(struct sb_producer *producer)
{
    struct sb_channel *channel = &producer->channel;
    int r = get_ready(producer);
    if (r < 0)
        return r;
    sb_count(&channel->ring->saves_wanted, 1);
    sb_channel_push(channel);
    r = sb_channel_await(channel, &channel->ring->saves_done,
                         sb_atomic_load(&channel->ring->saves_wanted, relaxed));
    if (r < 0 || !channel->ring->save_error)
        return r;
    errno = channel->ring->save_error;
    if (errno == ENOTSUP)
        return sb_fail(ENOTSUP, "the daemon keeps no state file: start it with --state FILE");
    return sb_fail_errno("the daemon cannot save its state");
}

int sb_producer_flush(struct sb_producer *producer, bool durable, uint64_t *lost)
{
    struct sb_channel *channel = &producer->channel;
    int r = drain(producer);
    if (r == -ETIMEDOUT) {
        *lost = channel->sent - sb_atomic_load(&channel->ring->done, relaxed);
        return r;
    }
    if (producer->unknown) {
        *lost = producer->unknown;
        producer->unknown = 0;
        return sb_fail(ECONNRESET,
                       "the daemon ended: the outcome of %" PRIu64 " commits is unknown", *lost);
    }
    if (producer->refusal || producer->fenced) {
        *lost = producer->lost;
        return report_refusal(producer);
    }
    if (durable && channel->ring && !sb_channel_works(channel)) {
        disconnect(producer);
        return sb_fail(ECONNRESET, "the daemon ended before it had saved the commits");
    }
    return durable ? await_save(producer) : 0;
}

int sb_producer_watched(struct sb_producer *producer, snapbus_slot *slot)
{
    struct sb_channel *channel = &producer->channel;
    if (!sb_channel_works(channel)) {
        disconnect(producer);
        int r = connect_once(producer);
        if (r < 0)
            return is_absence(r) ? 0 : r;
    }
    uint64_t watches = producer->connections << 40 ^
                       sb_atomic_load(&channel->region.header->watch_serial, relaxed);
    if (slot->checked == watches)
        return slot->watched;
    int r = sb_ask_viewers(channel->socket, &channel->region, slot->key, ++channel->serial,
                           channel->timeout_ns);
    if (r < 0)
        return r == -ECONNRESET ? 0 : r;
    slot->checked = watches;
    return slot->watched = r > 0;
}

static int start(struct sb_producer *producer, const char *bus,
                 const struct snapbus_connect_options *options)
{
    struct snapbus_connect_options *given = &producer->options;
    producer->channel.socket = -1;
    int r = sb_options_copy(given, sizeof *given, options);
    if (r == 0)
        r = sb_flags_check(given->flags, SNAPBUS_LAZY | SNAPBUS_CHECK_OWNER | SNAPBUS_NONBLOCK);
    if (r < 0 || (r = sb_paths_init(&producer->paths, bus)) < 0)
        return r;
    if (given->ring_size && (given->ring_size < SB_RING_LEAST || given->ring_size > SB_RING_MOST))
        return sb_fail(EINVAL, "a ring has 4 KiB to 256 MiB, not %u bytes", given->ring_size);
    given->ring_size =
        given->ring_size ? (uint32_t)sb_power_of_two(given->ring_size) : DEFAULT_RING;
    given->timeout_ns = given->timeout_ns ? given->timeout_ns : DEFAULT_TIMEOUT_NS;
    if (!sb_buffer_extend(&producer->frame, SB_FRAME_HEAD))
        return -ENOMEM;
    r = connect_once(producer);
    return is_absence(r) && (given->flags & SNAPBUS_LAZY) ? 0 : r;
}

int snapbus_writer_connect(const char *bus, const struct snapbus_connect_options *options,
                           snapbus_writer **writer)
{
    int r = sb_writer_new(writer);
    if (r < 0)
        return r;
    (*writer)->producer = calloc(1, sizeof *(*writer)->producer);
    r = (*writer)->producer ? start((*writer)->producer, bus, options) : sb_fail_memory();
    return sb_writer_hand_over(r, writer);
}

void sb_producer_free(struct sb_producer *producer, bool owned)
{
    sb_producer_abort(producer);
    sb_channel_close(&producer->channel, owned);
    struct sb_buffer *buffers[] = {&producer->frame,    &producer->declarations, &producer->slots,
                                   &producer->free_ids, &producer->closing,      &producer->claims};
    for (size_t i = 0; i < SB_COUNT(buffers); i++)
        sb_buffer_free(buffers[i]);
    free(producer);
}
