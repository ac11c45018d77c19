/* What a slot has beyond the fields of its block. It is kept in a spare word of its first cells.
 *
 * A stored region can have any bytes in those words. They count only if the header says so, and
 * otherwise the next writer clears them.
 */
#pragma once

#include "base/clock.h"
#include "region/cell.h"

/* A time to live is noted in milliseconds or, with this bit, in seconds. */
#define SB_TTL_IN_SECONDS (UINT32_C(1) << 31)

struct sb_notes {
    uint32_t declared; /* the capacity below which the slot never shrinks */
    int64_t ttl_ns;    /* 0 for none */
};

static inline bool sb_notes_hold(const struct sb_region *region)
{
    uint64_t epoch = sb_atomic_load(&region->header->epoch, relaxed);
    return sb_atomic_load(&region->header->notes_epoch, relaxed) >= epoch;
}

/* It rounds up. */
static inline uint32_t sb_ttl_encode(int64_t ttl_ns)
{
    int64_t milliseconds = (ttl_ns + SB_MILLISECOND - 1) / SB_MILLISECOND;
    if (milliseconds < SB_TTL_IN_SECONDS)
        return (uint32_t)milliseconds;
    return SB_TTL_IN_SECONDS | (uint32_t)((milliseconds + 999) / 1000);
}

static inline int64_t sb_ttl_decode(uint32_t note)
{
    int64_t unit_ns = note & SB_TTL_IN_SECONDS ? SB_SECOND : SB_MILLISECOND;
    return SB_MIN((note & ~SB_TTL_IN_SECONDS) * unit_ns, SNAPBUS_TTL_MAX_NS);
}

static inline struct sb_notes sb_notes_load(const struct sb_cells *cells)
{
    uint32_t declared = sb_atomic_load(&sb_cell_of(cells, 0)->note, relaxed);
    return (struct sb_notes){SB_MIN(declared, cells->capacity),
                             sb_ttl_decode(sb_atomic_load(&sb_cell_of(cells, 1)->note, relaxed))};
}

static inline void sb_notes_store(const struct sb_cells *cells, struct sb_notes notes)
{
    sb_atomic_store(&sb_cell_of(cells, 0)->note, notes.declared, relaxed);
    sb_atomic_store(&sb_cell_of(cells, 1)->note, sb_ttl_encode(notes.ttl_ns), relaxed);
}
