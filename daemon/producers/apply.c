#include "producers/apply.h"

#include <stdio.h>

#include "claims/request.h"
#include "producers/horizon.h"
#include "producers/queues.h"
#include "producers/rights.h"

struct work {
    struct producers *all;
    struct producer *producer;
    struct frame *frame;
    struct request request;
    int64_t time_ns; /* of the puts that follow */
    uint64_t in_use; /* the region's length that was, before the frame */
    bool deletes;
    bool skipping; /* it will not be committed: only what outlives a frame still counts */
};

/* Tells the producer snapbus_error(). Its frames are dropped until it has taken note. */
static void tell(struct intake *intake, int error)
{
    struct sb_ring *ring = intake->ring;
    ring->refused_frame = intake->done + 1;
    intake->lost = 1;
    ring->error = error;
    snprintf(ring->cause, sizeof ring->cause, "%s", snapbus_error());
    /* Release: pairs with the acquire load in sb_session_observe(). */
    sb_atomic_store(&ring->refusals, ++intake->refusals, release);
}

static void refuse(const struct work *work, int error)
{
    struct sb_header *header = producers_header(work->all);
    sb_count(&header->refused_frames, 1);
    if (error != -ECANCELED && error != -EBUSY)
        sb_count(&header->lost_frames, 1);
    tell(&work->producer->intake, error);
}

static void drop(struct work *work)
{
    struct intake *intake = &work->producer->intake;
    sb_count(&producers_header(work->all)->dropped_frames, 1);
    if (awaits_acknowledgement(intake))
        intake->lost++;
    else
        tell(intake, sb_fail_constant(EKEYREVOKED, SB_FENCED_CAUSE));
    work->skipping = true;
}

static void set_time(struct work *work, int64_t time_ns)
{
    work->time_ns = SB_MIN(time_ns, work->frame->now_ns);
    sb_writer_set_time(work->all->writer, work->time_ns);
}

static int check_put(struct work *work, struct numbered_slot *numbered)
{
    uint64_t serial = work->all->claims->serial;
    if (numbered->claims_serial == serial)
        return 0;
    int r = rights_check_put(work->producer, numbered);
    if (r < 0)
        return r;
    r = request_check_write(&work->request, sb_slot_key(numbered->slot));
    if (r == 0 && !work->request.claim)
        numbered->claims_serial = serial;
    return r;
}

static int stage_put(struct work *work, const struct sb_record *record)
{
    struct numbered_slot *numbered = decoder_find(&work->producer->decoder, record->id);
    if (!numbered)
        return sb_fail(EBADMSG, "a frame uses the number %u, which it has not declared",
                       record->id);
    int r = check_put(work, numbered);
    if (r < 0)
        return r;
    bool was_bound = sb_slot_is_bound(numbered->slot);
    r = snapbus_stage(numbered->slot, record->body, record->size);
    if (r == -EMSGSIZE)
        rights_explain_size(work->producer, numbered);
    if (r < 0 || was_bound)
        return r;
    int64_t time_ns = work->time_ns ? work->time_ns : work->frame->now_ns;
    return expiry_note(&work->all->expiry, sb_slot_entry(numbered->slot), time_ns);
}

static int stage_delete(struct work *work, const struct sb_record *record)
{
    struct sb_pattern pattern;
    if (sb_pattern_parse(record->key, &pattern) < 0)
        return -EBADMSG;
    int r = rights_check_delete(work->producer, pattern);
    if (r < 0)
        return r;
    r = request_check_write(&work->request, pattern);
    if (r < 0)
        return r;
    work->deletes = true;
    return snapbus_delete(work->all->writer, record->key);
}

static int stage_claim(struct work *work, const struct sb_record *record)
{
    int r = rights_check_claim(work->producer, record->key, record->id & SNAPBUS_TAKE_OVER);
    if (r < 0)
        return r;
    return request_claim(&work->request, record);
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
        set_time(work, record->time_ns);
        return 0;
    case SB_OP_EXPECT:
        if (snapbus_expect(writer, record->key, record->version) < 0)
            return -EBADMSG;
        return sb_writer_failure(writer);
    case SB_OP_CLAIM:
        return stage_claim(work, record);
    case SB_OP_RELEASE:
        work->request.releases = true;
        return 0;
    default:
        return sb_record_fail_out_of_place(record);
    }
}

