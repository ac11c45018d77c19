/* Starting on a region: check it, undo or finish the last writer's commit, rebuild what is private.
 *
 * Nothing is written until every slot has passed the check. No step changes what readers see, and
 * each can be done twice. So if this writer dies here, its successor can start again.
 */
#include <stdlib.h>
#include <sys/mman.h>

#include "base/memory.h"
#include "owner/commit.h"
#include "region/index.h"

static bool has_sound_text(const struct sb_view *view)
{
    return strnlen(view->block->text, view->key_size + 1) == view->key_size &&
           strnlen(sb_view_type(view), view->type_size + 1) == view->type_size;
}

static bool load_entry(struct sb_store *store, uint32_t entry)
{
    struct sb_view view;
    struct snapbus_info info;
    if (sb_view_open(&store->region, entry, store->generation, &view) < 0)
        return false;
    if (!view.block)
        return true;
    if (!has_sound_text(&view) ||
        !sb_view_newest(&store->region, &view, store->generation, &info) ||
        info.version < view.first || info.version >> 62)
        return false;
    store->keys[entry] = (struct sb_key_state){
        .cells = view.cells, .block = view.block, .shown = view.block, .version = info.version};
    if (sb_tree_find(&store->names, sb_block_key(view.block)))
        return false;
    sb_store_add_name(store, &store->keys[entry]);
    return true;
}

static int by_address(const void *left, const void *right, void *context)
{
    const struct sb_key_state *state = context;
    const struct sb_block *a = state[*(const uint32_t *)left].block;
    const struct sb_block *b = state[*(const uint32_t *)right].block;
    return (a > b) - (a < b);
}

/* Leaves the entries that are in use on the staging list, in the order of their blocks. */
static bool load_entries(struct sb_store *store, uint32_t *slots)
{
    for (uint32_t entry = sb_region_entry_count(&store->region); entry--;) {
        if (!load_entry(store, entry))
            return false;
        if (store->keys[entry].block)
            store->staged[(*slots)++] = entry;
        else
            sb_store_free_entry(store, &store->keys[entry]);
    }
    qsort_r(store->staged, *slots, sizeof *store->staged, by_address, store->keys);
    for (uint32_t i = 1; i < *slots; i++) {
        struct sb_block *before = store->keys[store->staged[i - 1]].block;
        if ((char *)before + sb_block_size(before) > (char *)store->keys[store->staged[i]].block)
            return false;
    }
    return sb_atomic_load(&store->region.header->entry_count, relaxed) <= store->region.max_slots;
}

static void mend_entry(struct sb_entry *entry, uint64_t generation)
{
    if (sb_atomic_load(&sb_entry_side(entry)->since, relaxed) > generation)
        sb_entry_switch_back(entry);
    struct sb_side *side = sb_entry_side(entry);
    struct sb_side *other = &entry->sides[side == entry->sides];
    uint64_t since = sb_atomic_load(&side->since, relaxed);
    if (sb_atomic_load(&other->block, relaxed) && sb_atomic_load(&other->since, relaxed) < since)
        sb_entry_switch(entry, sb_atomic_load(&side->block, relaxed), since);
}

/* The head goes back before the stamp is wiped, so that it always leads to a value. */
static void mend_cells(const struct sb_key_state *state, uint64_t generation)
{
    struct sb_cell *newest = sb_cell_of(&state->cells, state->version);
    struct sb_cell *next = sb_cell_of(&state->cells, state->version + 1);
    if (sb_atomic_load(&state->block->head, relaxed) != state->version)
        sb_commit_head(state->block, state->version);
    /* Release: pairs with the acquire load in sb_cell_open(), whose caller then finds the head.
     * Not in the weak-memory check: it only saves that caller a retry. */
    if (sb_atomic_load(&next->stamp, relaxed) >> 1 > generation)
        sb_atomic_store(&next->stamp, 0, release);
    uint64_t stamp = sb_atomic_load(&newest->stamp, relaxed);
    if (stamp & SB_PENDING)
        sb_cell_confirm(newest, stamp >> 1);
}

static bool hash_of(void *context, uint32_t entry, uint64_t *hash)
{
    const struct sb_store *store = context;
    if (entry >= sb_region_entry_count(&store->region) || !store->keys[entry].block)
        return false;
    *hash = sb_store_hash(store, sb_block_key(store->keys[entry].block));
    return true;
}

static int recover(struct sb_store *store, int fd, const char *path)
{
    struct sb_region *region = &store->region;
    uint32_t slots = 0;
    if (!load_entries(store, &slots))
        return sb_fail(EBADMSG, "%s is damaged: a slot is impossible", path);
    int r = sb_heap_init(&store->heap, region, fd);
    if (r < 0)
        return r;
    for (uint32_t entry = 0; entry < sb_region_entry_count(region); entry++)
        mend_entry(&region->entries[entry], store->generation);
    for (uint32_t i = 0; i < slots; i++) {
        const struct sb_key_state *state = &store->keys[store->staged[i]];

        mend_cells(state, store->generation);
        if (!sb_notes_hold(region))
            sb_notes_store(&state->cells, (struct sb_notes){0});
        sb_heap_adopt(&store->heap, sb_region_offset(region, state->block),
                      sb_block_size(state->block));
    }
    sb_atomic_store(&region->header->slots, slots, relaxed);
    r = sb_index_mend(region, hash_of, store);
    if (r >= 0 && (uint32_t)r != slots)
        return sb_fail(EBADMSG, "%s is damaged: its index lacks keys", path);
    return SB_MIN(r, 0);
}

static size_t tables_size(const struct sb_store *store)
{
    size_t an_entry = sizeof *store->keys + sizeof *store->details + sizeof *store->staged;
    return store->region.max_slots * an_entry;
}

int sb_store_init(struct sb_store *store, int fd, const char *path)
{
    struct sb_region *region = &store->region;
    sb_commit_clock_init(&store->clock);
    store->generation = sb_region_generation(region);
    store->keys = sb_map_sparse(tables_size(store), PROT_READ | PROT_WRITE, -1);
    if (!store->keys)
        return sb_fail_mapping("the writer's tables");
    store->details = (void *)(store->keys + region->max_slots);
    store->staged = (void *)(store->details + region->max_slots);
    /* Only a saving: without it the first commit to each page takes the fault. */
    madvise(region->header, (size_t)sb_atomic_load(&region->header->backed, relaxed),
            MADV_POPULATE_WRITE);
    int r = sb_region_lock(region);
    if (r == 0)
        r = sb_store_lock_entries(store, sb_region_entry_count(region));
    if (r < 0)
        return r;
    return recover(store, fd, path);
}

void sb_store_deinit(struct sb_store *store)
{
    if (store->keys)
        munmap(store->keys, tables_size(store));
    sb_heap_deinit(&store->heap);
    sb_region_unmap(&store->region);
}
