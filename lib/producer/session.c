#include "producer/session.h"

#include <sys/random.h>

#include "producer/presence.h"

#define RETRY_NS (5 * SB_MILLISECOND)

/* The commits among the channel's frames after this one. */
static uint64_t commits_after(const struct sb_session *session, uint64_t frame)
{
    return session->channel.sent - SB_MAX(frame, session->greetings);
}

uint64_t sb_session_pending(const struct sb_session *session)
{
    const struct sb_ring *ring = session->channel.ring;
    if (!ring)
        return session->backlog.count;
    /* Acquire: pairs with the release store in the daemon's publish_progress().
     * Not in the weak-memory check: a flush acquires it again in its wait. */
    return commits_after(session, sb_atomic_load(&ring->done, acquire)) + session->backlog.count;
}

/* The last `count` commits are settled without being applied. That includes the backlog. */
static void drop_last(struct sb_session *session, uint64_t count)
{
    sb_held_drop_after(&session->claims, session->commits - count);
    sb_backlog_clear(&session->backlog);
    session->in_doubt = false;
    session->numbers.must_redeclare |= session->resuming;
}

static void note_refusal(struct sb_session *session, int error, const char *cause, uint64_t lost)
{
    struct sb_report *report = &session->report;
    report->refusal = error;
    report->lost = lost;
    sb_copy_text(report->cause, cause, strnlen(cause, sizeof report->cause - 1));
    drop_last(session, lost);
}

static void note_unknown(struct sb_session *session, uint64_t count, uint64_t last)
{
    session->report.unknown = SB_MIN(session->report.unknown + count, session->commits);
    session->report.last_unknown = last;
}

static void give_up_last(struct sb_session *session, uint64_t count)
{
    if (!count)
        return;
    note_unknown(session, count, session->commits);
    drop_last(session, count);
}

/* A restored bus may have its claims and not the fence. So it renews none, and says so. */
static void note_fence(struct sb_session *session)
{
    session->fenced = true;
    sb_held_clear(&session->claims);
    session->claims.has_released = true;
    sb_private_fd_close(&session->presence);
}

void sb_session_observe(struct sb_session *session)
{
    const struct sb_ring *ring = session->channel.ring;
    if (!ring)
        return;
    /* First, because a frame's refusal or grant is there before the frame counts as done. */
    uint64_t settled = session->commits - sb_session_pending(session);
    session->fenced |= sb_atomic_load(&ring->fenced, relaxed);
    /* Acquire: pairs with the release store in the daemon's tell(). */
    bool refused =
        sb_atomic_load(&ring->refusals, acquire) != sb_atomic_load(&ring->acknowledged, relaxed);
    if (refused && !session->report.refusal) {
        uint64_t lost = commits_after(session, ring->refused_frame - 1) + session->backlog.count;
        note_refusal(session, ring->error, ring->cause, lost);
    }
    if (session->fenced)
        note_fence(session);
    if (!sb_held_any(&session->claims))
        return;
    int64_t granted_ns = (int64_t)sb_atomic_load(&ring->granted_ns, relaxed);
    session->granted_ns = granted_ns ? granted_ns : sb_commit_clock_now(&session->clock);
    sb_held_grant(&session->claims, settled, session->granted_ns);
    /* After its last release: a state file may still have that claim. */
    if (!sb_held_any(&session->claims) && session->claims.has_released)
        sb_private_fd_close(&session->presence);
}

void sb_session_acknowledge(struct sb_session *session)
{
    struct sb_ring *ring = session->channel.ring;
    /* The release store of the next head orders this. */
    if (ring)
        sb_atomic_store(&ring->acknowledged, sb_atomic_load(&ring->refusals, relaxed), relaxed);
    session->report.refusal = 0;
    session->report.lost = 0;
}

static uint64_t committed_generation(const struct sb_session *session)
{
    const struct sb_channel *channel = &session->channel;
    uint64_t generation = 0;
    if (channel->ring)
        generation = sb_atomic_load(&channel->ring->committed_generation, relaxed);
    return SB_MAX(generation, session->place.generation);
}

