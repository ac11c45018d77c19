#include "apply.h"
#include "leases.h"
#include "standbys.h"

#include <poll.h>
#include <stdio.h>

struct work {
    struct producers *all;
    struct producer *producer;
    struct frame *frame;
    struct claim *claim; /* the one that it makes, which is not yet in force */
    uint64_t top;        /* the heap's, before the frame */
    bool deletes;
    bool releases;
    bool skipping; /* it will not be committed: only what outlives a frame still counts */
};

/* Tells the producer snapbus_error(). Its frames are dropped until it has taken note. */
static void tell(struct producer *producer, int error)
{
    struct sb_ring *ring = producer->ring;
    ring->refused_frame = producer->done + 1;
    ring->error = error;
    snprintf(ring->cause, sizeof ring->cause, "%s", snapbus_error());
    /* Release: pairs with the acquire load in sb_session_observe(). */
    sb_atomic_store(&ring->refusals, ++producer->refusals, release);
}

static void refuse(struct producers *all, struct producer *producer, int error)
{
    sb_count(&producers_header(all)->refused_frames, 1);
    if (error != -ECANCELED && error != -EBUSY)
        sb_count(&producers_header(all)->lost_frames, 1);
    tell(producer, error);
}

static void drop(struct work *work)
{
    sb_count(&producers_header(work->all)->dropped_frames, 1);
    if (!awaits_acknowledgement(work->producer))
        tell(work->producer, sb_fail_constant(EKEYREVOKED, SB_FENCED_CAUSE));
    work->skipping = true;
}

static bool has_hung_up(const struct producer *producer)
{
    if (!producer || producer->in_turn)
        return false;
    return poll(&(struct pollfd){producer->client->fd, POLLRDHUP, 0}, 1, 0) > 0;
}

static bool has_departed(const struct holder *holder)
{
    return has_hung_up(holder->producer);
}

/* Fails with `error` if another holder has claimed any key that matches. */
static int check_rivals(struct work *work, struct sb_pattern pattern, int error)
{
    const struct claim *rival =
        claims_find_rival(work->all->claims, work->producer->holder, pattern, work->claim);
    if (!rival)
        return 0;
    if (has_departed(rival->holder))
        work->frame->departed = rival->holder->producer;
    return sb_fail(error, "'%s' is claimed by another producer, pid %d", rival->text,
                   rival->holder->pid);
}

static int prepare_claim(struct work *work, const struct sb_record *record, struct claim **claim)
{
    struct producer *producer = work->producer;
    bool has_terms = record->op != SB_OP_CLAIM;
    if (has_terms && (!producer->session || !sb_lease_is_valid(record->terms.lease_ns)))
        return sb_record_fail_out_of_place(record);
    if (!producer->holder)
        producer->holder =
            claims_add_holder(work->all->claims, producer->session, producer->client->pid);
    if (!producer->holder)
        return sb_fail_memory();
    producer->holder->producer = producer;
    int r = claims_prepare(producer->holder, record->key, claim);
    if (r < 0)
        return r;
    (*claim)->ring = producer->came_at;
    if (has_terms) {
        (*claim)->terms.granted_ns = SB_MIN(record->terms.granted_ns, work->frame->now_ns);
        (*claim)->terms.lease_ns = record->terms.lease_ns;
        (*claim)->flags = record->id & SNAPBUS_EPHEMERAL;
    }
    return 0;
}

/* A holder that has closed is not fenced: what it has queued comes first. */
static int await_departed_rivals(struct work *work, const struct claim *claim)
{
    const struct claim *rival = claims_find_rival_if(work->all->claims, claim, has_departed);
    if (!rival)
        return 0;
    work->frame->departed = rival->holder->producer;
    return -EBUSY;
}

