/* The directory: entries that say which block is a slot, from which generation on.
 *
 * An entry has two sides, and the incarnation's lowest bit picks the one in force. The writer fills
 * the other and switches with one store. That one step creates, deletes, retypes and grows a key:
 *
 * - Growth changes nothing that a reader can see, so its side keeps the old `since`.
 * - The others switch before the commit point, to a side whose `since` is the coming generation.
 *   Until the bus reaches it, readers use the other side, and so does a successor after a death.
 *   After the commit the writer switches again, to a copy, and only then frees the old block.
 *
 * Freed space can hold anything. So whatever is read through a view counts only if the incarnation
 * is unchanged afterwards, and every size is checked against the mapping before it is used.
 */
#pragma once

#include "base/names.h"
#include "region/cell.h"

/* A checked private copy of a block's constants. */
struct sb_view {
    struct sb_cells cells;
    struct sb_block *block; /* NULL for an empty entry */
    const char *type;
    const sb_atomic64 *guard;
    uint64_t incarnation;
    uint64_t first;
    int64_t max_age_ns;
    uint64_t since;
    uint32_t key_size;
    uint32_t type_size;
    uint32_t entry;
    uint32_t most; /* bytes of a value that its reader wants */
    bool reusable; /* false if a switch is under way: the view serves for one read only */
};

/* Views an entry as it was at a generation, or SB_NEWEST. Sets no message.
 * -EAGAIN: it has changed since, or did just now. -EBADMSG: it is damaged. */
int sb_view_open(const struct sb_region *region, uint32_t entry, uint64_t at, struct sb_view *view);

/* For a key that a view's entry held at generation `seen`, and holds no longer: the earliest
 * generation by which it is known to have been deleted. */
uint64_t sb_view_deleted_by(const struct sb_region *region, const struct sb_view *view,
                            uint64_t seen);

/* Views the newest state of a key. The same errors, and -ENOENT. */
int sb_view_find(const struct sb_region *region, struct sb_pattern key, uint64_t hash,
                 struct sb_view *view);

/* For use after an acquire fence, such as that of sb_cell_intact(). */
SB_INLINE bool sb_view_unchanged(const struct sb_view *view)
{
    return sb_atomic_load(view->guard, relaxed) == view->incarnation;
}

static inline bool sb_view_intact(const struct sb_view *view)
{
    /* Pairs with the release fence in sb_entry_switch(). */
    sb_fence(acquire);
    return sb_view_unchanged(view);
}

/* Starts a read of the newest version at or below a generation. */
SB_INLINE bool sb_view_newest(const struct sb_region *region, const struct sb_view *view,
                              uint64_t at, struct snapbus_info *info)
{
    /* Acquire: pairs with the release store in sb_commit_head().
     * Not in the weak-memory check: the stamp guards the value, so this only saves a retry. */
    uint64_t version = sb_atomic_load(&view->block->head, acquire);
    enum sb_found found = sb_cell_open(region, &view->cells, version, at, info);
    for (uint32_t older = view->cells.mask; SB_UNLIKELY(found == SB_FUTURE) && older; older--)
        found = sb_cell_open(region, &view->cells, --version, at, info);
    return found == SB_FOUND;
}

/* For the writer. */
void sb_entry_switch(struct sb_entry *entry, uint64_t block, uint64_t since);
struct sb_side *sb_entry_side(struct sb_entry *entry);

/* Undoes a switch that was never committed. */
void sb_entry_switch_back(struct sb_entry *entry);

/* For a block that is known to be whole. */
struct sb_cells sb_block_cells(struct sb_block *block);
uint64_t sb_block_size(struct sb_block *block);

static inline struct sb_pattern sb_block_key(struct sb_block *block)
{
    return sb_pattern_of_key(block->key, sb_atomic_load(&block->sizes, relaxed) & UINT8_MAX);
}

/* 0 for none. */
static inline int64_t sb_block_ttl_ns(struct sb_block *block)
{
    uint64_t ttl_ns = sb_atomic_load(&block->ttl_ns, relaxed);
    return (int64_t)SB_MIN(ttl_ns, (uint64_t)SNAPBUS_TTL_MAX_NS);
}

static inline bool sb_block_is_ephemeral(struct sb_block *block)
{
    return sb_atomic_load(&block->sizes, relaxed) & SB_BLOCK_EPHEMERAL;
}

static inline uint64_t sb_type_offset(const struct sb_region *region, uint32_t reference)
{
    return region->heap_offset + (uint64_t)(reference - 1) * SB_LINE;
}

static inline struct sb_stored_type *sb_stored_type(const struct sb_region *region,
                                                    uint32_t reference)
{
    return sb_region_at(region, sb_type_offset(region, reference));
}

static inline const char *sb_block_type(const struct sb_region *region, struct sb_block *block)
{
    return sb_stored_type(region, sb_atomic_load(&block->type, relaxed))->text;
}