/* Moves the commits that a daemon which has ended left undone to the backlog. */
static void take_back(struct sb_session *session)
{
    const struct sb_channel *channel = &session->channel;
    const struct sb_ring *ring = channel->ring;
    uint64_t done = sb_atomic_load(&ring->done, relaxed);
    uint64_t begun = sb_atomic_load(&ring->begun, relaxed);
    if (begun > done) {
        uint64_t before = sb_atomic_load(&ring->generation_before[begun % 2], relaxed);
        bool applied = sb_atomic_load(&ring->committed_generation, relaxed) > before;
        done = applied ? begun : begun - 1;
        session->in_doubt = !applied && begun > session->greetings;
        session->doubt_generation = before;
    }
    uint64_t count = commits_after(session, done);
    if (count && sb_backlog_take_back(&session->backlog, channel, count) < 0)
        give_up_last(session, count + session->backlog.count);
    sb_held_grant(&session->claims, session->commits - session->backlog.count, session->granted_ns);
}

int sb_session_leave(struct sb_session *session, bool block)
{
    struct sb_channel *channel = &session->channel;
    if (!channel->ring || sb_channel_works(channel))
        return 0;
    int r = sb_channel_await_end(channel, block);
    if (r < 0)
        return r;
    sb_session_observe(session);
    if (!session->report.refusal)
        take_back(session);
    /* A daemon that hangs up over a frame would do so again. */
    r = sb_channel_last_words(channel);
    if (r < 0 && !session->report.refusal)
        note_refusal(session, r, snapbus_error(), session->backlog.count);
    session->place.generation = committed_generation(session);
    uint64_t parked_since_ns = sb_atomic_load(&channel->ring->parked_since_ns, relaxed);
    session->parked_since_ns = SB_MAX(session->parked_since_ns, parked_since_ns);
    session->last_region = channel->region;
    channel->region = (struct sb_region){0};
    sb_channel_close(channel, true);
    return 0;
}

/* Settles what the new daemon's bus has, or lacks, of the commits on the last one. */
static void compare_buses(struct sb_session *session)
{
    const struct sb_channel *channel = &session->channel;
    struct sb_place *place = &session->place;
    uint32_t inheritance = channel->ring->inheritance;
    uint64_t inherited = channel->ring->inherited_generation;
    uint64_t settled = session->commits - session->backlog.count;
    if (place->generation > inherited) {
        uint64_t safe = inherited >= session->secured_generation ? session->secured : 0;
        note_unknown(session, SB_MAX(settled - safe, 1U), settled);
        session->report.bus_was_lost |= inheritance != SB_INHERITS_UNKNOWN;
        session->secured = settled;
        session->secured_generation = inherited;
        place->generation = inherited;
    }

    bool is_absent = sb_inherits_some(inheritance) && inherited <= session->doubt_generation;
    if (session->in_doubt && !is_absent) {
        if (inheritance == SB_INHERITS_EXACTLY) {
            place->generation = session->doubt_generation + 1;
            sb_held_grant(&session->claims, settled + 1, session->granted_ns);
        } else {
            note_unknown(session, 1, settled + 1);
            sb_held_drop(&session->claims, settled + 1);
        }
        sb_backlog_drop_first(&session->backlog);
    }
    session->in_doubt = false;
    place->bus_id = channel->region.bus_id;
    place->epoch = channel->epoch;
}

static bool may_connect(const struct sb_session *session)
{
    return !session->connections || !(session->options.flags & SNAPBUS_NO_RECONNECT);
}

static int connect_once(struct sb_session *session)
{
    if (!may_connect(session))
        return sb_fail_constant(ENOTCONN, "the daemon has ended");
    int r = sb_channel_open(&session->channel, &session->paths, &session->options, session->id,
                            &session->place);
    if (r < 0)
        return r;
    sb_atomic_store(&session->channel.ring->standby_since_ns, (uint64_t)session->standby_since_ns,
                    relaxed);
    sb_atomic_store(&session->channel.ring->parked_before_ns, session->parked_since_ns, relaxed);
    session->connections++;
    session->resuming = true;
    session->greeted = false;
    session->greetings = 0;
    session->numbers.must_redeclare = true;
    compare_buses(session);
    sb_region_unmap(&session->last_region);
    return 0;
}

static bool is_last_bus_in_place(struct sb_session *session)
{
    struct sb_region *region = &session->last_region;
    struct stat file;
    return region->header && sb_region_follow(region, &session->paths, &(uint64_t){0}) == 0 &&
           lstat(session->paths.region, &file) == 0 && file.st_ino == region->inode;
}

