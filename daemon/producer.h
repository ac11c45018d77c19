/* The daemon's state for its producers. The loop is the one writer of all of it. */
#pragma once

#include "batching.h"
#include "claims.h"
#include "expiry.h"
#include "state_version.h"
#include "stream/decoder.h"
#include "writer/writer.h"

struct standby {
    struct claim *claim; /* the one that it waits for; NULL if it does not */
    int64_t since_ns;
    bool is_marked; /* during standbys_find_earlier() */
};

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
    struct standby standby;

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

    /* For its turns. */
    uint32_t active_place; /* in `active`, plus one; 0 while it has to knock */
    bool has_worked;       /* since idle producers were last looked for */
    bool has_frames;       /* its last turn may have left whole frames in the inbox */
    bool awaits_pages;
    bool takes_pages_itself; /* in its next turn, because the pager has failed */
    uint64_t came_at;        /* these two are counts of `comings_and_goings` */
    uint64_t left_at;        /* 0 until it hangs up */
    uint64_t last_head;      /* when it did */
};

struct producers {
    snapbus_writer *writer;
    struct producer *first;
    struct claims *claims;
    struct expiry expiry;
    uint64_t writers_group;
    struct batching batching;
    bool wants_save;
    bool stopping;

    /* Lists of producers. Each has room for all of them. */
    struct sb_buffer active;  /* those whose rings get turns */
    struct sb_buffer leaving; /* those that have hung up with frames left, the earliest first */
    struct sb_buffer syncing; /* those that await a save */
    struct sb_buffer standbys;
    size_t count;
    size_t next_turn; /* in `active` */
    int64_t park_at_ns;
    uint64_t comings_and_goings;
    int64_t standbys_due_ns;
    uint64_t endings_seen; /* of claims, when the standbys were last checked */
    struct producer *gone; /* those whose slots are still to be closed */

    /* The region's length that waiting frames need, or 0; and the length that would do no harm. */
    uint64_t pages_needed;
    uint64_t pages_wanted;
    bool has_pager;
};

static inline struct producer **producer_list(const struct sb_buffer *list)
{
    return SB_ARRAY(struct producer *, list);
}

static inline size_t producer_count(const struct sb_buffer *list)
{
    return SB_LENGTH(struct producer *, list);
}

static inline void producer_list_add(struct sb_buffer *list, struct producer *producer)
{
    producer_list(list)[producer_count(list)] = producer;
    list->size += sizeof(struct producer *);
}

static inline void producer_list_remove(struct sb_buffer *list, const struct producer *producer)
{
    size_t kept = 0;
    for (size_t i = 0; i < producer_count(list); i++)
        if (producer_list(list)[i] != producer)
            producer_list(list)[kept++] = producer_list(list)[i];
    list->size = kept * sizeof(struct producer *);
}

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
