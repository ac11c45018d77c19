#include "producer/producer.h"

#include <stdlib.h>

#define DEFAULT_TIMEOUT_NS (10 * SB_SECOND)
#define RETRY_NS (5 * SB_MILLISECOND)

enum { DEFAULT_RING = 1 << 20 };

static int announce_everything(struct sb_producer *producer)
{
    producer->numbers.records.size = 0;
    int r = sb_key_numbers_declare_all(&producer->numbers, &producer->numbers.records);
    for (size_t at = 0; r == 0 && at < producer->claims_size;) {
        const char *pattern = (const char *)producer->claims.data + at;
        r = sb_record_add_text(&producer->numbers.records, SB_OP_CLAIM, SB_CLAIM_RENEW, pattern);
        at += strlen(pattern) + 1;
    }
    producer->numbers.must_redeclare = r < 0;
    return r;
}

int sb_producer_declare(struct sb_producer *producer, const char *key, const char *type,
                        const struct sb_declaration *declaration, struct sb_numbered_key **opened)
{
    sb_key_numbers_release(&producer->numbers, producer->commits);
    return sb_key_numbers_open(&producer->numbers, key, type, declaration, opened);
}

void sb_producer_close_key(struct sb_producer *producer, struct sb_numbered_key *key)
{
    sb_key_numbers_close(&producer->numbers, key, producer->commits);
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
    if (r < 0)
        return r;
    return sb_record_add_text(&producer->frame, SB_OP_CLAIM, flags, pattern);
}

void sb_producer_abort(struct sb_producer *producer)
{
    producer->frame.size = SB_FRAME_HEAD;
    producer->claims.size = producer->claims_size;
    producer->synchronous = false;
}

/* Takes note of what the daemon has said. Nothing is sent after a refusal, so `lost` is final. */
SB_INLINE void read_refusal(struct sb_producer *producer)
{
    const struct sb_ring *ring = producer->channel.ring;
    producer->fenced |= sb_atomic_load(&ring->fenced, relaxed);
    /* Acquire: pairs with the release store in the daemon's tell(). */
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

static bool may_connect(const struct sb_producer *producer)
{
    return !producer->connections || !(producer->options.flags & SNAPBUS_NO_RECONNECT);
}

static int connect_once(struct sb_producer *producer)
{
    if (!may_connect(producer))
        return sb_fail_constant(ENOTCONN, "the daemon has ended");
    int r = sb_channel_open(&producer->channel, &producer->paths, &producer->options);
    producer->connections += r == 0;
    producer->numbers.must_redeclare = true;
    return r;
}

static bool is_absence(int result)
{
    return result == -ENOENT || result == -ENOTCONN;
}

static int reconnect(struct sb_producer *producer)
{
    bool block = !(producer->options.flags & SNAPBUS_NONBLOCK);
    int64_t timeout_ns = producer->options.timeout_ns;
    int r = connect_once(producer);
    for (int64_t waited_ns = 0; is_absence(r) && may_connect(producer); waited_ns += RETRY_NS) {
        if (!block || (timeout_ns >= 0 && waited_ns >= timeout_ns))
            return block ? -ENOTCONN : -EAGAIN;
        if (sb_is_interrupted(&producer->options))
            return sb_fail_interrupted();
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
    if (SB_UNLIKELY(producer->numbers.must_redeclare) && r == 0)
        return announce_everything(producer);
    return r;
}

/* The daemon commits no frame that it has only a part of, so a failure here sends nothing. */
SB_INLINE int send_frame(struct sb_producer *producer)
{
    struct sb_channel *channel = &producer->channel;
    struct sb_buffer *frame = &producer->frame;
    uint64_t size = producer->numbers.records.size + frame->size - SB_FRAME_HEAD;
    if (SB_UNLIKELY(size > channel->region.size + SB_FRAME_SLACK))
        return sb_fail(EMSGSIZE, "a frame of %" PRIu64 " bytes is too large for a bus of %" PRIu64,
                       size, channel->region.size);
    int r = 0;
    if (SB_UNLIKELY(sb_channel_room(channel) < SB_FRAME_HEAD + size)) {
        r = sb_channel_await_room(channel, SB_FRAME_HEAD + size,
                                  !(producer->options.flags & SNAPBUS_NONBLOCK));
        if (r < 0)
            return r;
    }
    memcpy(frame->data, &size, sizeof size);
    if (SB_LIKELY(!producer->numbers.records.size))
        r = sb_channel_write(channel, frame->data, frame->size);
    else if ((r = sb_channel_write(channel, frame->data, SB_FRAME_HEAD)) == 0 &&
             (r = sb_channel_write(channel, producer->numbers.records.data,
                                   producer->numbers.records.size)) == 0)
        r = sb_channel_write(channel, frame->data + SB_FRAME_HEAD, frame->size - SB_FRAME_HEAD);
    if (SB_UNLIKELY(r < 0)) {
        disconnect(producer);
        return r;
    }
    sb_channel_push(channel);
    channel->sent++;
    producer->commits++;
    producer->numbers.records.size = 0;
    producer->numbers.closes = 0;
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
    if (producer->refusal && r != -ETIMEDOUT && r != -EINTR) {
        if (--producer->lost)
            return fail_refused(producer);
        return report_refusal(producer);
    }
    if (r == 0)
        producer->claims_size = producer->claims.size;
    producer->unknown -= r == -ECONNRESET;
    return r == -ETIMEDOUT || r == -EINTR ? -ECONNRESET : r;
}

int sb_producer_commit(struct sb_producer *producer)
{
    int r = -ECONNRESET;
    for (int tries = 0; r == -ECONNRESET && tries < 3; tries++) {
        r = get_ready(producer);
        if (r == 0)
            r = send_frame(producer);
    }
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
    if (r == -ETIMEDOUT || r == -EINTR) {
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
    if (durable)
        return await_save(producer);
    return 0;
}

int sb_producer_watched(struct sb_producer *producer, struct sb_numbered_key *key)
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
    if (key->watches == watches)
        return key->watched;
    int r = sb_channel_ask_viewers(channel, key->key);
    if (r < 0)
        return r == -ECONNRESET ? 0 : r;
    key->watches = watches;
    return key->watched = r > 0;
}

int sb_producer_init(struct sb_producer *producer, const char *bus,
                     const struct snapbus_connect_options *options)
{
    struct snapbus_connect_options *given = &producer->options;
    producer->channel.socket = -1;
    int r = sb_options_copy(given, sizeof *given, options);
    if (r == 0)
        r = sb_flags_check(given->flags, SNAPBUS_LAZY | SNAPBUS_CHECK_OWNER | SNAPBUS_NONBLOCK |
                                             SNAPBUS_NO_RECONNECT);
    if (r < 0)
        return r;
    r = sb_paths_init(&producer->paths, bus);
    if (r < 0)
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

void sb_producer_deinit(struct sb_producer *producer, bool owned)
{
    sb_channel_close(&producer->channel, owned);
    sb_key_numbers_deinit(&producer->numbers);
    sb_buffer_free(&producer->frame);
    sb_buffer_free(&producer->claims);
}
