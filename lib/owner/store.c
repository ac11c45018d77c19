#include "owner/store.h"

#include "base/memory.h"
#include "region/index.h"

struct sb_key_state *sb_store_find(const struct sb_store *store, struct sb_pattern key)
{
    struct sb_probe probe = {.hash = sb_store_hash(store, key)};
    for (uint32_t entry; sb_index_next(&store->region, &probe, &entry);) {
        struct sb_key_state *state = &store->keys[entry];
        if (state->block && sb_pattern_covers(key, sb_block_key(state->block)))
            return state;
    }
    return NULL;
}

void sb_store_free_block(struct sb_store *store, struct sb_block *block)
{
    sb_types_release(&store->types, sb_atomic_load(&block->type, relaxed));
    sb_heap_free(&store->heap, sb_region_offset(&store->region, block), sb_block_size(block));
}

void sb_store_add_name(struct sb_store *store, const struct sb_key_state *state)
{
    struct sb_key_details *details = sb_store_details(store, state);
    details->name = sb_block_key(state->block);
    sb_tree_insert(&store->names, &details->name,
                   details->spare ? details->spare : &details->branch);
}

void sb_store_hold(struct sb_store *store, struct sb_hold *hold)
{
    struct sb_key_state *state = hold->state;
    const struct sb_cell *newest = sb_cell_of(&state->cells, state->version);
    sb_store_end_hold(store, state);
    state->is_held = true;
    sb_store_details(store, state)->hold = hold;
    hold->version = state->version;
    hold->time_ns = (int64_t)sb_atomic_load(&newest->time_ns, relaxed);
    hold->block = state->block;
    hold->stride = state->cells.stride;
    hold->mask = state->cells.mask;
    hold->cells_offset = (uint16_t)(state->cells.base - (char *)state->block);
    hold->payload_offset = (uint16_t)state->cells.payload_offset;
    hold->unwatched_at = sb_unwatched_at(state);
}

/* The old block is still whole. */
static void set_block(struct sb_store *store, struct sb_key_state *state, struct sb_block *block)
{
    struct sb_key_details *details = sb_store_details(store, state);
    bool is_new = !state->block;
    sb_store_end_hold(store, state);
    state->block = block;
    state->cells = block ? sb_block_cells(block) : (struct sb_cells){0};
    state->mode = (state->mode & ~SB_FRESH) | (block == state->shown ? 0 : SB_FRESH);
    state->serial++;
    if (is_new)
        sb_store_add_name(store, state);
    else if (block)
        details->name.text = block->key;
    else
        details->spare = sb_tree_remove(&store->names, &details->name);
}

void sb_store_drop_fresh(struct sb_store *store, struct sb_key_state *state)
{
    struct sb_block *block = state->block;
    if (block == state->shown)
        return;
    if (!state->shown) {
        sb_index_erase(&store->region, sb_store_hash(store, sb_block_key(block)),
                       sb_store_entry(store, state));
        sb_store_free_entry(store, state);
    }
    set_block(store, state, state->shown);
    sb_store_free_block(store, block);
}

static void switch_to_a_copy(struct sb_store *store, const struct sb_key_state *state)
{
    struct sb_entry *entry = &store->region.entries[sb_store_entry(store, state)];
    struct sb_side *side = sb_entry_side(entry);
    sb_entry_switch(entry, sb_atomic_load(&side->block, relaxed),
                    sb_atomic_load(&side->since, relaxed));
}

void sb_store_drop_shown(struct sb_store *store, struct sb_key_state *state)
{
    switch_to_a_copy(store, state);
    if (state->shown != state->block)
        sb_store_free_block(store, state->shown);
    state->shown = NULL;
}

void sb_store_set_options(struct sb_store *store, struct sb_key_state *state,
                          const struct sb_shape *shape)
{
    sb_store_end_hold(store, state);
    sb_atomic_store(&state->block->ttl_ns, (uint64_t)shape->ttl_ns, relaxed);
    sb_atomic_store(&state->block->declared, shape->declared, relaxed);
    state->serial++;
    if (state->shown != state->block)
        return;
    state->mode |= SB_RESHAPED;
    switch_to_a_copy(store, state);
}