bool sb_session_is_saved(struct sb_session *session)
{
    const struct sb_channel *channel = &session->channel;
    if (!channel->ring && !is_last_bus_in_place(session))
        return false;
    const struct sb_region *region = channel->ring ? &channel->region : &session->last_region;
    /* The generation does not show whether a grant is saved. */
    if (sb_held_any(&session->claims) || session->claims.has_released)
        return sb_atomic_load(&region->header->final_epoch, relaxed) == session->place.epoch;
    uint64_t generation = committed_generation(session);
    return generation && sb_atomic_load(&region->header->saved_generation, relaxed) >= generation;
}

void sb_session_note_saved(struct sb_session *session)
{
    session->secured = session->commits;
    session->secured_generation = committed_generation(session);
}

static uint64_t last_heartbeat(const struct sb_session *session)
{
    const struct sb_header *header = session->last_region.header;
    return header ? sb_atomic_load(&header->save_heartbeat, relaxed) : 0;
}

int sb_session_reconnect(struct sb_session *session, bool block, bool until_saved)
{
    int64_t timeout_ns = sb_deadline_ns(0, session->options.timeout_ns);
    uint64_t heartbeat = last_heartbeat(session);
    for (int64_t waited_ns = 0;; waited_ns += RETRY_NS) {
        int r = connect_once(session);
        if (!sb_is_absence(r))
            return r;
        if (until_saved && sb_session_is_saved(session))
            return 1;
        if (until_saved && heartbeat != last_heartbeat(session)) {
            heartbeat = last_heartbeat(session);
            waited_ns = 0;
        }
        if (!may_connect(session) || waited_ns >= timeout_ns)
            return -ENOTCONN;
        if (!block)
            return -EAGAIN;
        if (sb_is_interrupted(&session->options))
            return sb_fail_interrupted();
        struct timespec pause = sb_timespec(RETRY_NS);
        while (nanosleep(&pause, &pause) < 0)
            continue;
    }
}

SB_INLINE int send_frame(struct sb_session *session, struct sb_buffer *frame, bool block)
{
    uint64_t size = frame->size - sizeof(struct sb_timed_head);
    memcpy(frame->data, &size, sizeof size);
    return sb_channel_send(&session->channel, frame, block);
}

int sb_session_send(struct sb_session *session, struct sb_buffer *frame)
{
    int r = send_frame(session, frame, sb_session_blocks(session));
    if (SB_LIKELY(r == 0))
        session->commits++;
    return r;
}

/* The greeting declares the keys that the backlog uses, and renews the claims. It takes as many
 * frames as it needs. One that was cut short is sent again from its start. */
static int send_greeting_in(struct sb_session *session, struct sb_buffer *frame,
                            struct sb_buffer *records)
{
    int r = session->backlog.count ? sb_key_numbers_declare_all(&session->numbers, records) : 0;
    if (r < 0)
        return r;
    r = sb_held_renew(&session->claims, records);
    if (r < 0)
        return r;
    for (struct sb_records rest = sb_records_in(records); rest.at != rest.end;) {
        r = sb_declarations_take_frame(&rest, frame);
        if (r < 0)
            return r;
        r = send_frame(session, frame, true);
        if (r < 0)
            return r;
        session->greetings++;
    }
    return 0;
}

static int send_greeting(struct sb_session *session, struct sb_buffer *frame)
{
    struct sb_buffer records = {0};
    int r = send_greeting_in(session, frame, &records);
    sb_buffer_free(&records);
    session->greeted = r == 0;
    return r;
}

static int send_oldest(struct sb_session *session, struct sb_buffer *frame, bool block)
{
    int r = sb_backlog_copy_first(&session->backlog, frame);
    if (r < 0)
        return r;
    r = send_frame(session, frame, block);
    if (r < 0)
        return r;
    sb_backlog_drop_first(&session->backlog);
    return 0;
}

