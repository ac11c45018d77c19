/* The daemon's state for its producers. The loop is the one writer of all of it. */
#pragma once

#include "claims.h"
#include "state_version.h"
#include "stream/decoder.h"
#include "writer/writer.h"

struct producer {
    struct producer *next;
    struct producer **place;
    struct sb_client *client;
    struct sb_ring *ring; /* NULL until it has come */
    uint32_t ring_size;
    uint32_t head_size;     /* of its frames */
    struct sb_buffer inbox; /* bytes from the ring that do not make a whole frame yet */
    struct sb_decoder decoder;
    uint64_t session;      /* 0 for release 0.1 */
    struct holder *holder; /* NULL until it claims */

    /* The true values of what the ring shows. */
    uint64_t taken; /* bytes */
    uint64_t done;
    uint64_t refusals;
    bool fenced;

    uint64_t saves_wanted;
    struct state_version awaited; /* what it waits to see on disk, while `awaits_save` */
    bool awaits_save;
    bool in_turn; /* its frames are being applied */
    bool drained; /* its ring is closed, and no more is taken from it */
    bool broken;  /* it sent garbage */
};

struct producers {
    snapbus_writer *writer;
    struct producer *first;
    struct claims *claims;
    uint64_t writers_group;
    unsigned streak; /* turns in a row that each found a little work */
    bool wants_save;
    bool stopping;
};

static inline struct sb_header *producers_header(const struct producers *all)
{
    return all->writer->store.region.header;
}

/* Wakes the producer if it waits for one of the ring's counters. */
static inline void producer_wake(struct producer *producer)
{
    if (sb_ring_take(&producer->ring->waiting))
        sb_futex_wake(&producer->ring->waiting);
}
