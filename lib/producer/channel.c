#include "producer/channel.h"

#include <string.h>
#include <sys/mman.h>

#include "base/sealed.h"
#include "region/payload.h"

enum { SPINS = 100 };

/* Sends a request, and returns its result. */
static int ask(struct sb_channel *channel, struct sb_packet *request)
{
    request->message.serial = ++channel->serial;
    int r = sb_request(channel->socket, &channel->region, request);
    if (r < 0)
        return r;
    int64_t left_ns = sb_deadline_ns(0, channel->options->timeout_ns);
    for (;; left_ns -= SB_TICK_NS) {
        r = sb_await_reply(channel->socket, channel->serial, SB_MIN(left_ns, SB_TICK_NS), NULL, 0);
        if (r != -ETIMEDOUT || left_ns <= SB_TICK_NS)
            return r;
        if (sb_is_interrupted(channel->options))
            return sb_fail_interrupted();
    }
}

int sb_channel_ask_viewers(struct sb_channel *channel, const char *key)
{
    struct sb_packet request = {
        .message.kind = SB_VIEWERS, .text = (char *)key, .text_size = strlen(key)};
    return ask(channel, &request);
}

static int find_daemon(struct sb_channel *channel, const struct sb_paths *paths,
                       const struct snapbus_connect_options *options)
{
    struct sb_region *region = &channel->region;
    int r = sb_region_open(region, paths);
    if (r < 0)
        return r;
    if ((options->flags & SNAPBUS_CHECK_OWNER) && region->owner != options->owner)
        return sb_fail(EPERM, "%s belongs to uid %u, not to uid %u", paths->region, region->owner,
                       options->owner);
    channel->epoch = sb_region_writer(region);
    if (!channel->epoch)
        return sb_fail(ENOTCONN, "no daemon serves bus '%s'", paths->name);
    if (!sb_atomic_load(&region->header->is_daemon, relaxed))
        return sb_fail(ENOTCONN, "bus '%s' is owned by pid %u, which takes no producers",
                       paths->name, sb_atomic_load(&region->header->writer_pid, relaxed));
    r = channel->socket = sb_connect(paths, region);
    return r == -ENOENT || r == -ECONNREFUSED || r == -EAGAIN ? -ENOTCONN : SB_MIN(r, 0);
}

static int hand_over_ring(struct sb_channel *channel)
{
    void *ring = NULL;
    int r = ask(channel, &(struct sb_packet){.message.kind = SB_PRODUCE});
    if (r < 0)
        return r;
    r = sb_sealed_memory("snapbus ring", SB_RING_HEAD + channel->ring_size, &ring);
    if (r < 0)
        return r;
    channel->ring = ring;
    struct sb_packet request = {.message.kind = SB_RING, .fds = {r}, .fd_count = 1};
    r = ask(channel, &request);
    sb_packet_close_fds(&request);
    return r;
}

int sb_channel_open(struct sb_channel *channel, const struct sb_paths *paths,
                    const struct snapbus_connect_options *options)
{
    *channel =
        (struct sb_channel){.socket = -1, .ring_size = options->ring_size, .options = options};
    int r = find_daemon(channel, paths, options);
    if (r == 0)
        r = hand_over_ring(channel);
    if (r == -ECONNRESET || r == -ESTALE)
        r = sb_fail(ENOTCONN, "the daemon of bus '%s' has just ended", paths->name);
    if (r < 0)
        sb_channel_close(channel, true);
    return r;
}

void sb_channel_close(struct sb_channel *channel, bool owned)
{
    if (owned)
        sb_hang_up(&channel->socket);
    sb_private_fd_close(&channel->socket);
    if (channel->ring)
        munmap(channel->ring, SB_RING_HEAD + channel->ring_size);
    channel->ring = NULL;
    sb_region_unmap(&channel->region);
}

