#include "ingest.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/vfs.h>

#include "apply.h"
#include "claims.h"
#include "common/escape.h"
#include "config.h"

enum { TURN_BYTES = 16 << 10, STREAK = 4, STREAK_BYTES = 4 << 10 };

static void wake(struct producer *producer)
{
    if (sb_ring_take(&producer->ring->waiting))
        sb_futex_wake(&producer->ring->waiting);
}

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
    /* Release: both pair with the acquire loads in writer/channel.c. */
    sb_atomic_store(&ring->tail, producer->tail, release);
    sb_atomic_store(&ring->done, producer->done, release);
    wake(producer);
    return r < 0 ? r : 1;
}

static bool asks_for_save(const struct producer *producer)
{
    return sb_atomic_load(&producer->ring->saves_wanted, relaxed) != producer->saves_wanted;
}

static void disconnect(struct producers *all, struct producer *producer, int error)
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
            disconnect(all, producer, r);
        } else if (SB_UNLIKELY(asks_for_save(producer))) {
            producer->saves_wanted = sb_atomic_load(&producer->ring->saves_wanted, relaxed);
            producer->save_generation = all->writer->store.generation;
            producer->awaits_save = all->wants_save = worked = true;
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
            asks_for_save(producer))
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

void ingest_report_save(struct producers *all, uint64_t generation, int error)
{
    all->wants_save = false;
    for (struct producer *producer = all->first; producer; producer = producer->next) {
        if (!producer->awaits_save || producer->save_generation > generation) {
            all->wants_save |= producer->awaits_save;
            continue;
        }
        producer->awaits_save = false;
        producer->ring->save_error = error;
        /* Release: pairs with the acquire load in writer/channel.c. */
        sb_atomic_store(&producer->ring->saves_done, producer->saves_wanted, release);
        wake(producer);
    }
}

void ingest_trim(struct producers *all)
{
    for (struct producer *producer = all->first; producer; producer = producer->next)
        if (!producer->inbox.size && producer->inbox.capacity > (size_t)2 * TURN_BYTES)
            sb_buffer_free(&producer->inbox);
}

void ingest_stop(struct producers *all)
{
    while (all->first)
        disconnect(all, all->first, 0);
}

static bool is_in_group(const struct sb_client *client, uint64_t group)
{
    socklen_t size = 0;
    getsockopt(client->fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
    gid_t *groups = malloc(size + 1);
    bool found = client->gid == group;
    if (groups && getsockopt(client->fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) == 0)
        for (size_t i = 0; i < size / sizeof *groups; i++)
            found |= groups[i] == group;
    free(groups);
    return found;
}

static int admit(struct producers *all, struct sb_client *client)
{
    if (client->uid != geteuid() && client->uid != 0 && !is_in_group(client, all->writers_group))
        return sb_fail(EACCES, "uid %u may not write to bus '%s': it is not the owner%s",
                       client->uid, all->writer->host->paths.name,
                       all->writers_group == UNSET ? "" : ", nor in the writers' group");
    struct producer *producer = calloc(1, sizeof *producer);
    if (!producer)
        return sb_fail_memory();
    producer->client = client;
    producer->decoder.writer = all->writer;
    producer->next = all->first;
    client->guest = all->first = producer;
    sb_count(&producers_header(all)->producers, 1);
    return 0;
}

/* Only ordinary sealed memory can be read without the risk of a signal. */
static int map_ring(struct producer *producer, int fd)
{
    struct stat file;
    struct statfs system;
    int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstatfs(fd, &system) < 0 ||
        system.f_type != TMPFS_MAGIC || fstat(fd, &file) < 0)
        return sb_fail(EPROTO, "a ring must be a memfd that is sealed against shrinking");
    uint64_t size = (uint64_t)file.st_size - SB_RING_HEAD;
    if (size < SB_RING_LEAST || size > SB_RING_MOST || (size & (size - 1)))
        return sb_fail(EPROTO, "a ring has an impossible size");
    void *ring = mmap(NULL, (size_t)file.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ring == MAP_FAILED)
        return sb_fail_errno("the daemon cannot map a ring");
    producer->ring = ring;
    producer->ring_size = (uint32_t)size;
    return 0;
}

static int on_message(void *context, struct sb_client *client, const struct sb_packet *packet)
{
    struct producer *producer = client->guest;
    unsigned kind = packet->message.kind;
    if (kind == SB_PRODUCE && !producer)
        return admit(context, client);
    if (kind == SB_RING && producer && !producer->ring && packet->fd_count == 1)
        return map_ring(producer, packet->fds[0]);
    if (kind == SB_KNOCK && producer)
        return 0;
    return sb_fail(EPROTO, "a control message of kind %u is out of place", kind);
}

static void close_ring(struct producers *all, struct producer *producer)
{
    sb_ring_set(&producer->ring->closed);
    if (!producer->broken && take(all, producer, producer->ring_size) < 0)
        sb_log("pid %d left garbage in its ring: %s", producer->client->pid, snapbus_error());
    wake(producer);
    munmap(producer->ring, SB_RING_HEAD + producer->ring_size);
}

static void on_leave(void *context, struct sb_client *client)
{
    struct producers *all = context;
    struct producer *producer = client->guest;
    if (producer->ring)
        close_ring(all, producer);
    claims_release(all, producer);
    struct producer **place = &all->first;
    while (*place != producer)
        place = &(*place)->next;
    *place = producer->next;
    sb_decoder_deinit(&producer->decoder);
    sb_buffer_free(&producer->inbox);
    free(producer);
    client->guest = NULL;
    sb_count(&producers_header(all)->producers, -1);
}

void ingest_init(struct producers *all, snapbus_writer *writer, uint64_t writers_group)
{
    *all = (struct producers){.writer = writer, .claims_serial = 1, .writers_group = writers_group};
    writer->store.free_on_abort = true;
    writer->host->server.guests = (struct sb_guests){all, on_message, on_leave};
}
