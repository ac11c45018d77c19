#include "region/directory.h"

#include "region/index.h"

static struct sb_cells cells_at(char *base, uint32_t capacity, uint32_t depth)
{
    return (struct sb_cells){base, sb_cell_stride(capacity), depth - 1, capacity,
                             sb_payload_offset(capacity)};
}

static bool view_type(const struct sb_region *region, uint32_t reference, uint64_t backed,
                      struct sb_view *view)
{
    uint64_t offset = sb_type_offset(region, reference);
    if (!reference || offset + SB_LINE > backed)
        return false;
    const struct sb_stored_type *type = sb_region_at(region, offset);
    view->type = type->text;
    view->type_size = sb_atomic_load(&type->size, relaxed);
    return view->type_size - 1 < SNAPBUS_TYPE_MAX &&
           sb_stored_type_size(view->type_size) <= backed - offset;
}

static bool view_block(const struct sb_region *region, uint64_t offset, struct sb_view *view)
{
    uint64_t backed = sb_atomic_load(&region->header->backed, relaxed);
    backed = SB_MIN(backed, region->length);
    if (offset % SB_LINE || offset < region->heap_offset || offset >= backed ||
        backed - offset < SB_LINE)
        return false;

    struct sb_block *block = sb_region_at(region, offset);
    uint32_t capacity = sb_atomic_load(&block->capacity, relaxed);
    uint32_t sizes = sb_atomic_load(&block->sizes, relaxed);
    uint32_t depth = sb_depth_in(sizes);
    view->key_size = sizes & UINT8_MAX;
    if (capacity > SNAPBUS_VALUE_MAX || depth < 2 || depth > SNAPBUS_DEPTH_MAX ||
        (depth & (depth - 1)) || !view->key_size)
        return false;
    uint64_t cells = sb_cells_offset(view->key_size);
    if (cells + sb_cells_size(depth, capacity) > backed - offset)
        return false;
    /* Acquire: pairs with the release store in sb_store_repoint_type().
     * Not in the weak-memory check: no scenario is short of room, and so no type moves. */
    if (!view_type(region, sb_atomic_load(&block->type, acquire), backed, view))
        return false;

    view->block = block;
    view->cells = cells_at((char *)block + cells, capacity, depth);
    view->first = sb_atomic_load(&block->first, relaxed);
    view->max_age_ns = (int64_t)sb_atomic_load(&block->max_age_ns, relaxed);
    return view->first != 0;
}

/* The writer stores `since` first, and this loads it last. So the side that is not in force,
 * caught half-written, never shows a new block under an old `since`. */
static uint64_t load_side(const struct sb_side *side, uint64_t *since)
{
    /* Acquire: pairs with the release store of the block in sb_entry_switch(). */
    uint64_t block = sb_atomic_load(&side->block, acquire);
    /* Acquire: pairs with the release store of `since` there. Not in the weak-memory check: the
     * incarnation is checked again behind a fence. */
    *since = sb_atomic_load(&side->since, acquire);
    return block;
}

int sb_view_open(const struct sb_region *region, uint32_t entry, uint64_t at, struct sb_view *view)
{
    const struct sb_entry *shared = &region->entries[entry];
    /* Acquire: pairs with the release store in sb_entry_switch(). */
    uint64_t incarnation = sb_atomic_load(&shared->incarnation, acquire);
    *view = (struct sb_view){.guard = &shared->incarnation,
                             .incarnation = incarnation,
                             .entry = entry,
                             .most = UINT32_MAX,
                             .reusable = true};
    uint64_t block = load_side(&shared->sides[incarnation & 1], &view->since);
    if (at == SB_NEWEST)
        at = sb_region_generation(region);
    if (view->since > at) {
        view->reusable = false;
        block = load_side(&shared->sides[~incarnation & 1], &view->since);
        if (view->since > at)
            return -EAGAIN;
    }
    bool whole = !block || view_block(region, block, view);
    if (!sb_view_intact(view))
        return -EAGAIN;
    return whole ? 0 : -EBADMSG;
}

uint64_t sb_view_deleted_by(const struct sb_region *region, const struct sb_view *view,
                            uint64_t seen)
{
    uint64_t latest = sb_atomic_load(&region->header->deleted_generation, relaxed);
    uint64_t generation = SB_MIN(view->since, latest);
    /* When another key takes the entry, the side that is not in force still shows the deletion. */
    const struct sb_side *other = &region->entries[view->entry].sides[~view->incarnation & 1];
    uint64_t since;
    bool was_empty = !load_side(other, &since);
    if (was_empty && since > seen && sb_view_intact(view))
        return SB_MIN(generation, since);
    return generation;
}

int sb_view_find(const struct sb_region *region, struct sb_pattern key, uint64_t hash,
                 struct sb_view *view)
{
    struct sb_probe probe = {.hash = hash};
    for (uint32_t entry; sb_index_next(region, &probe, &entry);) {
        int r = sb_view_open(region, entry, SB_NEWEST, view);
        if (r < 0)
            return r;
        if (!view->block)
            continue;
        bool same = view->key_size == key.size && memcmp(view->block->key, key.text, key.size) == 0;
        if (!sb_view_intact(view))
            return -EAGAIN;
        if (same)
            return 0;
    }
    /* Pairs with the fence in flip(): a reader that no longer finds a deleted key in the index also
     * sees the rest of the frame that deleted it.
     */
    sb_fence(acquire);
    return -ENOENT;
}

struct sb_side *sb_entry_side(struct sb_entry *entry)
{
    return &entry->sides[sb_atomic_load(&entry->incarnation, relaxed) & 1];
}

static void flip(struct sb_entry *entry)
{
    /* Release: pairs with the acquire load in sb_view_open(). */
    sb_atomic_store(&entry->incarnation, sb_atomic_load(&entry->incarnation, relaxed) + 1, release);
    /* Pairs with the acquire fences in sb_view_intact() and sb_cell_intact(): a reader that sees
     * the old block's space being used again also sees the new incarnation. */
    sb_fence(release);
}

void sb_entry_switch(struct sb_entry *entry, uint64_t block, uint64_t since)
{
    struct sb_side *next = &entry->sides[~sb_atomic_load(&entry->incarnation, relaxed) & 1];
    /* Release: pairs with the second load in load_side(). Not in the weak-memory check: the fence
     * of the last flip() comes before it too. */
    sb_atomic_store(&next->since, since, release);
    /* Release: pairs with the first load in load_side(). */
    sb_atomic_store(&next->block, block, release);
    flip(entry);
}

void sb_entry_switch_back(struct sb_entry *entry)
{
    flip(entry);
}

struct sb_cells sb_block_cells(struct sb_block *block)
{
    uint32_t sizes = sb_atomic_load(&block->sizes, relaxed);
    return cells_at((char *)block + sb_cells_offset(sizes & UINT8_MAX),
                    sb_atomic_load(&block->capacity, relaxed), sb_depth_in(sizes));
}

uint64_t sb_block_size(struct sb_block *block)
{
    struct sb_cells cells = sb_block_cells(block);
    return (uint64_t)(cells.base - (char *)block) + sb_cells_size(cells.mask + 1, cells.capacity);
}
