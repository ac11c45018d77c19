#include "connections.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/vfs.h>

#include "base/list.h"
#include "config.h"
#include "control/listener.h"
#include "ingest.h"
#include "lineage.h"
#include "roster.h"
#include "standbys.h"
#include "turns.h"

enum { SLOTS_A_STEP = 1024 };

static void free_producer(struct producer *producer)
{
    sb_decoder_deinit(&producer->decoder);
    free(producer);
}

bool connections_tidy(struct producers *all)
{
    struct producer *producer = all->gone;
    if (!producer)
        return false;
    if (sb_decoder_close_some(&producer->decoder, SLOTS_A_STEP)) {
        all->gone = producer->next;
        free_producer(producer);
    }
    return true;
}

void connections_stop(struct producers *all)
{
    all->stopping = true;
    sb_server_refuse_new(&all->writer->host->server);
    while (all->leaving.size)
        ingest_disconnect(all, producer_list(&all->leaving)[0], 0);
    /* Every ring is drained while all the claims still stand. */
    for (struct producer *producer = all->first; producer; producer = producer->next)
        if (producer->ring)
            ingest_close_ring(all, producer);
    while (all->first)
        ingest_disconnect(all, all->first, 0);
    while (connections_tidy(all))
        continue;
    sb_buffer_free(&all->active);
    sb_buffer_free(&all->leaving);
    sb_buffer_free(&all->syncing);
    sb_buffer_free(&all->standbys);
    expiry_deinit(&all->expiry);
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

static bool make_room_in_lists(struct producers *all)
{
    struct sb_buffer *lists[] = {&all->active, &all->leaving, &all->syncing, &all->standbys};
    size_t size = (all->count + 1) * sizeof(struct producer *);
    for (size_t i = 0; i < SB_COUNT(lists); i++)
        if (sb_buffer_reserve(lists[i], size - lists[i]->size) < 0)
            return false;
    return true;
}

static int check_right(const struct producers *all, const struct sb_client *client,
                       const char *right)
{
    if (client->uid == geteuid() || client->uid == 0 || is_in_group(client, all->writers_group))
        return 0;
    return sb_fail(EACCES, "uid %u may not %s bus '%s': it is not the owner%s", client->uid, right,
                   all->writer->host->paths.name,
                   all->writers_group == UNSET ? "" : ", nor in the writers' group");
}

static int admit(struct producers *all, struct sb_client *client)
{
    if (check_right(all, client, "write to") < 0)
        return -EACCES;
    struct producer *producer = make_room_in_lists(all) ? calloc(1, sizeof *producer) : NULL;
    if (!producer)
        return sb_fail_memory();
    producer->client = client;
    producer->came_at = ++all->comings_and_goings;
    all->count++;
    /* A declaration takes no space, so that a lack of it fails the frame that needs the space. */
    producer->decoder = (struct sb_decoder){.writer = all->writer, .declare = sb_slot_new};
    SB_LIST_PUSH(&all->first, producer);
    client->producer = producer;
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

/* Gives a producer that returns its claims, or tells it that it is fenced. */
static void rejoin_holder(struct producers *all, struct producer *producer)
{
    struct holder *holder = claims_find_holder(all->claims, producer->session);
    if (holder && holder->producer) {
        ingest_disconnect(all, holder->producer, 0);
        holder = claims_find_holder(all->claims, producer->session);
    }
    if (!holder)
        return;
    holder->producer = producer;
    holder->pid = producer->client->pid;
    producer->holder = holder;
    producer->fenced = holder->fenced;
    sb_atomic_store(&producer->ring->fenced, holder->fenced, relaxed);
}

static int take_ring(struct producers *all, struct producer *producer, int fd)
{
    int r = map_ring(producer, fd);
    if (r < 0)
        return r;
    struct sb_ring *ring = producer->ring;
    turns_activate(all, producer);
    producer->head_size = SB_FRAME_HEAD;
    if (!(ring->wanted & SB_FEATURE_SESSION))
        return 0;
    producer->head_size = sizeof(struct sb_timed_head);
    producer->session = ring->session;
    ring->features = SB_FEATURE_SESSION;
    ring->inheritance = lineage_find(&all->writer->store.region, ring->last_bus_id,
                                     ring->last_epoch, &ring->inherited_generation);
    rejoin_holder(all, producer);
    return 0;
}

static int on_request(void *context, struct sb_client *client, const struct sb_packet *request)
{
    struct producer *producer = client->producer;
    unsigned kind = request->message.kind;
    if (kind == SB_KNOCK && producer) {
        turns_activate(context, producer);
        return 0;
    }
    if (kind == SB_CLAIMS && check_right(context, client, "list the claims of") < 0)
        return -EACCES;
    if (kind == SB_CLAIMS)
        return roster_send(context, client, request);
    int r;
    if (kind == SB_PRODUCE && !producer)
        r = admit(context, client);
    else if (kind == SB_RING && producer && !producer->ring && request->fd_count == 1)
        r = take_ring(context, producer, request->fds[0]);
    else
        r = sb_fail_out_of_place(request);
    if (r < 0)
        return r;
    sb_allow_descriptors(client->fd, kind == SB_PRODUCE);
    return sb_client_reply(client, request, 0);
}

static void leave_holder(struct producers *all, const struct producer *producer)
{
    struct holder *holder = producer->holder;
    holder->producer = NULL;
    bool may_return =
        all->stopping || producer->broken || sb_atomic_load(&producer->ring->returning, relaxed);
    if (!holder->session || !may_return)
        claims_end_holder(all->claims, holder);
    claims_reap(all->claims, false);
    all->standbys_due_ns = 0;
}

static bool on_hang_up(void *context, struct sb_client *client)
{
    return turns_linger(context, client->producer);
}

static void on_leave(void *context, struct sb_client *client)
{
    struct producers *all = context;
    struct producer *producer = client->producer;
    turns_remove(all, producer);
    if (producer->ring && ingest_has_work(producer)) {
        producer->in_turn = true;
        turns_finish_earlier(all, producer);
    }
    if (producer->ring)
        ingest_close_ring(all, producer);
    standbys_remove(all, producer);
    if (producer->holder)
        leave_holder(all, producer);
    if (producer->ring)
        munmap(producer->ring, SB_RING_HEAD + producer->ring_size);
    if (producer->awaits_save)
        producer_list_remove(&all->syncing, producer);
    sb_buffer_free(&producer->inbox);
    SB_LIST_REMOVE(producer);
    SB_LIST_PUSH(&all->gone, producer);
    client->producer = NULL;
    all->count--;
    sb_count(&producers_header(all)->producers, -1);
}

int connections_init(struct producers *all, snapbus_writer *writer, struct claims *claims,
                     uint64_t writers_group)
{
    *all = (struct producers){.writer = writer, .claims = claims, .writers_group = writers_group};
    writer->store.free_on_abort = true;
    writer->host->server.producers = (struct sb_service){all, on_request, on_leave, on_hang_up};
    return expiry_init(&all->expiry, &writer->store);
}
