/* The journal: a circular list that names the entries which each commit changed.
 *
 * A record is one word: the high 32 bits are the generation's low 32 bits, and the rest is the
 * entry. Every commit appends at least one, so the generations in it are close enough to be
 * compared by their low halves.
 *
 * It is only a hint. It can list a frame that was never committed, and a reader that it has lapped
 * must look at the slots themselves. The record at `journal_end` may be in the middle of being
 * written, so a reader that is the journal's whole length behind already counts as lapped.
 */
#pragma once

#include "region/region.h"

SB_INLINE void sb_journal_append(struct sb_region *region, uint64_t generation, uint32_t entry)
{
    uint64_t end = sb_atomic_load(&region->header->journal_end, relaxed);
    /* Release: pairs with the acquire fence in sb_journal_lapped(). */
    sb_atomic_store(&region->journal[end & region->journal_mask], generation << 32 | entry,
                    release);
    /* Release: pairs with the acquire load in sb_journal_end(). */
    sb_atomic_store(&region->header->journal_end, end + 1, release);
}

static inline uint64_t sb_journal_end(const struct sb_region *region)
{
    /* Acquire: pairs with the second release store in sb_journal_append(). */
    return sb_atomic_load(&region->header->journal_end, acquire);
}

/* Gives the entry at `position`, and whether it belongs to a commit at or below `generation`. */
static inline bool sb_journal_read(const struct sb_region *region, uint64_t position,
                                   uint64_t generation, uint32_t *entry)
{
    uint64_t record = sb_atomic_load(&region->journal[position & region->journal_mask], relaxed);
    *entry = (uint32_t)record;
    return (int32_t)((uint32_t)(record >> 32) - (uint32_t)generation) <= 0;
}

/* Whether records that were read from `position` on may have been overwritten. */
static inline bool sb_journal_lapped(const struct sb_region *region, uint64_t position)
{
    /* Pairs with the first release store in sb_journal_append(). */
    sb_fence(acquire);
    return sb_atomic_load(&region->header->journal_end, relaxed) - position > region->journal_mask;
}

/* Where the commits above `generation` begin. If that has been overwritten, the result is one that
 * counts as lapped. Load the generation first. */
static inline uint64_t sb_journal_seek(const struct sb_region *region, uint64_t generation)
{
    uint64_t end = sb_journal_end(region);
    uint64_t position = end;
    for (uint32_t entry; position && end - position <= region->journal_mask; position--)
        if (sb_journal_read(region, position - 1, generation, &entry))
            break;
    return position;
}
