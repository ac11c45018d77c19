/* A slot's cells, used in rotation. Each is a seqlock whose sequence is the generation that wrote
 * it.
 *
 * Invariants
 * - The writer never touches the newest committed cell, so no reader waits for it.
 * - A stamp without SB_PENDING is committed. One with it is committed if, and only if, the bus's
 *   generation has reached it.
 * - Within one incarnation, a committed stamp stands for one content for ever. A successor wipes
 *   the stamps of a dead writer's last frame before it uses that generation again.
 *
 * The writer's steps, and what a death after each leaves:
 *   begin    the oldest version is gone from the history
 *   fill     the same
 *   pend     a pending cell above the generation, which readers skip and a successor wipes
 *   (the generation is stored)
 *            a pending cell that readers accept, after loading the generation
 *   confirm  a committed cell
 */
#pragma once

#include "region/payload.h"
#include "region/region.h"

/* As a generation to read at: whatever is committed. */
#define SB_NEWEST UINT64_MAX

struct sb_cells {
    char *base;
    uint32_t stride;
    uint32_t mask;
    uint32_t capacity;
    uint32_t payload_offset;
};

SB_INLINE struct sb_cell *sb_cell_of(const struct sb_cells *cells, uint64_t version)
{
    return (void *)(cells->base + (size_t)((uint32_t)version & cells->mask) * cells->stride);
}

SB_INLINE void *sb_cell_payload(const struct sb_cells *cells, const struct sb_cell *cell)
{
    return (char *)cell + cells->payload_offset;
}

SB_INLINE void sb_cell_begin(struct sb_cell *cell, uint64_t version, uint32_t size, uint32_t writer)
{
    sb_atomic_store(&cell->stamp, 0, relaxed);
    /* Pairs with the acquire fence in sb_cell_intact(): a reader that has seen a new byte
     * also sees that the stamp is gone. */
    sb_fence(release);
    sb_atomic_store(&cell->version, version, relaxed);
    sb_atomic_store(&cell->size, size, relaxed);
    sb_atomic_store(&cell->writer, writer, relaxed);
}

SB_INLINE void sb_cell_pend(struct sb_cell *cell, uint64_t generation, int64_t time_ns)
{
    sb_atomic_store(&cell->time_ns, (uint64_t)time_ns, relaxed);
    /* Release: pairs with the acquire load in sb_cell_open().
     * Not in the weak-memory check: a pending cell counts only once the generation is acquired too.
     */
    sb_atomic_store(&cell->stamp, generation << 1 | SB_PENDING, release);
}

SB_INLINE void sb_cell_confirm(struct sb_cell *cell, uint64_t generation)
{
    /* Release: pairs with the acquire load in sb_cell_open(). */
    sb_atomic_store(&cell->stamp, generation << 1, release);
}

/* Gives a pending cell some 100 ns to be confirmed. That is quicker than loading the generation,
 * whose line the writer would then have to take back. Relaxed: nothing depends on the outcome. */
SB_INLINE void sb_cell_linger(const struct sb_cell *cell)
{
    for (int i = 0; SB_UNLIKELY(sb_atomic_load(&cell->stamp, relaxed) & SB_PENDING) && i < 256; i++)
        continue;
}

enum sb_found {
    SB_FOUND,
    SB_FUTURE, /* the version is there, but was not committed at the generation asked for */
    SB_GONE,
};

/* Starts a read of `version`. `info` cannot be trusted until sb_cell_intact(), except that its size
 * is within the capacity. */
SB_INLINE enum sb_found sb_cell_open(const struct sb_region *region, const struct sb_cells *cells,
                                     uint64_t version, uint64_t at, struct snapbus_info *info)
{
    const struct sb_cell *cell = sb_cell_of(cells, version);
    /* Acquire: pairs with the release stores in sb_cell_pend() and sb_cell_confirm(). */
    uint64_t stamp = sb_atomic_load(&cell->stamp, acquire);
    /* The generation is loaded before the rest of the cell. Otherwise a dead writer's bytes could
     * be accepted because its successor has since committed the same generation.
     */
    if (SB_UNLIKELY(stamp & SB_PENDING) && at == SB_NEWEST)
        at = sb_region_generation(region);
    if (SB_UNLIKELY(!stamp || sb_atomic_load(&cell->version, relaxed) != version))
        return SB_GONE;
    if (SB_UNLIKELY(stamp >> 1 > at))
        return SB_FUTURE;
    info->version = version;
    info->generation = stamp >> 1;
    info->time_ns = (int64_t)sb_atomic_load(&cell->time_ns, relaxed);
    info->size = sb_atomic_load(&cell->size, relaxed);
    info->writer = sb_atomic_load(&cell->writer, relaxed);
    return SB_LIKELY(info->size <= cells->capacity) ? SB_FOUND : SB_GONE;
}

SB_INLINE bool sb_cell_intact(const struct sb_cell *cell, uint64_t generation)
{
    /* Pairs with the release fences in sb_cell_begin() and sb_entry_switch(). */
    sb_fence(acquire);
    return sb_atomic_load(&cell->stamp, relaxed) >> 1 == generation;
}
