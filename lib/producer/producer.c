#include "producer/producer.h"

#include "producer/presence.h"
#include "producer/standby.h"
#include "region/payload.h"

#define DEFAULT_TIMEOUT_NS (10 * SB_SECOND)
#define HEAD_SIZE sizeof(struct sb_timed_head)

enum { DEFAULT_RING = 1 << 20 };

/* Buffers above the first size go once this many smaller commits, or a second, have passed. Those
 * above the second also go at a flush. Until then the next large frame needs no new pages. */
enum { LARGE_BYTES = 2 << 20, HUGE_BYTES = 16 << 20, COMMITS_AFTER_LARGE = 1000 };

static size_t largest_buffer(const struct sb_producer *producer)
{
    return SB_MAX(producer->frame.capacity, producer->session.channel.large.capacity);
}

/* No frame is open. */
static void give_memory_back(struct sb_producer *producer)
{
    sb_buffer_trim(&producer->frame);
    if (sb_channel_forget_large(&producer->session.channel))
        producer->large.commit = 0;
}

/* After a commit or an abort, while the producer has a large buffer. */
SB_NOINLINE static void age_large_buffers(struct sb_producer *producer)
{
    const struct sb_session *session = &producer->session;
    if (session->commits >= producer->large.commit + COMMITS_AFTER_LARGE ||
        session->clock.last_ns - producer->large.time_ns > SB_SECOND)
        give_memory_back(producer);
}

SB_INLINE void note_frame_size(struct sb_producer *producer)
{
    if (SB_LIKELY(producer->frame.size <= LARGE_BYTES))
        return;
    producer->large.commit = producer->session.commits + 1;
    producer->large.time_ns = producer->session.clock.last_ns;
}

static uint64_t settled_commits(const struct sb_session *session)
{
    return session->commits - sb_session_pending(session);
}

int sb_producer_declare(struct sb_producer *producer, const char *key, const char *type,
                        const struct sb_slot_terms *terms, struct sb_numbered_key **opened)
{
    struct sb_session *session = &producer->session;
    if (session->numbers.first_closed)
        sb_key_numbers_release(&session->numbers, settled_commits(session));
    int r = sb_key_numbers_open(&session->numbers, key, type, terms, opened);
    if (r == 0)
        (*opened)->declared_after = session->commits;
    return r;
}

void sb_producer_close_key(struct sb_producer *producer, struct sb_numbered_key *key)
{
    struct sb_session *session = &producer->session;
    if (producer->frame.size > HEAD_SIZE) {
        key->next = producer->closing;
        producer->closing = key;
        return;
    }
    key->next = NULL;
    key->last_commit = key->declared_after == session->commits ? 0 : session->commits;
    sb_key_numbers_close(&session->numbers, key, settled_commits(session));
}

/* A frame that the daemon can never take is refused before it has taken more memory. Without a
 * daemon the limit is not known. */
static int check_frame_size(const struct sb_producer *producer, size_t more)
{
    const struct sb_channel *channel = &producer->session.channel;
    uint64_t size = (uint64_t)producer->frame.size - HEAD_SIZE + more;
    if (!sb_channel_is_current(channel) || size <= channel->region.size + SB_FRAME_SLACK)
        return 0;
    return sb_channel_fail_too_large(channel, size);
}

int sb_producer_make_room(struct sb_producer *producer, size_t size)
{
    int r = check_frame_size(producer, sb_record_size(size));
    if (r < 0)
        return r;
    return sb_buffer_reserve(&producer->frame, sb_record_size(size));
}

int sb_producer_shorten(struct sb_producer *producer, const struct sb_numbered_key *key,
                        size_t size)
{
    struct sb_record_head head = {0};
    uint8_t *record = producer->frame.data + producer->last_put;
    if (producer->last_put)
        memcpy(&head, record, sizeof head);
    bool is_last = producer->last_put + sb_record_size(head.size) == producer->frame.size;
    if (!producer->last_put || !is_last || head.op_and_id >> 8 != key->id || size > head.size)
        return sb_fail(EINVAL, SB_NOT_RESERVED);
    head.size = (uint32_t)size;
    memcpy(record, &head, sizeof head);
    memset(record + sizeof head + size, 0, sb_record_size(size) - sizeof head - size);
    producer->frame.size = producer->last_put + sb_record_size(size);
    return 0;
}

int sb_producer_delete(struct sb_producer *producer, const char *pattern)
{
    int r = check_frame_size(producer, 0);
    if (r < 0)
        return r;
    return sb_record_add_text(&producer->frame, SB_OP_DELETE, 0, pattern);
}

