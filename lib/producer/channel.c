#include "producer/channel.h"

#include <poll.h>
#include <sys/mman.h>

#include "base/memory.h"
#include "base/sealed.h"
#include "region/payload.h"

#define NO_PROGRESS "the daemon makes no progress: is it suspended?"

/* In place of an epoch, which no writer has. */
#define ABANDONED UINT64_MAX

enum { SPINS = 100 };

static bool has_hung_up(const struct sb_channel *channel, int64_t timeout_ns)
{
    struct timespec timeout = sb_timespec(timeout_ns);
    return ppoll(&(struct pollfd){channel->socket, POLLRDHUP, 0}, 1, &timeout, NULL) > 0;
}

static int lock_header(const struct sb_region *region)
{
    return region->locks ? sb_lock_memory(region->header, SB_HEADER_SIZE) : 0;
}

/* A process that cannot map the bus's new region still has the socket to tell by. */
static bool has_daemon(struct sb_channel *channel)
{
    if (sb_region_writer(&channel->region) == channel->epoch)
        return true;
    if (channel->epoch == ABANDONED)
        return false;
    uint64_t writer;
    if (sb_region_follow(&channel->region, channel->paths, &writer) < 0)
        return !has_hung_up(channel, 0);
    lock_header(&channel->region);
    return writer == channel->epoch;
}

bool sb_channel_works(struct sb_channel *channel)
{
    return channel->ring && !sb_channel_is_closed(channel) && has_daemon(channel);
}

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

static int find_daemon(struct sb_channel *channel, const struct sb_paths *paths)
{
    const struct snapbus_connect_options *options = channel->options;
    struct sb_region *region = &channel->region;
    struct sb_trust trust = sb_trust_of(options->flags, options->owner);
    int r = sb_region_open(region, paths, &trust);
    if (r < 0)
        return r;
    r = sb_region_follow(region, paths, &channel->epoch);
    if (r < 0)
        return r;
    r = lock_header(region);
    if (r < 0)
        return r;
    if (!channel->epoch)
        return sb_fail(ENOTCONN, "no daemon serves bus '%s'", paths->name);
    if (!sb_atomic_load(&region->header->is_daemon, relaxed))
        return sb_fail(ENOTCONN, "bus '%s' is owned by pid %u, which takes no producers",
                       paths->name, sb_atomic_load(&region->header->writer_pid, relaxed));
    r = sb_connect(paths, region);
    if (r == -ENOENT || r == -ECONNREFUSED || r == -EAGAIN)
        return -ENOTCONN;
    if (r < 0)
        return r;
    channel->socket = r;
    return 0;
}

static int hand_over_ring(struct sb_channel *channel, uint64_t session, const struct sb_place *last)
{
    char *name = (char *)channel->options->name;
    struct sb_packet greeting = {
        .message.kind = SB_PRODUCE, .text = name, .text_size = strlen(name)};
    int r = ask(channel, &greeting);
    if (r < 0)
        return r;
    void *memory = NULL;
    int fd = sb_sealed_memory("snapbus ring", SB_RING_HEAD + channel->ring_size, &memory);
    if (fd < 0)
        return fd;
    struct sb_ring *ring = memory;
    ring->session = session;
    ring->last_bus_id = last->bus_id;
    ring->last_epoch = last->epoch;
    channel->ring = ring;
    struct sb_packet request = {.message.kind = SB_RING, .fds = {fd}, .fd_count = 1};
    r = ask(channel, &request);
    sb_packet_close_fds(&request);
    return r;
}

static int reach_daemon(struct sb_channel *channel, uint64_t session, const struct sb_place *last)
{
    int r = find_daemon(channel, channel->paths);
    if (r < 0)
        return r;
    r = hand_over_ring(channel, session, last);
    if (r < 0)
        return r;
    /* After a change of epoch, the answer may be from the successor of the daemon that was found.
     */
    return has_daemon(channel) ? 0 : -ECONNRESET;
}

int sb_channel_open(struct sb_channel *channel, const struct sb_paths *paths,
                    const struct snapbus_connect_options *options, uint64_t session,
                    const struct sb_place *last)
{
    *channel = (struct sb_channel){
        .socket = -1, .ring_size = options->ring_size, .options = options, .paths = paths};
    int r = reach_daemon(channel, session, last);
    if (r == -ECONNRESET || r == -ESTALE)
        r = sb_fail(ENOTCONN, "the daemon of bus '%s' has just ended", paths->name);
    /* A daemon that takes the ring late must not see this as the end of the session. */
    if (r < 0 && channel->ring)
        sb_atomic_store(&channel->ring->returning, 1, relaxed);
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
    sb_buffer_free(&channel->large);
}

