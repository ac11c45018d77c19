#include "owner/commit.h"
#include "owner/bind.h"

enum { PAUSE_TICKS = 2000 };

static void stage(struct sb_store *store, struct sb_key_state *state, uint32_t how)
{
    sb_store_end_hold(store, state);
    if (!(state->mode & SB_STAGED))
        store->staged[store->staged_count++] = sb_store_entry(store, state);
    state->mode = (state->mode & ~(SB_STAGED | SB_DATED)) | how;
}

void *sb_store_put(struct sb_store *store, struct sb_key_state *state, uint32_t size,
                   int64_t time_ns)
{
    stage(store, state, time_ns ? SB_PUT | SB_DATED : SB_PUT);
    if (SB_UNLIKELY(!state->shown))
        state->version = sb_atomic_load(&store->region.header->retired_version, relaxed);
    struct sb_cell *cell = sb_cell_of(&state->cells, state->version + 1);
    sb_cell_begin(cell, state->version + 1, size, store->writer);
    sb_atomic_store(&cell->time_ns, (uint64_t)time_ns, relaxed);
    return sb_cell_payload(&state->cells, cell);
}

void sb_store_delete_key(struct sb_store *store, struct sb_key_state *state)
{
    if (state && (state->shown || (state->mode & SB_STAGED)))
        stage(store, state, SB_DELETE);
}

static bool delete_leaf(void *context, struct sb_pattern *leaf)
{
    struct sb_store *store = context;
    sb_store_delete_key(store, &store->keys[(struct sb_key_details *)leaf - store->details]);
    return false;
}

void sb_store_delete(struct sb_store *store, struct sb_pattern pattern)
{
    if (pattern.prefix)
        sb_tree_visit_covered(&store->names, pattern, delete_leaf, store);
    else
        sb_store_delete_key(store, sb_store_find(store, pattern));
}

static void unstage(struct sb_store *store, struct sb_key_state *state)
{
    bool orphan = state->mode & SB_ORPHAN;
    sb_store_undo_growth(store, state);
    state->mode &= SB_FRESH | SB_RESHAPED;
    if (orphan)
        sb_store_drop_fresh(store, state);
}

void sb_store_orphan_staged(struct sb_store *store)
{
    for (uint32_t i = 0; i < store->staged_count; i++)
        store->keys[store->staged[i]].mode |= SB_ORPHAN;
}

void sb_store_abort(struct sb_store *store)
{
    while (store->staged_count)
        unstage(store, &store->keys[store->staged[--store->staged_count]]);
}

/* Switches the entry of a key that is created, deleted or retyped. The commit point orders the
 * relaxed stores for whoever sees the frame. */
SB_NOINLINE static void switch_entry(struct sb_store *store, struct sb_key_state *state,
                                     uint64_t generation)
{
    struct sb_header *header = store->region.header;
    struct sb_block *block = state->mode & SB_PUT ? state->block : NULL;
    if (block)
        sb_atomic_store(&block->first, state->version, relaxed);
    else if (state->version > sb_atomic_load(&header->retired_version, relaxed))
        sb_atomic_store(&header->retired_version, state->version, relaxed);
    sb_atomic_store(state->shown ? &header->deleted_generation : &header->created_generation,
                    generation, relaxed);
    sb_count(&header->slots, (block != NULL) - (state->shown != NULL));
    struct sb_entry *entry = &store->region.entries[sb_store_entry(store, state)];
    if (state->shown && store->observer.key_ends)
        store->observer.key_ends(store->observer.context, state->shown->key,
                                 sb_atomic_load(&sb_entry_side(entry)->since, relaxed), generation);
    sb_entry_switch(entry, sb_region_offset(&store->region, block), generation);
}

/* The time that a staged cell was given, but not below that of the newest version in its history.
 */
static int64_t given_time(const struct sb_key_state *state)
{
    const struct sb_cell *staged = sb_cell_of(&state->cells, state->version + 1);
    int64_t time_ns = (int64_t)sb_atomic_load(&staged->time_ns, relaxed);
    if (SB_UNLIKELY(state->mode & SB_FRESH))
        return time_ns;
    return sb_time_after(&state->cells, state->version, time_ns);
}

/* Step 1. Leaves only the keys that change on the list, and returns how many those are. */
static uint32_t prepare(struct sb_store *store, uint64_t generation, int64_t time_ns)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < store->staged_count; i++) {
        uint32_t entry = store->staged[i];
        struct sb_key_state *state = &store->keys[entry];
        if (SB_LIKELY(state->mode & SB_PUT)) {
            int64_t cell_ns = state->mode & SB_DATED ? given_time(state) : time_ns;
            sb_cell_pend(sb_cell_of(&state->cells, ++state->version), generation, cell_ns);
            sb_commit_head(state->block, state->version);
        } else if (!state->shown) {
            unstage(store, state);
            continue;
        }
        if (SB_UNLIKELY(state->mode & (SB_FRESH | SB_DELETE)))
            switch_entry(store, state, generation);
        store->staged[count++] = entry;
    }
    store->staged_count = 0;
    return count;
}

