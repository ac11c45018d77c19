/* The daemon's state for its producers. The loop is the one writer of all of it. */
#pragma once

#include "producer/ring.h"
#include "stream/decoder.h"
#include "writer/writer.h"

struct producer {
    struct producer *next;
    struct sb_client *client;
    struct sb_ring *ring; /* NULL until it has come */
    uint32_t ring_size;
    struct sb_buffer inbox; /* bytes from the ring that do not make a whole frame yet */
    struct sb_decoder decoder;

    /* The true values of what the ring shows. */
    uint64_t tail;
    uint64_t done;
    uint64_t refusals;
    bool fenced;

    uint64_t saves_wanted;
    uint64_t save_generation; /* what it waits to see on disk, while `awaits_save` */
    bool awaits_save;
    bool being_replaced; /* the frame at hand takes over its claim */
    bool broken;         /* it sent garbage */
};

struct claim {
    struct claim *next;
    struct producer *owner;
    struct sb_pattern pattern;
    char text[];
};

struct producers {
    snapbus_writer *writer;
    struct producer *first;
    struct claim *claims;
    uint64_t claims_serial; /* changes with the claims, and is never 0 */
    uint64_t writers_group;
    unsigned streak; /* turns in a row that each found a little work */
    bool wants_save;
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