static bool has_reached(const sb_atomic64 *counter, uint64_t value)
{
    /* Acquire: pairs with the release stores in the daemon's publish_progress() and syncs_answer().
     */
    return sb_atomic_load(counter, acquire) >= value;
}

/* A number that changes while the daemon works towards this counter. */
static uint64_t progress_of(const struct sb_channel *channel, const sb_atomic64 *counter)
{
    if (counter == &channel->ring->saves_done)
        return sb_atomic_load(&channel->region.header->save_heartbeat, relaxed);
    return sb_atomic_load(&channel->ring->tail, relaxed);
}

int sb_channel_await(struct sb_channel *channel, const sb_atomic64 *counter, uint64_t value)
{
    struct sb_ring *ring = channel->ring;
    /* No disk is as quick as a spin. */
    bool awaits_save =
        sb_atomic_load(&ring->saves_wanted, relaxed) != sb_atomic_load(&ring->saves_done, relaxed);
    for (int i = 0; i < SPINS && !awaits_save && !has_reached(counter, value); i++)
        sb_pause();
    int64_t timeout_ns = sb_deadline_ns(0, channel->options->timeout_ns);
    int64_t waited_ns = 0;
    uint64_t seen = progress_of(channel, counter);
    for (bool has_slept = false; !has_reached(counter, value); has_slept = true) {
        sb_ring_set(&ring->waiting);
        bool works = sb_channel_works(channel);
        if (has_reached(counter, value))
            break;
        if (!works)
            return sb_fail_constant(ECONNRESET, "the daemon ended before it had answered");
        if (has_slept && sb_is_interrupted(channel->options))
            return sb_fail_interrupted();
        if (waited_ns >= timeout_ns)
            return sb_fail_constant(ETIMEDOUT, NO_PROGRESS);
        int64_t start_ns = sb_now_ns();
        sb_futex_wait(&ring->waiting, 1, SB_MIN(timeout_ns - waited_ns, SB_TICK_NS));
        /* Time for which this process was suspended is not the daemon's fault. */
        int64_t slept_ns = sb_now_ns() - start_ns;
        waited_ns += SB_MIN(slept_ns, SB_TICK_NS);
        uint64_t before = seen;
        seen = progress_of(channel, counter);
        if (seen != before)
            waited_ns = 0;
    }
    return 0;
}

int sb_channel_await_end(struct sb_channel *channel, bool block)
{
    int64_t left_ns = sb_deadline_ns(0, channel->options->timeout_ns);
    for (int64_t span_ns = 0;; span_ns = SB_MIN(left_ns, SB_TICK_NS)) {
        if (has_reached(&channel->ring->done, channel->sent))
            return 0;
        if (!has_daemon(channel))
            return 0;
        int64_t start_ns = sb_now_ns();
        if (has_hung_up(channel, span_ns))
            return 0;
        if (!block)
            return sb_fail_constant(EAGAIN, "the daemon is stopping");
        int64_t slept_ns = sb_now_ns() - start_ns;
        left_ns -= SB_MIN(slept_ns, span_ns);
        if (span_ns && sb_is_interrupted(channel->options))
            return sb_fail_interrupted();
        if (left_ns <= 0)
            return sb_fail_constant(ETIMEDOUT, NO_PROGRESS);
    }
}

int sb_channel_last_words(const struct sb_channel *channel)
{
    if (!sb_channel_is_closed(channel))
        return 0;
    for (;;) {
        char text[SB_MESSAGE_MAX];
        struct sb_packet reply = {.text = text, .text_size = sizeof text};
        if (sb_packet_receive(channel->socket, &reply) < 0)
            return 0;
        int error = reply.message.value;
        if (error < 0 && error > -4096)
            return sb_fail(-error, "the daemon has hung up: %s", text);
    }
}

void sb_channel_knock(struct sb_channel *channel)
{
    /* If this fails, the daemon has unread knocks, or finds the frame at its tick. */
    sb_request(channel->socket, &channel->region, &(struct sb_packet){.message.kind = SB_KNOCK});
}

/* `size` is above the room that was last seen, and at most that of the ring. */
static int await_room(struct sb_channel *channel, uint64_t size, bool block)
{
    const sb_atomic64 *tail = &channel->ring->tail;
    uint64_t needed = channel->head + size - channel->ring_size;
    if (!block && !has_reached(tail, needed))
        return sb_fail_constant(EAGAIN, "the producer's ring is full");
    int r = sb_channel_await(channel, tail, needed);
    /* Acquire: pairs with the release store in the daemon's publish_progress(). Not in the
     * weak-memory check: the wait has acquired it too, unless it has just moved again. */
    channel->tail = sb_atomic_load(tail, acquire);
    return r;
}

