/* One frame of a producer: committed, refused or dropped. */
#pragma once

#include "owner/commit.h"
#include "producer.h"

struct frame {
    struct sb_records records;
    int64_t time_ns; /* of its commit by the producer; 0 for now */
    int64_t now_ns;  /* a bus time after the frame was sent, which no put's time may exceed */

    /* Set if it ran into a claim of this producer, which has hung up. It has had no outcome, and
     * must be applied again once that one is gone. */
    struct producer *departed;

    uint64_t page_budget; /* how many bytes of new pages it may take on the loop */
    bool needs_pages;     /* more than that. It has had no outcome, and must be applied again. */
    bool stands_by;       /* the same, for a claim that it waits for */
    bool must_repeat;     /* the same, at once: it has ended a claim whose keys must go first */
    bool took_steps;      /* it was no plain put, and may have taken long */
};

SB_INLINE bool must_wait(const struct frame *frame)
{
    return frame->departed || frame->needs_pages || frame->stands_by || frame->must_repeat;
}

SB_INLINE bool awaits_acknowledgement(const struct producer *producer)
{
    return producer->refusals != sb_atomic_load(&producer->ring->acknowledged, relaxed);
}

/* A death cannot leave this ahead of the commit point. */
SB_INLINE void note_commit(const struct producers *all, const struct producer *producer)
{
    sb_compiler_fence();
    sb_atomic_store(&producer->ring->committed_generation, all->writer->store.generation, relaxed);
}

/* The usual frame is one put, of a slot that has been written before. Returns that slot, or NULL.
 */
SB_INLINE snapbus_slot *plain_put(const struct producers *all, const struct producer *producer,
                                  struct sb_records records, struct sb_record *record)
{
    if (sb_records_next(&records, record) <= 0 || record->op != SB_OP_PUT ||
        records.at != records.end)
        return NULL;
    if (producer->fenced || awaits_acknowledgement(producer))
        return NULL;
    snapbus_slot *slot = sb_decoder_slot(&producer->decoder, record->id);
    if (!slot || slot->claims_serial != all->claims->serial)
        return NULL;
    return sb_slot_can_publish(slot, record->size) ? slot : NULL;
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
    sb_store_publish(&all->writer->store, slot->state, record.body, record.size, frame->time_ns);
    note_commit(all, producer);
    return 0;
}