static int check_standbys(const struct work *work, const struct claim *claim)
{
    struct producer *earlier = standbys_find_earlier(work->all, work->producer, claim->pattern);
    if (!earlier)
        return 0;
    if (has_hung_up(earlier))
        work->frame->departed = earlier;
    return sb_fail(EBUSY, "'%s' is about to be claimed by a standby, pid %d",
                   earlier->standby.claim->text, earlier->client->pid);
}

static int stage_claim(struct work *work, const struct sb_record *record)
{
    if (work->claim)
        return sb_record_fail_out_of_place(record);
    struct claim *claim = NULL;
    int r = prepare_claim(work, record, &claim);
    if (r < 0)
        return r;
    if (record->id & SNAPBUS_TAKE_OVER) {
        r = await_departed_rivals(work, claim);
        if (r == 0)
            claims_stage_rivals_keys(work->all->claims, claim);
    } else {
        r = check_rivals(work, claim->pattern, EBUSY);
        if (r == 0)
            r = check_standbys(work, claim);
    }
    bool waits = (record->id & SNAPBUS_WAIT) && standby_since_ns(work->producer);
    work->frame->stands_by = r == -EBUSY && waits && !work->frame->departed;
    if (work->frame->stands_by)
        standbys_add(work->all, work->producer, claim);
    else
        work->claim = claim;
    return r;
}

/* A claim from before a reconnection holds whatever becomes of the frame. */
static int renew(struct work *work, const struct sb_record *record)
{
    if (work->claim)
        return sb_fail(EBADMSG, "a frame renews a claim out of place");
    struct claim *claim = NULL;
    int r = prepare_claim(work, record, &claim);
    if (r < 0)
        return r;
    claims_end_absent_rivals(work->all->claims, claim);
    claims_grant(work->all->claims, claim);
    leases_note(work->all->claims, work->producer->holder, work->frame->now_ns);
    if (work->producer->fenced && !work->skipping)
        drop(work);
    return 0;
}

static int stage_put(struct work *work, const struct sb_record *record)
{
    snapbus_slot *slot = sb_decoder_slot(&work->producer->decoder, record->id);
    if (!slot)
        return -EBADMSG;
    uint64_t serial = work->all->claims->serial;
    if (slot->claims_serial != serial) {
        int r = check_rivals(work, sb_slot_key(slot), EPERM);
        if (r < 0)
            return r;
        if (!work->claim)
            slot->claims_serial = serial;
    }
    bool was_bound = slot->serial == slot->state->serial && !(slot->state->mode & SB_DELETE);
    int r = snapbus_stage(slot, record->body, record->size);
    if (r < 0 || was_bound)
        return r;
    int64_t time_ns = work->all->writer->time_ns;
    return expiry_note(&work->all->expiry, slot->state, time_ns ? time_ns : work->frame->now_ns);
}

static int stage_delete(struct work *work, const struct sb_record *record)
{
    struct sb_pattern pattern;
    if (sb_pattern_parse(record->key, &pattern) < 0)
        return -EBADMSG;
    int r = check_rivals(work, pattern, EPERM);
    if (r < 0)
        return r;
    work->deletes = true;
    return snapbus_delete(work->all->writer, record->key);
}

static int stage(struct work *work, const struct sb_record *record)
{
    snapbus_writer *writer = work->all->writer;
    switch (record->op) {
    case SB_OP_PUT:
        return stage_put(work, record);
    case SB_OP_DELETE:
        return stage_delete(work, record);
    case SB_OP_TIME:
        writer->time_ns = SB_MIN(record->time_ns, work->frame->now_ns);
        return 0;
    case SB_OP_EXPECT:
        if (snapbus_expect(writer, record->key, record->version) < 0)
            return -EBADMSG;
        return writer->failure;
    case SB_OP_CLAIM:
    case SB_OP_CLAIM_ON_TERMS:
        return stage_claim(work, record);
    case SB_OP_RELEASE:
        work->releases = true;
        return 0;
    default:
        return sb_record_fail_out_of_place(record);
    }
}