int sb_producer_set_time(struct sb_producer *producer, int64_t time_ns)
{
    struct sb_commit_clock *clock = &producer->session.clock;
    const struct sb_header *header = producer->session.channel.region.header;
    sb_commit_clock_now(clock);
    /* With the daemon's figure for the suspends, a reader gets exactly this time back. */
    int64_t daemons_ns =
        header ? (int64_t)sb_atomic_load(&header->suspended_ns, relaxed) : clock->suspended_ns;
    if (daemons_ns != clock->suspended_ns)
        sb_commit_clock_agree(clock, daemons_ns);
    int64_t bus_time_ns = sb_commit_clock_convert(clock, time_ns);
    return sb_record_add_bytes(&producer->frame, SB_OP_TIME, 0, &bus_time_ns, sizeof bus_time_ns);
}

int sb_producer_expect(struct sb_producer *producer, const char *key, uint64_t version)
{
    producer->synchronous = true;
    return sb_record_add_with_text(&producer->frame, SB_OP_EXPECT, 0, &version, sizeof version,
                                   key);
}

int sb_producer_claim(struct sb_producer *producer, const char *pattern,
                      const struct snapbus_claim_options *options)
{
    if (producer->frame.size > HEAD_SIZE)
        return sb_fail(EINVAL, "a claim must be the first thing in its frame");
    producer->synchronous = true;
    if (options->flags & SNAPBUS_WAIT)
        producer->standby_ns = options->timeout_ns ? options->timeout_ns : SNAPBUS_FOREVER;
    struct sb_terms terms = {.lease_ns = options->lease_ns};
    return sb_record_add_with_text(&producer->frame, SB_OP_CLAIM, options->flags, &terms,
                                   sizeof terms, pattern);
}

int sb_producer_release(struct sb_producer *producer, const char *pattern)
{
    struct sb_session *session = &producer->session;
    sb_session_observe(session);
    if (session->fenced)
        return sb_fail(EKEYREVOKED, SB_FENCED_CAUSE);
    if (!sb_held_has(&session->claims, pattern))
        return sb_fail(ENOENT, "this producer holds no claim of '%s'", pattern);
    producer->synchronous = true;
    return sb_record_add_text(&producer->frame, SB_OP_RELEASE, 0, pattern);
}

void sb_producer_abort(struct sb_producer *producer)
{
    note_frame_size(producer);
    producer->frame.size = HEAD_SIZE;
    producer->last_put = 0;
    if (SB_UNLIKELY(producer->large.commit))
        age_large_buffers(producer);
    producer->synchronous = false;
    producer->standby_ns = 0;
    while (SB_UNLIKELY(producer->closing)) {
        struct sb_numbered_key *key = producer->closing;
        producer->closing = key->next;
        sb_producer_close_key(producer, key);
    }
}

static int fail_refused(const struct sb_session *session)
{
    if (session->report.refusal)
        return sb_fail(-session->report.refusal, "%s", session->report.cause);
    return sb_fail(EKEYREVOKED, SB_FENCED_CAUSE);
}

static int report_refusal(struct sb_session *session)
{
    int r = fail_refused(session);
    sb_session_acknowledge(session);
    return r;
}

static int check_refused(struct sb_session *session)
{
    sb_session_observe(session);
    /* A refusal that took no commit leaves nothing for a flush to report. */
    if (session->report.refusal && !session->report.lost && !sb_session_pending(session))
        return report_refusal(session);
    if (session->report.refusal || session->fenced)
        return fail_refused(session);
    return 0;
}

/* Makes sure of a daemon that will take the frame. */
SB_NOINLINE static int get_ready(struct sb_session *session)
{
    int r = check_refused(session);
    if (r < 0)
        return r;
    r = sb_session_resume(session, sb_session_blocks(session));
    if (r < 0)
        return r;
    return check_refused(session);
}

/* Notes the claim and the releases of the open frame. */
static int note_claims(struct sb_session *session, const struct sb_buffer *frame)
{
    struct sb_records records = {frame->data + HEAD_SIZE, frame->data + frame->size};
    struct sb_record record;
    int r = 0;
    while (r == 0 && sb_records_next(&records, &record) > 0) {
        bool is_claim = record.op == SB_OP_CLAIM;
        if (is_claim && session->presence < 0)
            session->presence = sb_presence_take(&session->paths, session->id);
        if (is_claim || record.op == SB_OP_RELEASE)
            r = sb_held_add(&session->claims, &record, session->commits + 1);
    }
    if (r < 0)
        sb_held_drop_after(&session->claims, session->commits);
    return r;
}