/* There is room for it. */
SB_INLINE void write_bytes(struct sb_channel *channel, const uint8_t *from, size_t size)
{
    uint8_t *data = sb_ring_data(channel->ring);
    size_t at = channel->head & (channel->ring_size - 1);
    size_t first = channel->ring_size - at;
    if (SB_LIKELY(size <= first)) {
        sb_payload_write(data + at, from, size);
    } else {
        sb_payload_write(data + at, from, first);
        sb_payload_write(data, from + first, size - first);
    }
    channel->head += size;
}

static int write_in_parts(struct sb_channel *channel, const uint8_t *from, size_t size)
{
    for (;;) {
        size_t part = (size_t)SB_MIN(size, sb_channel_room(channel));
        write_bytes(channel, from, part);
        from += part;
        size -= part;
        if (!size)
            return 0;
        sb_channel_push(channel);
        int r = await_room(channel, SB_MIN(size, channel->ring_size / 2), true);
        if (r < 0)
            return r;
    }
}

/* The daemon commits no frame that it has only a part of, but the stream cannot go on after one. */
static void abandon(struct sb_channel *channel)
{
    sb_atomic_store(&channel->ring->returning, 1, relaxed);
    channel->epoch = ABANDONED;
}

bool sb_channel_forget_large(struct sb_channel *channel)
{
    if (channel->ring && !has_reached(&channel->ring->done, channel->large_number))
        return false;
    sb_buffer_free(&channel->large);
    return true;
}

int sb_channel_fail_too_large(const struct sb_channel *channel, uint64_t size)
{
    return sb_fail(EMSGSIZE, "a frame of %" PRIu64 " bytes is too large for a bus of %" PRIu64,
                   size, channel->region.size);
}

/* For any frame. One that is larger than the ring starts when all before it are done. */
SB_NOINLINE static int send_slowly(struct sb_channel *channel, struct sb_buffer *frame, bool block)
{
    size_t records_size = frame->size - sizeof(struct sb_timed_head);
    size_t size = frame->size;
    bool is_large = size > channel->ring_size;
    if (records_size > channel->region.size + SB_FRAME_SLACK)
        return sb_channel_fail_too_large(channel, records_size);
    int r = sb_buffer_reserve(&channel->large, 0);
    if (r < 0)
        return r;
    if (sb_channel_room(channel) < SB_MIN(size, channel->ring_size))
        r = await_room(channel, SB_MIN(size, channel->ring_size), block);
    if (r < 0)
        return r;

    r = write_in_parts(channel, frame->data, size);
    if (r < 0 && r != -ECONNRESET)
        abandon(channel);
    if (r == 0 && is_large) {
        struct sb_buffer spare = channel->large;
        channel->large = *frame;
        channel->large_end = channel->head;
        channel->large_number = channel->sent + 1;
        *frame = spare;
    }
    return r;
}

int sb_channel_send(struct sb_channel *channel, struct sb_buffer *frame, bool block)
{
    if (SB_LIKELY(frame->size <= sb_channel_room(channel) && frame->size <= SB_FRAME_SLACK)) {
        write_bytes(channel, frame->data, frame->size);
    } else {
        int r = send_slowly(channel, frame, block);
        if (r < 0)
            return r;
    }
    channel->sent++;
    sb_channel_push(channel);
    return 0;
}

static uint64_t end_of_frame(const struct sb_channel *channel, uint64_t position)
{
    uint64_t size;
    memcpy(&size, sb_ring_data(channel->ring) + (position & (channel->ring_size - 1)), sizeof size);
    return position + sizeof(struct sb_timed_head) + size;
}

int sb_channel_take_back(const struct sb_channel *channel, uint64_t count, struct sb_buffer *out)
{
    uint64_t position = sb_atomic_load(&channel->ring->tail, relaxed);
    position = SB_MAX(position, channel->large_end);
    uint64_t in_ring = 0;
    for (uint64_t at = position; at < channel->head; at = end_of_frame(channel, at))
        in_ring++;
    if (count > in_ring && sb_buffer_append(out, channel->large.data, channel->large.size) < 0)
        return -ENOMEM;
    for (; in_ring > count; in_ring--)
        position = end_of_frame(channel, position);

    size_t size = (size_t)(channel->head - position);
    uint8_t *to = sb_buffer_extend(out, size);
    if (!to)
        return -ENOMEM;
    sb_ring_read(channel->ring, channel->ring_size, position, to, size);
    return 0;
}