/* From RESUMING to READY. */
static int send_backlog(struct sb_session *session, bool block)
{
    /* This daemon may not know of the fence, if the bus was lost. */
    if (session->fenced && session->backlog.count && !session->greeted)
        note_refusal(session, -EKEYREVOKED, SB_FENCED_CAUSE, session->backlog.count);
    struct sb_buffer frame = {0};
    int r = session->greeted ? 0 : send_greeting(session, &frame);
    while (r == 0 && session->backlog.count)
        r = send_oldest(session, &frame, block);
    sb_buffer_free(&frame);
    /* This daemon can never take that frame. It is refused once those before it have an outcome. */
    if (r == -EMSGSIZE) {
        struct sb_channel *channel = &session->channel;
        r = sb_channel_await(channel, &channel->ring->done, channel->sent);
        sb_session_observe(session);
        if (r == 0 && !session->report.refusal)
            note_refusal(session, -EMSGSIZE, snapbus_error(), session->backlog.count);
    }
    session->resuming = r < 0;
    return r;
}

/* Finds a daemon if the session has none, and sends it the backlog. */
static int rejoin(struct sb_session *session, bool awaits_daemon, bool awaits_room)
{
    int r = session->channel.ring ? 0 : sb_session_reconnect(session, awaits_daemon, false);
    if (r < 0 || !session->resuming)
        return r;
    return send_backlog(session, awaits_room);
}

int sb_session_resume(struct sb_session *session, bool block)
{
    for (;;) {
        int r = sb_session_leave(session, block);
        if (r == 0)
            r = rejoin(session, block, block);
        if (r != -ECONNRESET)
            return r;
    }
}

bool sb_session_withdraw(struct sb_session *session)
{
    if (session->backlog.count <= session->in_doubt)
        return false;
    sb_backlog_drop_last(&session->backlog);
    session->commits--;
    sb_held_drop_after(&session->claims, session->commits);
    session->numbers.must_redeclare = true;
    return true;
}

/* While it is away: whether a daemon has to apply or confirm anything. */
static bool needs_daemon(struct sb_session *session)
{
    if (!may_connect(session))
        give_up_last(session, session->backlog.count);
    return session->backlog.count || (session->place.generation && !is_last_bus_in_place(session));
}

int sb_session_settle(struct sb_session *session)
{
    struct sb_channel *channel = &session->channel;
    for (;;) {
        int r = sb_session_leave(session, true);
        if (r < 0)
            return r;
        if (!channel->ring && !needs_daemon(session))
            return 0;
        r = rejoin(session, sb_session_blocks(session), true);
        if (r == 0)
            r = sb_channel_await(channel, &channel->ring->done, channel->sent);
        sb_session_observe(session);
        if (r < 0 && r != -ECONNRESET)
            return r;
        if (r == 0 && sb_channel_works(channel))
            return 0;
    }
}

int sb_session_init(struct sb_session *session)
{
    if (getrandom(&session->id, sizeof session->id, 0) < 0)
        return sb_fail_errno("cannot get random numbers");
    session->id = session->id % SB_SESSION_MAX + 1;
    sb_commit_clock_init(&session->clock);
    return connect_once(session);
}

/* Waits for the outcome of every commit, as a flush does. Without pending commits it only looks
 * whether there is a new daemon, which can say that the bus was lost, and can log that. */
static void hand_over(struct sb_session *session)
{
    session->options.flags &= ~(uint32_t)SNAPBUS_NONBLOCK;
    if (sb_session_pending(session))
        sb_session_settle(session);
    sb_session_observe(session);
    sb_session_leave(session, false);
    bool has_committed = session->commits && session->connections;
    if (has_committed && !session->channel.ring && !session->backlog.count)
        connect_once(session);
}

/* The daemon knows of its own refusals, and of no other loss. */
static void tell_losses(struct sb_session *session)
{
    struct sb_ring *ring = session->channel.ring;
    if (!ring)
        return;
    uint64_t count = session->report.unknown;
    if (sb_atomic_load(&ring->refusals, relaxed) == sb_atomic_load(&ring->acknowledged, relaxed))
        count += session->report.lost;
    sb_atomic_store(&ring->unreported, count, relaxed);
}

void sb_session_deinit(struct sb_session *session, bool owned)
{
    if (owned) {
        hand_over(session);
        tell_losses(session);
    }
    sb_private_fd_close(&session->presence);
    sb_channel_close(&session->channel, owned);
    sb_region_unmap(&session->last_region);
    sb_backlog_clear(&session->backlog);
    sb_key_numbers_deinit(&session->numbers);
    sb_held_clear(&session->claims);
}