/* Declarations that would make the frame too large for the bus go ahead of it, as empty commits. */
static int send_declarations_ahead(struct sb_producer *producer)
{
    struct sb_session *session = &producer->session;
    struct sb_buffer *declarations = &session->numbers.records;
    uint64_t size = (uint64_t)producer->frame.size + declarations->size;
    if (size <= session->channel.region.size + SB_FRAME_SLACK)
        return 0;
    struct sb_records rest = sb_records_in(declarations);
    struct sb_buffer frame = {0};
    size_t sent = 0;
    int r = 0;
    while (r == 0 && rest.at != rest.end) {
        r = sb_declarations_take_frame(&rest, &frame);
        if (r == 0)
            r = sb_session_send(session, &frame);
        if (r == 0)
            sent = (size_t)(rest.at - declarations->data);
    }
    sb_buffer_free(&frame);
    sb_buffer_consume(declarations, sent);
    return r;
}

/* Sends the frame with the declarations that the daemon lacks, and notes its claim. After a failure
 * the frame is as it was. */
SB_NOINLINE static int send_with_declarations(struct sb_producer *producer)
{
    struct sb_session *session = &producer->session;
    struct sb_buffer *frame = &producer->frame;
    const struct sb_buffer *declarations = &session->numbers.records;
    int r = sb_key_numbers_prepare(&session->numbers);
    if (r < 0)
        return r;
    r = send_declarations_ahead(producer);
    if (r < 0)
        return r;
    r = sb_buffer_reserve(frame, declarations->size);
    if (r < 0)
        return r;
    if (producer->synchronous)
        r = note_claims(session, frame);
    if (r < 0)
        return r;

    uint8_t *records = frame->data + HEAD_SIZE;
    size_t size = frame->size - HEAD_SIZE;
    size_t added = declarations->size;
    if (added) {
        memmove(records + added, records, size);
        memcpy(records, declarations->data, added);
        frame->size += added;
    }
    r = sb_session_send(session, frame);
    if (r == 0) {
        sb_key_numbers_sent(&session->numbers);
        return 0;
    }
    memmove(records, records + added, size);
    frame->size -= added;
    sb_held_drop_after(&session->claims, session->commits);
    return r;
}

SB_INLINE bool owes_declarations(const struct sb_session *session)
{
    return session->numbers.records.size || session->numbers.must_redeclare;
}

SB_INLINE int send_open_frame(struct sb_producer *producer)
{
    struct sb_session *session = &producer->session;
    for (;;) {
        int r = SB_LIKELY(sb_session_is_clear(session)) ? 0 : get_ready(session);
        if (r < 0)
            return r;
        if (SB_UNLIKELY(owes_declarations(session) || producer->synchronous))
            r = send_with_declarations(producer);
        else
            r = sb_session_send(session, &producer->frame);
        if (SB_LIKELY(r != -ECONNRESET))
            return r;
    }
}

/* The ring was closed while the frame was being sent, so the daemon may have missed it. The commit
 * succeeds only when a daemon is sure to take it, or when it cannot be taken back. */
SB_NOINLINE static int ensure_delivery(struct sb_session *session)
{
    do {
        int r = sb_session_leave(session, true);
        if (r < 0 || !session->backlog.count)
            return 0;
        r = sb_session_resume(session, sb_session_blocks(session));
        if (r < 0)
            return sb_session_withdraw(session) ? r : 0;
    } while (sb_channel_is_closed(&session->channel));
    return 0;
}

/* The outcome of the frame just sent. What happened to earlier ones is left for the flush. */
static int await_outcome(struct sb_session *session)
{
    struct sb_report *report = &session->report;
    int r = sb_session_settle(session);
    if (r < 0 && sb_session_withdraw(session))
        return r;
    if (r < 0)
        return sb_fail(ECONNRESET, "the commit's outcome is not known yet: %s", snapbus_error());
    if (report->refusal && report->lost) {
        report->lost--;
        return report->lost ? fail_refused(session) : report_refusal(session);
    }
    if (report->unknown && report->last_unknown == session->commits)
        return sb_fail(ECONNRESET, "the daemon ended, and the commit's outcome is unknown");
    return 0;
}

SB_NOINLINE static int commit_synchronously(struct sb_producer *producer)
{
    struct sb_session *session = &producer->session;
    if (producer->standby_ns)
        sb_standby_begin(session);
    int r = send_open_frame(producer);
    int ending =
        r == 0 && producer->standby_ns ? sb_standby_wait(session, producer->standby_ns) : 0;
    sb_standby_end(session);
    if (ending && sb_session_withdraw(session))
        r = -EBUSY;
    else if (r == 0)
        r = await_outcome(session);
    if (r == -EBUSY && ending == -EINTR)
        return sb_fail_interrupted();
    if (r == -EBUSY && ending)
        return sb_fail(ETIMEDOUT, "the wait has timed out: %s", snapbus_error());
    return r;
}