/* Acquire: pairs with the release stores in the daemon's take() and syncs_answer(). */
static bool has_reached(const sb_atomic64 *counter, uint64_t value)
{
    return sb_atomic_load(counter, acquire) >= value;
}

int sb_channel_await(struct sb_channel *channel, const sb_atomic64 *counter, uint64_t value)
{
    struct sb_ring *ring = channel->ring;
    for (int i = 0; i < SPINS && !has_reached(counter, value); i++)
        sb_pause();
    uint64_t tail = sb_atomic_load(&ring->tail, relaxed);
    for (int64_t waited_ns = 0; !has_reached(counter, value);) {
        sb_ring_set(&ring->waiting);
        bool works = sb_channel_works(channel);
        if (has_reached(counter, value))
            break;
        if (!works)
            return sb_fail_constant(ECONNRESET, "the daemon ended before it had answered");
        if (waited_ns && sb_is_interrupted(channel->options))
            return sb_fail_interrupted();
        if (channel->options->timeout_ns >= 0 && waited_ns >= channel->options->timeout_ns)
            return sb_fail_constant(ETIMEDOUT, "the daemon makes no progress: is it suspended?");
        int64_t span_ns = channel->options->timeout_ns < 0
                              ? SB_TICK_NS
                              : channel->options->timeout_ns - waited_ns;
        int64_t start_ns = sb_now_ns();
        sb_futex_wait(&ring->waiting, 1, SB_MIN(span_ns, SB_TICK_NS));
        /* Time for which this process was suspended is not the daemon's fault. */
        int64_t slept_ns = sb_now_ns() - start_ns;
        uint64_t before = tail;
        tail = sb_atomic_load(&ring->tail, relaxed);
        waited_ns = tail == before ? waited_ns + SB_MIN(slept_ns, SB_TICK_NS) : 0;
    }
    return 0;
}

int sb_channel_await_room(struct sb_channel *channel, uint64_t size, bool block)
{
    size = SB_MIN(size, channel->ring_size);
    int r = 0;
    if (channel->head + size > channel->ring_size) {
        uint64_t tail = channel->head + size - channel->ring_size;
        if (!has_reached(&channel->ring->tail, tail) && !block)
            return sb_fail_constant(EAGAIN, "the producer's ring is full");
        r = sb_channel_await(channel, &channel->ring->tail, tail);
    }
    channel->tail = sb_atomic_load(&channel->ring->tail, acquire);
    return r;
}

void sb_channel_push(struct sb_channel *channel)
{
    /* Release: pairs with the acquire load in the daemon's take(). */
    sb_atomic_store(&channel->ring->head, channel->head, release);
    /* The daemon has these lines from the last lap, and the fence would wait for each in turn. */
    for (unsigned ahead = 32 * SB_LINE; ahead < 34 * SB_LINE; ahead += SB_LINE)
        __builtin_prefetch(
            sb_ring_data(channel->ring) + ((channel->head + ahead) & (channel->ring_size - 1)), 1);
    /* If the knock fails, the daemon has unread knocks, or finds the frame at its tick. */
    if (sb_ring_take(&channel->ring->asleep))
        sb_request(channel->socket, &channel->region,
                   &(struct sb_packet){.message.kind = SB_KNOCK});
}

int sb_channel_write(struct sb_channel *channel, const void *data, size_t size)
{
    for (const char *from = data; size;) {
        if (SB_UNLIKELY(!sb_channel_room(channel))) {
            sb_channel_push(channel);
            int r = sb_channel_await_room(channel, SB_MIN(size, channel->ring_size / 2), true);
            if (r < 0)
                return r;
        }
        size_t at = channel->head & (channel->ring_size - 1);
        size_t part = (size_t)SB_MIN(sb_channel_room(channel), channel->ring_size - at);
        part = SB_MIN(part, size);
        sb_payload_write(sb_ring_data(channel->ring) + at, from, part);
        channel->head += part;
        from += part;
        size -= part;
    }
    return 0;
}
