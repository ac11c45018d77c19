/* The daemon's state for its producers. The loop is the one writer of all of it. */
#pragma once

#include <poll.h>

#include "producers/batching.h"
#include "producers/decoder.h"
#include "producers/expiry.h"
#include "state/state_version.h"
#include "system/rules.h"

/* The daemon's end of a ring. Its counters are the true values of what the ring shows. */
struct intake {
    struct sb_ring *ring; /* NULL until it has come */
    uint32_t ring_size;
    struct sb_buffer inbox; /* bytes from the ring that are not done */
    uint64_t taken;         /* bytes */
    uint64_t done;          /* frames */
    uint64_t refusals;
    uint64_t lost; /* frames that the last refusal took, itself included */
    bool fenced;
    bool has_frames; /* the last turn may have left whole frames in the inbox */

    /* For horizon.h. No frame that is not done was committed before `reached_ns`. */
    int64_t reached_ns;
    uint64_t noted_head;
    int64_t noted_ns;
};

/* For rights.h. */
struct rights {
    uid_t user;
    bool is_writer;          /* of the keys that no rule gives to a group */
    struct sb_buffer groups; /* of gid_t */
};

/* For syncs.h. */
struct sync {
    uint64_t wanted;              /* the ring's last request */
    struct state_version awaited; /* what the producer waits to see on disk, while `is_waiting` */
    bool is_waiting;
    bool is_prompt; /* its last request came straight after the answer before */
    int64_t answered_ns;
};

struct gathering {
    int64_t answered_ns; /* the last time that any producers were */
    size_t expected;     /* the prompt ones among those, that have not asked again */
};

/* For turns.h. */
struct turn {
    uint32_t place;  /* in `active`, plus one; 0 while the producer has to knock */
    bool has_worked; /* since idle producers were last looked for */
    bool awaits_pages;
    bool takes_pages_itself; /* in its next turn, because the pager has failed */
    bool awaits_room;        /* that expiry will make */
    uint64_t room_made_for;  /* the last frame that did, counted from 1 */
    struct producer *behind; /* NULL, or a departing producer whose claim is in the way */
};

/* For queues.h. */
struct departure {
    uint64_t at;        /* a count of `comings_and_goings`; 0 until the ring is closed */
    uint64_t last_head; /* the ring's, at that moment */
    bool is_broken;     /* the producer sent garbage, and nothing more of it is committed */
    bool is_awaited;    /* another producer's frame waits for this one to be gone */
    bool is_finished;   /* it is on the list of that name */
};

struct producer {
    struct producer *next;
    struct producer **place;
    struct producers *all;
    struct sb_client *client;
    struct claimant claimant; /* its connection is the count of `comings_and_goings` when it came */
    struct snapbus_identity identity;
    uint32_t writer; /* the number of that */
    struct rights rights;
    struct intake intake;
    struct decoder decoder;
    struct sync sync;
    struct turn turn;
    struct departure departure;
};

struct producers {
    snapbus_writer *writer;
    struct producer *first;
    struct claims *claims;
    struct expiry expiry;
    struct {
        int64_t time_ns;
        int64_t look_at_ns; /* it stays as it is until then */

        /* While the producers of the last daemon may still bring old frames. */
        int64_t started_ns;
        uint64_t old_frames;
        int extensions_left;
    } horizon;
    uint64_t largest_size; /* that the bus has had. Frames for that size may still be queued. */
    uint64_t writers_group;
    const struct rules *rules;
    uint32_t own_number; /* as which writer the daemon deletes keys that are over */
    struct batching batching;
    struct gathering gathering;
    bool is_stopping;

    /* Lists of producers. Each has room for all of them. */
    struct sb_buffer active; /* those whose rings get turns */
    struct sb_buffer
        leaving; /* those whose rings are closed with frames left, the earliest first */
    struct sb_buffer finished; /* those that have no frames left, for the loop to disconnect */
    struct sb_buffer syncing;  /* those that await a save */
    size_t count;
    size_t next_turn; /* in `active` */
    int64_t park_at_ns;
    uint64_t comings_and_goings;
    struct producer *gone; /* those whose slots are still to be closed */

    /* The region's length that waiting frames need, or 0; and the length that would do no harm. */
    uint64_t pages_needed;
    uint64_t pages_wanted;
    bool has_pager;
};

static inline struct producer *producer_of(const struct claimant *claimant)
{
    return (struct producer *)((const char *)claimant - offsetof(struct producer, claimant));
}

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
    return sb_writer_region(all->writer)->header;
}

/* Whether it has sent anything that is not done. */
static inline bool producer_has_work(const struct producer *producer)
{
    const struct intake *intake = &producer->intake;
    return intake->has_frames || sb_atomic_load(&intake->ring->head, relaxed) != intake->taken;
}

/* Whether its frames may wait for the pager. Otherwise they take their pages on the loop. */
static inline bool producer_uses_pager(const struct producer *producer)
{
    return producer->all->has_pager && !producer->departure.is_awaited;
}

/* What the producer's ring says: 0 unless it wants to wait for a claim. */
static inline int64_t producer_standby_since_ns(const struct producer *producer)
{
    return (int64_t)sb_atomic_load(&producer->intake.ring->standby_since_ns, relaxed);
}

/* Whether an earlier daemon made it wait for the claim that it wants now. */
static inline bool producer_stood_by_before(const struct producer *producer)
{
    int64_t parked_ns = (int64_t)sb_atomic_load(&producer->intake.ring->parked_before_ns, relaxed);
    return parked_ns && parked_ns == producer_standby_since_ns(producer);
}

static inline bool producer_has_hung_up(const struct producer *producer)
{
    return poll(&(struct pollfd){producer->client->fd, POLLRDHUP, 0}, 1, 0) > 0;
}

/* Wakes the producer if it waits for one of the ring's counters. */
static inline void producer_wake(struct producer *producer)
{
    if (sb_ring_take(&producer->intake.ring->waiting))
        sb_futex_wake(&producer->intake.ring->waiting);
}