/* A channel that was left within a frame is hung up at once, so that the daemon frees that. */
SB_INLINE int leave_if_abandoned(struct sb_session *session, int result)
{
    if (SB_UNLIKELY(result == -ETIMEDOUT || result == -EINTR) && !sb_session_pending(session))
        sb_session_leave(session, false);
    return result;
}

int sb_producer_commit(struct sb_producer *producer)
{
    struct sb_session *session = &producer->session;
    int64_t time_ns = sb_commit_clock_now(&session->clock);
    memcpy(producer->frame.data + offsetof(struct sb_timed_head, time_ns), &time_ns,
           sizeof time_ns);
    note_frame_size(producer);
    int r;
    if (SB_UNLIKELY(producer->synchronous)) {
        r = commit_synchronously(producer);
    } else {
        r = send_open_frame(producer);
        if (r == 0 && SB_UNLIKELY(sb_channel_is_closed(&session->channel)))
            r = ensure_delivery(session);
    }
    r = leave_if_abandoned(session, r);
    sb_producer_abort(producer);
    return r;
}

int sb_producer_publish(struct sb_producer *producer, const struct sb_numbered_key *key,
                        const void *value, size_t size)
{
    struct sb_session *session = &producer->session;
    struct sb_channel *channel = &session->channel;
    if (SB_UNLIKELY(!sb_session_is_clear(session) || owes_declarations(session) ||
                    size > SB_FRAME_SLACK / 2))
        return 1;
    struct sb_timed_head head = {sb_record_size(size), sb_commit_clock_now(&session->clock)};
    uint8_t *frame = sb_channel_add_frame(channel, sizeof head + sb_record_size(size));
    if (SB_UNLIKELY(!frame))
        return 1;
    memcpy(frame, &head, sizeof head);
    sb_payload_write(sb_record_start(frame + sizeof head, SB_OP_PUT, key->id, size), value, size);
    session->commits++;
    sb_channel_push(channel);
    if (SB_UNLIKELY(producer->large.commit))
        age_large_buffers(producer);
    if (SB_LIKELY(!sb_channel_is_closed(channel)))
        return 0;
    return leave_if_abandoned(session, ensure_delivery(session));
}

static int report_unknown(struct sb_report *report, uint64_t *lost)
{
    bool bus_was_lost = report->bus_was_lost;
    *lost = report->unknown;
    report->unknown = 0;
    report->bus_was_lost = false;
    if (bus_was_lost)
        return sb_fail(ECONNRESET,
                       "the daemon ended and its bus was lost: up to %" PRIu64
                       " commits that were not saved are gone",
                       *lost);
    return sb_fail(ECONNRESET, "the daemon ended: the outcome of %" PRIu64 " commits is unknown",
                   *lost);
}

static int flush_visibly(struct sb_session *session, uint64_t *lost)
{
    int r = sb_session_settle(session);
    if (r < 0) {
        *lost = sb_session_pending(session);
        if (r == -ENOTCONN && *lost)
            return sb_fail(ETIMEDOUT, "%" PRIu64 " commits wait for a daemon: %s", *lost,
                           snapbus_error());
        if (r == -ENOTCONN)
            return sb_fail(ENOTCONN, "the bus that had the commits is gone: %s", snapbus_error());
        return r;
    }
    if (session->report.unknown)
        return report_unknown(&session->report, lost);
    if (session->report.refusal || session->fenced) {
        *lost = session->report.lost;
        return report_refusal(session);
    }
    return 0;
}

/* A request for a save, which covers the frames that were sent before it. All zero is none. */
struct save_request {
    uint64_t bus_id;
    uint64_t epoch;
    uint64_t number;
    uint64_t sent;
};

static struct save_request last_request(const struct sb_channel *channel)
{
    return (struct save_request){channel->region.bus_id, channel->epoch,
                                 sb_atomic_load(&channel->ring->saves_wanted, relaxed),
                                 channel->sent};
}

static struct save_request ask_for_save(struct sb_channel *channel)
{
    /* Release: pairs with the acquire load in the daemon's syncs_take_request().
     * Not in the weak-memory check: no scenario saves. */
    sb_atomic_store(&channel->ring->saves_wanted, last_request(channel).number + 1, release);
    sb_channel_push(channel);
    return last_request(channel);
}

