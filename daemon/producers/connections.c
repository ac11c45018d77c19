#include "producers/connections.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#include "base/list.h"
#include "claims/roster.h"
#include "claims/standbys.h"
#include "cli/log.h"
#include "control/clients.h"
#include "control/listener.h"
#include "producers/apply.h"
#include "producers/queues.h"
#include "producers/rights.h"
#include "producers/turns.h"
#include "state/lineage.h"

enum { SLOTS_A_STEP = 1024 };

static struct sb_server *server_of(const struct producers *all)
{
    return &sb_writer_host(all->writer)->server;
}

static bool disconnect_finished(struct producers *all)
{
    bool has_any = all->finished.size;
    while (all->finished.size)
        sb_server_drop(server_of(all), producer_list(&all->finished)[0]->client, 0);
    return has_any;
}

/* Unmapping is slow, so a standby has its turn first. Only the last to go still has a ring. */
static void unmap_last_ring(struct producers *all)
{
    struct intake *intake = all->gone ? &all->gone->intake : NULL;
    if (!intake || !intake->ring)
        return;
    munmap(intake->ring, SB_RING_HEAD + intake->ring_size);
    intake->ring = NULL;
}

static bool free_some(struct producers *all)
{
    struct producer *producer = all->gone;
    if (!producer)
        return false;
    unmap_last_ring(all);
    if (decoder_close_some(&producer->decoder, SLOTS_A_STEP)) {
        all->gone = producer->next;
        free(producer);
    }
    return true;
}

bool connections_tidy(struct producers *all)
{
    bool has_freed = free_some(all);
    return disconnect_finished(all) || has_freed;
}

/* Gives turns until no producer is leaving, with no help from the loop. */
static void see_off_leaving(struct producers *all)
{
    bool has_pager = all->has_pager;
    all->has_pager = false;
    disconnect_finished(all);
    while (all->leaving.size) {
        turns_take(all);
        disconnect_finished(all);
    }
    all->has_pager = has_pager;
}

void connections_stop(struct producers *all)
{
    all->is_stopping = true;
    sb_server_refuse_new(server_of(all));
    for (struct producer *producer = all->first; producer; producer = producer->next)
        queues_close(all, producer);
    see_off_leaving(all);
    while (free_some(all))
        continue;
    sb_buffer_free(&all->active);
    sb_buffer_free(&all->leaving);
    sb_buffer_free(&all->finished);
    sb_buffer_free(&all->syncing);
    expiry_deinit(&all->expiry);
}

static bool make_room_in_lists(struct producers *all)
{
    struct sb_buffer *lists[] = {&all->active, &all->leaving, &all->finished, &all->syncing};
    size_t size = (all->count + 1) * sizeof(struct producer *);
    for (size_t i = 0; i < SB_COUNT(lists); i++)
        if (sb_buffer_reserve(lists[i], size - lists[i]->size) < 0)
            return false;
    return true;
}

static int check_right(const struct producers *all, const struct sb_client *client,
                       const char *action)
{
    struct rights rights;
    int r = rights_init(&rights, all, client);
    if (r == 0)
        r = rights_check_any(&rights, all, action);
    rights_deinit(&rights);
    return r;
}

static int admit(struct producers *all, struct sb_client *client, const struct sb_packet *request)
{
    int r = check_right(all, client, "write to");
    if (r < 0)
        return r;
    struct producer *producer = make_room_in_lists(all) ? calloc(1, sizeof *producer) : NULL;
    if (!producer || rights_init(&producer->rights, all, client) < 0) {
        free(producer);
        return sb_fail_memory();
    }
    producer->identity = sb_identity_of(client->uid, request->text, request->text_size);
    producer->writer = sb_writer_hold_identity(all->writer, &producer->identity);
    producer->all = all;
    producer->client = client;
    producer->claimant.connection = ++all->comings_and_goings;
    producer->claimant.pid = client->pid;
    all->count++;
    SB_LIST_PUSH(&all->first, producer);
    client->producer = producer;
    sb_count(&producers_header(all)->producers, 1);
    return 0;
}

/* Only ordinary sealed memory can be read without the risk of a signal. */
static int map_ring(struct intake *intake, int fd)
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
    intake->ring = ring;
    intake->ring_size = (uint32_t)size;
    return 0;
}

/* A session's last connection, if that is still there, ends before the next one counts. */
static void end_earlier_connection(struct producers *all, uint64_t session)
{
    const struct holder *holder = claims_find_holder(all->claims, session);
    if (!holder || !holder->claimant)
        return;
    queues_close(all, producer_of(holder->claimant));
    see_off_leaving(all);
}

static int take_ring(struct producers *all, struct producer *producer, int fd)
{
    int r = map_ring(&producer->intake, fd);
    if (r < 0)
        return r;
    struct sb_ring *ring = producer->intake.ring;
    uint64_t session = ring->session;
    producer->departure.is_broken = !session;
    if (!session)
        return sb_fail(EPROTO, "a ring names no session");
    r = rights_check_return(producer, claims_find_holder(all->claims, session));
    producer->departure.is_broken = r < 0;
    if (r < 0)
        return r;
    ring->inheritance = lineage_find(sb_writer_region(all->writer), ring->last_bus_id,
                                     ring->last_epoch, &ring->inherited_generation);
    end_earlier_connection(all, session);
    producer->claimant.session = session;
    claims_join(all->claims, &producer->claimant);
    queues_heed_claims(all);
    queues_activate(all, producer);
    return 0;
}

