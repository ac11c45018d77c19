/* One connection of a producer to one daemon: the socket, the ring, and the waits on them. */
#pragma once

#include "control/client.h"
#include "producer/ring.h"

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
    struct sb_region region;
};

static inline bool sb_is_interrupted(const struct snapbus_connect_options *options)
{
    return options->interrupted && options->interrupted(options->context);
}

#define sb_fail_interrupted() sb_fail_constant(EINTR, "the wait for the daemon was interrupted")

/* `options` must stay in place. */
int sb_channel_open(struct sb_channel *channel, const struct sb_paths *paths,
                    const struct snapbus_connect_options *options);

/* In a forked child, `owned` is false: the connection is left alone. */
void sb_channel_close(struct sb_channel *channel, bool owned);

SB_INLINE bool sb_channel_works(const struct sb_channel *channel)
{
    return channel->ring && !sb_atomic_load(&channel->ring->closed, relaxed) &&
           sb_region_writer(&channel->region) == channel->epoch;
}

/* Returns how many watches cover a key. */
int sb_channel_ask_viewers(struct sb_channel *channel, const char *key);

/* Waits until one of the daemon's counters has reached `value`. -ECONNRESET, -ETIMEDOUT. */
int sb_channel_await(struct sb_channel *channel, const sb_atomic64 *counter, uint64_t value);

/* Waits for room for `size` bytes, or for an empty ring. Without `block`: -EAGAIN. */
int sb_channel_await_room(struct sb_channel *channel, uint64_t size, bool block);

/* Copies bytes in, and hands them over in parts if they do not fit. Fails as a wait does. */
int sb_channel_write(struct sb_channel *channel, const void *data, size_t size);

/* Hands over what was written, and wakes the daemon if it sleeps. */
void sb_channel_push(struct sb_channel *channel);

SB_INLINE uint64_t sb_channel_room(const struct sb_channel *channel)
{
    return channel->ring_size - (channel->head - channel->tail);
}