/* -ECONNRESET: there is another daemon, or none, so the commits must be confirmed again. */
static int await_save(struct sb_session *session, struct save_request early)
{
    struct sb_channel *channel = &session->channel;
    if (!channel->ring) {
        int r = sb_session_reconnect(session, sb_session_blocks(session), true);
        return r == 0 ? -ECONNRESET : SB_MIN(r, 0);
    }
    struct sb_ring *ring = channel->ring;
    struct save_request request = last_request(channel);
    if (!early.number || memcmp(&request, &early, sizeof early) != 0)
        request = ask_for_save(channel);
    int r = sb_channel_await(channel, &ring->saves_done, request.number);
    if (r < 0 || !ring->save_error)
        return r;
    if (ring->save_error == ENOTSUP)
        return sb_fail(ENOTSUP, "the daemon keeps no state file: start it with --state FILE");
    if (sb_session_is_saved(session))
        return 0;
    errno = ring->save_error;
    return sb_fail_errno("the daemon cannot save its state");
}

int sb_producer_flush(struct sb_producer *producer, bool durable, uint64_t *lost)
{
    struct sb_session *session = &producer->session;
    for (;;) {
        /* Asking now saves the sleep between the commit and the save. */
        struct save_request early = {0};
        if (durable && sb_channel_works(&session->channel))
            early = ask_for_save(&session->channel);
        int r = flush_visibly(session, lost);
        if (producer->frame.size == HEAD_SIZE && largest_buffer(producer) > HUGE_BYTES)
            give_memory_back(producer);
        if (r < 0 || !durable)
            return r;
        r = await_save(session, early);
        if (r == 0)
            sb_session_note_saved(session);
        if (r != -ECONNRESET)
            return r;
    }
}

int sb_producer_watched(struct sb_producer *producer, struct sb_numbered_key *key)
{
    struct sb_session *session = &producer->session;
    struct sb_channel *channel = &session->channel;
    if (SB_UNLIKELY(!sb_channel_is_current(channel) || session->resuming)) {
        int r = sb_session_resume(session, false);
        if (r < 0 && r != -EAGAIN && !sb_is_absence(r))
            return r;
        if (!sb_channel_works(channel))
            return 0;
    }
    uint64_t serial = sb_atomic_load(&channel->region.header->watch_serial, relaxed);
    uint64_t watches = session->connections << 40 ^ serial;
    if (key->watches == watches)
        return key->watched;
    int r = sb_channel_ask_viewers(channel, key->key);
    if (r < 0)
        return r == -ECONNRESET ? 0 : r;
    key->watches = watches;
    key->watched = r > 0;
    return key->watched;
}

static int read_options(struct snapbus_connect_options *given,
                        const struct snapbus_connect_options *options)
{
    int r = sb_options_copy(given, sizeof *given, options);
    if (r < 0)
        return r;
    r = sb_flags_check(given->flags, SNAPBUS_LAZY | SNAPBUS_CHECK_OWNER | SNAPBUS_NONBLOCK |
                                         SNAPBUS_NO_RECONNECT);
    if (r < 0)
        return r;
    if (!given->ring_size)
        given->ring_size = DEFAULT_RING;
    if (given->ring_size < SB_RING_LEAST || given->ring_size > SB_RING_MOST)
        return sb_fail(EINVAL, "a ring has 4 KiB to 256 MiB, not %u bytes", given->ring_size);
    given->ring_size = (uint32_t)sb_power_of_two(given->ring_size);
    if (!given->timeout_ns)
        given->timeout_ns = DEFAULT_TIMEOUT_NS;
    return 0;
}

int sb_producer_init(struct sb_producer *producer, const char *bus,
                     const struct snapbus_connect_options *options)
{
    struct sb_session *session = &producer->session;
    session->channel.socket = -1;
    session->presence = -1;
    int r = read_options(&session->options, options);
    if (r < 0)
        return r;
    r = sb_identity_init(&session->identity, session->options.name);
    if (r < 0)
        return r;
    session->options.name = session->identity.name;
    r = sb_paths_init(&session->paths, bus);
    if (r < 0)
        return r;
    if (!sb_buffer_extend(&producer->frame, HEAD_SIZE))
        return -ENOMEM;
    r = sb_session_init(session);
    if (sb_is_absence(r) && (session->options.flags & SNAPBUS_LAZY))
        return 0;
    return r;
}

void sb_producer_deinit(struct sb_producer *producer, bool owned)
{
    sb_session_deinit(&producer->session, owned);
    sb_buffer_free(&producer->frame);
}
