/* A producer's ring: a stream of frames in memory that it shares with the daemon alone.
 *
 * Each field has one writer, but for the two flags that one side sets and the other clears:
 *
 *     daemon:    set `asleep`, fence, look at `head`, sleep
 *     producer:  store `head`, fence, take `asleep` and knock on the socket
 *
 * and the same with `waiting`, a futex, for the daemon's progress. The daemon trusts nothing here:
 * it keeps its own counters, and copies bytes out before it reads them.
 */
#pragma once

#include "base/futex.h"
#include "region/layout.h"

#define SB_RING_HEAD 4096 /* the data follows, and its size is a power of two */
#define SB_RING_LEAST 4096U
#define SB_RING_MOST (256U << 20)

struct sb_ring {
    /* The producer's. */
    SB_APART sb_atomic64 head;         /* bytes written */
    SB_APART sb_atomic64 acknowledged; /* frames are dropped until this equals `refusals` */
    sb_atomic64 saves_wanted;

    SB_APART sb_atomic32 waiting;
    SB_APART sb_atomic32 asleep;

    /* The daemon's. */
    SB_APART sb_atomic64 tail; /* bytes taken */
    sb_atomic64 done;          /* frames committed, refused or dropped */
    sb_atomic64 saves_done;
    SB_APART sb_atomic64 refusals;
    sb_atomic32 fenced;
    sb_atomic32 closed;

    /* The daemon's too, and constant from a refusal until it is acknowledged. */
    uint64_t refused_frame; /* counted from 1 */
    int32_t error;
    int32_t save_error; /* constant from `saves_done` until another is wanted */
    char cause[SB_MESSAGE_MAX];
};

_Static_assert(offsetof(struct sb_ring, tail) == 512, "protocol");
_Static_assert(offsetof(struct sb_ring, cause) == 672, "protocol");

static inline uint8_t *sb_ring_data(struct sb_ring *ring)
{
    return (uint8_t *)ring + SB_RING_HEAD;
}

/* Returns whether the flag was set, and clears it. */
static inline bool sb_ring_take(sb_atomic32 *flag)
{
    /* Pairs with the fence in sb_ring_set(). */
    sb_fence(seq_cst);
    return SB_UNLIKELY(sb_atomic_load(flag, relaxed)) && atomic_exchange(flag, 0);
}

static inline void sb_ring_set(sb_atomic32 *flag)
{
    sb_atomic_store(flag, 1, relaxed);
    /* Pairs with the fence in sb_ring_take(). */
    sb_fence(seq_cst);
}