/* Before the commit point, so that whoever sees the deletion can see this too. */
SB_NOINLINE static void tell_feeds_of_deletions(struct sb_store *store, uint32_t count,
                                                uint64_t generation)
{
    /* A feed that this misses has connected after the commit before this one. */
    sb_commit_fence();
    sb_waker_enter(&store->waker);
    for (uint32_t i = 0; i < count; i++)
        if (store->keys[store->staged[i]].mode & SB_DELETE)
            sb_waker_tell_feeds(&store->waker, store->details[store->staged[i]].name, generation);
    sb_waker_leave(&store->waker);
}

static const struct sb_row *look_up_watches(struct sb_store *store, uint32_t entry, uint32_t serial)
{
    struct sb_key_state *state = &store->keys[entry];
    struct sb_key_details *details = &store->details[entry];
    if (state->lookup.serial != serial) {
        details->row = sb_waker_find(&store->waker, details->name);
        state->lookup = (struct sb_watch_lookup){serial, details->row != NULL};
    }
    return state->lookup.watched ? details->row : NULL;
}

void sb_store_wake(struct sb_store *store, const uint32_t *entries, uint32_t count)
{
    sb_commit_fence();
    uint32_t serial = sb_waker_enter(&store->waker);
    if (sb_atomic_load(&store->region.header->deleted_generation, relaxed) == store->generation) {
        for (uint32_t i = 0; i < count; i++)
            if (store->keys[entries[i]].mode & SB_DELETE)
                sb_row_note_deletion(look_up_watches(store, entries[i], serial));
        sb_commit_fence();
    }
    uint32_t woken = 0;
    const struct sb_row *last_row = NULL;
    for (uint32_t i = 0; i < count; i++) {
        const struct sb_row *row = look_up_watches(store, entries[i], serial);
        if (row && row != last_row) {
            woken += sb_row_wake(row, (struct sb_ringing){store->generation, store->log.newest});
            last_row = row;
        }
    }
    sb_waker_leave(&store->waker);
    if (woken)
        sb_count(&store->region.header->wakes, woken);
}

/* The next commit then does not wait for each line in turn, which takes the latency at 4 to 16 KiB
 * below the floor's. Storing a byte back works where a prefetch may be dropped. A writer that
 * commits without a pause has no time for it. Above 64 KiB it gains nothing. */
void sb_store_take_next_cell(struct sb_store *store, const struct sb_key_state *state,
                             uint32_t size)
{
    uint64_t before = store->large_commit_ticks;
    store->large_commit_ticks = sb_ticks();
    bool had_pause = store->large_commit_ticks - before > PAUSE_TICKS + size / 4;
    if (!had_pause || size > 64 << 10)
        return;
    volatile char *bytes =
        sb_cell_payload(&state->cells, sb_cell_of(&state->cells, state->version + 1));
    for (uint32_t at = 0; at < size; at += SB_LINE)
        bytes[at] = bytes[at];
}

/* Step 6. */
static void settle(struct sb_store *store, struct sb_key_state *state)
{
    uint32_t mode = state->mode;
    state->mode = 0;
    if (SB_LIKELY(!(mode & (SB_FRESH | SB_DELETE))))
        return;
    if (state->shown)
        sb_store_drop_shown(store, state);
    if (mode & SB_DELETE)
        sb_store_drop_fresh(store, state);
    else
        state->shown = state->block;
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
    if (SB_UNLIKELY(sb_atomic_load(&store->region.header->deleted_generation, relaxed) ==
                    generation))
        tell_feeds_of_deletions(store, count, generation);
    sb_store_log(store, store->staged, count, generation, time_ns);
    sb_commit_show(store, generation);
    store->generation = generation;
    for (uint32_t i = 0; i < count; i++) {
        struct sb_key_state *state = &store->keys[store->staged[i]];
        if (SB_LIKELY(state->mode & SB_PUT))
            sb_cell_confirm(sb_cell_of(&state->cells, state->version), generation);
    }
    for (uint32_t i = 0; i < count; i++) {
        if (sb_commit_may_be_watched(store, sb_unwatched_at(&store->keys[store->staged[i]]))) {
            sb_store_wake(store, store->staged + i, count - i);
            break;
        }
    }
    for (uint32_t i = 0; i < count; i++)
        settle(store, &store->keys[store->staged[i]]);
}