/* The rest of the frame may need as much again as its start did. */
static void ask_for_pages(const struct work *work)
{
    struct producers *all = work->all;
    struct sb_page_need need = sb_writer_page_need(all->writer);
    uint64_t taken = need.in_use - SB_MIN(work->in_use, need.in_use);
    all->pages_needed = SB_MAX(all->pages_needed, need.needed);
    all->pages_wanted = SB_MAX(all->pages_wanted, need.needed + taken);
    work->producer->turn.awaits_pages = true;
}

/* For a record that could not be staged: the frame waits, or is refused. */
static void give_up(struct work *work, int error)
{
    const struct request *request = &work->request;
    work->skipping = true;
    work->frame->must_wait = true;
    if (error == SB_NEEDS_PAGES) {
        ask_for_pages(work);
    } else if (request->departing) {
        queues_put_behind(work->all, work->producer, request->departing);
    } else if (!request->stands_by &&
               !(error == -ENOSPC && horizon_await_room(work->all, work->producer))) {
        work->frame->must_wait = false;
        refuse(work, error);
    }
}

static int renew(struct work *work, const struct sb_record *record)
{
    int r = rights_check_claim(work->producer, record->key, true);
    if (r == -EBADMSG)
        return r;
    r = request_renew(&work->request, record, r == 0);
    queues_heed_claims(work->all);
    if (r == 0 && work->producer->intake.fenced && !work->skipping)
        drop(work);
    return r;
}

static int take_record(struct work *work, const struct sb_record *record)
{
    if (decoder_takes(record->op))
        return decoder_name(&work->producer->decoder, work->all->writer, record);
    if (record->op == SB_OP_RENEW)
        return renew(work, record);
    if (record->op == SB_OP_RELEASE && !*record->key) {
        request_release_others(&work->request);
        return 0;
    }
    if (work->skipping)
        return 0;
    int r = stage(work, record);
    if (r == 0 || r == -EBADMSG)
        return r;
    give_up(work, r);
    return 0;
}

static int take_records(struct work *work)
{
    struct sb_records records = work->frame->records;
    while (!work->frame->must_wait) {
        struct sb_record record;
        int r = sb_records_next(&records, &record);
        if (r <= 0)
            return r;
        r = take_record(work, &record);
        if (r < 0)
            return r;
        if (work->all->claims->ended && !work->skipping)
            work->frame->must_wait = true;
    }
    return 0;
}

static int commit(struct work *work)
{
    snapbus_writer *writer = work->all->writer;
    struct intake *intake = &work->producer->intake;
    const struct claim *claim = work->request.claim;
    int r = request_propose(&work->request);
    if (r < 0)
        return r;
    if (claim)
        sb_atomic_store(&intake->ring->granted_ns, (uint64_t)claim->terms.granted_ns, relaxed);
    uint64_t generation = sb_writer_generation(writer);
    r = snapbus_commit(writer);
    sb_writer_commit_as(writer, work->all->own_number);
    if (r < 0)
        return r;
    request_grant(&work->request, work->frame->records);
    queues_heed_claims(work->all);
    /* A delete that finds nothing to do relies on the commits before it. */
    if (work->deletes || sb_writer_generation(writer) != generation)
        note_commit(work->all, intake);
    return 0;
}

int apply_in_steps(struct producers *all, struct producer *producer, struct frame *frame)
{
    struct work work = {
        .all = all,
        .producer = producer,
        .frame = frame,
        .request = {all->claims, &producer->claimant, frame->now_ns,
                    producer_standby_since_ns(producer), producer_stood_by_before(producer),
                    queues_goes_first},
        .in_use = sb_writer_limit_pages(all->writer, frame->page_budget),
    };
    frame->took_steps = true;
    if (producer->intake.fenced || awaits_acknowledgement(&producer->intake))
        drop(&work);
    set_time(&work, frame->time_ns);
    sb_writer_commit_as(all->writer, producer->writer);
    int r = take_records(&work);
    sb_writer_orphan_frame(all->writer);
    if (r == 0 && !work.skipping && !frame->must_wait) {
        int outcome = commit(&work);
        if (outcome < 0)
            refuse(&work, outcome);
    }
    snapbus_abort(all->writer);
    sb_writer_commit_as(all->writer, all->own_number);
    request_end(&work.request, !frame->must_wait);
    return r;
}
