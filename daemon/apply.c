#include "apply.h"

#include <stdio.h>

#include "claims.h"

struct frame {
    struct producers *all;
    struct producer *producer;
    struct claim *claim;
    bool skipping; /* it is dropped or refused: only what outlives it still counts */
};

SB_INLINE bool awaits_acknowledgement(const struct producer *producer)
{
    return producer->refusals != sb_atomic_load(&producer->ring->acknowledged, relaxed);
}

/* Tells the producer snapbus_error(). Its frames are dropped until it has taken note. */
static void tell(struct producer *producer, int error)
{
    struct sb_ring *ring = producer->ring;
    ring->refused_frame = producer->done + 1;
    ring->error = error;
    snprintf(ring->cause, sizeof ring->cause, "%s", snapbus_error());
    /* Release: pairs with the acquire load in read_refusal(). */
    sb_atomic_store(&ring->refusals, ++producer->refusals, release);
}

static void refuse(struct frame *frame, int error)
{
    sb_count(&producers_header(frame->all)->refused_frames, 1);
    tell(frame->producer, error);
    frame->skipping = true;
}

static void drop(struct frame *frame)
{
    sb_count(&producers_header(frame->all)->dropped_frames, 1);
    if (!awaits_acknowledgement(frame->producer))
        tell(frame->producer,
             sb_fail_constant(EKEYREVOKED, "another producer has taken over this one's claim"));
    frame->skipping = true;
}

SB_INLINE int permit_put(const struct frame *frame, snapbus_slot *slot)
{
    if (SB_LIKELY(slot->claims_serial == frame->all->claims_serial))
        return 0;
    int r = claims_permit(frame->all, frame->producer, sb_slot_key(slot));
    slot->claims_serial = r < 0 ? 0 : frame->all->claims_serial;
    return r;
}

/* A claim from before a reconnection holds whatever becomes of the frame. If another producer has
 * claimed the keys meanwhile, that one is the successor. */
static int renew(struct frame *frame, const char *pattern)
{
    struct claim *claim = NULL;
    if (frame->claim)
        return sb_fail(EBADMSG, "a frame renews a claim out of place");
    if (frame->producer->fenced)
        return 0;
    int r = claims_prepare(frame->all, frame->producer, pattern, 0, &claim);
    if (r == 0)
        claims_settle(frame->all, claim, true);
    if (r != -EBUSY)
        return r;
    claims_fence(frame->all, frame->producer);
    if (!frame->skipping)
        drop(frame);
    return 0;
}

static int stage(struct frame *frame, const struct sb_record *record)
{
    snapbus_writer *writer = frame->all->writer;
    struct sb_pattern pattern;
    snapbus_slot *slot;
    int r;
    switch (record->op) {
    case SB_OP_PUT:
        slot = sb_decoder_slot(&frame->producer->decoder, record->id);
        if (!slot)
            return -EBADMSG;
        r = permit_put(frame, slot);
        if (r < 0)
            return r;
        return snapbus_stage(slot, record->body, record->size);
    case SB_OP_DELETE:
        if (sb_pattern_parse(record->key, &pattern) < 0)
            return -EBADMSG;
        r = claims_permit(frame->all, frame->producer, pattern);
        if (r < 0)
            return r;
        return snapbus_delete(writer, record->key);
    case SB_OP_EXPECT:
        return snapbus_expect(writer, record->key, record->version) < 0 ? -EBADMSG
                                                                        : writer->failure;
    case SB_OP_CLAIM:
        if (!frame->claim)
            return claims_prepare(frame->all, frame->producer, record->key, record->id,
                                  &frame->claim);
        __attribute__((fallthrough));
    default:
        return sb_record_fail_out_of_place(record);
    }
}

static int take_records(struct frame *frame, struct sb_records records)
{
    struct sb_record record;
    int r;
    while ((r = sb_records_next(&records, &record)) > 0) {
        if (record.op == SB_OP_DECLARE || record.op == SB_OP_CLOSE)
            r = sb_decoder_name(&frame->producer->decoder, &record);
        else if (record.op == SB_OP_CLAIM && (record.id & SB_CLAIM_RENEW))
            r = renew(frame, record.key);
        else if (!frame->skipping && (r = stage(frame, &record)) < 0 && r != -EBADMSG) {
            refuse(frame, r);
            r = 0;
        }
        if (r < 0)
            break;
    }
    return r;
}

SB_NOINLINE static int apply_slowly(struct producers *all, struct producer *producer,
                                    struct sb_records records)
{
    struct frame frame = {all, producer, NULL, false};
    if (producer->fenced || awaits_acknowledgement(producer))
        drop(&frame);
    int r = take_records(&frame, records);
    int outcome = r < 0 || frame.skipping ? 0 : snapbus_commit(all->writer);
    if (outcome < 0)
        refuse(&frame, outcome);
    snapbus_abort(all->writer);
    if (frame.claim)
        claims_settle(all, frame.claim, r == 0 && !frame.skipping);
    return r;
}

/* The usual frame is one put, of a slot that has been written before. */
int apply_frame(struct producers *all, struct producer *producer, struct sb_records records)
{
    struct sb_records rest = records;
    struct sb_record record;
    snapbus_slot *slot;
    if (SB_UNLIKELY(sb_records_next(&rest, &record) <= 0 || record.op != SB_OP_PUT ||
                    rest.at != rest.end || producer->fenced || awaits_acknowledgement(producer) ||
                    !(slot = sb_decoder_slot(&producer->decoder, record.id)) ||
                    slot->claims_serial != all->claims_serial))
        return apply_slowly(all, producer, records);
    int r = snapbus_publish(slot, record.body, record.size);
    if (SB_UNLIKELY(r < 0))
        refuse(&(struct frame){.all = all, .producer = producer}, r);
    return 0;
}