static bool mark_block(struct sb_block *block, bool is_ephemeral)
{
    if (!block || sb_block_is_ephemeral(block) == is_ephemeral)
        return false;
    uint32_t sizes = sb_atomic_load(&block->sizes, relaxed);
    sb_atomic_store(&block->sizes, sizes ^ SB_BLOCK_EPHEMERAL, relaxed);
    return true;
}

void sb_store_mark(struct sb_store *store, struct sb_key_state *state, bool is_ephemeral)
{
    if (mark_block(state->shown, is_ephemeral))
        switch_to_a_copy(store, state);
    mark_block(state->block, is_ephemeral);
}

static bool repoint(struct sb_block *block, uint32_t type, uint32_t copy)
{
    if (!block || sb_atomic_load(&block->type, relaxed) != type)
        return false;
    /* Release: pairs with the acquire load in view_block(), whose caller then sees the copy's text.
     * Not in the weak-memory check: no scenario is short of room, and so no type moves. */
    sb_atomic_store(&block->type, copy, release);
    return true;
}

void sb_store_repoint_type(struct sb_store *store, uint32_t type, uint32_t copy)
{
    for (uint32_t entry = 0; entry < sb_region_entry_count(&store->region); entry++) {
        struct sb_key_state *state = &store->keys[entry];
        if (repoint(state->shown, type, copy))
            switch_to_a_copy(store, state);
        repoint(state->block, type, copy);
    }
}

struct sb_block *sb_store_move(struct sb_store *store, struct sb_key_state *state,
                               struct sb_block *block)
{
    struct sb_entry *entry = &store->region.entries[sb_store_entry(store, state)];
    struct sb_block *old = state->shown;
    sb_store_drop_fresh(store, state);
    sb_block_copy_history(block, sb_block_history(old, state->version));
    sb_entry_switch(entry, sb_region_offset(&store->region, block),
                    sb_atomic_load(&sb_entry_side(entry)->since, relaxed));
    state->shown = block;
    set_block(store, state, block);
    return old;
}

void sb_store_set_fresh(struct sb_store *store, struct sb_key_state *state, struct sb_block *block)
{
    struct sb_block *replaced = state->block;
    set_block(store, state, block);
    if (replaced != state->shown)
        sb_store_free_block(store, replaced);
}

int sb_store_lock_entries(struct sb_store *store, uint32_t count)
{
    uint32_t from = store->locked_entries;
    uint32_t to = SB_MIN((uint32_t)sb_round_up(count, 64), store->region.max_slots);
    if (!store->region.locks || to <= from)
        return 0;
    int r = sb_lock_memory(store->keys + from, (to - from) * sizeof *store->keys);
    if (r < 0)
        return r;
    r = sb_lock_memory(store->details + from, (to - from) * sizeof *store->details);
    if (r < 0)
        return r;
    r = sb_lock_memory(store->staged + from, (to - from) * sizeof *store->staged);
    if (r < 0)
        return r;
    store->locked_entries = to;
    return 0;
}

int sb_store_reserve_entry(struct sb_store *store, struct sb_pattern key)
{
    uint32_t count = sb_region_entry_count(&store->region);
    if (store->free_entry)
        return 0;
    if (count == store->region.max_slots)
        return sb_fail(ENOSPC, "no slot for '%s': the bus is at its limit of %u slots", key.text,
                       count);
    return sb_store_lock_entries(store, count + 1);
}

struct sb_key_state *sb_store_take_entry(struct sb_store *store, struct sb_pattern key)
{
    uint32_t entry = store->free_entry - 1;
    if (store->free_entry) {
        store->free_entry = (uint32_t)store->keys[entry].version;
    } else {
        entry = sb_region_entry_count(&store->region);
        sb_count(&store->region.header->entry_count, 1);
    }
    sb_index_insert(&store->region, sb_store_hash(store, key), entry);
    store->keys[entry].lookup = (struct sb_watch_lookup){0};
    store->keys[entry].mode = 0;
    store->details[entry].feeds = (struct sb_watch_lookup){0};
    return &store->keys[entry];
}