/* The rest of the frame may need as much again as its start did. */
static void ask_for_pages(struct work *work)
{
    struct producers *all = work->all;
    const struct sb_heap *heap = &all->writer->store.heap;
    uint64_t taken = heap->top - SB_MIN(work->top, heap->top);
    all->pages_needed = SB_MAX(all->pages_needed, heap->wanted_top);
    all->pages_wanted = SB_MAX(all->pages_wanted, heap->wanted_top + taken);
    work->frame->needs_pages = true;
}

static int take_record(struct work *work, const struct sb_record *record)
{
    if (record->op == SB_OP_DECLARE || record->op == SB_OP_CLOSE || record->op == SB_OP_TTL)
        return sb_decoder_name(&work->producer->decoder, record);
    if (record->op == SB_OP_RENEW || (record->op == SB_OP_CLAIM && (record->id & SB_CLAIM_RENEW)))
        return renew(work, record);
    if (record->op == SB_OP_RELEASE && !*record->key) {
        if (work->producer->holder)
            claims_release_others(work->all->claims, work->producer->holder,
                                  work->producer->came_at);
        return 0;
    }
    if (work->skipping)
        return 0;
    int r = stage(work, record);
    if (r == 0 || r == -EBADMSG)
        return r;
    work->skipping = true;
    if (r == SB_NEEDS_PAGES)
        ask_for_pages(work);
    if (!must_wait(work->frame))
        refuse(work->all, work->producer, r);
    return 0;
}

static int take_records(struct work *work)
{
    struct sb_records records = work->frame->records;
    while (!must_wait(work->frame)) {
        struct sb_record record;
        int r = sb_records_next(&records, &record);
        if (r <= 0)
            return r;
        r = take_record(work, &record);
        if (r < 0)
            return r;
        work->frame->must_repeat = work->all->claims->ended && !work->skipping;
    }
    return 0;
}

static void release_claims(const struct work *work)
{
    struct sb_records records = work->frame->records;
    struct sb_record record;
    while (work->producer->holder && sb_records_next(&records, &record) > 0)
        if (record.op == SB_OP_RELEASE)
            claims_release(work->all->claims, work->producer->holder, record.key);
    claims_reap(work->all->claims, false);
}

static int commit(struct work *work)
{
    snapbus_writer *writer = work->all->writer;
    struct claims *claims = work->all->claims;
    if (work->claim) {
        int r = claims_propose(claims, work->claim);
        if (r < 0)
            return r;
        sb_atomic_store(&work->producer->ring->granted_ns, (uint64_t)work->claim->terms.granted_ns,
                        relaxed);
    }
    uint64_t generation = writer->store.generation;
    int r = snapbus_commit(writer);
    if (r < 0)
        return r;
    if (work->claim) {
        claims_grant(claims, work->claim);
        claims_forget_ended(claims);
        leases_note(claims, work->producer->holder, work->frame->now_ns);
    }
    work->claim = NULL;
    if (work->releases)
        release_claims(work);
    /* A delete that finds nothing to do relies on the commits before it. */
    if (work->deletes || writer->store.generation != generation)
        note_commit(work->all, work->producer);
    return 0;
}

int apply_in_steps(struct producers *all, struct producer *producer, struct frame *frame)
{
    struct sb_heap *heap = &all->writer->store.heap;
    struct work work = {.all = all, .producer = producer, .frame = frame, .top = heap->top};
    heap->page_budget = frame->page_budget;
    frame->took_steps = true;
    if (producer->fenced || awaits_acknowledgement(producer))
        drop(&work);
    all->writer->time_ns = frame->time_ns;
    int r = take_records(&work);
    if (r == 0 && !work.skipping && !must_wait(frame)) {
        int outcome = commit(&work);
        if (outcome < 0)
            refuse(all, producer, outcome);
    }
    snapbus_abort(all->writer);
    if (work.claim)
        claims_discard(all->claims, work.claim);
    if (!must_wait(frame))
        standbys_remove(all, producer);
    return r;
}
