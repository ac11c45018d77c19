/* One frame of a producer: committed, refused or dropped. */
#pragma once

#include "producers/producer.h"

struct frame {
    struct sb_records records;
    int64_t time_ns;      /* of its commit by the producer; 0 for now */
    int64_t now_ns;       /* a bus time after the frame was sent, which no put's time may exceed */
    uint64_t page_budget; /* how many bytes of new pages it may take on the loop */
    bool is_behind;       /* more frames wait in the ring */

    bool took_steps; /* it was no plain put, and may have taken long */

    /* It has had no outcome, and must be applied again: when the producer next gets a turn, which
     * waits for pages, for room, for a claim, or for a departing producer; or once the keys of a
     * claim that it has ended are gone. */
    bool must_wait;
};

SB_INLINE bool awaits_acknowledgement(const struct intake *intake)
{
    return intake->refusals != sb_atomic_load(&intake->ring->acknowledged, relaxed);
}

/* A death cannot leave this ahead of the commit point. */
SB_INLINE void note_commit(const struct producers *all, const struct intake *intake)
{
    sb_compiler_fence();
    sb_atomic_store(&intake->ring->committed_generation, sb_writer_generation(all->writer),
                    relaxed);
}

/* The usual frame is one put, of a slot that has been written before. Returns that slot, or NULL.
 */
SB_INLINE snapbus_slot *plain_put(const struct producers *all, const struct producer *producer,
                                  struct sb_records records, struct sb_record *record)
{
    if (sb_records_next(&records, record) <= 0 || record->op != SB_OP_PUT ||
        records.at != records.end)
        return NULL;
    if (producer->intake.fenced || awaits_acknowledgement(&producer->intake))
        return NULL;
    const struct numbered_slot *numbered = decoder_find(&producer->decoder, record->id);
    if (!numbered || numbered->claims_serial != all->claims->serial)
        return NULL;
    return sb_slot_can_publish(numbered->slot, record->size) ? numbered->slot : NULL;
}

/* For any frame. */
int apply_in_steps(struct producers *all, struct producer *producer, struct frame *frame);

/* A refusal is the producer's business, and returns 0. A failure means garbage. */
SB_INLINE int apply_frame(struct producers *all, struct producer *producer, struct frame *frame)
{
    struct sb_record record;
    snapbus_slot *slot = plain_put(all, producer, frame->records, &record);
    if (SB_UNLIKELY(!slot))
        return apply_in_steps(all, producer, frame);
    sb_writer_commit_as(all->writer, producer->writer);
    sb_slot_publish(slot, record.body, record.size, frame->time_ns, frame->is_behind);
    sb_writer_commit_as(all->writer, all->own_number);
    note_commit(all, &producer->intake);
    return 0;
}
