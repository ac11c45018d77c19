/* One connection of a producer to one daemon: the socket, the ring, and the waits on them. */
#pragma once

#include "codec/frame.h"
#include "control/client.h"
#include "producer/ring.h"

/* Where a producer's commits are: on this bus, by this writer, at or below this generation. */
struct sb_place {
    uint64_t bus_id;
    uint64_t epoch;
    uint64_t generation; /* 0 if it has none */
};

struct sb_channel {
    struct sb_ring *ring; /* NULL while there is no connection */
    uint32_t ring_size;
    int socket;
    uint64_t head;
    uint64_t tail; /* as last seen */
    uint64_t sent; /* frames */
    uint64_t epoch;
    uint32_t serial; /* of the last request */
    const struct snapbus_connect_options *options;
    const struct sb_paths *paths;
    struct sb_region region;

    /* The last frame that was larger than the ring, which cannot be read back from there. */
    struct sb_buffer large;
    uint64_t large_end;    /* `head` after it */
    uint64_t large_number; /* `sent` after it */
};

static inline bool sb_is_interrupted(const struct snapbus_connect_options *options)
{
    return options->interrupted && options->interrupted(options->context);
}

#define sb_fail_interrupted() sb_fail_constant(EINTR, "the wait for the daemon was interrupted")

/* `paths` and `options` must stay in place. -ENOENT, -ENOTCONN: there is no daemon. */
int sb_channel_open(struct sb_channel *channel, const struct sb_paths *paths,
                    const struct snapbus_connect_options *options, uint64_t session,
                    const struct sb_place *last);

/* In a forked child, `owned` is false: the connection is left alone. */
void sb_channel_close(struct sb_channel *channel, bool owned);

SB_INLINE bool sb_channel_is_closed(const struct sb_channel *channel)
{
    return sb_atomic_load(&channel->ring->closed, relaxed);
}

/* Whether it works, and `region` is still the bus's. */
SB_INLINE bool sb_channel_is_current(const struct sb_channel *channel)
{
    return channel->ring && !sb_channel_is_closed(channel) &&
           sb_region_writer(&channel->region) == channel->epoch;
}

/* Whether the daemon takes its frames. After a resize this maps the new region. */
bool sb_channel_works(struct sb_channel *channel);

/* Returns how many watches cover a key. */
int sb_channel_ask_viewers(struct sb_channel *channel, const char *key);

/* The waits below fail with -EINTR, or with -ETIMEDOUT if the daemon makes no progress, or with
 * -ECONNRESET if the channel works no longer. */

/* Waits until one of the daemon's counters has reached `value`. Each sign of progress starts the
 * timeout again. */
int sb_channel_await(struct sb_channel *channel, const sb_atomic64 *counter, uint64_t value);

/* For a channel that works no longer: waits until the daemon can apply no more of its frames.
 * Without `block`: -EAGAIN. */
int sb_channel_await_end(struct sb_channel *channel, bool block);

/* After that: the error over which the daemon has hung up, or 0. */
int sb_channel_last_words(const struct sb_channel *channel);

/* Sends a frame that starts with a struct sb_timed_head. It may exchange the buffer for another.
 * Without `block` it fails with -EAGAIN, unless the frame is larger than the ring and has begun.
 * After a failure the frame is not sent. If a part of it was, the channel works no longer. */
int sb_channel_send(struct sb_channel *channel, struct sb_buffer *frame, bool block);

/* Frees the copy of the last large frame, if that is done. Returns whether there is none now. */
bool sb_channel_forget_large(struct sb_channel *channel);

int sb_channel_fail_too_large(const struct sb_channel *channel, uint64_t size);

/* As last seen. */
SB_INLINE uint64_t sb_channel_room(const struct sb_channel *channel)
{
    return channel->ring_size - (channel->head - channel->tail);
}

/* Takes room for a frame that the caller writes in place and then pushes. Returns NULL if it would
 * have to wait, or to wrap around. */
SB_INLINE uint8_t *sb_channel_add_frame(struct sb_channel *channel, size_t size)
{
    size_t at = channel->head & (channel->ring_size - 1);
    if (SB_UNLIKELY(size > sb_channel_room(channel) || size > channel->ring_size - at))
        return NULL;
    channel->head += size;
    channel->sent++;
    return sb_ring_data(channel->ring) + at;
}

void sb_channel_knock(struct sb_channel *channel);

/* Hands over what was written, and wakes the daemon if it sleeps. */
SB_INLINE void sb_channel_push(struct sb_channel *channel)
{
    struct sb_ring *ring = channel->ring;
    uint64_t head = channel->head;
    uint32_t mask = channel->ring_size - 1;
    /* Release: pairs with the acquire load in the daemon's ingest_turn(). */
    sb_atomic_store(&ring->head, head, release);
    /* The daemon has these lines from the last lap, and the fence would wait for each in turn. */
    for (unsigned ahead = 32 * SB_LINE; ahead < 34 * SB_LINE; ahead += SB_LINE)
        __builtin_prefetch(sb_ring_data(ring) + ((head + ahead) & mask), 1);
    if (sb_ring_take(&ring->asleep))
        sb_channel_knock(channel);
}

/* Appends the last `count` frames, which the daemon has not done. */
int sb_channel_take_back(const struct sb_channel *channel, uint64_t count, struct sb_buffer *out);
