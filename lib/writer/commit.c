#include "writer/commit.h"

static void stage(struct sb_store *store, struct sb_live *live, uint32_t how)
{
    if (!(live->mode & SB_STAGED))
        store->staged[store->staged_count++] = sb_store_entry(store, live);
    live->mode = (live->mode & ~SB_STAGED) | how;
}

void *sb_store_put(struct sb_store *store, struct sb_live *live, uint32_t size)
{
    stage(store, live, SB_PUT);
    if (SB_UNLIKELY(!live->shown))
        live->version = sb_load(&store->region.header->retired_version, relaxed);
    struct sb_cell *cell = sb_cell_of(&live->cells, live->version + 1);
    sb_cell_begin(cell, live->version + 1, size);
    return sb_cell_payload(&live->cells, cell);
}

static void stage_delete(struct sb_store *store, struct sb_live *live)
{
    if (live && (live->shown || (live->mode & SB_STAGED)))
        stage(store, live, SB_DELETE);
}

void sb_store_delete(struct sb_store *store, struct sb_pattern pattern)
{
    if (!pattern.prefix) {
        stage_delete(store, sb_store_find(store, pattern));
        return;
    }
    for (uint32_t i = 0, count = sb_region_entry_count(&store->region); i < count; i++) {
        struct sb_live *live = &store->live[i];
        if (live->block && sb_pattern_covers(pattern, sb_block_key(live->block)))
            stage_delete(store, live);
    }
}

static void unstage(struct sb_store *store, struct sb_live *live)
{
    bool orphan = (live->mode & SB_ORPHAN) || store->thrifty;
    live->mode &= SB_FRESH;
    if (orphan)
        sb_store_drop_fresh(store, live);
}

void sb_store_abort(struct sb_store *store)
{
    while (store->staged_count)
        unstage(store, &store->live[store->staged[--store->staged_count]]);
}

/* Switches the entry of a key that is created, deleted or retyped. The commit point orders the
 * relaxed stores for whoever sees the frame. */
SB_NOINLINE static void switch_entry(struct sb_store *store, struct sb_live *live,
                                     uint64_t generation)
{
    struct sb_header *header = store->region.header;
    struct sb_block *block = live->mode & SB_PUT ? live->block : NULL;
    if (block)
        sb_store(&block->first, live->version, relaxed);
    else if (live->version > sb_load(&header->retired_version, relaxed))
        sb_store(&header->retired_version, live->version, relaxed);
    sb_store(live->shown ? &header->deleted_generation : &header->created_generation, generation,
             relaxed);
    sb_count(&header->slots, (block != NULL) - (live->shown != NULL));
    sb_entry_switch(&store->region.entries[sb_store_entry(store, live)],
                    sb_region_offset(&store->region, block), generation);
}

/* Step 1. Leaves only the keys that change on the list, and returns how many those are. */
static uint32_t prepare(struct sb_store *store, uint64_t generation, int64_t time_ns)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < store->staged_count; i++) {
        uint32_t entry = store->staged[i];
        struct sb_live *live = &store->live[entry];
        if (SB_LIKELY(live->mode & SB_PUT)) {
            sb_cell_pend(sb_cell_of(&live->cells, ++live->version), generation, time_ns);
            sb_commit_head(live->block, live->version);
        } else if (!live->shown) {
            unstage(store, live);
            continue;
        }
        if (SB_UNLIKELY(live->mode & (SB_FRESH | SB_DELETE)))
            switch_entry(store, live, generation);
        sb_journal_append(&store->region, generation, entry);
        store->staged[count++] = entry;
    }
    store->staged_count = 0;
    return count;
}

static struct sb_audience audience_of(const struct sb_watches *table, struct sb_live *live)
{
    if (!sb_watches_known(table, live->audience))
        live->audience = sb_watches_find(table, sb_block_key(live->block));
    return live->audience;
}

void sb_store_ring(struct sb_store *store, const uint32_t *entries, uint32_t count)
{
    const struct sb_watches *table = sb_waker_enter(&store->waker);
    if (sb_load(&store->region.header->deleted_generation, relaxed) == store->generation) {
        for (uint32_t i = 0; i < count; i++)
            if (store->live[entries[i]].mode & SB_DELETE)
                sb_watches_note_deletion(table, audience_of(table, &store->live[entries[i]]));
        sb_commit_fence();
    }
    uint32_t rung = 0;
    for (uint32_t i = 0, last_row = 0; i < count; i++) {
        struct sb_audience audience = audience_of(table, &store->live[entries[i]]);
        if (audience.row && audience.row != last_row) {
            rung += sb_watches_ring(table, audience);
            last_row = audience.row;
        }
    }
    sb_waker_leave(&store->waker);
    if (rung)
        sb_count(&store->region.header->wakes, rung);
}

/* Step 5. */
static void settle(struct sb_store *store, struct sb_live *live)
{
    uint32_t mode = live->mode;
    live->mode = 0;
    if (SB_LIKELY(!(mode & (SB_FRESH | SB_DELETE))))
        return;
    if (live->shown)
        sb_store_drop_shown(store, live);
    if (mode & SB_DELETE)
        sb_store_drop_fresh(store, live);
    else
        live->shown = live->block;
}

void sb_store_commit(struct sb_store *store, int64_t time_ns)
{
    if (SB_UNLIKELY(store->streaming)) {
        sb_streaming_fence();
        store->streaming = false;
    }
    uint64_t generation = store->generation + 1;
    uint32_t count = prepare(store, generation, time_ns);
    if (!count)
        return;
    sb_commit_point(store, generation);
    store->generation = generation;
    for (uint32_t i = 0; i < count; i++) {
        struct sb_live *live = &store->live[store->staged[i]];
        if (SB_LIKELY(live->mode & SB_PUT))
            sb_cell_confirm(sb_cell_of(&live->cells, live->version), generation);
    }
    sb_commit_fence();
    for (uint32_t i = 0; i < count; i++) {
        if (!sb_waker_ignores(&store->waker, store->live[store->staged[i]].audience)) {
            sb_store_ring(store, store->staged + i, count - i);
            break;
        }
    }
    for (uint32_t i = 0; i < count; i++)
        settle(store, &store->live[store->staged[i]]);
}