static int on_request(void *context, struct sb_client *client, const struct sb_packet *request)
{
    struct producers *all = context;
    struct producer *producer = client->producer;
    unsigned kind = request->message.kind;
    if (kind == SB_KNOCK && producer) {
        queues_activate(all, producer);
        return 0;
    }
    if (kind == SB_CLAIMS && check_right(all, client, "list the claims of") < 0)
        return -EACCES;
    if (kind == SB_CLAIMS)
        return roster_send(all->claims, client, request);
    int r;
    if (kind == SB_PRODUCE && !producer)
        r = admit(all, client, request);
    else if (kind == SB_RING && producer && !producer->intake.ring && request->fd_count == 1)
        r = take_ring(all, producer, request->fds[0]);
    else
        r = sb_fail_out_of_place(request);
    if (r < 0)
        return r;
    sb_allow_descriptors(client->fd, kind == SB_PRODUCE);
    return sb_client_reply(client, request, 0);
}

/* A producer with few frames left goes at once, so that its place is free for the next client. */
static bool on_hang_up(void *context, struct sb_client *client)
{
    struct producers *all = context;
    struct producer *producer = client->producer;
    queues_close(all, producer);
    if (!producer->departure.is_finished)
        turns_give(all, producer);
    return !producer->departure.is_finished;
}

static void log_unreported_losses(const struct producer *producer)
{
    const struct intake *intake = &producer->intake;
    const struct sb_ring *ring = intake->ring;
    pid_t pid = producer->client->pid;
    char cause[sizeof ring->cause];
    sb_copy_text(cause, ring->cause, sizeof cause - 1);
    if (intake->lost && awaits_acknowledgement(intake))
        sb_log("pid %d has closed without a flush, and lost commits (%" PRIu64 "): %s", pid,
               intake->lost, cause);
    uint64_t earlier = sb_atomic_load(&ring->unreported, relaxed);
    if (earlier)
        sb_log("pid %d has closed without a flush, and lost commits (up to %" PRIu64
               ") with an earlier daemon",
               pid, earlier);
}

static void leave_ring(struct producers *all, struct producer *producer)
{
    struct intake *intake = &producer->intake;
    bool may_return = all->is_stopping || producer->departure.is_broken ||
                      sb_atomic_load(&intake->ring->returning, relaxed);
    /* A producer that is still there hears of its losses, or tells the next daemon. */
    if (!producer->departure.is_broken && producer_has_hung_up(producer))
        log_unreported_losses(producer);
    standbys_remove(all->claims, &producer->claimant);
    claims_leave(all->claims, &producer->claimant, may_return);
    producer_wake(producer);
    sb_buffer_free(&intake->inbox);
}

/* The producer is finished. */
static void on_leave(void *context, struct sb_client *client)
{
    struct producers *all = context;
    struct producer *producer = client->producer;
    queues_remove(all, producer);
    if (producer->intake.ring)
        leave_ring(all, producer);
    if (producer->sync.is_waiting)
        producer_list_remove(&all->syncing, producer);
    sb_writer_release_identity(all->writer, producer->writer);
    rights_deinit(&producer->rights);
    unmap_last_ring(all);
    SB_LIST_REMOVE(producer);
    SB_LIST_PUSH(&all->gone, producer);
    client->producer = NULL;
    all->count--;
    sb_count(&producers_header(all)->producers, -1);
}

static void describe(void *context, const struct sb_client *client, struct sb_client_row *row)
{
    (void)context;
    const struct producer *producer = client->producer;
    const struct intake *intake = &producer->intake;
    const struct holder *holder = producer->claimant.holder;
    row->kind = SB_A_PRODUCER;
    row->identity = producer->identity;
    row->ring_size = intake->ring_size;
    for (const struct claim *claim = holder ? holder->claims : NULL; claim; claim = claim->next)
        sb_client_row_add(row, claim->pattern);
    if (!intake->ring)
        return;
    uint64_t queued = sb_atomic_load(&intake->ring->head, relaxed) - intake->taken;
    row->queued = SB_MIN(queued + intake->inbox.size, row->ring_size);
}

int connections_init(struct producers *all, struct claims *claims, uint64_t writers_group,
                     const struct rules *rules)
{
    *all = (struct producers){.writer = claims->writer,
                              .claims = claims,
                              .largest_size = sb_writer_region(claims->writer)->size,
                              .writers_group = writers_group,
                              .rules = rules,
                              .own_number = sb_writer_committer(claims->writer)};
    sb_server_take_producers(server_of(all),
                             (struct sb_service){all, on_request, on_leave, describe, on_hang_up});
    return expiry_init(&all->expiry, all->writer);
}

int connections_follow_move(struct producers *all)
{
    for (struct producer *producer = all->first; producer; producer = producer->next)
        decoder_forget_blocks(&producer->decoder);
    for (struct producer *producer = all->gone; producer; producer = producer->next)
        decoder_forget_blocks(&producer->decoder);
    all->largest_size = SB_MAX(all->largest_size, sb_writer_region(all->writer)->size);
    expiry_deinit(&all->expiry);
    return expiry_init(&all->expiry, all->writer);
}
