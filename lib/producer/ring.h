/* A producer's ring: a stream of frames in memory that it shares with the daemon alone.
 *
 * Each field has one writer, but for the two flags that one side sets and the other clears:
 *
 *     daemon:    set `asleep`, fence, look at `head`, sleep
 *     producer:  store `head`, fence, take `asleep` and knock on the socket
 *
 * and the same with `waiting`, a futex, for the daemon's progress. The daemon trusts nothing here:
 * it keeps its own counters, and copies bytes out before it reads them.
 *
 * A daemon that stops closes the ring in the same way:
 *
 *     daemon:    set `closed`, fence, take everything up to `head`, hang up
 *     producer:  store `head`, fence, look at `closed`
 *
 * The ring outlives the daemon, and tells the producer how far that got. docs/session.md has the
 * whole protocol.
 */
#pragma once

#include "base/futex.h"
#include "region/layout.h"

#define SB_RING_HEAD 4096 /* the data follows, and its size is a power of two */
#define SB_FENCED_CAUSE                                                                            \
    "this producer's claim was taken over, its lease has lapsed, or a rule forbids it"
#define SB_RING_LEAST 4096U
#define SB_RING_MOST (256U << 20)

/* It starts each frame in a ring. */
struct sb_timed_head {
    uint64_t size;   /* of the records that follow */
    int64_t time_ns; /* the bus time of the commit */
};

/* How much the daemon's bus has of the one that the producer last wrote to. */
enum sb_inheritance {
    SB_INHERITS_NOTHING,
    SB_INHERITS_AT_MOST, /* up to `inherited_generation`, which later writers may have raised */
    SB_INHERITS_EXACTLY, /* up to `inherited_generation`, and no later writer came before that */
    SB_INHERITS_UNKNOWN, /* the lineage does not reach back so far; `inherited_generation` is 0 */
};

static inline bool sb_inherits_some(enum sb_inheritance inheritance)
{
    return inheritance == SB_INHERITS_AT_MOST || inheritance == SB_INHERITS_EXACTLY;
}

struct sb_ring {
    /* The producer's. */
    SB_APART sb_atomic64 head;         /* bytes written */
    SB_APART sb_atomic64 acknowledged; /* frames are dropped until this equals `refusals` */
    sb_atomic64 saves_wanted;
    sb_atomic64 standby_since_ns; /* bus time; a claim with SNAPBUS_WAIT waits while it is not 0 */
    sb_atomic64
        unreported; /* at its close: commits lost before this ring, of which no caller heard */
    sb_atomic64 parked_before_ns; /* `parked_since_ns` of its earlier rings */

    SB_APART sb_atomic32 waiting;
    SB_APART sb_atomic32 asleep;

    /* The daemon's. */
    SB_APART sb_atomic64 tail; /* it stays before a frame that fits in the ring and is not done */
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

    /* The producer's greeting, constant once it has handed the ring over. */
    SB_APART sb_atomic32 returning; /* not constant: it hangs up, but will connect again */
    _Alignas(8) uint64_t session;
    uint64_t last_bus_id;
    uint64_t last_epoch;

    /* The daemon's answer, constant once it has replied. */
    SB_APART uint32_t inheritance;
    _Alignas(8) uint64_t inherited_generation;
    sb_atomic64 granted_ns; /* not constant: the bus time of the last claim that it granted */

    /* The daemon's progress. The producer reads it only when it needs to, so these stores are
     * cheap. */
    SB_APART sb_atomic64 begun;       /* frames; above `done`, all before this one are done too */
    sb_atomic64 generation_before[2]; /* frame n's is at n mod 2, and is stored before `begun` */
    sb_atomic64 committed_generation; /* the bus's, after the last frame that wrote or deleted */
    sb_atomic64 parked_since_ns;      /* `standby_since_ns` of the last claim that had to wait */
};

_Static_assert(offsetof(struct sb_ring, tail) == 512, "protocol");
_Static_assert(offsetof(struct sb_ring, cause) == 672, "protocol");
_Static_assert(offsetof(struct sb_ring, session) == 1288, "protocol");
_Static_assert(offsetof(struct sb_ring, committed_generation) == 1560, "protocol");

static inline uint8_t *sb_ring_data(struct sb_ring *ring)
{
    return (uint8_t *)ring + SB_RING_HEAD;
}

/* Copies `size` bytes of the stream, from `position` on. */
static inline void sb_ring_read(struct sb_ring *ring, uint32_t ring_size, uint64_t position,
                                uint8_t *to, size_t size)
{
    size_t at = position & (ring_size - 1);
    size_t first = SB_MIN(size, ring_size - at);
    memcpy(to, sb_ring_data(ring) + at, first);
    if (first < size)
        memcpy(to + first, sb_ring_data(ring), size - first);
}

/* Returns whether the flag was set, and clears it. */
static inline bool sb_ring_take(sb_atomic32 *flag)
{
    /* Pairs with the fence in sb_ring_set(). */
    sb_fence(seq_cst);
    return SB_UNLIKELY(sb_atomic_load(flag, relaxed)) && sb_atomic_exchange(flag, 0, relaxed);
}

static inline void sb_ring_set(sb_atomic32 *flag)
{
    sb_atomic_store(flag, 1, relaxed);
    /* Pairs with the fence in sb_ring_take(). */
    sb_fence(seq_cst);
}
